"""Comparing, rounding, multiplying and tables, in operations. What ranges rule out is left out."""

from collections.abc import Sequence

import numpy as np

from neurogate.golden.formats import Codes, Format
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.rounding import Rounding
from neurogate.golden.tables import GUARD_BITS, INDEX_BITS, Symmetry, Table
from neurogate.plan.layout import index_bits
from neurogate.plan.unrolled.ops import (
    Constant,
    EvenTie,
    Field,
    Known,
    Less,
    Lookup,
    Op,
    Saturate,
    Select,
)
from neurogate.plan.unrolled.sums import linear, shifted, weighted_sums

_LOOKUP_BITS = 7
_ROUND_PLAYERS = 4  # all pairs of this many scores are compared at once


def less(a: Op, b: Op) -> Op:
    if a.high < b.low or a.low >= b.high:
        return Constant(a.high < b.low)
    if b.low == b.high == 0:
        return Field(a, a.bits - 1, 1)
    return Less(a, b)


def select(condition: Op, a: Op, b: Op) -> Op:
    if condition.low == condition.high:
        return a if condition.low else b
    low, high = min(a.low, b.low), max(a.high, b.high)
    return Constant(low) if low == high else Select(low, high, condition, a, b)


def clip(x: Op, low: int, high: int) -> Op:
    if x.high <= low or x.low >= high or low == high:
        return Constant(min(max(x.low, low), high))
    if low <= x.low and x.high <= high:
        return x
    low, high = max(low, x.low), min(high, x.high)
    whole = Format.holding(low, high)
    if (max(whole.low, x.low), min(whole.high, x.high)) == (low, high):
        return Saturate(x, whole)
    # Other limits take comparisons, side by side.
    floor, ceiling = Constant(low), Constant(high)
    under = less(x, floor)
    capped = select(less(ceiling, x), ceiling, x)
    return Select(low, high, under, floor, capped)


def _nudges(rounding: Rounding, shift: int) -> tuple[int, int]:
    """What to add before rounding down: to a value of zero or more, and to a negative one."""
    dropped = (1 << shift) - 1
    half, under_half = (dropped + 1) >> 1, dropped >> 1
    return {
        Rounding.HALF_UP: (half, half),
        Rounding.HALF_EVEN: (half, half),
        Rounding.HALF_AWAY: (half, under_half),
        Rounding.HALF_TOWARD: (under_half, half),
        Rounding.FLOOR: (0, 0),
        Rounding.CEILING: (dropped, dropped),
        Rounding.TOWARD: (0, dropped),
        Rounding.AWAY: (dropped, 0),
    }[rounding]


def narrowed_sums(
    inputs: Sequence[Op], weights: Codes, biases: Codes, shifts: Codes, narrowing: Narrowing
) -> list[Op]:
    """`narrowing(weights @ inputs + biases, shifts)`; the bias takes in the rounding for free."""
    nudges = [_nudges(narrowing.rounding, shift) for shift in shifts.tolist()]
    sums = weighted_sums(inputs, weights, (biases + [nudge for nudge, _ in nudges]).tolist())
    results = []
    for x, shift, (nudge, if_negative) in zip(sums, shifts.tolist(), nudges, strict=True):
        # Where the clip starts at zero, it hides how negative values round.
        if if_negative != nudge and narrowing.low < 0:
            x = linear((1, x), (if_negative - nudge, less(x, Constant(nudge))))
        ties = narrowing.rounding == Rounding.HALF_EVEN and shift
        results.append(
            clip(EvenTie(x, shift) if ties else shifted(x, -shift), narrowing.low, narrowing.high)
        )
    return results


def narrowed(terms: Sequence[tuple[int, Op]], shift: int, narrowing: Narrowing) -> Op:
    """One narrowed sum, given as pairs of weight and operand."""
    weights, inputs = zip(*terms, strict=True)
    rows = np.array([weights]), np.array([0]), np.array([shift])
    return narrowed_sums(inputs, *rows, narrowing)[0]


def product_terms(a: Op, b: Op) -> list[tuple[int, Op]]:
    """Pairs of weight and operand that sum to `a * b`: one for each bit of the narrower."""
    a, b = sorted((a, b), key=lambda op: (op.low != op.high, op.bits))
    if a.low == a.high:
        return [(a.low, b)]
    weights = [1 << bit for bit in range(a.bits)]
    weights[-1] *= -1 if a.format.signed else 1
    return [(w, select(Field(a, bit, 1), b, Constant(0))) for bit, w in enumerate(weights)]


def look_up(x: Op, entries: Codes, first: int = 0) -> Op:
    """`entries[x - first]`."""
    codes = np.roll(x.format.codes(), x.format.low)  # in the order of their bit patterns
    codes = np.clip(codes, x.low, x.high)
    rows = entries[codes - first]
    return x if np.array_equal(rows, codes) else _choose_row(x, rows)


def _choose_row(x: Op, rows: Codes) -> Op:
    """The row that the low bits of `x` name. Halves of a large table can have their own stage."""
    bits = index_bits(len(rows))
    if rows.min() == rows.max():
        return Constant(rows[0])
    if bits <= _LOOKUP_BITS:
        return Lookup(Field(x, 0, bits), rows)
    lower, upper = (_choose_row(x, half) for half in np.split(rows, 2))
    return select(Field(x, bits - 1, 1), upper, lower)


def activate(x: Op, table: Table | None) -> Op:
    if table is None:
        return x
    if not table.interpolates or x.bits <= INDEX_BITS:
        return look_up(x, table.outputs, table.input.low)
    fraction_bits = table.fraction_bits
    negative = Constant(0) if table.symmetry == Symmetry.NONE else less(x, Constant(0))
    if table.symmetry == Symmetry.NONE:
        place = linear((1, x), bias=-table.input.low)
    elif negative.high:
        place = Select(0, max(x.high, -x.low), negative, linear((-1, x)), x)
    else:
        place = x
    # The lowest code of a symmetric table lands on the last knot, one past the index's bits.
    index = shifted(place, -fraction_bits)
    terms = [(1 << fraction_bits, look_up(index, table.knots))]
    if fraction_bits:
        slope = look_up(index, np.diff(table.knots, append=table.knots[-1]))
        terms += product_terms(Field(place, 0, fraction_bits), slope)
    shift = fraction_bits + GUARD_BITS
    half = 1 << (shift - 1)
    exact = linear(*terms, bias=half)
    if table.symmetry == Symmetry.ODD:
        centre = (int(table.knots[0]) << fraction_bits) + half
        exact = select(negative, linear((-1, exact), bias=2 * centre), exact)
    reached = table(np.arange(x.low, x.high + 1))
    rounded = clip(shifted(exact, -shift), table.output.low, table.output.high)
    return Known(rounded, reached.min(), reached.max())


def largest(values: Sequence[Op]) -> Op:
    """By pairs. Each knows its range, so a value that cannot win takes no logic."""
    values = list(dict.fromkeys(values))
    while len(values) > 1:
        pairs = zip(values[::2], values[1::2], strict=False)
        values = [*(select(less(a, b), b, a) for a, b in pairs), *values[len(values) & ~1 :]]
    return values[0]


def winner(scores: Sequence[Op], threshold: int) -> Op:
    """Twin of `golden.runner.winner`: a tournament in which the earlier score wins a tie."""
    if len(scores) == 1:
        return less(Constant(threshold), scores[0])
    players: list[tuple[Op, Op]] = [(score, Constant(k)) for k, score in enumerate(scores)]
    while len(players) > 1:
        groups = np.array_split(range(len(players)), -(-len(players) // _ROUND_PLAYERS))
        players = [_best([players[k] for k in group]) for group in groups]
    return players[0][1]


def _best(players: list[tuple[Op, Op]]) -> tuple[Op, Op]:
    """The best score and its number. No comparison waits for another."""
    scores, numbers = zip(*players, strict=True)
    beats = [[less(earlier, score) for earlier in scores[:k]] for k, score in enumerate(scores)]
    # A score leads if it beats all before it, and the last one that leads is the best.
    best, number = players[0]
    for k in range(1, len(players)):
        leads = beats[k][0]
        for beat in beats[k][1:]:
            leads = select(beat, leads, Constant(0))
        best, number = select(leads, scores[k], best), select(leads, numbers[k], number)
    return best, number
