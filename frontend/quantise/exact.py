"""Models on a grid of their own: finding their integers, and rounding just as they do."""

import itertools
import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from neurogate.frontend.float_graph import FloatSum
from neurogate.golden.formats import MAX_BITS, Codes, Format, Reals
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.rounding import Rounding, round_reals

MOST_INTERVALS = 2 ** (MAX_BITS - 1)
_PROBED_CODES = 128
_NEAREST = (Rounding.HALF_UP, Rounding.HALF_EVEN, Rounding.HALF_AWAY, Rounding.HALF_TOWARD)
_ABOVE_ZERO = {
    Rounding.HALF_AWAY: Rounding.HALF_UP,
    Rounding.TOWARD: Rounding.FLOOR,
    Rounding.AWAY: Rounding.CEILING,
}


def common_step(values: Reals, most: int = MOST_INTERVALS) -> float | None:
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
    """One step for the layer if that costs no bit beyond a byte, else one per neuron."""
    largest = np.abs(weights).max(axis=1)
    shared = common_step(weights)
    if shared and largest.max() <= 128 * shared:
        return np.full(len(weights), shared)
    steps = np.array(list(itertools.takewhile(bool, map(common_step, weights))))
    if len(steps) < len(weights):
        return None
    if shared and (largest / steps).max() > largest.max() / shared / 2:
        return np.full(len(weights), shared)
    # A neuron with no weights takes the step of another, which keeps its bias of a usual size.
    return np.where(largest > 0, steps, np.median(steps[largest > 0]))


def whole_narrowing(low: float, high: float, rounding: Rounding) -> Narrowing:
    return Narrowing(Format.holding(int(low), int(high)), int(low), int(high), rounding)


def own_narrowing(node: FloatSum) -> tuple[Narrowing, int] | None:
    """For a node that rounds within limits: the narrowest codes, and the one that stands for 0."""
    if node.rounding is None or node.high - node.low >= 2**MAX_BITS:
        return None
    low, high, rounding = math.ceil(node.low), math.floor(node.high), node.rounding
    rounding = _ABOVE_ZERO.get(rounding, rounding) if low >= 0 else rounding
    if node.is_threshold:
        return whole_narrowing(0, 1, Rounding.HALF_UP), -low
    bits = max(1, (high - low).bit_length())
    zero = Format(bits).low - low if bits < Format.holding(low, high).bits else 0
    # A zero point goes in before the rounding, where it must not change how anything rounds.
    if zero and rounding in _NEAREST and not _has_ties(node):
        rounding = Rounding.HALF_UP
    even = rounding == Rounding.HALF_EVEN and zero % 2 == 0
    zero *= even or rounding in (Rounding.HALF_UP, Rounding.FLOOR, Rounding.CEILING)
    return whole_narrowing(low + zero, high + zero, rounding), zero


def _has_ties(node: FloatSum) -> bool:
    """Sums often fall halfway only where the weights are short binary fractions."""
    values = [node.biases, *(term.weights for term in node.terms)]
    short = all((each * 2**MAX_BITS % 1 == 0).all() for each in values[1:])
    return short and any((each % 1).any() for each in values)


@dataclass(frozen=True, eq=False)
class Requantisation:
    """The part of a `Sum` from its terms' total to its narrowed codes."""

    biases: Codes
    gains: Codes
    shifts: Codes
    narrowing: Narrowing
    bias_fraction: int = 0


def threshold(
    node: FloatSum, units: Reals, biases: Reals, narrowing: Narrowing, room: int
) -> Requantisation:
    """For a threshold or a sign of `total * units + biases`, which need no gain and no shift."""
    ones = np.ones(len(units), np.int64)
    if node.is_sign:
        places = np.clip(biases / units, -(2.0**48), 2.0**48)
        below, above = (round_reals(places, mode) for mode in (Rounding.FLOOR, Rounding.CEILING))
        if room and (below != above).any():  # then an odd bias keeps the total from zero
            return Requantisation((below + above).astype(np.int64), ones, 0 * ones, narrowing, 1)
        return Requantisation(np.rint(places).astype(np.int64), ones, 0 * ones, narrowing)
    edge = next(
        e for e in node.low + np.array([0, 0.5, 1]) if node.narrow(np.array(e + 1e-6)) == node.high
    )
    places = np.clip((edge - biases) / units, -(2.0**48), 2.0**48)
    if node.narrow(np.array(edge)) == node.high:
        first = round_reals(places, Rounding.CEILING)
    else:
        first = round_reals(places, Rounding.FLOOR) + 1
    return Requantisation(1 - first.astype(np.int64), ones, 0 * ones, narrowing)


def nearest_gains(ratios: Reals) -> tuple[Codes, Codes]:
    """Gains and shifts for `ratios`, with no more bits than each needs."""
    shifts = np.clip(np.floor(np.log2((2**MAX_BITS - 2) / ratios)), 0, 48).astype(np.int64)
    return _shortest(
        np.clip(np.rint(ratios * 2.0**shifts), 1, 2**MAX_BITS - 2).astype(np.int64), shifts
    )


def _shortest(gains: Codes, shifts: Codes) -> tuple[Codes, Codes]:
    spare = np.minimum(np.log2(gains & -gains), shifts).astype(np.int64)
    return gains >> spare, shifts - spare


def matched(biases: Reals, ratios: Reals, narrowing: Narrowing, room: int) -> Requantisation:
    """What comes nearest to `narrowing((total + biases) * ratios)` for every total.

    Each candidate is tried either side of the places where the output steps. The biases get up
    to `room` fraction bits, where that makes the result exact or saves the gains.
    """
    count = min(narrowing.high - narrowing.low, _PROBED_CODES) + 1
    levels = np.rint(np.linspace(narrowing.low, narrowing.high, count))
    edges = np.floor(np.concatenate([levels, levels + 0.5])[:, None] / ratios - biases)
    totals = np.concatenate([edges - 1, edges, edges + 1]).clip(-(2**40), 2**40).astype(np.int64)
    wanted = round_reals((totals + biases) * ratios, narrowing.rounding).clip(
        narrowing.low, narrowing.high
    )
    # Half up is the cheapest rounding, and the same as the others where no sum falls halfway.
    halves = ((totals + biases) * ratios % 1 == 0.5).any()
    if narrowing.rounding in _NEAREST and not halves:
        narrowing = replace(narrowing, rounding=Rounding.HALF_UP)
    trials = []
    for fraction in range(room + 1):
        trials.append(_best_at(fraction, totals, wanted, biases, ratios, narrowing))
        found, misses = trials[-1]
        if not misses and not ((found.gains > 1) & (found.gains & (found.gains - 1) == 0)).any():
            return found
    fewest = min(misses for _, misses in trials)
    return next(found for found, misses in trials if misses <= 2 * fewest)


def _best_at(
    fraction: int, totals: Codes, wanted: Reals, biases: Reals, ratios: Reals, narrowing: Narrowing
) -> tuple[Requantisation, int]:
    short, short_shifts = nearest_gains(ratios / 2**fraction)
    spare = np.minimum(MAX_BITS - np.log2(short + 2).astype(np.int64) - 1, 48 - short_shifts).clip(
        0
    )
    plain = short & (short - 1) == 0
    nearest = np.rint(biases * 2**fraction).clip(-(2**42), 2**42).astype(np.int64)
    best, fewest = np.zeros((3, len(biases)), np.int64), np.full(len(biases), np.inf)
    for more_gain, more_bias in itertools.product((0, -1, 1), repeat=2):
        gains, shifts = _shortest((short << spare) + more_gain * ~plain, short_shifts + spare)
        codes = narrowing(((totals << fraction) + nearest + more_bias) * gains, shifts)
        misses = np.abs(codes - wanted).sum(axis=0)
        better = misses < fewest
        best[:, better] = np.stack([nearest + more_bias, gains, shifts])[:, better]
        fewest[better] = misses[better]
        if not fewest.any():
            break
    return Requantisation(best[0], best[1], best[2], narrowing, fraction), int(fewest.sum())
