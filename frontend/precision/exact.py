"""One layer whose weights already lie on a grid, taken as it is."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from neurogate.frontend.floats import FloatLayer, round_reals
from neurogate.frontend.precision.approximate import Profile, binary_parts, whole_narrowing
from neurogate.frontend.precision.stage import Stage
from neurogate.golden.formats import MAX_BITS, Codes, Format, Reals
from neurogate.golden.narrowing import Narrowing, Rounding
from neurogate.golden.network import Layer
from neurogate.golden.sums import sum_ranges

_MOST_INTERVALS = 2 ** (MAX_BITS - 1)
_PROBED_CODES = 256


def common_step(values: Reals, most: int = _MOST_INTERVALS) -> float | None:
    """The largest step of which every value is a multiple, and none more than `most` of them."""
    largest = float(np.abs(values).max()) or 1.0
    if (values == np.rint(values)).all() and largest < most:
        return 1.0
    intervals = 1
    while True:
        places = values.ravel() * (intervals / largest)
        misses = np.abs(places - np.rint(places))
        if misses.max() < 1e-10 * intervals:
            return largest / intervals
        worst = Fraction(places[misses.argmax()]).limit_denominator(most // intervals)
        if worst.denominator == 1:
            return None
        intervals *= worst.denominator


def weight_steps(weights: Reals) -> Reals | None:
    """One step for the layer if there is one, else one per neuron."""
    if step := common_step(weights):
        return np.full(len(weights), step)
    steps = list(itertools.takewhile(bool, map(common_step, weights)))
    return np.array(steps) if len(steps) == len(weights) else None


def keep_layer(
    layer: FloatLayer, source: Stage, profile: Profile, weight_bits: int
) -> Stage | None:
    """None if the weights lie on no grid, or the outputs fit none.

    Where that makes the rounding truer, weights are scaled up as far as `weight_bits` allows.
    """
    weights, biases = source.in_codes(layer)
    units = None if layer.activation.smooth else weight_steps(weights)
    if units is None:
        return None
    codes, biases = np.rint(weights / units[:, None]).astype(np.int64), biases / units
    if not Format(MAX_BITS).holds(codes):
        return None
    zeros = np.zeros(layer.size, np.int64)
    if layer.binary:
        narrowing, table = binary_parts(layer)
        kept = _layer(layer, codes, round_reals(biases, Rounding.CEILING), zeros, narrowing)
        return source.then(replace(kept, table=table), 1.0)

    step = 1.0 if layer.rounding else _output_step(layer, profile, units, biases, codes)
    if step is None:
        return None
    ratios = units / step
    ends = sum_ranges(codes, source.coding.format.low, source.coding.format.high)
    low, high = ((end + biases) * ratios for end in ends)
    narrowing = _narrowing(layer, profile, step, math.floor(low.min()), math.ceil(high.max()))
    if narrowing is None:
        return None
    room = Format(max(weight_bits, _weight_format(codes).bits))
    factors, whole, gains, shifts = _match_rounding(codes, biases, ratios, narrowing, room)
    kept = _layer(layer, codes * factors[:, None], whole, shifts, narrowing)
    return source.then(replace(kept, gains=gains if (gains != 1).any() else None), step)


def _weight_format(codes: Codes) -> Format:
    return Format.holding(min(codes.min(), -1), max(codes.max(), 1))


def _layer(
    layer: FloatLayer, codes: Codes, biases: Codes, shifts: Codes, narrowing: Narrowing
) -> Layer:
    format = _weight_format(codes)
    return Layer(codes, biases, shifts, format, narrowing, layer.meaning, name=layer.name)


def _output_step(
    layer: FloatLayer, profile: Profile, units: Reals, biases: Reals, codes: Codes
) -> float | None:
    """For a layer that does not round: a step that loses nothing, or next to nothing at the end."""
    limits = [limit for limit in (layer.low, layer.high) if math.isfinite(limit)]
    unit = float(units.min())
    fractions = np.concatenate([units, biases * units, limits]) / unit % 1
    finer = common_step(np.append(fractions, 1), _MOST_INTERVALS // max(1, np.abs(codes).max()))
    if finer:
        return unit * finer
    reach = float(profile.extent.span.min())
    fine = unit / 2 ** max(0, math.ceil(math.log2(unit * 4096 / reach))) if reach else unit
    return fine if profile.following is None else None


def _narrowing(
    layer: FloatLayer, profile: Profile, step: float, low: int, high: int
) -> Narrowing | None:
    """Room for every possible input if 16 bits give it, else for the calibration samples."""
    limits = np.rint(layer.low / step), np.rint(layer.high / step)
    rounding = layer.rounding or Rounding.HALF_UP
    low, high = np.clip([low, high], *limits)
    whole = whole_narrowing(low, high, rounding)
    if whole.format.bits <= MAX_BITS or profile.following is None:
        return whole
    widest = Format(MAX_BITS, whole.format.signed)
    seen = np.clip([profile.bulk.low.min() / step, profile.bulk.high.max() / step], *limits)
    if not widest.holds(seen):
        return None
    return whole_narrowing(max(whole.low, widest.low), min(whole.high, widest.high), rounding)


def _match_rounding(
    codes: Codes, biases: Reals, ratios: Reals, narrowing: Narrowing, room: Format
) -> tuple[Codes, Codes, Codes, Codes]:
    """Per neuron a factor on its weights, a bias, a gain and a shift for `(sum + bias) * ratio`.

    Each candidate is tried on the sums either side of every place where the output steps.
    """
    count = min(narrowing.high - narrowing.low, _PROBED_CODES) + 1
    levels = np.rint(np.linspace(narrowing.low, narrowing.high, count))
    edges = np.floor(np.concatenate([levels, levels + 0.5])[:, None] / ratios - biases)
    sums = np.concatenate([edges - 1, edges, edges + 1]).astype(np.int64)
    wanted = round_reals((sums + biases) * ratios, narrowing.rounding)
    wanted = np.clip(wanted, narrowing.low, narrowing.high)
    ones = np.ones(len(codes), np.int64)
    if count == 2:  # one step is a threshold, which needs no gain
        first = np.where(wanted == narrowing.high, sums, sums.max()).min(axis=0)
        return ones, narrowing.high - first, ones, 0 * ones

    best, fewest = np.zeros((4, len(codes)), np.int64), np.full(len(codes), np.inf)
    for factor in 2 ** np.arange(MAX_BITS):
        fits = (factor * codes.min(axis=1) >= room.low) & (factor * codes.max(axis=1) <= room.high)
        if not (fits & (fewest > 0)).any():
            break
        shifts = np.clip(np.floor(np.log2((2**MAX_BITS - 2) * factor / ratios)), 0, 60)
        gain = np.clip(np.rint(ratios / factor * 2**shifts), 2, 2**MAX_BITS - 2).astype(np.int64)
        plain = gain & (gain - 1) == 0
        for more_gain, more_bias in itertools.product((0, -1, 1), repeat=2):
            gains = gain + more_gain * ~plain
            spare = np.minimum(np.log2(gains & -gains), shifts).astype(np.int64)
            gains, shift = gains >> spare, shifts.astype(np.int64) - spare
            bias = np.rint(biases * factor).astype(np.int64) + more_bias
            misses = np.abs(narrowing((sums * factor + bias) * gains, shift) - wanted).sum(axis=0)
            cost = misses + 0.5 * (plain & (gains > 1))  # a larger factor can save the multiplier
            better = fits & (cost < fewest)
            best[:, better] = np.stack([factor * ones, bias, gains, shift])[:, better]
            fewest[better] = cost[better]
    return best[0], best[1], best[2], best[3]
