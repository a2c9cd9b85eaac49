import pytest

from neurogate.boards.board import find_board
from neurogate.common.errors import DoesNotFit
from neurogate.golden.hopfield import Hopfield
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Constraints
from neurogate.plan.target import PORTABLE
from tests.hopfields import random_hopfield

ULX3S, ICEBREAKER = find_board("ulx3s-85f").target, find_board("icebreaker").target


def test_800_ternary_neurons_take_a_row_per_clock_on_the_ulx3s():
    plan = make_plan(random_hopfield(800, 2, density=0.06), ULX3S)
    assert (plan.shape.lanes, plan.shape.row_cycles) == (800, 1)
    assert not ULX3S.shortfall(plan.resources)


def test_a_smaller_network_finds_the_same_hardware():
    built = make_plan(random_hopfield(256, 5), ICEBREAKER)
    other = make_plan(random_hopfield(50, 3), ICEBREAKER, Constraints(settings=built.settings))
    assert other.hardware_id == built.hardware_id
    assert other.contents_id != built.contents_id
    assert (other.sample.beats, other.result.beats) == (built.sample.beats, built.result.beats)


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        (random_hopfield(20), (4, 4, 4, 3, 32, 0), "up to 16 neurons"),
        (random_hopfield(8, 4), (4, 4, 4, 3, 32, 0), "3-bit weights"),
        (Hopfield.of([[0] * 4] * 4, 4), (4, 1, 1, 2, 5, 0), "thresholds within ±1"),
        (random_hopfield(8), (4, 4, 0, 3, 32, 0), "no Hopfield engine"),
        (random_hopfield(8), (8, 1), "no Hopfield engine"),
    ],
)
def test_hardware_that_is_too_small_is_refused(model, settings, cause):
    with pytest.raises(DoesNotFit, match=cause):
        make_plan(model, PORTABLE, Constraints(settings=settings))


def test_a_refusal_says_what_would_fit():
    with pytest.raises(DoesNotFit, match=r"\d+ neurons would, and \d+-bit weights") as refusal:
        make_plan(random_hopfield(400, 12), ICEBREAKER)
    neurons = int(str(refusal.value).split("; ")[1].split()[0])
    assert make_plan(random_hopfield(neurons, 12), ICEBREAKER).shape.size >= neurons
