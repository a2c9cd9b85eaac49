"""The array: accumulators, each behind its lanes' multipliers and an adder tree."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed, unsigned

from neurogate.plan.folded.datapath import Products
from neurogate.plan.folded.geometry import Geometry
from neurogate.rtl.adder_tree import AdderTree
from neurogate.rtl.folded.operands import spare_lanes
from neurogate.rtl.folded.tags import Stage, is_zero
from neurogate.rtl.neuron import accumulator
from neurogate.rtl.pipeline import delay, feed, local_copy, wire
from neurogate.rtl.primitives import Primitives


class Array:
    """Operands come at `stage`. `sums` has one for each requantiser, when the bias or lift is due.

    `products` shows the multipliers' results, for learning.
    """

    def __init__(
        self,
        m: Module,
        stage: Stage,
        geometry: Geometry,
        primitives: Primitives,
        *,
        values: Sequence[Value],
        weights: Sequence[Value],
        shared: Value,
    ) -> None:
        self._m, self._geometry, self._primitives = m, geometry, primitives
        datapath = geometry.datapath
        if datapath.products == Products.XNOR:
            spare = spare_lanes(stage - 1, datapath.width)
            # A set bit is the value -1 and the weight +1; the biases make up for the rest.
            terms = (
                delay(m, (x ^ w) & ~spare, name="terms")
                for x, w in zip(values, weights, strict=True)
            )
            parts = [self._tree(k, each, unsigned(1)) for k, each in enumerate(terms)]
        elif datapath.products == Products.WINOGRAD:
            parts = self._winograd(values, weights, shared)
        else:
            parts = self._multiplied(Cat(weights), Cat(values), datapath.outputs)
        totals = self._accumulated(stage.at(geometry.sum_depth - 1), parts)
        self.sums = self._drained(stage.at(geometry.sum_depth), totals)

    def _tree(self, number: int, terms: Value, shape: Any) -> Value:
        tree = AdderTree(count=len(terms) // shape.width, shape=shape, always_ready=True)
        return feed(self._m, f"tree{number}", tree, terms)

    def _multiplied(self, a: Value, b: Value, trees: int) -> list[Value]:
        m, (count, a_bits, b_bits) = self._m, self._geometry.datapath.multipliers
        in_logic = self._geometry.datapath.products == Products.LOGIC
        m.submodules.multipliers = part = self._primitives.multipliers(
            count=count, a_bits=a_bits, b_bits=b_bits, in_logic=in_logic
        )
        m.d.comb += [part.a.eq(a), part.b.eq(b)]
        self.products, whole = part.p, part.p.as_value()
        shape = signed(a_bits + b_bits)
        return [
            self._tree(k, whole.word_select(k, len(whole) // trees), shape) for k in range(trees)
        ]

    def _winograd(
        self, values: Sequence[Value], weights: Sequence[Value], shared: Value
    ) -> list[Value]:
        """The weights' own products are in the biases, and the values' serve all accumulators."""
        m, datapath, bits = self._m, self._geometry.datapath, self._geometry.datapath.multipliers[1]

        def factor(x: Value, w: Value | None, lane: int) -> Value:
            value = x.word_select(lane, datapath.data_bits).as_signed()
            weight = 0 if w is None else w.word_select(lane ^ 1, datapath.weight_bits).as_signed()
            factor = Signal(signed(bits), reset_less=True)
            m.d.sync += factor.eq(value + weight)
            return factor

        pairs = [*zip(values, weights, strict=True), (shared, None)]
        a, b = (
            Cat(factor(x, w, lane) for x, w in pairs for lane in range(first, datapath.width, 2))
            for first in (0, 1)
        )
        *parts, common = self._multiplied(a, b, len(pairs))
        return [delay(m, part - common, name="part") for part in parts]

    def _accumulated(self, stage: Stage, parts: list[Value]) -> list[Value]:
        m, geometry, early = self._m, self._geometry, stage - 1
        first = Signal(init=1)
        with m.If(early.tag.valid):
            m.d.sync += first.eq(early.tag.ends_group)
        maximum = early["maximum"]
        controls = Cat(early.tag.valid, first | maximum, maximum & ~first, early.tag.carries)
        shared, totals = delay(m, controls, name="controls"), []
        for part in parts:
            near = local_copy(m, controls, name="controls") if geometry.spreads else shared
            totals.append(
                accumulator(
                    m,
                    part,
                    geometry.sizes.sum_bits,
                    valid=near[0],
                    loads=near[1],
                    if_larger=None if is_zero(maximum) else (near[2], geometry.datapath.data_bits),
                    shift=None
                    if is_zero(early.tag.carries)
                    else (near[3], geometry.datapath.radix_bits),
                )
            )
        return totals

    def _drained(self, stage: Stage, totals: list[Value]) -> list[Value]:
        """The sums wait in a shift register, so that the next group can begin at once."""
        m, count = self._m, self._geometry.datapath.requantisers
        if len(totals) == count:
            return totals
        held = [Signal.like(total, name="held") for total in totals]
        for place, (register, total) in enumerate(zip(held, totals, strict=True)):
            loads = stage.tag.ends_group
            if self._geometry.spreads:
                loads = local_copy(m, (stage - 1).tag.ends_group, name="loads")
            behind = held[place + count] if place + count < len(held) else register
            m.d.sync += register.eq(Mux(loads, total, behind))
        return [wire(m, each, name="sum") for each in held[:count]]
