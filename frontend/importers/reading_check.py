"""A model that import has misread must fail, whatever the operator: so it is asked itself."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.float_graph import Truth
from neurogate.frontend.importers.source import Source
from neurogate.frontend.quantise.calibration import Calibration
from neurogate.frontend.quantise.fidelity import Judge
from neurogate.golden.design import Column

_LEAST_DIFFERENCE = 1e-3  # of an output's range; less may be the model's own single precision
_UNUSUAL_ROWS = 300


def check_reading(source: Source, calibration: Calibration, place: str) -> None:
    """Refuses a model whose runtime does not give what its float graph does, on the calibration
    rows and on others that they make likely."""
    if source.run is None:
        return
    _compare(source, calibration.judges.all, place)
    if len(rows := calibration.unusual):
        rows = _with_one_category(rows[:: -(-len(rows) // _UNUSUAL_ROWS)], source.graph.columns)
        try:
            truth = source.run(rows)
        except InputError:  # the model takes no such rows: an index past its table, for one
            return
        judge = Judge(calibration.judges.yardstick, rows, truth, noise=source.step_noise)
        _compare(source, judge, "inputs a little beyond the calibration data", relative=True)


def _with_one_category(rows: NDArray, columns: Sequence[Column]) -> NDArray:
    """Rows that are mixed anew may flag several texts for one cell, which no table can hold."""
    rows = rows.copy()
    for name in {column.name for column in columns if column.category is not None}:
        flags = [place for place, column in enumerate(columns) if column.name == name]
        rows[:, flags] = np.eye(len(flags))[rows[:, flags].argmax(axis=1)]
    return rows


def check_answers(truth: Truth, x: NDArray, size: int, runtime: str) -> None:
    if truth.outputs.shape != (len(x), size):
        raise InputError(
            f"{runtime} gives {truth.outputs.shape[1]} outputs, where import reads {size}"
        )
    if not np.isfinite(truth.outputs).all():
        row = int((~np.isfinite(truth.outputs)).any(axis=1).argmax())
        raise InputError(f"the model itself gives NaN or an infinity for calibration row {row + 1}")


def _compare(source: Source, judge: Judge, place: str, *, relative: bool = False) -> None:
    graph, yardstick, truth = judge.graph, judge.yardstick, judge.truth
    outputs = yardstick.outputs(judge.scores)
    misses = yardstick.misses(outputs, truth.outputs, truth.precision)
    if relative:  # far out, the model's own rounding grows with its outputs
        misses /= np.maximum(1, np.abs(outputs - np.median(outputs, axis=0)) / yardstick.spans)
    misses, limit = misses.max(axis=1), max(yardstick.tolerance, _LEAST_DIFFERENCE)
    wrong = (misses > limit) & ~judge.unsure
    if truth.winners is not None and not wrong.any():
        scores = graph.rivals(judge.scores)
        lost = scores.max(axis=1) - scores[np.arange(len(scores)), truth.winners]
        wrong = ((lost > limit * np.ptp(scores)) | (truth.winners < 0)) & ~judge.unsure
        misses = np.where(wrong, 1.0, misses)
    if not wrong.any() and (misses > limit).any():
        # Steps that the runtime's noise may turn excuse only as much as turning them all does.
        turned = [
            yardstick.outputs(graph(judge.x, judge.steps.nudged(k * source.step_noise)))
            for k in (-1, 1)
        ]
        spread = np.max([yardstick.misses(each, outputs).max(axis=1) for each in turned], axis=0)
        if np.linalg.norm(misses) > 3 * np.linalg.norm(np.maximum(spread, limit / 3)):
            wrong = misses > limit
    if wrong.any():
        row = int(np.where(wrong, misses, 0).argmax())
        raise InputError(
            f"the model computes something that a design cannot: on {place.format(row + 1)}, "
            f"{source.runtime} gives a result that differs by {misses[row] * 100:.3g}% of an "
            "output's range from the model as import reads it, before any rounding of ours. Causes "
            "are integers that wrap around, a step across the samples of a batch, and a model's "
            "own rounding that is coarser than --tolerance"
        )
