"""From rows of the memories to each lane's value and weight."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed

from neurogate.plan.folded.geometry import OUTPUTS_PER_COPY, Geometry
from neurogate.plan.layout import index_bits
from neurogate.plan.memory import RAM_LATENCY
from neurogate.rtl.folded.tags import Stage, is_zero
from neurogate.rtl.pipeline import broadcast, delay, local_copy, pick, wire


def tap_address(m: Module, stage: Stage, geometry: Geometry, address: Value, turn: Value) -> Value:
    """The tap's `address` at the present position, a cycle later."""
    tag, select = stage.tag, geometry.sizes.select_bits
    position = Signal(index_bits(geometry.sizes.value_rows) + select, reset_less=True)
    step = Mux((stage - 1).tag.ends_row, stage["source_row"], stage["source_column"])
    # A loop's body has a single position, so its source is zero.
    start = wire(m, stage["source"], name="source", shape=len(position)) | turn << select
    onward = position + delay(m, step, name="step")
    with m.If(~tag.running | tag.ends_group):
        m.d.sync += position.eq(Mux(~tag.running | tag.ends_block, start, onward))
    return delay(m, Mux(tag.still, address, address + position)[: len(position)], name="address")


def selected(m: Module, geometry: Geometry, row: Value, place: Value) -> Value:
    """The values from `place` on, as far as its alignment reaches. The others are left as they are.

    `place` is the low part of the address with which the `row` was asked for.
    """
    half = geometry.datapath.row_span * geometry.datapath.data_bits
    place = delay(m, place, RAM_LATENCY, name="place") if len(place) else place
    while len(place):
        for bit in reversed(place[-2:]):
            half //= 2
            row = Cat(Mux(bit, row[half : 2 * half], row[:half]), row[half:])
        row, place = delay(m, row, name="selected"), delay(m, place[:-2], name="place")
    return row


def routed(m: Module, stage: Stage, geometry: Geometry, row: Value) -> tuple[list[Value], Value]:
    """The values for each accumulator's lanes, and those that all of them share.

    They are ready at `stage`.
    """
    datapath, bits = geometry.datapath, geometry.datapath.data_bits
    chunk, routes = datapath.width * bits, "diagonal" in geometry.tap_fields
    count = datapath.outputs // OUTPUTS_PER_COPY + 1 if geometry.spreads else 1
    keep = local_copy if geometry.spreads else delay
    rows = [
        local_copy(m, row[:chunk], name="near") if geometry.spreads else row[:chunk]
        for _ in range(count)
    ]
    if not routes:
        return [rows[output // OUTPUTS_PER_COPY] for output in range(datapath.outputs)], rows[-1]
    tag, own = (stage - 2).tag, delay(m, row, geometry.spreads, name="own")
    choice = Cat(tag.diagonal, *(tag.lane == lane for lane in range(datapath.width)))
    shared = delay(m, choice, name="choice")
    lanes = []
    for output in range(datapath.outputs):
        near = keep(m, choice, name="choice") if geometry.spreads else shared
        value = own.word_select(output, bits)
        diagonal = Cat(Mux(near[1 + lane], value, 0) for lane in range(datapath.width))
        lanes.append(
            delay(m, Mux(near[0], diagonal, rows[output // OUTPUTS_PER_COPY]), name="values")
        )
    return lanes, delay(m, Mux(shared[0], 0, rows[-1]), name="shared")


def unpacked(m: Module, stage: Stage, geometry: Geometry, row: Value, place: Value) -> Value:
    """Each lane's narrow weight at `place` in its part of the `row`, a cycle after `stage`."""
    datapath, bits = geometry.datapath, geometry.datapath.weight_bits
    if datapath.splits == 1:
        return row
    count, split = datapath.width * datapath.outputs, (stage - 1)["split"]
    choices = broadcast(
        m, Cat(delay(m, place, RAM_LATENCY - 1, name="place"), split), count, name="choice"
    )
    weights = []
    for lane, choice in enumerate(choices):
        own, widths = row.word_select(lane, bits), []
        for level in range(len(place) + 1):
            parts = [own.word_select(k, bits >> level).as_signed() for k in range(1 << level)]
            widths.append(pick(choice[len(place) - level : len(place)], parts))
        weights.append(
            wire(m, pick(choice[len(place) :], widths), name="weight", shape=signed(bits))
        )
    return delay(m, Cat(weights), name="weights")


def gated(
    m: Module, stage: Stage, geometry: Geometry, values: list[Value], weights: Value
) -> list[Any]:
    """Each accumulator's weights. A gated tap has the values before it on the first lane."""
    datapath = geometry.datapath
    own = [
        weights.word_select(k, datapath.width * datapath.weight_bits) for k in range(len(values))
    ]
    if is_zero(stage.tag.gated):
        return own
    gates, bits = (
        broadcast(m, (stage - 1).tag.gated, len(values), name="gated"),
        datapath.weight_bits,
    )
    held = (
        delay(m, x[: datapath.data_bits].as_signed(), name="held") | Const(0, signed(bits))
        for x in values
    )
    return [
        Cat(Mux(gate, x, w[:bits])[:bits], w[bits:])
        for gate, x, w in zip(gates, held, own, strict=True)
    ]


def spare_lanes(stage: Stage, width: int) -> Value:
    """In a wired program: the lanes past the end of a layer's inputs, a cycle after `stage`."""

    def make() -> Value:
        program: Any = stage.program
        spare = program.fact(stage, "spare", lambda each: 2**width - 2**each.last_lanes)
        lanes = Signal(width, reset_less=True)
        stage.m.d.sync += lanes.eq(Mux(stage.tag.ends_group, spare, 0))
        return lanes

    return stage.once("spare_lanes", make)
