"""The folded engine's cycle counts. Cycle 0 is the one in which the first beat is offered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurogate.golden.formats import Codes
from neurogate.plan.folded.geometry import Geometry, Sweep

_START = 2  # from seeing that a pass may start to its first chunk
_QUEUE = 1  # from a beat entering the result queue to its being read
_OUTPUT = 2  # from there to the output stream
_ROOM = 3  # from a result's last read to the room that it leaves being seen


@dataclass(frozen=True)
class Pass:
    """Offsets from the first chunk of a pass."""

    length: int
    """Until the next pass may issue its first chunk."""
    answered: int
    """The last beat of the result enters the queue."""
    loaded: tuple[int, ...]
    """The last beat of each sample of the next pass is taken."""

    @classmethod
    def of(cls, geometry: Geometry, sweeps: Sequence[Sweep]) -> Self:
        cycle, answered, writes = 0, 0, []
        program = geometry.program
        # A pass that ends early still waits out the gap before the sweep that it skips.
        for sweep, following in zip(sweeps, [*program[1:], program[0]], strict=False):
            per_row = sweep.chunks * sweep.interval
            row_ends = cycle + per_row * np.arange(1, sweep.rows + 1) - 1
            if sweep.sink:
                writes.append(row_ends + geometry.write_offset)
            if sweep.answers:
                answered = int(row_ends[-1]) + geometry.answer_offset
            cycle += sweep.cycles + following.gap
        # A beat is written the cycle after it is taken, and must leave the memory to the sweeps.
        blocked = np.concatenate([[0], *writes]).astype(np.int64) - 1
        return cls(cycle, answered, _load(geometry, 1, blocked))


def _load(geometry: Geometry, cycle: int, blocked: Codes) -> tuple[int, ...]:
    ends = []
    for _ in range(geometry.sizing.slots):
        ahead = blocked[blocked >= cycle] - cycle
        # Blocked cycle k holds the sample up if fewer beats than it needs fit before it.
        held_up = np.count_nonzero(ahead - np.arange(len(ahead)) < geometry.sample_beats)
        ends.append(cycle + geometry.sample_beats - 1 + int(held_up))
        cycle = ends[-1] + 2
    return tuple(ends)


def finish_cycles(geometry: Geometry, passes: Sequence[Pass]) -> Codes:
    """When each result ends, counting from 1. `passes` has an entry per sample."""
    slots, beats = geometry.sizing.slots, geometry.result_beats
    loaded, free = _load(geometry, 0, np.zeros(0, np.int64)), 0
    read_out: list[int] = []
    for first in range(0, len(passes), slots):
        this, count = passes[first], min(slots, len(passes) - first)
        # A lone sample starts only once the stream is seen to have no other.
        start = max(free, loaded[count - 1] + 1 + (count < slots) + _START)
        if first > slots:
            start = max(start, read_out[first - slots - 1] + _ROOM + _START)
        for _ in range(count):
            behind = read_out[-1] + beats if read_out else 0
            read_out.append(max(start + this.answered + _QUEUE, behind))
        loaded, free = [start + offset for offset in this.loaded], start + this.length
    return np.array(read_out, np.int64) + _OUTPUT + 1


def cycles_per_sample(geometry: Geometry, each: Pass) -> float:
    # Waiting for room in the queue can make the period two passes long.
    period = 2 * geometry.sizing.slots
    finished = finish_cycles(geometry, [each] * 8 * period)
    return float(finished[-1] - finished[-1 - period]) / period
