"""The one reader of DATA: samples as a matrix of numbers, with their targets."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend import cells
from neurogate.frontend.sources import Data, open_data
from neurogate.frontend.table import Table, from_columns
from neurogate.golden.design import Column, Model
from neurogate.golden.errors import InputError
from neurogate.golden.formats import Codes, Reals

MAX_CATEGORIES = 64
MAX_CLASSES = 1024
TASKS = ("classification", "regression")

Target = str | Sequence[str] | None
"""A column's name or number from 1; several as a list or with commas between."""

_USUAL_TARGETS = ("label", "target", "class")
_IDENTIFIER = re.compile(r"(?i:(|unnamed: 0|(.*[\W_])?(id|idx|index|no|nr|row)(_*)))|.*[a-z]I[dD]")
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

    @property
    def target(self) -> str | list[str] | None:
        """What to keep in a report, and to give `read_samples` later."""
        return self.targets[0] if len(self.targets) == 1 else list(self.targets) or None

    @property
    def classes(self) -> Codes:
        """Each sample's place in `labels`, or -1."""
        assert self.y is not None
        return cells.label_indices(self.y, self.labels)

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


def read_training(
    data: Data, target: Target = None, *, task: str | None = None, supervised: bool = True
) -> Dataset:
    """Samples to learn from; the inputs are every usable column but the target.

    The target is `y`, else a column named label, target or class, else the last. Unless
    `supervised`, there need be none and the last column is an input. `task` overrides the
    choice between classification and regression.
    """
    check_task(task)
    source, y = open_data(data)
    if isinstance(source, np.ndarray):
        source = _finite(source.reshape(len(source), -1))
        if y is None and (supervised or target is not None):
            source = from_columns(list(source.T))
    answers, wanted = None if y is None else _beside(y), []
    if isinstance(source, np.ndarray):
        x, columns = source, ()
    else:
        if answers is None:
            wanted = _find_targets(source, target) or _guess_target(source, supervised)
            answers = _select(source, wanted) if wanted else None
        columns = _choose_columns(source, wanted)
        x = _gather(source, columns)
        as_given = len(columns) + len(wanted) == len(source.names)
        if not source.named and as_given and all(c == Column(c.name) for c in columns):
            columns = ()
    if answers is None:
        return Dataset(x, columns=columns)
    return _with_known_targets(Dataset(x, _read_targets(answers, task), columns, answers.names))


def read_samples(data: Data, model: Model, target: Target = None) -> Dataset:
    """Inputs for `model`, with `y` if the data has the target too."""
    labels = getattr(model, "labels", ())
    return read_inputs(data, model.input.size, model.columns, target, labels)


def read_inputs(
    data: Data,
    size: int,
    columns: tuple[Column, ...] = (),
    target: Target = None,
    labels: tuple[str, ...] = (),
) -> Dataset:
    """`size` inputs per sample: matched by name to `columns` if both have names, else in order."""
    source, y = open_data(data)
    answers = None if y is None else _beside(y)
    if isinstance(source, np.ndarray):
        lone = source.ndim == 1 and size > 1
        source = _finite(source.reshape(1 if lone else len(source), -1))
        if source.shape[1] != size:
            source = from_columns(list(source.T))
    if isinstance(source, Table):
        inputs, wanted = _match(source, size, columns, target)
        answers = answers or (_select(source, wanted) if wanted else None)
        columns = columns or tuple(map(Column, inputs.names))
        source = _gather(inputs, columns)
        columns = columns if inputs.named else ()
    if answers is None:
        return Dataset(source, columns=columns)
    text = labels or any(column is None for column in answers.plain)
    y = _read_targets(answers, None if text else "regression", labels)
    return Dataset(source, y, columns, answers.names, labels)


def _finite(x: NDArray) -> NDArray:
    if x.dtype.kind == "f" and not np.isfinite(x).all():
        row, column = np.argwhere(~np.isfinite(x))[0]
        raise InputError(
            f"row {row + 1}, column {column + 1} is {x[row, column]}; "
            "every value must be a finite number"
        )
    return x


def _beside(y: NDArray) -> Table:
    names = ["y"] if y.shape[1] == 1 else [f"y{index}" for index in range(y.shape[1])]
    return from_columns(list(y.T), names)


def _select(table: Table, indices: list[int], names: Iterable[str] = ()) -> Table:
    own = tuple(table.names[index] for index in indices)
    plain = [table.plain[index] for index in indices]
    return Table(tuple(names) or own, table.named, plain, lambda i: table.texts(indices[i]))


def _listing(names: Sequence[str]) -> str:
    shown = names if len(names) <= 12 else [*names[:8], "...", *names[-3:]]
    return ", ".join(shown)


def _target_names(table: Table, target: Target) -> list[str]:
    if target is None or isinstance(target, str | int):
        whole = target is not None and table.find(str(target)) is not None
        return [] if target is None else [str(target)] if whole else str(target).split(",")
    return list(map(str, target))


def _find_targets(table: Table, target: Target) -> list[int]:
    found = []
    for name in _target_names(table, target):
        index = table.find(name)
        if index is None and name.isdecimal() and 1 <= int(name) <= len(table.names):
            index = int(name) - 1
        if index is None:
            raise InputError(f"there is no column '{name}'; the data has {_listing(table.names)}")
        found.append(index)
    return found


def _guess_target(table: Table, or_last: bool) -> list[int]:
    usual = _USUAL_TARGETS if table.find("x") is not None else (*_USUAL_TARGETS, "y")
    found = [index for index in map(table.find, usual) if index is not None][:1]
    if not found and or_last:
        found = [len(table.names) - 1]
        _log.info(f"the last column, '{table.names[-1]}', is taken as the target")
    return found


def _is_identifier(table: Table, index: int) -> bool:
    if not _IDENTIFIER.fullmatch(table.names[index]):
        return False
    values = table.plain[index]
    if values is None:
        values = table.texts(index)
    elif (values != np.round(values)).any():
        return False
    return len(np.unique(values)) == len(values)


def _choose_columns(table: Table, targets: list[int]) -> tuple[Column, ...]:
    columns: list[Column] = []
    for index, name in enumerate(table.names):
        if index in targets:
            continue
        if _is_identifier(table, index):
            _log.info(f"column '{name}' is left out: it only identifies rows")
        elif (values := table.numbers(index)) is None:
            texts = table.texts(index)
            categories = cells.sort_labels(texts)
            if len(categories) > min(MAX_CATEGORIES, max(4, len(texts) // 2)):
                _log.info(f"column '{name}' is left out: it has {len(categories)} different texts")
            else:
                columns += [Column(name, category) for category in categories]
        elif np.isnan(values).all():
            _log.info(f"column '{name}' is left out: it is empty")
        else:
            fill = float(np.nanmedian(values)) if np.isnan(values).any() else None
            columns.append(Column(name, fill=fill))
    if not columns:
        raise InputError(f"no column can serve as an input; the data has {_listing(table.names)}")
    return tuple(columns)


def _match(
    table: Table, size: int, columns: tuple[Column, ...], target: Target
) -> tuple[Table, list[int]]:
    """The table's inputs under the design's names, and where its targets are."""
    names = list(dict.fromkeys(column.name for column in columns))
    count, width = len(names) or size, len(table.names)
    asked = _target_names(table, target)
    wanted = [index for index in map(table.find, asked) if index is not None]
    wanted = wanted if len(wanted) == len(asked) else []
    absent = [name for name in names if table.find(name) is None]
    positional = not table.named and width == count
    if names and not absent and not positional:
        return table, wanted
    if table.named and not all(re.fullmatch(r"column\d+", name) for name in names):
        raise InputError(
            f"the design needs the column{'s' * (len(absent) > 1)} {_listing(absent)}; "
            f"the data has {_listing(table.names)}"
        )
    if positional:
        wanted = []
    elif not wanted and width > count:
        wanted = _guess_target(table, or_last=False)
    inputs = [index for index in range(width) if index not in wanted]
    if len(inputs) > count:
        inputs = [index for index in inputs if not _is_identifier(table, index)]
    if not wanted and len(inputs) == count + max(1, len(asked)):
        inputs, wanted = inputs[:count], inputs[count:]
        _log.info(f"the last column, '{table.names[wanted[-1]]}', is taken as the target")
    if len(inputs) != count:
        raise InputError(
            f"the design takes {count} values per sample, but the data has {width} columns"
        )
    return _select(table, inputs, names), wanted


def _gather(table: Table, columns: tuple[Column, ...]) -> Reals:
    exact = {name: index for index, name in enumerate(table.names)}
    unique = len(exact) == len(table.names)
    groups: dict[str, list[int]] = {}
    for place, column in enumerate(columns):
        groups.setdefault(column.name, []).append(place)
    x: dict[int, NDArray] = {}
    for name, places in groups.items():
        index = exact[name] if unique and name in exact else table.find(name)
        assert index is not None
        if columns[places[0]].category is None:
            x |= dict.fromkeys(places, _filled(table, index, columns[places[0]].fill))
            continue
        texts = table.texts(index)
        found = cells.label_indices(texts, [columns[place].category or "" for place in places])
        if len(unknown := texts[(found < 0) & (texts != "")]):
            _log.warning(
                f"{len(unknown)} cells of column '{name}', such as '{unknown[0]}', hold a text "
                "that training did not see; they count as empty"
            )
        x |= {place: found == order for order, place in enumerate(places)}
    return np.stack([x[place] for place in range(len(columns))], axis=1, dtype=np.float64)


def _numbers(table: Table, index: int) -> Reals:
    name, values = table.names[index], table.numbers(index)
    if values is None:
        texts = table.texts(index).tolist()
        row = next(i for i, t in enumerate(texts) if t and cells.number(t) is None)
        raise InputError(f"column '{name}' must hold numbers, but row {row + 1} is '{texts[row]}'")
    if np.isinf(values).any():
        raise InputError(f"row {np.isinf(values).argmax() + 1} of column '{name}' is infinite")
    return values


def _filled(table: Table, index: int, fill: float | None) -> Reals:
    name, values = table.names[index], _numbers(table, index)
    empty = np.isnan(values)
    if not empty.any():
        return values
    if fill is None:
        raise InputError(
            f"row {empty.argmax() + 1} of column '{name}' is empty or NaN; "
            "fill it in or remove the row"
        )
    _log.info(f"{empty.sum()} empty cells of column '{name}' count as {fill:g}, its median")
    return np.where(empty, fill, values)


def _read_targets(table: Table, task: str | None, labels: tuple[str, ...] = ()) -> NDArray:
    """Labels as text, or a row of numbers per sample; '' or NaN where a target is missing."""
    if len(table.names) == 1 and (labels or task == "classification"):
        return table.texts(0)
    if len(table.names) == 1 and task is None:
        values = table.numbers(0)
        if values is None:
            return table.texts(0)
        if _are_classes(values[~np.isnan(values)]):
            return np.where(np.isnan(values), "", table.texts(0))
    y = np.stack([_numbers(table, index) for index in range(len(table.names))], axis=1)
    if task != "regression" and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        return cells.spell(y.argmax(axis=1))
    if task == "classification":
        raise InputError("classification takes one target column, or columns of one-hot labels")
    return y


def _are_classes(values: Reals) -> bool:
    distinct = np.unique(values)
    if len(distinct) <= 2 or (distinct != np.round(distinct)).any():
        return len(distinct) <= 2
    if len(distinct) <= 20:
        return len(values) >= 2 * len(distinct)
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    counts = np.bincount(values.astype(np.int64))[int(distinct[0]) :] if numbered else None
    return counts is not None and counts.min() >= max(10, counts.max() / 3)


def _with_known_targets(dataset: Dataset) -> Dataset:
    y, name = dataset.y, ", ".join(dataset.targets)
    assert y is not None
    known = y != "" if y.ndim == 1 else ~np.isnan(y).any(axis=1)
    if not known.any():
        raise InputError(f"the target '{name}' is empty; name another with --target")
    if not known.all():
        _log.info(f"{np.count_nonzero(~known)} rows with no '{name}' are left out")
        dataset, y = dataset.take(known), y[known]
    if y.ndim == 2:
        return dataset
    words = np.unique(y)
    if all(cells.number(word) is not None for word in words):  # 1 and 1.0 are one class
        words = {cells.number(word): word for word in words[::-1]}.values()
    labels = cells.sort_labels(words)
    if len(labels) < 2:
        raise InputError(f"the target '{name}' is always '{labels[0]}'; name another with --target")
    if len(labels) > MAX_CLASSES or len(labels) == len(y) > MAX_CATEGORIES:
        raise InputError(
            f"the target '{name}' has {len(labels)} different labels in {len(y)} rows, too many "
            "to be classes; name another with --target"
        )
    return replace(dataset, y=np.array(labels)[cells.label_indices(y, labels)], labels=labels)
