"""Models in ONNX's own text form, and whether their designs answer as onnxruntime does."""

import math

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper, parser

import neurogate

OTHER_DOMAINS = '"ai.onnx.ml": 3, "com.microsoft": 1, "qonnx.custom_op.general": 1'


def parsed(inputs, body, outputs="float[] y", opset=17, **constants):
    """A tuple among the constants stands for random weights of that shape."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, {OTHER_DOMAINS}]>'
    model = parser.parse_model(f"{header} test ({inputs}) => ({outputs}) {{ {body} }}")
    rng = np.random.default_rng(0)
    for name, value in constants.items():
        if isinstance(value, tuple):
            value = rng.normal(size=value) / np.sqrt(np.prod(value) / max(value))
        array = np.asarray(value)
        single = array.dtype == np.float64 and not inputs.startswith("double")
        array = array.astype(np.float32) if single else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def input_shapes(model):
    """Of one sample, by name."""
    return {
        port.name: [max(size.dim_value, 1) for size in port.type.tensor_type.shape.dim]
        for port in model.graph.input
    }


def input_size(model, states=()):
    return sum(math.prod(own) for name, own in input_shapes(model).items() if name not in states)


def onnxruntime_rows(model, x, states=None):
    """All outputs end to end, a row at a time. `states` gives the output that an input takes."""
    states = states or {}
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feeds = {
        port.name: np.zeros(shape, helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type))
        for port, shape in zip(model.graph.input, input_shapes(model).values(), strict=True)
    }
    data, names = [n for n in feeds if n not in states], [port.name for port in model.graph.output]
    results, rows = [n for n in names if n not in states.values()] or names, []
    for row in x.reshape(len(x), -1):
        parts = np.split(row, np.cumsum([feeds[name].size for name in data])[:-1])
        for name, part in zip(data, parts, strict=True):
            feeds[name] = part.astype(feeds[name].dtype).reshape(feeds[name].shape)
        got = dict(zip(names, session.run(None, feeds), strict=True))
        feeds |= {name: got[output] for name, output in states.items()}
        rows.append(np.hstack([np.ravel(got[name]) for name in results]))
    return np.array(rows, np.float64)


def assert_follows(model, x=None, **options):
    """The design for the first half of the rows `x` keeps the tolerance on the second."""
    x = np.random.default_rng(1).normal(size=(600, input_size(model))) if x is None else x
    calibration, new = np.array_split(x, 2)
    design, wanted = (
        neurogate.import_model(model, calibration, **options),
        onnxruntime_rows(model, x),
    )
    spans = np.ptp(wanted, axis=0)
    errors = np.abs(design.run(new).outputs - wanted[len(calibration) :])
    assert (errors <= 0.01 * spans + 1e-5).all(), (errors / spans).max()
    return design
