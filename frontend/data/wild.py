"""Wild values: a few, far from all the others in their column, such as a logger's 9999."""

import logging

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.data.datasets import Dataset

_WILD_SHARE = 0.03
_WILD_GAP = 5
_MARKER_SHARE, _MARKER_GAP = 0.2, 50
_FEWEST_ROWS = 20
_SAMPLED_ROWS = 2048
_log = logging.getLogger("neurogate")


def wild_rows(values: NDArray[np.number]) -> NDArray[np.bool_]:
    """Rows with one of a column's few extremes, parted from the rest by several times its span.

    One value that is very far out may be more common: it marks failed readings.
    """
    wild = np.zeros(len(values), bool)
    if len(values) < _FEWEST_ROWS:
        return wild
    spans = values.max(axis=0).astype(np.float64) - values.min(axis=0)
    some = values[:: 1 + len(values) // _SAMPLED_ROWS].astype(np.float64)
    low, lower, upper, high = np.quantile(some, [0.1, 0.25, 0.75, 0.9], axis=0)
    # A column that mostly rests, such as a flag or a border pixel, has no span to judge by.
    floors = np.where(lower == upper, max(np.median(spans), 1), 0)
    few = max(1, int(_WILD_SHARE * len(values)))
    for column in np.flatnonzero(spans > _WILD_GAP * np.maximum(high - low, floors)):
        for signed in np.outer([1.0, -1.0], values[:, column]):
            ordered = np.sort(signed)
            top = ordered[-few - 1 :]
            apart = np.diff(top) > _WILD_GAP * np.maximum(top[:-1] - ordered[few], floors[column])
            if apart.any():
                wild |= signed > top[apart.argmax()]
    for column in np.flatnonzero((spans > _MARKER_GAP * (upper - lower)) & (lower < upper)):
        for signed in np.outer([1.0, -1.0], values[:, column]):
            marked = signed == signed.max()
            gap, rest = signed.max() - signed[~marked].max(), np.ptp(signed[~marked])
            if marked.mean() <= _MARKER_SHARE and gap > _MARKER_GAP * rest:
                wild |= marked
    return wild


def without_wild_rows(samples: Dataset, *, targets: bool) -> tuple[Dataset, int]:
    """And how many those were. Such a row would set the scales, and outweigh all the others."""
    wild, y = wild_rows(samples.x), samples.y
    if y is not None and y.ndim == 1:
        # Where most of a class has such values, they are what marks it.
        classes = np.unique(y, return_inverse=True)[1]
        wild &= (2 * np.bincount(classes, wild) <= np.bincount(classes))[classes]
    elif y is not None and targets:
        wild |= wild_rows(y)
    if not (count := int(wild.sum())):
        return samples, 0
    _log.warning(
        f"{count:,} of {len(wild):,} samples are left out for a value far from all the others in "
        f"its column; the first is sample {wild.argmax() + 1:,}"
    )
    return samples.take(np.flatnonzero(~wild)), count
