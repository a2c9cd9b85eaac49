"""Pictures of Hopfield networks at work."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from neurogate.common import progress
from neurogate.common.files import PathLike
from neurogate.frontend.hopfield import storing
from neurogate.frontend.hopfield.dominance import Reduction
from neurogate.frontend.problems import Problem
from neurogate.golden.formats import Codes, Reals
from neurogate.golden.hopfield import Hopfield
from neurogate.plots import drawing

_MOST_PROBES, _MOST_STEPS = 8, 5
_CAPACITY_NEURONS, _CAPACITY_PROBES, _CAPACITY_NOISE = 256, 100, 0.1


def draw_recall(path: PathLike, model: Hopfield, samples: Codes) -> None:
    """A row per probe: the probe, the state after some sweeps, the result, and the energy."""
    golden, unsorted = model.start(), np.argsort(model.order)
    histories = [golden.history(sample) for sample in samples[:_MOST_PROBES]]
    across = min(_MOST_STEPS, max(map(len, histories)) - 2) + 2
    with drawing(path, 1.4 * across + 3, 1.5 * len(histories) + 0.4) as figure:
        grid = figure.add_gridspec(len(histories), across + 1, width_ratios=[1] * across + [2])
        for row, history in enumerate(histories):
            states = history[:, unsorted]
            sweeps = np.unique(np.linspace(0, len(states) - 2, across - 1).round().astype(int))
            found = "result" if model.patterns is None else model.identify(states[-1:])[0]
            for column, sweep in enumerate(sweeps):
                title = f"sweep {sweep}" if sweep else "probe"
                _show(figure.add_subplot(grid[row, column]), model, states[sweep], title)
            title = found if found in ("result", "spurious") else f"→ {found}"
            _show(figure.add_subplot(grid[row, across - 1]), model, states[-1], title)
            axes = figure.add_subplot(grid[row, across])
            axes.plot(golden.energies(history) * model.format.scale, marker=".")
            axes.locator_params(axis="x", integer=True)
            axes.set_title("energy by sweep", fontsize=9)
            axes.tick_params(labelsize=7)


def _show(axes: Any, model: Hopfield, state: Codes, title: str) -> None:
    side = math.ceil(math.sqrt(model.size))
    height, width = model.image_shape or (math.ceil(model.size / side), side)
    pixels = np.full(height * width, 0.5)
    pixels[: model.size] = state
    axes.imshow(pixels.reshape(height, width), cmap="gray", vmin=0, vmax=1)
    axes.set(xticks=[], yticks=[])
    axes.set_title(title[:24], fontsize=9)


def draw_capacity(path: PathLike, model: Hopfield) -> None:
    """Each rule on random patterns, beside theory; a line marks the load of `model`."""
    size, rng = int(np.clip(model.size, 32, _CAPACITY_NEURONS)), np.random.default_rng(0)
    counts = np.unique(np.rint(size * np.geomspace(0.02, 0.7, 18)).clip(2).astype(int))
    with drawing(path, 11, 4.5) as figure, progress.task("Measuring capacity"):
        recalled, errors = figure.subplots(1, 2)
        for rule in storing.RULES:
            trials = np.array(
                [_trial(rng.integers(2, size=(count, size)), rule, rng) for count in counts]
            )
            recalled.plot(counts / size, trials[:, 0], marker=".", label=rule)
            errors.plot(counts / size, trials[:, 1], marker=".", label=rule)
        theory = [math.erfc(math.sqrt((size - 1) / (2 * count - 2))) / 2 for count in counts]
        errors.plot(counts / size, theory, "k--", label="hebb, in theory")
        recalled.axvline(0.138, color="C0", linestyle="--", label="hebb's limit, 0.138")
        limit = 1 / math.sqrt(2 * math.log(size))
        recalled.axvline(limit, color="C1", linestyle="--", label="storkey's, 1/√(2 ln N)")
        recalled.set_ylabel(f"recalled exactly from {_CAPACITY_NOISE:.0%} noise")
        errors.set_ylabel("unstable neurons of stored patterns")
        for axes in (recalled, errors):
            axes.axvline(len(model.names) / model.size, color="grey", label="this memory")
            axes.set_xlabel("patterns per neuron")
            axes.legend(fontsize=8)
        figure.suptitle(f"Capacity for random patterns, at {size} neurons")


def _trial(patterns: Codes, rule: str, rng: np.random.Generator) -> tuple[float, float]:
    _, weights = storing.integer_weights(storing.real_weights(patterns, rule), patterns, 12)
    model = Hopfield.of(weights)
    targets = rng.choice(patterns, _CAPACITY_PROBES)
    probes = storing.with_noise(targets, _CAPACITY_NOISE, rng)
    states = model.states(model.start().compute(model.samples(probes)).codes)
    wrong = storing.wrong_neurons(weights, patterns, patterns).sum() / patterns.size
    return float((states == targets).all(axis=1).mean()), float(wrong)


def draw_annealing(
    path: PathLike,
    problem: Problem,
    reduction: Reduction,
    model: Hopfield,
    sample: Codes,
    values: Reals,
) -> None:
    """The course of one read, and the spread of all."""
    name = "cut" if problem.kind == "maxcut" else "objective"
    shown = replace(
        model, schedule=replace(model.schedule, sweeps=min(model.schedule.sweeps, 5000))
    )
    history = reduction.expand(shown.start().history(sample)[:, np.argsort(model.order)])
    with drawing(path, 10, 4) as figure:
        course, spread = figure.subplots(1, 2)
        course.plot(problem.values(history)[1:])
        course.set(xlabel="sweep", ylabel=name, title="One read")
        distinct, counts = np.unique(values, return_counts=True)
        spread.stem(distinct, counts, basefmt=" ")
        spread.set(xlabel=name, ylabel="reads", title="Where reads ended")
