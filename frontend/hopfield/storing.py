"""Storage rules: the weights that make patterns the resting states of a Hopfield network."""

from contextlib import nullcontext

import numpy as np
from numpy.typing import NDArray

from neurogate.common import progress
from neurogate.common.errors import InputError
from neurogate.golden.formats import MAX_BITS, Codes, Format, Reals

MAX_PATTERNS = 4096
_TRIAL_PROBES = 256
_TRIAL_NOISE = (0.1, 0.25)


def hebb(spins: Reals) -> Reals:
    return spins.T @ spins


def storkey(spins: Reals) -> Reals:
    """Hebb's rule, less what the weights so far already say of each pattern."""
    size = spins.shape[1]
    weights = np.zeros((size, size))
    slow = len(spins) * weights.size > 10**8
    with progress.task("Storing", len(spins)) if slow else nullcontext(lambda _: None) as advance:
        for x in spins:
            part = (x / 2 - weights @ x) / size
            weights *= 1 + 2 / size
            weights += np.column_stack([x, part]) @ np.vstack([part, x])
            np.fill_diagonal(weights, 0)
            advance(1)
    return weights


def projection(spins: Reals) -> Reals:
    """Onto the patterns' span, so that correlated ones do not disturb each other."""
    return np.linalg.pinv(spins, rtol=1e-9) @ spins


RULES = {"hebb": hebb, "storkey": storkey, "projection": projection}


def check_rule(rule: str) -> str:
    if rule.lower() not in RULES:
        raise InputError(f"there is no rule '{rule}'; use {', '.join(RULES)}")
    return rule.lower()


def real_weights(patterns: Codes, rule: str) -> Reals:
    """Exactly symmetric, with a zero diagonal."""
    weights = RULES[rule](np.where(patterns, 1.0, -1.0))
    weights = np.round((weights + weights.T) / 2, 12)
    np.fill_diagonal(weights, 0)
    return weights


def with_noise(patterns: Codes, chance: float, rng: np.random.Generator) -> Codes:
    return np.where(rng.random(patterns.shape) < chance, 1 - patterns, patterns)


def wrong_neurons(weights: NDArray[np.number], probes: Codes, patterns: Codes) -> Codes:
    """For each probe, how many neurons its fields would set against its pattern."""
    return (((2.0 * probes - 1) @ weights >= 0) != patterns).sum(axis=1)


def integer_weights(weights: Reals, patterns: Codes, bits: int | None) -> tuple[Format, Codes]:
    """By default the narrowest that keep the stable patterns, and mend noise nearly as well."""
    if bits is not None:
        return _rounded(weights, bits)
    rng = np.random.default_rng(0)
    targets = rng.choice(patterns, _TRIAL_PROBES)
    trials = [with_noise(targets, noise, rng) for noise in _TRIAL_NOISE]

    def faults(matrix: NDArray[np.number]) -> tuple[NDArray[np.bool_], Codes]:
        errors = [wrong_neurons(matrix, probes, targets).sum() for probes in trials]
        return wrong_neurons(matrix, patterns, patterns) > 0, np.array(errors)

    unstable, errors = faults(weights)
    for width in range(2, MAX_BITS):
        format, codes = _rounded(weights, width)
        now_unstable, now_errors = faults(codes)
        if (now_unstable <= unstable).all() and (now_errors <= 1.06 * errors + 16).all():
            return format, codes
    return _rounded(weights, MAX_BITS)


def _rounded(weights: Reals, bits: int) -> tuple[Format, Codes]:
    """Round to nearest and saturate, at the scale that loses least."""
    high, peak = Format(bits).high, float(np.abs(weights).max()) or 1.0
    # A stride that shares no factor with common sizes meets every column.
    some = weights.reshape(-1)[:: 1 if weights.size < 1 << 18 else 61]

    def codes(values: Reals, step: float) -> Reals:
        return np.rint(values / step).clip(-high, high)

    steps = (peak / high * np.geomspace(1, 0.1, 16)).tolist()
    step = min(steps, key=lambda step: np.square(codes(some, step) * step - some).sum())
    return Format(bits, True, step), codes(weights, step).astype(np.int64)
