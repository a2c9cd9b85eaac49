"""An ONNX or QONNX model's file, inputs, states and outputs."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, inliner

from neurogate.common.errors import InputError
from neurogate.common.files import reading
from neurogate.frontend.data import spelling
from neurogate.frontend.importers import onnx_quantised
from neurogate.frontend.importers.assemble import assemble
from neurogate.frontend.importers.classifier import (
    Probabilities,
    Winner,
    has_one_winner,
    port_of,
    scores_of,
)
from neurogate.frontend.importers.onnx_classifier import as_two_classes
from neurogate.frontend.importers.onnx_operators import integer_format
from neurogate.frontend.importers.onnx_reference import Feed, Fetch, Reference
from neurogate.frontend.importers.onnx_walk import Walk
from neurogate.frontend.importers.recurrent import State
from neurogate.frontend.importers.source import Source, States, pair_states, refusal
from neurogate.frontend.importers.values import Draft, Value, constant
from neurogate.golden.design import Column, Port
from neurogate.golden.formats import MAX_BITS, Coding, Format
from neurogate.golden.rounding import Rounding

_DENSE = ("MatMul", "Gemm", "Conv", "Einsum")
_NARROW_TYPES = ("INT4", "UINT4", "INT8", "UINT8", "INT16")
SampleShape = Callable[[], tuple[int, ...]]
"""That of the calibration data, which is asked only where the model leaves a size open."""


def load_onnx(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise InputError(f"{path} is damaged or is no ONNX model; export it again") from error
    for tensor in filter(external_data_helper.uses_external_data, model.graph.initializer):
        beside = path.parent / external_data_helper.ExternalDataInfo(tensor).location
        if not reading(beside).is_file():
            raise InputError(
                f"{path} keeps its weights in {beside}, which is missing; copy it there"
            )
    try:
        external_data_helper.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, ValueError) as error:
        raise InputError(f"cannot read the weights that {path} keeps beside it: {error}") from error
    return model


def read_onnx(model: onnx.ModelProto, states: States = None, sample: SampleShape = tuple) -> Source:
    if not model.graph.node or not model.graph.output:
        raise InputError("the file holds no ONNX graph; export the model again")
    model = inliner.inline_local_functions(model) if model.functions else model
    graph, weights = model.graph, {tensor.name for tensor in model.graph.initializer}
    inputs = [one for one in graph.input if one.name not in weights]
    if not inputs:
        raise InputError("the model has no input")
    numbers = ({one.name: k for k, one in enumerate(ports)} for ports in (inputs, graph.output))
    pairs = pair_states(states, *numbers)
    batch = _fixed_batch(graph, inputs[0])
    feeds = [_feed(model, one, batch, k in pairs, sample) for k, one in enumerate(inputs)]
    feeds = [
        replace(f, state=graph.output[pairs[k]].name) if k in pairs else f
        for k, f in enumerate(feeds)
    ]
    data = [feed for feed in feeds if not feed.state]

    walk = Walk(model, Draft(sum(feed.size for feed in data)))
    walk.batch = batch
    input_grid, held = _enter(walk, feeds)
    walk.run(graph)
    if walk.problems:
        raise refusal(walk.problems)
    results, fetches = _leave(walk, model, {feed.state for feed in feeds}, held)
    winner = next((result for result in results if isinstance(result, Winner)), None)
    results, fetches, label = _one_classifier(results, fetches, winner)

    ports = tuple(
        port_of(result, fetch.name) for result, fetch in zip(results, fetches, strict=True)
    )
    one_row = has_one_winner(ports)
    named = (winner.labels if winner else ()) or getattr(results[0], "labels", ())
    floats = assemble(
        walk.draft,
        list(map(scores_of, results)),
        on_grid=_is_quantised(model),
        compared=bool(winner or one_row),
        input_grid=input_grid,
        inputs=tuple(Port(feed.name, feed.shape[feed.shape[0] == 1 :] or (1,)) for feed in data),
        outputs=ports,
        columns=_columns(data, walk.fills),
    )
    if winner or one_row:
        count = max(2, floats.output_size)
        named = np.array(named if len(named) == count else range(count))
        floats = floats.as_classifier(tuple(spelling.spell(named).tolist()))
        floats = replace(floats, label_type=spelling.value_type(named))
    reference = Reference(model, feeds, fetches, label, floats.labels, batch)
    # onnxruntime's integer kernels round in their own ways.
    integer_kernels = any(node.op_type.startswith(("QLinear", "QGemm")) for node in graph.node)
    return Source(floats, reference, "onnxruntime", 1e-2 if integer_kernels else 1e-4)


def _is_quantised(model: onnx.ModelProto) -> bool:
    """Whether the model's weights lie on grids."""
    narrow = (
        onnx.TensorProto.DataType.Name(tensor.data_type) in _NARROW_TYPES and len(tensor.dims) > 1
        for tensor in model.graph.initializer
    )
    grids = (*onnx_quantised.QONNX, "DequantizeLinear")
    return any(narrow) or any(node.op_type in grids for node in model.graph.node)


def _dimensions(port: onnx.ValueInfoProto) -> list[int]:
    return [max(dimension.dim_value, 0) for dimension in port.type.tensor_type.shape.dim]


def _fixed_batch(graph: onnx.GraphProto, input: onnx.ValueInfoProto) -> int:
    shape, first = _dimensions(input), _dimensions(graph.output[0])[:1]
    from_left = any(n.op_type in _DENSE and n.input[1:2] == [input.name] for n in graph.node)
    column = shape[1:] == [1] and from_left
    return shape[0] if len(shape) > 1 and shape[0] > 1 and first == shape[:1] and not column else 1


def _feed(
    model: onnx.ModelProto, input: onnx.ValueInfoProto, batch: int, state: bool, sample: SampleShape
) -> Feed:
    kind, shape = input.type.tensor_type.elem_type, _dimensions(input)
    if kind in (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING):
        raise InputError(
            f"input '{input.name}' holds no numbers; export the model without its encoder"
        )
    if not input.type.tensor_type.HasField("shape"):
        shape = [0, *(sample() or [0])]
    open_batch = shape[:1] == [0]
    for axis, dimension in enumerate(input.type.tensor_type.shape.dim):
        is_batch = (
            axis == 0 or state or dimension.dim_param.lower() in ("n", "b", "batch", "batch_size")
        )
        if is_batch and shape[axis] in (0, batch):
            shape[axis] = 1
    shape[:1] = [max(shape[0], 1)] if shape else [1]
    if 0 in shape:
        given = [1] * len(shape) + list(sample())
        if not sample() or any(
            own not in (0, n) for own, n in zip(shape, given[-len(shape) :], strict=True)
        ):
            raise InputError(
                f"input '{input.name}' has no fixed size; export the model with only its first "
                "axis, the batch, left open, or calibrate it on an array of the sample's shape"
            )
        shape = given[-len(shape) :]
    scalar = input.type.tensor_type.HasField("shape") and not _dimensions(input)
    return Feed(input.name, tuple(shape), kind, open_batch, scalar, _real_grid(model, input))


def _real_grid(model: onnx.ModelProto, input: onnx.ValueInfoProto) -> tuple[float, float] | None:
    """The scale and zero point of an int8 model's input, whose data is in real units."""
    readers = [node for node in model.graph.node if input.name in node.input]
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    grids = {tuple(node.input[1:3]) for node in readers}
    scaling = all(n.op_type.startswith(("DequantizeLinear", "QLinear", "QGemm")) for n in readers)
    if not (scaling and len(grids) == 1 and _has_integer_weights(model)):
        return None
    names = list(filter(None, grids.pop()))
    if not all(name in constants and math.prod(constants[name].dims) == 1 for name in names):
        return None
    scale, zero, *_ = *(float(onnx.numpy_helper.to_array(constants[n]).item()) for n in names), 0.0
    return scale, zero


def _has_integer_weights(model: onnx.ModelProto) -> bool:
    return any(integer_format(t.data_type) and len(t.dims) > 1 for t in model.graph.initializer)


def _enter(walk: Walk, feeds: list[Feed]) -> tuple[Coding | None, dict[str, State]]:
    """Gives each input its value. Inputs of narrow integer types are the design's own codes."""
    draft, first, held = walk.draft, 0, {}
    whole = draft.value(0, (draft.starts[1],))
    formats = [_code_format(feed) for feed in feeds if not feed.state]
    known = [format for format in formats if format]
    grid = None
    if len(known) == len(formats):
        format = Format.holding(min(f.low for f in known), max(f.high for f in known))
        draft.whole[0], grid = (format.low, format.high), Coding.uniform(format, whole.size)
    for feed in feeds:
        if feed.state:
            held[feed.state] = State.across_samples(draft, np.zeros(feed.shape))
            value = held[feed.state].value
        else:
            value, first = whole[first : first + feed.size].reshape(feed.shape), first + feed.size
        if feed.grid and (format := integer_format(feed.type)):
            scale, zero = feed.grid
            value = (value / scale).round(
                Rounding.HALF_EVEN, format.low - zero, format.high - zero
            ) + zero
        walk.values[feed.name] = value.reshape(()) if feed.scalar else value
        walk.types[feed.name] = feed.type
    return grid, held


def _code_format(feed: Feed) -> Format | None:
    if feed.type == onnx.TensorProto.BOOL:
        return Format(1, signed=False)
    format = None if feed.grid else integer_format(feed.type)
    return format if format and format.bits <= MAX_BITS else None


def _leave(
    walk: Walk, model: onnx.ModelProto, states: set[str], held: dict[str, State]
) -> tuple[list[Any], list[Fetch]]:
    """Closes the states. Their outputs are no results, unless the model has no others."""
    names = [output.name for output in model.graph.output]
    if absent := [name for name in names if name not in walk.values]:
        raise InputError(f"nothing in the model gives its output '{absent[0]}'; export it again")
    results, fetches = [], []
    for name in names:
        result, grid = walk.values[name], (1.0, 0.0)
        if isinstance(result, Value) and name in walk.made_by and _has_integer_weights(model):
            op = walk.made_by[name]
            grid = onnx_quantised.linear_grid(
                op, onnx_quantised.OUTPUT_GRIDS[op.kind], result.shape
            )
            result = (result - grid[1]) * grid[0]
        if name in held:
            if not isinstance(result, Value | np.ndarray) or result.size != held[name].value.size:
                raise InputError(f"the output '{name}' does not have the size of its state")
            held[name].close(
                result if isinstance(result, Value) else constant(held[name].value, result)
            )
        if name not in states or states >= set(names):
            zipped = [
                n.input[0] for n in model.graph.node if n.op_type == "ZipMap" and name in n.output
            ]
            results.append(result)
            fetches.append(_fetch(result, zipped[0] if zipped else name, grid))
    return results, fetches


def _fetch(result: Any, name: str, grid: Any = (1.0, 0.0)) -> Fetch:
    if not isinstance(result, Probabilities):
        return Fetch(name, getattr(result, "size", 1), grid)
    if result.logarithms:
        logging.getLogger("neurogate").info(
            "the model ends in LogSoftmax; the design gives the probabilities themselves"
        )
    size = result.scores.size
    return Fetch(
        str(result.tensor or name), max(size, 2), result.grid, result.logarithms, size == 1
    )


def _one_classifier(
    results: list[Any], fetches: list[Fetch], winner: Winner | None
) -> tuple[list[Any], list[Fetch], str | None]:
    """A classifier's winner, probabilities and scores are one result. Also the label's tensor."""
    pairs = list(zip(results, fetches, strict=True))
    label = next((fetch.name for result, fetch in pairs if result is winner), None)
    pairs = [(result, fetch) for result, fetch in pairs if not isinstance(result, Winner)]
    if winner:
        pairs.append((winner.of, _fetch(winner.of, str(winner.tensor))))
    likeliest = [pair for pair in pairs if isinstance(pair[0], Probabilities)] or pairs
    if not (winner or isinstance(likeliest[0][0], Probabilities)):
        return results, fetches, None
    others = [fetch.name for result, fetch in pairs if not _same_scores(result, likeliest[0][0])]
    if winner and (others or sum(isinstance(result, Winner) for result in results) > 1):
        raise InputError(
            f"the model has the output '{(others or [label])[0]}' beside its winner, and a design "
            "picks a winner only among all of its outputs; export it without one of the two"
        )
    if others:
        return results, fetches, None
    return [likeliest[0][0]], [likeliest[0][1]], label


def _same_scores(one: Any, other: Any) -> bool:
    def facts(result: Any) -> Any:
        result = as_two_classes(result) or result if isinstance(result, Value) else result
        value = result.scores if isinstance(result, Probabilities) else result
        if not isinstance(value, Value):
            return id(value)
        if value.size == 1 and isinstance(result, Probabilities):
            return "a lone score"
        return [array.ravel().tolist() for array in (value.atoms, value.scale, value.offset)]

    return facts(one) == facts(other)


def _columns(feeds: list[Feed], fills: dict[int, float]) -> tuple[Column, ...]:
    size = sum(feed.size for feed in feeds)
    names = [feed.name for feed in feeds] if len(feeds) == size > 1 else []
    names = names or [f"column{place + 1}" for place in range(size * bool(fills))]
    return tuple(Column(name, fill=fills.get(place)) for place, name in enumerate(names))
