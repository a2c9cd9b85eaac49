"""TFLite's operators that work on each value alone."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.float_graph import Function
from neurogate.frontend.importers import functions
from neurogate.frontend.importers.functions import FUNCTIONS
from neurogate.frontend.importers.tflite.operation import FUSED_ACTIVATIONS, Operation, Rule
from neurogate.frontend.importers.tflite.rounding import (
    fraction_bits,
    rounded_twice,
    with_first_rounding,
)
from neurogate.frontend.importers.values import Operand, Unsupported, Value, check_size
from neurogate.golden.rounding import Rounding

_AS_IN_ONNX = "Ceil Cos Elu Exp Floor Log Neg Round Sign Sin Sqrt"


def _unary(function: Callable[[Value], Value]) -> Rule:
    return lambda op: function(op.x)


def _broadcasting(join: Callable[..., Any]) -> Rule:
    def apply(op: Operation) -> Any:
        check_size(max(1, math.prod(np.broadcast_shapes(*(x.shape for x in op.inputs)))))
        return op.activated(join(*op.inputs))

    return apply


def _extreme(name: str) -> Rule:
    def pick(a: Operand, b: Operand) -> Operand:
        a, b = (a, b) if isinstance(a, Value) else (b, a)
        return getattr(Value if isinstance(a, Value) else np, name)(a, b)

    return _broadcasting(pick)


def _greater(a: Any, b: Any) -> Any:
    return (a - b).positive() if isinstance(a, Value) or isinstance(b, Value) else (a > b) * 1


def _on_constants(function: Callable[..., Any]) -> Rule:
    """For the arithmetic on shapes that an open batch size leaves in a model."""

    def apply(*operands: Operand) -> Operand:
        if any(isinstance(x, Value) for x in operands):
            raise Unsupported("is taken only on constants")
        return function(*operands)

    return _broadcasting(apply)


def _divide(op: Operation) -> Operand:
    if not (op.output.is_float or op.output.grid):
        return _on_constants(lambda a, b: np.trunc(a / b).astype(np.int64))(op)
    return _broadcasting(operator.truediv)(op)


def _multiply(op: Operation) -> Operand:
    def product(a: Operand, b: Operand) -> Operand:
        y, first, second, grid = a * b, op.tensor(0), op.tensor(1), op.output.grid
        if not (isinstance(y, Value) and first.grid and second.grid and grid):
            return y
        bits = fraction_bits(first.grid[0] * second.grid[0] / grid[0])
        positive = first.limits[0] == second.limits[0] == 0
        return with_first_rounding(y, bits, op.output, positive=positive)

    return _broadcasting(product)(op)


def _quantise(op: Operation) -> Operand:
    x, source, grid = op.inputs[0], op.tensor(0), op.output.grid
    if not (isinstance(x, Value) and source.grid and grid):
        return x
    bits = fraction_bits(source.grid[0] / grid[0])
    return with_first_rounding(x, bits, op.output, positive=source.limits[0] == 0)


def _leaky_relu(op: Operation) -> Value:
    alpha, source, grid = op.option("alpha"), op.tensor(0).grid, op.output.grid
    if not (source and grid and op.output.dtype.itemsize == 1):
        return functions.leaky_relu(op.x, alpha)

    def kernel(x: NDArray) -> NDArray:
        above, below = (rounded_twice(x * k / grid[0], source[0] * k / grid[0]) for k in (1, alpha))
        return np.where(x > 0, above, below) * grid[0]

    return op.x.apply(Function("leaky relu", kernel))


def _cast(op: Operation) -> Operand:
    x, dtype = op.inputs[0], op.output.dtype
    if not isinstance(x, Value):
        return x.astype(np.float64 if op.output.is_float else dtype)
    if dtype.kind == "b":
        raise Unsupported("casts to truth values")
    return x if op.output.is_float else x.round(Rounding.TOWARD, *op.output.limits)


ELEMENTWISE: dict[str, Rule] = {
    **{name.upper(): _unary(FUNCTIONS[name]) for name in _AS_IN_ONNX.split()},
    **{name: _unary(function) for name, function in FUSED_ACTIVATIONS.items()},
    "ABS": lambda op: op.x.apply(Function("abs", np.abs, homogeneous=True)),
    "LOGISTIC": _unary(FUNCTIONS["Sigmoid"]),
    "HARD_SWISH": _unary(FUNCTIONS["HardSwish"]),
    "RSQRT": lambda op: functions.power(op.x, -0.5),
    "SQUARE": lambda op: functions.power(op.x, 2),
    "POW": lambda op: functions.power(op.x, op.constant(1)),
    "GELU": lambda op: FUNCTIONS["Gelu"](
        op.x, approximate="tanh" if op.option("approximate") else "none"
    ),
    "LEAKY_RELU": _leaky_relu,
    "PRELU": lambda op: functions.prelu(op.x, op.constant(1)),
    "ADD": _broadcasting(operator.add),
    "ADD_N": _broadcasting(lambda *terms: functools.reduce(operator.add, terms)),
    "SUB": _broadcasting(operator.sub),
    "MUL": _multiply,
    "DIV": _divide,
    "SQUARED_DIFFERENCE": _broadcasting(lambda a, b: functions.power(a - b, 2)),
    "MAXIMUM": _extreme("maximum"),
    "MINIMUM": _extreme("minimum"),
    "GREATER": _broadcasting(_greater),
    "LESS": _broadcasting(lambda a, b: _greater(b, a)),
    "GREATER_EQUAL": _broadcasting(lambda a, b: 1 - _greater(b, a)),
    "LESS_EQUAL": _broadcasting(lambda a, b: 1 - _greater(a, b)),
    "LOGICAL_AND": _broadcasting(operator.mul),
    "LOGICAL_NOT": lambda op: 1 - op.inputs[0],
    "SELECT": _broadcasting(functions.where),
    "SELECT_V2": _broadcasting(functions.where),
    "EQUAL": _on_constants(np.equal),
    "NOT_EQUAL": _on_constants(np.not_equal),
    "FLOOR_DIV": _on_constants(np.floor_divide),
    "FLOOR_MOD": _on_constants(np.mod),
    "QUANTIZE": _quantise,
    "DEQUANTIZE": lambda op: op.inputs[0],
    "CAST": _cast,
}
