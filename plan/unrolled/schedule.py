"""Cut a graph of operations into pipeline stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from neurogate.plan.unrolled.costs import nanoseconds
from neurogate.plan.unrolled.ops import Add, Constant, Input, Less, Op, ResetFlag, State, needed_by


@dataclass(frozen=True, eq=False)
class Schedule:
    """Each operation's stage, from 0, with operands first. A register ends every stage.

    A state is read in its own stage, and written at the end of its `write_stage`.
    """

    results: tuple[Op, ...]
    stage: dict[Op, int]

    @cached_property
    def depth(self) -> int:
        return max(self.stage.values()) + 1

    @cached_property
    def states(self) -> list[State]:
        return [op for op in self.stage if isinstance(op, State)]

    def write_stage(self, state: State) -> int:
        return max(self.stage[state.next], self.stage[state])

    @cached_property
    def interval(self) -> int:
        """Cycles between samples: one must write each state before the next reads it."""
        return max((self.write_stage(op) - self.stage[op] for op in self.states), default=0) + 1

    @cached_property
    def waits(self) -> dict[Op, int]:
        """How many registers each value passes on the way to its last reader."""
        last = dict(self.stage)
        for op, stage in self.stage.items():
            for operand in op.operands:
                last[operand] = max(last[operand], stage)
        for state in self.states:
            last[state.next] = max(last[state.next], self.write_stage(state))
        last.update(dict.fromkeys(self.results, self.depth))
        return {op: last[op] - at for op, at in self.stage.items() if not isinstance(op, Constant)}

    @cached_property
    def read_at_once(self) -> set[Op]:
        """The values that are read in their own stage, before any register."""
        reads = [(x, stage) for op, stage in self.stage.items() for x in op.operands]
        reads += [(state.next, self.write_stage(state)) for state in self.states]
        return {op for op, stage in reads if self.stage[op] == stage}

    @cached_property
    def chained_adders(self) -> int:
        """The most carry chains in a row within one stage."""
        chained: dict[Op, int] = {}
        for op, stage in self.stage.items():
            before = (chained[x] for x in op.operands if self.stage[x] == stage)
            chained[op] = max(before, default=0) + (isinstance(op, Add | Less) and op.chain > 0)
        return max(chained.values())

    @property
    def register_bits(self) -> int:
        return sum(op.bits * wait for op, wait in self.waits.items())


def schedule(results: Sequence[Op], budget_ns: float) -> Schedule:
    """The fewest stages whose logic takes `budget_ns` each, with few registers between them.

    An operation that is slower than the budget gets a stage to itself.
    """
    ops = needed_by(results)
    times = {op: nanoseconds(op) for op in ops}
    early = Schedule(tuple(results), _earliest(ops, times, budget_ns))
    late = Schedule(tuple(results), _latest(early, times, budget_ns))
    return min(early, late, key=lambda choice: (choice.interval, choice.register_bits))


def _after(moment: tuple[int, float], time: float, budget: float) -> tuple[int, float]:
    """The stage, and the time used in it, once an operation that starts at `moment` is done."""
    stage, used = moment
    return (stage + 1, time) if time and used and used + time > budget else (stage, used + time)


def _earliest(ops: list[Op], times: dict[Op, float], budget: float) -> dict[Op, int]:
    done: dict[Op, tuple[int, float]] = {}
    for op in ops:
        start = max((done[operand] for operand in op.operands), default=(0, 0.0))
        if isinstance(op, State) and op.next in done:  # a plain delay need not slow the samples
            start = done[op.next][0], 0.0
        done[op] = _after(start, times[op], budget)
    return {op: stage for op, (stage, _) in done.items()}


def _latest(early: Schedule, times: dict[Op, float], budget: float) -> dict[Op, int]:
    """The same pass backwards. States are still written early, which keeps their loops short."""
    last = early.depth - 1
    # When each value is due: stages before the last, and time before the end of that stage.
    due: dict[Op, tuple[int, float]] = dict.fromkeys(early.stage, (0, 0.0))
    for state in early.states:
        due[state.next] = (last - early.stage[state.next], 0.0)
    stage = {}
    for op in reversed(early.stage):
        start = _after(due[op], times[op], budget)
        stage[op] = 0 if isinstance(op, Input | ResetFlag | Constant) else max(0, last - start[0])
        for operand in op.operands:
            due[operand] = max(due[operand], start)
    for op in early.stage:  # wiring stays with its source, so that only what it keeps is stored
        if op.is_wiring and op.operands:
            stage[op] = max(stage[operand] for operand in op.operands)
    return {op: stage[op] for op in early.stage}
