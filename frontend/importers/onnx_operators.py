"""The ONNX operators that are no plain affine step, each as steps of a `Chain`."""

import math
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from neurogate.frontend.importers import qonnx
from neurogate.frontend.importers.chain import MAX_WIDTH, Affine, Chain
from neurogate.golden.activations import Activation
from neurogate.golden.formats import Format
from neurogate.golden.narrowing import Rounding

_ACTIVATIONS = {"Sigmoid": "sigmoid", "Tanh": "tanh"}
_ROUNDINGS = {"Floor": Rounding.FLOOR, "Ceil": Rounding.CEILING, "Round": Rounding.HALF_EVEN}
_TYPE_NAMES = {code: name for name, code in onnx.TensorProto.DataType.items()}


class Unsupported(Exception):
    """The message goes on from the node's name."""


def apply(
    chain: Chain, kind: str, x: Affine, rest: list[Any], attributes: dict[str, Any], *, whole: bool
) -> Affine:
    """`rest` are the constant operands; `whole` says that `x` has an integer type.

    BatchNormalization and Dropout are here because the evaluator may run them as in training.
    """
    match kind:
        case "Dropout":
            return x
        case "BatchNormalization":
            per_channel = (-1, *[1] * (len(x.shape) - 2))
            gain, bias, mean, variance = (v.reshape(per_channel) for v in widened(rest))
            scale = gain / np.sqrt(variance + attributes.get("epsilon", 1e-5))
            return x.scaled(scale, bias - mean * scale)
        case "Cast" if is_integer(attributes["to"]) and not whole:
            return chain.limit(x, -math.inf, math.inf, Rounding.TOWARD)
        case "Cast" if attributes["to"] not in (onnx.TensorProto.BOOL, onnx.TensorProto.STRING):
            return x
        case "Relu":
            return chain.limit(x, 0, math.inf)
        case "Clip":
            low, high, *_ = [*rest, None, None]
            low = attributes.get("min", -math.inf) if low is None else low.item()
            high = attributes.get("max", math.inf) if high is None else high.item()
            return chain.limit(x, _unbounded(low), _unbounded(high))
        case "Max" if len(rest) == 1 and rest[0].size == 1:
            return chain.limit(x, rest[0].item(), math.inf)
        case "Min" if len(rest) == 1 and rest[0].size == 1:
            return chain.limit(x, -math.inf, rest[0].item())
        case "HardSigmoid":
            line = x.scaled(attributes.get("alpha", 0.2), attributes.get("beta", 0.5))
            return chain.limit(line, 0, 1)
        case "LeakyRelu":
            return chain.leak(x, attributes.get("alpha", 0.01))
        case "PRelu":
            return chain.leak(x, rest[0])
        case "Abs":
            return chain.leak(x, -1)
        case "Greater":
            return chain.activate(x.scaled(1, -rest[0]), Activation("threshold"))
        case "Sign":
            return chain.sign(x)
        case _ if kind in _ACTIVATIONS:
            return chain.activate(x, Activation(_ACTIVATIONS[kind]))
        case _ if kind in _ROUNDINGS:
            return chain.limit(x, -math.inf, math.inf, _ROUNDINGS[kind])
        case _ if kind in qonnx.OPERATORS:
            grid = qonnx.Quantizer.of(rest, attributes)
            places = x.scaled(1 / grid.scale, grid.zero)
            codes = chain.limit(places, grid.low, grid.high, grid.rounding)
            return codes.scaled(grid.scale, -grid.zero * grid.scale)
        case "QuantizeLinear":
            return _quantize(chain, x, rest, attributes)
        case "DequantizeLinear":
            scale, zero = linear_grid(x.shape, rest, attributes)
            return x.scaled(scale, -zero * scale)
    raise Unsupported("is not supported")


def check_growth(kind: str, inputs: list[Any]) -> None:
    """A few bytes of such a node can ask for any amount of memory."""
    place = {"ConstantOfShape": 0, "Expand": 1, "Tile": 1, "Pad": 1, "Range": 1}.get(kind)
    if place is not None and place < len(inputs):
        sizes = np.maximum(np.abs(inputs[place]), 1)
        if np.prod(sizes, dtype=float) > MAX_WIDTH**2:
            raise Unsupported("makes a tensor larger than any layer that import takes")


def is_integer(element_type: int) -> bool:
    return "INT" in _TYPE_NAMES.get(element_type, "")


def _integer_format(element_type: int) -> Format | None:
    unsigned, found, bits = _TYPE_NAMES[element_type].partition("INT")
    return Format(int(bits), not unsigned) if found else None


def _unbounded(limit: float) -> float:
    """Exporters write the largest float32 for no limit."""
    return math.copysign(math.inf, limit) if abs(limit) > 1e30 else limit


def widened(values: list[Any], *, integers_too: bool = False) -> list[Any]:
    """Folding is done in double precision."""
    kinds = "fViu" if integers_too else "fV"
    return [
        value.astype(np.float64)
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in kinds
        else value
        for value in values
    ]


def linear_grid(
    shape: tuple[int, ...], parameters: list[Any], attributes: dict[str, Any]
) -> tuple[NDArray, NDArray]:
    """The scale and zero point of `QuantizeLinear` or its inverse, shaped to broadcast."""
    scale, zero, *_ = [*parameters, None]
    axis, block = attributes.get("axis", 1) % max(len(shape), 1), attributes.get("block_size")

    def spread(values: NDArray) -> NDArray:
        if values.size == 1:
            return values.reshape(())
        if block:
            return values.take(np.arange(shape[axis]) // block, axis)
        return values.reshape(-1, *[1] * (len(shape) - axis - 1))

    zero = np.zeros(()) if zero is None else zero
    return spread(scale.astype(np.float64)), spread(zero.astype(np.float64))


def _quantize(chain: Chain, x: Affine, rest: list[Any], attributes: dict[str, Any]) -> Affine:
    scale, zero = linear_grid(x.shape, rest, attributes)
    element_type = attributes.get("output_dtype") or onnx.TensorProto.UINT8
    if rest[1:] and rest[1] is not None:
        element_type = onnx.helper.np_dtype_to_tensor_dtype(rest[1].dtype)
    if (format := _integer_format(element_type)) is None:
        raise Unsupported("rounds to a small floating-point type, and only integer grids are kept")
    if not chain.layers:  # an input's grid is a whole format, so the zero goes inside
        return chain.limit(x.scaled(1 / scale, zero), format.low, format.high, Rounding.HALF_EVEN)
    if np.ptp(zero):
        raise Unsupported("gives the neurons of one layer different zero points")
    low, high = format.low - zero.max().item(), format.high - zero.max().item()
    return chain.limit(x.scaled(1 / scale), low, high, Rounding.HALF_EVEN).scaled(1, zero)
