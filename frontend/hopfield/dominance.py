"""Dominant weights: those that would round the others away, or freeze the search before they count.

All here works on `Problem.couplings`. A weight that outweighs all the others of its variable is
satisfied in an optimum, so that variable is merged into its partner, and nothing is lost. Heavy
weights that conflict, as penalties do, are split from the light ones, to be softened.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurogate.frontend.problems import Problem
from neurogate.golden.formats import Codes, Reals

DUST = 2.0**-46
"""Sums that should cancel leave up to this share of their terms."""
_MERGED_ABOVE = 16
"""Times the lightest weight. Merging lighter ones gains nothing, and would widen the weights."""
_SEPARATION = 8
"""The least ratio of a tier's unit to the weights below it."""
_MOST_TIERS = 4
_STEEP = 256
_SAMPLED_TERMS = 4096


@dataclass(frozen=True, eq=False)
class Reduction:
    """A problem with the same optimum, in which spin `i` is `signs[i]` times spin `leaders[i]`."""

    couplings: Reals
    """A spin that follows another has none."""
    leaders: Codes
    signs: Codes
    tiers: tuple[tuple[float, Reals], ...]
    """Heaviest first: a unit, and the part of the couplings that it multiplies."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        couplings = problem.couplings()
        leaders, signs = _merge(couplings)
        tiers, rest = [], couplings
        dust = DUST * max(couplings.max(), -couplings.min())
        while len(tiers) < _MOST_TIERS and (tier := _top_tier(rest, dust)):
            tiers.append(tier)
            rest = rest - tier[0] * tier[1]
        return cls(couplings, leaders, signs, tuple(tiers))

    @property
    def followers(self) -> Codes:
        return np.flatnonzero(self.leaders != np.arange(len(self.leaders)))

    @property
    def steep(self) -> bool:
        """The couplings that remain have scales that no one temperature suits."""
        pairs = self.couplings[:-1, :-1]
        sizes = np.abs(pairs[pairs != 0])
        return bool(self.tiers or (len(sizes) and sizes.max() > _STEEP * np.median(sizes)))

    def expand(self, states: Codes) -> Codes:
        """Rows of 0/1, with each follower set from its leader."""
        spins = np.column_stack([states, np.ones(len(states), np.int64)])
        return (spins[:, self.leaders] ^ (self.signs < 0))[:, :-1]

    def softened(self, firmness: float) -> Reals:
        """Each tier's unit is at most `firmness` times the largest coupling below it."""
        couplings = self.couplings - sum(unit * part for unit, part in self.tiers)
        couplings[np.abs(couplings) <= DUST * np.abs(self.couplings).max()] = 0
        for unit, part in reversed(self.tiers):
            below = np.abs(couplings[:-1, :-1]).max() or np.abs(couplings).max()
            couplings += min(unit, firmness * below or unit) * part
        return couplings


def _merge(couplings: Reals) -> tuple[Codes, Codes]:
    """Add each dominated spin's couplings to its partner's, in place. The last spin stays."""
    leaders, signs = np.arange(len(couplings)), np.ones(len(couplings), np.int64)
    sizes = np.abs(couplings[:-1])
    heavy = _MERGED_ABOVE * sizes.min(where=sizes > 0, initial=sizes.max())

    def dominated(sizes: Reals) -> np.ndarray:
        largest = sizes.max(axis=-1)
        return (largest > heavy) & (2 * largest > sizes.sum(axis=-1))

    waiting = set(np.flatnonzero(dominated(sizes)).tolist())
    while waiting:
        spin = waiting.pop()
        row = couplings[spin].copy()
        if spin == len(couplings) - 1 or not dominated(np.abs(row)):
            continue
        partner = int(np.abs(row).argmax())
        sign = int(np.sign(row[partner]))
        # Only the partner's row changes, and those in which two couplings become one.
        waiting.update([partner], np.flatnonzero((row != 0) & (couplings[partner] != 0)).tolist())
        row[partner] = couplings[spin] = couplings[:, spin] = 0
        couplings[partner] += sign * row
        couplings[:, partner] = couplings[partner]
        signs[leaders == spin] *= sign
        leaders[leaders == spin] = partner
    return leaders, signs


def _top_tier(couplings: Reals, dust: float) -> tuple[float, Reals] | None:
    """A heavy term is plain among the spins' couplings, or among the terms of 0/1 variables."""
    rows, columns = np.nonzero(np.triu(np.abs(couplings[:-1, :-1]) > dust))
    pairs, fields = couplings[rows, columns], couplings[:-1, -1]

    def pair_sums(pairs: Reals) -> Reals:
        return sum(np.bincount(ends, pairs, len(fields)) for ends in (rows, columns))  # pyright: ignore[reportReturnType]

    found = []
    for binary in (True, False) if fields.any() else (False,):
        # In a QUBO a coupler is -4 times its pair's coupling, and a diagonal entry is this.
        linear = (fields - pair_sums(pairs)) / 2 if binary else fields
        if split := _split(np.concatenate([pairs, linear]), len(pairs), dust):
            found.append((*split, binary))
    if not found:
        return None
    _, unit, multiples, binary = min(found, key=lambda each: each[0])
    part, (pairs, linear) = np.zeros_like(couplings), np.split(multiples, [len(pairs)])
    part[rows, columns], part[:-1, -1] = pairs, 2 * linear + pair_sums(pairs) if binary else linear
    return unit, part + part.T


def _split(
    terms: Reals, pair_count: int, dust: float
) -> tuple[tuple[int, float], float, Reals] | None:
    """A rank, which is lower for a cleaner split; a unit; and each term's heavy part in that unit.

    A penalty and a cost often share a term, and only whole multiples can tell them apart. Failing
    those, the terms above a gap in their sizes are heavy.
    """
    sizes = np.sort(np.abs(terms[np.abs(terms) > dust]))
    if not len(sizes) or sizes[0] == sizes[-1]:
        return None
    above_gaps = np.flatnonzero(sizes[1:] >= _SEPARATION * sizes[:-1]) + 1
    # The finest unit comes first, or a penalty's large linear terms would be parted from its pairs.
    stride = 1 + len(terms) // _SAMPLED_TERMS
    for first in (0, *above_gaps):
        for guess in _units(sizes[first], np.abs(terms[:pair_count:stride])):
            if _fit(terms[::stride], guess)[0] > 2 * guess / _SEPARATION:
                continue
            light, unit, multiples = _fit(terms, guess)
            if dust < light <= unit / _SEPARATION:
                return (0, light), unit, multiples
    # A few stray light weights, as any real-valued problem has, are no tier of their own.
    if not len(above_gaps) or above_gaps[-1] < min(len(terms) - pair_count, len(sizes)) // 8:
        return None
    unit = float(sizes[above_gaps[-1]])
    return (1, len(sizes) - above_gaps[-1]), unit, np.where(np.abs(terms) >= unit, terms / unit, 0)


def _fit(terms: Reals, guess: float) -> tuple[float, float, Reals]:
    """The most that whole multiples of a unit near `guess` leave over; that unit; the multiples."""
    multiples = np.rint(terms / guess)
    heavy = multiples != 0
    unit = float(np.median(terms[heavy] / multiples[heavy])) if heavy.any() else guess
    return float(np.abs(terms - unit * multiples).max()), unit, multiples


def _units(lightest: float, pairs: Reals) -> Iterator[float]:
    """Likely units of the terms from `lightest` up. A squared sum's pairs are even multiples."""
    heavy = np.unique(pairs[pairs >= lightest])
    shared = common_step(heavy, heavy[-1] / 2**16) if len(heavy) else None
    for unit in (lightest, *([shared] if shared else [])):
        yield from (unit, unit / 2)


def common_step(sizes: Reals, finest: float) -> float | None:
    """The largest step, of at least `finest`, that all the sorted `sizes` are multiples of."""
    step = float(sizes[0]) if len(sizes) else 1.0
    while step >= finest * (1 - 1e-9):
        rests = np.abs(sizes - np.rint(sizes / step) * step)
        rests = rests[rests > 1e-4 * finest]
        if not len(rests):
            return step
        # Euclid's step, then snapped to a size so that rounding errors do not pile up.
        step = float(sizes[0] / np.rint(sizes[0] / rests.min()))
        step = step if math.isclose(step, rests.min(), rel_tol=1e-6) else float(rests.min())
    return None
