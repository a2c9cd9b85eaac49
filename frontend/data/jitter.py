"""More samples like the given ones."""

import numpy as np
from numpy.typing import NDArray

from neurogate.golden.formats import Reals

_JITTER = 0.4


def jittered(x: NDArray, count: int, rng: np.random.Generator) -> Reals:
    """Samples moved a little towards others, and by noise, within each column's range."""
    own, other = (x[rng.integers(len(x), size=count)].astype(np.float64) for _ in range(2))
    moved = own + (other - own) * rng.uniform(0, _JITTER, (count, 1))
    moved += rng.normal(size=moved.shape) * x.std(axis=0) * rng.uniform(0, _JITTER, (count, 1))
    return np.clip(moved, x.min(axis=0), x.max(axis=0))
