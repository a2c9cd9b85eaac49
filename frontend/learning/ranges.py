"""Values that the fixed ranges of learning cannot hold."""

import logging

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.data import Dataset
from neurogate.frontend.learning.formats import target_codes
from neurogate.golden.errors import InputError
from neurogate.golden.formats import Coding
from neurogate.golden.learner import Learner

MOST_SATURATED = 0.05
"""The share of a column, or of a lone sample, that may saturate at the input."""
_WILD_SHARE = 0.01
_WILD_GAP = 5
_FEWEST_ROWS = 20
_SAMPLED_ROWS = 2048
_BLOCK_ROWS = 4096
_log = logging.getLogger("neurogate")


def _wild_rows(values: NDArray[np.number]) -> NDArray[np.bool_]:
    """Rows with one of a column's few extremes, parted from the rest by several times its span."""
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
    return wild


def without_wild_rows(samples: Dataset, *, targets: bool) -> tuple[Dataset, int]:
    """And how many those were. Such a row would set the scales, and outweigh all the others."""
    wild, y = _wild_rows(samples.x), samples.y
    if y is not None and y.ndim == 1:
        # Where most of a class has such values, they are what marks it.
        classes = np.unique(y, return_inverse=True)[1]
        wild &= (2 * np.bincount(classes, wild) <= np.bincount(classes))[classes]
    elif y is not None and targets:
        wild |= _wild_rows(y)
    if not (count := int(wild.sum())):
        return samples, 0
    _log.warning(
        f"{count:,} of {len(wild):,} samples are left out for a value far from all the others in "
        f"its column; the first is sample {wild.argmax() + 1:,}"
    )
    return samples.take(np.flatnonzero(~wild)), count


def check_ranges(learner: Learner, samples: Dataset) -> int:
    """Refuse samples that would teach something else once clipped; count the saturated inputs."""
    if learner.rule.supervised and not learner.labels:
        assert samples.y is not None
        if target_codes(learner, samples.y)[1]:
            raise target_error(learner, samples.y.reshape(len(samples.y), -1))
    counts = _counts_beyond(learner.input, samples.x)
    if counts.max() > MOST_SATURATED * len(samples.x):
        raise input_error(learner, samples.x)
    if saturated := int(counts.sum()):
        _log.warning(f"{saturated:,} input values lie beyond the design's range, and saturate")
    return saturated


def target_error(learner: Learner, y: NDArray[np.number]) -> InputError:
    return _beyond("target", learner.network.output_names, learner.network.output, y)


def input_error(learner: Learner, x: NDArray[np.number]) -> InputError:
    return _beyond("input", tuple(column.name for column in learner.columns), learner.input, x)


def _ends(coding: Coding) -> NDArray[np.float64]:
    """The least and the greatest value of each column that rounds to a code."""
    codes = [[coding.format.low - 0.5], [coding.format.high + 0.5]]
    return np.sort(codes * coding.steps + coding.offsets, axis=0)


def _counts_beyond(coding: Coding, values: NDArray[np.number]) -> NDArray[np.int64]:
    (low, high), counts = _ends(coding), np.zeros(coding.size, np.int64)
    for first in range(0, len(values), _BLOCK_ROWS):
        block = values[first : first + _BLOCK_ROWS]
        counts += ((block < low) | (block >= high)).sum(axis=0)
    return counts


def _beyond(
    role: str, names: tuple[str, ...], coding: Coding, values: NDArray[np.number]
) -> InputError:
    column = int(_counts_beyond(coding, values).argmax())
    low, high = _ends(coding)[:, column]
    farthest = values[np.abs(values[:, column] - (low + high) / 2).argmax(), column]
    return InputError(
        f"the {role} {repr(names[column]) if names else column + 1} reaches {farthest:.6g}, but "
        f"this design holds it from {low:.6g} to {high:.6g}; check its units, or learn a new "
        "design from data that spans the range"
    )
