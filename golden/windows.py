"""The window that a convolution or a pooling slides over its source."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.golden.formats import Codes

MAX_TAPS = 2**25
"""Of one window, over all of its positions."""


@dataclass(frozen=True)
class Window:
    """Each field has an entry per spatial axis; `shape` is the source's, less its channels."""

    shape: tuple[int, ...]
    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]

    def __post_init__(self) -> None:
        sizes = self.shape, self.kernel, self.strides, self.dilations
        if {len(each) for each in sizes} != {len(self.padding)} or min(sum(sizes, ())) < 1:
            raise InputError("a window needs a positive size, stride and dilation for each axis")
        if min(self.output_shape) < 1:
            raise InputError(f"a window of {self.kernel} is larger than its source, {self.shape}")
        if self.positions * self.taps > MAX_TAPS:
            raise InputError(f"a window reads more than {MAX_TAPS:,} positions, the limit")

    @classmethod
    def covering(cls, shape: tuple[int, ...]) -> "Window":
        ones = (1,) * len(shape)
        return cls(shape, shape, ones, ones, ((0, 0),) * len(shape))

    @cached_property
    def output_shape(self) -> tuple[int, ...]:
        axes = zip(self.shape, self.kernel, self.strides, self.dilations, self.padding, strict=True)
        return tuple(
            (size + sum(pads) - dilation * (kernel - 1) - 1) // stride + 1
            for size, kernel, stride, dilation, pads in axes
        )

    @property
    def positions(self) -> int:
        return math.prod(self.output_shape)

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)

    @cached_property
    def index(self) -> Codes:
        """The source's position under each tap, a row per output position; -1 is padding."""
        index, outside = np.zeros((1, 1), np.int64), np.zeros((1, 1), bool)
        for axis, size in enumerate(self.shape):
            starts = np.arange(self.output_shape[axis]) * self.strides[axis] - self.padding[axis][0]
            along = starts[:, None] + np.arange(self.kernel[axis]) * self.dilations[axis]
            before, own = (slice(None), None) * 2, (None, slice(None)) * 2
            shape = len(index) * len(along), -1
            index = (index[before] * size + along[own]).reshape(shape)
            outside = (outside[before] | ((along < 0) | (along >= size))[own]).reshape(shape)
        return np.where(outside, -1, index)

    @cached_property
    def pads(self) -> bool:
        return bool((self.index < 0).any())

    def patches(self, x: NDArray, fill: NDArray | None = None) -> NDArray:
        """(rows x positions, taps, channels) of the rows `x`; `fill` has a value per channel."""
        xp = x.__array_namespace__()
        x = x.reshape(len(x), math.prod(self.shape), -1)
        if self.pads:
            padding = xp.asarray(0 if fill is None else fill, dtype=x.dtype)
            x = xp.concat([x, xp.broadcast_to(padding, x[:, :1].shape)], axis=1)
        return xp.take(x, self.index.ravel(), axis=1).reshape(-1, self.taps, x.shape[2])
