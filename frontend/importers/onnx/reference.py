"""What an ONNX model itself computes: by onnxruntime, or where that cannot, by onnx's evaluator."""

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
from neurogate.frontend.importers.onnx.inputs import Feed
from neurogate.frontend.importers.onnx.outputs import Fetch
from neurogate.frontend.importers.onnx.spelling import in_standard_operators
from neurogate.frontend.importers.source import SINGLE_PRECISION, split_rows

Session = Callable[[list[str], dict[str, NDArray]], Any]
_BATCH_VALUES = 2**16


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
    alone: bool = False
    """Whether it is meant for one sample at a time: a dynamic grid spans all of a batch."""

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
        alone = self.alone or any(feed.state or feed.batch_axis is None for feed in self.feeds)
        # Several samples at once show a model that mixes them; but some only claim an open batch.
        counts = [max(2, _BATCH_VALUES // x.shape[1]), 1] if self.batch == 1 else [self.batch]
        counts = [1] if alone else counts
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
        # Half precision is too coarse to pass for noise.
        single = any(
            np.asarray(tensor).dtype in (np.float16, np.float32) for tensor in got.values()
        )
        return Truth(np.concatenate(outputs), winners, SINGLE_PRECISION if single else 1e-12)


def _onnxruntime(model: onnx.ModelProto) -> Session:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    # Its fused kernels round otherwise than the operators that they stand for.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers).run
