import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurogate.frontend.circuits.description import describe_circuit
from neurogate.golden import storage
from neurogate.golden.activations import ACTIVATIONS, Activation
from neurogate.golden.behaviour import behaviour
from neurogate.golden.design import Flag
from neurogate.golden.noise import xorshift


def neuron(step=0.01, **layer):
    layer = {"name": "a", "size": 1, "range": [-2, 2], "weights": {"input": [[1]]}} | layer
    inputs = {"size": 1, "range": [-1, 1]}
    return describe_circuit({"step": step, "input": inputs, "layer": [layer]})[0]


def respond(circuit, values):
    codes, _ = circuit.encode(np.reshape(values, (len(values), -1)).astype(float))
    return circuit.answers(circuit.start().compute(codes).codes).outputs


def in_floating_point(layers, inputs, step):
    """The equations of the manual, with no formats."""
    states = {layer["name"]: np.zeros(layer["size"]) for layer in layers}
    outputs, history, rows = dict(states), {name: [] for name in states}, []
    for outputs["input"] in inputs:
        for layer in layers:
            name, dynamics = layer["name"], layer["dynamics"]
            v = layer["bias"] + sum(w @ outputs[source] for source, w in layer["weights"].items())
            history[name].append(v)
            if dynamics["kind"] == "integrator":
                v = states[name] + step * v
            elif dynamics["kind"] == "lag":
                v = v + (states[name] - v) * np.exp(-step / dynamics["time"])
            elif dynamics["kind"] == "delay":
                steps = round(dynamics["time"] / step)
                v = history[name][-1 - steps] if len(history[name]) > steps else 0 * v
            states[name] = np.clip(v, *layer["range"])
            outputs[name] = Activation(layer["activation"])(states[name])
        rows.append(outputs[layers[-1]["name"]])
    return np.array(rows)


DYNAMICS = [{"kind": "none"}, {"kind": "integrator"}]
DYNAMICS += [{"kind": "lag", "time": 0.13}, {"kind": "delay", "time": 0.07}]
CONTINUOUS = [kind for kind in ACTIVATIONS if kind not in ("threshold", "bipolar")]


@given(
    seed=st.integers(0, 1000),
    kinds=st.lists(st.tuples(st.sampled_from(DYNAMICS), st.sampled_from(CONTINUOUS)), max_size=2),
    last=st.sampled_from(DYNAMICS),
    reach=st.sampled_from([0.7, 3, 20]),
)
def test_the_error_stays_under_a_thousandth_of_the_range(seed, kinds, last, reach):
    rng, layers, source = np.random.default_rng(seed), [], "input"
    for name, (dynamics, activation) in zip("abc", [*kinds, (last, "linear")], strict=False):
        weights = {source: rng.normal(size=(2, 2)) * 2, name: rng.uniform(-0.3, 0.3, (2, 2))}
        layer = {"name": name, "size": 2, "dynamics": dynamics, "activation": activation}
        layers.append(layer | {"range": [-reach, reach], "bias": rng.normal(size=2) / 3})
        layers[-1]["weights"], source = weights, name
    inputs = rng.uniform(-1, 1, (10, 2)).repeat(20, axis=0)
    description = {"step": 0.01, "input": {"size": 2, "range": [-1, 1]}, "layer": layers}
    circuit, _ = describe_circuit(description)
    error = respond(circuit, inputs) - in_floating_point(layers, inputs, 0.01)
    assert np.abs(error).max() < 0.001 * 2 * reach


@pytest.mark.parametrize("reach", [0.3, 2, 100])
@pytest.mark.parametrize(
    "activation",
    [
        *ACTIVATIONS,
        {"kind": "gaussian", "sigma": 0.05},
        {"kind": "linear", "alpha": -2.7},
        {"kind": "saturating", "gamma": 0.2},
    ],
    ids=str,
)
def test_activations_follow_their_functions(activation, reach):
    function = Activation(*activation.values() if isinstance(activation, dict) else [activation])
    circuit = neuron(activation=activation, range=[-reach, reach], weights={"input": [[reach]]})
    x = np.concatenate([np.linspace(-1, 1, 401), np.linspace(-0.01, 0.01, 20)])
    wanted = function(reach * x)
    span = 1 if function.smooth else np.ptp(wanted)
    assert np.abs(respond(circuit, x)[:, 0] - wanted).max() < 0.001 * span


def test_a_slow_lag_reaches_its_final_value():
    outputs = respond(neuron(0.001, dynamics={"kind": "lag", "time": 2}), np.full(20_000, 0.3))
    assert outputs[1999, 0] == pytest.approx(0.3 * (1 - np.exp(-1)), abs=3e-4)
    assert outputs[-1, 0] == pytest.approx(0.3, abs=3e-4)


def test_an_integrator_saturates_and_comes_straight_back():
    circuit = neuron(0.25, dynamics="integrator", range=[-0.5, 0.75])
    assert respond(circuit, [1] * 5 + [-1] * 2)[:, 0].tolist() == [
        0.25,
        0.5,
        *[0.75] * 3,
        0.5,
        0.25,
    ]
    assert circuit.start().compute(circuit.encode(np.ones((5, 1)))[0]).saturated == 2


def test_a_delay_starts_with_zeros():
    circuit = neuron(dynamics={"kind": "delay", "time": 0.021})
    assert respond(circuit, [1, 0.5, -1, 0])[:, 0].tolist() == [0, 0, 1, 0.5]


def test_state_carries_over_until_a_sample_resets_it():
    circuit = neuron(0.25, dynamics="integrator")
    runner, ones = circuit.start(), circuit.encode(np.ones((2, 1)))[0]
    runner.compute(ones)
    outcome = runner.compute(ones, np.array([0, Flag.RESET]))
    assert circuit.answers(outcome.codes).outputs[:, 0].tolist() == [0.75, 0.25]


def test_products_of_three_are_accurate():
    x = np.linspace(-1, 1, 101)
    circuit = neuron(products=[{"of": ["input"] * 3, "weights": [-0.7]}])
    assert np.abs(respond(circuit, x)[:, 0] - (x - 0.7 * x**3)).max() < 0.001


def test_scramble_gives_the_published_sequence():
    assert xorshift(np.array([2463534242])).tolist() == [723471715]


def test_a_circuit_survives_its_file(tmp_path):
    products = [{"of": ["input", "a"], "weights": [1]}]
    circuit = neuron(stochastic=True, dynamics={"kind": "lag", "time": 0.1}, products=products)
    storage.save(tmp_path / "a.ng", circuit, {})
    x = np.linspace(-1, 1, 50)
    assert np.array_equal(respond(storage.load(tmp_path / "a.ng")[0], x), respond(circuit, x))


STEPS = np.arange(200)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        (np.minimum(STEPS, 30) * 100, {"behaviour": "settled", "settled_at": 30}),
        (STEPS % 2 * 1000, {"behaviour": "oscillates", "period": 2}),
        (1000 * np.sin(STEPS * np.pi / 10 + 0.1), {"behaviour": "oscillates", "period": 20}),
        (1000 * np.sin(STEPS) * 0.99**STEPS, {"behaviour": "still moving"}),
        (STEPS * 10, {"behaviour": "still moving"}),
    ],
)
def test_behaviour_is_told_from_the_outputs(values, verdict):
    results, spans = values.astype(np.int64)[:, np.newaxis], np.array([2**14])
    assert behaviour(np.zeros((200, 1)), results, spans) == verdict
    assert behaviour(STEPS[:, np.newaxis], results, spans) == {"behaviour": "driven"}
