"""Plans leave the placer room, and what cannot be placed or routed is given up soon."""

import sys
import threading
from collections import Counter
from dataclasses import replace

import pytest

from neurogate import CheckFailed, DoesNotFit
from neurogate.boards import bitstream, flow
from neurogate.boards.board import BOARDS
from neurogate.boards.stalls import StallWatch
from neurogate.common.programs import Background, run_program
from neurogate.golden.learning_rules import Rule
from neurogate.plan.choose import make_plan, smaller_plan
from neurogate.plan.folded import search
from neurogate.plan.plan import Constraints
from neurogate.plan.target import DspMode
from tests.boards.cores import clocks_of
from tests.graphs import random_graph
from tests.hopfields import random_hopfield
from tests.learners import random_learner
from tests.networks import random_network

BOARD, LARGE = BOARDS["icebreaker"], BOARDS["ulx3s-85f"]
ROUTER1 = "Info: {:10} |     2142       7224 |  369   629 | {:9}|       0.34       2.28|"


@pytest.mark.parametrize("sizes", [(64, 24, 10), (16, 16, 8, 3), (100, 12, 4)])
def test_a_default_plan_leaves_room_and_max_need_not(sizes):
    model = random_learner(Rule.BACKPROP, sizes, ("tanh",) * (len(sizes) - 2) + ("sigmoid",))
    default, most = (
        make_plan(model, BOARD.target, Constraints(lanes=each)) for each in (None, "max")
    )
    share = BOARD.target.logic_share
    assert share(default.resources) <= 0.85 < share(most.resources)


def test_a_default_program_engine_stays_small_and_max_need_not(monkeypatch):
    monkeypatch.setattr(search, "_QUICK_CELLS", 4000)
    graph, target = random_graph(0, ["convolution", "loop", "state"], bits=16), LARGE.target
    default, most = (
        make_plan(graph, target, Constraints("folded", each)).resources for each in (None, "max")
    )
    assert default.lut + default.ff <= 4000 < most.lut + most.ff


def test_operands_too_wide_for_the_dsps_are_taken_in_digits():
    target = replace(LARGE.target, dsp_modes=(DspMode(12, 1),))
    graph = random_graph(0, ["convolution", "loop", "state"], bits=12)
    first, *rest = graph.nodes
    shifted = replace(first, terms=tuple(replace(term, shift=3) for term in first.terms))
    plan = make_plan(replace(graph, nodes=(shifted, *rest)), target, Constraints("folded"))
    assert plan.resources.dsp >= plan.lanes


@pytest.mark.parametrize(
    ("model", "constraints", "expected"),
    [
        (random_network((64, 32, 10)), Constraints(), [16, 11, 8, 6, 5, 4, 3, 2, 1]),
        (random_network((64, 32, 10)), Constraints(lanes=8), [8]),
        (random_network((3, 2), bits=3), Constraints(), [None, 6, 4, 2, 1]),
        (random_network((3, 2), bits=3), Constraints("unrolled"), [None]),
        (random_hopfield(40), Constraints(lanes="max"), [8, 4]),
    ],
)
def test_smaller_plans_follow_unless_the_user_chose(model, constraints, expected):
    plan, lanes = make_plan(model, BOARD.target, constraints), []
    while plan:
        lanes.append(plan.lanes)
        assert (
            make_plan(model, BOARD.target, Constraints(plan.engine, plan.lanes)).settings
            == plan.settings
        )
        plan = smaller_plan(plan, constraints)
    assert lanes == expected


def test_the_placer_gets_seconds_and_two_seeds(monkeypatch, tmp_path):
    divisors = []

    def nextpnr(tool, arguments, folder, watch):
        divisors.append(arguments[arguments.index("--placer-heap-cell-placement-timeout") + 1])
        raise CheckFailed("Unable to find legal placement for cell")

    monkeypatch.setattr(flow, "run_tool", nextpnr)
    netlist = flow.Netlist(tmp_path, Counter(SB_LUT4=2500, SB_DFF=3900), 100)
    with pytest.raises(DoesNotFit, match=r"fewer --lanes.*legal placement"):
        bitstream.best_placement(netlist, BOARD, clocks_of(BOARD), 1)
    assert divisors == ["100", "100"]


@pytest.mark.parametrize(("crowded", "first"), [(False, "static"), (True, "heap")])
def test_a_placement_that_never_settles_goes_to_the_other_placer(
    monkeypatch, tmp_path, crowded, first
):
    placers = []

    def nextpnr(tool, arguments, folder, watch):
        placers.append(arguments[arguments.index("--placer") + 1])
        for iteration in range(2000):
            watch(f"Info: iter={iteration} steplen=1.129001 a=2560.482910")

    monkeypatch.setattr(flow, "run_tool", nextpnr)
    netlist = flow.Netlist(tmp_path, Counter(), 100, crowded=crowded)
    with pytest.raises(flow.Unplaceable, match="placing has stalled"):
        bitstream.best_placement(netlist, BOARD, clocks_of(BOARD), 1)
    assert placers == [first, "heap"]


def test_a_legaliser_or_router_that_falls_silent_is_ended():
    watch, line = StallWatch(cells=0), "Info: Strict legalising 3501 cells..."
    assert (
        watch(ROUTER1.format(223_000, 288))
        and watch(line)
        and not watch("Info: HPWL after legalise: 25006.000000")
    )
    placer = f"import time; print({line!r}, flush=True); time.sleep(100)"
    status, output = run_program(
        [sys.executable, "-c", placer], watch=lambda said: 0.1 * bool(watch(said))
    )
    assert status and "KeyboardInterrupt" in output


def test_slow_routing_goes_on_while_it_gains():
    watch = StallWatch(cells=0)
    watch("Info: Routing 13326 arcs.")
    for step in range(1, 300):
        watch(ROUTER1.format(1000 * step, round(13326 * 0.99**step)))
    with pytest.raises(CheckFailed, match="stalled"):
        watch(ROUTER1.format(330_000, 700))


def test_a_router_that_gains_nothing_is_ended():
    router = f"for step in range(10**7): print({ROUTER1!r}.format(100 * step, 815), flush=True)"
    with pytest.raises(CheckFailed, match="stalled with 815 connections"):
        run_program([sys.executable, "-c", router], watch=StallWatch(cells=0))


def test_a_failed_check_ends_the_tools_that_run_beside_it():
    started, seeds = threading.Event(), []

    def place(seed):
        seeds.append(seed)
        placer = "import time; print(flush=True); time.sleep(100)"
        return run_program([sys.executable, "-c", placer], watch=lambda line: started.set())

    def tools():
        with Background() as placers:
            return list(placers.map(place, [1]))

    with pytest.raises(CheckFailed), Background() as background:
        made, waiting = background.submit(tools), background.submit(place, 2)
        started.wait()
        raise CheckFailed("a mismatch")
    assert isinstance(made.exception(), KeyboardInterrupt)
    assert (seeds, waiting.cancelled()) == ([1], True)
    assert run_program([sys.executable, "-c", "print(1)"]) == (0, "1\n")


def test_a_program_keeps_to_one_core_from_the_line_that_says_so():
    router = """
import os, time
print("routed", flush=True)
for _ in range(1000):
    if len(os.sched_getaffinity(0)) == 1:
        raise SystemExit(0)
    time.sleep(0.01)
raise SystemExit(1)
"""
    assert run_program([sys.executable, "-c", router], one_core_after="routed")[0] == 0
