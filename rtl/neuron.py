"""The weighted sum of a fixed-point neuron."""

from typing import Any

from amaranth.hdl import Module, Mux, Signal, Value, signed
from amaranth.lib import data

from neurogate.golden.formats import Format
from neurogate.golden.sums import sum_format
from neurogate.plan.latency import MULTIPLIER_LATENCY, neuron_latency
from neurogate.rtl.adder_tree import AdderTree
from neurogate.rtl.pipeline import Pipelined, delay, feed
from neurogate.rtl.primitives import Primitives


class Neuron(Pipelined):
    """Twin of `golden.sums.neuron`: the exact sum of `inputs * weights`, plus `bias`; all signed.

    Up to `fan_in` pairs arrive `lanes` to a word, and the word marked `last` gives the sum,
    5 + ceil(log2(lanes)) cycles later. `bias` is read in the cycle before the sum comes out.
    `Narrow` and `TableActivation` turn the sum into an output.
    """

    def __init__(
        self,
        *,
        lanes: int,
        fan_in: int,
        input_bits: int,
        weight_bits: int,
        bias_bits: int,
        always_ready: bool = False,
        primitives: Primitives | None = None,
    ) -> None:
        if min(lanes, fan_in, input_bits, weight_bits, bias_bits) < 1:
            raise ValueError("lanes, fan_in and all widths are at least 1")
        if primitives and not always_ready:
            raise ValueError("a board's multipliers cannot stall: pass always_ready=True")
        self._multipliers = (primitives or Primitives()).multipliers(
            count=lanes, a_bits=weight_bits, b_bits=input_bits
        )
        self._product = signed(input_bits + weight_bits)
        formats = Format(input_bits), Format(weight_bits)
        self._total = signed(sum_format(fan_in, *formats).bits)
        self.bias = Signal(signed(bias_bits))
        word = {
            "inputs": data.ArrayLayout(signed(input_bits), lanes),
            "weights": data.ArrayLayout(signed(weight_bits), lanes),
            "last": 1,
        }
        super().__init__(
            i_shape=data.StructLayout(word),
            o_shape=signed(sum_format(fan_in, *formats, Format(bias_bits)).bits),
            latency=neuron_latency(lanes),
            always_ready=always_ready,
        )

    def emits(self, payload: Any) -> Value:
        return payload.last

    def datapath(self, m: Module, payload: Any) -> Value:
        m.submodules.multipliers = multipliers = self._multipliers
        m.d.comb += [multipliers.a.eq(payload.weights), multipliers.b.eq(payload.inputs)]
        tree = AdderTree(count=multipliers.count, shape=self._product, always_ready=True)
        part = feed(m, "tree", tree, multipliers.p)

        cycles = MULTIPLIER_LATENCY + tree.latency
        valid = delay(m, self.i.valid, cycles, name="valid", reset=True)
        last = delay(m, payload.last, cycles, name="last")
        first = Signal(init=1)
        with m.If(valid):
            m.d.sync += first.eq(last)
        total = accumulator(m, part, self._total.width, valid=valid, loads=first)
        return delay(m, total + self.bias, name="sum")


def accumulator(
    m: Module,
    part: Value,
    bits: int,
    *,
    valid: Value,
    loads: Value,
    shift: tuple[Value, int] | None = None,
    if_larger: tuple[Value, int] | None = None,
) -> Signal:
    """Adds each `valid` part, or `loads` it. Each option is a condition and a count of bits:
    by which the total is shifted left first, and in which a part must be larger to count."""
    total = earlier = Signal(signed(bits), reset_less=True, name="total")
    if shift:
        earlier = Mux(shift[0], total << shift[1], total)[:bits]
    if if_larger:
        valid &= ~if_larger[0] | (
            part[: if_larger[1]].as_signed() > total[: if_larger[1]].as_signed()
        )
    with m.If(valid):
        # The choice comes after the adder, where it shares the adder's LUTs.
        m.d.sync += total.eq(Mux(loads, part, earlier + part))
    return total
