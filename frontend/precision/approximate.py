"""One floating-point layer, rounded to given widths."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurogate.frontend.floats import FloatLayer
from neurogate.frontend.precision.ranges import Extent, balance, extra_headroom, nonzero_spans
from neurogate.frontend.precision.stage import Stage
from neurogate.golden.formats import MAX_BITS, Format, Reals
from neurogate.golden.narrowing import Narrowing, Rounding
from neurogate.golden.network import Layer
from neurogate.golden.tables import INDEX_BITS, Table

_WIDEN_FROM = 0.65
_CROWDED_BITS = 5  # up to here a finer step is worth more than room for the rarest values


@dataclass(frozen=True, eq=False)
class Profile:
    """What a layer's sums do on the calibration samples."""

    extent: Extent
    bulk: Extent
    mean: Reals
    following: Reals | None
    """The weights of the next layer."""
    compared: bool
    """Whether the outputs are a classifier's scores, which must share one step."""

    @classmethod
    def of(cls, seen: Reals, held: Reals, following: Reals | None, compared: bool) -> Self:
        bulk = Extent(*np.quantile(seen[:1024], [0.005, 0.995], axis=0))
        return cls(Extent.of(seen, held), bulk, seen.mean(axis=0), following, compared)


@dataclass(frozen=True, eq=False)
class _Grid:
    """Narrowed code `c` stands for the sum `c * steps + offsets`; loose steps may be widened."""

    narrowing: Narrowing
    steps: Reals | float
    offsets: Reals | float = 0.0
    loose: bool = False
    table: Table | None = None


def round_layer(
    layer: FloatLayer, source: Stage, profile: Profile, weight_bits: int, bits: int
) -> Stage:
    weights, biases = source.in_codes(layer)
    weight_format = Format(weight_bits)
    finest = _finest_steps(weights, weight_format)
    grid = _choose_grid(layer, profile, bits, float(finest.max()))
    # A neuron with next to no weights must not widen the sums with its bias.
    sum_codes = 2.0 ** (weight_bits + source.coding.format.bits)
    largest = np.maximum(np.abs(biases - grid.offsets) / 4, grid.steps * 4)
    finest = np.maximum(finest, largest / sum_codes)
    ratio = np.log2(grid.steps / finest)
    if layer.binary:
        shifts, units = np.zeros(layer.size), finest
    else:
        shifts = np.maximum(np.floor(ratio + 1e-9), 0)
        # Only a power of two lies between the two steps, so one side must be coarser than it
        # could be: the outputs where that is cheap or cannot be helped, else the weights.
        widen = grid.loose & ((ratio < 0) | (ratio - shifts > _WIDEN_FROM))
        shifts += widen & (ratio > 0)
        units = np.where(widen, finest, grid.steps / 2**shifts)
    codes = source.round_weights(weights / units[:, None], weight_format)
    # The bias makes up for the mean of every error so far.
    bias = (profile.mean - grid.offsets) / units - codes @ source.mean
    if profile.compared and not layer.biases.any():  # but scores that tie at zero must still tie
        bias = (biases - grid.offsets) / units
    result = Layer(
        codes,
        (np.ceil(bias) if layer.binary else np.rint(bias)).astype(np.int64),
        shifts.astype(np.int64),
        weight_format,
        grid.narrowing,
        layer.meaning,
        grid.table,
        name=layer.name,
    )
    if not layer.piecewise:
        return source.then(result, result.output.scale)
    return source.then(result, units * 2**shifts, grid.offsets)


def _finest_steps(weights: Reals, format: Format) -> Reals:
    """Per neuron; at a few bits it pays to clip the largest weights."""
    largest = np.abs(weights).max(axis=1) / format.high
    if format.bits > _CROWDED_BITS:
        return largest
    trials = np.maximum(largest, 1e-300) * np.linspace(0.4, 1, 7)[:, None]
    errors = [
        np.square(format.encode(weights / step[:, None]) * step[:, None] - weights).sum(axis=1)
        for step in trials
    ]
    return np.choose(np.argmin(errors, axis=0), trials)


def binary_parts(layer: FloatLayer) -> tuple[Narrowing, Table | None]:
    bit = Format(1, signed=False)
    bipolar = layer.activation.kind == "bipolar"
    return Narrowing.to(bit), Table.of(layer.activation, bit, Format(2)) if bipolar else None


def _choose_grid(layer: FloatLayer, profile: Profile, bits: int, coarsest: float) -> _Grid:
    """`coarsest` is the largest step of a sum; no shift is negative, so no grid is finer."""
    if layer.binary:
        narrowing, table = binary_parts(layer)
        return _Grid(narrowing, coarsest / 256 or 1.0, table=table)
    if layer.activation.smooth:
        return _table_grid(layer, profile, bits, coarsest)
    crowded = bits <= _CROWDED_BITS and profile.following is not None
    extent = profile.bulk if crowded else profile.extent
    if layer.rounding:
        low = max(layer.low, math.floor(profile.extent.low.min()), 1 - 2 ** (MAX_BITS - 1))
        high = max(low, min(layer.high, math.ceil(profile.extent.high.max()), 2**MAX_BITS // 2 - 1))
        return _Grid(whole_narrowing(low, high, layer.rounding), 1.0)
    if math.isfinite(layer.high):
        return _limited_grid(layer, extent, bits, coarsest)
    floored = math.isfinite(layer.low)
    format = Format(bits, signed=not floored)
    if floored:
        # A neuron that stays far above its floor need not spend codes on the way there.
        offsets = np.maximum(layer.low, extent.low - 2 * extent.span)
        offsets = layer.low if profile.compared else offsets
        spans = np.maximum(extent.high - offsets, extent.span / 16)
    else:
        offsets = 0.0 if profile.compared else (extent.low + extent.high) / 2
        spans = np.maximum(extent.high - offsets, offsets - extent.low)
    spans = np.where(spans > 1e-12 * np.abs(profile.mean), spans, 0)
    if profile.following is None:
        spans = np.where(spans > 0, spans * 1.25, spans.max() or 1.0)
    else:
        spans = nonzero_spans(spans, profile.following)
        spans = spans if crowded else spans * balance(spans, profile.following)
    steps = spans * extra_headroom(bits) / format.high
    if profile.compared:
        return _Grid(Narrowing.to(format), max(float(steps.max()), coarsest), offsets)
    return _Grid(Narrowing.to(format), steps * (0.7 if crowded else 1), offsets, loose=True)


def whole_narrowing(low: float, high: float, rounding: Rounding) -> Narrowing:
    return Narrowing(Format.holding(int(low), int(high)), int(low), int(high), rounding)


def _limited_grid(layer: FloatLayer, extent: Extent, bits: int, coarsest: float) -> _Grid:
    """The activation's limits fall on the end codes, or the samples' range if that is smaller."""
    low, high = np.clip([extent.low.min(), extent.high.max()], layer.low, layer.high)
    if high == low:
        return _Grid(whole_narrowing(0, 0, Rounding.HALF_UP), coarsest or 1.0, low)
    signed = layer.low < 0
    start = (low + high) / 2 if signed else low
    top = Format(bits, signed).high
    top = max(1, min(top, int((high - start) / coarsest))) if coarsest else top
    narrowing = whole_narrowing(-top if signed else 0, top, Rounding.HALF_UP)
    return _Grid(narrowing, float(high - start) / top, float(start))


def _table_grid(layer: FloatLayer, profile: Profile, bits: int, coarsest: float) -> _Grid:
    # Up to 8 bits a plain table serves, with no multiplier to interpolate.
    input_bits = min(bits + 2, INDEX_BITS if bits <= INDEX_BITS else MAX_BITS)
    table = Table.for_activation(layer.activation, bits, input_bits)
    # Doubled, since clips at a table's input are not counted as saturation.
    reach = 2 * max(-profile.extent.low.min(), profile.extent.high.max())
    step = max(min(table.input.scale, reach / table.input.high), coarsest) or table.input.scale
    table = Table.of(layer.activation, Format(input_bits, scale=float(step)), table.output)
    return _Grid(Narrowing.to(table.input), float(step), table=table)
