"""Round, then saturate."""

from typing import Any

from amaranth.hdl import Const, Module, Mux, Shape, Value

from neurogate.golden.narrowing import Narrowing
from neurogate.golden.rounding import Rounding
from neurogate.plan.latency import NARROW_LATENCY
from neurogate.rtl.pipeline import Pipelined


def rounds_up(rounding: Rounding, *, negative: Any, odd: Any, half: Any, rest: Any) -> Value:
    """Whether to add one to the floor. `half` is the top dropped bit, `rest` any one below it."""
    return {
        Rounding.HALF_UP: half,
        Rounding.HALF_EVEN: half & (rest | odd),
        Rounding.HALF_AWAY: half & (rest | ~negative),
        Rounding.HALF_TOWARD: half & (rest | negative),
        Rounding.FLOOR: Const(0),
        Rounding.CEILING: half | rest,
        Rounding.TOWARD: (half | rest) & negative,
        Rounding.AWAY: (half | rest) & ~negative,
    }[rounding]


def _above(value: Value, limit: int) -> Value:
    """`value > limit` for a signed value; a limit of all ones needs no carry chain."""
    if limit >= 0 and limit & (limit + 1) == 0:
        return ~value[-1] & value[min(limit.bit_length(), len(value) - 1) : -1].any()
    return ~value[-1] if limit == -1 else value > limit


class Narrow(Pipelined):
    """Twin of `Narrowing` at a fixed `shift`. Latency 2; none if not `pipelined`."""

    def __init__(
        self,
        *,
        i_shape: Shape,
        shift: int,
        narrowing: Narrowing,
        pipelined: bool = True,
        always_ready: bool = False,
    ) -> None:
        if shift < 0 or i_shape.width < 1:
            raise ValueError(f"need a shift of 0 or more and an input: {shift=} {i_shape=}")
        self._shift, self._narrowing = shift, narrowing
        super().__init__(
            i_shape=i_shape,
            o_shape=Shape(narrowing.format.bits, narrowing.format.signed),
            latency=NARROW_LATENCY if pipelined else 0,
            always_ready=always_ready,
        )

    def datapath(self, m: Module, payload: Any) -> Value:
        shift, low, high = self._shift, self._narrowing.low, self._narrowing.high
        value = payload | Const(0, Shape(shift + 1, signed=True))  # signed, and wide enough
        floor = value[shift:].as_signed()
        if shift and self._narrowing.rounding != Rounding.FLOOR:
            floor += rounds_up(
                self._narrowing.rounding,
                negative=value[-1],
                odd=value[shift],
                half=value[shift - 1],
                rest=value[: shift - 1].any(),
            )
        rounded = self.stage(m, floor, "rounded")
        clipped = Mux(_above(rounded, high), high, Mux(_above(~rounded, ~low), low, rounded))
        return self.stage(m, clipped, "clipped")
