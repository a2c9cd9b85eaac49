"""The grid of a sum's outputs, from what its values do and the bits on offer."""

import math
from dataclasses import dataclass, replace

import numpy as np

from neurogate.frontend.float_graph import FloatSum, Function
from neurogate.frontend.quantise.exact import own_narrowing, whole_narrowing
from neurogate.frontend.quantise.inputs import balance, extra_headroom, nonzero_spans
from neurogate.frontend.quantise.profile import Profile
from neurogate.frontend.quantise.tails import Extent
from neurogate.golden.activations import Activation
from neurogate.golden.formats import MAX_BITS, Codes, Format, Reals
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import saturating_ends
from neurogate.golden.rounding import Rounding
from neurogate.golden.tables import GUARD_BITS, INDEX_BITS, Table

CROWDED_BITS = 5
"""Up to here a finer step is worth more than room for the rarest values."""
_PROBES = 4097


@dataclass(frozen=True, eq=False)
class Use:
    """What reads a sum's outputs."""

    groups: Codes
    """Channels of one number share their step."""
    following: Reals | None
    """The weights that read them, if only weights do."""
    final: bool
    compared: bool
    """They are a classifier's scores."""

    @property
    def tied(self) -> bool:
        return self.groups.max() + 1 < len(self.groups)


@dataclass(frozen=True, eq=False)
class Grid:
    """Narrowed code `c` stands for the sum `c * steps + offsets`; loose steps may be widened."""

    narrowing: Narrowing
    steps: Reals | float
    offsets: Reals | float = 0.0
    saturates: tuple[bool, bool] = (False, False)
    loose: bool = False
    table: Table | None = None
    tabled: tuple[Reals | float, Reals | float] = (1.0, 0.0)
    """The steps and offsets of the table's outputs."""

    @property
    def output(self) -> tuple[Reals | float, Reals | float]:
        return self.tabled if self.table else (self.steps, self.offsets)


def choose_grid(node: FloatSum, profile: Profile, use: Use, bits: int, coarsest: float) -> Grid:
    """`coarsest` is the largest step of a sum; no shift is negative, so no grid is finer."""
    if node.rounding:
        return _own_grid(node, profile.extent, bits)
    if node.function:
        extent = profile.extent.within(node.low, node.high)
        if isinstance(activation := node.function.call, Activation) and node.linear_before:
            return _symmetric_table(activation, extent, min(bits, MAX_BITS), coarsest)
        return _any_table(node, node.function, extent, use, min(bits, MAX_BITS))
    crowded = bits <= CROWDED_BITS and not use.final
    extent = (profile.bulk if crowded else profile.extent).shared(use.groups)
    if math.isfinite(node.high):
        return _limited_grid(node, extent, bits, coarsest)
    floored = math.isfinite(node.low)
    format = Format(bits, signed=not floored)
    if floored:
        # A neuron that stays far above its floor need not spend codes on the way there.
        offsets = node.low if use.compared else np.maximum(node.low, extent.low - 2 * extent.span)
        spans = np.maximum(extent.high - offsets, extent.span / 16)
    else:
        far = np.abs(extent.low + extent.high) > extent.span * (2 if use.compared else 0)
        offsets = np.where(far, (extent.low + extent.high) / 2, 0.0)
        spans = np.maximum(extent.high - offsets, offsets - extent.low)
    spans = np.where(spans > 1e-12 * np.abs(extent.high), spans, 0)
    following = None if use.tied else use.following
    spans = nonzero_spans(spans * (1.25 if use.final else 1), following)
    spans = spans if crowded else spans * balance(spans, following)
    steps = spans * extra_headroom(bits) / format.high * (0.7 if crowded else 1)
    steps = np.maximum(steps, coarsest) if use.tied else steps
    ends = saturating_ends(node.activation)
    return Grid(Narrowing.to(format), steps, offsets, ends, loose=not use.tied)


def on_whole_steps(grid: Grid, node: FloatSum) -> Grid:
    """With zero on a code where no limit prevents it, so that padding and products are exact."""
    if not node.linear:
        return grid
    return replace(grid, offsets=np.rint(np.divide(grid.offsets, grid.steps)) * grid.steps)


def _own_grid(node: FloatSum, extent: Extent, bits: int) -> Grid:
    """The model's own whole numbers; where it sets no limits, 16 bits of them around the data."""
    if own := own_narrowing(node):
        (narrowing, zero), ends = own, (False, False)
    else:
        middle = float(
            np.nan_to_num(np.rint((extent.low.min() + extent.high.max()) / 2), posinf=0, neginf=0)
        )
        room = 2 ** (MAX_BITS - 1) - 1
        middle = 0 if max(-extent.low.min(), extent.high.max()) <= room else middle
        low = max(node.low, np.floor(extent.low.min()), middle - room)
        high = max(low, min(node.high, np.ceil(extent.high.max()), middle + room))
        # Further than a format from zero, no rounding changes its direction.
        zero = -2 * (int(middle) // 2) if node.rounding in _ANYWHERE else 0
        narrowing = whole_narrowing(low + zero, high + zero, node.rounding or Rounding.HALF_UP)
        ends = low > node.low, high < node.high
    grid = Grid(narrowing, 1.0, -zero, ends)
    if node.function is None:
        return grid
    codes = np.clip(narrowing.format.codes(), narrowing.low, narrowing.high).astype(np.float64)
    if narrowing.format.bits > INDEX_BITS:
        codes = np.linspace(narrowing.format.low, narrowing.format.high + 1, 2**INDEX_BITS + 1)
    table, *output = _table(
        narrowing.format, _values(node.function, codes - zero), bits, node.function.whole
    )
    return replace(grid, table=table, tabled=tuple(output))


_ANYWHERE = (Rounding.HALF_UP, Rounding.HALF_EVEN, Rounding.FLOOR, Rounding.CEILING)


def _limited_grid(node: FloatSum, extent: Extent, bits: int, coarsest: float) -> Grid:
    """The activation's limits fall on the end codes, or the samples' range if that is smaller."""
    low, high = np.clip([extent.low.min(), extent.high.max()], node.low, node.high)
    if high == low:
        return Grid(whole_narrowing(0, 0, Rounding.HALF_UP), coarsest or 1.0, low)
    signed = node.low < 0
    start = (low + high) / 2 if signed else low
    top = Format(bits, signed).high
    top = max(1, min(top, int((high - start) / coarsest))) if coarsest else top
    narrowing = whole_narrowing(-top if signed else 0, top, Rounding.HALF_UP)
    ends = bool(low > node.low), bool(high < node.high)
    return Grid(narrowing, float(high - start) / top, float(start), ends)


def _table_bits(bits: int) -> int:
    """Up to 8 bits a plain table serves, with no multiplier to interpolate."""
    return min(bits + 2, INDEX_BITS if bits <= INDEX_BITS else MAX_BITS)


def _symmetric_table(activation: Activation, extent: Extent, bits: int, coarsest: float) -> Grid:
    table = Table.for_activation(activation, bits, _table_bits(bits))
    reach = 2 * max(-extent.low.min(), extent.high.max())
    step = max(min(table.input.scale, reach / table.input.high), coarsest) or table.input.scale
    flat = step >= table.input.scale
    table = Table.of(activation, Format(table.input.bits, scale=float(step)), table.output)
    ends = not flat, not flat
    return Grid(
        Narrowing.to(table.input), float(step), 0.0, ends, False, table, (table.output.scale, 0.0)
    )


def _any_table(node: FloatSum, function: Function, extent: Extent, use: Use, bits: int) -> Grid:
    """Over the part of the range in which the function still moves, with zero on an entry."""
    sizes = np.ones(1)
    if function.homogeneous and node.linear_before:  # then each channel can have its own step
        extent = extent.shared(use.groups)
        sizes = nonzero_spans(
            np.maximum(-extent.low, extent.high), None if use.tied else use.following
        )
        extent = Extent(extent.low / sizes, extent.high / sizes)
    places = np.linspace(extent.low.min(), extent.high.max(), _PROBES)
    values = _values(function, places)
    still = np.ptp(values) / 2 ** (bits + 2)
    first, last = (np.argmax(np.abs(each - each[0]) > still) for each in (values, values[::-1]))
    low, high = places[max(first - 1, 0)], places[_PROBES - max(last, 1)]
    format = Format(_table_bits(bits))
    entries = 2 ** min(format.bits, INDEX_BITS)
    pitch = float(high - low) / (entries - 2) or 1.0
    knots = (math.floor(low / pitch) + np.arange(entries + (format.bits > INDEX_BITS))) * pitch
    step = pitch * entries / 2**format.bits
    table, out_step, out_offset = _table(
        format, _values(function, knots.clip(node.low, node.high)), bits
    )
    ends = bool(first <= 1 and low > node.low), bool(last <= 1 and high < node.high)
    offsets = (knots[0] - format.low * step) * sizes
    return Grid(
        Narrowing.to(format),
        step * sizes,
        offsets,
        ends,
        False,
        table,
        (out_step * sizes, out_offset * sizes),
    )


def _values(function: Function, places: Reals) -> Reals:
    """Headroom may reach past a function's domain; there it keeps its last value."""
    with np.errstate(all="ignore"):
        values = np.asarray(function.call(places.astype(np.float64)), np.float64)
    finite = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), finite, values[finite]) if finite.size else 0 * places


def _table(
    input: Format, values: Reals, bits: int, whole: bool = False
) -> tuple[Table, float, float]:
    """With the step and the offset of its outputs."""
    low, high = float(values.min()), float(values.max())
    if whole and high - low < 2**MAX_BITS:
        format, step, zero = Format.holding(round(low), round(high)), 1.0, 0
        if (narrow := max(1, round(high - low).bit_length())) < format.bits:
            format, zero = Format(narrow), Format(narrow).low - round(low)
    else:
        format = Format(min(bits, MAX_BITS), signed=False)
        step = (high - low) / (format.high - 1) or 1.0
        zero = -math.floor(low / step)
    fine = 2**GUARD_BITS if input.bits > INDEX_BITS else 1
    return (
        Table(input, format, np.rint((values / step + zero) * fine).astype(np.int64)),
        step,
        -zero * step,
    )
