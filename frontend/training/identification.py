"""A plant's model from its log: short trials choose its structure, and the best one goes on."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from neurogate.common import progress
from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.float_graph import FloatGraph
from neurogate.frontend.training.curve import Curve
from neurogate.frontend.training.differentiable import jax
from neurogate.frontend.training.free_run_fit import FreeRunFit, Scalings, block_shape
from neurogate.frontend.training.plain import Scaling, dressed
from neurogate.frontend.training.plant import (
    Structure,
    at_rest,
    lagged,
    rows_with_a_past,
    stretches,
)
from neurogate.golden.activations import Activation

_LONGEST_DEAD_TIME = 64
_TRIED_LAGS = (1, 2, 3, 5)
_NEURONS = (20, 8, 3, 0)  # the lags are tried with the second, or with fewer on a short log
_ROWS_PER_WEIGHT, _MOST_TRIED_WEIGHTS = 5, 400
_SPACED_TAPS, _WIDEST_SPACING = 8, 64
_WORTH_IT = 0.93  # a larger model must cut the error to this share
_SHORT_HORIZON = 16
_TRIAL_ROWS, _FINAL_ROWS = 2**13, 2**17
_TRIAL_STEPS, _FINAL_STEPS = (20, 10, 15), 100
_RUNAWAY = 10.0  # the most that the curve shows, in spreads of the output
_SURVEYED_ROWS = 2**14

_Trial = tuple[float, FreeRunFit]


def identify(
    log: Dataset,
    check: Dataset,
    *,
    lags: int | None,
    hidden: tuple[int, ...] | None,
    activation: Activation,
    seed: int,
) -> tuple[FloatGraph, Structure, Curve]:
    """Where `lags` or `hidden` is None, the last quarter of the log decides.

    `check` has no say in anything: it is only drawn in the curve.
    """
    assert log.y is not None
    scalings, memory = Scalings(Scaling.of(log.x), Scaling.of(log.y)), _memory(log)
    early, late = log.split(0.25, seed)
    shape, widths = block_shape(early, memory), (log.x.shape[1], log.y.shape[1])

    def tried(structure: Structure) -> _Trial:
        fit = FreeRunFit(structure, scalings, shape, seed)
        blocks = fit.blocks(early, _TRIAL_ROWS) or fit.blocks(log, _TRIAL_ROWS)
        horizons = 1, max(_SHORT_HORIZON, memory // 2), fit.length
        for horizon, steps in zip(horizons, _TRIAL_STEPS, strict=True):
            list(fit.descend(blocks, horizon, steps))
        return fit.error(fit.blocks(late, _FINAL_ROWS)), fit

    def affordable(structures: list[Structure]) -> list[Structure]:
        most = min(len(early.x) * widths[1] / _ROWS_PER_WEIGHT, _MOST_TRIED_WEIGHTS)
        return [each for each in structures if each.weight_count(*widths) <= most]

    def with_neurons(structure: Structure, counts: tuple[int, ...]) -> list[Structure]:
        return [replace(structure, hidden=(count,) * bool(count)) for count in counts]

    # On such small products, BLAS's threads would only stand in the way of JAX's.
    with jax.enable_x64(True), threadpool_limits(1):
        with progress.task("Trying structures"):
            given = Structure(lags or 1, lags or 1, hidden or (), activation)
            structures = [given] if lags else _to_try(given, early, scalings, memory)
            if hidden is None:
                sized = (affordable(with_neurons(each, _NEURONS[1:])) for each in structures)
                structures = [fitting[0] for fitting in sized if fitting] or structures[:1]
            trials = list(map(tried, structures))
            if hidden is None:
                others = affordable(with_neurons(_best(trials).structure, _NEURONS))
                trials += [tried(each) for each in others if each not in structures]
        best, curve = _best(trials), Curve("free-run RMSE")
        blocks = best.blocks(log, _FINAL_ROWS)
        with progress.task("Training for the free run", _FINAL_STEPS) as advance:
            for _ in best.descend(blocks, best.length, _FINAL_STEPS):
                advance(1)
        parts, spread = (blocks, best.blocks(check, _FINAL_ROWS)), scalings.outputs.spread.mean()
        for step, weights in enumerate(best.history or [best.weights], 1):
            if step == 1 or curve.is_due(step, len(best.history)):
                errors = (min(best.error(part, weights), _RUNAWAY) * spread for part in parts)
                curve.add(step, *errors)
    return at_rest(dressed(best.network, log), best.structure, log), best.structure, curve


def _best(trials: list[_Trial]) -> FreeRunFit:
    """The smallest of those whose errors are near the least."""
    least = min(error for error, _ in trials)
    near = (fit for error, fit in trials if error * _WORTH_IT <= least)
    return min(near, key=lambda fit: len(fit.weights))


def _memory(log: Dataset) -> int:
    """The steps after which the slowest output has lost half of its likeness to itself."""
    assert log.y is not None
    y, steps = log.y - log.y.mean(axis=0), 1
    while 8 * steps < len(y) and ((y[steps:] * y[:-steps]).mean(axis=0) > y.var(axis=0) / 2).any():
        steps *= 2
    return steps


def _to_try(base: Structure, log: Dataset, scalings: Scalings, memory: int) -> list[Structure]:
    """A few lags; more of the inputs for a dead time; and inputs far apart for a slow plant, of
    which neighbouring rows differ by little but noise."""
    room = min(max(map(len, stretches(log))) // 4, len(log.x) // (8 * log.x.shape[1]))
    pairs = [(lags, lags) for lags in _TRIED_LAGS if lags <= max(room, 1)]
    if room > _TRIED_LAGS[-1]:
        needed = _input_lags(log, scalings, min(_LONGEST_DEAD_TIME, room)) + 2
        pairs += [(lags, needed) for lags in (2, 4) if needed > _TRIED_LAGS[-1]]
    structures = [replace(base, output_lags=own, input_lags=theirs) for own, theirs in pairs]
    spacing = min(memory // 16, room // _SPACED_TAPS, _WIDEST_SPACING)
    return structures + [replace(base, input_lags=_SPACED_TAPS, spacing=spacing)] * (spacing > 1)


def _input_lags(log: Dataset, scalings: Scalings, most: int) -> int:
    """Those that give a linear prediction nearly all that it can gain from up to `most`."""
    (u, y), rows = scalings.unit(log), rows_with_a_past(log, most)[:_SURVEYED_ROWS]
    known = [np.ones((len(rows), 1)), lagged(y, rows, min(8, most)), u[rows], lagged(u, rows, most)]
    # With the columns in the order of their lags, one QR gives the residual of each shorter fit.
    explained = np.square(np.linalg.qr(np.hstack(known))[0].T @ y[rows]).sum(axis=1)
    left = np.maximum(np.square(y[rows]).sum() - explained.cumsum(), 1e-9 * len(rows))
    left = (left / np.maximum(len(rows) - 1 - np.arange(len(left)), 1))[:: -u.shape[1]][most::-1]
    return int(np.argmax(left <= left.min() + 0.1 * max(left[0] - left.min(), left.min())))
