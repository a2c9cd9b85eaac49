"""How LiteRT's integer kernels put their results on a tensor's grid."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurogate.frontend.importers.tflite.file import Tensor
from neurogate.frontend.importers.values import Value
from neurogate.golden.rounding import Rounding, round_reals

_COARSE_BITS = 5  # a finer first rounding turns less than one code in a hundred


def on_grid(x: Any, tensor: Tensor, rounding: Rounding = Rounding.HALF_AWAY) -> Any:
    """As a quantised tensor holds it."""
    if not (isinstance(x, Value) and tensor.grid):
        return x
    return (x / tensor.grid[0]).round(rounding, *tensor.limits) * tensor.grid[0]


def same_codes(x: Any, source: Tensor, target: Tensor) -> Any:
    """For a kernel that copies codes, even where the converter has given them another grid."""
    if not (source.grid and target.grid) or source.grid == target.grid:
        return x
    return (x / source.grid[0] + (source.grid[1] - target.grid[1])) * target.grid[0]


def fraction_bits(multiplier: ArrayLike) -> NDArray:
    """A kernel that scales its sums by `multiplier` rounds twice: to so many bits below the
    output's step, ties upward, and then to the step, ties away from zero."""
    return -np.frexp(multiplier)[1]


def rounded_twice(steps: NDArray, multiplier: float) -> NDArray:
    parts = 2.0 ** max(0, int(fraction_bits(multiplier)))
    return round_reals(round_reals(steps * parts, Rounding.HALF_UP) / parts, Rounding.HALF_AWAY)


def with_first_rounding(y: Value, bits: NDArray, tensor: Tensor, *, positive: bool) -> Value:
    """`y`, such that rounding it once comes near to the kernel's rounding it twice.

    Above zero a bias does that exactly. Else it takes a node, which only a coarse one is worth.
    """
    assert tensor.grid
    scale, (low, high) = tensor.grid[0], tensor.limits
    if low == 0 or positive:
        return y + np.where(bits > 0, scale * 2.0 ** -(bits + 1.0), 0)
    if np.size(bits) == 1 and 0 < bits <= _COARSE_BITS and tensor.dtype.itemsize == 1:
        parts = 2.0 ** bits.item()
        return (y * (parts / scale)).round(Rounding.HALF_UP, low * parts, high * parts) * (
            scale / parts
        )
    return y
