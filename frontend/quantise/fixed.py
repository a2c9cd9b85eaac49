"""Sums on grids that the caller chose, as circuits and learners do."""

import math
from collections.abc import Sequence

import numpy as np

from neurogate.frontend.float_graph import FloatSum
from neurogate.frontend.quantise.exact import Requantisation
from neurogate.frontend.quantise.grids import Grid
from neurogate.frontend.quantise.sums import assembled
from neurogate.golden.formats import Codes
from neurogate.golden.nodes import Sum, Term


def shifted_sum(
    node: FloatSum, terms: Sequence[Term], biases: Codes, unit: float, grid: Grid
) -> Sum:
    """The terms and the biases count in `unit`s, and a step of the grid is a power of two more."""
    ones = np.ones_like(biases)
    shifts = round(math.log2(grid.steps / unit)) * ones
    return assembled(node, terms, Requantisation(biases, ones, shifts, grid.narrowing), grid)
