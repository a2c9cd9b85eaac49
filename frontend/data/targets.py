"""Which columns of a table are to be predicted, and whether they are classes."""

import logging

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.data import spelling
from neurogate.frontend.data.table import DataTable, Target, listing

_USUAL = ("label", "target", "class", "y")
_ALSO_MEANT = ("outcome", "output", "result", "response")


def target_names(table: DataTable, target: Target) -> list[str]:
    if not isinstance(target, str | int):
        return [] if target is None else list(map(str, target))
    return str(target).split(",") if table.find(str(target)) is None else [str(target)]


def find_targets(table: DataTable, target: Target) -> list[int]:
    found = []
    for name in target_names(table, target):
        index = table.find(name)
        if index is None and name.isdecimal() and 1 <= int(name) <= len(table.names):
            index = int(name) - 1
        if index is None:
            raise InputError(f"there is no column '{name}'; the data has {listing(table.names)}")
        found.append(index)
    return found


def usual_targets(table: DataTable) -> dict[str, int]:
    """The columns that are named as targets usually are. Beside an x, y is a coordinate."""
    names = _USUAL if table.find("x") is None else _USUAL[:-1]
    return {name: index for name in names if (index := table.find(name)) is not None}


def guess_target(table: DataTable) -> int:
    """`class` and `y` also name inputs, so they give way to no other column that may be meant."""
    usual, last = usual_targets(table), len(table.names) - 1
    if not usual:
        logging.getLogger("neurogate").info(
            f"the last column, '{table.names[-1]}', is taken as the target"
        )
        return last
    name, index = next(iter(usual.items()))
    rival = usual.get("target", index)
    if last in (*usual.values(), *map(table.find, _ALSO_MEANT)) and last != index:
        rival = last
    elif last != index and name in ("class", "y") and holds_classes(table, last):
        rival = last if 2 <= len(set(table.texts(last))) <= max(2, table.rows / 2) else rival
    if rival != index:
        raise InputError(
            f"the target may be '{table.names[index]}' or '{table.names[rival]}'; "
            "name it with --target"
        )
    return index


def read_targets(
    table: DataTable, indices: list[int], task: str | None, labels: tuple[str, ...] = ()
) -> NDArray:
    """Labels as text, or a row of numbers per sample; '' or NaN where a target is missing."""
    first, asked = indices[0], labels or task == "classification"
    if len(indices) == 1 and (asked or (task is None and holds_classes(table, first))):
        texts, values = table.texts(first), None if asked else table.numbers(first)
        gaps = spelling.NO_LABEL - set(labels)
        missing = [text in gaps for text in texts] if values is None else np.isnan(values)
        found = spelling.label_indices(texts, labels)
        texts = np.where(found < 0, texts, np.array([*labels, ""], object)[found])
        return np.where(missing, "", texts)
    y = np.stack([table.finite_numbers(index).values for index in indices], axis=1)
    if task != "regression" and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        return spelling.spell(y.argmax(axis=1))
    if task == "classification":
        raise InputError("classification takes one target column, or columns of one-hot labels")
    return y


def holds_classes(table: DataTable, index: int) -> bool:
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
