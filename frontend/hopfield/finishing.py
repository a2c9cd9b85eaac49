"""The host's part in an answer: from the engine's reads to local optima of the problem as given."""

import numpy as np
from threadpoolctl import threadpool_limits

from neurogate.common import progress
from neurogate.frontend.hopfield.dominance import Reduction
from neurogate.frontend.hopfield.searches import (
    Terrain,
    Walks,
    flip_pairs,
    solve_blocks,
    tabu_search,
)
from neurogate.frontend.hopfield.sweeping import Sweeper
from neurogate.frontend.problems import Problem
from neurogate.golden.formats import Codes

_BATCH_VALUES, _BATCH_READS = 1 << 17, 128
_STEPS_PER_SWEEP, _MOST_STEPS = 4, 4000
_MOST_LOOKS = 1 << 22
"""At a flip, in all the steps of one read's tabu search."""
_BLOCKS_PER_SWEEP, _MOST_BLOCKS, _MOST_BLOCKED_SPINS = 2, 500, 2048


def finish(problem: Problem, reduction: Reduction, states: Codes, sweeps: int, seed: int) -> Codes:
    """Rows of 0/1 that no single flip improves. Unless all couplings weigh the same, the reads
    first go through searches that cross barriers."""
    sweeper, finished = Sweeper(problem.couplings()), np.empty_like(states)
    kept, steep = np.flatnonzero(np.diff(reduction.couplings.indptr[:-1])), reduction.steep
    steps = min(_STEPS_PER_SWEEP * sweeps, _MOST_STEPS, _MOST_LOOKS // problem.size) * steep
    uneven = 0 < len(kept) <= _MOST_BLOCKED_SPINS and np.ptp(np.abs(reduction.couplings.data)) > 0
    blocks = min(_BLOCKS_PER_SWEEP * sweeps, _MOST_BLOCKS) * uneven
    terrain = Terrain(reduction.couplings, kept) if steps or blocks else None
    rng = np.random.default_rng(seed)
    rows = int(np.clip(_BATCH_VALUES // problem.size, 1, _BATCH_READS))
    # Threads gain nothing on such small products, and on a busy machine cost several times over.
    with progress.task("Finishing", len(states)) as advance, threadpool_limits(1):
        for first in range(0, len(states), rows):
            batch = states[first : first + rows].copy()
            if terrain and steps:
                best = tabu_search(Walks(terrain, batch[:, kept]), steps, rng)
                batch[:, kept] = flip_pairs(Walks(terrain, best))
            if terrain and blocks:
                batch[:, kept] = solve_blocks(Walks(terrain, batch[:, kept]), blocks, rng)
            finished[first : first + rows] = sweeper.descend(reduction.expand(batch))
            advance(len(batch))
    return finished
