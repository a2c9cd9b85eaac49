"""CSV, TSV and Parquet files, read by DuckDB."""

import gzip
import logging
import re
import tempfile
import zlib
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from neurogate.frontend import cells, table_layout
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
            copy = Path(folder) / "table"
            return _read_csv(database, copy, _tidy(path, copy))
    except UnicodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. DATA is Parquet, npy, npz, or CSV or TSV in UTF-8; "
            "in a spreadsheet, save it as 'CSV UTF-8'"
        ) from error
    except (duckdb.Error, EOFError, gzip.BadGzipFile, zlib.error) as error:
        lines = re.split(r"Possible|The search space|file =", str(error))[0].splitlines()
        cause = "; ".join(line[:120] for line in lines if line.strip())
        raise InputError(
            f"cannot read {path} as a table ({cause}). DATA is Parquet, npy, npz, or CSV or TSV "
            "with the same number of cells in each row"
        ) from error


def _as_pattern(path: Path) -> str:
    return re.sub(r"[*?\[]", r"[\g<0>]", str(path.resolve()))


def _tidy(path: Path, copy: Path) -> str:
    """DuckDB refuses mixed line ends and lines of spaces, and loses rows after # comments.

    Returns the last comment above the table.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with (
        opener(path, "rt", encoding="utf-8-sig") as lines,
        copy.open("w", encoding="utf-8") as tidy,
    ):
        size = count = width = 0
        comment, begun = "", False
        while line := lines.readline(_MAX_LINE):
            size, count = size + len(line), count + 1
            if count <= _HEAD_ROWS and '"' not in line:
                width = max(width, *map(line.count, _SEPARATORS[:-1]))
            check_size(count, width + 1, size)
            if line.isspace() or line.startswith(("# ", "```")):
                comment = line if line[0] == "#" and not begun else comment
                line = "\n"
            else:
                begun = True
            tidy.write(line)
    return comment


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


def _split(database: DuckDBPyConnection, path: Path) -> DuckDBPyRelation:
    """Every cell as text."""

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
                return scan(sep=separator, auto_detect=False, columns=columns)
    return relation


def _read_csv(database: DuckDBPyConnection, path: Path, comment: str) -> Table:
    relation = _split(database, path)
    keys = relation.columns
    relation.filter(f"trim(concat({', '.join(keys)})) <> ''").to_table("cells")
    rows = _rows(database.sql(f"FROM cells LIMIT {_HEAD_ROWS}"))
    if not rows:
        raise InputError("the table is empty")
    _check_none_skipped(path, rows)
    first, header = table_layout.find_header(rows)
    header = header or table_layout.header_in_comment(comment, len(keys))
    body = f"FROM cells WHERE rowid >= {first} AND rowid < {_end_of_data(database, keys)}"
    if table_layout.uses_decimal_commas(rows[first:]):
        body = f"FROM (SELECT {', '.join(map(_with_decimal_point, keys))} {body})"
    casts = (
        f"coalesce(TRY_CAST({k} AS DOUBLE), if({k} NOT IN {cells.NO_VALUE}, NULL, 'nan'::DOUBLE))"
        for k in keys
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


def _rows(relation: DuckDBPyRelation) -> table_layout.Rows:
    return [[(cell or "").strip() for cell in row] for row in relation.fetchall()]


def _end_of_data(database: DuckDBPyConnection, keys: list[str]) -> int:
    """The row at which any totals begin. A word that other rows have too is only a label."""
    end = len(database.table("cells"))
    while end > 2:
        (row,) = _rows(database.sql(f"FROM cells WHERE rowid = {end - 1}"))
        index = table_layout.summary_cell(row)
        if index is None:
            break
        if len(database.sql(f"FROM cells WHERE trim({keys[index]}) = '{row[index]}'")) > 1:
            break
        logging.getLogger("neurogate").info(f"the row '{row[index]}' below the data is skipped")
        end -= 1
    return end


def _with_decimal_point(key: str) -> str:
    number = r"\s*[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?\s*"
    pointed = f"replace(replace({key}, '.', ''), ',', '.')"
    return f"if(regexp_full_match({key}, '{number}'), {pointed}, {key}) AS {key}"


def _check_none_skipped(path: Path, rows: table_layout.Rows) -> None:
    """DuckDB takes any short lines at the top for a title, even lines of numbers."""
    kept = {re.sub(r"\D", "", "".join(row)) for row in rows}
    with path.open(encoding="utf-8") as lines:
        for number, line in enumerate(islice(lines, _HEAD_ROWS), 1):
            numbers = re.fullmatch(r"[-\d.]+([,;|\t][-\d.]+)+\s*", line)
            if numbers and re.sub(r"\D", "", line) not in kept:
                raise InputError(
                    f"line {number} of the table has too few cells; complete or remove it"
                )
