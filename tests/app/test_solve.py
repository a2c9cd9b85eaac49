import itertools
import subprocess
import sys
import unittest
from pathlib import Path

import dimod
import dimod.testing
import numpy as np
import pytest

import neurogate
from neurogate.frontend.problems import Problem
from neurogate.sampler import HopfieldSampler
from tests.hopfields import OPTIMA as PUBLISHED

OPTIMA = PUBLISHED | {
    "qubo/smallestTest.qubo": -2.5,
    "maxcut/chesapeake.mtx": 126,
    "maxcut/G1.txt": 11624,
}


@pytest.fixture
def ring(tmp_path):
    path = tmp_path / "ring.txt"
    path.write_text("5 5\n1 2 1\n2 3 1\n3 4 1\n4 5 1\n5 1 1\n")
    return path


@pytest.mark.parametrize("name", OPTIMA)
def test_the_defaults_reach_the_best_known_value(cli, shared_data, name):
    assert cli("solve", shared_data / name, "--json").json["value"] == pytest.approx(OPTIMA[name])


def test_a_triangle_with_a_diagonal_is_solved_only_as_told(cli, shared_data):
    path = shared_data / "qubo/bqp50-1.sparse"
    refused = cli("solve", path)
    assert refused.status == 2 and "--as qubo-min" in refused.err
    assert cli("solve", path, "--as", "qubo-min", "--json").json["value"] == -2098
    assert neurogate.solve(path, as_="qubo-max").value == 5176


def test_a_dimacs_graph_is_cut(cli, tmp_path):
    """Mycielski's graph of 11 nodes: a ring of five, a shadow of each, and a hub."""
    edges = [(i + 1, (i + 1) % 5 + 1) for i in range(5)] + [(i + 6, 11) for i in range(5)]
    edges += [(i + 6, (i + step) % 5 + 1) for i in range(5) for step in (1, 4)]
    (tmp_path / "graph.col").write_text(
        "p edge 11 20\n" + "".join(f"e {i} {j}\n" for i, j in edges)
    )
    assert cli("solve", tmp_path / "graph.col", "--json").json["value"] == 16


def test_the_time_to_load_a_board_is_that_of_the_bytes_on_its_link(cli, shared_data):
    options = "solve", shared_data / "maxcut/G1.txt", "--reads", 1, "--sweeps", 1, "--json"
    assert cli(*options).json["load_seconds"] is None
    # 800 rows, padded to 1,024 weights of 2 bits; a byte is 10 bits at 3 Mbaud.
    bare = 800 * 256 * 10 / 3e6
    assert bare < cli(*options, "--board", "ulx3s-85f").json["load_seconds"] < 1.15 * bare


def test_hardware_gives_the_same_reads_and_cycles(cli, ring, tmp_path):
    options = "solve", ring, "--reads", 2, "--sweeps", 5, "--seed", 7, "--json"
    golden = cli(*options, "-o", tmp_path / "ring.ng", "--picture", tmp_path / "ring.png").json
    assert cli(*options, "--on", "amaranth").json == golden
    assert (golden["value"], len(golden["values"])) == (4, 2)
    assert np.count_nonzero(np.diff(golden["state"], append=golden["state"][0])) == 4
    assert neurogate.load(tmp_path / "ring.ng").model.schedule.sweeps == 5
    assert (tmp_path / "ring.png").read_bytes().startswith(b"\x89PNG")


def test_answers_are_scored_on_the_problem_not_its_rounding():
    matrix = np.random.default_rng(0).normal(size=(10, 10))
    solution = neurogate.solve(Problem.qubo(matrix), bits=3, reads=10)
    assert solution.values == pytest.approx([state @ matrix @ state for state in solution.states])
    assert solution.value == solution.values.min()


@pytest.mark.parametrize("spread", [0, 3])
def test_real_weights_of_many_sizes_reach_the_optimum(spread):
    rng = np.random.default_rng(spread)
    problem = Problem.qubo(rng.normal(size=(12, 12)) * 10 ** rng.uniform(0, spread, (12, 12)))
    optimum = problem.values(np.array(list(itertools.product((0, 1), repeat=12)))).min()
    assert neurogate.solve(problem).value == pytest.approx(optimum)


def test_best_only_returns_the_best_of_the_reads():
    upper = np.triu(np.random.default_rng(0).integers(-9, 9, (60, 60)))
    options = {"reads": 12, "sweeps": 3, "starts": np.ones(60)}
    each = neurogate.solve(Problem.maxcut(upper + upper.T), **options)
    best = neurogate.solve(Problem.maxcut(upper + upper.T), best_only=True, **options)
    assert each.values.min() < each.value
    assert best.values.tolist() == [each.value]


@pytest.mark.parametrize(
    "option",
    [("--reads", 0), ("--sweeps", -1), ("--bits", 40), ("--temperatures", 1, 2), ("--on", "x")],
)
def test_bad_options_are_refused(cli, ring, option):
    done = cli("solve", ring, *option)
    assert done.status == 2 and "error:" in done.err


@dimod.testing.load_sampler_bqm_tests(HopfieldSampler)
class TestDimodsOwnChecks(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(HopfieldSampler())


def test_the_sampler_keeps_labels_and_finds_the_ground_state():
    bqm = dimod.generators.gnp_random_bqm(
        ["z", 3, ("a", 1), *"bcdefg"], 0.8, "SPIN", random_state=1
    )
    samples = HopfieldSampler().sample(bqm, num_reads=20, seed=1)
    dimod.testing.assert_sampleset_energies(samples, bqm)
    assert len(samples) == 20
    assert samples.first.energy == pytest.approx(dimod.ExactSolver().sample(bqm).first.energy)


def test_the_sampler_starts_from_initial_states():
    couplings = {("b", "a"): -1, ("c", "d"): -1}
    start = {"d": 1, "c": 1, "a": -1, "b": -1}
    samples = HopfieldSampler().sample_ising({}, couplings, initial_states=start, num_sweeps=0)
    assert samples.first.sample == start


def test_the_example_finds_the_shortest_tour(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "salesman.py"
    command = [sys.executable, example, "--cities", "7", "-o", tmp_path / "tour.png"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[-2].split()[-1] == lines[-1].split()[-1]
    assert (tmp_path / "tour.png").exists()
