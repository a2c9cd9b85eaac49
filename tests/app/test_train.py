import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris

import neurogate
from neurogate.frontend.training.descent import Examples, Mlp
from neurogate.golden.activations import ACTIVATIONS, SMOOTH, Activation
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Constraints

DIGITS = load_digits(return_X_y=True)


@pytest.fixture
def table(tmp_path):
    """The kind follows from a tiny, a huge and a text column; one cell is empty."""
    rng, lines = np.random.default_rng(0), ["id,tiny,kind,huge,site"]
    for row, (a, b, north) in enumerate(rng.uniform(-1, 1, (400, 3))):
        kind = "Big Cat" if a + b + np.sign(north) / 2 > 0 else "dog"
        site = "north" if north > 0 else "south"
        lines.append(f"{row},{a / 100 if row else ''},{kind},{b * 1e4 + 5e4},{site}")
    (tmp_path / "pets.csv").write_text("\n".join(lines))
    return tmp_path / "pets.csv"


def test_a_table_trains_and_runs_and_gives_the_same_bytes(cli, table, tmp_path):
    paths = [tmp_path / f"{name}.ng" for name in "abc"]
    for path, seed in zip(paths, (3, 3, 4), strict=True):
        done = cli("train", table, "--target", "Kind", "--seed", seed, "-o", path, "--json")
        assert done.json["accuracy"] >= 0.95 and done.json["float_accuracy"] >= 0.95
    assert "'id' is left out" in done.err
    assert paths[0].read_bytes() == paths[1].read_bytes() != paths[2].read_bytes()
    assert neurogate.load(paths[0]).model.labels == ("Big Cat", "dog")
    assert cli("run", paths[0], table, "--json").json["accuracy"] >= 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "size"], "no column 'size'"),
        (["--hidden", "8,-1"], "positive whole sizes"),
        (["--hidden", "many"], "such as 64,32"),
        (["--hidden", "9999,9999"], "the limit"),
        (["--activation", "swish"], "unknown activation"),
        (["--lean", "--activation", "tanh"], "--lean trains relu"),
        (["--bits", "0"], "2 to 16"),
    ],
)
def test_bad_options(cli, table, tmp_path, options, message):
    done = cli("train", table, *options, "-o", tmp_path / "a.ng")
    assert done.status == 2 and message in done.err
    assert not (tmp_path / "a.ng").exists()


@pytest.mark.parametrize("kind", [*SMOOTH, "linear", "saturating", "relu"])
def test_gradients_match_finite_differences(kind):
    rng = np.random.default_rng(1)
    mlp = Mlp((3, 4, 4, 2), Activation(kind, 1.3)).randomise(rng)
    batch = Examples(
        rng.normal(size=(5, 3)).astype("f"), np.eye(2, dtype="f")[[0, 1, 1, 0, 1]], True
    )
    gradient, direction = mlp.gradient(batch, 0, rng).copy(), rng.normal(size=46) * 1e-3
    losses = []
    for move in (direction, -2 * direction):
        mlp.parameters += move
        losses.append(batch.loss(mlp(batch.x)))
    assert (losses[0] - losses[1]) / 2 == pytest.approx(gradient @ direction, rel=0.02)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_learns_digits(activation):
    design = neurogate.train(DIGITS, activation=activation)
    assert design.model.layers[0].activation == activation
    assert design.report["accuracy"] >= max(0.95, design.report["float_accuracy"] - 0.015)


def test_regression_is_in_the_users_units():
    x = np.random.default_rng(0).uniform(-3, 3, (1000, 2))
    y = np.column_stack(
        [1e4 * np.sin(x[:, 0]) * x[:, 1] + 7e5, x[:, 0] ** 2 / 1e3, 0 * x[:, 0] + 4]
    )
    design = neurogate.train((x, y[:, :2]), hidden=(24, 16), activation="tanh")
    assert design.report["r2"] > 0.99 and design.report["within_tolerance"]
    model = neurogate.train((x, y[:, 1:])).model
    outputs = model.answers(model.compute(model.encode(x)[0]).codes).outputs
    assert np.allclose(outputs, y[:, 1:], atol=5e-4)


def test_xor_trains_on_all_four_samples():
    design = neurogate.train(([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]), hidden=2)
    assert (design.report["accuracy"], design.report["measured_on"]) == (1, "4 training samples")


def test_few_bits_are_trained_for():
    design = neurogate.train(DIGITS, bits=3)
    assert design.report["accuracy"] >= 0.96
    assert {layer.weight_format.bits for layer in design.model.layers} == {3}


def test_lean_digits_are_small_and_quick():
    design = neurogate.train(DIGITS, lean=True)
    plan = make_plan(design.model, constraints=Constraints("unrolled", mhz=150))
    assert design.report["accuracy"] >= 0.96
    assert plan.resources.lut <= 5000 and plan.latency_cycles < 15
    assert all(np.bitwise_count(layer.weights).max() == 1 for layer in design.model.layers)


def test_a_tiny_lean_network_keeps_every_class():
    report = neurogate.train(load_iris(return_X_y=True), lean=True).report
    assert report["accuracy"] >= report["float_accuracy"] - 0.04


def test_mnist_at_8_bits(shared_data):
    folder = shared_data / "mnist"
    report = neurogate.train(
        folder / "train.npz", hidden=64, bits=8, test=folder / "test.npz"
    ).report
    assert report["accuracy"] >= max(0.97, report["float_accuracy"] - 0.002)


@pytest.mark.parametrize(("wild", "every"), [(9999, 333), (-1e7, 333), (65535, 12)])
def test_wild_values_cost_no_accuracy(wild, every):
    x, new = np.random.default_rng(0).normal(size=(2, 1000, 4))
    y, wanted = (each[:, 0] + each[:, 1] > 0 for each in (x, new))
    clean = neurogate.train((x, y)).run((new, wanted)).accuracy
    x[::every, 0] = wild
    assert neurogate.train((x, y)).run((new, wanted)).accuracy >= clean - 0.01 > 0.95


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_targets_unrelated_to_the_inputs_give_a_design_and_its_poor_quality(task):
    rng = np.random.default_rng(0)
    design = neurogate.train((rng.normal(size=(600, 6)), rng.integers(3, size=600)), task=task)
    assert design.report["accuracy"] < 0.5


def test_the_limit_on_weights_holds_for_the_default_size_too():
    with pytest.raises(neurogate.InputError, match="the limit is"):
        neurogate.train((np.eye(4, 300_000), [0, 1, 0, 1]))
