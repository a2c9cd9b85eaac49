import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits

import neurogate
from neurogate.boards.chip import Chip
from neurogate.common.errors import CheckFailed
from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.faults.memory import MemorySubject
from neurogate.frontend.faults.network import NetworkSubject
from neurogate.frontend.faults.subject import Fault, flip_bits
from neurogate.golden.formats import Format
from tests.networks import random_network

rng = np.random.default_rng(0)
NETWORK = random_network((4, 5, 4, 3), activations=("relu", "tanh"), gains=True, classifier=True)
X = rng.integers(-128, 128, (200, 4))
PATTERNS = rng.choice([-1, 1], (4, 32))


def test_flipped_bits_are_twos_complement():
    assert flip_bits(np.array([[5, -8]]), 4, np.array([0, 3, 7])).tolist() == [[-4, 0]]


@given(st.integers(2, 16), st.integers(0, 999))
def test_a_second_flip_undoes_the_first(bits, seed):
    rng, format = np.random.default_rng(seed), Format(bits)
    weights, sites = (
        rng.integers(format.low, format.high + 1, (3, 2)),
        rng.permutation(6 * bits)[:5],
    )
    flipped = flip_bits(weights, bits, sites)
    assert format.holds(flipped)
    assert np.bitwise_count((flipped ^ weights) % 2**bits).sum() == 5
    assert np.array_equal(flip_bits(flipped, bits, sites), weights)


def test_the_quick_single_deaths_are_those_of_the_damaged_design():
    subject = NetworkSubject(NETWORK, Dataset(X))
    quick = [neuron.quality for neuron in subject.single_deaths()]
    assert quick == [subject.quality(Fault.NEURONS, np.array([site])) for site in range(9)]
    assert subject.measure == "agreement" and min(quick) < 1


def test_the_neuron_that_matters_is_named():
    layers = [np.eye(4), np.array([[0.1], [0.1], [5], [0.1]])]
    report = neurogate.import_model(layers, X).faults(X, on="golden", trials=2)
    assert (report.critical[0].layer, report.critical[0].index) == ("layer 1", 2)


def test_a_memory_is_damaged_in_both_directions():
    memory = neurogate.store(PATTERNS).model
    subject = MemorySubject(memory, Dataset(PATTERNS))
    cut = subject.damaged(Fault.CONNECTIONS, np.arange(7))
    assert np.count_nonzero(cut.weights != memory.weights) == 14
    assert subject.quality(Fault.NEURONS, np.array([3])) == 1


def test_a_memory_campaign_is_replayed():
    report = neurogate.store(PATTERNS).faults(PATTERNS, trials=5)
    assert (report.measure, report.undamaged) == ("recall", 1) and report.replayed >= 6
    assert report.loss(Fault.BITS, 0.1) > report.loss(Fault.CONNECTIONS, 0.02) == 0


def test_the_command_replays_plots_and_repeats(cli, tmp_path):
    neurogate.Design(NETWORK).save(tmp_path / "a.ng")
    np.save(tmp_path / "x.npy", X)
    arguments = "faults", tmp_path / "a.ng", tmp_path / "x.npy", "--trials", 3
    first = cli(*arguments, "--json", "-o", tmp_path / "f.svg").json
    assert first["replayed"] >= 6 and "flipped weight bits" in (tmp_path / "f.svg").read_text()
    assert cli(*arguments, "--json", "--on", "golden").json["curves"] == first["curves"]
    assert (
        cli(*arguments, "--json", "--on", "golden", "--seed", 1).json["curves"] != first["curves"]
    )
    assert "most critical" in cli(*arguments, "--on", "golden").out


def test_a_replay_that_misses_the_damage_fails(monkeypatch):
    load, loads = Chip.load, iter([True])
    monkeypatch.setattr(Chip, "load", lambda chip: next(loads, False) and load(chip))
    with pytest.raises(CheckFailed, match="differ from the golden"):
        neurogate.Design(NETWORK).faults(X, trials=1)


def test_robust_training_halves_the_loss_from_dead_neurons():
    x, y = load_digits(return_X_y=True)
    training, test = (x[::2], y[::2]), (x[1::2], y[1::2])
    plain, robust = (
        neurogate.train(training, test=test, robust=robust).faults(test, on="golden", trials=50)
        for robust in (False, True)
    )
    assert robust.loss(Fault.NEURONS, 0.1) <= plain.loss(Fault.NEURONS, 0.1) / 2
    assert robust.undamaged >= plain.undamaged - 0.015
