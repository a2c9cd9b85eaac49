"""Control travels with the data: each cycle's tag passes down the pipeline beside its values."""

from collections.abc import Callable
from typing import Any, Protocol

from amaranth.hdl import Const, Module, Mux, Signal, Value
from amaranth.lib import data

from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.folded.instructions import TAP_KINDS
from neurogate.rtl.pipeline import delay

ENDS = ("ends_group", "ends_row", "ends_block", "ends")
"""Of the loops, from the innermost. Each implies those before it, and `valid`."""


def tag_layout(geometry: Geometry) -> data.StructLayout:
    """`running` covers an instruction and its lingering. While it is low, counters take their
    starts. `index` is a wired instruction's number, and `active` names the slots in use."""
    taps = {name: field.format.bits for name, field in geometry.tap_fields.items()}
    return data.StructLayout(
        {
            **dict.fromkeys(("running", "valid", *ENDS), 1),
            "index": range(max(1, len(geometry.program))),
            "active": geometry.datapath.slots,
            **{name: taps.get(name, 0) for name in TAP_KINDS if name != "address"},
        }
    )


class Program(Protocol):
    def field(self, stage: "Stage", name: str) -> Value: ...


class Stage:
    """A point in the pipeline, `depth` cycles behind the sequencer.

    `stage + 1` is the next point. `stage["rest"]` is that field of the instruction whose data
    are here. Synthesis drops the bits of a tag that no later stage reads.
    """

    def __init__(
        self, m: Module, tag: Any, program: Program, depth: int = 0, earlier: "Stage | None" = None
    ) -> None:
        self.m, self.tag, self.program, self.depth, self.earlier = m, tag, program, depth, earlier
        self._later: Stage | None = None
        self._facts: dict[str, Value] = {}

    def __add__(self, cycles: int) -> "Stage":
        stage = self
        for _ in range(-cycles):
            assert stage.earlier
            stage = stage.earlier
        for _ in range(cycles):
            if stage._later is None:
                tag = Signal(stage.tag.shape(), name=f"tag{stage.depth + 1}")
                self.m.d.sync += tag.eq(stage.tag)
                stage._later = Stage(self.m, tag, self.program, stage.depth + 1, stage)
            stage = stage._later
        return stage

    def __sub__(self, cycles: int) -> "Stage":
        return self + -cycles

    def at(self, depth: int) -> "Stage":
        return self + (depth - self.depth)

    def changed(self, **fields: Value) -> "Stage":
        """The same point with some fields of its tag replaced, for all that follows it."""
        tag: Any = Signal(self.tag.shape(), name=f"changed{self.depth}")
        self.m.d.comb += [tag[name].eq(fields.get(name, self.tag[name])) for name, _ in tag.shape()]
        return Stage(self.m, tag, self.program, self.depth, self.earlier)

    def __getitem__(self, name: str) -> Any:
        return self.once(name, lambda: self.program.field(self, name))

    def once(self, name: str, make: Callable[[], Value]) -> Any:
        if name not in self._facts:
            self._facts[name] = make()
        return self._facts[name]


def is_zero(value: Value) -> bool:
    """Whether the plan has left this field out."""
    return not len(value) or (isinstance(value, Const) and not value.value)


def pointer(
    m: Module, stage: Stage, bits: int, start: Any, *, step: Any = 1, repeats: Any = None
) -> Any:
    """The row for each valid cycle. A group that `repeats` gives the next its own rows again."""
    tag, row = stage.tag, Signal(bits, reset_less=True)
    jumps, target = ~tag.running, start
    if repeats is not None:
        # The first row is noted a cycle late, which keeps the adder's path short.
        first, begins = (
            Signal.like(row),
            delay(m, ~tag.running | tag.ends_group & ~repeats, name="begins"),
        )
        m.d.sync += first.eq(noted := Mux(begins, row, first))
        jumps, target = jumps | tag.ends_group & repeats, Mux(tag.running, noted, start)
    with m.If(~tag.running | tag.valid):
        m.d.sync += row.eq(Mux(jumps, target, row + step))
    return row


def repeats_in_block(stage: Stage, geometry: Geometry) -> Any:
    """For a `pointer` into what all positions of a block share."""
    moves = geometry.instruction_fields.keys() & {"columns", "rows"}
    return ~stage.tag.ends_block if moves else None


def drained(m: Module, stage: Stage, cycles: int) -> Stage:
    """Tags for a group's sums as they leave the array, in so many `cycles`.

    The last has the group's ends. With several, the first is a cycle behind `stage`.
    """
    tag = stage.tag
    if cycles == 1:
        return stage.changed(valid=tag.ends_group)
    count, valid = Signal(range(cycles), reset_less=True), Signal()
    ends = {name: Signal(name=name, reset_less=True) for name in ENDS[1:]}
    last = delay(m, valid & (count == cycles - 2), name="last", reset=True)
    m.d.sync += [
        count.eq(Mux(tag.ends_group, 0, count + 1)),
        valid.eq(tag.ends_group | valid & ~last),
    ]
    with m.If(tag.ends_group):
        m.d.sync += [held.eq(tag[name]) for name, held in ends.items()]
    ends = {name: held & last for name, held in ends.items()}
    return (stage + 1).changed(valid=valid, ends_group=last, **ends)
