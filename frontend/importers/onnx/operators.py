"""ONNX's operators on real numbers, each as a few steps on `Value`s."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from neurogate.frontend.importers import functions, layers, reductions
from neurogate.frontend.importers.onnx.operation import Operation, Operator, integer_format, real
from neurogate.frontend.importers.values import Operand, Unsupported, Value, check_size, rearranged
from neurogate.golden.rounding import Rounding

_MOST_LOOKED_UP = 1024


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
        return op.x if op.types[0] == to else 1 - functions.is_zero(op.x)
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
    if op.kind == "Equal":
        return functions.is_zero(difference)
    margin = difference if op.kind.startswith("Greater") else -difference
    if op.kind.endswith("OrEqual"):
        return replace(1 - (-margin).positive(), margin=margin)
    return margin.positive()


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


_REDUCTIONS: dict[str, Callable[[Value, list[int]], Value]] = {
    "ReduceSum": reductions.total,
    "ReduceMean": reductions.mean,
    "ReduceMax": reductions.largest,
    "ReduceMin": lambda x, axes: -reductions.largest(-x, axes),
    "ReduceProd": reductions.product,
    "ReduceSumSquare": lambda x, axes: reductions.total(x * x, axes),
    "ReduceL1": lambda x, axes: reductions.total(functions.FUNCTIONS["Abs"](x), axes),
}


def _reduce(op: Operation) -> Value:
    x, axes = op.x, [axis % op.x.ndim for axis in np.ravel(op.setting("axes", 1, [])).tolist()]
    if not (axes or op.get("noop_with_empty_axes")):
        axes = list(range(x.ndim))
    y = _REDUCTIONS[op.kind](x, axes)
    y = _whole_if_integer(op, y) if op.kind == "ReduceMean" else y
    return y if op.get("keepdims", 1) else y.moved(lambda array: array.squeeze(tuple(axes)))


def _gather(op: Operation) -> Any:
    """An embedding is a dense layer on a flag for each of its rows."""
    if not isinstance(indices := op.inputs[1], Value):
        return _moving(op)
    table = op.real(0)
    if op.get("axis", 0) % table.ndim or len(table) > _MOST_LOOKED_UP:
        raise Unsupported(f"looks up by the inputs, which is taken for {_MOST_LOOKED_UP:,} rows")
    rows = table.reshape(len(table), -1)
    past = (indices[..., np.newaxis] - (np.arange(len(rows)) - 0.5)).positive()
    picked = layers.dense(past, np.diff(rows, axis=0, prepend=0).T)
    return picked.reshape(*indices.shape, *table.shape[1:])


def _function(op: Operation) -> Value:
    op.attributes.pop("consumed_inputs", None)
    return functions.FUNCTIONS[op.kind](op.x, **op.attributes)


_MOVES = (
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split"),
    *("Concat", "Expand", "Tile", "DepthToSpace", "SpaceToDepth", "ArrayFeatureExtractor"),
)
COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")

OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(_MOVES, _moving),
    **dict.fromkeys(functions.FUNCTIONS, _function),
    **dict.fromkeys(COMPARISONS, _comparison),
    **dict.fromkeys(_REDUCTIONS, _reduce),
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
    "Gather": _gather,
    "CumSum": lambda op: layers.linear(lambda x: op.evaluate([*x, op.constant(1)])[0], [op.x]),
    "MatMul": lambda op: layers.matmul(*map(real, op.inputs)),
    "Gemm": lambda op: (
        gemm(op, *map(real, op.inputs[:2])) + real(op.operand(2, 0)) * op.get("beta", 1.0)
    ),
    "Einsum": _einsum,
}
