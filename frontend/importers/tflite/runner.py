"""A program that runs one job in LiteRT. To start quickly, it imports none of neurogate."""

import faulthandler
import pickle
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

_PATIENCE = 60  # seconds for one sample


def run(
    *,
    content: bytes,
    inputs: Mapping[int, NDArray],
    outputs: Sequence[int],
    states: Mapping[int, int],
    carries: bool,
    keeps_tensors: bool,
    dequantised: Mapping[tuple[int, int], NDArray],
) -> dict[int, NDArray]:
    """`inputs` and the results have a row of real numbers for each sample, by tensor."""
    faulthandler.dump_traceback_later(_PATIENCE, exit=True)
    interpreter = Interpreter(
        model_content=_with_float_weights(content, dequantised) if dequantised else content,
        num_threads=1,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=keeps_tensors,
    )
    interpreter.allocate_tensors()
    tensors = {details["index"]: details for details in interpreter.get_tensor_details()}

    def read(k: int) -> NDArray:
        scale, zero_point = tensors[k]["quantization"]
        values = interpreter.get_tensor(k).astype(np.float64).ravel()
        return (values - zero_point) * scale if scale and _is_integer(tensors[k]) else values

    held = {k: np.zeros(tensors[k]["shape"]) for k in states}
    results: dict[int, list[NDArray]] = {k: [] for k in outputs}
    for sample in zip(*inputs.values(), strict=True):
        faulthandler.dump_traceback_later(_PATIENCE, exit=True)
        if not carries:
            interpreter.reset_all_variables()
        for k, values in (*zip(inputs, sample, strict=True), *held.items()):
            interpreter.set_tensor(k, _stored(values, tensors[k]))
        interpreter.invoke()
        held = {k: read(output) for k, output in states.items()}
        for k, rows in results.items():
            rows.append(read(k))
    return {k: np.array(rows) for k, rows in results.items()}


def _is_integer(tensor: dict[str, Any]) -> bool:
    return np.issubdtype(tensor["dtype"], np.integer)


def _stored(values: NDArray, tensor: dict[str, Any]) -> NDArray:
    if _is_integer(tensor):
        (scale, zero_point), limits = tensor["quantization"], np.iinfo(tensor["dtype"])
        values = (np.rint(values / (scale or 1)) + zero_point).clip(limits.min, limits.max)
    return values.astype(tensor["dtype"]).reshape(tensor["shape"])


def _with_float_weights(content: bytes, weights: Mapping[tuple[int, int], NDArray]) -> bytes:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    model: Any = schema.ModelT.InitFromPackedBuf(content)
    for buffer in model.buffers:
        if buffer.size:  # stored after the flatbuffer
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.size = buffer.offset = 0
    for (graph, k), values in weights.items():
        tensor = model.subgraphs[graph].tensors[k]
        tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
        tensor.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = values.astype(np.float32).ravel().view(np.uint8)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def main(job: str, answer: str) -> int:
    try:
        results = run(**pickle.loads(Path(job).read_bytes()))
    except Exception as error:  # a damaged model raises anything
        print(" ".join(str(error).split()), file=sys.stderr)
        return 2
    np.savez(answer, allow_pickle=False, **{str(k): values for k, values in results.items()})
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
