"""What a TFLite model itself computes, by LiteRT's reference kernels.

LiteRT trusts a model's indices and sizes, and a damaged one can crash it: so it runs in a process
of its own.
"""

import pickle
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import special

from neurogate.common.errors import InputError
from neurogate.common.programs import run_program
from neurogate.frontend.float_graph import Truth
from neurogate.frontend.importers.source import split_rows
from neurogate.frontend.importers.tflite.file import TfliteFile

_RUNNER = Path(__file__).with_name("runner.py")

Weights = Mapping[tuple[int, int], NDArray]
"""By subgraph and tensor."""


def hybrid_weights(file: TfliteFile) -> Weights:
    """The integer weights of operators on floating-point values, as in a dynamic-range model.
    LiteRT rounds those values to 8 bits, on a grid that it picks anew for each sample."""
    return {
        (number, k): tensor.constant
        for number, graph in enumerate(file.subgraphs)
        for operator in graph.operators
        if operator.kind != "DEQUANTIZE"
        and any(graph.tensors[k].is_float for k in operator.outputs)
        for k in operator.inputs
        if k >= 0
        and (tensor := graph.tensors[k]).scales is not None
        and tensor.constant is not None
    }


@dataclass(frozen=True, eq=False)
class Reference:
    file: TfliteFile
    inputs: Sequence[int]
    outputs: Sequence[int]
    states: Mapping[int, int]
    """The output that each of these inputs takes on the next step."""
    carries: bool
    """Whether its variables carry over from sample to sample."""
    scores: Collection[int]
    """The outputs to take the softmax of: those before a log-softmax, whose own grid is coarse."""
    dequantised: Weights = field(default_factory=dict)
    """Weights to run in floating point."""

    def __call__(self, x: NDArray) -> Truth:
        main = self.file.subgraphs[0]
        parts = split_rows(x, [main.tensors[k].size for k in self.inputs])
        results = _run_litert(
            content=self.file.content,
            inputs=dict(zip(self.inputs, parts, strict=True)),
            outputs=self.outputs,
            states=self.states,
            carries=self.carries,
            keeps_tensors=not set(self.outputs) <= set(main.outputs),
            dequantised=self.dequantised,
        )
        for k in self.scores:
            by_class = results[k].reshape(-1, main.tensors[k].shape[-1])
            results[k] = special.softmax(by_class, axis=1).reshape(len(x), -1)
        outputs = [results[k] for k in self.outputs]
        return Truth(np.hstack(outputs), precision=8 * float(np.finfo(np.float32).eps))


def _run_litert(**arguments: object) -> dict[int, NDArray]:
    with tempfile.TemporaryDirectory(prefix="neurogate-") as folder:
        job, answer = Path(folder, "job"), Path(folder, "answer.npz")
        job.write_bytes(pickle.dumps(arguments))
        status, said = run_program([sys.executable, "-P", str(_RUNNER), str(job), str(answer)])
        if status == 0:
            with np.load(answer) as results:
                return {int(k): values for k, values in results.items()}
    cause = "it crashed or hung"
    if status == 2 and said.strip():
        cause = said.strip().splitlines()[-1][:300]
    raise InputError(
        f"LiteRT cannot run the model, so a design cannot be checked against it: {cause}"
    )
