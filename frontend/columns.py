"""Which columns of a table are inputs, and their values as a matrix."""

import logging
import re

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend import cells
from neurogate.frontend.table import Table, listing
from neurogate.frontend.targets import Target, guess_target, holds_classes, target_names
from neurogate.golden.design import Column
from neurogate.golden.errors import InputError
from neurogate.golden.formats import Reals

MAX_CATEGORIES = 64

_IDENTIFIER = re.compile(r"(?i:(|unnamed: 0|(.*[\W_])?(id|idx|index|no|nr|row)(_*)))|.*[a-z]I[dD]")
_log = logging.getLogger("neurogate")


def _is_identifier(table: Table, index: int) -> bool:
    if not _IDENTIFIER.fullmatch(table.names[index]):
        return False
    values = table.plain[index]
    if values is None:
        values = table.texts(index)
    elif (values != np.round(values)).any():
        return False
    return len(np.unique(values)) == len(values)


def choose_columns(table: Table, targets: list[int]) -> tuple[Column, ...]:
    columns: list[Column] = []
    for index, name in enumerate(table.names):
        if index in targets:
            continue
        inputs = _as_inputs(table, index)
        if isinstance(inputs, str):
            _log.info(f"column {repr(name) if name else index + 1} is left out: {inputs}")
        else:
            columns += inputs
    if not columns:
        raise InputError(f"no column can serve as an input; the data has {listing(table.names)}")
    return tuple(columns)


def _as_inputs(table: Table, index: int) -> list[Column] | str:
    """The inputs that a column makes, or why it makes none."""
    name = table.names[index]
    if _is_identifier(table, index):
        return "it only identifies rows"
    if (values := table.numbers(index)) is not None:
        empty = np.isnan(values)
        if empty.all():
            return "it is empty"
        return [Column(name, fill=float(np.nanmedian(values)) if empty.any() else None)]
    texts = table.texts(index)
    if cells.are_dates(texts):
        return "it holds dates; to use them, make them numbers, such as an age in days"
    categories = cells.distinct_labels(texts)
    if len(categories) > min(MAX_CATEGORIES, max(4, len(texts) // 2)):
        return f"it has {len(categories):,} different texts"
    return [Column(name, category) for category in categories]


def match_columns(
    table: Table, size: int, columns: tuple[Column, ...], target: Target
) -> tuple[Table, list[int]]:
    """The table's inputs under the design's names, and where its targets are."""
    names = list(dict.fromkeys(column.name for column in columns))
    count, width = len(names) or size, len(table.names)
    asked = target_names(table, target)
    wanted = [index for index in map(table.find, asked) if index is not None]
    wanted = wanted if len(wanted) == len(asked) else []
    absent = [name for name in names if table.find(name) is None]
    positional = not table.named and width == count
    if names and not absent and not positional:
        usual = [] if asked else guess_target(table, or_last=False)
        return table, wanted or [index for index in usual if index not in map(table.find, names)]
    if table.named and not all(re.fullmatch(r"column\d+", name) for name in names):
        raise InputError(
            f"the design needs the column{'s' * (len(absent) > 1)} {listing(absent)}; "
            f"the data has {listing(table.names)}"
        )
    if positional:
        wanted = []
    elif not wanted and width > count:
        wanted = guess_target(table, or_last=False)
    inputs = [index for index in range(width) if index not in wanted]
    if len(inputs) > count:
        inputs = [index for index in inputs if not _is_identifier(table, index)]
    spare = len(inputs) - count
    if not wanted and spare == max(1, len(asked)) and (asked or _ends_in_labels(table, inputs)):
        inputs, wanted = inputs[:count], inputs[count:]
        _log.info(f"the last column, '{table.names[wanted[-1]]}', is taken as the target")
    if len(inputs) != count:
        raise InputError(
            f"the design takes {count} value{'s' * (count > 1)} per sample, but the data has "
            f"{width} column{'s' * (width > 1)}{f' ({listing(table.names)})' * table.named}"
            + "; keep only its inputs, in order, and any column named 'target'"
            * (spare > 0)
        )
    return table.select(inputs, names), wanted


def _ends_in_labels(table: Table, indices: list[int]) -> bool:
    """Of one column too many, the spare may as well be the first, as in `time, u`."""
    first = table.numbers(indices[0])
    clock = first is None or (np.diff(first) > 0).all()
    return table.numbers(indices[-1]) is None or (holds_classes(table, indices[-1]) and not clock)


def gather(table: Table, columns: tuple[Column, ...]) -> Reals:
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


def _filled(table: Table, index: int, fill: float | None) -> Reals:
    name, values = table.names[index], table.finite_numbers(index)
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
