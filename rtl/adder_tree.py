"""A pipelined adder tree."""

from typing import Any

from amaranth.hdl import Module, Shape, Value
from amaranth.lib import data

from neurogate.plan.latency import tree_latency
from neurogate.rtl.pipeline import Pipelined


class AdderTree(Pipelined):
    """Twin of `golden.sums.adder_tree`: the exact sum of `count` terms.

    Latency ceil(log2(count)), a level of adders per cycle; none if not `pipelined`.
    """

    def __init__(
        self, *, count: int, shape: Shape, pipelined: bool = True, always_ready: bool = False
    ) -> None:
        if count < 1:
            raise ValueError(f"an adder tree needs at least one term: {count=}")
        levels = tree_latency(count)
        super().__init__(
            i_shape=data.ArrayLayout(shape, count),
            o_shape=Shape(shape.width + levels, shape.signed),
            latency=levels if pipelined else 0,
            always_ready=always_ready,
        )

    def datapath(self, m: Module, payload: Any) -> Value:
        terms = list(payload)
        while len(terms) > 1:
            sums = [a + b for a, b in zip(terms[::2], terms[1::2], strict=False)]
            terms = [self.stage(m, term, "sum") for term in sums + terms[2 * len(sums) :]]
        return terms[0]
