"""Solve a max-cut or QUBO problem by annealing."""

import os
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from neurogate.boards.chip import Chip
from neurogate.design import Design
from neurogate.frontend.annealing import annealer
from neurogate.frontend.problems import Problem, read_problem
from neurogate.golden.errors import InputError
from neurogate.golden.files import PathLike
from neurogate.golden.formats import Codes, Reals
from neurogate.golden.hopfield import MAX_READS, binary
from neurogate.guard import guarded
from neurogate.plots import check_picture
from neurogate.sim.backends import open_runner, plan_for
from neurogate.verbs.hardware import Hardware, read_options

DEFAULT_READS = 100
MAX_STATE_VALUES = 1 << 25
"""Of all the reads that come back."""


@dataclass(frozen=True, eq=False)
class Solution:
    """Values are those of the problem as it was given, whatever the hardware's rounding."""

    value: float
    """The largest cut, or the lowest objective."""
    state: Codes
    """Its 0/1 assignment."""
    values: Reals
    states: Codes
    """A row per read; with `best_only`, just the best."""
    cycles: int | None
    """Of all reads, as counted or as worked out from the golden run. A board counts none."""
    design: Design

    def facts(self) -> dict[str, Any]:
        whole = bool((self.values == np.rint(self.values)).all()) and abs(self.value) < 2**53
        values = self.values.astype(np.int64) if whole else self.values
        return {
            "value": int(self.value) if whole else self.value,
            "hits": int(np.isclose(self.values, self.value, rtol=1e-12, atol=0).sum()),
            **self.design.report,
            "cycles": self.cycles,
            "state": self.state,
            "values": values,
        }


@guarded
def solve(
    problem: PathLike | Problem,
    *,
    reads: int | None = None,
    sweeps: int | None = None,
    seed: int = 0,
    temperatures: tuple[float, float] | None = None,
    bits: int | None = None,
    starts: Any = None,
    best_only: bool = False,
    on: str = "golden",
    port: str | None = None,
    picture: PathLike | None = None,
    **hardware: Unpack[Hardware],
) -> Solution:
    """Anneal `reads` times. `problem` is a file, `Problem.maxcut(W)` or `Problem.qubo(Q)`.

    Scale, sweeps and `temperatures` (the first and the last, in the objective's units) follow
    from the problem unless given. Reads begin at random, or at the rows of `starts` in turn. With
    `best_only` the chip runs them all from one start, and returns only the best.
    """
    if picture:
        check_picture(picture)
    if isinstance(problem, str | os.PathLike):
        problem = read_problem(problem)
    elif not isinstance(problem, Problem):
        raise InputError("a problem is a file, Problem.maxcut(weights) or Problem.qubo(matrix)")
    reads = DEFAULT_READS if reads is None else reads
    most = MAX_READS if best_only else min(MAX_READS, MAX_STATE_VALUES // problem.size)
    if not 1 <= reads <= most:
        raise InputError(f"this problem takes 1 to {most:,} reads, not {reads:,}")
    sweeps = int(np.clip(2 * problem.size, 200, 1000)) if sweeps is None else sweeps
    model = annealer(problem, sweeps=sweeps, seed=seed, bits=bits, temperatures=temperatures)
    states = _starts(starts, 1 if best_only else reads, problem.size, seed)
    samples = model.samples(states, repeats=(reads - 1) * best_only)

    board, wishes = read_options(**hardware)
    with open_runner(model, on, board, wishes, port=port, samples=reads) as runner:
        plan = runner.plan if isinstance(runner, Chip) else plan_for(model, board, wishes)
        outcome = runner.compute(samples)
    cycles = outcome.cycles
    if cycles is None and on.lower() != "board":
        golden = model.start().compute(samples) if isinstance(runner, Chip) else outcome
        cycles = int(plan.finish_cycles(golden)[-1])

    states = model.states(outcome.codes)
    values = problem.values(states)
    best = problem.best(values)
    if picture:
        from neurogate.hopfield_pictures import draw_annealing

        draw_annealing(picture, problem, model, samples[best], values)
    report = {
        "problem": problem.kind,
        "variables": problem.size,
        "reads": reads,
        "sweeps": sweeps,
        "temperatures": [t * model.format.scale for t in model.schedule.temperatures],
        "bits": model.format.bits,
    }
    design = Design(model, report)
    return Solution(float(values[best]), states[best], values, states, cycles, design)


def _starts(given: Any, count: int, size: int, seed: int) -> Codes:
    if given is None:
        return np.random.default_rng(seed).integers(2, size=(count, size))
    rows = np.atleast_2d(given)
    if rows.shape[1:] != (size,) or not len(rows):
        raise InputError(f"starts are rows of {size} values, not of shape {rows.shape}")
    return binary(rows)[0][np.arange(count) % len(rows)]
