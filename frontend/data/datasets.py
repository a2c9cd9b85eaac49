"""The one reader of DATA: samples as a matrix of numbers, with their targets."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.data import spelling
from neurogate.frontend.data.columns import (
    MAX_CATEGORIES,
    choose_columns,
    describe_numbers,
    gather,
    match_columns,
    match_names,
)
from neurogate.frontend.data.sources import Data, open_data
from neurogate.frontend.data.table import DataTable, Schema, Target, from_columns, positional_names
from neurogate.frontend.data.targets import find_targets, guess_target, read_targets, usual_targets
from neurogate.golden.design import Column, Model, Port
from neurogate.golden.formats import Codes
from neurogate.golden.graph import Graph
from neurogate.golden.learner import network_of

MAX_CLASSES = 1024
TASKS = ("classification", "regression")

_log = logging.getLogger("neurogate")


@dataclass(frozen=True, eq=False)
class Dataset:
    x: NDArray[np.number]
    """A row per sample, in the user's units."""
    y: NDArray | None = None
    """A label (text) per sample; for regression, a row of numbers per sample."""
    columns: tuple[Column, ...] = ()
    targets: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """The classes in sorted order; none for regression."""
    label_type: str | None = None
    """What the targets were in Python; None if they came from a text file."""
    shape: tuple[int, ...] = ()
    """Of one sample, if it had several axes."""
    header: tuple[str, ...] = ()
    """Every column of the table, with the target and those left out."""

    def read_alike(self, data: Data) -> "Dataset":
        """More samples of the same kind, as for a test."""
        size = self.x.shape[1]
        return read_inputs(
            data, size, self.columns, self.target, self.labels, self.shape, self.header
        )

    @property
    def inputs(self) -> tuple[Port, ...]:
        return (Port("x", self.shape),) if self.shape else ()

    @property
    def target(self) -> str | list[str] | None:
        """What to keep in a report, and to give `read_samples` later."""
        return self.targets[0] if len(self.targets) == 1 else list(self.targets) or None

    @property
    def classes(self) -> Codes:
        """Each sample's place in `labels`, or -1."""
        assert self.y is not None
        return spelling.label_indices(self.y, self.labels)

    def take(self, rows: NDArray | slice) -> Self:
        return replace(self, x=self.x[rows], y=None if self.y is None else self.y[rows])

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """Shuffle, and hold out `share` of the samples, of each class alike: (kept, held out)."""
        order = np.random.default_rng(seed).permutation(len(self.x))
        groups = self.classes[order] if self.labels else np.zeros(len(order), np.int64)
        held = np.zeros(len(order), bool)
        for group in np.unique(groups):
            members = np.flatnonzero(groups == group)
            held[members[: round(len(members) * share)]] = True
        return self.take(order[~held]), self.take(order[held])


def check_task(task: str | None) -> None:
    if task not in (None, *TASKS):
        raise InputError(f"the task is {' or '.join(TASKS)}, not '{task}'")


def paired(data: Data, target: Target) -> tuple[Data, Target]:
    """With a target that is given as values, as in `train(x, y)`, moved into the data."""
    return ((data, target), None) if _are_values(target) else (data, target)


def read_training(
    data: Data, target: Target = None, *, task: str | None = None, supervised: bool = True
) -> Dataset:
    """Samples to learn from; the inputs are every usable column but the target.

    The target is `y`, else a column named label, target or class, else the last. Unless
    `supervised`, there need be none and the last column is an input. `task` overrides the
    choice between classification and regression.
    """
    check_task(task)
    if isinstance(data, Dataset):
        return data
    data, target = paired(data, target)
    source, y = open_data(data)
    shape: tuple[int, ...] = ()
    if isinstance(source, np.ndarray):
        shape, source = source.shape[1:] * (source.ndim > 2), source.reshape(len(source), -1)
        if _has_gaps(source) or (y is None and (supervised or target is not None)):
            source = from_columns(list(source.T))
    if isinstance(source, np.ndarray):
        dataset, wanted = Dataset(source), []
    else:
        wanted = [] if y is not None else find_targets(source, target)
        if y is None and not wanted:
            wanted = [guess_target(source)] if supervised else [*usual_targets(source).values()][:1]
        columns = choose_columns(source, wanted)
        schema = Schema(len(columns), columns)
        x = gather(source, match_names(source, schema), schema)
        as_given = columns == tuple(map(Column, positional_names(len(columns))))
        dataset = Dataset(x, columns=() if as_given else columns, header=source.names)
    dataset = replace(dataset, shape=shape if math.prod(shape) == dataset.x.shape[1] else ())
    dataset = _with_targets(dataset, source, wanted, y, task)
    return dataset if dataset.y is None else _with_known_targets(dataset)


def read_samples(data: Data, model: Model, target: Target = None) -> Dataset:
    """Inputs for `model`, with `y` if the data has the target too."""
    model = network_of(model)
    size, columns = model.input.size, model.columns
    if not isinstance(model, Graph):
        return read_inputs(data, size, columns, target)
    return read_inputs(
        data, size, columns, target, model.labels, model.input_shape, model.header, model.inputs
    )


def read_inputs(
    data: Data,
    size: int,
    columns: tuple[Column, ...] = (),
    target: Target = None,
    labels: tuple[str, ...] = (),
    shape: tuple[int, ...] = (),
    header: tuple[str, ...] = (),
    ports: tuple[Port, ...] = (),
) -> Dataset:
    """`size` inputs per sample: matched by name to `columns` if both have names, else in order."""
    if isinstance(data, Dataset):
        return data
    schema = Schema(size, columns, target, labels, shape, header, ports)
    source, y = open_data(data, schema)
    if isinstance(source, np.ndarray):
        source = source.reshape(len(source), -1)
        if source.shape[1] != size or _has_gaps(source):
            source = from_columns(list(source.T))
    x, wanted = source, []
    if not isinstance(x, np.ndarray):
        inputs, wanted = match_columns(x, schema)
        if x.named or (not columns and inputs != list(range(size))):
            columns = columns or tuple(describe_numbers(x, i, fill=False) for i in inputs)
            header = header or x.names
        x = gather(x, inputs, schema)
    dataset = Dataset(x, None, columns, (), labels, None, shape, header)
    return _with_targets(dataset, source, wanted, y, None, later=True)


def _with_targets(
    dataset: Dataset,
    table: DataTable | NDArray,
    wanted: list[int],
    y: NDArray | None,
    task: str | None,
    *,
    later: bool = False,
) -> Dataset:
    """They are `y`, or else the `wanted` columns. In `later` data, the design decides the task."""
    if y is not None:
        names = ["y"] if y.shape[1] == 1 else [f"y{index}" for index in range(y.shape[1])]
        table, wanted = from_columns(list(y.T), names), list(range(len(names)))
    if not wanted or not isinstance(table, DataTable):
        return replace(dataset, labels=())
    if later and not dataset.labels and all(map(table.read, wanted)):
        task = "regression"
    return replace(
        dataset,
        y=read_targets(table, wanted, task, dataset.labels),
        targets=tuple(table.names[index] for index in wanted),
        label_type=table.value_type(wanted[0]) if len(wanted) == 1 else None,
    )


def _has_gaps(x: NDArray) -> bool:
    """Such an array is read as a table, which fills in NaN and refuses infinities by their cell."""
    return x.dtype.kind == "f" and not np.isfinite(x).all()


def _are_values(target: Target) -> bool:
    """As in scikit-learn's `fit(x, y)`: the names or numbers of columns would never repeat."""
    if target is None or np.ndim(target) == 0:
        return False
    values = np.ravel(target).tolist()
    numeric_array = hasattr(target, "shape") and np.asarray(target).dtype.kind in "biu"
    return numeric_array or len(set(values)) < len(values) or float in map(type, values)


def _with_known_targets(dataset: Dataset) -> Dataset:
    y, name = dataset.y, ", ".join(dataset.targets)
    assert y is not None
    known = np.asarray(y != "" if y.ndim == 1 else ~np.isnan(y).any(axis=1))
    if not known.any():
        raise InputError(f"the target '{name}' is empty; name another with --target")
    if not known.all():
        _log.info(f"{np.count_nonzero(~known)} rows with no '{name}' are left out")
        dataset, y = dataset.take(known), y[known]
    if y.ndim == 2:
        return dataset
    labels = spelling.distinct_labels(y)
    if len(labels) < 2:
        raise InputError(f"the target '{name}' is always '{y[0]}'; name another with --target")
    if len(labels) > min(MAX_CLASSES, max(MAX_CATEGORIES, 0.8 * len(y))):
        raise InputError(
            f"the target '{name}' has {len(labels)} different labels in {len(y)} rows, too many "
            "to be classes; name another with --target"
        )
    return replace(
        dataset, y=np.array(labels, object)[spelling.label_indices(y, labels)], labels=labels
    )
