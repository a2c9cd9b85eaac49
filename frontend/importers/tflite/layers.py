"""TFLite's operators with weights or windows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.importers import layers
from neurogate.frontend.importers.tflite.file import ACTIVATIONS, Tensor
from neurogate.frontend.importers.tflite.moves import batch_to_space, space_to_batch
from neurogate.frontend.importers.tflite.operation import Operation, Rule
from neurogate.frontend.importers.tflite.rounding import fraction_bits, with_first_rounding
from neurogate.frontend.importers.values import Operand, Unsupported, Value, check_size, rearranged
from neurogate.golden.rounding import Rounding
from neurogate.golden.windows import Window

_SAME = 0
_MOST_DILATION = 4096
Pair = tuple[int, ...]
"""For the height and the width."""


def _window(op: Operation, kernel: Pair) -> Window:
    strides = op.option("strideH"), op.option("strideW")
    dilations = op.option("dilationHFactor", 1), op.option("dilationWFactor", 1)
    if op.x.ndim != 4 or min(strides) < 1:
        raise ValueError(f"it has values of {op.x.shape} and strides of {strides}")
    shape, padding = op.x.shape[1:3], ((0, 0), (0, 0))
    if op.option("padding") == _SAME:
        padding = layers.same_padding(shape, kernel, strides, dilations)
    return Window(shape, kernel, strides, dilations, padding)


def _slide(x: Value, window: Window, layer: Callable[[Value, Window], Value]) -> Value:
    """A batch, such as the frames of a clip, is one more axis that no kernel spans."""
    if x.shape[0] == 1:
        return layer(_with_known_padding(x[0]), window)[np.newaxis]
    kernel, strides, dilations = (
        (1, *pair) for pair in (window.kernel, window.strides, window.dilations)
    )
    padding = (0, 0), *window.padding
    return layer(x[:], Window(x.shape[:3], kernel, strides, dilations, padding))


def _with_known_padding(image: Value) -> Value:
    """A border of zeros is left to the window, however the model has put it there."""
    filled = np.argwhere(((image.scale != 0) | (image.offset != 0)).any(axis=-1))
    starts, ends = filled.min(axis=0), filled.max(axis=0) + 1
    counts = np.stack([[*starts, 0], [*(image.shape[:-1] - ends), 0]], axis=1)
    inner = image[tuple(map(slice, starts, ends))]
    return replace(image, unpadded=(inner, counts)) if counts.any() else image


def _dilation_in_batch(x: Value, window: Window) -> Pair | None:
    """The converter may spell a dilated convolution as a plain one over a batch of the image's
    interleaved parts. These blocks put them together again."""
    count = x.shape[0]
    if (
        not 1 < count <= _MOST_DILATION
        or window.pads
        or max(*window.strides, *window.dilations) > 1
    ):
        return None
    for blocks in ((k, count // k) for k in range(1, count + 1) if count % k == 0):
        whole = batch_to_space(x, blocks)
        if (np.diff(whole.atoms[whole.scale != 0]) > 0).all():
            return blocks
    return None


def _convolved(x: Value, weights: NDArray, window: Window) -> Value:
    def layer(image: Value, window: Window) -> Value:
        shaped = weights.reshape(len(weights), *window.kernel, -1)
        return layers.convolve(image, shaped, window, image.shape[-1] // weights.shape[-1])

    if blocks := _dilation_in_batch(x, window):
        whole = batch_to_space(x, blocks)
        window = replace(window, shape=whole.shape[1:3], dilations=blocks)
        return space_to_batch(_slide(whole, window, layer), blocks)
    return _slide(x, window, layer)


def _convolution(op: Operation, weights: NDArray) -> Value:
    y = _convolved(op.x, weights, _window(op, weights.shape[1:3]))
    return _requantised(op, y + op.constant(2, 0), op.tensor(0))


def _transposed_convolution(op: Operation) -> Value:
    """A convolution with the kernel turned round, over the image with zeros between its values."""
    x, weights, sizes = op.inputs[2], op.constant(1), op.integers(0)[1:3]
    if not isinstance(x, Value):
        raise Unsupported("is taken only where its image depends on the inputs")
    kernel, strides, ones = weights.shape[1:3], (op.option("strideH"), op.option("strideW")), (1, 1)
    shape = tuple((n - 1) * stride + 1 for n, stride in zip(x.shape[1:3], strides, strict=True))
    check_size(x.shape[0] * math.prod(shape) * x.shape[3])

    def spread(arrays: list[NDArray]) -> NDArray:
        image = np.full((x.shape[0], *shape, x.shape[3]), arrays[1])
        image[:, :: strides[0], :: strides[1]] = arrays[0]
        return image

    same = layers.same_padding(sizes, kernel, strides, ones)
    cropped = [before * (op.option("padding") == _SAME) for before, _ in same]
    padding = tuple(
        (k - 1 - crop, size - n + crop)
        for k, crop, size, n in zip(kernel, cropped, sizes, shape, strict=True)
    )
    window = Window(shape, kernel, ones, ones, padding)
    y = _convolved(rearranged(spread, [x, np.array(0.0)]), weights[:, ::-1, ::-1], window)
    return _requantised(op, y + op.constant(3, 0), op.tensor(2))


def _requantised(op: Operation, y: Value, source: Tensor) -> Value:
    """A convolution's sums, through its activation."""
    grid, scales = op.output.grid, op.tensor(1).scales
    if grid and source.grid and scales is not None:
        positive = ACTIVATIONS.get(op.option("fusedActivationFunction")) in ("RELU", "RELU6")
        if positive or op.output.limits[0] == 0:
            bits = fraction_bits(scales * source.grid[0] / grid[0])
            y = with_first_rounding(y, bits, op.output, positive=True)
    return op.activated(y)


def _pooled(op: Operation, pool: Callable[[Value, Window], Value]) -> Value:
    return _slide(op.x, _window(op, (op.option("filterHeight"), op.option("filterWidth"))), pool)


def _average_pool(op: Operation) -> Value:
    y = _pooled(op, layers.average_pool)
    if op.output.grid:
        # It rounds the mean of the codes, so its ties turn on the zero point.
        (scale, zero), (low, high) = op.output.grid, op.output.limits
        y = ((y / scale + zero).round(Rounding.HALF_AWAY, low + zero, high + zero) - zero) * scale
    return op.activated(y)


def dense_weights(op: Operation) -> NDArray:
    if op.option("weightsFormat"):
        raise Unsupported("has shuffled weights")
    return op.constant(1)


def _fully_connected(op: Operation) -> Operand:
    x, weights = op.inputs[0], dense_weights(op)
    check_size(x.size // weights.shape[1] * len(weights))
    y = op.activated(layers.matmul(x.reshape(-1, weights.shape[1]), weights.T) + op.constant(2, 0))
    return y.reshape(*x.shape[:-1], -1) if op.option("keepNumDims") else y


def _batch_matmul(op: Operation) -> Operand:
    pairs = zip(op.inputs, ("adjX", "adjY"), strict=True)
    a, b = (layers.swapped(x) if op.option(flag) else x for x, flag in pairs)
    check_size(
        math.prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2])) * a.shape[-2] * b.shape[-1]
    )
    if isinstance(a, Value) and isinstance(b, Value):
        return total(a[..., np.newaxis] * b[..., np.newaxis, :, :], [-2])[..., 0, :]
    return layers.matmul(a, b)


def _reduction(reduce: Callable[[Operation, Sequence[int]], Value]) -> Rule:
    def apply(op: Operation) -> Value:
        axes = tuple({axis % op.x.ndim for axis in op.integers(1)})
        y = reduce(op, axes)
        return y if op.option("keepDims") else y.moved(lambda array: array.squeeze(axes))

    return apply


def _mean(op: Operation, axes: Sequence[int]) -> Value:
    y, source, grid = layers.reduce(op.x, axes, layers.average_pool), op.tensor(0), op.output.grid
    if not (grid and source.grid):
        return y
    bits = fraction_bits(source.grid[0] / grid[0]) + (op.x.size // y.size).bit_length() - 1
    return with_first_rounding(y, bits, op.output, positive=source.limits[0] == 0)


def total(x: Value, axes: Sequence[int]) -> Value:
    mean = layers.reduce(x, axes, layers.average_pool)
    return mean * (x.size // mean.size)


LAYERS: dict[str, Rule] = {
    "CONV_2D": lambda op: _convolution(op, op.constant(1)),
    "DEPTHWISE_CONV_2D": lambda op: _convolution(op, op.constant(1).transpose(3, 1, 2, 0)),
    "TRANSPOSE_CONV": _transposed_convolution,
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    "AVERAGE_POOL_2D": _average_pool,
    "MAX_POOL_2D": lambda op: op.activated(_pooled(op, layers.max_pool)),
    "MEAN": _reduction(_mean),
    "SUM": _reduction(lambda op, axes: total(op.x, axes)),
    "REDUCE_MAX": _reduction(lambda op, axes: layers.reduce(op.x, axes, layers.max_pool)),
    "REDUCE_MIN": _reduction(lambda op, axes: -layers.reduce(-op.x, axes, layers.max_pool)),
}
