"""Round and saturate with a shift and limits that are known only at run time."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from neurogate.golden.rounding import Rounding
from neurogate.plan.latency import shift_stages, variable_narrow_latency
from neurogate.rtl.narrow import rounds_up
from neurogate.rtl.pipeline import Pipelined, delay, pick, wire

_WITHIN = Const(0, 2)


class VariableNarrow(Pipelined):
    """Twin of `Narrowing` for a signed `value` and its `shift`, with no back-pressure.

    `mode` picks from `roundings`, and is read four cycles before a word leaves. The limits must
    hold for its last two. The limits come inverted, so that a bare carry chain compares with them.
    """

    def __init__(
        self, *, bits: int, shift_bits: int, o_bits: int, roundings: Sequence[Rounding]
    ) -> None:
        self._shift_bits, self._roundings = shift_bits, roundings
        self.mode = Signal(range(len(roundings)))
        self.not_low, self.not_high = Signal(signed(o_bits)), Signal(signed(o_bits))
        super().__init__(
            i_shape=data.StructLayout({"value": signed(bits), "shift": shift_bits}),
            o_shape=signed(o_bits),
            latency=variable_narrow_latency(shift_bits),
            always_ready=True,
        )

    def datapath(self, m: Module, payload: Any) -> Value:
        # One more low bit keeps the half; `rest` gathers all that falls off below it.
        value, shift, bits = (
            Cat(Const(0, 1), payload.value).as_signed(),
            payload.shift,
            len(self.not_low),
        )
        rest = beyond = Const(0, 1)
        if len(dropped := value[:-1][bits + 2**self._shift_bits - 1 :]):
            beyond = Mux(value[-1], ~dropped.all(), dropped.any())
            value = Cat(value[: -len(dropped) - 1], value[-1]).as_signed()
        # The first stage has the most bits to look at, so it is the one that may shift only once.
        for stages_left in reversed(range(shift_stages(self._shift_bits))):
            while len(shift) > max(0, 2 * stages_left - 1):
                value, rest, beyond = _shift_top_bit(m, value, rest, beyond, shift, bits + 1)
                shift = shift[:-1]
            if stages_left:
                value, rest, beyond, shift = (
                    delay(m, each, name="shifted") for each in (value, rest, beyond, shift)
                )

        flags = {"negative": value[-1], "odd": value[1], "half": value[0], "rest": rest}
        ups = {rounding: rounds_up(rounding, **flags) for rounding in self._roundings}
        up = pick(self.mode, [ups[rounding] for rounding in self._roundings])
        floor = delay(m, value[1:].as_signed(), name="floor")
        rounded = delay(
            m, (floor + delay(m, up, name="up"))[: len(floor) + 1].as_signed(), name="rounded"
        )
        beyond = delay(m, Cat(beyond & ~value[-1], beyond & value[-1]), 2, name="beyond")
        return clipped(m, rounded, self.not_low, self.not_high, beyond)


def clipped(
    m: Module, value: Value, not_low: Value, not_high: Value, beyond: Value = _WITHIN
) -> Value:
    """In two cycles. The bits of `beyond` say that the true value is far above and far below."""
    above = delay(m, beyond[0] | ~beyond[1] & ~(value + not_high)[-1], name="above")
    below = delay(m, beyond[1] | (value + not_low)[-1], name="below")
    within = delay(m, value, name="within")
    return delay(m, Mux(above, ~not_high, Mux(below, ~not_low, within)), name="clipped")


def _shift_top_bit(
    m: Module, value: Value, rest: Value, beyond: Value, shift: Value, bits: int
) -> tuple[Value, Value, Value]:
    """Only the bits that can still reach the low `bits` are kept; the others tell an overflow."""
    distance, wanted = 1 << (len(shift) - 1), shift[-1]
    shifted = wire(m, Mux(wanted, value.shift_right(distance), value), name="shifting")
    if len(dropped := value[:-1][bits + distance - 2 :]):
        beyond |= ~wanted & Mux(value[-1], ~dropped.all(), dropped.any())
        shifted = Cat(shifted[: bits + distance - 2], value[-1]).as_signed()
    return shifted, rest | (wanted & value[:distance].any()), beyond
