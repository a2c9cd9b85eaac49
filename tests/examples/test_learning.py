import pytest

from examples import adaptive_control, identify_plant, learning_rules, recovery


def test_the_perceptron_learns_and_but_reports_that_it_cannot_learn_xor(caplog):
    assert learning_rules.perceptron(learning_rules.AND, "sim") is True
    assert learning_rules.perceptron(learning_rules.XOR, "sim") is False
    assert "linearly separable" in caplog.text


def test_back_propagation_learns_xor():
    assert learning_rules.xor_by_backprop("sim") == [0, 1, 1, 0]


def test_lms_identifies_a_filter():
    assert learning_rules.filter_by_lms("golden") == pytest.approx(learning_rules.TAPS, abs=0.005)


def test_the_competitive_layer_gives_each_cluster_its_own_unit():
    winners = learning_rules.clusters_by_competition("sim")
    assert sorted(map(sorted, winners)) == [[0], [1], [2]]


def test_hebb_with_decay_finds_the_first_principal_component():
    found = learning_rules.component_by_hebb("golden")
    assert abs(found @ learning_rules.DIRECTION) == pytest.approx(1, abs=0.005)
    assert found @ found == pytest.approx(1, abs=0.01)


def test_learning_on_the_chip_identifies_a_nonlinear_plant(tmp_path):
    before, after = identify_plant.main(tmp_path / "plant.png")
    assert after < 0.1 < 0.8 < before
    assert (tmp_path / "plant.png").stat().st_size


def test_learning_cuts_the_tracking_error_to_under_a_third(tmp_path):
    frozen, learning = adaptive_control.main(tmp_path / "adaptive.png")
    assert learning < frozen / 3
    assert (tmp_path / "adaptive.png").stat().st_size


def test_learning_recovers_from_dead_neurons(tmp_path):
    whole, damaged, *_, recovered = recovery.main(tmp_path / "recovery.png")
    assert damaged < whole - 0.1
    assert recovered > whole - 0.03
