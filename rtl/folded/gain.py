"""A sum times its gain: in logic, unless the lanes leave DSPs over."""

from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Value, signed

from neurogate.plan.latency import MULTIPLIER_LATENCY, gain_levels
from neurogate.rtl.pipeline import delay, wire
from neurogate.rtl.primitives import Primitives


@dataclass(frozen=True)
class _Term:
    """`value` plus `carry`: the sum times so many `bits` of the gain."""

    value: Any
    carry: Any
    bits: int


def scaled_in_dsps(m: Module, primitives: Primitives, value: Value, gain: Value) -> Value:
    """DSPs are signed: they take the `value` in two parts, and the `gain` less half its range."""
    bits = len(gain)
    value = value | Const(0, signed(bits))
    m.submodules.gain = part = primitives.multipliers(count=2, a_bits=bits, b_bits=bits)
    m.d.comb += [part.a[0].eq(value[: bits - 1]), part.a[1].eq(value.shift_right(bits - 1))]
    m.d.comb += [each.eq(Cat(gain[:-1], ~gain[-1])) for each in part.b]
    upper = delay(m, part.p[1] + delay(m, value, MULTIPLIER_LATENCY, name="waiting"), name="upper")
    lower = delay(m, part.p[0], name="lower")
    return delay(
        m, Cat(lower[: bits - 1], upper + lower.shift_right(bits - 1)).as_signed(), name="scaled"
    )


def scaled_in_logic(m: Module, value: Value, code: Value) -> Value:
    """`value` times the gain of `plan.folded.contents.gain_codes`, in `gain_latency` cycles."""
    bits, digits = len(value), len(code) // 2 + 1
    terms = [_Term(delay(m, Mux(code[0], value, 0), name="term"), Const(0, 1), 1)]
    for odd, high in zip(code[1::2], code[2::2], strict=True):
        # A LUT for each bit: -1 is the complement and a carry.
        term = Mux(high, Mux(odd, value << 1, value), Mux(odd, 0, ~value))
        term = wire(m, term, name="term", shape=signed(bits + 1))
        terms.append(_Term(delay(m, term, name="term"), delay(m, ~(odd | high), name="carry"), 2))
    for split in gain_levels(bits, digits):
        sums = [
            _add(m, low, high, bits, split)
            for low, high in zip(terms[::2], terms[1::2], strict=False)
        ]
        for odd in terms[2 * len(sums) :]:
            value, carry = (delay(m, each, 1 + split) for each in (odd.value, odd.carry))
            sums.append(_Term(value, carry, odd.bits))
        terms = sums
    return terms[0].value


def _add(m: Module, low: _Term, high: _Term, bits: int, split: bool) -> _Term:
    shift, shape = low.bits, signed(bits + high.bits)
    a, b = (
        wire(m, each, name="addend", shape=shape)
        for each in (low.value.shift_right(shift), high.value)
    )
    cut = shape.width // 2 if split else shape.width
    total = delay(m, (Cat(high.carry, a[:cut]) + Cat(high.carry, b[:cut]))[1:], name="total")
    if split:
        upper = delay(m, (a[cut:] + b[cut:])[:-1], name="upper")
        total = delay(m, Cat(total[:cut], upper + total[cut]), name="total")
    below, carry = (
        delay(m, each, 1 + split, name="below") for each in (low.value[:shift], low.carry)
    )
    return _Term(Cat(below, total[: shape.width]).as_signed(), carry, low.bits + high.bits)
