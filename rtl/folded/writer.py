"""From the requantisers back to the value memory."""

from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed

from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.layout import index_bits
from neurogate.rtl.folded.tags import Stage, is_zero
from neurogate.rtl.pipeline import delay, wire


@dataclass(frozen=True)
class Write:
    enable: Any
    row: Any
    lanes: Any
    latch: Any = None
    """With a single port: when the data that waits for it is to be taken."""


def slices(m: Module, count: int, *, step: Value, restart: Value) -> tuple[Value, Value]:
    """The slices of a row from the present one up, and whether that is its last.

    Writing the higher ones too leaves none undefined in a row that is only part full.
    """
    lanes = Signal(count, init=2**count - 1)
    full = ~lanes[-2] if count > 1 else Const(1)
    with m.If(restart | step):
        m.d.sync += lanes.eq(Mux(restart | full, -1, lanes << 1))
    return lanes, full


def writes(stage: Stage, fresh: Value) -> Value:
    """Whether the group that ends at `stage` is stored."""
    return stage.tag.ends_group & stage["stores"] & (~stage["on_reset"] | fresh)


def sink(
    m: Module, stage: Stage, geometry: Geometry, *, fresh: Value, turn: Value, reading: Value
) -> Write:
    """When and where the group that ends at `stage` goes.

    A single port is `reading` in the next cycle. Each group rests, so a write that waits for it
    is out of the way before the next.
    """
    datapath, tag, ahead = geometry.datapath, stage.tag, int(not geometry.datapath.wired)
    early = stage - ahead
    count = datapath.row_values // datapath.outputs
    lanes, full = slices(m, count, step=early.tag.ends_block, restart=~early.tag.running)
    to_block = Mux(full, early["sink_block"], early["sink_slice"])
    within = Mux(early.tag.ends_row, early["sink_row"], early["sink_column"])
    step = (
        to_block
        if datapath.wired
        else delay(m, Mux(early.tag.ends_block, to_block, within), name="step")
    )
    start = stage["sink"]
    if not is_zero(stage["sink_turns"]):
        start = delay(m, Mux(stage["sink_turns"], start + turn, start), name="start")
    row = Signal(index_bits(geometry.sizes.value_rows), reset_less=True)
    with m.If(~tag.running | tag.ends_group):
        m.d.sync += row.eq(Mux(tag.running, row + step, start))
    enable = delay(m, writes(stage - 1, fresh), name="writing", reset=True)
    lanes = delay(m, lanes, ahead, name="lanes")
    if not datapath.bulk_values:
        return Write(enable, row, lanes)
    pending = Signal()
    m.d.sync += pending.eq((enable | pending) & reading)
    granted = delay(m, (enable | pending) & ~reading, name="granted", reset=True)
    return Write(granted, _held(m, row, enable), _held(m, lanes, enable), enable)


def gathered(
    m: Module, stage: Stage, geometry: Geometry, values: list[Value], write: Write
) -> Value:
    """The digits of a group's `values`, which come from `stage` on, side by side."""
    datapath, bits = geometry.datapath, geometry.datapath.data_bits
    if "digit" in geometry.instruction_fields:
        digits = (
            wire(m, each >> stage["digit"] * bits, name="digit", shape=bits) for each in values
        )
        values = [delay(m, each, name="digit") for each in digits]
    # A wired program's limits have a single reader, some stages before.
    limits = stage.at(geometry.narrowed_depth - 2)
    recentre = delay(
        m, limits["recentre"], (stage.depth - limits.depth) * datapath.wired, name="recentre"
    )
    row = Cat(
        recentred(wire(m, each, name="digit", shape=signed(bits)), recentre) for each in values
    )
    if datapath.drain_cycles > 1:
        row, new = Signal(datapath.outputs * bits, reset_less=True), row
        m.d.sync += row.eq(Cat(row[len(new) :], new))
    return row if write.latch is None else _held(m, row, write.latch)


def recentred(code: Value, unsigned: Any) -> Value:
    """An unsigned code less half its range is the same bits with the top one flipped."""
    return Cat(code[:-1], code[-1] ^ unsigned)


def _held(m: Module, value: Value, enable: Value) -> Value:
    register = Signal(len(value), reset_less=True, name="waiting")
    with m.If(enable):
        m.d.sync += register.eq(value)
    return register
