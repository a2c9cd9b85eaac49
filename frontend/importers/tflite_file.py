"""The parts of a `.tflite` file as plain Python."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.importers.values import Unsupported

MAX_BYTES = 2**28


def _names(codes: type) -> dict[int, str]:
    return {code: name for name, code in vars(codes).items() if name.isupper()}


_KINDS, _TYPES = _names(schema.BuiltinOperator), _names(schema.TensorType)
_NUMBERS = "FLOAT16 FLOAT32 FLOAT64 INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 BOOL"
ACTIVATIONS = _names(schema.ActivationFunctionType)


@dataclass(frozen=True, eq=False)
class Tensor:
    own: Any
    data: bytes

    @property
    def name(self) -> str:
        return (self.own.name or b"").decode(errors="replace")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(integers(self.own.shape))

    @property
    def is_variable(self) -> bool:
        return bool(self.own.isVariable)

    @property
    def dtype(self) -> np.dtype:
        name = _TYPES.get(self.own.type, "unknown")
        if name not in _NUMBERS.split():
            raise Unsupported(f"has a tensor of the type {name}")
        return np.dtype(name.lower())

    @cached_property
    def _scales(self) -> tuple[NDArray, NDArray] | None:
        """With the zero points, shaped to broadcast."""
        grid = self.own.quantization
        if grid is None or grid.scale is None or not len(grid.scale) or self.dtype.kind not in "iu":
            return None
        scale = np.asarray(grid.scale, np.float64)
        zero = np.asarray([0] if grid.zeroPoint is None else grid.zeroPoint, np.float64)
        if not (np.isfinite(scale) & (scale > 0)).all():
            raise ValueError(f"the tensor '{self.name}' has a scale that is not positive")
        trailing = max(len(self.shape) - 1 - grid.quantizedDimension, 0) * (len(scale) > 1)
        return scale.reshape(-1, *[1] * trailing), zero.reshape(-1, *[1] * trailing)

    @property
    def scales(self) -> NDArray | None:
        """Of weights: one, or one for each output channel."""
        return self._scales and self._scales[0].ravel()

    @property
    def grid(self) -> tuple[float, float] | None:
        """The scale and zero point of an activation."""
        return self._scales and (self._scales[0].item(), self._scales[1].item())

    @property
    def limits(self) -> tuple[float, float]:
        """Of its codes, less the zero point."""
        zero, ends = self.grid[1] if self.grid else 0, np.iinfo(self.dtype)
        return ends.min - zero, ends.max - zero

    def constant(self) -> NDArray | None:
        """In real numbers, if it lies on a grid."""
        if not self.data:
            return np.zeros(self.shape, self.dtype) if 0 in self.shape else None
        if self.own.sparsity is not None:
            raise Unsupported("has sparse weights")
        if _TYPES.get(self.own.type) == "INT4":
            packed = np.frombuffer(self.data, np.int8)
            values = np.stack([packed << 4, packed], axis=1).ravel()[: math.prod(self.shape)] >> 4
            self.own.type = schema.TensorType.INT8
        else:
            values = np.frombuffer(self.data, self.dtype)
        values = values.reshape(self.shape)
        if self._scales:
            return ((values - self._scales[1]) * self._scales[0]).reshape(self.shape)
        return values.astype(np.float64) if values.dtype.kind == "f" else values


@dataclass(frozen=True, eq=False)
class Step:
    kind: str
    inputs: list[int]
    outputs: list[int]
    options: Any


@dataclass(frozen=True, eq=False)
class Subgraph:
    tensors: list[Tensor]
    inputs: list[int]
    outputs: list[int]
    steps: list[Step]


@dataclass(frozen=True, eq=False)
class TfliteFile:
    content: bytes
    subgraphs: list[Subgraph]
    aliases: dict[str, int]
    """The names that its signature gives to tensors of the first subgraph."""


def integers(values: Any) -> list[int]:
    return [] if values is None else np.asarray(values).astype(np.int64).ravel().tolist()


def load_tflite(path: Path) -> TfliteFile:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a model")
    content = path.read_bytes()
    try:
        if content[4:8] != b"TFL3":
            raise ValueError("it lacks the identifier TFL3")
        return _unpacked(content, schema.ModelT.InitFromPackedBuf(content))
    except Exception as error:  # a flatbuffer is not checked, so damage raises anything
        raise InputError(
            f"{path} is damaged or is no TFLite model ({error}); export it again"
        ) from error


def _unpacked(content: bytes, model: Any) -> TfliteFile:
    buffers = [
        content[each.offset : each.offset + each.size] if each.data is None else bytes(each.data)
        for each in model.buffers
    ]
    kinds = [
        (code.customCode or b"").decode(errors="replace")
        or _KINDS.get(max(code.builtinCode, code.deprecatedBuiltinCode), "unknown")
        for code in model.operatorCodes or ()
    ]
    subgraphs = []
    for graph in model.subgraphs:
        tensors = [Tensor(each, buffers[each.buffer]) for each in graph.tensors or ()]
        steps = [
            Step(
                kinds[op.opcodeIndex], integers(op.inputs), integers(op.outputs), op.builtinOptions
            )
            for op in graph.operators or ()
        ]
        subgraph = Subgraph(tensors, integers(graph.inputs), integers(graph.outputs), steps)
        given = [*subgraph.inputs, *subgraph.outputs, *(k for step in steps for k in step.outputs)]
        read = [k for step in steps for k in step.inputs if k != -1]
        if not all(0 <= k < len(tensors) for k in (*given, *read)):
            raise ValueError("it names a tensor that it does not have")
        subgraphs.append(subgraph)
    if not (subgraphs[0].inputs and subgraphs[0].outputs):
        raise ValueError("it has no input or no output")
    signatures = [each for each in model.signatureDefs or () if each.subgraphIndex == 0]
    ports = [port for each in signatures for port in (*(each.inputs or ()), *(each.outputs or ()))]
    aliases = {port.name.decode(errors="replace"): port.tensorIndex for port in ports}
    return TfliteFile(content, subgraphs, aliases)
