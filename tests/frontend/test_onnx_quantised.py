"""Models from onnxruntime's own quantiser, and QONNX's grids on inputs and thresholds."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import neurogate
from tests.onnx_models import error_share
from tests.onnx_text import input_shapes, input_size, onnxruntime_rows, parsed

normal = np.random.default_rng(0).normal
QONNX = "qonnx.custom_op.general"
MODELS = {
    "classifier": parsed(
        "float[N,8] x",
        "h = Gemm<transB=1>(x, A, b) a = LeakyRelu<alpha=0.1>(h) g = Gemm(a, B) y = Softmax(g)",
        "float[N,3] y",
        A=(12, 8),
        b=(12,),
        B=(12, 3),
    ),
    "residual": parsed(
        "float[N,2,6,6] x",
        "c = Conv<pads=[1,1,1,1]>(x, w, b) r = Relu(c) d = Conv<pads=[1,1,1,1], group=4>(r, v) "
        "s = Add(d, r) p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(s) g = GlobalAveragePool(p) "
        "e = Conv(g, u) o = Sigmoid(e) m = Mul(p, o) f = Flatten(m) y = Gemm(f, B)",
        "float[N,3] y",
        w=(4, 2, 3, 3),
        b=(4,),
        v=(4, 1, 3, 3),
        u=(4, 4, 1, 1),
        B=(36, 3),
    ),
    "causal": parsed(
        "float[N,3,6] x",
        "p = Pad(x, pads) c = Conv<dilations=[2]>(p, w) r = Relu(c) "
        "f = Flatten(r) y = MatMul(f, B)",
        "float[N,3] y",
        pads=[0, 0, 4, 0, 0, 0],
        w=(2, 3, 3),
        B=(12, 3),
    ),
}


class Rows(quantization.CalibrationDataReader):
    def __init__(self, model):
        x = np.random.default_rng(1).normal(size=(200, *input_shapes(model)["x"][1:]))
        self.batches = iter([{"x": x.astype(np.float32)}])

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize(
    ("codes", "per_channel"), [(QuantType.QUInt8, False), (QuantType.QInt8, True)]
)
def test_an_int8_model_needs_no_data_and_keeps_its_bytes(tmp_path, name, form, codes, per_channel):
    onnx.save(MODELS[name], path := tmp_path / "float.onnx")
    options = {"quant_format": form, "activation_type": codes, "per_channel": per_channel}
    quantization.quantize_static(path, tmp_path / "int8.onnx", Rows(MODELS[name]), **options)
    model = onnx.load(tmp_path / "int8.onnx")
    design, x = neurogate.import_model(model), normal(size=(300, input_size(model)))
    got, wanted = design.run(x).outputs, onnxruntime_rows(model, x)
    assert np.mean(wanted[np.arange(len(x)), got.argmax(axis=1)] == wanted.max(axis=1)) >= 0.99
    assert np.abs(got - wanted).max() <= 0.01 * np.ptp(wanted)
    terms = [term for node in design.model.nodes for term in getattr(node, "terms", ())]
    assert max(term.weight_format.bits for term in terms if not term.elementwise) == 8


RECURRENT = parsed(
    "float[4,N,3] x",
    "s, h = LSTM<hidden_size=2>(x, W, R) y = MatMul(h, B)",
    "float[1,N,2] y",
    W=(1, 8, 3),
    R=(1, 8, 2),
    B=(2, 2),
)


@pytest.mark.parametrize("model", [MODELS["causal"], RECURRENT], ids=["causal", "recurrent"])
def test_the_noise_of_a_dynamic_grid_is_reported_as_error(tmp_path, model):
    onnx.save(model, tmp_path / "float.onnx")
    quantization.quantize_dynamic(tmp_path / "float.onnx", path := tmp_path / "dynamic.onnx")
    x = normal(size=(300, input_size(model)))
    design = neurogate.import_model(path, x, tolerance=0.001)
    error = error_share(design.run(x).outputs, onnxruntime_rows(onnx.load(path), x))
    assert design.report["error"] == pytest.approx(error, rel=0.01)
    assert design.report["error_without_runtime_noise"] <= 0.001 < error < 0.03


WHOLE = np.array([[1, -2], [3, 1], [-1, 2.0]])


def test_a_linear_grid_on_the_input_rounds_ties_to_even():
    body = "q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) y = MatMul(d, A)"
    model = parsed("float[N,3] x", body, s=2.0, z=np.int8(3), A=WHOLE)
    x = np.random.default_rng(0).integers(-300, 300, (300, 3))
    assert np.array_equal(neurogate.import_model(model).run(x).outputs, onnxruntime_rows(model, x))


@pytest.mark.parametrize(("signed", "low", "high"), [(1, -7, 7), (0, 0, 14)])
def test_a_narrow_grid_on_the_input_keeps_its_bounds(signed, low, high):
    body = f"q = {QONNX}.Quant<narrow=1, signed={signed}>(x, s, z, bits) y = MatMul(q, A)"
    model = parsed("float[N,3] x", body, s=0.5, z=0.0, bits=4.0, A=WHOLE)
    x = np.random.default_rng(0).integers(-40, 40, (300, 3)) / 4
    wanted = np.rint(x * 2).clip(low, high) / 2 @ WHOLE
    assert np.array_equal(neurogate.import_model(model).run(x).outputs, wanted)


@pytest.mark.parametrize(
    "thresholds",
    [[[-3, 0, 3], [-1, 1, 3]], [[-7, 0, 2], [-2, 1, 9]], [[-2.5, 0.5, 0.5]], [[1], [-2]]],
)
def test_thresholds_are_counted_as_they_are_reached(thresholds):
    body = (
        f"q = {QONNX}.Quant<narrow=0>(x, one, zero, bits) h = MatMul(q, A) "
        f"t = {QONNX}.MultiThreshold<out_scale=2.0, out_bias=-1.0>(h, T) y = MatMul(t, B)"
    )
    constants = {"one": 1.0, "zero": 0.0, "bits": 4.0, "T": np.array(thresholds, float)}
    model = parsed("float[N,3] x", body, A=WHOLE, B=WHOLE.T, **constants)
    x = np.random.default_rng(0).integers(-3, 4, (300, 3))
    wanted = (2 * ((x @ WHOLE)[..., np.newaxis] >= thresholds).sum(axis=2) - 1) @ WHOLE.T
    assert np.allclose(neurogate.import_model(model).run(x).outputs, wanted)


def test_thresholds_on_the_input_need_no_data():
    body, thresholds = (
        f"t = {QONNX}.MultiThreshold(x, T) y = MatMul(t, A)",
        np.arange(15) / 15 + 0.03,
    )
    model, x = parsed("float[N,3] x", body, T=[thresholds], A=WHOLE), normal(0.5, 0.3, (300, 3))
    wanted = (x[..., np.newaxis] >= thresholds).sum(axis=2) @ WHOLE
    assert np.array_equal(neurogate.import_model(model).run(x).outputs, wanted)


@pytest.mark.parametrize("operands", ["eight, four", "eight, two, four"])
def test_both_versions_of_truncation(operands):
    trunc = pytest.importorskip("qonnx.custom_op.general.trunc")
    body = (
        f"q = {QONNX}.Quant<narrow=0>(x, half, zero, four) h = MatMul(q, A) "
        f"y = {QONNX}.Trunc(h, half, zero, {operands})"
    )
    numbers = {"zero": 0.0, "half": 0.5, "two": 2.0, "four": 4.0, "eight": 8.0}
    model = parsed("float[N,3] x", body, A=WHOLE, **numbers)
    x = np.random.default_rng(0).integers(-8, 8, (300, 3)) / 2
    if "two" in operands:
        wanted = trunc.trunc_v2(x @ WHOLE, 0.5, 0, 8, 0, 1, 2.0, np.array(4.0), "FLOOR")
    else:
        wanted = trunc.trunc_v1(x @ WHOLE, 0.5, 0, 8, 4, "FLOOR")
    assert np.array_equal(neurogate.import_model(model).run(x).outputs, wanted)
