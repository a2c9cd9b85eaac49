from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from amaranth.hdl import Module, ResetSignal, Signal

import neurogate
from neurogate.boards.chip import Chip
from neurogate.common.errors import CheckFailed
from neurogate.plan.choose import make_plan
from neurogate.plan.folded.network_plan import FoldedPlan
from neurogate.plan.plan import Constraints
from neurogate.plan.target import PORTABLE
from neurogate.rtl import deferred_rams
from neurogate.rtl.ports import make_engine
from neurogate.sim import compiler, harness
from neurogate.sim.aimed_inputs import aimed_inputs
from neurogate.sim.amaranth import AmaranthPort
from neurogate.sim.backends import simulate
from neurogate.sim.compiled import CompiledPort
from neurogate.sim.verify import verify_chip
from tests.graphs import random_graph
from tests.networks import random_network

NETWORK = random_network((5, 4, 3), classifier=True)


@pytest.fixture(scope="module")
def plan():
    return make_plan(NETWORK, PORTABLE, Constraints("folded"))


@pytest.mark.parametrize("on", ["sim", "amaranth"])
def test_one_wrong_bias_is_named_by_sample_output_and_cycle(plan, on):
    neurons = plan.contents()["neurons"]
    neurons[5, 0] += 1 << neurons[5, 1]
    with simulate(plan, on) as chip:
        chip.write("neurons", neurons)
        result = verify_chip(chip, np.zeros((1, 5), np.int64), budget_cycles=0)
    first = next(each for each in result.first_mismatches if each.stimulus == "data")
    assert (first.sample, first.output, first.cycle) == (0, "y[1]", plan.latency_cycles)
    assert first.got == first.expected + 1


def test_a_wrong_prediction_is_a_mismatch_and_fails_the_command(cli, tmp_path, monkeypatch):
    predict = FoldedPlan.finish_cycles
    monkeypatch.setattr(FoldedPlan, "finish_cycles", lambda *given: predict(*given) + 1)
    neurogate.Design(NETWORK).save(tmp_path / "net.ng")
    done = cli("verify", tmp_path / "net.ng", "--engine", "folded", "--json")
    assert (done.status, done.json["predicted_cycles"] - done.json["cycles"]) == (1, 1)
    assert "sample 0, finishing cycle" in done.err


def test_hardware_that_ignores_back_pressure_is_caught(plan):
    source = {"top.il": harness.engine_rtlil(make_engine(plan))}
    script = "read_rtlil top.il\nproc\ncd top\nconnect -port engine o__ready 1'1\ncd\nflatten"
    with Chip(plan, CompiledPort(plan, source, script)) as chip:
        with pytest.raises(CheckFailed, match="while stalled"):
            verify_chip(chip)


def test_a_fault_that_the_designs_own_weights_hide_is_caught():
    first, second = NETWORK.layers
    deaf = replace(NETWORK, nodes=(first.with_weights(0 * first.weights), second))
    plan = make_plan(deaf, PORTABLE, Constraints("folded"))
    engine = make_engine(plan)
    no_input = f"connect -set i__payload {len(engine.i.payload.as_value())}'b0"
    script = f"read_rtlil top.il\nproc\ncd top\n{no_input}\ncd\nflatten"
    with Chip(plan, CompiledPort(plan, {"top.il": harness.engine_rtlil(engine)}, script)) as chip:
        found = verify_chip(chip).first_mismatches
    assert {each.stimulus for each in found} == {"other weights"}


def test_small_hardware_gets_thousands_of_probes(monkeypatch):
    monkeypatch.undo()
    result = neurogate.Design(random_network((1, 1), bits=2)).verify()
    assert (result.mismatches, result.passes["extreme and random inputs"]) == (0, 4001)


def test_a_design_with_state_is_probed_with_inputs_that_hold_still_or_stay_small():
    model = random_graph(0, ["state"], bits=8)
    codes, flags = model.probes(np.random.default_rng(0), 1000)
    spells = np.lib.stride_tricks.sliding_window_view(codes[:, 0], 20)
    assert (np.ptp(spells, axis=1) == 0).any()
    assert ((np.ptp(spells, axis=1) > 0) & (np.abs(spells).max(axis=1) <= 16)).any()
    assert 0 < np.mean(flags != 0) < 0.1


def altered(plan, change):
    engine = make_engine(plan)
    elaborate = engine.elaborate
    engine.elaborate = lambda platform: change(engine, elaborate(platform))
    return engine


def remembers_a_lost_result(engine, inner):
    m, waiting, spoiled = Module(), Signal(reset_less=True), Signal(reset_less=True)
    m.submodules.inner = inner
    m.d.sync += waiting.eq(engine.o.valid & ~engine.o.ready)
    m.d.sync += spoiled.eq(spoiled | waiting & ResetSignal())
    with inner.If(spoiled):
        inner.d.comb += engine.o.payload.eq(0)
    return m


@pytest.mark.parametrize("on", ["sim", "amaranth"])
def test_what_a_reset_leaves_behind_is_caught(on):
    plan = make_plan(random_network((2, 2), bits=3), PORTABLE, Constraints("unrolled"))
    engine = altered(plan, remembers_a_lost_result)
    if on == "sim":
        source = {"top.il": harness.engine_rtlil(engine)}
        port = CompiledPort(plan, source, "read_rtlil top.il\nproc\nflatten", cycles=0)
    else:
        port = AmaranthPort(plan, engine=engine)
    with Chip(plan, port) as chip:
        found = verify_chip(chip, budget_cycles=200).first_mismatches
    assert {each.stimulus for each in found} == {"after a reset at work"}


def test_aimed_inputs_reach_limits_that_random_ones_miss():
    network = random_network((30, 20, 1), activations=("linear",), seed=1)
    roomy = tuple(replace(layer, shifts=layer.shifts + 2) for layer in network.layers)
    network = replace(network, nodes=roomy)
    rng = np.random.default_rng(0)
    aimed = network.compute(aimed_inputs(network, rng, 64)).codes
    drawn = network.compute(network.probes(rng, 255)[0]).codes
    assert aimed.min() < drawn.min()
    assert aimed.max() > drawn.max()


@pytest.mark.parametrize("on", ["sim", "amaranth"])
def test_silence_ends_the_simulation(plan, on, monkeypatch):
    monkeypatch.setattr(FoldedPlan, "patience", lambda *_: 3)
    with simulate(plan, on) as chip, pytest.raises(CheckFailed, match="silent at sample 0"):
        verify_chip(chip)


@pytest.mark.parametrize("on", ["sim", "amaranth"])
def test_a_waveform_shows_the_ports(tmp_path, on):
    result = neurogate.Design(NETWORK).verify(on=on, vcd=tmp_path / "w.vcd", engine="folded")
    text = (tmp_path / "w.vcd").read_text()
    assert result.mismatches == 0
    assert "valid" in text
    assert text.count("\n#") > result.cycles


def test_with_no_compiler_amaranth_runs_and_says_how_to_get_one(monkeypatch, caplog):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert neurogate.Design(NETWORK).verify(engine="folded").mismatches == 0
    assert "apt install g++" in caplog.text


def test_two_runs_share_one_build_and_a_damaged_one_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROGATE_CACHE", str(tmp_path))
    builds, build = [], compiler._build
    monkeypatch.setattr(compiler, "_build", lambda *given: builds.append(1) or build(*given))
    design = neurogate.Design(random_network((1, 1), bits=2))
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: design.verify().mismatches, range(2))) == [0, 0]
    (library,) = (tmp_path / "simulators").iterdir()
    half = library.read_bytes()[:5000]
    library.unlink()
    library.write_bytes(half)
    assert design.verify().mismatches == 0
    assert len(builds) == 2


def test_only_a_brief_job_skips_the_optimiser(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROGATE_CACHE", str(tmp_path))
    levels, build = [], compiler._build
    monkeypatch.setattr(
        compiler, "_build", lambda *given: levels.append("-O1" in given[2]) or build(*given)
    )
    design = neurogate.Design(random_network((1, 1), bits=2))
    for samples, built in ((10, [False]), (20, [False]), (40_000, [False, True])):
        x = np.random.default_rng(0).normal(size=(samples, 1))
        assert (design.run(x, on="sim").outputs == design.run(x).outputs).all()
        assert levels == built


def test_large_memories_are_simulated_with_no_initial_bits(plan, monkeypatch):
    monkeypatch.setattr(deferred_rams, "LARGE_BITS", 0)
    engine = make_engine(plan, primitives=deferred_rams.DeferredPrimitives(), preload=())
    assert harness.engine_rtlil(engine).count("deferred_rows") >= 3
    with simulate(plan, "sim", samples=20) as chip:
        assert verify_chip(chip, budget_cycles=0).mismatches == 0
