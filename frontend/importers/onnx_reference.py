"""What an ONNX model itself computes: by onnxruntime, or where that cannot, by onnx's evaluator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper
from onnx.reference import ReferenceEvaluator

from neurogate.common.errors import InputError
from neurogate.frontend.data import spelling
from neurogate.frontend.float_graph import Truth
from neurogate.frontend.importers.qonnx_reference import in_standard_operators
from neurogate.frontend.importers.source import split_rows

Session = Callable[[list[str], dict[str, NDArray]], Any]
_BATCH_VALUES = 2**16


@dataclass(frozen=True)
class Feed:
    """An input, with the shape that holds one sample."""

    name: str
    shape: tuple[int, ...]
    type: int
    open_batch: bool
    scalar: bool
    grid: tuple[float, float] | None
    """The scale and zero point by which real values become its codes."""
    state: str = ""
    """The output that it takes on the next step."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def tensor(self, rows: NDArray) -> NDArray:
        dtype = np.dtype(helper.tensor_dtype_to_np_dtype(self.type))
        rows = (
            np.rint(rows.astype("f") / np.float32(self.grid[0])) + self.grid[1]
            if self.grid
            else rows
        )
        if dtype.kind in "iu":
            rows = np.rint(rows).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return rows.astype(dtype).reshape(() if self.scalar else (-1, *self.shape[1:]))


@dataclass(frozen=True, eq=False)
class Fetch:
    """A tensor to ask for, and how its values become those that `run` gives."""

    name: str
    size: int
    grid: tuple[Any, Any] = (1.0, 0.0)
    logarithms: bool = False
    second_of_two: bool = False

    def rows(self, tensor: NDArray, count: int) -> NDArray:
        if tensor.size == self.size and tensor.ndim < 2 <= count and self.size > 1:
            tensor = np.tile(tensor, count)  # a constant
        if tensor.size != count * self.size:
            raise InputError(
                f"for {count} samples the model's '{self.name}' has the shape {tensor.shape}: it "
                "mixes the samples of a batch, and a design takes each alone"
            )
        values = ((tensor.astype(np.float64) - self.grid[1]) * self.grid[0]).reshape(count, -1)
        values = np.exp(values) if self.logarithms else values
        return values[:, 1:] if self.second_of_two else values


@dataclass(frozen=True, eq=False)
class Reference:
    model: onnx.ModelProto
    feeds: Sequence[Feed]
    fetches: Sequence[Fetch]
    label: str | None
    """The tensor that names the winner."""
    labels: tuple[str, ...]
    batch: int
    """The samples that the model takes at once, if it fixes that."""

    @cached_property
    def _names(self) -> list[str]:
        states = [feed.state for feed in self.feeds if feed.state]
        return list(
            dict.fromkeys([*(f.name for f in self.fetches), *states, *filter(None, [self.label])])
        )

    def __call__(self, x: NDArray) -> Truth:
        model = in_standard_operators(self.model)
        declared = {output.name for output in model.graph.output}
        model.graph.output.extend(
            helper.make_empty_tensor_value_info(name)
            for name in self._names
            if name not in declared
        )
        batched = all(feed.open_batch and not feed.state for feed in self.feeds)
        # Several samples at once show a model that mixes them; but some only claim an open batch.
        counts = [max(2, _BATCH_VALUES // x.shape[1])] * batched + [self.batch]
        causes = []
        for start in (_onnxruntime, lambda model: ReferenceEvaluator(model).run):
            for count in counts:
                try:
                    with np.errstate(all="ignore"):
                        return self._run(start(model), x, count)
                except InputError:
                    raise
                except Exception as error:  # both have kinds of their own
                    causes.append(str(error))
        raise InputError(
            f"onnxruntime cannot run the model, so no design can be checked: {causes[0]}"
        )

    def _run(self, session: Session, x: NDArray, count: int) -> Truth:
        data = [feed for feed in self.feeds if not feed.state]
        given = {f.name: f.tensor(np.zeros((self.batch, f.size))) for f in self.feeds if f.state}
        outputs, labels, got = [], [], {}
        for start in range(0, len(x), count):
            rows = x[start : start + count]
            padded = np.resize(rows, (max(len(rows), self.batch), x.shape[1]))
            parts = split_rows(padded, [feed.size for feed in data])
            given |= {feed.name: feed.tensor(part) for feed, part in zip(data, parts, strict=True)}
            got = dict(zip(self._names, session(self._names, given), strict=True))
            given |= {
                f.name: got[f.state].reshape(given[f.name].shape) for f in self.feeds if f.state
            }
            values = [
                fetch.rows(np.asarray(got[fetch.name]), len(padded)) for fetch in self.fetches
            ]
            outputs.append(np.hstack(values)[: len(rows)])
            labels.append(np.ravel(got[self.label])[: len(rows)] if self.label else [])
        winners = (
            spelling.label_indices(spelling.spell(np.concatenate(labels)), self.labels)
            if self.label
            else None
        )
        kinds = [tensor.dtype for tensor in (*given.values(), *map(np.asarray, got.values()))]
        noise = [8 * float(np.finfo(dtype).eps) for dtype in kinds if dtype.kind == "f"]
        return Truth(np.concatenate(outputs), winners, max([1e-12, *noise]))


def _onnxruntime(model: onnx.ModelProto) -> Session:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    # Its fused kernels round otherwise than the operators that they stand for.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers).run
