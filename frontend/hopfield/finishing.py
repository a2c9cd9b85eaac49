"""The host's part in an answer: from the engine's reads to local optima of the problem as given."""

import numpy as np

from neurogate.common import progress
from neurogate.frontend.hopfield.dominance import Reduction
from neurogate.frontend.problems import Problem
from neurogate.golden.formats import Codes, Reals

_BATCH_VALUES = 1 << 16
_STEPS_PER_SWEEP, _MOST_STEPS = 4, 4000
_LONGEST_TENURE = 12
_STEPS_PER_KICK = 16
_PAIR_SWEEPS = 8
_ROUNDING = 4 * np.finfo(np.float64).eps


def finish(problem: Problem, reduction: Reduction, states: Codes, sweeps: int, seed: int) -> Codes:
    """Rows of 0/1 that no single flip improves. Where heavy weights conflict, the reads first go
    through a tabu search and flips of pairs, to which the height of a barrier does not matter."""
    couplings, finished = problem.couplings(), np.empty_like(states)
    steps = min(_STEPS_PER_SWEEP * sweeps, _MOST_STEPS) if reduction.steep else 0
    rng, rows = np.random.default_rng(seed), _BATCH_VALUES // problem.size
    with progress.task("Finishing", len(states)) as advance:
        for first in range(0, len(states), rows):
            batch = states[first : first + rows]
            if steps:
                batch = _search(reduction.couplings, batch, steps, rng)
            finished[first : first + rows] = _descend(couplings, reduction.expand(batch))
            advance(len(batch))
    return finished


class _Walks:
    """Rows of spins, with the field that each spin feels."""

    def __init__(self, couplings: Reals, states: Codes) -> None:
        self.couplings = couplings[:-1, :-1]
        self.spins = 2.0 * states - 1
        self._fields = self.spins @ self.couplings + couplings[-1, :-1]
        self.noise = _ROUNDING * np.abs(couplings[:-1]).sum(axis=1)
        """The rounding of each field. A descent must gain more, or ties could go round for ever."""

    @property
    def states(self) -> Codes:
        return (self.spins > 0).astype(np.int64)

    def rises(self, rows: Codes | slice = slice(None)) -> Reals:
        """Half of what each flip would add to the energy."""
        return self.spins[rows] * self._fields[rows]

    def flip(self, rows: Codes, places: Codes) -> None:
        self.spins[rows, places] *= -1
        self._fields[rows] += 2 * self.spins[rows, places, np.newaxis] * self.couplings[places]


def _descend(couplings: Reals, states: Codes) -> Codes:
    """Take the best flip until none gains."""
    walks, rows = _Walks(couplings, states), np.arange(len(states))
    while len(rows):
        rises = walks.rises(rows) + walks.noise
        falling = rises.min(axis=1) < 0
        rows = rows[falling]
        walks.flip(rows, rises.argmin(axis=1)[falling])
    return walks.states


def _search(couplings: Reals, states: Codes, steps: int, rng: np.random.Generator) -> Codes:
    """Among the spins that have couplings."""
    kept = np.flatnonzero(couplings[:-1].any(axis=1))
    couplings = couplings[np.ix_(np.append(kept, -1), np.append(kept, -1))]
    best = _tabu_search(_Walks(couplings, states[:, kept]), steps, rng)
    states = states.copy()
    states[:, kept] = _flip_pairs(_Walks(couplings, best))
    return states


def _tabu_search(walks: _Walks, steps: int, rng: np.random.Generator) -> Codes:
    """The best state of each walk. A step is the best flip that undoes no recent one."""
    best, (count, size) = walks.states, walks.spins.shape
    rows, above_best, barred_until = np.arange(count), np.zeros(count), np.zeros_like(best)
    for step in range(steps):
        rises = walks.rises()
        barred = (barred_until > step) & (rises >= -above_best[:, np.newaxis])
        places = np.where(barred, np.inf, rises).argmin(axis=1)
        if step % _STEPS_PER_KICK == _STEPS_PER_KICK - 1:
            # While light flips are to be had, no walk would cross a heavy barrier by itself.
            places = rng.integers(size, size=count)
        above_best += rises[rows, places]
        walks.flip(rows, places)
        tenures = rng.integers(min(_LONGEST_TENURE, size // 2) + 1, size=count)
        barred_until[rows, places] = step + 2 + tenures
        better = above_best < 0
        best[better], above_best[better] = walks.spins[better] > 0, 0
    return best


def _flip_pairs(walks: _Walks) -> Codes:
    """Flip each spin with its best partner, where the two gain: a move within a one-hot group."""
    for _ in range(_PAIR_SWEEPS):
        before = walks.states
        for first, couplings in enumerate(walks.couplings):
            rises = walks.rises() + walks.noise
            rises += rises[:, [first]] - 2 * walks.spins[:, [first]] * walks.spins * couplings
            rises[:, first] = np.inf
            rows = np.flatnonzero(rises.min(axis=1) < 0)
            walks.flip(rows, np.full(len(rows), first))
            walks.flip(rows, rises[rows].argmin(axis=1))
        if np.array_equal(before, walks.states):
            break
    return walks.states
