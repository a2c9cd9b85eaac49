"""What a TFLite model itself computes, by LiteRT's reference kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.float_graph import Truth
from neurogate.frontend.importers.source import split_rows
from neurogate.frontend.importers.tflite_file import Tensor, TfliteFile


@dataclass(frozen=True, eq=False)
class Reference:
    file: TfliteFile
    inputs: Sequence[int]
    outputs: Sequence[int]
    states: Mapping[int, int]
    """The output that each of these inputs takes on the next step."""
    carries: bool
    """Whether its variables carry over from sample to sample."""

    def __call__(self, x: NDArray) -> Truth:
        try:
            return Truth(self._run(x), precision=8 * float(np.finfo(np.float32).eps))
        except (ValueError, RuntimeError) as error:
            raise InputError(
                f"LiteRT cannot run the model, so a design cannot be checked against it: {error}"
            ) from error

    def _run(self, x: NDArray) -> NDArray:
        main = self.file.subgraphs[0]
        tensors = main.tensors
        interpreter = Interpreter(
            model_content=self.file.content,
            num_threads=1,
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=not set(self.outputs) <= set(main.outputs),
        )
        interpreter.allocate_tensors()
        parts = split_rows(x, [np.prod(tensors[k].shape, dtype=int) for k in self.inputs])
        held = {k: np.zeros(tensors[k].shape) for k in self.states}
        rows = []
        for sample in zip(*parts, strict=True):
            if not self.carries:
                interpreter.reset_all_variables()
            for k, values in (*zip(self.inputs, sample, strict=True), *held.items()):
                interpreter.set_tensor(k, _stored(values, tensors[k]))
            interpreter.invoke()
            held = {k: _real(interpreter.get_tensor(o), tensors[o]) for k, o in self.states.items()}
            rows.append(
                np.hstack([_real(interpreter.get_tensor(k), tensors[k]) for k in self.outputs])
            )
        return np.array(rows)


def _stored(values: NDArray, tensor: Tensor) -> NDArray:
    if tensor.dtype.kind in "iu":
        scale, zero = tensor.grid or (1, 0)
        values = np.rint(values.astype(np.float32) / np.float32(scale)).clip(*tensor.limits) + zero
    return values.astype(tensor.dtype).reshape(tensor.shape)


def _real(stored: NDArray, tensor: Tensor) -> NDArray:
    scale, zero = tensor.grid or (1, 0)
    return (stored.astype(np.float64).ravel() - zero) * scale
