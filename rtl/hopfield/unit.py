"""One Hopfield neuron: its cached local field, and its decision."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from neurogate.rtl.pipeline import delay

STEP = data.StructLayout({"add": 1, "negate": 1, "double": 1, "clear": 1})
"""How the neuron at the other end of a weight changed: by ±1 from nothing, or by ±2 in a flip."""


class HopfieldUnit(wiring.Component):
    """Keeps `field = Σ weight·x` as other neurons change, one change per cycle.

    `field` shows a `step` and its `weight` 2 cycles later; `step.clear` makes it zero. It must be
    wide enough for the largest sum. If the unit is `shared` among neurons whose fields lie in a
    memory, it adds to `previous`, which comes a cycle after the weight.
    """

    weight: Signal
    step: data.View
    previous: Signal
    field: Signal

    def __init__(self, *, weight_bits: int, field_bits: int, shared: bool = False) -> None:
        if not 0 < weight_bits <= field_bits:
            raise ValueError(f"need 0 < weight_bits <= field_bits: {weight_bits=} {field_bits=}")
        self._shared = shared
        ports = {"weight": In(signed(weight_bits)), "step": In(STEP)}
        ports |= {"previous": In(signed(field_bits))} if shared else {}
        super().__init__(ports | {"field": Out(signed(field_bits))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        step = self.step
        scaled = Mux(step.double, self.weight.shift_left(1), self.weight)
        addend = delay(m, Mux(step.add, Mux(step.negate, ~scaled, scaled), 0), name="addend")
        carry = delay(m, step.add & step.negate, name="carry")
        before = self.previous if self._shared else self.field
        # An extra low bit brings in the carry that completes the negation, in a single chain.
        total = Cat(Const(1), before).as_signed() + Cat(carry, addend).as_signed()
        field = Signal.like(self.field, name="sum", reset_less=True)
        m.d.sync += field.eq(Mux(delay(m, step.clear, name="clear"), 0, total.shift_right(1)))
        m.d.comb += self.field.eq(field)
        return m


def wants_flip(field: Any, state: Any, margin: Any = 0, stochastic: Any = 0) -> Value:
    """Whether a neuron, whose `state` is 1 for +1 and 0 for −1, changes. Combinational.

    A plain neuron becomes +1 if `field >= 0`, and takes a margin of zero. A `stochastic` one
    flips if that raises the energy by at most `2 * margin`.
    """
    # Inverting takes one off, so that a plain +1 stays at zero; the carry gives it back.
    gain = Cat(state & stochastic, Mux(state, ~field, field)).as_signed()
    return ~(gain + Cat(Const(1), margin))[-1]
