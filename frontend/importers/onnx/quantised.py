"""The operators of models on a grid: QDQ, the QLinear family and QONNX."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from neurogate.frontend.importers import functions, layers, reductions
from neurogate.frontend.importers.onnx.operation import Operation, Operator, integer_format, real
from neurogate.frontend.importers.onnx.operators import gemm
from neurogate.frontend.importers.onnx.windows import convolution, pooling
from neurogate.frontend.importers.values import Operand, Unsupported, Value, by_limits, rearranged
from neurogate.golden.formats import Format, Reals
from neurogate.golden.rounding import Rounding, round_reals

QONNX = ("Quant", "IntQuant", "BipolarQuant", "Trunc", "MultiThreshold")
_ROUNDINGS = {
    "ROUND": Rounding.HALF_EVEN,
    "HALF_EVEN": Rounding.HALF_EVEN,
    "HALF_UP": Rounding.HALF_AWAY,
    "HALF_DOWN": Rounding.HALF_TOWARD,
    "FLOOR": Rounding.FLOOR,
    "CEIL": Rounding.CEILING,
    "UP": Rounding.AWAY,
    "DOWN": Rounding.TOWARD,
}


def linear_grid(
    op: Operation, place: int, shape: tuple[int, ...], axis: int = 1
) -> tuple[Reals, Reals]:
    """The scale at operand `place` and the zero point after it, shaped to broadcast."""
    axis, block = axis % max(len(shape), 1), op.get("block_size")

    def spread(values: NDArray) -> NDArray:
        if values.size == 1:
            return values.reshape(())
        if block:
            return values.take(np.arange(shape[axis]) // block, axis)
        return values if values.ndim > 1 else values.reshape(-1, *[1] * (len(shape) - axis - 1))

    return spread(op.real(place)), spread(op.real(place + 1, 0))


def dequantised(op: Operation, place: int, axis: int = 1) -> Any:
    codes = real(op.inputs[place])
    scale, zero = linear_grid(op, place + 1, codes.shape, axis)
    return (codes - zero) * scale


def quantised_type(op: Operation) -> int:
    """Of the result of `QuantizeLinear` or of a QLinear operator."""
    place = OUTPUT_GRIDS[op.kind] + 1
    if op.operand(place) is not None:
        return op.types[place]
    return op.get("output_dtype") or (onnx.TensorProto.UINT8 if place == 2 else op.types[0])


def _quantised(op: Operation, y: Value) -> Value:
    scale, zero = linear_grid(op, OUTPUT_GRIDS[op.kind], y.shape, op.get("axis", 1))
    if (format := integer_format(quantised_type(op))) is None:
        raise Unsupported("rounds to a small floating-point type, and only integer grids are kept")

    def rounded(part: Value, low: float, high: float) -> Value:
        return part.round(Rounding.HALF_EVEN, low, high)

    return by_limits(y / scale, format.low - zero, format.high - zero, rounded) + zero


def _requantising(step: Callable[[Operation], Any]) -> Operator:
    return lambda op: _quantised(op, step(op))


def _conv(op: Operation) -> Value:
    bias = op.real(8, 0) * op.real(1) * op.real(4).ravel()
    return convolution(op, dequantised(op, 0), dequantised(op, 3, axis=0), bias)


def _gemm(op: Operation) -> Operand:
    y = gemm(op, dequantised(op, 0), dequantised(op, 3, axis=0 if op.get("transB") else 1))
    y = y + op.real(6, 0) * op.real(1) * op.real(4).ravel() * op.get("alpha", 1.0)
    return y if op.operand(7) is None or not isinstance(y, Value) else _quantised(op, y)


def _pool(op: Operation) -> Value:
    x = dequantised(op, 0)
    last = op.get("channels_last")
    x = x.transpose(0, x.ndim - 1, *range(1, x.ndim - 1)) if last else x
    if op.kind == "QLinearAveragePool":
        y = pooling(op, x, "AveragePool")
    else:
        y = layers.reduce(x, range(2, x.ndim), layers.average_pool)
    return y.transpose(0, *range(2, y.ndim), 1) if last else y


def _concat(op: Operation) -> Value:
    parts = [dequantised(op, place) for place in range(2, len(op.inputs), 3)]
    whole = rearranged(lambda arrays: np.concatenate(arrays, op.get("axis")), parts)
    return _quantised(replace(op, attributes={}), whole)


def _centred(op: Operation, place: int, axis: int) -> Any:
    codes, zero = real(op.inputs[place]), op.real(place + 2, 0)
    return codes - (
        zero.reshape(-1, *[1] * (codes.ndim - 1 - axis % codes.ndim)) if zero.ndim == 1 else zero
    )


def _limits(op: Operation, bits: float) -> tuple[int, int]:
    signed, narrow = bool(op.get("signed", 1)), bool(op.get("narrow", 0))
    format = Format(int(bits), signed)
    return format.low + (narrow and signed), format.high - (narrow and not signed)


def _quant(op: Operation) -> Any:
    """`(clip(round(x / scale + zero), low, high) - zero) * scale`; one signed bit is -1 or +1."""
    x, scale, zero, bits = op.inputs[0], op.real(1), op.real(2, 0), op.real(3, 1).item()
    if bits not in range(1, 33):
        raise ValueError(f"its bit width is {bits:g}")
    if isinstance(x, Value):
        places = x.scaled(1 / scale, zero)
    else:  # in the constant's own precision, which settles near ties
        precision = np.result_type(x.dtype, np.float32)
        places = x / scale.astype(precision) + zero.astype(precision)
    if bits == 1 and op.get("signed", 1):
        negative = (-places).positive() if isinstance(places, Value) else places < 0
        return (1 - 2 * negative - zero) * scale
    rounding, (low, high) = _ROUNDINGS[op.get("rounding_mode", "ROUND").upper()], _limits(op, bits)
    if isinstance(places, Value):
        return (places.round(rounding, low, high) - zero) * scale
    return (round_reals(places, rounding).clip(low, high) - zero) * scale


def _trunc(op: Operation) -> Value:
    """Drops the low bits of codes. Its second version names the new scale, and clips."""
    scale, zero = op.real(1), op.real(2)
    codes = op.x.scaled(1 / scale, zero).round(Rounding.HALF_EVEN)
    rounding = _ROUNDINGS[op.get("rounding_mode", "FLOOR").upper()]
    if len(op.inputs) == 5:
        return ((codes / 2 ** (op.real(3) - op.real(4))).round(rounding) - zero) * scale
    ratio = 2 ** np.rint(np.log2(op.real(4) / scale))
    kept = (codes / ratio).round(rounding, *_limits(op, op.real(5).item()))
    return (kept - zero / ratio) * op.real(4)


def _multi_threshold(op: Operation) -> Value:
    """The count of thresholds reached: a rounding where they are evenly spaced."""
    x, thresholds = op.x, np.sort(op.real(1), axis=1)
    count = thresholds.shape[1]
    if x.ndim == 3 and len(thresholds) > 1 and not op.get("data_layout"):
        raise Unsupported("has no data_layout, and QONNX's versions differ on that of three axes")
    trailing = 0 if op.get("data_layout", "NCHW").endswith("C") else max(x.ndim - 2, 0)
    thresholds = thresholds.reshape(-1, *[1] * trailing, count)
    first, gaps = thresholds[..., 0], np.diff(thresholds)
    if count > 1 and (gaps > 0).all() and np.allclose(gaps, gaps[..., :1], rtol=1e-5, atol=0):
        reached = ((x - first) / gaps.mean(axis=-1) + 1).round(Rounding.FLOOR, 0, count)
    else:
        each = 1 - (thresholds - x[..., np.newaxis]).positive()
        reached = reductions.total(each, [-1])[..., 0].round(Rounding.HALF_UP, 0, count)
    return reached.scaled(op.get("out_scale", 1.0), op.get("out_bias", 0.0))


OUTPUT_GRIDS = {
    "QuantizeLinear": 1,
    "QLinearConcat": 0,
    "QGemm": 7,
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), 6),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool", "QLinearSoftmax"), 3),
    **dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu"), 3),
}
"""The operand that is the scale of the result."""

OPERATORS: dict[str, Operator] = {
    "QuantizeLinear": _requantising(lambda op: op.x),
    "DequantizeLinear": lambda op: dequantised(op, 0, op.get("axis", 1)),
    # Its grid changes with each sample, so the design takes the values as they are.
    "DynamicQuantizeLinear": lambda op: [op.x, np.ones((), np.float32), np.zeros((), np.uint8)],
    "QLinearConv": _requantising(_conv),
    "QLinearMatMul": _requantising(
        lambda op: layers.matmul(dequantised(op, 0, -2), dequantised(op, 3, -1))
    ),
    "QLinearAdd": _requantising(lambda op: dequantised(op, 0) + dequantised(op, 3)),
    "QLinearMul": _requantising(lambda op: dequantised(op, 0) * dequantised(op, 3)),
    "QLinearSigmoid": _requantising(lambda op: functions.FUNCTIONS["Sigmoid"](dequantised(op, 0))),
    "QLinearLeakyRelu": _requantising(
        lambda op: functions.leaky_relu(dequantised(op, 0), **op.attributes)
    ),
    "QLinearAveragePool": _requantising(_pool),
    "QLinearGlobalAveragePool": _requantising(_pool),
    "QLinearConcat": _concat,
    "QGemm": _gemm,
    "MatMulInteger": lambda op: layers.matmul(_centred(op, 0, -2), _centred(op, 1, -1)),
    "ConvInteger": lambda op: convolution(op, _centred(op, 0, 1), _centred(op, 1, 0), None),
    **dict.fromkeys(("Quant", "IntQuant", "BipolarQuant"), _quant),
    "Trunc": _trunc,
    "MultiThreshold": _multi_threshold,
}
