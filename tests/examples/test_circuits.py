from pathlib import Path

import numpy as np
import pytest

import neurogate
from examples import continuous_hopfield

FOLDER = Path(__file__).parents[2] / "examples" / "circuits"
CORNERS = [[0, 0], [0, 1], [1, 0], [1, 1]]


def run(name, rows):
    """On the golden model; the hardware must agree on the first steps."""
    design, rows = neurogate.import_model(FOLDER / f"{name}.toml"), np.array(rows, float)
    found = design.run(rows)
    assert np.array_equal(design.run(rows[:12], on="amaranth", mhz=0).outputs, found.outputs[:12])
    return found


@pytest.mark.parametrize("name", ["xor_skip", "xor_product"])
def test_xor(name):
    assert run(name, CORNERS).outputs[:, 0].tolist() == [0, 1, 1, 0]


def test_a_self_loop_remembers():
    rows = [[0, 0], [1, 0], [0, 0], [0, 0], [0, 1], [0, 0]]
    assert run("latch", rows).outputs[:, 0].tolist() == [0, 1, 1, 1, 0, 0]


def test_output_feedback_oscillates_once_a_second():
    found = run("oscillator", [[0.5]] * 600)
    assert found.remarks["behaviour"] == "oscillates"
    assert found.remarks["period"] == pytest.approx(100, abs=1)
    assert np.ptp(found.outputs[-100:]) == pytest.approx(1, abs=0.01)


def test_a_fully_interconnected_layer_settles_at_the_solution():
    found = run("solver", [[1, -0.5, 0.25]] * 300)
    solution = np.linalg.solve([[2, 1, 0.5], [1, 3, -1], [0.5, -1, 2]], [1, -0.5, 0.25])
    assert found.remarks["behaviour"] == "settled"
    assert found.outputs[-1] == pytest.approx(solution, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "left"), [("winner", [0, 0.81, 0, 0]), ("group_winners", [0, 0.81, 0.4, 0])]
)
def test_lateral_inhibition_leaves_the_largest(name, left):
    found = run(name, [[0.8, 0.81, 0.4, 0.3]] * 150)
    assert found.remarks["behaviour"] == "settled"
    assert found.outputs[-1] == pytest.approx(left, abs=1e-3)


def test_stochastic_neurons_fire_independently_with_sigmoid_chance():
    fired = run("stochastic", [[1.0]] * 8000).outputs
    assert fired.mean(axis=0) == pytest.approx(1 / (1 + np.exp([-1, 0.5])), abs=0.02)
    assert abs(np.corrcoef(fired.T)[0, 1]) < 0.04
    assert abs(np.corrcoef(fired[1:, 0], fired[:-1, 0])[0, 1]) < 0.04


def test_the_continuous_hopfield_network_recalls_as_its_energy_falls(tmp_path):
    found = continuous_hopfield.recall()
    energy = continuous_hopfield.energy(found.outputs[continuous_hopfield.CUE_STEPS :])
    assert found.remarks["behaviour"] == "settled"
    assert found.outputs[-1].round().tolist() == continuous_hopfield.PATTERNS[0].tolist()
    assert np.diff(energy).max() < 1e-5
    assert energy[-1] < energy[0] - 1
    continuous_hopfield.main(tmp_path / "energy.png")
    assert (tmp_path / "energy.png").stat().st_size


def test_a_circuit_steps_and_resets_on_a_virtual_board():
    design, seen = neurogate.import_model(FOLDER / "oscillator.toml"), {}
    for on in ("golden", "virtual"):
        with design.open(on=on, board="icebreaker") as chip:
            seen[on] = [chip.step(0.5, reset=step == 5).item() for step in range(10)]
    assert seen["virtual"] == seen["golden"]
    assert seen["virtual"][:5] == seen["virtual"][5:] == sorted(set(seen["virtual"]))
