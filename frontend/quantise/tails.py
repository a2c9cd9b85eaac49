"""How far new values may go, judging by how the most extreme of those seen fall off."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurogate.golden.formats import Codes, Reals

RISK = 4e-5
"""The share of new rows that may lie beyond one end of one range. A row has many chances to."""
TRAINING_RISK = 1e-3
"""For a network that we trained, whose quality a rare saturated value hardly changes."""
_PRIOR = 6
_KEPT = 41
_LEAST_HEADROOM = 0.05
_HEAVY = 0.75  # a tail's index passes this only on firm evidence; at 1 it would have no mean
_FEWEST_FOR_A_TAIL = 16
_TYPICAL_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Extent:
    """Per column, the least and greatest value to make room for."""

    low: Reals
    high: Reals

    @classmethod
    def of(cls, values: NDArray) -> Self:
        return cls(values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64))

    @property
    def span(self) -> Reals:
        return self.high - self.low

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(np.fmin(self.low, other.low), np.fmax(self.high, other.high))

    def within(self, low: Reals | float, high: Reals | float) -> "Extent":
        return Extent(np.clip(self.low, low, high), np.clip(self.high, low, high))

    def shared(self, groups: Codes) -> "Extent":
        """With one range for all columns of a group; `groups` numbers them from 0."""
        low, high = np.full(groups.max() + 1, np.inf), np.full(groups.max() + 1, -np.inf)
        np.minimum.at(low, groups, self.low)
        np.maximum.at(high, groups, self.high)
        return Extent(low[groups], high[groups])


class Tails:
    """The most extreme rows of each column, gathered block by block."""

    def __init__(self) -> None:
        self.count = 0
        self._typical: list[Reals] = []
        self._extremes: list[Reals] = []

    def add(self, lows: NDArray, highs: NDArray) -> Self:
        """Each row's least and greatest value, per column."""
        both = np.hstack([-lows.astype(np.float64), highs])
        if self.count < _TYPICAL_ROWS:
            self._typical.append(both[: _TYPICAL_ROWS - self.count].copy())
        self.count += len(both)
        self._extremes.append(both)
        if sum(map(len, self._extremes)) > 8 * _KEPT:
            self._extremes = [
                np.partition(np.vstack(self._extremes), -_KEPT, axis=0)[-_KEPT:].copy()
            ]
        return self

    def _falling(self) -> Reals:
        return -np.sort(-np.vstack(self._extremes), axis=0)[:_KEPT]

    def bulk(self) -> Extent:
        """All but the rarest values."""
        return _both_ends(np.quantile(np.vstack(self._typical), 0.995, axis=0))

    def seen(self) -> Extent:
        return _both_ends(self._falling()[0])

    def reach(self, risk: float = RISK) -> Extent:
        """Each tail is carried on as a power law. That overstates any lighter tail, the more so
        the fewer the rows, and leaves little room where the values end abruptly."""
        falling, span = self._falling(), np.tile(self.seen().span, 2)
        if self.count < _FEWEST_FOR_A_TAIL:
            return _both_ends(falling[0] + span / 2)
        # Where a row has many values of a column, their tail starts well below its largest.
        ends = np.median(np.vstack(self._typical), axis=0)
        middle = ends - 0.375 * np.tile(_both_ends(ends).span, 2)
        most = min(round(1.2 * math.sqrt(self.count)), _KEPT - 1)
        beyond = falling[: most + 1] - middle
        # In a column that seldom leaves its usual value, the tail is a third of the others.
        others = (falling - middle > 1e-9 * span).sum(axis=0)
        seldom = others < min(len(falling), self.count // 3)
        counts = np.clip(np.where(seldom, others // 3, others - 1), 0, most)
        start = np.maximum(np.take_along_axis(beyond, counts[np.newaxis], 0)[0], 1e-300)
        logs = np.log(np.maximum(beyond, start) / start).sum(axis=0)
        # Hill's estimate of the index, which few values make noisy: so columns lean on each other.
        pooled = np.repeat(np.maximum(_halves(counts), 1), len(logs) // 2)
        usual = np.repeat(_halves(logs), len(logs) // 2) / pooled
        heaviest = np.clip(usual * (1 - 1.5 / np.sqrt(pooled)), _HEAVY, 1)
        index = np.minimum((logs + usual * _PRIOR) / (counts + _PRIOR), heaviest)
        far = middle + start * ((counts + 1) / self.count / risk) ** index
        return _both_ends(np.maximum(far, falling[0] + _LEAST_HEADROOM * span))


def _halves(values: NDArray) -> NDArray:
    return values.reshape(2, -1).sum(axis=1)


def _both_ends(values: Reals) -> Extent:
    low, high = np.split(values, 2)
    return Extent(-low, high)
