"""An activation read from a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Shape, Value, signed

from neurogate.golden.narrowing import Narrowing
from neurogate.golden.rounding import Rounding
from neurogate.golden.tables import GUARD_BITS, Symmetry, Table
from neurogate.plan.latency import LOGIC_TABLE_BITS, table_latency
from neurogate.plan.layout import Field, Layout
from neurogate.rtl.adder_tree import AdderTree
from neurogate.rtl.narrow import Narrow
from neurogate.rtl.pipeline import Pipelined, delay, feed, wire
from neurogate.rtl.primitives import Primitives


def logic_table(index: Value, rows: Sequence[int], bits: int) -> Value:
    """`rows[index]` as a truth table per bit, which no tool takes for a memory."""
    columns = (sum((row >> bit & 1) << k for k, row in enumerate(rows)) for bit in range(bits))
    return Cat(Const(column, len(rows)).bit_select(index, 1) for column in columns)


class TableActivation(Pipelined):
    """Twin of `Table`. Latency 2, or 10 to 12 if it interpolates; none if not `pipelined`.

    The entries sit in a block RAM, or with `in_logic` (always, if not `pipelined`) in logic.
    """

    def __init__(
        self,
        *,
        table: Table,
        in_logic: bool = False,
        pipelined: bool = True,
        always_ready: bool = False,
        primitives: Primitives | None = None,
    ) -> None:
        self._table, self._primitives = table, primitives or Primitives()
        self._in_logic = in_logic or not pipelined or table.input.bits <= LOGIC_TABLE_BITS
        super().__init__(
            i_shape=Shape(table.input.bits, table.input.signed),
            o_shape=Shape(table.output.bits, table.output.signed),
            latency=table_latency(table) if pipelined else 0,
            always_ready=always_ready,
        )

    def datapath(self, m: Module, payload: Any) -> Value:
        table = self._table
        from_lowest = Cat(payload[:-1], ~payload[-1]) if table.input.signed else payload
        if not table.interpolates:
            return self._look_up(m, from_lowest, [table.knots])[0]
        if table.symmetry == Symmetry.NONE:
            return self._interpolate(m, from_lowest, Const(0, 1))
        # The complement of a negative code is its magnitude less one; a slope makes up the one.
        negative = payload[-1]
        return self._interpolate(m, Mux(negative, ~payload[:-1], payload[:-1]), negative)

    def _look_up(self, m: Module, index: Value, columns: list[np.ndarray]) -> list[Value]:
        """Two stages: each column's entry."""
        formats = self._table.entry_formats
        layout = Layout(tuple(Field("", format) for format in formats), 1)
        rows = layout.integers(np.column_stack(columns))
        if self._in_logic:
            entry = logic_table(self.stage(m, index, "index").as_unsigned(), rows, layout.bits)
        else:
            entry = self._primitives.look_up(m, index, rows, layout.bits)
        entry, values = self.stage(m, entry, "entry"), []
        for format in formats:
            shape = Shape(format.bits, format.signed)
            values.append(wire(m, entry[: format.bits], name="column", shape=shape))
            entry = entry[format.bits :]
        return values

    def _interpolate(self, m: Module, place: Value, negative: Value) -> Value:
        table, fraction_bits = self._table, self._table.fraction_bits
        pipelined = self.latency > 0
        place = self.stage(m, place, "place")
        value, slope = self._look_up(
            m, place[fraction_bits:], [table.knots[:-1], np.diff(table.knots)]
        )
        fraction = delay(m, place[:fraction_bits], 2 * pipelined, name="fraction")
        negative = delay(m, negative, 3 * pipelined, name="negative")

        mirrored = negative if table.symmetry == Symmetry.ODD else Const(0, 1)
        centre, shift = Const(int(table.knots[0])), fraction_bits + GUARD_BITS
        total = interpolated(
            m, value, slope, fraction, negative, mirrored, centre, pipelined=pipelined
        )
        narrow = Narrow(
            i_shape=total.shape(),
            shift=shift,
            narrowing=Narrowing.to(table.output, Rounding.FLOOR),
            pipelined=pipelined,
            always_ready=True,
        )
        return feed(m, "narrow", narrow, total)


def interpolated(
    m: Module,
    value: Value,
    slope: Value,
    fraction: Value,
    negative: Value,
    mirrored: Value,
    centre: Value,
    *,
    pipelined: bool = True,
) -> Value:
    """`value` plus `fraction` of `slope`, and half of the last bit that will be kept.

    If `negative`, the fraction is one more. If `mirrored`, the result is so about `centre`, which
    is read in the last cycle but one. It takes `interpolation_latency` cycles.
    """
    bits = len(fraction)

    def stage(value: Any, name: str) -> Value:
        return delay(m, value, name=name) if pipelined else wire(m, value, name=name)

    # Shifts and adds, so that no DSP is taken from the lanes.
    terms = [value.shift_left(bits), Mux(negative, slope, 0)]
    terms += [Mux(fraction[bit], slope.shift_left(bit), 0) for bit in range(bits)]
    shape = signed(max(len(term) for term in terms) + 1)
    terms = [stage(wire(m, term, name="term", shape=shape), "term") for term in terms]
    tree = AdderTree(count=len(terms), shape=shape, pipelined=pipelined, always_ready=True)
    exact = feed(m, "tree", tree, Cat(terms))

    mirrored = delay(m, mirrored, tree.latency + pipelined, name="mirrored")
    half = 1 << (bits + GUARD_BITS - 1)
    flipped = stage(Mux(mirrored, ~exact, exact), "flipped")
    offset = stage(Mux(mirrored, centre.shift_left(bits + 1) + (half + 1), half), "offset")
    return stage(flipped + offset, "total")
