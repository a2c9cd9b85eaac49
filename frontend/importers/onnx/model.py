"""An ONNX or QONNX model as a float graph, with its runtime beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx import inliner

from neurogate.common.errors import InputError
from neurogate.frontend.importers.assemble import assemble
from neurogate.frontend.importers.classifier import has_one_winner, port_of, scores_of, with_classes
from neurogate.frontend.importers.onnx import inputs as onnx_inputs
from neurogate.frontend.importers.onnx import quantised as onnx_quantised
from neurogate.frontend.importers.onnx.inputs import Batch, SampleShape
from neurogate.frontend.importers.onnx.outputs import outputs_of
from neurogate.frontend.importers.onnx.reference import Reference
from neurogate.frontend.importers.onnx.spelling import without_dynamic_grids
from neurogate.frontend.importers.onnx.walk import Walk
from neurogate.frontend.importers.source import Source, States, pair_states, refusal
from neurogate.frontend.importers.values import Draft, Unsupported, check_size

_NARROW_TYPES = ("INT4", "UINT4", "INT8", "UINT8", "INT16")


def read_onnx(model: onnx.ModelProto, states: States = None, sample: SampleShape = tuple) -> Source:
    if not model.graph.node or not model.graph.output:
        raise InputError("the file holds no ONNX graph; export the model again")
    try:
        model = inliner.inline_local_functions(model) if model.functions else model
    except (RuntimeError, onnx.checker.ValidationError) as error:
        raise InputError(f"the model's functions are damaged: {error}") from error
    graph, weights = model.graph, {tensor.name for tensor in model.graph.initializer}
    inputs = [port for port in graph.input if port.name not in weights]
    if not inputs:
        raise InputError("the model has no input")
    numbers = ({port.name: k for k, port in enumerate(ports)} for ports in (inputs, graph.output))
    pairs = pair_states(states, *numbers).items()
    carried = {inputs[input].name: graph.output[output].name for input, output in pairs}
    errors = []
    for batch in onnx_inputs.possible_batches(graph, inputs, carried, sample):
        try:
            source = _read(model, inputs, carried, batch, sample)
            if batch.size == 1 or carried or _takes_samples_apart(source, batch.size):
                return source
        except InputError as error:
            errors.append(error)
        except Unsupported as error:
            errors.append(InputError(f"the model {error}"))
    raise errors[0]


def _takes_samples_apart(source: Source, count: int) -> bool:
    """Whether the rows of a supposed batch are treated alike, and each by itself."""
    assert source.run is not None
    x = np.random.default_rng(0).uniform(0, 4, (count, source.graph.input_size))
    order = [*range(1, count), 1]
    first, second = np.split(source.run(np.vstack([x, x[order]])).outputs, 2)
    slack = 1e-4 * np.nan_to_num(np.abs(first), posinf=0).max()
    return np.allclose(second, first[order], atol=slack, equal_nan=True)


def _read(
    model: onnx.ModelProto,
    inputs: Sequence[onnx.ValueInfoProto],
    states: Mapping[str, str],
    batch: Batch,
    sample: SampleShape,
) -> Source:
    feeds = [onnx_inputs.feed_of(model, port, batch, states, sample) for port in inputs]
    data = [feed for feed in feeds if not feed.state]
    check_size(batch.size * sum(feed.size for feed in feeds))
    walk = Walk(model, Draft(sum(feed.size for feed in data)), batch.size)
    input_grid, held = onnx_inputs.enter(walk, feeds)
    walk.run(model.graph)
    if walk.problems:
        raise refusal(walk.problems)
    outputs = outputs_of(walk, model, held)
    ports = tuple(port_of(result, fetch.name) for result, fetch in outputs.results)
    classifies = bool(outputs.label) or has_one_winner(ports)
    graph = assemble(
        walk.draft,
        [scores_of(result) for result, _ in outputs.results],
        on_grid=_is_quantised(model),
        compared=classifies,
        input_grid=input_grid,
        inputs=tuple(feed.port for feed in data if feed.size),
        outputs=ports,
        columns=onnx_inputs.columns_of(data, walk.fills),
    )
    if classifies:
        count = max(2, graph.output_size)
        classes = np.array(outputs.classes if len(outputs.classes) == count else range(count))
        graph = with_classes(graph, classes)
    kinds = {node.op_type for node in model.graph.node}
    fetches = [fetch for _, fetch in outputs.results]
    reference = Reference(model, feeds, fetches, outputs.label, graph.labels, batch.size)
    # onnxruntime's integer kernels round in their own ways.
    noise = 1e-2 if any(kind.startswith(("QLinear", "QGemm")) for kind in kinds) else 1e-4
    if any(kind.startswith("DynamicQuantize") for kind in kinds):
        steady = replace(reference, model=without_dynamic_grids(model))
        return Source(graph, steady, "onnxruntime", noise, replace(reference, alone=True))
    return Source(graph, reference, "onnxruntime", noise)


def _is_quantised(model: onnx.ModelProto) -> bool:
    """Whether the model's weights lie on grids."""
    narrow = (
        onnx.TensorProto.DataType.Name(tensor.data_type) in _NARROW_TYPES and len(tensor.dims) > 1
        for tensor in model.graph.initializer
    )
    grids = (*onnx_quantised.QONNX, "DequantizeLinear")
    return any(narrow) or any(node.op_type in grids for node in model.graph.node)
