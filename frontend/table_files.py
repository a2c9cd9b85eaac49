"""CSV, TSV and Parquet files, read by DuckDB."""

import gzip
import logging
import re
import tempfile
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from neurogate.frontend import cells
from neurogate.frontend.cells import Texts
from neurogate.frontend.table import Table, check_size, from_columns, positional_names
from neurogate.golden.errors import InputError

_SEPARATORS = "\t;,| "
_HEAD_ROWS = 50
_MAX_LINE = 2**24  # read in pieces; DuckDB refuses a line that long


def read_table(path: Path) -> Table:
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    database.execute("SET enable_progress_bar = false")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return _read_parquet(database.read_parquet(_as_pattern(path)))
        with tempfile.TemporaryDirectory() as folder:
            return _read_csv(database, _tidy_copy(path, Path(folder) / path.stem))
    except (duckdb.Error, UnicodeError, EOFError, gzip.BadGzipFile) as error:
        lines = re.split(r"Possible|The search space|file =", str(error))[0].splitlines()
        cause = "; ".join(line[:120] for line in lines if line.strip())
        raise InputError(
            f"cannot read {path} as a table ({cause}). DATA is Parquet, npy, npz, or CSV or TSV "
            "in UTF-8 with the same number of cells in each row"
        ) from error


def _as_pattern(path: Path) -> str:
    return re.sub(r"[*?\[]", r"[\g<0>]", str(path.resolve()))


def _tidy_copy(path: Path, copy: Path) -> Path:
    """DuckDB refuses mixed line ends and lines of spaces, and loses rows after # comments."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with (
        opener(path, "rt", encoding="utf-8-sig") as lines,
        copy.open("w", encoding="utf-8") as tidy,
    ):
        size = count = width = 0
        while line := lines.readline(_MAX_LINE):
            size, count = size + len(line), count + 1
            if count <= _HEAD_ROWS and '"' not in line:
                width = max(width, *map(line.count, _SEPARATORS[:-1]))
            check_size(count, width + 1, size)
            tidy.write("\n" if line.isspace() or line.startswith("# ") else line)
    return copy


def _read_parquet(relation: DuckDBPyRelation) -> Table:
    check_size(*relation.shape)
    columns = []
    for column in relation.fetchnumpy().values():
        values: Any = column
        if np.ma.is_masked(values):
            numeric = values.dtype.kind in "iuf"
            values = np.where(values.mask, np.nan if numeric else np.array(None), values.data)
        columns.append(np.asarray(values))
    return from_columns(columns, relation.columns)


def _read_csv(database: DuckDBPyConnection, path: Path) -> Table:
    def scan(**options: Any) -> DuckDBPyRelation:
        return database.read_csv(
            _as_pattern(path),
            header=False,
            all_varchar=True,
            sample_size=2048,
            comment="",
            **options,
        )

    relation = scan()
    if len(relation.columns) == 1:
        # DuckDB gives up on ragged rows and on spaces; told the separator, it reads or explains.
        lines = [line or "" for (line,) in relation.limit(_HEAD_ROWS).fetchall()]
        for separator in _SEPARATORS:
            if sum(separator in line.strip() for line in lines) > len(lines) / 2:
                width = max(line.count(separator) for line in lines[:2]) + 1
                columns = dict.fromkeys(positional_names(width), "VARCHAR")
                relation = scan(sep=separator, auto_detect=False, columns=columns)
                break
    keys = relation.columns
    relation.filter(f"trim(concat({', '.join(keys)})) <> ''").to_table("cells")
    head = database.sql(f"FROM cells LIMIT {_HEAD_ROWS}").fetchall()
    rows = [[(cell or "").strip() for cell in row] for row in head]
    if not rows:
        raise InputError("the table is empty")
    _check_none_skipped(path, rows)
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
        query = f"SELECT left(coalesce({keys[kept[index]]}, ''), {cells.MAX_TEXT}) AS text {body}"
        return cells.spell(np.asarray(database.sql(query).fetchnumpy()["text"]).astype(str))

    names = tuple(header[index] for index in kept) if header else positional_names(len(kept))
    return Table(names, bool(header), [plain[index] for index in kept], texts)


def _check_none_skipped(path: Path, rows: list[list[str]]) -> None:
    """DuckDB takes any short lines at the top for a title, even lines of numbers."""
    kept = {re.sub(r"\D", "", "".join(row)) for row in rows}
    with path.open(encoding="utf-8") as lines:
        for number, line in enumerate(islice(lines, _HEAD_ROWS), 1):
            numbers = re.fullmatch(r"[-\d.]+([,;|\t][-\d.]+)+\s*", line)
            if numbers and re.sub(r"\D", "", line) not in kept:
                raise InputError(
                    f"line {number} of the table has too few cells; complete or remove it"
                )


def _find_header(rows: list[list[str]]) -> tuple[int, list[str]]:
    """The first row of data, and the header above it, among any titles and units."""
    width = len(rows[0])
    lower = (
        [cell for cell in column if not cells.is_missing(cell)]
        for column in zip(*rows[len(rows) // 2 :], strict=True)
    )
    numeric = [2 * sum(map(cells.looks_numeric, given)) > len(given) for given in lower]
    filled = [sum(map(bool, row)) for row in rows]
    if any(numeric):
        first = next((i for i, row in enumerate(rows) if _is_data(row, numeric)), len(rows))
    else:
        first = 1 + next((i for i, count in enumerate(filled) if 2 * count > width), 0)
    fullest = max(range(first), key=filled.__getitem__, default=None)
    named = fullest is not None and filled[fullest] >= max(min(2, width), width / 2)
    if first > named:
        logging.getLogger("neurogate").info(f"{first - named} rows above the data are skipped")
    return first, rows[fullest] if named and fullest is not None else []


def _is_data(row: list[str], numeric: list[bool]) -> bool:
    given = [
        c for c, wanted in zip(row, numeric, strict=True) if wanted and not cells.is_missing(c)
    ]
    numbers = [cell for cell in given if cells.looks_numeric(cell)]
    sparse = 2 * sum(map(bool, row)) <= len(row)
    if len(numbers) > 3 and numbers == [str(index) for index in range(len(numbers))]:
        return False  # as pandas writes columns that have no names
    if len(numbers) == len(given):
        return bool(given) or not sparse
    # A word among numbers is a bad cell, unless they rise as years or wavelengths do.
    values = [cells.number(cell) or 0 for cell in numbers]
    rising = len(values) > 2 and bool((np.diff(values) > 0).all())
    return 2 * len(numbers) > len(given) and not (sparse or rising)
