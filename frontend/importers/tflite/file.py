"""The parts of a `.tflite` file as plain Python."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.importers.values import Unsupported
from neurogate.golden.topology import MAX_VALUES

MAX_BYTES = 2**28
MAX_ENTRIES = 2**18
"""Tensors, operators and the like, of a whole file."""
MAX_WEIGHTS = 2**26
_MAX_RANK = 8
_ENTRY_BYTES = 256  # so much of a name or a list counts as one more entry


def _names(codes: type) -> dict[int, str]:
    return {code: name for name, code in vars(codes).items() if name.isupper()}


_KINDS, _TYPES = _names(schema.BuiltinOperator), _names(schema.TensorType)
_NUMBERS = "FLOAT16 FLOAT32 FLOAT64 INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 BOOL"
_DTYPES = {name: np.dtype(name.lower()) for name in _NUMBERS.split()} | {"INT4": np.dtype("int8")}
ACTIVATIONS = _names(schema.ActivationFunctionType)


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    shape: tuple[int, ...]
    type: str
    data: NDArray[np.uint8] | None
    quantisation: Any
    is_variable: bool
    is_sparse: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype:
        if self.type not in _DTYPES:
            raise Unsupported(f"has a tensor of the type {self.type}")
        return _DTYPES[self.type]

    @property
    def is_float(self) -> bool:
        return self.type.startswith("FLOAT")

    @cached_property
    def _scales(self) -> tuple[NDArray, NDArray] | None:
        """With the zero points, shaped to broadcast."""
        own = self.quantisation
        if own is None or not own.ScaleLength() or self.dtype.kind not in "iu":
            return None
        scale = own.ScaleAsNumpy().astype(np.float64)
        zero_point = own.ZeroPointAsNumpy() if own.ZeroPointLength() else np.zeros(1)
        limits = np.iinfo(self.dtype)
        if not (np.isfinite(scale) & (scale >= 0)).all() or (self.data is None and not scale.all()):
            raise ValueError(f"the tensor '{self.name}' has a scale that is not positive")
        if not limits.min <= zero_point.min() <= zero_point.max() <= limits.max:
            raise ValueError(f"the tensor '{self.name}' has a zero point beyond its type")
        axis = own.QuantizedDimension() if len(scale) > 1 else len(self.shape)
        shape = -1, *[1] * len(self.shape[axis + 1 :])
        return scale.reshape(shape), zero_point.astype(np.float64).reshape(shape)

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
        zero_point, ends = self.grid[1] if self.grid else 0, np.iinfo(self.dtype)
        return ends.min - zero_point, ends.max - zero_point

    @cached_property
    def constant(self) -> NDArray | None:
        """In real numbers, if it lies on a grid."""
        if self.data is None:
            return np.zeros(self.shape, self.dtype) if self.size == 0 else None
        if self.is_sparse:
            raise Unsupported("has sparse weights")
        values = self.data.view(self.dtype)
        if self.type == "INT4":
            values = np.stack([values << 4, values], axis=1).ravel()[: self.size] >> 4
        values = values.reshape(self.shape)
        if self._scales:
            scale, zero_point = self._scales
            values = values - np.broadcast_to(zero_point, self.shape or (1,))
            return (values * np.broadcast_to(scale, values.shape)).reshape(self.shape)
        return values.astype(np.float64) if self.is_float else values


@dataclass(frozen=True, eq=False)
class Operator:
    kind: str
    number: int
    """Within its subgraph, from 1."""
    inputs: list[int]
    """Tensors, with -1 for an absent one."""
    outputs: list[int]
    intermediates: list[int]
    """Tensors that only give the grids inside a fused layer."""
    options: Any


@dataclass(frozen=True, eq=False)
class Subgraph:
    tensors: list[Tensor]
    inputs: list[int]
    outputs: list[int]
    operators: list[Operator]


@dataclass(frozen=True, eq=False)
class TfliteFile:
    content: bytes
    subgraphs: list[Subgraph]
    aliases: dict[str, int]
    """The names that its signature gives to tensors of the first subgraph."""


def integers(values: Any) -> list[int]:
    return [] if values is None else np.asarray(values).astype(np.int64).ravel().tolist()


def check_weights(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise InputError(f"the model is too large: import takes up to {MAX_WEIGHTS:,} weights")


def load_tflite(path: Path) -> TfliteFile:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a model")
    content = path.read_bytes()
    try:
        if content[4:8] != b"TFL3":
            raise ValueError("it lacks the identifier TFL3")
        return _Reader(content).file()
    except InputError:
        raise
    except Exception as error:  # a flatbuffer is not checked, so damage raises anything
        raise InputError(
            f"{path} is damaged or is no TFLite model ({error}); export it again"
        ) from error


class _Reader:
    """A flatbuffer's lists may share their entries, so a small file can spell out a huge model.
    All that is read is counted first."""

    def __init__(self, content: bytes) -> None:
        self._content, self._entries, self._weights = content, 0.0, 0
        self._model = model = schema.Model.GetRootAs(content)
        self._buffers = [self._data(buffer) for buffer in self._each(model, "Buffers")]
        self._kinds = [
            self._text(code.CustomCode())
            or _KINDS.get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()), "unknown")
            for code in self._each(model, "OperatorCodes")
        ]

    def file(self) -> TfliteFile:
        subgraphs = [self._subgraph(graph) for graph in self._each(self._model, "Subgraphs")]
        if not (subgraphs and subgraphs[0].inputs and subgraphs[0].outputs):
            raise ValueError("it has no input or no output")
        aliases = {
            self._text(port.Name()): port.TensorIndex()
            for signature in self._each(self._model, "SignatureDefs")
            if signature.SubgraphIndex() == 0
            for side in ("Inputs", "Outputs")
            for port in self._each(signature, side)
        }
        return TfliteFile(self._content, subgraphs, aliases)

    def _count(self, entries: float) -> None:
        self._entries += entries
        if self._entries > MAX_ENTRIES:
            raise ValueError(f"it lists more than {MAX_ENTRIES:,} tensors and operators")

    def _each(self, table: Any, field: str) -> Iterator[Any]:
        self._count(count := getattr(table, f"{field}Length")())
        return map(getattr(table, field), range(count))

    def _integers(self, table: Any, field: str) -> list[int]:
        count = getattr(table, f"{field}Length")()
        self._count(4 * count / _ENTRY_BYTES)
        return integers(getattr(table, f"{field}AsNumpy")()) if count else []

    def _text(self, text: bytes | None) -> str:
        self._count(len(text or b"") / _ENTRY_BYTES)
        return (text or b"").decode(errors="replace")

    def _data(self, buffer: Any) -> NDArray[np.uint8] | None:
        if buffer.DataLength():
            return buffer.DataAsNumpy()
        size = buffer.Size()  # of one that is stored after the flatbuffer
        return np.frombuffer(self._content, np.uint8, size, buffer.Offset()) if size else None

    def _subgraph(self, graph: Any) -> Subgraph:
        tensors = [self._tensor(tensor) for tensor in self._each(graph, "Tensors")]
        operators = list(map(self._operator, self._each(graph, "Operators"), itertools.count(1)))
        inputs, outputs = self._integers(graph, "Inputs"), self._integers(graph, "Outputs")
        written = [*inputs, *(k for operator in operators for k in operator.outputs)]
        read = [k for operator in operators for k in operator.inputs if k != -1]
        if not all(0 <= k < len(tensors) for k in (*written, *read, *outputs)):
            raise ValueError("it names a tensor that it does not have")
        if len(set(written)) < len(written):
            raise ValueError("it gives a tensor twice")
        return Subgraph(tensors, inputs, outputs, operators)

    def _tensor(self, tensor: Any) -> Tensor:
        name, shape = self._text(tensor.Name()), tuple(self._integers(tensor, "Shape"))
        data = self._buffers[tensor.Buffer()]
        if len(shape) > _MAX_RANK or min(shape, default=0) < 0:
            raise ValueError(f"the tensor '{name}' has the shape {shape[: _MAX_RANK + 1]}")
        if data is None and math.prod(shape) > MAX_VALUES:
            raise InputError(
                f"the model is too large: the tensor '{name}' has the shape {shape}, and import "
                f"takes up to {MAX_VALUES:,} values per sample"
            )
        self._weights += 0 if data is None else max(len(data) // 8, math.prod(shape))
        check_weights(self._weights)
        kind, is_sparse = _TYPES.get(tensor.Type(), "unknown"), tensor.Sparsity() is not None
        return Tensor(
            name, shape, kind, data, tensor.Quantization(), bool(tensor.IsVariable()), is_sparse
        )

    def _operator(self, operator: Any, number: int) -> Operator:
        return Operator(
            self._kinds[operator.OpcodeIndex()],
            number,
            self._integers(operator, "Inputs"),
            self._integers(operator, "Outputs"),
            self._integers(operator, "Intermediates"),
            schema.BuiltinOptionsCreator(operator.BuiltinOptionsType(), operator.BuiltinOptions()),
        )
