"""Layers with weights or windows, on values with their channels last and no batch axis."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.float_graph import FloatSum
from neurogate.frontend.importers.values import (
    Operand,
    Unsupported,
    Value,
    check_size,
    elementwise,
    rearranged,
)
from neurogate.golden.formats import Reals
from neurogate.golden.nodes import Max, Term
from neurogate.golden.windows import Window

MAX_PROBED = 4096
"""The most values of an odd linear step, which is found by running it on each alone."""


def _source(x: Value, usable: Callable[[Reals, Reals], bool]) -> tuple[int, Reals, Reals]:
    """A tensor that gives `x` with a scale and an offset per channel."""
    scale, offset = (array.reshape(-1, x.shape[-1]) for array in (x.scale, x.offset))
    alike = (scale == scale[:1]).all() and (offset == offset[:1]).all()
    if not (alike and usable(scale[0], offset[0])):
        return _source(elementwise([x]), usable)
    return x.draft.tensor(x.atoms), scale[0], offset[0]


def dense(x: Value, weights: NDArray) -> Value:
    """Along the last axis, with a row of `weights` per output."""
    if weights.ndim != 2 or weights.shape[1] != x.shape[-1]:
        raise ValueError(f"weights of {weights.shape[::-1]} do not go with values of {x.shape}")
    check_size(x.size // x.shape[-1] * len(weights))
    if weights.shape == (np.count_nonzero(weights),) * 2 and weights.diagonal().all():
        return x * weights.diagonal()
    source, scale, offset = _source(x, lambda *_: True)
    shape = (*(size for size in x.shape[:-1] if size > 1), len(weights))
    node = FloatSum(shape=shape, terms=(Term(source, weights * scale),), biases=weights @ offset)
    return x.draft.add(node).reshape(*x.shape[:-1], -1)


def matmul(a: Operand, b: Operand) -> Operand:
    if isinstance(a, Value) and isinstance(b, np.ndarray) and b.size == math.prod(b.shape[-2:]):
        shape = np.matmul(np.empty(a.shape, bool), np.empty(b.shape, bool)).shape
        return dense(a, b.reshape(b.shape[-2:]).T if b.ndim > 1 else b[None]).reshape(shape)
    if isinstance(b, Value) and isinstance(a, np.ndarray) and a.size == math.prod(a.shape[-2:]):
        if b.ndim == 1 or a.ndim == 1:
            return matmul(b if b.ndim == 1 else swapped(b), a if a.ndim == 1 else swapped(a))
        return swapped(matmul(swapped(b), swapped(a)))
    return linear(lambda operands: np.matmul(*operands), [a, b])


def swapped(x: Operand) -> Operand:
    return x.transpose(*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)


def linear(step: Callable[[list[NDArray]], NDArray], operands: Sequence[Operand]) -> Operand:
    """Any step that is linear in its one operand that depends on the inputs."""
    live = [x for x in operands if isinstance(x, Value)]
    if len(live) > 1:
        raise Unsupported("multiplies two matrices that both depend on the inputs")

    def at(values: NDArray) -> NDArray:
        return np.asarray(step([values if isinstance(x, Value) else x for x in operands]))

    if not live:
        return at(np.empty(0))
    zero = at(np.zeros(live[0].shape))
    if max(live[0].size, zero.size) > MAX_PROBED:
        raise Unsupported(f"is taken in this form only on up to {MAX_PROBED:,} values")
    weights = np.stack([at(row.reshape(live[0].shape)) - zero for row in np.eye(live[0].size)])
    return (
        dense(live[0].reshape(-1), weights.reshape(len(weights), -1).T).reshape(zero.shape) + zero
    )


def pad(x: Operand, counts: NDArray, fill: float = 0.0, mode: str = "constant") -> Operand:
    """`counts` has a row per axis, before and after; negative ones crop."""
    check_size(np.prod(np.add(x.shape, counts.sum(axis=1)), dtype=float))
    crops = np.maximum(-counts, 0).tolist()
    x = x[tuple(slice(a, size - b) for (a, b), size in zip(crops, x.shape, strict=True))]
    counts = np.maximum(counts, 0)

    def padded(arrays: list[NDArray]) -> NDArray:
        extra = {"constant_values": arrays[1]} if mode == "constant" else {}
        return np.pad(arrays[0], counts, mode, **extra)  # pyright: ignore[reportArgumentType, reportCallIssue]

    result = rearranged(padded, [x, np.array(fill)])
    zeros = isinstance(x, Value) and mode == "constant" and fill == 0
    return replace(result, unpadded=(x, counts)) if zeros else result


def channels_last(x: Value, axes: Sequence[int]) -> Value:
    """The one sample of `x`, with its axes after the batch in the order `axes`."""
    if x.shape[0] != 1:
        raise Unsupported(f"works on {x.shape[0]} images at once; a sample may hold only one")
    moved = x.transpose(0, *axes)[0]
    if x.unpadded and not x.unpadded[1][[0, axes[-1]]].any():
        inner, counts = x.unpadded
        return replace(moved, unpadded=(inner.transpose(0, *axes)[0], counts[list(axes)]))
    return moved


def same_padding(
    shape: Sequence[int], kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> tuple[tuple[int, int], ...]:
    """What keeps a position for each stride; an odd one out goes at the end."""
    axes = zip(shape, kernel, strides, dilations, strict=True)
    totals = [max((n - 1) // s * s + (k - 1) * d + 1 - n, 0) for n, k, s, d in axes]
    return tuple((total // 2, total - total // 2) for total in totals)


def convolve(x: Value, weights: NDArray, window: Window, groups: int = 1) -> Value:
    """`weights` is (outputs, *kernel, channels of a group)."""
    if x.unpadded:
        x, counts = x.unpadded
        padding = tuple(map(tuple, (counts[:-1] + window.padding).tolist()))
        window = replace(window, shape=x.shape[:-1], padding=padding)
    count, shape = len(weights), (*window.output_shape, len(weights))
    if weights.shape[1:] != (*window.kernel, x.shape[-1] / groups) or count % groups:
        raise ValueError(f"weights of {weights.shape} do not go with values of {x.shape}")
    check_size(math.prod(shape))
    if groups == 1 and np.array_equal(window.index.ravel(), np.arange(x.size // x.shape[-1])):
        return dense(x.reshape(window.positions, -1), weights.reshape(count, -1)).reshape(shape)
    # Padding reads as zero after the pending scale and offset, so as something else before them.
    source, scale, offset = _source(x, lambda s, o: not (window.pads and o[s == 0].any()))
    fill = np.divide(-offset, scale, out=0 * scale, where=scale != 0)
    grouped = weights.reshape(groups, count // groups, window.taps, -1)
    scale, offset = (array.reshape(groups, 1, 1, -1) for array in (scale, offset))
    term = Term(source, (grouped * scale).reshape(count, -1), None, window, groups)
    term = replace(term, fill=fill) if window.pads and fill.any() else term
    biases = (grouped * offset).reshape(count, -1).sum(axis=1)
    return x.draft.add(FloatSum(shape=shape, terms=(term,), biases=biases))


def average_pool(x: Value, window: Window, counted: Window | None = None) -> Value:
    """Each sum is divided by its taps that lie inside the source of `counted`, by default `x`."""
    weights = np.full((x.shape[-1], *window.kernel, 1), 1 / window.taps)
    inside = ((counted or window).index >= 0).sum(axis=1).reshape(*window.output_shape, 1)
    return convolve(x, weights, window, x.shape[-1]) * (window.taps / inside)


def max_pool(x: Value, window: Window) -> Value:
    source, scale, offset = _source(x, lambda scale, _: bool((scale >= 0).all()))
    node = Max(shape=(*window.output_shape, x.shape[-1]), source=source, window=window)
    if not node.fits([x.size]):
        raise Unsupported("has a window that lies wholly in its padding")
    return x.draft.add(node, x.bare.whole_bounds).scaled(scale, offset)


def reduce(x: Value, axes: Sequence[int], pool: Callable[[Value, Window], Value]) -> Value:
    """`pool` over all of the `axes`, which keep a size of 1."""
    axes = sorted({axis % x.ndim for axis in axes})
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    count = x.size // math.prod(shape)
    if count == 1:
        return x
    return pool(x.transpose(*axes, *kept).reshape(count, -1), Window.covering((count,))).reshape(
        shape
    )
