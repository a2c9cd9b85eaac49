"""Weighted sums with constant weights, as graphs of the narrowest adders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from neurogate.golden.formats import Codes
from neurogate.plan.layout import index_bits
from neurogate.plan.unrolled.ops import Add, Constant, Op, Shift
from neurogate.plan.unrolled.sharing import Digit, Pair, relatives, share

# Weights of the guesses in `_cost`, in cells; tuned on random matrices.
_PER_BIT = 2.0
_PER_LEVEL_OF_WAIT = 1.0
_INVERTER = 4.0  # an iCE40 must invert a subtrahend, which is free only if no one else reads it


@dataclass(frozen=True, eq=False)
class _Term:
    """`sign * (op << shift)`, where `op` is `factors @ inputs + offset`."""

    op: Op
    factors: Codes
    offset: int = 0
    shift: int = 0
    sign: int = 1
    shared: bool = True

    @property
    def size(self) -> int:
        return max(self.op.high - self.op.low, abs(self.op.low)) << self.shift


def shifted(x: Op, places: int) -> Op:
    if not places:
        return x
    op = Shift(x, places)
    return Constant(op.low) if op.low == op.high else op


def weighted_sums(inputs: Sequence[Op], weights: Codes, biases: Sequence[int]) -> list[Op]:
    """`weights @ inputs + biases`, exactly."""
    lows, highs = np.array([[op.low, op.high] for op in inputs], np.int64).reshape(-1, 2).T
    fixed = lows == highs
    constants, weights = np.array(biases) + weights @ (lows * fixed), weights * ~fixed
    related = relatives(weights)
    for row, (other, sign) in related.items():
        weights[row] -= sign * weights[other]
        constants[row] -= sign * constants[other]
    pairs, rows = _shared(weights.tobytes(), tuple((highs - lows).tolist()))
    adder = _Adder(lows, highs)
    values = [
        _Term(op, np.eye(1, len(inputs), index, np.int64)[0]) for index, op in enumerate(inputs)
    ]
    for first, second, shift, sign in pairs:
        both = adder.add(values[first], replace(values[second], shift=shift, sign=sign))
        values.append(replace(both, shared=True))
    sums = [[replace(values[d.value], shift=d.shift, sign=d.sign) for d in row] for row in rows]
    for row, (terms, constant) in enumerate(zip(sums, constants.tolist(), strict=True)):
        # A sum needs one term that is added, if only a zero.
        _, sign = related.get(row, (None, -1))
        if constant or (sign < 0 and all(term.sign < 0 for term in terms)):
            terms.append(adder.constant(constant, terms))
    # No sum need be ready before the slowest, and slack buys narrower adders.
    room = 1 << max(index_bits(_load(terms)) for terms in sums)
    totals = {row: adder.total(terms, room) for row, terms in enumerate(sums) if row not in related}
    for row, (other, sign) in related.items():
        terms = [*sums[row], replace(totals[other], sign=sign, shared=True)]
        totals[row] = adder.total(terms, max(room, 1 << index_bits(_load(terms))))
    return [shifted(totals[row].op, totals[row].shift) for row in range(len(sums))]


@lru_cache(maxsize=32)  # a convolution or a loop asks the same at position after position
def _shared(weights: bytes, spans: tuple[int, ...]) -> tuple[list[Pair], list[list[Digit]]]:
    return share(np.frombuffer(weights, np.int64).reshape(-1, len(spans)), spans)


def linear(*terms: tuple[int, Op], bias: int = 0) -> Op:
    """One weighted sum, given as pairs of weight and operand."""
    weights, inputs = zip(*terms, strict=True)
    return weighted_sums(inputs, np.array([weights]), [bias])[0]


def _load(terms: list[_Term]) -> int:
    """Terms can be summed by level `n` just if this is at most `2**n` (Kraft's inequality)."""
    return sum(1 << term.op.level for term in terms)


class _Adder:
    """Ranges come from each sum's factors, so terms that cancel make narrower adders."""

    def __init__(self, lows: Codes, highs: Codes) -> None:
        self.lows, self.spans = lows, highs - lows

    def constant(self, value: int, others: list[_Term]) -> _Term:
        shift = (value & -value).bit_length() - 1 if value else 0
        if not value and others:
            shift = min(term.shift for term in others)
        odd = value >> shift
        return _Term(Constant(odd), np.zeros_like(self.lows), odd, shift, shared=False)

    def add(self, a: _Term, b: _Term) -> _Term:
        """The sum has the sign of `a`."""
        subtract = a.sign != b.sign
        if b.shift < a.shift and not subtract:
            a, b = b, a
        elif b.shift < a.shift:
            gap = a.shift - b.shift
            a = _Term(shifted(a.op, gap), a.factors << gap, a.offset << gap, b.shift, a.sign)
        gap = b.shift - a.shift
        weight = (-1 if subtract else 1) << gap
        factors, offset = a.factors + weight * b.factors, a.offset + weight * b.offset
        corner, swings = offset + int(factors @ self.lows), factors * self.spans
        low, high = corner + int(swings[swings < 0].sum()), corner + int(swings[swings > 0].sum())
        op = Add(low, high, a.op, b.op, gap, subtract)
        return _Term(op, factors, offset, a.shift, a.sign, shared=False)

    def total(self, terms: list[_Term], room: int) -> _Term:
        """Add the smallest term to its cheapest partner, as long as the depth allows."""
        while len(terms) > 1:
            terms.sort(key=lambda term: term.size)
            spare = room - _load(terms)
            for a in terms:
                partners = [
                    b
                    for b in terms
                    if b is not a and abs((1 << a.op.level) - (1 << b.op.level)) <= spare
                ]
                if partners:
                    b = min(partners, key=lambda b, a=a: _cost(a, b))
                    terms = [term for term in terms if term is not a and term is not b]
                    terms.append(self.add(*_order(a, b, terms)))
                    break
        return terms[0]


def _order(a: _Term, b: _Term, rest: list[_Term]) -> tuple[_Term, _Term]:
    """The lower term first, as its low bits then pass unchanged; but one term stays positive."""
    if a.sign != b.sign and all(term.sign < 0 for term in rest):
        return (a, b) if a.sign > 0 else (b, a)
    first, second = sorted((a, b), key=lambda term: (term.shift, not term.shared, -term.sign))
    return first, second


def _cost(a: _Term, b: _Term) -> float:
    """Cells for the adder, and a guess at what its width and its wait cost later."""
    top = math.log2(a.size + b.size + 1)
    chain = (a.size + b.size).bit_length() - max(a.shift, b.shift)
    cost = top - max(a.shift, b.shift) + chain % 2 + _PER_BIT * (top - min(a.shift, b.shift))
    if a.sign != b.sign and (b if b.shift > a.shift else a).shared:
        cost += _INVERTER
    return cost + _PER_LEVEL_OF_WAIT * abs(a.op.level - b.op.level)
