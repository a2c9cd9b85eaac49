import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurogate
from neurogate.common.errors import CheckFailed, InputError
from neurogate.frontend.importers.arrays import read_weights
from neurogate.frontend.quantise.exact import common_step
from neurogate.frontend.quantise.sums import round_with_feedback
from neurogate.golden.activations import Activation
from neurogate.golden.formats import Format
from tests.onnx_models import error_share, scores


def layers_of(sizes, seed=0):
    rng = np.random.default_rng(seed)
    shapes = zip(sizes, sizes[1:], strict=False)  # noqa: RUF007
    return [(rng.normal(size=(a, b)) / a**0.5, rng.normal(size=b) / 2) for a, b in shapes]


def widest(design):
    model = design.model
    return max(
        f.bits for f in (*model.layer_inputs, *(layer.weight_format for layer in model.layers))
    )


X = np.random.default_rng(5).uniform(-1, 1, (3000, 6))
LAYERS = layers_of((6, 16, 3))


@pytest.mark.parametrize(
    "activation",
    [
        *("relu", "sigmoid", "tanh", "symmetric-sigmoid"),
        *(Activation(kind, 0.7) for kind in ("linear", "saturating", "gaussian")),
    ],
    ids=str,
)
def test_the_tolerance_holds_on_new_samples(activation):
    design = neurogate.import_model(LAYERS, X[:1000], activation=activation)
    function = activation if isinstance(activation, Activation) else Activation(activation)
    (w1, b1), (w2, b2) = LAYERS
    assert error_share(scores(design, X[1000:]), function(X[1000:] @ w1 + b1) @ w2 + b2) <= 0.01
    assert widest(design) <= 11


def test_widths_follow_the_tolerance():
    designs = [neurogate.import_model(LAYERS, X, tolerance=limit) for limit in (0.1, 0.01, 0.001)]
    assert widest(designs[0]) < widest(designs[1]) < widest(designs[2])
    assert all(design.report["error"] <= design.report["tolerance"] for design in designs)


def test_ranges_that_differ_ten_thousandfold_cost_nothing():
    columns, neurons = np.logspace(-3, 4, 6), np.logspace(-2, 2, 16)
    (w1, b1), (w2, b2) = LAYERS
    skewed = [(w1 / columns[:, None] * neurons, b1 * neurons), (w2 / neurons[:, None], b2)]
    design = neurogate.import_model(skewed, X[:1000] * columns)
    assert error_share(scores(design, X * columns), read_weights(LAYERS)(X)) <= 0.01
    assert widest(design) == widest(neurogate.import_model(LAYERS, X[:1000]))


def test_a_constant_column_and_a_lone_sample():
    x = np.column_stack([X[:500, :5], np.full(500, 1e4)])
    design = neurogate.import_model(LAYERS, x)
    assert np.allclose(scores(design, x), read_weights(LAYERS)(x), atol=0.05)
    lone = neurogate.import_model(LAYERS, X[:1])
    assert np.allclose(scores(lone, X[:1]), read_weights(LAYERS)(X[:1]), atol=0.02)


@pytest.mark.parametrize("scale", [1, 1 / np.float32(255)])
def test_pixels_are_unsigned_and_exact(scale):
    x = np.random.default_rng(0).integers(256, size=(400, 20)) * scale
    x[:, 0] = 0
    model = neurogate.import_model(layers_of((20, 2)), x, bits=8).model
    assert str(model.input.format) == "u8"
    assert model.encode(np.full((1, 20), 200 * scale))[0].tolist() == [[200] * 20]


def test_a_few_whole_numbers_leave_room_for_the_values_between():
    design = neurogate.import_model(layers_of((2, 1)), np.indices((8, 8)).reshape(2, -1).T)
    x = np.array([[2.5, 3.25]])
    assert np.allclose(design.model.input.decode(design.model.encode(x)[0]), x)


def test_winners_are_kept():
    design = neurogate.import_model(LAYERS, X[:1500], task="classification")
    model, wanted = design.model, read_weights(LAYERS)(X).argmax(axis=1)
    assert (model.compute(model.encode(X)[0]).codes[:, -1] == wanted).mean() >= 0.995


def test_failure_names_the_layer_and_bits_overrule_it(caplog):
    # The second layer magnifies a small difference between two large neurons.
    layers = [(np.array([[1, 1.00001]]), np.array([2.0, 2])), (np.array([[1], [-1.0]]), None)]
    with pytest.raises(CheckFailed, match=r"16 bits are not enough.*layer 'layer [12]'"):
        neurogate.import_model(layers, X[:, :1])
    report = neurogate.import_model(layers, X[:, :1], bits=8).report
    assert not report["within_tolerance"] and "over the limit" in caplog.text
    assert [row["name"] for row in report["layers"]] == ["inputs", "layer 1", "layer 2"]
    assert report["layers"][-1]["error"] == report["error"] > 0.01


def test_error_feedback_beats_plain_rounding():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 4)) @ rng.normal(size=(4, 40)) * 10
    codes, weights = np.rint(x), rng.normal(size=(8, 40)) * 9
    rounded = round_with_feedback(weights, codes, Format(8)), np.rint(weights)
    errors = [codes @ (weights - each).T for each in rounded]
    assert errors[0].std() < errors[1].std() / 2


@given(st.lists(st.integers(-3000, 3000), max_size=8), st.floats(1e-6, 0.99))
def test_a_common_step_is_found(codes, step):
    assert common_step(np.array([*codes, 7, 9]) * step) == pytest.approx(step)


@given(st.integers(0, 2**16), st.integers(1, 5), st.integers(0, 7))
def test_integers_are_taken_exactly_at_every_input(seed, size, shift):
    rng = np.random.default_rng(seed)
    w1, b1, w2 = (rng.integers(-128, 128, shape) for shape in ((size, 3), 3, (3, size)))
    layers = [{"weights": w1, "bias": b1, "shift": shift, "clip": (0, 255)}, w2]
    ends = np.array([[-128] * size, [127] * size])
    model = neurogate.import_model(layers, ends, tolerance=0).model
    x = np.vstack([ends, rng.integers(-128, 128, (50, size))])
    assert np.array_equal(model.compute(x).codes, np.clip((x @ w1 + b1) >> shift, 0, 255) @ w2)


def test_an_integer_relu_network_keeps_its_sums():
    w1, w2 = np.array([[2, -4], [6, 8]]), np.array([[-128], [3]])
    x = np.indices((16, 16)).reshape(2, -1).T
    model = neurogate.import_model([(w1, np.array([1, -3])), w2], x, tolerance=0).model
    assert np.array_equal(model.compute(x).codes, np.maximum(x @ w1 + [1, -3], 0) @ w2)


def test_what_cannot_be_exact_fails():
    with pytest.raises(CheckFailed, match="no grid"):
        neurogate.import_model(np.ones((6, 2)), X, tolerance=0)
    with pytest.raises(CheckFailed, match="layer 'layer"):
        neurogate.import_model(LAYERS, np.rint(X * 9), tolerance=0)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (LAYERS, {"bits": 17}, "2 to 16"),
        (LAYERS, {"tolerance": float("nan")}, "share of each output"),
        (LAYERS, {"calibrate": None}, "--calibrate DATA, with 6 values"),
        (LAYERS, {"calibrate": X[:, :3]}, "takes 6 values"),
        (LAYERS[::-1], {}, "layer 2 takes 6 inputs"),
        ([{"weights": np.eye(6), "gain": 2}], {}, "layer 1.*may have bias"),
        (object(), {}, "cannot import"),
    ],
)
def test_bad_input(source, options, message):
    with pytest.raises(InputError, match=message):
        neurogate.import_model(source, **{"calibrate": X} | options)
