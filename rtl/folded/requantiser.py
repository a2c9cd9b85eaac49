"""From a sum to its value: bias, gain, shift, rounding, limits and table."""

from collections.abc import Callable
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Value, signed

from neurogate.golden.tables import GUARD_BITS
from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.folded.schedule import ROUNDINGS
from neurogate.plan.latency import interpolation_latency
from neurogate.plan.memory import RAM_LATENCY
from neurogate.rtl.folded import gain
from neurogate.rtl.folded.tags import Stage, is_zero
from neurogate.rtl.pipeline import delay, feed, wire
from neurogate.rtl.primitives import Primitives
from neurogate.rtl.table import interpolated
from neurogate.rtl.variable_narrow import VariableNarrow, clipped

LookUp = Callable[[Value], Any]
"""From a row of the table memory to its fields, `RAM_LATENCY` cycles later."""


def requantised(
    m: Module,
    stage: Stage,
    geometry: Geometry,
    primitives: Primitives,
    total: Value,
    neuron: dict[str, Value],
    look_up: LookUp,
) -> Value:
    """`neuron` is the sum's row at `stage`, where its bias is due. It ends at `value_depth`."""
    sizes = geometry.sizes
    if "lift" in geometry.instruction_fields:
        total = delay(
            m, (total << (stage - 1)["lift"])[: sizes.total_bits].as_signed(), name="lifted"
        )
    total = delay(
        m,
        wire(m, total + neuron["bias"], name="sum", shape=signed(sizes.total_bits)),
        name="biased",
    )
    if geometry.gain_digits:
        code = delay(m, neuron["gain"], name="gain")
        total = (
            gain.scaled_in_dsps(m, primitives, total, code)
            if geometry.dsp_gains
            else gain.scaled_in_logic(m, total, code)
        )
    shift = delay(m, neuron["shift"], 1 + geometry.gain_latency, name="shift")

    modes = [mode for code, mode in enumerate(ROUNDINGS) if sizes.roundings >> code & 1]
    narrow = VariableNarrow(
        bits=geometry.scaled_bits,
        shift_bits=sizes.shift_bits,
        o_bits=sizes.limit_bits,
        roundings=[mode if mode in modes else modes[0] for mode in ROUNDINGS],
    )
    narrowed = stage.at(geometry.narrowed_depth)
    m.d.comb += [
        narrow.mode.eq((narrowed - 4)["rounding"]),
        narrow.not_low.eq(~(narrowed - 2)["low"]),
        narrow.not_high.eq(~(narrowed - 2)["high"]),
    ]
    value = feed(m, "narrow", narrow, Cat(total[: geometry.scaled_bits], shift))
    if not sizes.table_count:
        return value
    chosen = stage.at(geometry.value_depth - 1)
    entry = (_interpolated if sizes.table_fraction_bits else _looked_up)(
        m, narrowed, geometry, value, look_up
    )
    value = delay(m, value, chosen.depth - narrowed.depth, name="untabled")
    return delay(
        m,
        wire(m, Mux(chosen["looks_up"], entry, value), name="value", shape=value.shape()),
        name="value",
    )


def _looked_up(m: Module, stage: Stage, geometry: Geometry, value: Value, look_up: LookUp) -> Value:
    index = wire(m, value, name="index", shape=geometry.sizes.table_index_bits)
    return look_up(Cat(index, stage["table"])).value


def _interpolated(
    m: Module, stage: Stage, geometry: Geometry, value: Value, look_up: LookUp
) -> Value:
    """All tables' fractions are made equally long, with zeros."""
    bits, index_bits = geometry.sizes.table_fraction_bits, geometry.sizes.table_index_bits
    place = wire(
        m, value.shift_left(bits) >> stage["table_fraction"], name="place", shape=bits + index_bits
    )
    negative = delay(m, value[-1] & stage["table_even"], name="negative")
    place, stage = delay(m, place, name="place"), stage + 1
    place = wire(m, Mux(negative, ~place, place), name="magnitude")
    entry = look_up(Cat(place[bits:], stage["table"]))
    fraction, negative = (
        delay(m, each, RAM_LATENCY, name="waiting") for each in (place[:bits], negative)
    )
    stage += RAM_LATENCY
    mirrored = negative if not is_zero(odd := stage["table_odd"]) else 0
    rounding = stage + (interpolation_latency(bits) - 2)
    total = interpolated(
        m, entry.value, entry.slope, fraction, negative, mirrored & odd, rounding["table_centre"]
    )
    limits = rounding + 2
    return clipped(
        m,
        total.shift_right(bits + GUARD_BITS),
        ~_signed(limits["table_low"]),
        ~_signed(limits["table_high"]),
    )


def _signed(value: Value) -> Value:
    return value if value.shape().signed else Cat(value, 0).as_signed()
