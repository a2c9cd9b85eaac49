"""Training for small logic: the leanest recipe that stays close to the floating-point network."""

import bisect
from dataclasses import replace

import numpy as np

from neurogate.frontend.floats import FloatNetwork
from neurogate.frontend.quality import measure
from neurogate.frontend.training.on_grid import Recipe, fit_on_grid
from neurogate.frontend.training.plain import FEWEST_TO_VALIDATE, Trained, fit_floats

ALLOWED_LOSS = 0.01
"""Of accuracy, or of R², on samples held out from the trials."""

_RECIPES = (
    Recipe(4, 3, 4, digits=1, density=0.2),
    Recipe(4, 3, 4, digits=1, density=0.25),
    Recipe(5, 4, 4, digits=1, density=0.3),
    Recipe(5, 5, 5, digits=1, density=0.45),
    Recipe(6, 6, 6, digits=2, density=0.5),
    Recipe(7, 7, 7, digits=2, density=0.75),
    Recipe(8, 8, 8, digits=2),
)


def fit_lean(teacher: Trained, *, bits: int | None, dropout: float, seed: int) -> FloatNetwork:
    """`bits` sets the width of inputs and activations."""
    recipes = [replace(r, input_bits=bits, activation_bits=bits) if bits else r for r in _RECIPES]
    data, mlp = teacher.data, teacher.mlp
    rival, check = teacher, data
    if len(data.x) >= FEWEST_TO_VALIDATE:
        fit, check = data.split(0.2, seed)
        rival = fit_floats(fit, mlp.sizes[1:-1], mlp.activation, robust=dropout > 0, seed=seed)

    def score(network: FloatNetwork) -> float:
        found = measure(network.answers(check.x), check.y)
        return found.get("accuracy", found.get("r2", np.nan))

    needed = score(rival.network()) - ALLOWED_LOSS

    def enough(recipe: Recipe) -> bool:
        return score(fit_on_grid(rival, recipe, dropout=dropout, seed=seed)) >= needed

    chosen = recipes[bisect.bisect_left(recipes[:-1], True, key=enough)]
    return fit_on_grid(teacher, chosen, dropout=dropout, seed=seed)
