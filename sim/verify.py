"""Hold hardware against the golden model: every output code, and every cycle count."""

import sys
import time
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from neurogate.boards.chip import Chip, Interruptible, Stalls
from neurogate.golden.design import Flag, Runner
from neurogate.golden.formats import Codes
from neurogate.golden.graph import Graph
from neurogate.sim.aimed_inputs import aimed_inputs
from neurogate.sim.compiler import find_compiler

_LISTED = 10
_MOST_PROBES, _LEAST_AIMED = 255, 16
_CHEAP_CYCLES, _CHEAP_CELLS = 50, 500
"""Small, quick hardware gets more probes. Each is charged at least so many cycles of the budget,
and a cycle is charged once for each so many logic cells."""
_MOST_RESETS, _INTERRUPTED, _AFTER_RESET = 100, 3, 2
PROBE_SAMPLES = 4 * _MOST_PROBES + _MOST_RESETS * (_INTERRUPTED + _AFTER_RESET)
"""About the most samples that a verification runs besides the user's, but for small hardware."""
# Cycles of probes per pass, such that each back end spends a few seconds on them.
_BUDGETS = {
    "sim": 200_000,
    "board": 200_000,
    "verilog": 100_000,
    "netlist": 10_000,
    "virtual": 2_000,
    "amaranth": 500,
}
_LONG_CYCLES = 20_000  # a sample this long meets its lanes with many values by itself
_TRIAL_SAMPLES = 4
_READ_CYCLES = 64  # of the budget, per word read back
_STALLS = {"a slow source": Stalls(0.6, 0.1, seed=1), "a slow sink": Stalls(0.05, 0.9, seed=2)}


@dataclass(frozen=True)
class Mismatch:
    stimulus: str
    sample: int
    """Or the row, of a region."""
    output: str
    expected: int
    got: int
    cycle: int | None
    """When the sample's result ended, counted from the start of this stimulus."""

    def __str__(self) -> str:
        when = "" if self.cycle is None else f", cycle {self.cycle}"
        return (
            f"{self.stimulus}: sample {self.sample}, {self.output}{when}: "
            f"expected {self.expected}, got {self.got}"
        )


@dataclass
class Verification:
    """`samples`, the cycles and `sim_seconds` are those of the first, unstalled pass."""

    mismatches: int = 0
    samples: int = 0
    cycles: int | None = None
    predicted_cycles: int = 0
    sim_seconds: float = 0.0
    passes: dict[str, int] = field(default_factory=dict)
    """Samples checked, by stimulus."""
    first_mismatches: list[Mismatch] = field(default_factory=list)


def probe_budget(on: str) -> int:
    return _BUDGETS.get("amaranth" if on == "sim" and find_compiler() is None else on, 0)


def _probe_count(chip: Chip, budget_cycles: int) -> int:
    # Odd, so that an engine which pairs samples meets a lone one at the end.
    cycles = max(1, chip.plan.cycles_per_sample)
    return (
        int(np.clip(budget_cycles // cycles, 3 if cycles > _LONG_CYCLES else 5, _MOST_PROBES)) | 1
    )


def _cheap_probe_count(chip: Chip, budget_cycles: int) -> int:
    cycles = chip.plan.cycles_per_sample * max(1, chip.plan.resources.lut / _CHEAP_CELLS)
    return int(budget_cycles // max(cycles, _CHEAP_CYCLES)) | 1


def verify_chip(
    chip: Chip,
    codes: Codes | None = None,
    flags: Codes | None = None,
    *,
    budget_cycles: int = _BUDGETS["sim"],
    seed: int = 0,
    read_back: bool = True,
) -> Verification:
    """Run the user's `codes`, then about `budget_cycles` of probes in each of the other passes.

    The chip must be fresh: a design with state is followed from its reset. Without
    `read_back` its addressed port is not used.
    """
    plan, result, rng = chip.plan, Verification(), np.random.default_rng(seed)
    count, golden, taught = _probe_count(chip, budget_cycles), plan.model.start(), False

    def check(stimulus: str, codes: Codes, flags: Codes | None, stalls: Stalls | None) -> None:
        nonlocal taught
        taught |= flags is not None and bool((flags & Flag.LEARN).any())
        _run(chip, golden, result, stimulus, codes, flags, stalls)
        # What the user's data taught is read whole; wide hardware is slow to read.
        budget = sys.maxsize if stimulus == "data" else budget_cycles // 4
        if read_back:
            _read_back(chip, result, plan.contents_after(golden), f"after {stimulus}", budget)

    if read_back:
        _read_back(chip, result, plan.contents(), "as loaded", budget_cycles)
    if codes is not None:
        check("data", codes, flags, None)
    probes, probe_flags = plan.model.probes(
        rng, max(count, _cheap_probe_count(chip, budget_cycles))
    )
    check("extreme and random inputs", probes, probe_flags, None)
    check("a lone sample", probes[-1:], probe_flags[-1:], None)
    if isinstance(plan.model, Graph) and count >= _LEAST_AIMED:
        aimed = aimed_inputs(plan.model, rng, count)
        if len(aimed):
            resets = np.full(len(aimed), Flag.RESET * plan.model.has_state)
            check("aimed inputs", aimed, resets, None)
    for stimulus, stalls in _STALLS.items():
        probes, probe_flags = plan.model.probes(rng, count // 2 + 1 + (count > 3))
        if codes is not None:
            some = rng.integers(len(codes), size=min(len(codes), count // 2))
            some_flags = np.zeros(len(some), np.int64) if flags is None else flags[some]
            probes = np.concatenate([codes[some], probes])
            probe_flags = np.concatenate([some_flags, probe_flags])
        check(stimulus, probes, probe_flags, stalls)
    if read_back or not taught:
        _reset_at_work(chip, result, rng, budget_cycles, reload=taught)
    if read_back and plan.contents() and isinstance(chip.port, Interruptible):
        _other_weights(chip, result, rng, budget_cycles)
    return result


def _run(
    chip: Chip,
    golden: Runner,
    result: Verification,
    stimulus: str,
    codes: Codes,
    flags: Codes | None,
    stalls: Stalls | None,
) -> None:
    plan, expected = chip.plan, golden.compute(codes, flags)
    started = time.perf_counter()
    got = chip.compute(codes, flags, stalls or Stalls())
    seconds = time.perf_counter() - started
    compare(result, stimulus, plan.result.names(), expected.codes, got.codes, got.finished)
    predicted = plan.finish_cycles(expected)
    if stalls is None and got.finished is not None:
        columns = predicted[:, np.newaxis], got.finished[:, np.newaxis]
        compare(result, stimulus, ["finishing cycle"], *columns, got.finished)
    if not result.passes:
        result.samples, result.cycles, result.sim_seconds = len(codes), got.cycles, seconds
        result.predicted_cycles = int(predicted.max(initial=0))
    result.passes[stimulus] = result.passes.get(stimulus, 0) + len(codes)


def _reset_at_work(
    chip: Chip, result: Verification, rng: np.random.Generator, budget_cycles: int, *, reload: bool
) -> None:
    """Resets spread over the course of a sample, after each of which the engine must be as new."""
    plan, port = chip.plan, chip.port
    if not isinstance(port, Interruptible):
        return
    loading = reload * plan.load_cycles
    span = plan.latency_cycles + round(plan.cycles_per_sample)
    resets = int(np.clip(budget_cycles // (2 * span + loading), 1, _MOST_RESETS))
    codes, flags = plan.model.probes(rng, resets * _AFTER_RESET + _INTERRUPTED)
    flags &= ~int(Flag.RESET if reload else Flag.RESET | Flag.LEARN)
    for turn, moment in enumerate((np.arange(resets) + rng.random(resets)) / resets):
        cut, after = (rng.integers(len(codes), size=n) for n in (_INTERRUPTED, _AFTER_RESET))
        stalls = Stalls(sink=turn % 2, seed=turn)  # results wait, or none do
        beats = plan.sample.pack(codes[cut])
        port.interrupt(beats, flags[cut].astype(np.uint8), stalls, 1 + int(moment * span))
        if reload:
            chip.load()
        golden = plan.model.start()
        _run(chip, golden, result, "after a reset at work", codes[after], flags[after], None)


def _other_weights(
    chip: Chip, result: Verification, rng: np.random.Generator, budget_cycles: int
) -> None:
    """A board's self-test, whose weights reach logic that the design's own may leave idle.

    A board has been through it when it was opened.
    """
    plan, stimulus = chip.plan, "other weights"
    most = int(budget_cycles // (plan.load_cycles + _TRIAL_SAMPLES * plan.cycles_per_sample))
    for trial in islice(plan.trials(rng, _probe_count(chip, budget_cycles // 4)), most):
        for name, rows in trial.contents.items():
            chip.write(name, rows)
        tried = Chip(trial.plan or plan, chip.port)
        got = tried.compute(trial.codes, trial.flags)
        compare(result, stimulus, tried.plan.result.names(), trial.results, got.codes, got.finished)
        result.passes[stimulus] = result.passes.get(stimulus, 0) + len(trial.codes)
    if most:
        chip.load()


def _read_back(
    chip: Chip, result: Verification, contents: dict[str, Codes], when: str, budget_cycles: int
) -> None:
    """Each region's first and last rows, as many as the budget allows."""
    for name, rows in contents.items():
        region = chip.plan.region(name)
        count = min(len(rows), 1 + budget_cycles // (_READ_CYCLES * region.stride))
        for first in sorted({0, len(rows) - count}):
            got, where = chip.read(name, first, count), f"region '{name}' {when}, from row {first}"
            compare(result, where, region.layout.names(), rows[first : first + count], got)


def compare(
    result: Verification,
    stimulus: str,
    names: list[str],
    expected: Codes,
    got: Codes,
    finished: Codes | None = None,
) -> None:
    wrong = np.argwhere(expected != got)
    result.mismatches += len(wrong)
    for sample, column in wrong[: _LISTED - len(result.first_mismatches)].tolist():
        cycle = None if finished is None else int(finished[sample])
        pair = int(expected[sample, column]), int(got[sample, column])
        result.first_mismatches.append(Mismatch(stimulus, sample, names[column], *pair, cycle))
