"""Rows that the calibration data makes likely but does not hold: far out, mixed anew, or steep."""

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.data.jitter import jittered
from neurogate.frontend.float_graph import FloatGraph
from neurogate.frontend.quantise.inputs import InputRanges
from neurogate.frontend.quantise.tails import Tails
from neurogate.golden.formats import Coding, Reals

_MIXED_UP_TO = 25  # columns are swapped between rows about as often as this over their count
_RARE = 4e-4
_TURNED_FLAGS = 3
_SEARCHED, _STEEPEST = 20_000, 48
_HELD_ROWS, _HELD_STEPS = 16, 64
_SETTLING_STEPS, _MOST_REPEATS = 10_000, 16
_SEARCH_WORK = 2**31


def unusual_rows(x: NDArray, ranges: InputRanges, count: int, rng: np.random.Generator) -> Reals:
    """A third mix columns of several rows, a third also have one value far out in its tail, and
    a third lie as far from the middle as one row in a few thousand may."""
    own, other = (x[rng.integers(len(x), size=count)].astype(np.float64) for _ in range(2))
    mixed = rng.random(own.shape) < min(0.5, _MIXED_UP_TO / len(x))
    rows, third = np.where(mixed, other, own), count // 3
    if ranges.pixels:
        return rows[:third]
    extent, middle = ranges.extent, np.median(x[:1024], axis=0)
    columns = rng.permutation(max(third, 2 * x.shape[1]))[:third] % (2 * x.shape[1])
    ends = np.concatenate([extent.low, extent.high])[columns]
    columns %= x.shape[1]
    share = np.where(ranges.flags[columns], 1, rng.uniform(0.3, 0.8, third))
    rows[np.arange(third), columns] = middle[columns] + (ends - middle[columns]) * share

    spreads = np.maximum(ranges.seen.span, 1e-300)
    distances = np.linalg.norm((x[:4096] - middle) / spreads, axis=1, keepdims=True)
    far = Tails().add(distances, distances).reach(_RARE).high
    away = own[third : 2 * third] - middle
    stretch = far / np.maximum(
        np.linalg.norm(away / spreads, axis=1, keepdims=True), far / 4 + 1e-300
    )
    rows[third : 2 * third] = np.clip(middle + away * stretch, extent.low, extent.high)
    if len(flags := np.flatnonzero(ranges.flags)):  # rare ones have yet to be seen together
        last = np.arange(2 * third, count)[:, np.newaxis]
        turned = rng.choice(flags, (len(last), _TURNED_FLAGS))
        kept = rng.random(turned.shape) < 0.5
        rows[last, turned] = np.where(kept, rows[last, turned], 1 - rows[last, turned])
    rows[:, ranges.whole] = np.rint(rows[:, ranges.whole])
    return rows


def held_rows(x: NDArray, rng: np.random.Generator) -> Reals:
    """Steps of a sequence on which an input stays put, so that a state has time to go far."""
    ends = np.unique([x.argmin(axis=0), x.argmax(axis=0)])
    chosen = np.append(
        rng.permutation(ends)[: _HELD_ROWS // 2], rng.integers(len(x), size=_HELD_ROWS)
    )
    return x[chosen[:_HELD_ROWS]].astype(np.float64).repeat(_HELD_STEPS, axis=0)


def until_settled(graph: FloatGraph, x: NDArray) -> NDArray:
    """A sequence, repeated if that takes a state clearly further than it went the first time."""
    if (times := min(_SETTLING_STEPS // len(x), _MOST_REPEATS)) < 2:
        return x
    delays = list(graph.topology.delays)
    states = [np.hstack([step[k][0] for k in delays]) for step in graph.trace(np.vstack([x, x]))]
    first, both = np.ptp(states[: len(x)], axis=0), np.ptp(states, axis=0)
    return np.tile(x, (times, 1)) if (both > 1.1 * first).any() else x


def steepest_rows(graph: FloatGraph, x: NDArray, whole: NDArray, rng: np.random.Generator) -> Reals:
    """Points among the samples where the outputs are steepest, which few samples would miss."""
    count = min(_SEARCHED, _SEARCH_WORK // (graph.work + 256 * x.shape[1]))
    if count < 20 * _STEEPEST:
        return np.empty((0, x.shape[1]))
    rows = jittered(x, count, rng)
    rows[:, whole] = np.rint(rows[:, whole])
    outputs = graph(rows)
    nudged = graph(rows + rng.choice([-1e-3, 1e-3], rows.shape) * np.ptp(x, axis=0))
    slopes = np.abs(nudged - outputs) / np.maximum(np.ptp(outputs, axis=0), 1e-300)
    steepest = np.argsort(np.nan_to_num(slopes.max(axis=1), posinf=0))[-_STEEPEST:]
    return rows[steepest[np.isfinite(outputs[steepest]).all(axis=1)]]


def rows_on_grid(coding: Coding, count: int, rng: np.random.Generator) -> Reals:
    """Stand-ins for a model that needs no data: noise and slow waves, from faint to full scale."""
    format, grid = coding.format, coding.grid
    low, high = (grid.lows, grid.highs) if grid else (format.low, format.high)
    noise = rng.normal(size=(count, coding.size))
    waves = np.cumsum(noise, axis=1) / np.sqrt(np.arange(1, coding.size + 1))
    shapes = np.where(rng.random((count, 1)) < 0.5, noise, waves)
    middle = np.clip(
        -coding.offsets / coding.steps, low + (high - low) / 4, high - (high - low) / 4
    )
    codes = middle + shapes * (high - low) * rng.uniform(0.02, 0.4, (count, 1))
    return coding.decode(np.clip(np.rint(codes), low, high).astype(np.int64))
