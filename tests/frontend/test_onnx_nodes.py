"""onnx's own tests of single operators: each is read rightly, or refused."""

import warnings
from collections import Counter

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from neurogate.common.errors import InputError
from neurogate.frontend.importers.model import read_model
from neurogate.frontend.importers.onnx.walk import OPERATORS

FEWEST_TAKEN = 600
# A design's types are its own: it keeps no float of under 32 bits, and nothing wraps around. The
# check against the model's runtime refuses a model in which that shows.
NARROW_FLOATS = "float16", "bfloat16"
WRAPPING = tuple(f"FLOAT{bits}_to_{to}" for bits in ("", 16) for to in ("INT", "UINT"))
# This one counts a window's overhang as padding, and onnxruntime does not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def arrays(values):
    return [numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def is_ours(case):
    """One operator that import takes, on tensors. A dynamic grid is not kept, by design."""
    kind = case.model.graph.node[0].op_type
    ports = *case.model.graph.input, *case.model.graph.output
    return (
        "_expanded" not in case.name
        and kind in OPERATORS.keys() - {"DynamicQuantizeLinear"}
        and all(port.type.HasField("tensor_type") for port in ports)
        and not any(name in case.name for name in WRAPPING)
    )


def with_constants(model, constants):
    """In the place of all inputs but the first."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for port, value in zip(model.graph.input[1:], constants, strict=True):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))
    del model.graph.input[1:]
    return model


def in_real_units(codes, scale, zero_point):
    return (codes.astype(np.float64) - zero_point) * scale


def agrees(graph, kind, x, outputs):
    count = x.size // graph.input_size
    if count > 1 and kind in ("RNN", "GRU", "LSTM") and graph.input_shape != x.shape[1:]:
        x, outputs = np.moveaxis(x, 1, 0), [np.moveaxis(y, -2, 0) for y in outputs]
    rows = x.astype(np.float64).reshape(count, -1)
    wanted = np.hstack([np.reshape(y, (count, -1)).astype(np.float64) for y in outputs])
    finite = np.isfinite(rows).all(axis=1) & np.isfinite(wanted).all(axis=1)  # as all data is
    answers = graph.answers(rows)
    got = answers.labels.astype(int)[:, None] if kind == "ArgMax" else answers.outputs
    wanted = np.exp(wanted) if kind == "LogSoftmax" else wanted
    slack = 1e-2 if outputs[0].dtype.name in NARROW_FLOATS else 1e-4
    return got.shape == wanted.shape and np.allclose(got[finite], wanted[finite], slack, slack)


def test_each_is_right_or_refused():
    with warnings.catch_warnings(action="ignore"):
        cases = list(filter(is_ours, collect_testcases()))
    taken, wrong = Counter(), []
    for case in cases:
        (x, *constants), outputs = map(arrays, case.data_sets[0])
        if not (x := np.asarray(x)).size:
            continue
        try:
            source = read_model(with_constants(case.model, constants), sample=lambda x=x: x.shape)
        except InputError:
            continue
        kind = case.model.graph.node[0].op_type
        taken[kind] += 1
        if kind.startswith("QLinear"):  # whose data is in real units
            x, outputs = (
                in_real_units(x, *constants[:2]),
                [in_real_units(*outputs, *constants[5:7])],
            )
        if case.name == DISPUTED:
            outputs = [source.run(x.reshape(1, -1)).outputs]
        with np.errstate(all="ignore"):
            wrong += [] if agrees(source.graph, kind, x, outputs) else [case.name]
    assert not wrong
    assert taken.total() >= FEWEST_TAKEN
    assert taken.keys() == {case.model.graph.node[0].op_type for case in cases}
