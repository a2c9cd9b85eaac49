"""Small ONNX models for tests, and what onnxruntime makes of them."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

QONNX = "qonnx.custom_op.general"


def chain(shape, *steps, opset=17, input_type=TensorProto.FLOAT, output_shape=None):
    """Each step is an operator, its constant operands and perhaps a dict of attributes.

    The step before gives the first operand, unless `...` marks its place.
    """
    nodes, constants, value = [], [], "x"
    for index, (kind, *operands) in enumerate(steps):
        attributes = operands.pop() if operands and isinstance(operands[-1], dict) else {}
        names = [] if any(operand is ... for operand in operands) else [value]
        for operand in operands:
            names.append(value if operand is ... else f"c{len(constants)}")
            if operand is not ...:
                array = np.asarray(operand)
                array = array.astype(np.float32) if array.dtype == np.float64 else array
                constants.append(numpy_helper.from_array(array, names[-1]))
        value, domain = f"v{index}", QONNX if kind.endswith("Quant") else ""
        nodes.append(
            helper.make_node(kind, names, [value], f"n{index}", None, domain, **attributes)
        )
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", input_type, shape)],
        [helper.make_tensor_value_info(value, input_type, output_shape)],
        constants,
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(QONNX, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def run_onnxruntime(model, x):
    """The scores before any softmax or class label, one sample at a time."""
    nodes = list(model.graph.node)
    logistic = any(node.op_type == "ZipMap" for node in nodes)
    ends = [n for n in nodes if n.op_type == "Softmax"] or [
        n for n in nodes if logistic and n.op_type == "Sigmoid"
    ]
    model = onnx.ModelProto.FromString(model.SerializeToString())
    if ends:
        model.graph.output.append(helper.make_empty_tensor_value_info(ends[-1].input[0]))
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    (input,) = session.get_inputs()
    shape = [size if isinstance(size, int) else 1 for size in input.shape]
    rows = x.astype(np.float32 if "float" in input.type else x.dtype).reshape(-1, *shape)
    outputs = [session.run([model.graph.output[-1].name], {input.name: row})[0] for row in rows]
    return np.reshape(outputs, (len(x), -1))


def run_qonnx(model, x):
    """The scores before any softmax, by the qonnx package's own `Quant`."""
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.op_run import OpRun
    from qonnx.custom_op.general.intquant import int_quant

    class Quant(OpRun):
        op_domain = next(node.domain for node in model.graph.node if node.op_type == "Quant")

        def _run(self, x, scale, zero, bits, signed=1, narrow=0, rounding_mode="ROUND"):
            return (int_quant(x, scale, zero, bits, signed, narrow, rounding_mode).astype("f"),)

    last = model.graph.node[-1]
    wanted = last.input[0] if last.op_type == "Softmax" else last.output[0]
    opsets = {"": model.opset_import[0].version, Quant.op_domain: 1}
    evaluator = ReferenceEvaluator(model.graph, opsets, new_ops=[Quant])
    return evaluator.run([wanted], {model.graph.input[0].name: x.astype(np.float32)})[0]


def scores(design, x):
    """A design's outputs before any softmax."""
    model = design.model
    return model.output.decode(model.compute(model.encode(x)[0]).codes[:, : model.output.size])


def on_input_grid(design, x):
    return design.model.input.decode(design.model.encode(x)[0])


def error_share(got, wanted):
    """The largest error of any output, as a share of its range."""
    return float((np.abs(got - wanted) / np.maximum(np.ptp(wanted, axis=0), 1e-6)).max())


def inputs_for(name, size, folder, count, seed):
    """Typical inputs of the public model `name`."""
    rng = np.random.default_rng(seed)
    if size == 784:
        pixels = np.load(folder / "mnist" / ("test.npz" if seed else "train.npz"))["x"]
        return pixels[:count].reshape(-1, 784) / np.float32(255)
    ranges = {
        "acasxu_1_1": ([-0.33, -0.5, -0.5, -0.5, -0.5], [0.68, 0.5, 0.5, 0.5, 0.5]),
        "arch_tora": (-2, 2),
        "arch_cartpole": (-1, 1),
        "arch_single_pendulum": (-1.2, 1.2),
        "rl_lunarlander": (-1, 1),
    }
    if name in ranges:
        return rng.uniform(*ranges[name], (count, size))
    return rng.normal(size=(count, size))
