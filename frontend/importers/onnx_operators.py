"""ONNX's operators on real numbers, each as a few steps on `Value`s."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from neurogate.frontend.importers import functions, layers
from neurogate.frontend.importers.values import Operand, Unsupported, Value, check_size, rearranged
from neurogate.golden.formats import Format
from neurogate.golden.rounding import Rounding
from neurogate.golden.windows import Window


@dataclass(frozen=True, eq=False)
class Operation:
    """A node with its operands at hand: constants are arrays, and absent ones None."""

    kind: str
    inputs: list[Any]
    attributes: dict[str, Any]
    opset: int
    types: list[int]
    """ONNX's element type of each operand."""
    evaluate: Callable[[list[Any]], list[Any]]
    """The node itself, on arrays."""

    @property
    def x(self) -> Value:
        if not isinstance(self.inputs[0], Value):
            raise Unsupported("is taken only where its first operand depends on the inputs")
        return self.inputs[0]

    def operand(self, place: int, default: Any = None) -> Any:
        given = self.inputs[place] if place < len(self.inputs) else None
        return default if given is None else given

    def constant(self, place: int, default: Any = None) -> Any:
        if isinstance(value := self.operand(place, default), Value):
            raise Unsupported(f"is taken only where its operand {place + 1} is a constant")
        return value

    def real(self, place: int, default: Any = None) -> Any:
        value = self.constant(place, default)
        return None if value is None else np.asarray(value).astype(np.float64)

    def setting(self, name: str, place: int, default: Any = None) -> Any:
        """An attribute in early opsets, and an operand in later ones."""
        return self.attributes[name] if name in self.attributes else self.constant(place, default)

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)


Operator = Callable[[Operation], Any]


def integer_format(element_type: int) -> Format | None:
    unsigned, found, bits = onnx.TensorProto.DataType.Name(element_type).partition("INT")
    return Format(min(int(bits), 62), not unsigned) if found else None


def real(value: Any) -> Any:
    return value if isinstance(value, Value) else np.asarray(value).astype(np.float64)


def _moving(op: Operation) -> list[Operand]:
    """The node itself does the moving, on the values' addresses."""
    count = len(op.inputs) if op.kind == "Concat" else 1
    rest = [op.constant(place) for place in range(count, len(op.inputs))]
    if op.kind in ("Expand", "Tile"):
        check_size(
            np.prod(np.maximum(rest[0], 1), dtype=float) * (op.x.size if op.kind == "Tile" else 1)
        )
    if op.kind == "Gather":
        check_size(rest[0].size * op.x.size / op.x.shape[op.get("axis", 0)])
    outputs = len(op.evaluate([op.x.atoms, *rest])) if op.kind == "Split" else 1
    return [
        rearranged(lambda arrays, k=k: op.evaluate([*arrays, *rest])[k], op.inputs[:count])
        for k in range(outputs)
    ]


def _arithmetic(join: Callable[[Any, Any], Any]) -> Operator:
    def apply(op: Operation) -> Value:
        if op.get("broadcast") and "axis" in op.attributes:
            raise Unsupported("broadcasts along a named axis, as only opsets before 7 do")
        ordered = sorted(op.inputs, key=lambda each: not isinstance(each, Value))
        operands = op.inputs if op.kind in ("Sub", "Div") else ordered
        return functools.reduce(join, map(real, operands))

    return apply


def _whole_if_integer(op: Operation, value: Value) -> Value:
    return value.round(Rounding.TOWARD) if integer_format(op.types[0]) else value


def _power(op: Operation) -> Value:
    return _whole_if_integer(op, functions.power(op.x, op.real(1)))


def _cast(op: Operation) -> Value:
    to = op.get("to") if op.kind == "Cast" else op.types[1]
    if to == onnx.TensorProto.BOOL:
        return op.x if op.types[0] == to else (sign := op.x.sign()) * sign
    if (format := integer_format(to)) is None:
        if onnx.TensorProto.DataType.Name(to) not in ("FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16"):
            raise Unsupported("casts to text or to a small floating-point type")
        return op.x
    # Nothing wraps around here, so a model that counts on that fails its check.
    limits = (format.low, format.high) if format.bits <= 16 else (-math.inf, math.inf)
    if format.bits > 16 and integer_format(op.types[0]):
        return op.x
    return op.x.round(Rounding.TOWARD, *limits)


def _clip(op: Operation) -> Value:
    ends = op.setting("min", 1, -math.inf), op.setting("max", 2, math.inf)
    # Exporters write the largest float32 for no limit.
    low, high = (
        np.where(np.abs(end) > 1e30, np.copysign(np.inf, end), end) for end in map(real, ends)
    )
    return op.x.clip(low, high)


def _comparison(op: Operation) -> Value:
    difference = real(op.inputs[0]) - real(op.inputs[1])
    above = (difference if op.kind in ("Greater", "LessOrEqual") else -difference).positive()
    return 1 - above if op.kind.endswith("OrEqual") else above


def _batch_normalization(op: Operation) -> Value:
    if op.get("training_mode"):
        raise Unsupported("is in training mode; export the model for inference")
    per_channel = (-1, *[1] * (op.x.ndim - 2))
    gain, bias, mean, variance = (op.real(place).reshape(per_channel) for place in range(1, 5))
    scale = gain / np.sqrt(variance + op.get("epsilon", 1e-5))
    return op.x.scaled(scale, bias - mean * scale)


def _dropout(op: Operation) -> Value:
    if op.constant(2, False) and op.constant(1, 0.5):
        raise Unsupported("is in training mode; export the model for inference")
    return op.x


def gemm(op: Operation, a: Operand, b: Operand) -> Operand:
    a, b = (layers.swapped(x) if op.get(flag) else x for x, flag in ((a, "transA"), (b, "transB")))
    return layers.matmul(a, b) * op.get("alpha", 1.0)


def _einsum(op: Operation) -> Operand:
    """The dense layers that exporters spell so share their weights; all else is probed."""
    terms, _, result = op.get("equation").replace(" ", "").partition("->")
    left, _, right = terms.partition(",")
    last, dense = left[-1:], isinstance(op.operand(1), np.ndarray) and len(set(right)) == 2
    if dense and right.count(last) == 1 and result == left[:-1] + right.replace(last, ""):
        return layers.dense(op.x, op.real(1).T if right[0] == last else op.real(1))
    return layers.linear(lambda arrays: op.evaluate(arrays)[0], [real(x) for x in op.inputs])


def window_of(op: Operation, shape: Sequence[int], kernel: Sequence[int]) -> Window:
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
    window = window_of(op, x.shape[2:], weights.shape[2:])
    y = layers.convolve(_image(x), np.moveaxis(weights, 1, -1), window, op.get("group", 1))
    return _channels_first(y if bias is None else y + bias)


def pooling(op: Operation, x: Value, kind: str) -> Value:
    own = window_of(op, x.shape[2:], op.get("kernel_shape"))
    window = _ceiled(own) if op.get("ceil_mode") else own
    if kind == "MaxPool":
        return _channels_first(layers.max_pool(_image(x), window))
    counted = None
    if op.get("count_include_pad"):
        shape = tuple(size + sum(pads) for size, pads in zip(own.shape, own.padding, strict=True))
        beyond = tuple((0, a[1] - b[1]) for a, b in zip(window.padding, own.padding, strict=True))
        counted = Window(shape, own.kernel, own.strides, own.dilations, beyond)
    return _channels_first(layers.average_pool(_image(x), window, counted))


def _reduce(op: Operation) -> Value:
    x, axes = op.x, np.ravel(op.setting("axes", 1, [])).tolist()
    if not axes and op.get("noop_with_empty_axes"):
        return x
    axes = [axis % x.ndim for axis in axes] or list(range(x.ndim))
    match op.kind:
        case "ReduceMax":
            y = layers.reduce(x, axes, layers.max_pool)
        case "ReduceMin":
            y = -layers.reduce(-x, axes, layers.max_pool)
        case _:
            y = layers.reduce(x, axes, layers.average_pool)
            y = y * (x.size // y.size) if op.kind == "ReduceSum" else _whole_if_integer(op, y)
    return y if op.get("keepdims", 1) else y.moved(lambda array: array.squeeze(tuple(axes)))


def _pad(op: Operation) -> Operand:
    pads = np.reshape(op.setting("pads", 1), (2, -1)).T
    counts = np.zeros((op.x.ndim, 2), np.int64)
    counts[op.constant(3, slice(None))] = pads
    fill = float(np.ravel(op.setting("value", 2, 0.0))[0])
    return layers.pad(op.x, counts, fill, op.get("mode", "constant"))


def _resize(op: Operation) -> Operand:
    rest = [op.constant(place) for place in range(1, len(op.inputs))]
    if op.get("mode", "nearest") != "nearest" or "crop" in op.get(
        "coordinate_transformation_mode", ""
    ):
        raise Unsupported("is taken only in the mode 'nearest'")
    check_size(
        max(np.prod(each, dtype=float) for each in rest if each is not None) * op.x.size / 64
    )
    places = op.evaluate([np.arange(op.x.size, dtype=np.float64).reshape(op.x.shape), *rest])[0]
    return op.x.reshape(-1)[np.rint(places).astype(np.int64)]


def linear_model(op: Operation) -> Value:
    """scikit-learn's, as skl2onnx writes them."""
    x = op.x.reshape(-1, op.x.shape[-1])
    weights = np.reshape(op.get("coefficients"), (-1, x.shape[1]))
    return layers.dense(x, weights) + np.array(op.get("intercepts", [0.0]))


def _linear_regressor(op: Operation) -> Value:
    if op.get("post_transform", "NONE") != "NONE":
        raise Unsupported("transforms its result")
    return linear_model(op)


def _function(op: Operation) -> Value:
    op.attributes.pop("consumed_inputs", None)
    return functions.FUNCTIONS[op.kind](op.x, **op.attributes)


def _global(pool: Callable[[Value, Window], Value]) -> Operator:
    return lambda op: layers.reduce(op.x, range(2, op.x.ndim), pool)


MOVES = (
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Gather"),
    *("Concat", "Expand", "Tile", "DepthToSpace", "SpaceToDepth", "ArrayFeatureExtractor"),
)
COMPARISONS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual")

OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(MOVES, _moving),
    **dict.fromkeys(functions.FUNCTIONS, _function),
    **dict.fromkeys(COMPARISONS, _comparison),
    **dict.fromkeys(("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"), _reduce),
    **dict.fromkeys(("Cast", "CastLike"), _cast),
    **dict.fromkeys(("Add", "Sum"), _arithmetic(operator.add)),
    **dict.fromkeys(("Mul", "And"), _arithmetic(operator.mul)),
    **dict.fromkeys(("Max", "Or"), _arithmetic(Value.maximum)),
    "Min": _arithmetic(Value.minimum),
    "Sub": _arithmetic(operator.sub),
    "Div": lambda op: _whole_if_integer(op, _arithmetic(operator.truediv)(op)),
    "Mean": lambda op: _arithmetic(operator.add)(op) / len(op.inputs),
    "Not": lambda op: 1 - op.x,
    "Pow": _power,
    "Where": lambda op: functions.where(*map(real, op.inputs)),
    "Identity": lambda op: op.x,
    "Dropout": _dropout,
    "Clip": _clip,
    "PRelu": lambda op: functions.prelu(op.x, op.real(1)),
    "BatchNormalization": _batch_normalization,
    "MatMul": lambda op: layers.matmul(*map(real, op.inputs)),
    "Gemm": lambda op: (
        gemm(op, *map(real, op.inputs[:2])) + real(op.operand(2, 0)) * op.get("beta", 1.0)
    ),
    "Einsum": _einsum,
    "Conv": lambda op: convolution(op, op.x, op.real(1), op.real(2)),
    "MaxPool": lambda op: pooling(op, op.x, op.kind),
    "AveragePool": lambda op: pooling(op, op.x, op.kind),
    "GlobalAveragePool": _global(layers.average_pool),
    "GlobalMaxPool": _global(layers.max_pool),
    "Pad": _pad,
    "Resize": _resize,
    "Scaler": lambda op: (op.x - op.get("offset", 0.0)) * op.get("scale", 1.0),
    "Binarizer": lambda op: (op.x - op.get("threshold", 0.0)).positive(),
    "LinearRegressor": _linear_regressor,
}
