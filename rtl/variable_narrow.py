"""Round and saturate with a shift and limits that are known only at run time."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from neurogate.golden.rounding import Rounding
from neurogate.plan.latency import shift_stages, variable_narrow_latency
from neurogate.rtl.narrow import rounds_up
from neurogate.rtl.pipeline import Pipelined, delay, pick, wire


class VariableNarrow(Pipelined):
    """Twin of `Narrowing` for a signed `value` and its `shift`, with no back-pressure.

    `mode` picks from `roundings`. It and the limits must hold for a word's last four cycles
    inside. The limits come inverted, so that a bare carry chain compares with them.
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
        value, rest = Cat(Const(0, 1), payload.value).as_signed(), Const(0, 1)
        shift = payload.shift
        per_stage = [2] * (shift_stages(self._shift_bits) - 1)
        for count in per_stage:
            for _ in range(min(count, len(shift) - 1)):
                value, rest = _shift_top_bit(m, value, rest, shift)
                shift = shift[:-1]
            value, rest = delay(m, value, name="shifted"), delay(m, rest, name="rest")
            shift = delay(m, shift, name="shift")
        value, rest = _shift_top_bit(m, value, rest, shift)

        bits = {"negative": value[-1], "odd": value[1], "half": value[0], "rest": rest}
        up = pick(self.mode, [rounds_up(rounding, **bits) for rounding in self._roundings])
        floor = delay(m, value[1:].as_signed(), name="floor")
        # No carry out is lost: a value that rounds up was shifted, which left room.
        rounded = (floor + delay(m, up, name="up"))[: len(floor)].as_signed()
        rounded = delay(m, rounded, name="rounded")

        above = delay(m, ~(rounded + self.not_high)[-1], name="above")
        below = delay(m, (rounded + self.not_low)[-1], name="below")
        within = delay(m, rounded, name="within")
        clipped = Mux(above, ~self.not_high, Mux(below, ~self.not_low, within))
        return delay(m, clipped, name="clipped")


def _shift_top_bit(m: Module, value: Value, rest: Value, shift: Value) -> tuple[Value, Value]:
    distance, wanted = 1 << (len(shift) - 1), shift[-1]
    shifted = wire(m, Mux(wanted, value.shift_right(distance), value), name="shifting")
    return shifted, rest | (wanted & value[:distance].any())
