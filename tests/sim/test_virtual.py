"""Real engines behind the link."""

import numpy as np
import pytest

from neurogate import Design, InputError
from neurogate.boards import host
from neurogate.boards.board import BOARDS
from neurogate.boards.link.session import LinkError
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Constraints
from neurogate.sim.verify import verify_chip
from neurogate.sim.virtual import virtual_chip
from tests.boards.faults import Borrowed, Noisy
from tests.export.designs import controller, learner, memory
from tests.networks import random_network

SIZES = (9, 6, 3)


@pytest.fixture(scope="module")
def wire():
    """A board that was built with options that nobody repeats."""
    board = BOARDS["ulx3s-12f"]
    plan = make_plan(random_network(SIZES), board.target, Constraints("folded", lanes=3))
    with virtual_chip(plan, board) as chip:
        yield Borrowed(chip.port.session.wire)


def test_new_weights_run_with_no_rebuild_and_no_options(wire):
    for seed in (0, 1, 2):
        chip = host.attach(wire, random_network(SIZES, seed=seed))
        assert (chip.plan.engine, chip.plan.target.name) == ("folded", "ulx3s-12f")
        assert verify_chip(chip, budget_cycles=500).mismatches == 0


@pytest.mark.parametrize(
    ("model", "constraints"),
    [
        (random_network((9, 7, 3)), None),
        (random_network(SIZES), Constraints(lanes=1)),
        (random_network(SIZES), Constraints("unrolled")),
        (memory().model, None),
    ],
)
def test_another_design_is_named(wire, model, constraints):
    with pytest.raises(LinkError, match=r"another design \(folded engine, built for ulx3s-12f\)"):
        host.attach(wire, model, None, constraints)


def test_state_lasts_from_step_to_step_and_not_from_host_to_host():
    design, inputs = controller(), np.linspace(1, -1, 20)
    with design.open() as chip:
        expected = [chip.step([x]) for x in inputs]
    with virtual_chip(make_plan(design.model)) as first:
        wire = Borrowed(first.port.session.wire)
        for _ in range(2):
            chip = host.attach(wire, design.model)
            codes = [chip.compute(design.model.encode(np.array([[x]]))[0]).codes for x in inputs]
            assert np.array_equal(design.model.answers(np.concatenate(codes)).outputs, expected)


def test_each_learning_step_counts_once_on_a_noisy_line():
    model = learner().model
    with virtual_chip(make_plan(model, constraints=Constraints(lanes=1))) as first:
        noisy = Noisy(first.port.session.wire, np.random.default_rng(0), 150, fatal_share=0)
        for _ in range(2):
            chip = host.attach(noisy, model)
            assert verify_chip(chip, budget_cycles=10_000).mismatches == 0
            assert chip.port.session.retries > 5


def test_the_command_line_reaches_the_virtual_board(cli, tmp_path):
    controller().save(tmp_path / "net.ng")
    done = cli("verify", tmp_path / "net.ng", "--on", "virtual", "--json")
    assert (done.status, done.json["mismatches"]) == (0, 0)


def test_weights_in_spram_come_from_the_flash():
    board = BOARDS["icebreaker"]
    plan = make_plan(random_network((200, 70, 2)), board.target, Constraints("folded", lanes=4))
    assert any(region.volatile for region in plan.regions)
    with virtual_chip(plan, board) as chip:
        assert verify_chip(chip, budget_cycles=1).mismatches == 0


def test_without_a_compiler_the_error_says_how_to_get_one(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(InputError, match=r"install a C\+\+ compiler"):
        Design(random_network()).verify(on="virtual")
