"""The folded engine's cycle counts. Cycle 0 is the one in which the first beat is offered."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurogate.golden.formats import Codes
from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.folded.schedule import Step
from neurogate.plan.folded.stream import Stream

HEADER_CYCLES = 4
"""From the end of a stored program until the engine knows the length of the next sample."""
_QUEUE = 1  # from a beat entering the result queue to its being read
_OUTPUT = 2  # from there to the output stream
_ROOM = 3  # from a result's last read to the room that it leaves being seen


@dataclass(frozen=True)
class Pass:
    """One run through the program. Offsets count from the cycle in which it starts."""

    length: int
    """Until the next pass may start."""
    answered: int
    """The last beat of the result enters the queue."""
    loaded: tuple[int, ...]
    """The last beat of each sample of the next pass is taken."""
    sample_beats: int
    result_beats: int
    layer_cycles: Counter[str]
    stream: Stream | None

    @classmethod
    def of(
        cls, geometry: Geometry, steps: Sequence[Step], sample_beats: int, result_beats: int
    ) -> Self:
        datapath = geometry.datapath
        stream = Stream(geometry) if datapath.cached else None
        fetch, answered, writes, layer_cycles = 0, 0, [], Counter[str]()
        for step in _unrolled(steps):
            instruction, first = step.instruction, fetch + geometry.fetch_cycles
            last = first + instruction.cycles - 1
            if stream:
                for block in range(instruction.blocks):
                    last = stream.start_block(step, block, first + 1) + instruction.block_cycles - 1
                    first = last + max(1, instruction.rest)
            if datapath.wired and instruction.stores:
                period = instruction.block_cycles + instruction.rest
                writes.append(
                    last - period * np.arange(instruction.blocks)[::-1] + geometry.write_depth
                )
            if instruction.classifies:
                answered = last + geometry.answer_depth
            elif instruction.answers:
                place = (step.image.job.channels - 1) % datapath.outputs // datapath.requantisers
                answered = last + geometry.score_depth + place
            following = last + (instruction.linger if datapath.wired else geometry.linger) + 1
            layer_cycles[step.image.job.layer] += following - fetch
            fetch = following
        if stream:
            stream.finish()
        # A beat is written the cycle after it is taken, and must leave the memory to the program.
        blocked = np.concatenate([[0], *writes]).astype(np.int64) - 1
        opens = 2 if datapath.wired else fetch + HEADER_CYCLES
        loaded = _load(datapath.slots, sample_beats, opens, blocked)
        return cls(fetch + 1, answered, loaded, sample_beats, result_beats, layer_cycles, stream)


def _unrolled(steps: Sequence[Step]) -> Iterator[Step]:
    for index, step in enumerate(steps):
        yield step
        for _ in range(step.instruction.turns - 1):
            yield from steps[step.instruction.repeat_from : index + 1]


def _load(slots: int, beats: int, cycle: int, blocked: Codes) -> tuple[int, ...]:
    ends = []
    for _ in range(slots):
        ahead = blocked[blocked >= cycle] - cycle
        # Blocked cycle k holds the sample up if fewer beats than it needs fit before it.
        held_up = np.count_nonzero(ahead - np.arange(len(ahead)) < beats)
        ends.append(cycle + beats - 1 + int(held_up))
        cycle = ends[-1] + 2
    return tuple(ends)


def finish_cycles(passes: Sequence[Pass]) -> Codes:
    """When each result ends, counting from 1. `passes` has an entry per sample."""
    if not passes:
        return np.zeros(0, np.int64)
    slots, beats = len(passes[0].loaded), passes[0].result_beats
    loaded, free = _load(slots, passes[0].sample_beats, 0, np.zeros(0, np.int64)), 0
    read_out: list[int] = []
    for first in range(0, len(passes), slots):
        this, count = passes[first], min(slots, len(passes) - first)
        # A lone sample starts only once the stream is seen to have no other.
        start = max(free, loaded[count - 1] + 2 + (count < slots))
        if first > slots:
            start = max(start, read_out[first - slots - 1] + _ROOM + 1)
        for _ in range(count):
            behind = read_out[-1] + beats if read_out else 0
            read_out.append(max(start + this.answered + _QUEUE, behind))
        loaded, free = [start + offset for offset in this.loaded], start + this.length
    return np.array(read_out, np.int64) + _OUTPUT + 1


def cycles_per_sample(each: Pass) -> float:
    # Waiting for room in the queue can make the period two passes long.
    period = 2 * len(each.loaded)
    finished = finish_cycles([each] * 8 * period)
    return float(finished[-1] - finished[-1 - period]) / period
