"""Solve a max-cut or QUBO problem by annealing."""

import os
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from neurogate.boards.board import BOARDS
from neurogate.boards.chip import Chip
from neurogate.boards.host import load_seconds
from neurogate.common.errors import InputError
from neurogate.common.files import PathLike
from neurogate.frontend.hopfield.annealing import annealer
from neurogate.frontend.hopfield.dominance import Reduction
from neurogate.frontend.hopfield.finishing import finish
from neurogate.frontend.hopfield.problem_files import read_problem
from neurogate.frontend.problems import Problem
from neurogate.golden.formats import Codes, Reals
from neurogate.golden.hopfield import binary
from neurogate.golden.hopfield_codes import MAX_READS
from neurogate.plots import check_picture
from neurogate.sim.backends import open_runner, plan_for
from neurogate.verbs.design import Design
from neurogate.verbs.guard import guarded
from neurogate.verbs.hardware import Hardware, read_options

DEFAULT_READS = 100
MAX_STATE_VALUES = 1 << 25
"""Of all the reads that come back."""


@dataclass(frozen=True, eq=False)
class Solution:
    """Each state is a local optimum of the problem as it was given, and is valued on that."""

    value: float
    """The largest cut, or the best objective."""
    state: Codes
    """Its 0/1 assignment."""
    values: Reals
    states: Codes
    """A row per read; with `best_only`, just the best."""
    cycles: int | None
    """Of all reads, as counted or as worked out from the golden run. A board counts none."""
    design: Design
    improved: int = 0
    """How many reads the host changed, in finishing them."""
    load_seconds: float | None = None
    """With a board: the problem's way there over the link."""

    def facts(self) -> dict[str, Any]:
        whole = bool((self.values == np.rint(self.values)).all()) and abs(self.value) < 2**53
        values = self.values.astype(np.int64) if whole else self.values
        return {
            "value": int(self.value) if whole else self.value,
            "hits": int(
                np.isclose(self.values, self.value, rtol=0 if whole else 1e-14, atol=0).sum()
            ),
            "improved": self.improved,
            **self.design.report,
            "cycles": self.cycles,
            "load_seconds": self.load_seconds,
            "state": self.state,
            "values": values,
        }


@guarded
def solve(
    problem: PathLike | Problem | ArrayLike,
    *,
    as_: str | None = None,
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

    `as_` is "maxcut", "qubo-min" or "qubo-max", for a bare matrix or a file that leaves it open.
    Scale, sweeps and `temperatures` (the first and the last, in the objective's units) follow
    from the problem unless given. Reads begin at random, or at the rows of `starts` in turn. With
    `best_only` the chip runs them all from one start, and returns only the best.
    """
    if picture:
        check_picture(picture)
    if isinstance(problem, str | os.PathLike):
        problem = read_problem(problem, as_)
    elif as_ is not None:
        problem = Problem.of(problem, as_)
    elif not isinstance(problem, Problem):
        raise InputError("a problem is a file, Problem.maxcut(weights) or Problem.qubo(matrix)")
    reads = DEFAULT_READS if reads is None else reads
    most = MAX_READS if best_only else min(MAX_READS, MAX_STATE_VALUES // problem.size)
    if not 1 <= reads <= most:
        raise InputError(f"this problem takes 1 to {most:,} reads, not {reads:,}")
    sweeps = int(np.clip(2 * problem.size, 200, 1000)) if sweeps is None else sweeps
    reduction = Reduction.of(problem)
    model = annealer(
        problem, sweeps=sweeps, seed=seed, bits=bits, temperatures=temperatures, reduction=reduction
    )
    states = _starts(starts, 1 if best_only else reads, problem.size, seed)
    samples = model.samples(states, repeats=(reads - 1) * best_only)

    board, constraints = read_options(**hardware)
    with open_runner(model, on, board, constraints, port=port, samples=reads) as runner:
        plan = runner.plan if isinstance(runner, Chip) else plan_for(model, board, constraints)
        outcome = runner.compute(samples)
    cycles = outcome.cycles
    if cycles is None and on.lower() != "board":
        golden = model.start().compute(samples) if isinstance(runner, Chip) else outcome
        cycles = int(plan.finish_cycles(golden)[-1])

    read = model.states(outcome.codes)
    states = finish(problem, reduction, read, sweeps, seed)
    values = problem.values(states)
    best = problem.best(values)
    if picture:
        from neurogate.reports.hopfield_pictures import draw_annealing

        draw_annealing(picture, problem, reduction, model, samples[best], values)
    report = {
        "problem": problem.kind,
        "variables": problem.size,
        "reads": reads,
        "sweeps": sweeps,
        "temperatures": [t * model.format.scale for t in model.schedule.temperatures],
        "bits": model.format.bits,
    }
    board = board or BOARDS.get(plan.target.name)
    return Solution(
        float(values[best]),
        states[best],
        values,
        states,
        cycles,
        Design(model, report),
        improved=int((states != read).any(axis=1).sum()),
        load_seconds=load_seconds(plan, board.baud) if board else None,
    )


def _starts(given: Any, count: int, size: int, seed: int) -> Codes:
    if given is None:
        return np.random.default_rng(seed).integers(2, size=(count, size))
    rows = np.atleast_2d(given)
    if rows.shape[1:] != (size,) or not len(rows):
        raise InputError(f"starts are rows of {size} values, not of shape {rows.shape}")
    return binary(rows)[0][np.arange(count) % len(rows)]
