"""An ONNX model's inputs: what one sample of each is, and how it enters the graph."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.data.table import positional_names
from neurogate.frontend.importers.onnx import recurrent as onnx_recurrent
from neurogate.frontend.importers.onnx.graph import declared_shape, names_read, needed_nodes
from neurogate.frontend.importers.onnx.operation import integer_format
from neurogate.frontend.importers.onnx.walk import Walk
from neurogate.frontend.importers.recurrent import State
from neurogate.frontend.importers.values import Draft
from neurogate.golden.design import Column, Port
from neurogate.golden.formats import MAX_BITS, Coding, Format
from neurogate.golden.rounding import Rounding

SampleShape = Callable[[], tuple[int, ...]]
"""That of the calibration data, which is asked only where the model leaves a doubt."""


@dataclass(frozen=True)
class Batch:
    """How a model takes several samples at once."""

    size: int
    """If the model fixes that, else 1."""
    axes: Mapping[str, int | None]
    """Of each input."""


@dataclass(frozen=True)
class Feed:
    """An input, with the shape that holds one sample."""

    name: str
    shape: tuple[int, ...]
    batch_axis: int | None
    type: int
    grid: tuple[float, float] | None
    """The scale and zero point by which real values become its codes."""
    state: str
    """The output that it takes on the next step, if any."""
    categories: tuple[str, ...] | None = None
    """If it holds a text: a row has a flag for each."""

    @property
    def size(self) -> int:
        return math.prod(self.shape) if self.categories is None else len(self.categories)

    @property
    def port(self) -> Port:
        axis = self.batch_axis or 0
        shape = (n for k, n in enumerate(self.shape) if (k, n) != (axis, 1))
        return Port(self.name, (self.size,) if self.categories else tuple(shape) or (1,))

    def tensor(self, rows: NDArray) -> NDArray:
        """As the model's runtime takes them."""
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(self.type))
        if self.categories is not None:
            flags = np.insert(rows, 0, 0.5, axis=1)
            rows = np.array(["", *self.categories], object)[flags.argmax(axis=1)]
        if self.grid:
            rows = np.rint(rows.astype(np.float32) / np.float32(self.grid[0])) + self.grid[1]
        if dtype.kind in "iu":
            rows = np.rint(rows).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        samples = rows.astype(dtype).reshape(-1, *self.shape)
        return samples[0, ...] if len(samples) == 1 else np.concatenate(samples, self.batch_axis)


def possible_batches(
    graph: onnx.GraphProto,
    inputs: Sequence[onnx.ValueInfoProto],
    states: Mapping[str, str],
    sample: SampleShape,
) -> list[Batch]:
    """The likeliest first. A fixed size may be a batch, or part of the sample."""
    unfixed = Batch(1, {port.name: _open_batch_axis(graph, port) for port in inputs})
    if any(axis is not None for axis in unfixed.axes.values()):
        return [unfixed]
    fixed = list(_fixed_batches(graph, inputs, states))
    whole = sum(math.prod(declared_shape(port)) for port in inputs if port.name not in states)
    # Two columns may as well be one input and a label.
    return [unfixed, *fixed] if fixed and math.prod(sample()) == whole > 2 else [*fixed, unfixed]


def _recurrent_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Those that take their steps first and their batch second."""
    return [
        node
        for node in graph.node
        if node.op_type in onnx_recurrent.OPERATORS
        and not any(one.name == "layout" and one.i for one in node.attribute)
    ]


def _open_batch_axis(graph: onnx.GraphProto, port: onnx.ValueInfoProto) -> int | None:
    if not port.type.tensor_type.HasField("shape"):
        return 0
    shape, recurrent = declared_shape(port), _recurrent_nodes(graph)
    for axis, dimension in enumerate(port.type.tensor_type.shape.dim):
        name = dimension.dim_param.lower()
        if "batch" in name or (name in ("n", "b") and shape[0] != 1):
            return axis
    read = any(port.name in node.input for node in recurrent)
    axis = int(len(shape) == 3 and bool(recurrent) and (read or shape[0] > 1))
    return axis if shape[axis : axis + 1] == [0] else None


def _fixed_batches(
    graph: onnx.GraphProto, inputs: Sequence[onnx.ValueInfoProto], states: Mapping[str, str]
) -> Iterator[Batch]:
    shapes = {port.name: declared_shape(port) for port in inputs}
    first = next(shape for name, shape in shapes.items() if name not in states)
    result = declared_shape(graph.output[0])
    steps_first = len(first) == 3 and bool(_recurrent_nodes(graph))
    for axis, size in enumerate(first[:-1][: 1 + steps_first]):
        axes = {name: len(s) - 2 if name in states else axis for name, s in shapes.items()}
        shared = all(shapes[name][k : k + 1] == [size] for name, k in axes.items())
        if size > 1 and shared and (size in result or 0 in result or not result):
            yield Batch(size, axes)


def feed_of(
    model: onnx.ModelProto,
    port: onnx.ValueInfoProto,
    batch: Batch,
    states: Mapping[str, str],
    sample: SampleShape,
) -> Feed:
    kind, shape, axis = port.type.tensor_type.elem_type, declared_shape(port), batch.axes[port.name]
    if kind not in onnx.helper.get_all_tensor_dtypes():
        raise InputError(f"input '{port.name}' is no tensor; export the model again")
    if not port.type.tensor_type.HasField("shape"):
        shape = [0, *(sample() or [0])]
    if axis is not None:
        shape[axis] = 1
    if 0 in shape:
        filled = None if port.name in states else _filled_in(shape, sample())
        if not (filled or states):
            raise InputError(
                f"input '{port.name}' has no fixed size; export the model with only its first "
                "axis, the batch, left open, or calibrate it on an array of the sample's shape"
            )
        shape = filled or [max(size, 1) for size in shape]  # a step at a time
    categories = _categories(model, port.name) if kind == onnx.TensorProto.STRING else None
    grid, state = _real_grid(model, port), states.get(port.name, "")
    return Feed(port.name, tuple(shape), axis, kind, grid, state, categories)


def _categories(model: onnx.ModelProto, name: str) -> tuple[str, ...]:
    """Of the one-hot encoder that reads an input of text; none if nothing reads it."""
    graph, walk = model.graph, Walk(model, Draft(1), 1)
    if all(declared_shape(port)[1:] == [1] for port in graph.input):
        if name not in names_read(graph.node):
            return ()
        # Each column holds its own name, to show which of them reaches an encoder.
        walk.load(graph)
        walk.values.update({port.name: np.array([[port.name]], object) for port in graph.input})
        for encoder in (node for node in graph.node if node.op_type == "OneHotEncoder"):
            texts = [
                t for one in encoder.attribute if one.name == "cats_strings" for t in one.strings
            ]
            walk.run_nodes(needed_nodes(graph, encoder.input if texts else ()))
            if texts and np.array_equal(np.ravel(walk.values.get(encoder.input[0], "")), [name]):
                return tuple(text.decode(errors="replace") for text in texts)
    raise InputError(
        f"input '{name}' holds text, which is taken only as a column that goes straight to a "
        "one-hot encoder; export the model without its encoder, or give a scikit-learn pipeline "
        "itself to import_model"
    )


def _filled_in(shape: list[int], sample: tuple[int, ...]) -> list[int] | None:
    """With the sample's sizes for the open ones, if the others agree."""
    given = list(sample)
    if shape[1:2] == [1] and len(given) < len(shape):  # a batch behind the steps, or one channel
        given.insert(max(len(given) + 2 - len(shape), 0), 1)
    given = ([1] * len(shape) + given)[-len(shape) :]
    agree = all(own in (0, size) for own, size in zip(shape, given, strict=True))
    return given if sample and agree else None


def _real_grid(model: onnx.ModelProto, port: onnx.ValueInfoProto) -> tuple[float, float] | None:
    """The scale and zero point of an int8 model's input, whose data is in real units."""
    readers = [node for node in model.graph.node if port.name in node.input]
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    grids = {tuple(node.input[1:3]) for node in readers}
    scaling = all(n.op_type.startswith(("DequantizeLinear", "QLinear", "QGemm")) for n in readers)
    if not (scaling and len(grids) == 1 and has_integer_weights(model)):
        return None
    names = list(filter(None, grids.pop()))
    if not all(name in constants and math.prod(constants[name].dims) == 1 for name in names):
        return None
    values = [float(onnx.numpy_helper.to_array(constants[name]).item()) for name in names]
    return values[0], values[1] if len(values) > 1 else 0.0


def has_integer_weights(model: onnx.ModelProto) -> bool:
    nodes = model.graph.node
    zero_points = {name for n in nodes if n.op_type == "QuantizeLinear" for name in n.input[2:]}
    weights = (t for t in model.graph.initializer if len(t.dims) > 1 and t.name not in zero_points)
    return any(integer_format(tensor.data_type) for tensor in weights)


def enter(walk: Walk, feeds: list[Feed]) -> tuple[Coding | None, dict[str, State]]:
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
        if feed.categories is not None:
            walk.values[feed.name] = np.array([[feed.name]], object)
            walk.flags |= {feed.name: whole[first : first + feed.size]} if feed.size else {}
            first += feed.size
            continue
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
        walk.values[feed.name] = value
        walk.types[feed.name] = feed.type
    return grid, held


def _code_format(feed: Feed) -> Format | None:
    if feed.type == onnx.TensorProto.BOOL:
        return Format(1, signed=False)
    format = None if feed.grid else integer_format(feed.type)
    return format if format and format.bits <= MAX_BITS else None


def columns_of(feeds: list[Feed], fills: dict[int, float]) -> tuple[Column, ...]:
    """Several inputs of one value each are a table's columns, by name."""
    single = all(math.prod(feed.shape) == 1 for feed in feeds)
    if single and (len(feeds) > 1 or feeds[0].categories):
        columns = [Column(f.name, text) for f in feeds for text in f.categories or [None] * f.size]
    else:
        size = sum(feed.size for feed in feeds) if fills else 0
        columns = [Column(name) for name in positional_names(size)]
    return tuple(replace(column, fill=fills.get(place)) for place, column in enumerate(columns))
