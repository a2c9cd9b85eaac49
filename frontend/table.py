"""A table as columns of numbers or text, wherever it came from."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend import cells
from neurogate.frontend.cells import Texts
from neurogate.golden.errors import InputError
from neurogate.golden.formats import Reals

MAX_BYTES = 2**32
MAX_COLUMNS = 2**14
MAX_CELLS = 2**28


def check_size(rows: int, columns: int, unpacked_bytes: int = 0) -> None:
    if rows * columns > MAX_CELLS or columns > MAX_COLUMNS or unpacked_bytes > MAX_BYTES:
        raise InputError(
            f"the data is too large: the limits are {MAX_BYTES >> 30} GiB unpacked and, for a "
            f"table, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Give a part of it"
        )


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by position. One with no header has the names `column1`, `column2` and so on."""

    names: tuple[str, ...]
    named: bool
    plain: list[Reals | None]
    """Each column that holds only plain numbers and empty cells (NaN)."""
    texts: Callable[[int], Texts]
    """A column as it is spelled."""
    value_type: Callable[[int], str | None] = lambda index: None
    """What a column's values are in Python; a text file does not say."""

    @property
    def rows(self) -> int:
        if not self.names:
            return 0
        return len(self.texts(0) if self.plain[0] is None else self.plain[0])

    def numbers(self, index: int) -> Reals | None:
        plain = self.plain[index]
        return cells.numbers(self.texts(index), self.names[index]) if plain is None else plain

    def find(self, name: str) -> int | None:
        """The column of that name; letter case and spaces count only where they must."""
        for key in (str, _loose):
            found = [index for index, own in enumerate(self.names) if key(own) == key(name)]
            if len(found) > 1:
                raise InputError(f"{len(found)} columns are named '{name}'; rename all but one")
            if found:
                return found[0]
        return None

    def select(self, indices: list[int], names: Iterable[str] = ()) -> "Table":
        """Those columns, under other `names` if any are given."""
        names = tuple(names) or tuple(self.names[index] for index in indices)
        plain = [self.plain[index] for index in indices]
        return Table(
            names,
            self.named,
            plain,
            lambda place: self.texts(indices[place]),
            lambda place: self.value_type(indices[place]),
        )

    def finite_numbers(self, index: int) -> Reals:
        """A column that must hold numbers, with NaN for an empty cell."""
        name, values = self.names[index], self.numbers(index)
        if values is None:
            texts = self.texts(index).tolist()
            row = next(i for i, text in enumerate(texts) if text and cells.number(text) is None)
            raise InputError(
                f"column '{name}' must hold numbers, but row {row + 1} is '{texts[row]}'"
            )
        if np.isinf(values).any():
            raise InputError(f"row {np.isinf(values).argmax() + 1} of column '{name}' is infinite")
        return values


def listing(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names if len(names) <= 12 else [*names[:8], "...", *names[-3:]])


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def positional_names(count: int) -> tuple[str, ...]:
    return tuple(f"column{index + 1}" for index in range(count))


def from_columns(columns: list[NDArray], names: list[Any] | None = None) -> Table:
    if len({column.shape for column in columns}) != 1 or columns[0].ndim != 1:
        raise InputError("a table needs columns of equal length, with one value per cell")
    plain = [c.astype(np.float64) if c.dtype.kind in "biuf" else None for c in columns]
    named = names is not None and names != list(range(len(columns)))
    spelled = (
        tuple(str(name).strip() for name in names or ()) if named else positional_names(len(plain))
    )
    return Table(
        spelled,
        named,
        plain,
        cache(lambda index: cells.spell(columns[index])),
        lambda index: cells.value_type(columns[index]),
    )
