"""ONNX's operators on images and signals, which have their channels first."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.importers import layers
from neurogate.frontend.importers.onnx.operation import Operation, Operator
from neurogate.frontend.importers.values import Operand, Unsupported, Value, check_size, rearranged
from neurogate.golden.windows import Window


def _window(op: Operation, shape: Sequence[int], kernel: Sequence[int]) -> Window:
    rank, mode = len(shape), op.get("auto_pad", "NOTSET")
    strides, dilations = (tuple(op.get(name, [1] * rank)) for name in ("strides", "dilations"))
    pads = op.get("pads", [0] * 2 * rank) if mode == "NOTSET" else [0] * 2 * rank
    padding = tuple(zip(pads[:rank], pads[rank:], strict=True))
    if mode.startswith("SAME"):
        padding = layers.same_padding(shape, kernel, strides, dilations)
        padding = tuple((b, a) for a, b in padding) if mode == "SAME_LOWER" else padding
    return Window(tuple(shape), tuple(kernel), strides, dilations, padding)


def _ceiled(window: Window) -> Window:
    """With one more position on each axis where that would start inside the padded source."""
    padding = []
    for axis, (before, after) in enumerate(window.padding):
        stride, size, count = window.strides[axis], window.shape[axis], window.output_shape[axis]
        spare = before + size + after - window.dilations[axis] * (window.kernel[axis] - 1) - 1
        more = spare % stride and count * stride < before + size
        padding.append((before, after + (stride - spare % stride if more else 0)))
    return Window(window.shape, window.kernel, window.strides, window.dilations, tuple(padding))


def _image(x: Value) -> Value:
    return layers.channels_last(x, (*range(2, x.ndim), 1))


def _channels_first(y: Value) -> Value:
    return y.transpose(y.ndim - 1, *range(y.ndim - 1))[np.newaxis]


def convolution(op: Operation, x: Value, weights: NDArray, bias: NDArray | None) -> Value:
    window = _window(op, x.shape[2:], weights.shape[2:])
    y = layers.convolve(_image(x), np.moveaxis(weights, 1, -1), window, op.get("group", 1))
    return _channels_first(y if bias is None else y + bias)


def pooling(op: Operation, x: Value, kind: str) -> Value:
    own = _window(op, x.shape[2:], op.get("kernel_shape"))
    window = _ceiled(own) if op.get("ceil_mode") else own
    if kind == "MaxPool":
        return _channels_first(layers.max_pool(_image(x), window))
    counted = None
    if op.get("count_include_pad"):
        shape = tuple(size + sum(pads) for size, pads in zip(own.shape, own.padding, strict=True))
        beyond = tuple((0, a[1] - b[1]) for a, b in zip(window.padding, own.padding, strict=True))
        counted = Window(shape, own.kernel, own.strides, own.dilations, beyond)
    return _channels_first(layers.average_pool(_image(x), window, counted))


def _transposed_convolution(op: Operation) -> Value:
    """A plain one with the kernel reversed, on the values spread out between zeros."""
    x, weights, groups = op.x, op.real(1), op.get("group", 1)
    rank, kernel = x.ndim - 2, weights.shape[2:]
    strides, dilations = (np.array(op.get(name, [1] * rank)) for name in ("strides", "dilations"))
    spread = (np.array(x.shape[2:]) - 1) * strides + 1
    reach, extra = dilations * (np.array(kernel) - 1), np.array(op.get("output_padding", 0))
    before, after = np.reshape(op.get("pads", [0] * 2 * rank), (2, rank))
    mode = op.get("auto_pad", "NOTSET")
    if "output_shape" in op.attributes or mode.startswith("SAME"):
        total = spread + reach + extra - op.get("output_shape", x.shape[2:] * strides)[-rank:]
        before = np.maximum(total // 2 if mode == "SAME_UPPER" else total - total // 2, 0)
        after = total - before
    check_size(x.shape[1] * np.prod(spread, dtype=float))

    def between_zeros(arrays: list[NDArray]) -> NDArray:
        result = np.full((*x.shape[:2], *spread), arrays[1])
        result[..., *(slice(None, None, stride) for stride in strides)] = arrays[0]
        return result

    counts = np.stack([[0, 0, *(reach - before)], [0, 0, *(reach - after + extra)]], axis=1)
    padded = layers.pad(rearranged(between_zeros, [x, np.array(0.0)]), counts)
    assert isinstance(padded, Value)
    weights = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
    weights = np.flip(weights.reshape(-1, *weights.shape[2:]), tuple(range(2, x.ndim)))
    plain = replace(op, attributes={"dilations": dilations.tolist(), "group": groups})
    return convolution(plain, padded, weights, op.real(2))


def _global(pool: Callable[[Value, Window], Value]) -> Operator:
    return lambda op: layers.reduce(op.x, range(2, op.x.ndim), pool)


def _pad(op: Operation) -> Operand:
    pads = np.reshape(op.setting("pads", 1), (2, -1)).T
    counts = np.zeros((op.x.ndim, 2), np.int64)
    counts[op.constant(3, slice(None))] = pads
    fill = float(np.ravel(op.setting("value", 2, 0.0))[0])
    return layers.pad(op.x, counts, fill, op.get("mode", "constant"))


def _resize(op: Operation) -> Operand:
    x, rest = op.x, [op.constant(place) for place in range(1, len(op.inputs))]
    scales, sizes = (rest[0], None) if op.opset < 11 else (op.constant(2), op.constant(3))
    factors = [x.size, *scales] if sizes is None or not sizes.size else sizes
    check_size(math.prod(map(float, factors)))
    crops = "crop" in op.get("coordinate_transformation_mode", "")
    if crops or op.get("mode", "nearest") != "nearest":
        raise Unsupported("is taken only in the mode 'nearest'")
    places = op.evaluate([np.arange(x.size, dtype=np.float64).reshape(x.shape), *rest])[0]
    return x.reshape(-1)[np.rint(places).astype(np.int64)]


OPERATORS: dict[str, Operator] = {
    "Conv": lambda op: convolution(op, op.x, op.real(1), op.real(2)),
    "ConvTranspose": _transposed_convolution,
    "MaxPool": lambda op: pooling(op, op.x, op.kind),
    "AveragePool": lambda op: pooling(op, op.x, op.kind),
    "GlobalAveragePool": _global(layers.average_pool),
    "GlobalMaxPool": _global(layers.max_pool),
    "Pad": _pad,
    "Resize": _resize,
}
