"""The stream that fills the caches, a block ahead of the array, and when each block can start.

A cache holds row `r` of its image in row `r` modulo its depth. The stream brings the rows that the
next block lacks. Where one would replace a row still in use, it waits until the array is idle.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from neurogate.golden.formats import Codes
from neurogate.plan import flash
from neurogate.plan.folded.datapath import Home
from neurogate.plan.folded.geometry import CACHES, Geometry
from neurogate.plan.folded.schedule import Step
from neurogate.plan.layout import Layout
from neurogate.plan.memory import RAM_LATENCY

OPERAND_BITS = 13
_MOST_WORDS = 1 << OPERAND_BITS


class Command(IntEnum):
    """In the three bits above a word's operand."""

    NOTHING = 0
    DONE = 1
    """The next block may start. The stream goes on when it has."""
    WAIT = 2
    """Until the array is idle."""
    ROW = 3
    """The cache's row for the next words. A word of 32 bits has it in the top half of `MOVE`."""
    MOVE = 4
    """Plus a place in `CACHES`. The operand is one less than the count of words that follow."""


@dataclass(frozen=True)
class Source:
    """The cycles of the memory that holds the stream."""

    opening: int
    """From the start of a pass to the first word."""
    interval: int
    latency: int

    @classmethod
    def of(cls, home: Home) -> "Source":
        if home == Home.FLASH:
            return cls(1 + flash.FLASH_OPEN_CYCLES, flash.FLASH_WORD_CYCLES, flash.FLASH_LATENCY)
        return cls(2, 1, RAM_LATENCY)

    @property
    def overrun(self) -> int:
        """The words that are under way when one says to stop."""
        return self.latency // self.interval


class Stream:
    def __init__(self, geometry: Geometry) -> None:
        self._geometry, self._source = geometry, Source.of(geometry.datapath.home)
        self._words = {name: geometry.row_words(name) for name in CACHES if name in geometry.rams}
        self._depths = {name: geometry.datapath.cache_depth(name) for name in self._words}
        self._held = {name: np.full(self._depths[name], -1) for name in self._words}
        self._in_use = {name: np.zeros(self._depths[name], np.int64) for name in self._words}
        """Through these cycles."""
        self._header = 1 + (geometry.datapath.stream_bits == 16)
        self._parts: list[Command | tuple[str, int, int]] = []
        self._next_word, self._idle_from = self._source.opening, 0
        self.length = 0

    def start_block(self, step: Step, block: int, earliest: int) -> int:
        """Bring what the block lacks. Returns the cycle of its first tap."""
        geometry, rows = self._geometry, dict(_rows(step, block))
        for name in self._words:
            self._bring(name, rows[name])
        start = max(earliest, self._stop(Command.DONE) + 2)
        end = start + step.instruction.block_cycles - 1
        self._next_word, self._idle_from = max(self._next_word, start), end + geometry.linger
        depths = {"taps": 1, "weights": geometry.weight_depth, "neurons": geometry.linger}
        for name in self._words:
            self._in_use[name][rows[name] % self._depths[name]] = end + depths[name]
        return start

    def finish(self) -> None:
        self._stop(Command.DONE)

    def _bring(self, name: str, rows: Codes) -> None:
        lacking = np.flatnonzero(self._held[name][rows % self._depths[name]] != rows)
        if not len(lacking):
            return
        rows, words, source = rows[lacking[0] : lacking[-1] + 1], self._words[name], self._source
        while len(rows):
            written = (
                self._next_word
                + source.latency
                + (self._header + np.arange(len(rows)) * words) * source.interval
            )
            early = written <= self._in_use[name][rows % self._depths[name]]
            count = min(int(early.argmax()) if early.any() else len(rows), _MOST_WORDS // words)
            if count:
                self._parts.append((name, int(rows[0]), count))
                self._take(self._header + count * words)
                self._held[name][rows[:count] % self._depths[name]], rows = (
                    rows[:count],
                    rows[count:],
                )
            else:
                seen = self._stop(Command.WAIT)
                self._next_word = max(self._next_word, seen + 2, self._idle_from + 1)

    def _take(self, words: int) -> None:
        self.length += words
        self._next_word += words * self._source.interval

    def _stop(self, command: Command) -> int:
        """Returns the cycle in which the command is seen."""
        seen = self._next_word + self._source.latency
        self._parts.append(command)
        self._take(1 + self._source.overrun)
        return seen

    def words(self, images: Mapping[str, Codes]) -> Codes:
        bits, packed, words = self._geometry.datapath.stream_bits, {}, []
        for name in self._words:
            rows = Layout(self._geometry.fields[name], bits).pack(images[name])
            packed[name] = rows.view(f"<u{bits // 8}")[:, :, 0]
        for part in self._parts:
            if isinstance(part, Command):
                words.append([part << OPERAND_BITS, *[Command.NOTHING] * self._source.overrun])
                continue
            name, first, count = part
            data, row = packed[name][first : first + count].ravel(), first % self._depths[name]
            move = Command.MOVE + CACHES.index(name) << OPERAND_BITS | len(data) - 1
            words += [
                [Command.ROW << OPERAND_BITS | row, move] if bits == 16 else [row << 16 | move],
                data,
            ]
        return np.concatenate(words).astype(np.int64)


def _rows(step: Step, block: int) -> Iterator[tuple[str, Codes]]:
    """Those of each image that a block reads."""
    instruction, image = step.instruction, step.image
    first = instruction.tap_row + block * instruction.taps * (not instruction.shares_taps)
    yield "taps", np.arange(first, first + instruction.taps)
    first, last = (
        (k * image.weight_rows - end) >> image.split for k, end in ((block, 0), (block + 1, 1))
    )
    yield "weights", instruction.weight_row + np.arange(first, last + 1)
    count = image.datapath.drain_cycles
    yield "neurons", instruction.neuron_row + block // image.parts * count + np.arange(count)
