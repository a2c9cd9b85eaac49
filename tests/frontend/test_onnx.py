import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from scipy.special import softmax

import neurogate
from neurogate.common.errors import InputError
from neurogate.frontend.importers.model import read_model
from tests.onnx_models import (
    chain,
    error_share,
    inputs_for,
    on_input_grid,
    run_onnxruntime,
    run_qonnx,
    scores,
)

normal = np.random.default_rng(0).normal
A, B, C = normal(size=(4, 4)), normal(size=(4, 3)), normal(size=(4, 4)) / 2
BIAS, X = normal(size=4), normal(size=(900, 4))
NORM = ("BatchNormalization", [1, -20, 0.01, 3.0], BIAS, -BIAS, [0.1, 2, 3, 4.0], {"momentum": 0.9})
OUT = ("MatMul", B)
INT4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
FLOAT8 = helper.tensor_dtype_to_np_dtype(TensorProto.FLOAT8E4M3FN)

# The input's shape, the steps, and the layers that they should make.
CASES = {
    "gemm": (["N", 4], [("Gemm", A, BIAS, {"transB": 1, "alpha": 0.5, "beta": 2.0})], 1),
    "bias ()": (["N", 4], [("Gemm", A, 1.5)], 1),
    "bias (1,)": (["N", 4], [("Gemm", A, [1.5])], 1),
    "bias (1, N)": (["N", 4], [("Gemm", A, BIAS[None])], 1),
    "no bias": (["N", 4], [("Gemm", A)], 1),
    "norm before relu": (["N", 4], [("MatMul", A), NORM, ("Relu",), OUT], 2),
    "norm after relu": (["N", 4], [("MatMul", A), ("Relu",), NORM, OUT], 2),
    "norm at the end": (["N", 4], [("MatMul", A), ("Tanh",), NORM], 1),
    "flatten": (["N", 2, 2], [("Transpose", {"perm": [0, 2, 1]}), ("Flatten",), OUT], 1),
    "reshape": (["N", 2, 2], [("Reshape", [-1, 4]), OUT], 1),
    "a fixed batch": ([3, 2, 2], [("Reshape", [3, -1]), ("MatMul", A), ("Relu",), OUT], 2),
    "a column vector": ([4, 1], [("MatMul", A, ...), ("Relu",), ("MatMul", B.T, ...)], 2),
    "scalings": (["N", 4], [("Mul", 0.25), ("Sub", BIAS, ...), ("Div", BIAS), ("Gemm", B)], 1),
    "conv": ([1, 1, 2, 2], [("Conv", A.reshape(4, 1, 2, 2), BIAS), ("Flatten",), OUT], 1),
    "relu6": (["N", 4], [("MatMul", 4 * A), ("Relu",), ("Clip", -1.0, 6.0), OUT], 2),
    "an upper limit alone": (["N", 4], [("MatMul", A), ("Min", 0.5), OUT], 2),
    "a lower limit": (["N", 4], [("MatMul", A), ("Max", -0.5), OUT], 2),
    "hard sigmoid": (["N", 4], [("MatMul", A), ("HardSigmoid",), OUT], 2),
    "leaky": (["N", 4], [("MatMul", A), ("LeakyRelu", {"alpha": 0.2}), ("Dropout",), OUT], 2),
    "sigmoids": (["N", 4], [("MatMul", A), ("Sigmoid",), ("MatMul", C), ("Sigmoid",)], 2),
    "one output": (["N", 4], [("MatMul", A[:, :1]), ("Relu",), ("MatMul", B[:1, :1])], 1),
    "softmax": (["N", 4], [("MatMul", A), ("Relu",), OUT, ("Softmax",)], 2),
    "a zero layer": (["N", 4], [("Gemm", 0 * A, BIAS), ("Relu",), ("Gemm", B, BIAS[:3])], 2),
}


@pytest.mark.parametrize("case", CASES)
def test_a_graph_computes_what_onnxruntime_does(case):
    shape, steps, depth = CASES[case]
    model = chain(shape, *steps, output_shape=[3, 3] if shape[0] == 3 else None)
    wanted = run_onnxruntime(model, X[600:])
    assert np.allclose(read_model(model).graph(X[600:]), wanted, rtol=1e-4, atol=1e-4)
    design = neurogate.import_model(model, X[:600])
    assert len(design.model.layers) == depth
    assert np.abs(scores(design, X[600:]) - wanted).max() <= 0.01 * np.ptp(wanted)


def test_a_shape_worked_out_in_the_graph_is_a_constant():
    model = chain(["N", 2, 2], ("Shape",), ("Slice", [0], [1]), ("Concat", [-1], {"axis": 0}), OUT)
    model.graph.node.insert(3, helper.make_node("Reshape", ["x", "v2"], ["flat"]))
    model.graph.node[4].input[0] = "flat"
    assert np.allclose(read_model(model).graph(X), X @ B, atol=1e-5)


def test_weights_beside_the_model(tmp_path):
    path = tmp_path / "m.onnx"
    model = chain(["N", 4], OUT)
    onnx.save(model, path, save_as_external_data=True, location="m.data", size_threshold=0)
    assert np.allclose(read_model(path).graph(X), X @ B, atol=1e-5)
    (tmp_path / "m.data").unlink()
    with pytest.raises(InputError, match=r"m\.data, which is missing"):
        read_model(path)


@pytest.mark.parametrize(
    ("shape", "steps", "message"),
    [
        (["N", 4], [OUT, ("LpNormalization",)], r"'n1' \(LpNormalization.*not supported.*Replace"),
        (
            ["N", 4],
            [("Hardmax",), OUT, ("Relu",), ("LRN", {"size": 1})],
            r"2 nodes.*\n.*'n0'.*\n.*'n3'",
        ),
        (["N", 2, 2], [("MatMul", ..., ...)], "two matrices that both depend"),
        (["N", 4], [OUT, ("ArgMax", {"axis": 1}), ("Mul", 2)], "after the winner"),
        (["N", 4], [OUT, ("Softmax", {"axis": 0})], "along a sample's last axis"),
        (["N", 4], [("MatMul", B.T)], r"'n0' \(MatMul.*malformed"),
        (["N", "M"], [OUT], "no fixed size"),
        (["N", 4], [("MatMul", B * np.nan)], "NaN"),
        (["N", 4], [OUT, ("QuantizeLinear", 1.0, np.array(0, FLOAT8))], "floating-point type"),
    ],
)
def test_a_refusal_names_the_node(shape, steps, message):
    with pytest.raises(InputError, match=message):
        read_model(chain(shape, *steps))


def test_a_connection_that_skips_a_layer_is_added():
    model = chain(["N", 4], ("MatMul", A), ("Relu",), ("Add", BIAS))
    model.graph.node[2].input[1] = "x"
    assert (
        error_share(scores(neurogate.import_model(model, X), X), X + np.maximum(X @ A, 0)) <= 0.01
    )


def test_a_graph_of_integers_is_taken_exactly():
    rng = np.random.default_rng(1)
    first, second = rng.integers(-9, 10, (4, 6)), rng.integers(-9, 10, (6, 2))
    steps = ("MatMul", first), ("Add", 5), ("Div", 6), ("Clip", -40, 63), ("MatMul", second)
    model, x = (
        chain(["N", 4], *steps, input_type=TensorProto.INT64),
        rng.integers(-50, 50, (300, 4)),
    )
    design = neurogate.import_model(model, x, tolerance=0)
    assert np.array_equal(scores(design, x), run_onnxruntime(model, x))


def test_quantize_linear_keeps_its_grid():
    def grid(scale, zero):
        return [(kind, scale, np.uint8(zero)) for kind in ("QuantizeLinear", "DequantizeLinear")]

    steps = *grid(1 / 32, 128), ("MatMul", np.rint(A * 8) / 8), *grid(1 / 16, 100), ("Relu",)
    model = chain(["N", 4], *steps, ("MatMul", np.rint(B * 8) / 8))
    design = neurogate.import_model(model, X)
    x = on_input_grid(design, X)
    assert len(design.model.layers) == 2
    assert np.array_equal(scores(design, x), run_onnxruntime(model, x))


@pytest.mark.parametrize(
    ("grid", "attributes"),
    [
        ([0.05], {"output_dtype": TensorProto.INT8}),
        ([0.05], {}),
        ([0.25, np.array(1, INT4)], {}),
        ([[0.1, 0.2, 0.3, 0.05], np.full(4, 3, np.int8)], {}),
    ],
)
def test_each_way_to_name_a_linear_grid(grid, attributes):
    steps = ("QuantizeLinear", *grid, attributes), ("DequantizeLinear", *grid)
    model = chain(["N", 4], ("MatMul", A), *steps, OUT, opset=21)
    assert np.allclose(read_model(model).graph(X[:99]), run_onnxruntime(model, X[:99]), atol=1e-4)


@pytest.mark.parametrize(("axis", "block", "shape"), [(1, 4, (4, 1)), (0, 3, (2, 4))])
def test_weights_with_a_scale_for_each_block(axis, block, shape):
    model = chain(["N", 4], ("MatMul", np.int8(A * 30)), ("Add", normal(size=shape)), opset=21)
    weights = helper.make_node("DequantizeLinear", ["c0", "c1"], ["w"], axis=axis, block_size=block)
    del model.graph.node[:]
    model.graph.node.extend([weights, helper.make_node("MatMul", ["x", "w"], ["v1"])])
    assert np.allclose(read_model(model).graph(X[:9]), run_onnxruntime(model, X[:9]), atol=1e-3)


def test_a_quant_node_is_not_narrow_unless_it_says_so():
    model = chain(["N", 4], ("MatMul", A), ("Quant", 0.25, 0.0, 3.0))
    assert read_model(model).graph(X).min() == -1


def test_the_sign_of_zero_is_zero():
    model = chain(["N", 4], ("MatMul", np.sign(A)), ("Sign",), ("MatMul", np.sign(B)))
    x = np.rint(X[:300])
    assert (x @ np.sign(A) == 0).any()
    design = neurogate.import_model(model, x, tolerance=0)
    assert np.array_equal(scores(design, x), run_onnxruntime(model, x))
    real = chain(["N", 4], ("MatMul", A), ("Sign",), OUT)
    assert read_model(real).graph.nodes[0].size == 4


def test_a_mean_of_integers_is_whole():
    model, x = chain(["N", 4], ("ReduceMean", {"axes": [1]}), input_type=TensorProto.INT32), X * 9
    assert np.array_equal(read_model(model).graph(np.int32(x)), run_onnxruntime(model, np.int32(x)))


def test_an_output_beside_the_classes_is_not_dropped():
    model = chain(["N", 4], ("MatMul", A), ("Relu",), OUT, ("Softmax",))
    model.graph.output.append(helper.make_empty_tensor_value_info("v2"))
    assert read_model(model).graph.softmax, "the scores themselves are no other output"
    model.graph.output.append(helper.make_empty_tensor_value_info("v1"))
    run = neurogate.import_model(model, X).run(X)
    hidden = np.maximum(X @ A, 0)
    assert run.labels is None
    assert error_share(run.outputs, np.hstack([softmax(hidden @ B, 1), hidden @ B, hidden])) <= 0.01


def quantized(mode, input_scale, weight_scales, hidden_scale, zero=0.0):
    def quant(scale, zero, bits, signed):
        return "Quant", scale, zero, bits, {"signed": signed, "narrow": 0, "rounding_mode": mode}

    first = "Gemm", np.rint(A * 3) * weight_scales, BIAS / 3
    last = "MatMul", np.rint(B * 3) * 0.125
    hidden = quant(hidden_scale, zero, 4.0, 1)
    model = chain(["N", 4], ("Quant", input_scale, 0.0, 6.0, {"narrow": 0}), first, hidden, last)
    # The weights pass through Quant nodes of their own, as exporters write them.
    for place, scale in ((3, np.float32(0.125)), (1, np.float32(weight_scales))):
        node = model.graph.node[place]
        values = {f"s{place}": scale, f"z{place}": np.float32(0), f"b{place}": np.float32(5)}
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(np.array(v), k) for k, v in values.items()
        )
        domain = model.graph.node[0].domain
        weights = helper.make_node("Quant", [node.input[1], *values], [f"w{place}"], domain=domain)
        node.input[1] = f"w{place}"
        model.graph.node.insert(place, weights)
    return model


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR", "CEIL", "UP", "DOWN", "HALF_UP", "HALF_DOWN"])
@pytest.mark.parametrize(
    "scales", [(0.125, 0.25, 0.25), (0.11, np.array([0.3, 0.21, 0.07, 0.4]), 0.37, 2.0)]
)
def test_qonnx_keeps_its_grids_and_rounding(mode, scales):
    pytest.importorskip("qonnx")
    model = quantized(mode, *scales)
    design = neurogate.import_model(model, X[:300])
    x = on_input_grid(design, X)
    assert np.allclose(scores(design, x), run_qonnx(model, x), atol=1e-5)
    assert [str(format) for format in design.model.layer_inputs] == ["s6", "s4"]
    assert (design.model.layers[0].gains is None) == (scales[0] == 0.125)


def test_a_binary_network_needs_no_gains():
    model = chain(["N", 4], ("MatMul", np.sign(A)), ("BipolarQuant", 0.3), ("MatMul", np.sign(B)))
    design = neurogate.import_model(model, X)
    x = on_input_grid(design, X)
    assert np.allclose(scores(design, x), np.where(x @ np.sign(A) >= 0, 0.3, -0.3) @ np.sign(B))
    assert design.model.layers[0].gains is None


@pytest.mark.parametrize(
    "name",
    [
        "acasxu_1_1",
        "arch_cartpole",
        "arch_single_pendulum",
        "arch_tora",
        "exograsp_mlp",
        "hls4ml_three_layer_keras",
        "mnist-net_256x2",
        "rl_lunarlander",
    ],
)
def test_a_public_model_meets_the_tolerance_on_new_data(shared_data, name):
    path = shared_data / "onnx" / f"{name}.onnx"
    size = read_model(path).graph.input_size
    design = neurogate.import_model(path, inputs_for(name, size, shared_data, 1500, seed=0))
    x = inputs_for(name, size, shared_data, 1500, seed=1)
    assert error_share(scores(design, x), run_onnxruntime(onnx.load(path), x)) <= 0.01
    assert bool(design.model.labels) == name.startswith(("exograsp", "hls4ml"))


def test_the_jet_tagger_is_exact(shared_data):
    pytest.importorskip("qonnx")
    path = shared_data / "onnx" / "qkeras_jettagging.onnx"
    design = neurogate.import_model(path, normal(size=(500, 16)))
    x = on_input_grid(design, normal(size=(2000, 16)))
    assert np.array_equal(scores(design, x), run_qonnx(onnx.load(path), x))
    assert {str(layer.weight_format) for layer in design.model.layers} == {"s6"}
