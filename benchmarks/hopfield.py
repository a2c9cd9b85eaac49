"""The dense Hopfield engine: recall, default answers, and time to solution beside dwave-samplers.

The builds take half an hour. A later run finds them in the cache of routed designs.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler
from scipy import sparse

import neurogate
from benchmarks.common import build, empty_cache, parser, timed
from benchmarks.page import Table, figure, megahertz
from neurogate.frontend.hopfield.problem_files import read_problem
from neurogate.frontend.problems import Problem
from neurogate.verbs.hardware import plan_hardware
from tests.hopfields import OPTIMA

LARGE = "ulx3s-85f"
BUDGET = 600_000
"""Sweeps in a trial."""
GRAPHS = {
    "G1": (11624, (200, 500, 1500, 5000), 1),
    "G6": (2178, (200, 500, 1500, 5000), 1),
    "G11": (564, (2000, 8000), 2),
}
"""The best known cut, the sweep counts that every solver tries, and the budgets for each count."""
RECALL = Table(
    "Hopfield: recall",
    """
    256 neurons hold 100 random patterns. There are 2,000 probes, each with 10% of its bits flipped.
    A time runs from the probe's first beat to the result's last.
    """,
    ["Board", "Lanes", "Cells", "Clock", "Exact", "Mean", "99th percentile", "Slowest"],
)
DEFAULTS = Table(
    "Hopfield: problems with a known optimum",
    """
    `solve --on sim` gets no other option. The time includes compiling the simulator. The problems
    are from the Biq Mac library and from qbsolv.
    """,
    ["Problem", "Optimum", "Found", "Reads that reach it", "Time"],
)
RACE = Table(
    "Hopfield: time to the best known cut",
    """
    This is the time to see the best known cut with 99% confidence, `t·ln 0.01 / ln(1 − p)`, for a
    read that takes `t` and succeeds with a chance of `p`. Each solver gets its best of 200, 500,
    1,500 and 5,000 sweeps, with 600,000 sweeps in each trial. G11 has 2,000 and 8,000, and trials
    of twice that size. An error is one standard error.

    The engine is on the `ulx3s-85f`: the dense one for G1 and G6, and the sparse one for G11. Its
    time leaves out loading, which is given beside it. The peer is the simulated annealer of
    dwave-samplers 1.8 on one core, in the same run. It runs with its own schedule, and again with
    our temperatures and five cold sweeps at the end.
    """,
    ["Graph", "Clock", "Engine", "Loading", "Peer", "Ratio", "Peer, our schedule", "Ratio"],
)


@dataclass(frozen=True)
class Trial:
    sweeps: int
    reads: int
    hits: int
    best: float
    seconds: float

    @property
    def to_solution(self) -> float:
        """Seconds until the best known cut has been seen with 99% confidence."""
        if not self.hits:
            return math.inf
        tries = math.log(0.01) / math.log1p(-min(self.hits / self.reads, 0.99))
        return tries * self.seconds / self.reads

    @property
    def error(self) -> float:
        """One standard error, as a share."""
        return math.sqrt((1 - self.hits / self.reads) / max(1, self.hits))


def recall(board: str) -> None:
    rng = np.random.default_rng(0)
    patterns = rng.integers(2, size=(100, 256))
    design, wanted = neurogate.store(patterns), np.tile(patterns, (20, 1))
    probes = wanted ^ (rng.random(wanted.shape).argsort(axis=1) < 26)
    outcome = design.model.start().compute(design.model.samples(probes))
    exact = (design.model.states(outcome.codes) == wanted).all(axis=1)
    built, (plan, _) = build(design, board=board), plan_hardware(design.model, board=board)
    times = np.diff(plan.finish_cycles(outcome), prepend=0) / built.clock_mhz
    RECALL.put(
        f"`{board}`",
        built.lanes,
        built.resources["lut"],
        megahertz(built.clock_mhz),
        f"{exact.mean():.1%}",
        *(figure(time, "µs") for time in (times.mean(), np.percentile(times, 99), times.max())),
    )


def defaults(data: Path) -> None:
    for name, optimum in OPTIMA.items():
        with empty_cache():
            solution, seconds = timed(lambda name=name: neurogate.solve(data / name, on="sim"))
        hits = f"{np.count_nonzero(solution.values == optimum)} of {len(solution.values)}"
        DEFAULTS.put(f"`{Path(name).name}`", optimum, solution.value, hits, figure(seconds, "s"))


def peer_cuts(problem: Problem, reads: int, **options: Any) -> tuple[np.ndarray, float]:
    """With half the weights as couplings, its energy is in units of the cut, as ours is."""
    upper = sparse.triu(problem.matrix)
    model = dimod.BinaryQuadraticModel.from_numpy_vectors(
        np.zeros(problem.size), (*upper.coords, upper.data / 2), 0, dimod.SPIN
    )
    sampler = SimulatedAnnealingSampler()
    samples, seconds = timed(lambda: sampler.sample(model, num_reads=reads, **options))
    return upper.sum() / 2 - samples.record.energy, seconds


def peer(problem: Problem, cut: int, sweeps: int, reads: int, **options: Any) -> Trial:
    cuts, seconds = peer_cuts(problem, reads, seed=sweeps, **options)
    return Trial(sweeps, reads, int((cuts >= cut).sum()), cuts.max(), seconds)


def our_schedule(design: neurogate.Design) -> dict[str, Any]:
    """Ours ends in plain sweeps; without them the peer would stop in a state still warm."""
    hot, cold = design.report["temperatures"]
    temperatures = [*np.geomspace(hot, cold, design.report["sweeps"]), *[cold / 100] * 5]
    return {"beta_schedule_type": "custom", "beta_schedule": 1 / np.array(temperatures)}


def race(data: Path, name: str, mhz: float) -> None:
    """`mhz` is the clock of a build with the plan that `solve` picks for this graph."""
    problem, (cut, counts, budgets) = read_problem(data / "maxcut" / f"{name}.txt"), GRAPHS[name]
    budget = BUDGET * budgets
    trials: dict[str, list[Trial]] = {"engine": [], "dwave": [], "dwave, our schedule": []}
    for sweeps in counts:
        reads = budget // sweeps
        ours = neurogate.solve(problem, reads=reads, sweeps=sweeps, seed=sweeps, board=LARGE)
        hits = int((ours.values >= cut).sum())
        trials["engine"].append(Trial(sweeps, reads, hits, ours.value, ours.cycles / mhz / 1e6))
        trials["dwave"].append(peer(problem, cut, sweeps, reads, num_sweeps=sweeps))
        given = peer(problem, cut, sweeps, reads, **our_schedule(ours.design))
        trials["dwave, our schedule"].append(given)
    engine, *peers = (min(tried, key=lambda t: t.to_solution) for tried in trials.values())
    cells = [figure(engine.to_solution, "s"), figure(ours.load_seconds, "s")]
    for theirs in peers:
        error = math.hypot(engine.error, theirs.error)
        ratio = figure(theirs.to_solution / engine.to_solution, f"± {error:.0%}")
        cells += [figure(theirs.to_solution, "s"), ratio]
    RACE.put(name, megahertz(mhz), *cells)


def main() -> None:
    parts = [LARGE, "icebreaker", "defaults", *GRAPHS]
    given = parser(__doc__, parts).parse_args()
    for part in given.only:
        if part in GRAPHS:
            design = neurogate.solve(given.data / "maxcut" / f"{part}.txt", reads=1).design
            race(given.data, part, build(design, board=LARGE).clock_mhz)
        elif part == "defaults":
            defaults(given.data)
        else:
            recall(part)


if __name__ == "__main__":
    main()
