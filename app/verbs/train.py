"""From a table of examples to a design."""

import logging
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from neurogate.common.errors import InputError
from neurogate.common.files import PathLike
from neurogate.frontend.data.datasets import Dataset, read_training
from neurogate.frontend.data.quality import compare
from neurogate.frontend.data.sources import Data
from neurogate.frontend.data.table import Target
from neurogate.frontend.data.wild import without_wild_rows
from neurogate.frontend.float_graph import FloatGraph
from neurogate.frontend.importers.sensor import check_counts, on_sensor_codes, read_format
from neurogate.frontend.quantise.calibration import Calibration, Goal, affordable_rows
from neurogate.frontend.quantise.choose import check_precision
from neurogate.frontend.training.lean import fit_lean
from neurogate.frontend.training.on_grid import Recipe, fit_on_grid
from neurogate.frontend.training.plain import (
    FEWEST_TO_VALIDATE,
    ROBUST_DROPOUT,
    Trained,
    fit_floats,
)
from neurogate.golden.activations import Activation
from neurogate.verbs.design import Design
from neurogate.verbs.fit import fitted, target_of
from neurogate.verbs.guard import guarded

HELD_OUT = 0.2
MAX_WEIGHTS = 2**24
_FEW_BITS = 5  # up to here, training on the grid does better than rounding afterwards
_STEPS = ("threshold", "bipolar")


@guarded
def train(
    data: Data,
    target: Target = None,
    *,
    hidden: int | Sequence[int] | None = None,
    activation: str | Activation = "relu",
    bits: int | None = None,
    tolerance: float | None = None,
    board: PathLike | None = None,
    input: str | None = None,
    test: Data = None,
    task: str | None = None,
    lean: bool = False,
    robust: bool = False,
    seed: int = 0,
) -> Design:
    """Train a network to predict `target`, and choose its formats.

    `hidden` lists the hidden layers' sizes. The report compares the design with the
    floating-point network on `test`, or else on a fifth of `data` that training did not see.
    `lean` trains for small unrolled logic, and `robust` to withstand dead neurons. With a
    `board` it is the best design that fits there. `input` is a sensor's format, such as "u12".
    """
    limit, chip, sensor = check_precision(bits, tolerance), target_of(board), read_format(input)
    if not isinstance(activation, Activation):
        activation = Activation(activation.lower().replace("_", "-"))
    if lean and activation.kind not in ("relu", *_STEPS):
        raise InputError(f"--lean trains relu, threshold or bipolar neurons, not {activation.kind}")
    if tolerance == 0:
        raise InputError("--tolerance 0 is for importing models of integers; give one above 0")
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed is a whole number from 0 to {2**32 - 1}, not {seed}")
    samples, check, measured_on = hold_out(read_training(data, target, task=task), test, seed)
    sizes = hidden_sizes(hidden, samples)
    if sensor:
        check_counts(samples.x, sensor)
    samples = without_wild_rows(samples, targets=True)[0]
    if robust and not sizes:
        raise InputError("--robust guards against dead hidden neurons, so it needs a hidden layer")
    # Such small products are slower on several threads, and their last bits may depend on them.
    with threadpool_limits(1):
        trained = fit_floats(samples, sizes, activation, robust=robust, seed=seed)
        network = _for_hardware(trained, bits, lean, ROBUST_DROPOUT if robust else 0.0, seed)
        network = on_sensor_codes(network, samples.x, sensor)[0] if sensor else network
        # Outputs that hardly move, as when nothing can be learned, have the range of their targets.
        spans = 0.0 if samples.labels else np.ptp(np.asarray(samples.y, np.float64), axis=0)
        goal, rows = Goal(limit, promised=False, least_spans=spans), samples.x
        rows = rows[affordable_rows(network, rows, times=0.25)]
        calibration = Calibration(network, rows, goal, survey=samples.x, seed=seed)
        model, report = fitted(
            calibration, bits, chip, lambda m: compare(m, trained.network(), check)
        )
    # Regression has no accuracy of its own; scripts that ask for it get R².
    report = {"accuracy": report.get("r2"), "float_accuracy": report.get("float_r2")} | report
    facts = {"measured_on": f"{len(check.x):,} {measured_on}", "target": samples.target}
    if sensor:
        facts["input"] = str(sensor)
    if lean:
        facts["nonzero_weights"] = sum(int((layer.weights != 0).sum()) for layer in model.layers)
    return Design(model, report | facts)


def hold_out(data: Dataset, test: Data, seed: int) -> tuple[Dataset, Dataset, str]:
    if test is not None:
        check = data.read_alike(test)
        if check.y is None:
            raise InputError(f"the test data has no column '{', '.join(data.targets)}'")
        return data, check, "test samples"
    if len(data.x) >= FEWEST_TO_VALIDATE:
        kept, held = data.split(HELD_OUT, seed)
        if len(held.x):
            return kept, held, "held-out samples"
    logging.getLogger("neurogate").warning(
        "there are too few samples to hold some out, so quality is measured on the training data"
    )
    return data, data, "training samples"


def hidden_sizes(hidden: int | Sequence[int] | None, data: Dataset) -> tuple[int, ...]:
    inputs = data.x.shape[1]
    hidden = (32 if inputs <= 256 else 64) if hidden is None else hidden
    sizes = tuple(hidden) if isinstance(hidden, Sequence) else (hidden,)
    sizes = () if sizes == (0,) else sizes
    if not all(hasattr(size, "__index__") and size > 0 for size in sizes):
        raise InputError(f"hidden layers have positive whole sizes, such as 64,32; not {hidden}")
    count = sum(a * b for a, b in pairwise((inputs, *sizes, len(data.labels or data.targets))))
    if count > MAX_WEIGHTS:
        raise InputError(f"that makes {count:,} weights; the limit is {MAX_WEIGHTS:,}")
    return tuple(map(int, sizes))


def _for_hardware(
    trained: Trained, bits: int | None, lean: bool, dropout: float, seed: int
) -> FloatGraph:
    kind = trained.mlp.activation.kind
    if lean:
        return fit_lean(trained, bits=bits, dropout=dropout, seed=seed)
    # Any rounding after training would flip some steps, each a large error.
    if kind in _STEPS or (kind == "relu" and bits and bits <= _FEW_BITS):
        return fit_on_grid(trained, Recipe(*[bits or 8] * 3), dropout=dropout, seed=seed)
    return trained.network()
