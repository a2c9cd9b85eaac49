"""How good answers are. Samples whose target is missing do not count."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurogate.frontend.data import spelling
from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.float_graph import FloatGraph
from neurogate.golden.design import Answers, Model
from neurogate.golden.formats import Reals


def accuracy(labels: ArrayLike, y: ArrayLike) -> float:
    """The share of `labels` that are right. The reader has spelled `y` as the design does."""
    given, truth = spelling.spell(np.ravel(labels)), spelling.spell(np.ravel(y))
    known = truth != ""
    return float((given == truth)[known].mean()) if known.any() else 0.0


def rmse(outputs: Reals, y: Reals) -> float:
    return float(np.sqrt(np.nanmean(np.square(outputs - y))))


def r_squared(outputs: Reals, y: Reals) -> float:
    """The share of variance explained, averaged over the outputs; a constant target gives 0."""
    errors, spreads = np.nanmean(np.square(outputs - y), axis=0), np.nanvar(y, axis=0)
    unexplained = np.divide(errors, spreads, out=np.ones_like(errors), where=spreads > 0)
    return float(1 - unexplained.mean())


def measure(answers: Answers, y: NDArray | None) -> dict[str, float]:
    """`accuracy` for a classifier, `r2` and `rmse` for regression; nothing if `y` cannot tell."""
    if y is None or (y == "" if y.dtype.kind in "OU" else np.isnan(y)).all():
        return {}
    if answers.labels is not None:
        return {"accuracy": accuracy(answers.labels, y)} if y.size == len(y) else {}
    if y.shape != answers.outputs.shape:
        numbered = y.size == len(y) and np.isin(y, range(answers.outputs.shape[1])).all()
        return {"accuracy": accuracy(answers.outputs.argmax(axis=1), y)} if numbered else {}
    return {"r2": r_squared(answers.outputs, y), "rmse": rmse(answers.outputs, y)}


def measure_design(model: Model, samples: Dataset) -> dict[str, float]:
    if samples.y is None:
        return {}
    runner, blocks = model.start(), range(0, len(samples.x), 4096)
    codes = [runner.compute(model.encode(samples.x[at : at + 4096])[0]).codes for at in blocks]
    return measure(model.answers(np.concatenate(codes)), samples.y)


def compare(model: Model, network: FloatGraph, samples: Dataset) -> dict[str, float]:
    """The design's measures, and beside each that of the floating-point network."""
    fixed = measure_design(model, samples)
    floating = measure(network.answers(samples.x), samples.y) if fixed else {}
    return fixed | {f"float_{name}": value for name, value in floating.items()}
