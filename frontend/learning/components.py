"""How long Sanger's rule needs for each principal component, and whether it has found them."""

import numpy as np

from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.learning.formats import float_network, real_inputs
from neurogate.golden.formats import Reals
from neurogate.golden.learner import Learner
from neurogate.golden.learning_rules import ONE, RATE_FRACTION

_SAMPLED_VALUES = 1 << 22
_OPENING_SHARE = 0.6
_GLIDE = 0.003
_TIME_CONSTANTS = 12
_MOST_PRESENTATIONS = 200_000
_FEWEST_EPOCHS = 5
_CLOSE = 0.05


class Spectrum:
    """The variances along the samples' principal components, in the units of learning."""

    def __init__(self, learner: Learner, samples: Dataset) -> None:
        rows = np.random.default_rng(0).permutation(len(samples.x))
        rows = rows[: max(2048, _SAMPLED_VALUES // learner.input.size)]
        self._x = x = real_inputs(learner, samples.x[rows])
        moments = (x.T @ x if len(x) > x.shape[1] else x @ x.T) / len(x)
        units = learner.network.output.size
        self._variances = np.pad(np.linalg.eigvalsh(moments)[::-1].clip(0), (0, units + 1))
        self._gaps = -np.diff(self._variances)[:units]
        # No sample is longer than 1.5, so at 0.4 none takes back more than its own residual.
        self._opening = min(0.4, 0.1 / max(self._variances.sum(), 1e-9))

    def epochs(self, least: int, rows: int) -> int:
        """A unit leaves the next component behind at the rate times the gap in their variances."""
        speed = max(_OPENING_SHARE * self._opening * self._gaps.min(), 1e-12)
        presentations = min(_TIME_CONSTANTS / speed, _MOST_PRESENTATIONS)
        return max(least, _FEWEST_EPOCHS, min(round(presentations / rows), 5 * least + 200))

    def rates(self, epochs: int) -> list[float]:
        """High, for the weak components to stand out, and then gliding down, for all to settle."""
        opening = int(_OPENING_SHARE * epochs)
        glided = (np.arange(epochs - opening) + 0.5) / max(2, epochs - opening)
        rates = np.append(np.ones(opening), _GLIDE**glided) * self._opening
        return rates.clip(2**-RATE_FRACTION).tolist()

    def first_astray(self, learner: Learner) -> int | None:
        """The first unit, from 1, whose output lacks the variance of its component."""
        weights = float_network(learner).sums[1].weights
        found: Reals = np.square(self._x @ weights.T).mean(axis=0)
        wanted = self._variances[: len(found)]
        astray = np.abs(found - wanted) > _CLOSE * wanted + ONE**-2
        return int(astray.argmax()) + 1 if astray.any() else None
