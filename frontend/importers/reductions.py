"""What is worked out along some axes of a sample. Those that are reduced keep a size of 1."""

import functools
import operator
from collections.abc import Sequence

import numpy as np

from neurogate.frontend.importers import functions, layers
from neurogate.frontend.importers.values import Value

Axes = Sequence[int]


def mean(x: Value, axes: Axes) -> Value:
    return layers.reduce(x, axes, layers.average_pool)


def total(x: Value, axes: Axes) -> Value:
    means = mean(x, axes)
    return means * (x.size // means.size)


def largest(x: Value, axes: Axes) -> Value:
    return layers.reduce(x, axes, layers.max_pool)


def product(x: Value, axes: Axes) -> Value:
    axes = sorted({axis % x.ndim for axis in axes})
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    factors = x.moved(lambda array: np.moveaxis(array, axes, range(len(axes)))).reshape(-1, *shape)
    return functools.reduce(operator.mul, (factors[k] for k in range(factors.shape[0])))


def softmax(x: Value, axes: Axes) -> Value:
    """Inside the graph. Less the largest score, no power passes 1."""
    powers = functions.FUNCTIONS["Exp"]((x - largest(x, axes)).clip(-np.inf, 0))
    return powers / total(powers, axes).clip(1, np.inf)
