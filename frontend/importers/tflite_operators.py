"""TFLite's operators on real numbers, each as a few steps on `Value`s or on constants."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.importers import functions, layers, recurrent
from neurogate.frontend.importers.classifier import Probabilities, Winner
from neurogate.frontend.importers.functions import FUNCTIONS
from neurogate.frontend.importers.tflite_file import ACTIVATIONS, Tensor, integers
from neurogate.frontend.importers.values import (
    Operand,
    Unsupported,
    Value,
    check_size,
    rearranged,
)
from neurogate.golden.rounding import Rounding
from neurogate.golden.windows import Window

_SAME = 0
_FUSED: dict[str, Callable[[Value], Value]] = {
    "NONE": lambda x: x,
    "RELU": FUNCTIONS["Relu"],
    "RELU6": lambda x: x.clip(0, 6),
    "RELU_N1_TO_1": lambda x: x.clip(-1, 1),
    "RELU_0_TO_1": lambda x: x.clip(0, 1),
    "TANH": FUNCTIONS["Tanh"],
}


@dataclass(frozen=True, eq=False)
class Operation:
    """An operator with its operands at hand: constants are arrays, and absent ones None."""

    inputs: list[Any]
    options: Any
    operands: list[Tensor | None]
    results: list[Tensor]

    @property
    def x(self) -> Value:
        if not isinstance(self.inputs[0], Value):
            raise Unsupported("is taken only where its first operand depends on the inputs")
        return self.inputs[0]

    def constant(self, place: int, default: Any = None) -> Any:
        given = self.inputs[place] if place < len(self.inputs) else None
        if isinstance(given, Value):
            raise Unsupported(f"is taken only where its operand {place + 1} is a constant")
        return default if given is None else given

    def whole(self, place: int) -> list[int]:
        return integers(self.constant(place))

    def get(self, name: str, default: Any = 0) -> Any:
        return getattr(self.options, name, default)

    def fused(self, x: Any) -> Any:
        name = ACTIVATIONS.get(self.get("fusedActivationFunction"))
        if name not in _FUSED:
            raise Unsupported(f"has the activation {name}")
        return _FUSED[name](x)


Operator = Callable[[Operation], Any]


def on_grid(x: Any, tensor: Tensor, rounding: Rounding = Rounding.HALF_AWAY) -> Any:
    """As a quantised tensor holds it."""
    if not (isinstance(x, Value) and tensor.grid):
        return x
    return (x / tensor.grid[0]).round(rounding, *tensor.limits) * tensor.grid[0]


def _move(move: Callable[[Operation, NDArray], Any]) -> Operator:
    return lambda op: rearranged(lambda arrays: move(op, arrays[0]), op.inputs[:1])


def _elementwise(join: Callable[[Any, Any], Any], commutes: bool = False) -> Operator:
    def apply(op: Operation) -> Any:
        a, b = op.inputs
        check_size(max(1, math.prod(np.broadcast_shapes(a.shape, b.shape))))
        return op.fused(join(b, a) if commutes and not isinstance(a, Value) else join(a, b))

    return apply


def _on_constants(function: Callable[..., Any]) -> Operator:
    return lambda op: function(*map(op.constant, range(len(op.inputs))))


def _extreme(method: str) -> Operator:
    return _elementwise(
        lambda a, b: getattr(type(a) if isinstance(a, Value) else np, method)(a, b), True
    )


def _image(op: Operation, kernel: tuple[int, ...]) -> tuple[Value, Window]:
    """A batch, such as a dilated convolution may make, is one more axis that no kernel spans."""
    x = op.x
    strides = op.get("strideH"), op.get("strideW")
    dilations = op.get("dilationHFactor", 1), op.get("dilationWFactor", 1)
    if x.ndim != 4 or min(strides) < 1:
        raise ValueError(f"it has values of {x.shape} and strides of {strides}")
    padding = layers.same_padding(x.shape[1:3], kernel, strides, dilations)
    padding = padding if op.get("padding") == _SAME else ((0, 0), (0, 0))
    if x.shape[0] == 1:
        return layers.channels_last(x, (1, 2, 3)), Window(
            x.shape[1:3], kernel, strides, dilations, padding
        )
    spans = ((1, *each) for each in (kernel, strides, dilations))
    return replace(x, unpadded=None), Window(x.shape[:3], *spans, ((0, 0), *padding))  # pyright: ignore


def _convolution(op: Operation, weights: NDArray) -> Value:
    x, window = _image(op, weights.shape[1:3])
    scales = op.operands[1] and op.operands[1].scales
    weights = weights.reshape(len(weights), *window.kernel, -1)
    y = layers.convolve(x, weights, window, x.shape[-1] // weights.shape[-1]) + op.constant(2, 0)
    return op.fused(y + _double_rounding(op, scales)).reshape(-1, *y.shape[-3:])


def _double_rounding(op: Operation, scales: NDArray | None) -> NDArray | float:
    """An int8 convolution rounds twice, the first time to the last bit of its multiplier. Above
    zero, that is a bias of half such a bit."""
    grid, source = op.results[0].grid, op.operands[0] and op.operands[0].grid
    if not (grid and source and scales is not None and op.results[0].limits[0] == 0):
        return 0.0
    shifts = -np.frexp(scales * source[0] / grid[0])[1]
    return np.where(shifts > 0, grid[0] * 2.0 ** -(shifts + 1.0), 0)


def _pool(op: Operation, pool: Callable[[Value, Window], Value]) -> Value:
    y = pool(*_image(op, (op.get("filterHeight"), op.get("filterWidth"))))
    if pool is layers.average_pool and op.results[0].grid:
        # It rounds the mean of the codes, so its ties turn on the zero point.
        (scale, zero), (low, high) = op.results[0].grid, op.results[0].limits
        y = ((y / scale + zero).round(Rounding.HALF_AWAY, low + zero, high + zero) - zero) * scale
    return op.fused(y).reshape(-1, *y.shape[-3:])


def _fully_connected(op: Operation) -> Operand:
    x, weights = op.inputs[0], op.constant(1)
    if op.get("weightsFormat"):
        raise Unsupported("has shuffled weights")
    y = op.fused(layers.matmul(x.reshape(-1, weights.shape[1]), weights.T) + op.constant(2, 0))
    return y.reshape(*x.shape[:-1], -1) if op.get("keepNumDims") else y


def _batch_matmul(op: Operation) -> Operand:
    pairs = zip(op.inputs, ("adjX", "adjY"), strict=True)
    a, b = (layers.swapped(x) if op.get(flag) else x for x, flag in pairs)
    return layers.matmul(a, b)


def _reduce(pool: Callable[[Value, list[int]], Value]) -> Operator:
    def apply(op: Operation) -> Value:
        axes = sorted({axis % op.x.ndim for axis in op.whole(1)})
        y = pool(op.x, axes)
        return y if op.get("keepDims") else y.moved(lambda array: array.squeeze(tuple(axes)))

    return apply


def _mean(x: Value, axes: list[int]) -> Value:
    return layers.reduce(x, axes, layers.average_pool)


def _reshape(op: Operation, x: NDArray) -> NDArray:
    given = op.constant(1)
    return x.reshape(
        integers(op.get("newShape", None) if given is None or given.ndim != 1 else given)
    )


def _strided_slice(op: Operation, x: NDArray) -> NDArray:
    index = []
    for axis, (begin, end, stride) in enumerate(zip(*map(op.whole, (1, 2, 3)), strict=True)):
        masks = ("begin", "end", "ellipsis", "newAxis", "shrinkAxis")
        whole_start, whole_end, rest, new, shrink = (op.get(f"{m}Mask") >> axis & 1 for m in masks)
        end += begin * op.get("offset")
        span = slice(None if whole_start else begin, None if whole_end else end, stride)
        index.append(
            ... if rest else None if new else begin * (not whole_start) if shrink else span
        )
    return x[tuple(index)]


def _slice(op: Operation, x: NDArray) -> NDArray:
    pairs = zip(op.whole(1), op.whole(2), strict=True)
    return x[tuple(slice(begin, None if size < 0 else begin + size) for begin, size in pairs)]


def _split(x: Operand, axis: int, sizes: list[int]) -> list[Operand]:
    sizes = [x.shape[axis] - sum(sizes) - 1 if size < 0 else size for size in sizes]
    ends, before = np.cumsum([0, *sizes]).tolist(), (slice(None),) * (axis % x.ndim)
    return [x[(*before, slice(a, b))] for a, b in zip(ends, ends[1:], strict=False)]  # noqa: RUF007


def _even_split(op: Operation) -> list[Operand]:
    x, (axis,), count = op.inputs[1], op.whole(0), len(op.results)
    return _split(x, axis, [x.shape[axis] // count] * count)


def _unpack(op: Operation) -> list[Operand]:
    x = op.inputs[0]
    return [x[(*(slice(None),) * (op.get("axis") % x.ndim), k)] for k in range(len(op.results))]


def _grown(op: Operation, place: int, factor: float = 1) -> list[int]:
    """An operand that sets the size of the result."""
    check_size(max(1.0, np.prod(op.whole(place), dtype=float) * factor))
    return op.whole(place)


def _space_to_batch(op: Operation) -> Operand:
    x, blocks = op.x, op.whole(1)
    x = layers.pad(x, np.pad(op.constant(2), ((1, x.ndim - 1 - len(blocks)), (0, 0))))
    split = [
        n for size, block in zip(x.shape[1:], blocks, strict=False) for n in (size // block, block)
    ]
    x, last = x.reshape(x.shape[0], *split, -1), 2 * len(blocks) + 1
    x = x.transpose(*range(2, last, 2), 0, *range(1, last, 2), last)
    return x.reshape(-1, *split[::2], *op.x.shape[1 + len(blocks) :])


def _batch_to_space(op: Operation) -> Operand:
    x, blocks, rank = op.x, op.whole(1), len(op.whole(1))
    y = x.reshape(*blocks, -1, *x.shape[1:])
    order = [axis for k in range(rank) for axis in (rank + 1 + k, k)]
    y = y.transpose(rank, *order, *range(2 * rank + 1, y.ndim))
    y = y.reshape(-1, *np.multiply(x.shape[1 : 1 + rank], blocks), *x.shape[1 + rank :])
    return layers.pad(y, -np.pad(op.constant(2), ((1, y.ndim - 1 - rank), (0, 0))))


def _update_slice(op: Operation) -> Operand:
    def updated(arrays: list[NDArray]) -> NDArray:
        whole, part = arrays[0].astype(np.result_type(*arrays)), arrays[1]
        whole[
            tuple(slice(k, k + size) for k, size in zip(op.whole(2), part.shape, strict=True))
        ] = part
        return whole

    return rearranged(updated, op.inputs[:2])


def _cast(op: Operation) -> Operand:
    x, dtype = op.inputs[0], op.results[0].dtype
    if not isinstance(x, Value):
        return x.astype(np.float64 if dtype.kind == "f" else dtype)
    if dtype.kind == "b":
        raise Unsupported("casts to truth values")
    return x if dtype.kind == "f" else x.round(Rounding.TOWARD, *op.results[0].limits)


def _comparison(swap: bool, or_equal: bool) -> Operator:
    def compare(a: Any, b: Any) -> Any:
        difference = b - a if swap else a - b
        above = difference.positive() if isinstance(difference, Value) else (difference > 0) * 1
        return 1 - above if or_equal else above

    return _elementwise(compare)


def _softmax(op: Operation) -> Probabilities:
    if op.x.shape[-1] == 1:
        raise Unsupported("must compare at least two scores")
    return Probabilities(op.x * op.get("beta", 1.0))


def arg_max(op: Operation) -> Winner:
    given = op.inputs[0]
    scores = given.scores if isinstance(given, Probabilities) else op.x
    if not 1 < scores.size == scores.shape[op.whole(1)[0]]:
        raise Unsupported("must compare all of a sample's scores, and at least two")
    return Winner(given)


def _over_sequence(op: Operation, cell: recurrent.Cell, places: tuple[int, ...]) -> list[Value]:
    """The outputs, and then each state at the end. `places` are the states' operands."""
    x = op.x if op.get("timeMajor") else op.x.transpose(1, 0, 2)
    if x.shape[1] != 1:
        raise Unsupported(f"runs {x.shape[1]} sequences at once; a sample may hold only one")
    holders = [op.results[0], *(op.operands[place] for place in places[1:])]

    def rounded(x: Value, states: list[Value]) -> list[Value]:
        return [on_grid(*pair) for pair in zip(cell(x, states), holders, strict=True)]  # pyright: ignore

    states = recurrent.over_sequence(rounded, x[:, 0], [op.inputs[place] for place in places])
    y = states[0][:, np.newaxis] if op.get("timeMajor") else states[0][np.newaxis]
    return [y, *(state[-1:] for state in states)]


def _lstm(op: Operation) -> list[Value]:
    if op.constant(1) is None or any(op.constant(place) is not None for place in (16, 20, 21)):
        raise Unsupported("has coupled gates, a projection or a layer normalisation")
    order = (0, 3, 1, 2)  # of input, forget, candidate and output, as the cell wants them
    squashes = [FUNCTIONS["Sigmoid"]] * 3 + [op.fused]
    gates = [
        recurrent.Gate(op.constant(1 + k), op.constant(5 + k), op.constant(12 + k), squash)
        for k, squash in zip(order, squashes, strict=True)
    ]
    peepholes = None if op.constant(9) is None else np.stack([op.constant(k) for k in (9, 11, 10)])
    cell = recurrent.lstm(gates, op.fused, peepholes, op.get("cellClip") or math.inf)
    return _over_sequence(op, cell, STATE_OPERANDS["UNIDIRECTIONAL_SEQUENCE_LSTM"])


def _rnn(op: Operation) -> list[Value]:
    gate = recurrent.Gate(op.constant(1), op.constant(2), op.constant(3), op.fused)
    return _over_sequence(op, recurrent.rnn(gate), STATE_OPERANDS["UNIDIRECTIONAL_SEQUENCE_RNN"])


def _function(function: Callable[[Value], Value]) -> Operator:
    return lambda op: function(op.x)


STATE_OPERANDS = {"UNIDIRECTIONAL_SEQUENCE_LSTM": (18, 19), "UNIDIRECTIONAL_SEQUENCE_RNN": (4,)}
_AS_IN_ONNX = "Abs Ceil Cos Elu Exp Floor Log Neg Round Sign Sin Sqrt"

OPERATORS: dict[str, Operator] = {
    **{name.upper(): _function(FUNCTIONS[name]) for name in _AS_IN_ONNX.split()},
    **{name: _function(function) for name, function in _FUSED.items() if name != "NONE"},
    "LOGISTIC": _function(FUNCTIONS["Sigmoid"]),
    "HARD_SWISH": _function(FUNCTIONS["HardSwish"]),
    "RSQRT": lambda op: functions.power(op.x, -0.5),
    "SQUARE": lambda op: functions.power(op.x, 2),
    "POW": lambda op: functions.power(op.x, op.constant(1)),
    "GELU": lambda op: FUNCTIONS["Gelu"](
        op.x, approximate="tanh" if op.get("approximate") else "none"
    ),
    "LEAKY_RELU": lambda op: functions.leaky_relu(op.x, op.get("alpha")),
    "PRELU": lambda op: functions.prelu(op.x, op.constant(1)),
    "ADD": _elementwise(operator.add),
    "SUB": _elementwise(operator.sub),
    "MUL": _elementwise(operator.mul),
    "DIV": _elementwise(operator.truediv),
    "SQUARED_DIFFERENCE": _elementwise(lambda a, b: functions.power(a - b, 2)),
    "MAXIMUM": _extreme("maximum"),
    "MINIMUM": _extreme("minimum"),
    "GREATER": _comparison(swap=False, or_equal=False),
    "LESS": _comparison(swap=True, or_equal=False),
    "GREATER_EQUAL": _comparison(swap=True, or_equal=True),
    "LESS_EQUAL": _comparison(swap=False, or_equal=True),
    "LOGICAL_AND": _elementwise(operator.mul),
    **dict.fromkeys(("SELECT", "SELECT_V2"), lambda op: functions.where(*op.inputs)),
    "CONV_2D": lambda op: _convolution(op, op.constant(1)),
    "DEPTHWISE_CONV_2D": lambda op: _convolution(op, op.constant(1).transpose(3, 1, 2, 0)),
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    "AVERAGE_POOL_2D": lambda op: _pool(op, layers.average_pool),
    "MAX_POOL_2D": lambda op: _pool(op, layers.max_pool),
    "MEAN": _reduce(_mean),
    "SUM": _reduce(lambda x, axes: _mean(x, axes) * math.prod(x.shape[axis] for axis in axes)),
    "REDUCE_MAX": _reduce(lambda x, axes: layers.reduce(x, axes, layers.max_pool)),
    "REDUCE_MIN": _reduce(lambda x, axes: -layers.reduce(-x, axes, layers.max_pool)),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
    "UNIDIRECTIONAL_SEQUENCE_RNN": _rnn,
    "SOFTMAX": _softmax,
    "ARG_MAX": arg_max,
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE"), lambda op: op.inputs[0]),
    "CAST": _cast,
    "RESHAPE": _move(_reshape),
    "SQUEEZE": _move(lambda op, x: x.squeeze(tuple(integers(op.get("squeezeDims", None))) or None)),
    "EXPAND_DIMS": _move(lambda op, x: np.expand_dims(x, op.whole(1)[0])),
    "TRANSPOSE": _move(lambda op, x: x.transpose(op.whole(1))),
    "REVERSE_V2": _move(lambda op, x: np.flip(x, tuple(op.whole(1)))),
    "GATHER": _move(lambda op, x: x.take(op.constant(1), op.get("axis"))),
    "TILE": _move(lambda op, x: np.tile(x, _grown(op, 1, x.size))),
    "BROADCAST_TO": _move(lambda op, x: np.broadcast_to(x, _grown(op, 1))),
    "SLICE": _move(_slice),
    "STRIDED_SLICE": _move(_strided_slice),
    "SPLIT": _even_split,
    "SPLIT_V": lambda op: _split(op.inputs[0], op.whole(2)[0], op.whole(1)),
    "UNPACK": _unpack,
    "PACK": lambda op: rearranged(lambda arrays: np.stack(arrays, op.get("axis")), op.inputs),
    "CONCATENATION": lambda op: op.fused(
        rearranged(lambda arrays: np.concatenate(arrays, op.get("axis")), op.inputs)
    ),
    "DYNAMIC_UPDATE_SLICE": _update_slice,
    **dict.fromkeys(
        ("PAD", "PADV2"),
        lambda op: layers.pad(op.inputs[0], op.constant(1), float(op.constant(2, 0))),
    ),
    "MIRROR_PAD": lambda op: layers.pad(
        op.x, op.constant(1), mode=("reflect", "symmetric")[op.get("mode")]
    ),
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "SHAPE": lambda op: np.array(op.inputs[0].shape),
    "ZEROS_LIKE": lambda op: np.zeros(op.inputs[0].shape),
    "FILL": lambda op: np.full(_grown(op, 0), op.constant(1)),
    "REDUCE_PROD": _on_constants(lambda x, axes: np.prod(x, tuple(integers(axes)))),
}
