"""Which columns of a table are to be predicted, and whether they are classes."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend import cells
from neurogate.frontend.table import Table, listing
from neurogate.golden.errors import InputError

Target = str | Sequence[str] | None
"""A column's name or number from 1; several as a list or with commas between."""

_USUAL_TARGETS = ("label", "target", "class")
_log = logging.getLogger("neurogate")


def target_names(table: Table, target: Target) -> list[str]:
    if target is None:
        return []
    if not isinstance(target, str | int):
        return list(map(str, target))
    return str(target).split(",") if table.find(str(target)) is None else [str(target)]


def find_targets(table: Table, target: Target) -> list[int]:
    found = []
    for name in target_names(table, target):
        index = table.find(name)
        if index is None and name.isdecimal() and 1 <= int(name) <= len(table.names):
            index = int(name) - 1
        if index is None:
            raise InputError(f"there is no column '{name}'; the data has {listing(table.names)}")
        found.append(index)
    return found


def guess_target(table: Table, or_last: bool) -> list[int]:
    usual = _USUAL_TARGETS if table.find("x") is not None else (*_USUAL_TARGETS, "y")
    found = [index for index in map(table.find, usual) if index is not None][:1]
    if not found and or_last:
        found = [len(table.names) - 1]
        _log.info(f"the last column, '{table.names[-1]}', is taken as the target")
    return found


def read_targets(table: Table, task: str | None, labels: tuple[str, ...] = ()) -> NDArray:
    """Labels as text, or a row of numbers per sample; '' or NaN where a target is missing."""
    if len(table.names) == 1 and (labels or task == "classification"):
        texts = table.texts(0)
        return np.where(np.isin(texts, labels), texts, cells.as_labels(texts))
    if len(table.names) == 1 and task is None and holds_classes(table, 0):
        values, texts = table.numbers(0), table.texts(0)
        return cells.as_labels(texts) if values is None else np.where(np.isnan(values), "", texts)
    y = np.stack([table.finite_numbers(index) for index in range(len(table.names))], axis=1)
    if task != "regression" and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        return cells.spell(y.argmax(axis=1))
    if task == "classification":
        raise InputError("classification takes one target column, or columns of one-hot labels")
    return y


def holds_classes(table: Table, index: int) -> bool:
    values = table.numbers(index)
    if values is None:
        return True
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if len(distinct) <= 2 or (distinct != np.round(distinct)).any():
        return len(distinct) <= 2
    if len(distinct) <= 20:
        return len(values) >= 2 * len(distinct)
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    counts = np.bincount(values.astype(np.int64))[int(distinct[0]) :] if numbered else None
    return counts is not None and counts.min() >= max(10, counts.max() / 3)
