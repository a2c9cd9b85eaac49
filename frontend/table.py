"""Tables from CSV, TSV and Parquet files, data frames and plain matrices."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend import cells
from neurogate.frontend.cells import Texts
from neurogate.golden.errors import InputError
from neurogate.golden.formats import Reals

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_SEPARATORS = "\t;,| "
_HEAD_ROWS = 50


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by position. One with no header has the names `column1`, `column2` and so on."""

    names: tuple[str, ...]
    named: bool
    plain: list[Reals | None]
    """Each column that holds only plain numbers and empty cells (NaN)."""
    texts: Callable[[int], Texts]
    """A column as it is spelled."""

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


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def _positions(count: int) -> tuple[str, ...]:
    return tuple(f"column{index + 1}" for index in range(count))


def from_columns(columns: list[NDArray], names: list[Any] | None = None) -> Table:
    if len({column.shape for column in columns}) != 1 or columns[0].ndim != 1:
        raise InputError("a table needs columns of equal length, with one value per cell")
    plain = [c.astype(np.float64) if c.dtype.kind in "biuf" else None for c in columns]
    named = names is not None and names != list(range(len(columns)))
    spelled = tuple(str(name).strip() for name in names or ()) if named else _positions(len(plain))
    return Table(spelled, named, plain, cache(lambda index: cells.spell(columns[index])))


def read_table(path: Path) -> Table:
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    # DuckDB takes a name as a pattern.
    pattern = re.sub(r"[*?\[]", r"[\g<0>]", str(path.resolve()))
    with _explained(path):
        if path.suffix.lower() in (".parquet", ".pq"):
            return _read_parquet(database.read_parquet(pattern))
        return _read_csv(database, pattern)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    import duckdb

    try:
        yield
    except (duckdb.Error, UnicodeError) as error:
        lines = re.split(r"Possible|The search space", str(error))[0].splitlines()
        cause = "; ".join(line[:120] for line in lines if line.strip())
        raise InputError(
            f"cannot read {path} as a table ({cause}). DATA is Parquet, npy, npz, or CSV or TSV "
            "in UTF-8 with the same number of cells in each row"
        ) from error


def _read_parquet(relation: "DuckDBPyRelation") -> Table:
    columns = []
    for column in relation.fetchnumpy().values():
        values: Any = column
        if np.ma.is_masked(values):
            numeric = values.dtype.kind in "iuf"
            values = np.where(values.mask, np.nan if numeric else np.array(None), values.data)
        columns.append(np.asarray(values))
    return from_columns(columns, relation.columns)


def _read_csv(database: "DuckDBPyConnection", pattern: str) -> Table:
    def scan(**options: Any) -> "DuckDBPyRelation":
        return database.read_csv(
            pattern, header=False, all_varchar=True, sample_size=2048, **options
        )

    relation = scan()
    if len(relation.columns) == 1:
        # DuckDB gives up on ragged rows and on spaces; told the separator, it reads or explains.
        lines = [line or "" for (line,) in relation.limit(_HEAD_ROWS).fetchall()]
        for separator in _SEPARATORS:
            if sum(separator in line.strip() for line in lines) > len(lines) / 2:
                width = max(line.count(separator) for line in lines[:2]) + 1
                columns = dict.fromkeys(_positions(width), "VARCHAR")
                relation = scan(sep=separator, auto_detect=False, columns=columns)
                break
    keys = relation.columns
    relation.filter(f"trim(concat({', '.join(keys)})) <> ''").to_table("cells")
    head = database.sql(f"FROM cells LIMIT {_HEAD_ROWS}").fetchall()
    rows = [[(cell or "").strip() for cell in row] for row in head]
    if not rows:
        raise InputError("the table is empty")
    first, header = _find_header(rows)
    body = f"FROM cells WHERE rowid >= {first}"
    casts = (
        f"CASE WHEN {k} IS NULL THEN 'nan'::DOUBLE ELSE TRY_CAST({k} AS DOUBLE) END" for k in keys
    )
    fetched = database.sql(f"SELECT {', '.join(casts)} {body}").fetchnumpy().values()
    plain = [None if np.ma.is_masked(column) else np.asarray(column) for column in fetched]
    # A separator at the end of each line, or a margin, makes columns of nothing.
    kept = [
        index
        for index, column in enumerate(plain)
        if (header and header[index]) or column is None or not np.isnan(column).all()
    ]

    @cache
    def texts(index: int) -> Texts:
        query = f"SELECT coalesce({keys[kept[index]]}, '') AS text {body}"
        return cells.spell(np.asarray(database.sql(query).fetchnumpy()["text"]).astype(str))

    names = tuple(header[index] for index in kept) if header else _positions(len(kept))
    return Table(names, bool(header), [plain[index] for index in kept], texts)


def _find_header(rows: list[list[str]]) -> tuple[int, list[str]]:
    """The first row of data, and the header above it if there is one."""
    start = 0
    while sum(map(bool, rows[start])) == 1 and any(map(_is_words, rows[start + 1 : start + 5])):
        start += 1  # a title
    top, *rest = rows[start:]
    if _is_words(top, least=1):
        return start + 1, top
    for name, *column in zip(top, *rest, strict=True):
        given = [cell for cell in column if cell]
        numeric = bool(given) and all(map(cells.looks_numeric, given))
        if numeric and not cells.is_missing(name) and not cells.looks_numeric(name):
            return start + 1, top
    # As pandas writes a frame whose columns have no names.
    counted = [cell for cell in top if cells.looks_numeric(cell)]
    if len(counted) > 3 and counted == [str(index) for index in range(len(counted))]:
        return start + 1, top
    return start, []


def _is_words(row: list[str], least: int = 2) -> bool:
    given = [cell for cell in row if cell]
    return len(given) >= least and not any(map(cells.looks_numeric, given))
