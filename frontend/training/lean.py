"""Training for small logic: the leanest recipe that stays close to the floating-point network."""

from dataclasses import replace

import numpy as np

from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.data.quality import r_squared
from neurogate.frontend.float_graph import FloatGraph
from neurogate.frontend.training.on_grid import Recipe, fit_on_grid
from neurogate.frontend.training.plain import FEWEST_TO_VALIDATE, Trained, fit_floats

ALLOWED_LOSS = 0.01
"""Of accuracy, or of R², on samples held out from the trials."""

_FEWEST_WEIGHTS = 1500  # to try the sparse recipes on; smaller networks cannot spare so many
_SPARSE = tuple(Recipe(4, 3, 4, digits=1, density=density) for density in (0.04, 0.08))
_RECIPES = (
    Recipe(4, 3, 4, digits=1, density=0.16),
    Recipe(4, 3, 4, digits=1, density=0.18),
    Recipe(5, 4, 4, digits=1, density=0.22),
    Recipe(5, 4, 5, digits=1, density=0.3),
    Recipe(5, 5, 5, digits=1, density=0.45),
    Recipe(6, 6, 6, digits=2, density=0.5),
    Recipe(7, 7, 7, digits=2, density=0.75),
    Recipe(8, 8, 8, digits=2),
)


def fit_lean(teacher: Trained, *, bits: int | None, dropout: float, seed: int) -> FloatGraph:
    """`bits` sets the width of inputs and activations."""
    data, mlp = teacher.data, teacher.mlp
    recipes = [r for r in _SPARSE if r.density * mlp.weight_count >= _FEWEST_WEIGHTS] + [*_RECIPES]
    if bits:
        recipes = [replace(recipe, input_bits=bits, activation_bits=bits) for recipe in recipes]
    rival, check = teacher, data
    if len(data.x) >= FEWEST_TO_VALIDATE:
        fit, check = data.split(0.2, seed)
        rival = fit_floats(fit, mlp.sizes[1:-1], mlp.activation, robust=dropout > 0, seed=seed)

    for recipe in recipes[:-1]:
        if (
            _loss(rival, fit_on_grid(rival, recipe, dropout=dropout, seed=seed), check)
            <= ALLOWED_LOSS
        ):
            network = fit_on_grid(teacher, recipe, dropout=dropout, seed=seed)
            # With very few weights, a recipe that worked once may still lose a whole class.
            if _loss(teacher, network, data) <= 2 * ALLOWED_LOSS:
                return network
    return fit_on_grid(teacher, recipes[-1], dropout=dropout, seed=seed)


def _loss(teacher: Trained, network: FloatGraph, check: Dataset) -> float:
    """A classifier's is less its standard error: on few samples, much of it is chance."""
    assert check.y is not None
    wanted, answers = teacher.network().answers(check.x), network.answers(check.x)
    if not check.labels:
        return r_squared(wanted.outputs, check.y) - r_squared(answers.outputs, check.y)
    lost = (wanted.labels == check.y).astype(float) - (answers.labels == check.y)
    return float(lost.mean() - lost.std() / np.sqrt(len(lost)))
