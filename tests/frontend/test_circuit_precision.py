import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import neurogate
from neurogate.common.errors import CheckFailed
from neurogate.golden.activations import Activation
from neurogate.golden.nodes import Product

RNG = np.random.default_rng(1)
DRIVE = np.concatenate([np.ones(1200), RNG.uniform(-1, 1, 300), np.zeros(2000)])


def circuit(*layers, step=0.01, range=(-1, 1), **options):
    layers = [{"size": 1, **layer} for layer in layers]
    return neurogate.circuit(step=step, input={"size": 1, "range": range}, layers=layers, **options)


def respond(design, values, **options):
    return design.run(np.reshape(values, (-1, 1)), **options).outputs[:, 0]


def direct_form(numerator, denominator, room=3, **options):
    """The states are scaled to lie within ±1, with `room` to spare."""
    a, b, c, d = signal.tf2ss(numerator, denominator)
    reach = room * np.abs(signal.lfilter([1], denominator, DRIVE)).max()
    y = {"name": "y", "weights": {"x": c * reach, "input": d}}
    x = {"name": "x", "size": len(a), "range": [-1, 1], "weights": {"x": a, "input": b / reach}}
    return circuit(y, x, output=["y"], **options)


@pytest.mark.filterwarnings("ignore::scipy.signal.BadCoefficients")
@pytest.mark.parametrize(
    "transfer",
    [
        signal.butter(4, 0.02),
        signal.butter(2, 0.002),
        signal.butter(8, 0.02),
        signal.butter(4, 0.01, "high"),
        signal.cheby1(6, 1, 0.05),
        signal.butter(2, [0.05, 0.06], "band"),
        signal.iirpeak(0.1, 20),
    ],
)
def test_a_filter_in_direct_form_follows_scipy(transfer):
    design, wanted = direct_form(*transfer), signal.lfilter(*transfer, DRIVE)
    assert np.abs(respond(design, DRIVE) - wanted).max() < 0.001 * np.abs(wanted).max()
    assert 0 < design.report["rms_error"] < design.report["error"] < 0.001
    assert "unstable_layers" not in design.report


def test_an_analogue_filter_whose_states_differ_in_size_follows():
    a, b, c, d = signal.tf2ss(*signal.butter(4, 60, analog=True))
    x = {"name": "x", "size": 4, "dynamics": "integrator", "range": [-1, 1]}
    y = {"name": "y", "range": [-2, 2], "weights": {"x": c}}
    design = circuit(y, x | {"weights": {"input": b, "x": a}}, step=0.001, output=["y"])
    wanted = signal.dlsim((np.eye(4) + 0.001 * a, 0.001 * b, c, d, 1), DRIVE)[1][:, 0]
    assert np.abs(respond(design, DRIVE) - wanted).max() < 0.001


def test_a_sum_in_parts_is_exact_in_hardware():
    design = direct_form(*signal.butter(4, 0.02), room=100)
    assert "x (part 1)" in [layer["name"] for layer in design.model.describe()]
    drive = np.concatenate([np.ones(20), RNG.uniform(-1, 1, 20)])
    assert np.array_equal(respond(design, drive, on="amaranth", mhz=0), respond(design, drive))


def test_a_lag_of_a_million_steps_holds_and_is_exact_in_hardware():
    lag = {"dynamics": {"kind": "lag", "time": 1}, "weights": {"input": [[1]]}}
    idle = [{"name": f"idle{k}"} for k in range(30)]  # they shorten the trial
    design = circuit(*idle, lag | {"activation": "relu"}, step=1e-6)
    found = respond(design, np.ones(500))
    assert found[-1] == pytest.approx(-np.expm1(-500e-6), rel=0.002)
    assert np.array_equal(respond(design, np.ones(10), on="amaranth", mhz=0), found[:10])


def test_an_oscillator_keeps_its_phase():
    turn = np.exp(0.3j)
    weights = {"input": [[1], [0]], "x": [[turn.real, -turn.imag], [turn.imag, turn.real]]}
    design = circuit({"name": "x", "size": 2, "range": [-1, 1], "weights": weights})
    steps = np.arange(16_000)
    assert np.abs(respond(design, 0.9 * (steps == 0)) - 0.9 * np.cos(0.3 * steps)).max() < 0.001


def test_what_a_table_cannot_give_fails_with_the_cause(tmp_path, cli):
    (tmp_path / "net.toml").write_text(
        '[input]\nsize = 1\nrange = [-1, 1]\n[[layer]]\nname = "t"\nsize = 2\nactivation = "tanh"\n'
        'weights.input = [[1], [1.001]]\n[[layer]]\nname = "y"\nsize = 1\nrange = [-1, 1]\n'
        "weights.t = [[1000, -1000]]\n"
    )
    done = cli("import", tmp_path / "net.toml", "-o", tmp_path / "net.ng")
    assert done.status == 1 and "layer 'y' stays" in done.err and "'t' is a table" in done.err
    assert not (tmp_path / "net.ng").exists()


def test_an_error_too_slow_for_the_trial_still_fails():
    leak = {"name": "a", "activation": "tanh", "dynamics": {"kind": "lag", "time": 100}}
    idle = [{"name": f"idle{k}"} for k in range(30)]
    with pytest.raises(CheckFailed, match="'a' is a table"):
        circuit(*idle, leak | {"bias": [0.001], "weights": {"input": [[1]], "a": [[0.999]]}})


@pytest.mark.filterwarnings("ignore::scipy.signal.BadCoefficients")
def test_a_filter_that_floating_point_barely_holds_fails():
    with pytest.raises(CheckFailed, match="second-order sections"):
        direct_form(*signal.butter(14, 0.05))


@pytest.mark.parametrize("gain", [1e4, 1e8])
def test_a_high_gain_is_right_on_tiny_inputs(gain):
    design, x = circuit({"range": [-1, 1], "weights": {"input": [[gain]]}}), np.linspace(-1, 1, 9)
    assert np.abs(respond(design, 0.9 * x / gain) - 0.9 * x).max() < 0.001


def test_chaos_is_judged_step_by_step():
    square = {"of": ["x", "x"], "weights": [-3.9]}
    layer = {"name": "x", "range": [0, 1], "weights": {"input": [[0.01]], "x": [[3.9]]}}
    design = circuit(layer | {"products": [square]}, range=(0, 1))
    assert design.report["unstable_layers"] == ["x"]
    x = respond(design, np.ones(200))
    assert np.ptp(x[100:]) > 0.8
    assert np.abs(x[1:] - 3.9 * x[:-1] * (1 - x[:-1]) - 0.01).max() < 0.001


def test_a_threshold_in_a_loop_is_judged_by_its_state():
    total = {"name": "total", "dynamics": "integrator", "range": [-4, 4]}
    bit = {"name": "bit", "activation": "bipolar", "weights": {"total": [[1]]}}
    design = circuit(total | {"weights": {"input": [[1]], "bit": [[-1]]}}, bit, step=1)
    assert 0 < design.report["error"] < 0.001
    assert respond(design, np.full(2000, 0.3)).mean() == pytest.approx(0.3, abs=0.001)


def test_fewer_bits_allow_more_error():
    coarse = circuit({"weights": {"input": [[0.7]]}}, bits=6)
    assert 0.001 < coarse.report["error"] < coarse.report["tolerance"] == 1 / 16
    assert coarse.model.input.format.bits <= 9


def test_a_range_far_from_zero_has_all_its_steps(tmp_path):
    design = circuit({"weights": {"input": [[1]]}, "bias": [-101000]}, range=(101000, 101010))
    design.save(tmp_path / "a.ng")
    x = np.linspace(0, 10, 2**14 + 1)
    found = respond(neurogate.load(tmp_path / "a.ng"), 101000 + x)
    assert len(set(found)) == len(x) and np.abs(found - x).max() < 0.001
    assert design.model.input.format.bits <= 16


@settings(max_examples=25)
@given(
    low=st.sampled_from([-3e9, -273.15, 0.5, 101000.3, 1.7e9]),
    width=st.sampled_from([0.1, 10, 3000]),
    gain=st.sampled_from([-0.3, 1, 7]),
    alpha=st.sampled_from([1, -2.5]),
    bias=st.sampled_from([0, 5e6]),
)
def test_offsets_pass_through_layers(low, width, gain, alpha, bias):
    first = {"name": "a", "weights": {"input": [[gain]]}, "bias": [bias]}
    first["activation"] = {"kind": "linear", "alpha": alpha}
    design = circuit(first, {"weights": {"a": [[1]], "input": [[0.5]]}}, range=(low, low + width))
    x = np.linspace(low, low + width, 50)
    run, wanted = design.run(x[:, np.newaxis]), alpha * (gain * x + bias) + 0.5 * x
    assert np.abs(run.outputs[:, 0] - wanted).max() < 0.001 * np.ptp(wanted)
    assert run.saturated == 0 and design.model.output.format.bits <= 20


@pytest.mark.parametrize("on", ["golden", "amaranth"])
def test_a_state_at_its_limit_is_counted(on):
    layer = {"dynamics": "integrator", "range": [-0.6, 0.6], "weights": {"input": [[1]]}}
    design, counts = circuit(layer, step=0.25), []
    with design.open(on=on, mhz=0) as chip:
        for step in range(8):
            chip.step(1, reset=step == 4)
            counts.append(chip.saturated)
        chip.saturated = 0
        chip.step(100)
        assert (counts, chip.saturated) == ([0, 0, 1, 2, 2, 2, 3, 4], 2)
    facts = design.run(np.ones((5, 1)), on=on, mhz=0).facts()
    assert facts["saturated"] == facts["saturated_inside"] == 3


@pytest.mark.parametrize("kind", ["linear", "relu", "saturating", "tanh", "threshold"])
@pytest.mark.parametrize(("weight", "bias"), [(1, 0), (-1, 1), (0.7, 0.2), (-3, 0)])
def test_past_a_sums_worst_case_an_output_is_right_or_counted(kind, weight, bias):
    layer = {"weights": {"input": [[weight]]}, "bias": [bias], "activation": kind}
    design = circuit(layer, range=(0, 1))
    for x in (1.1, 1.4, 1.9):
        run, wanted = design.run([[x]]), Activation(kind)(np.array(weight * x + bias))
        assert run.facts().get("saturated") or abs(run.outputs[0, 0] - wanted) < 0.001


def test_the_parts_of_a_sum_share_its_products():
    square = {"of": ["input", "input"], "weights": [np.pi / 4]}
    layer = {"name": "y", "weights": {"input": [[np.e / 4]]}, "products": [square]}
    design = circuit(layer | {"range": [-2, 2]}, {"range": [-1, 1], "weights": {"y": [[1e5]]}})
    assert design.model.describe()[0]["name"] == "y (part 1)"
    assert sum(isinstance(node, Product) for node in design.model.nodes) == 1
    x = np.linspace(-1e-5, 1e-5, 9)
    assert np.abs(respond(design, x) - 1e5 * (np.e * x + np.pi * x * x) / 4).max() < 0.001
    assert not design.model.has_remarks
