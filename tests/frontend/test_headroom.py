"""The tolerance is a promise about new rows, and about what `run` returns."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neurogate
from neurogate import CheckFailed
from tests.onnx_models import chain, error_share, run_onnxruntime
from tests.small_models import small_inputs, small_model

DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.uniform(-3, 5, shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "student": lambda rng, shape: rng.standard_t(3, shape),
    "pareto": lambda rng, shape: rng.pareto(3, shape),
    "flags": lambda rng, shape: 1.0 * (rng.random(shape) < 0.5),
    "rare flags": lambda rng, shape: 1.0 * (rng.random(shape) < 0.05),
    "adc counts": lambda rng, shape: np.rint(rng.normal(2048, 300, shape)).clip(0, 4095),
    "events": lambda rng, shape: 1.0 * rng.poisson(3, shape),
    "rare events": lambda rng, shape: 1.0 * rng.poisson(0.15, shape),
    "mostly zero": lambda rng, shape: rng.exponential(size=shape) * (rng.random(shape) < 0.2),
    "correlated": lambda rng, shape: rng.normal(size=(shape[0], 1)) + rng.normal(0, 0.1, shape),
}


def share_beyond_tolerance(kind, rows, columns, activation="relu", seed=0):
    rng = np.random.default_rng(seed)
    x, new = (DISTRIBUTIONS[kind](rng, (count, columns)) for count in (rows, 10_000))
    first = rng.normal(size=(columns, 16)) / columns**0.5 / new.std(axis=0)[:, np.newaxis]
    bias, second = rng.normal(0, 0.2, 16) - new.mean(axis=0) @ first, rng.normal(0, 0.25, (16, 2))
    squash = np.tanh if activation == "tanh" else lambda sums: np.maximum(sums, 0)
    seen, wanted = (squash(each @ first + bias) @ second for each in (x, new))
    design = neurogate.import_model([(first, bias), (second, None)], x, activation=activation)
    return (np.abs(design.run(new).outputs - wanted) > 0.01 * np.ptp(seen, axis=0)).any(1).mean()


@settings(max_examples=60)
@given(
    kind=st.sampled_from(sorted(DISTRIBUTIONS)),
    rows=st.sampled_from([50, 80, 200, 1000]),
    columns=st.integers(3, 24),
    activation=st.sampled_from(["relu", "tanh"]),
    seed=st.integers(0, 1000),
)
def test_at_most_one_new_row_in_a_thousand_misses(**case):
    assert share_beyond_tolerance(**case) <= 0.001


@pytest.mark.parametrize(
    "case",
    [("adc counts", 1000, 16), ("flags", 50, 8), ("lognormal", 200, 8), ("rare events", 50, 64)],
)
def test_counts_flags_and_long_tails_get_their_room(case):
    assert share_beyond_tolerance(*case) <= 0.001


def test_tails_that_no_width_holds_ask_for_more_rows():
    rng = np.random.default_rng(0)
    layers = [(rng.normal(size=(8, 16)), None), (rng.normal(size=(16, 1)), None)]
    with pytest.raises(CheckFailed, match=r"50 calibration rows are too few.*more rows"):
        neurogate.import_model(layers, rng.standard_cauchy((50, 8)), tolerance=0.002)


def test_a_classifier_keeps_the_tolerance_on_its_probabilities():
    x, y = load_breast_cancer(return_X_y=True)
    network = MLPClassifier((16,), learning_rate_init=0.02, random_state=0)
    model = make_pipeline(StandardScaler(), network).fit(x, y)
    design = neurogate.import_model(model, x[::2])
    misses = np.abs(design.run(x).outputs[:, -1] - model.predict_proba(x)[:, 1])
    assert misses.max() <= 0.01
    assert design.report["error"] == pytest.approx(misses[::2].max(), rel=0.01)


def test_a_step_between_float_layers_imports_and_seldom_flips():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(8, 16)), rng.normal(size=(16, 3))
    model = chain((1, 8), ("MatMul", first), ("Add", first[0]), ("Sign",), ("MatMul", second))
    x, new = rng.normal(size=(2, 2000, 8))
    design, wanted = neurogate.import_model(model, x), run_onnxruntime(model, new)
    missed = (np.abs(design.run(new).outputs - wanted) > 0.01 * np.ptp(wanted, axis=0)).any(axis=1)
    assert missed.mean() <= 0.005 and design.report["flipped"] <= 0.005


@pytest.mark.parametrize(("name", "bits"), [("tfc_1w1a_qonnx", 2), ("ad_int8", 8)])
def test_a_public_model_on_its_own_grid_needs_no_data_and_keeps_its_widths(shared_data, name, bits):
    design = neurogate.import_model(onnx.load(next(shared_data.rglob(f"{name}.onnx"))))
    assert max(layer.weight_format.bits for layer in design.model.layers) == bits


def test_int8_weights_stay_8_bits():
    rng = np.random.default_rng(0)
    first, second = (rng.integers(-128, 128, shape, np.int8) for shape in ((8, 16), (16, 3)))
    x = rng.normal(size=(500, 8))
    design = neurogate.import_model([(first, None), (second, None)], x)
    assert [layer.weights.tolist() for layer in design.model.layers] == [
        first.T.tolist(),
        second.T.tolist(),
    ]


def test_a_state_has_room_for_an_input_that_stays_put():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["" : 17]>
        lag (float[1, 1] x, float[1, 1] h) => (float[1, 1] y) <float keep = {0.95}> {
            kept = Mul(h, keep)
            y = Add(kept, x)
        }"""
    )
    noise = np.random.default_rng(0).uniform(-1, 1, (2000, 1))
    outputs = neurogate.import_model(model, noise, state="h:y").run(np.ones((200, 1))).outputs
    assert outputs[-1, 0] == pytest.approx(20, rel=0.01)


@pytest.mark.parametrize("function", [("HardSwish",), ("Gelu",), ("Elu",), ("Pow", 2.0)])
def test_a_function_too_wide_for_one_table_takes_several_nodes(function):
    rng = np.random.default_rng(0)
    first, second = (
        rng.normal(size=(4, 8)) * (1 if function[0] == "Pow" else 6),
        rng.normal(size=(8, 2)),
    )
    steps = ("MatMul", first), function, ("MatMul", second), ("Tanh",)
    model, (x, new) = chain((1, 4), *steps, opset=20), rng.normal(size=(2, 300, 4))

    design = neurogate.import_model(model, x)
    assert np.abs(design.run(new).outputs - run_onnxruntime(model, new)).max() <= 0.02
    assert "n0 (sum)" in [layer["name"] for layer in design.model.describe()]


def test_a_state_that_is_still_rising_has_room_to_settle():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["" : 17]>
        blocker (float[1, 1] x, float[1, 1] h) => (float[1, 1] y, float[1, 1] mean)
        <float pace = {0.001}> {
            y = Sub(x, h)
            step = Mul(y, pace)
            mean = Add(h, step)
        }"""
    )
    x = np.random.default_rng(0).normal(3, 1, (6000, 1))
    outputs = neurogate.import_model(model, x[:1000], state="h:mean").run(x).outputs
    assert np.abs(outputs[:, 0] - lfilter([1, -1], [1, -0.999], x[:, 0])).max() < 0.08


def test_gates_that_never_open_import():
    model, x = small_model("gru"), small_inputs("gru", 200) * 100 + 1000
    outputs = neurogate.import_model(model, x).run(x).outputs
    assert np.allclose(outputs, run_onnxruntime(model, x), atol=0.02)


@pytest.mark.parametrize("rest", [(), ("more = Add(above, x)",)], ids=["alone", "beside"])
@pytest.mark.parametrize("comparison", ["Greater", "GreaterOrEqual", "Equal"])
@pytest.mark.parametrize("edge", [20.3, 20.1])
def test_a_reading_that_equals_a_threshold_falls_as_in_the_model(edge, comparison, rest):
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["" : 17]>
        alarm (float[1, 2] x) => (float[1, 2] {"more" if rest else "above"})
        <float c = {{{edge}}}> {{
            truth = {comparison}(x, c)
            above = Cast <to = 1> (truth)
            {"".join(rest)}
        }}"""
    )
    x = np.random.default_rng(0).normal(20, 1, (500, 2)).round(1)
    design = neurogate.import_model(model, x)
    for readings in (x, x.astype(np.float32)):
        assert np.allclose(design.run(readings).outputs, run_onnxruntime(model, x), atol=0.1)


@pytest.mark.parametrize("function", ["Reciprocal", "Log"])
def test_headroom_stops_short_of_a_pole(function):
    rng = np.random.default_rng(0)
    model = chain((1, 4), (function,), ("MatMul", rng.normal(size=(4, 2))))
    x, new = rng.uniform(1, 10, (2, 1000, 4))
    outputs = neurogate.import_model(model, x).run(new).outputs
    assert error_share(outputs, run_onnxruntime(model, new)) <= 0.01


@pytest.mark.parametrize("steps", [[("Add", 1.0), ("Log",)], [("Sqrt",)]])
def test_a_function_with_a_steep_start_follows_long_tails(steps):
    rng = np.random.default_rng(0)
    model = chain((1, 4), *steps, ("MatMul", np.ones((4, 1))))
    x, new = rng.lognormal(size=(2, 1000, 4))
    outputs = neurogate.import_model(model, x).run(new).outputs
    assert error_share(outputs, run_onnxruntime(model, new)) <= 0.01
