"""CSV, TSV and Parquet files."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from neurogate.common.errors import InputError
from neurogate.frontend.data import amounts
from neurogate.frontend.data.table import DataTable, Schema, check_size, from_columns
from neurogate.frontend.data.table_layout import Layout, Row, is_comment

_MAX_LINE = 2**24
_PADDING = re.compile(r'(?<!")" +(?=[,;|\t\n])')
_HEAD_ROWS, _BLOCK_ROWS = 50, 256


def read_parquet(path: Path) -> DataTable:
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    database.execute("SET enable_progress_bar = false")
    try:
        relation = database.read_parquet(re.sub(r"[*?\[]", r"[\g<0>]", str(path.resolve())))
        check_size(*relation.shape)
        columns: list[Any] = list(relation.fetchnumpy().values())
    except (duckdb.Error, UnicodeError) as error:
        raise InputError(f"cannot read {path} as Parquet: {str(error)[:200]}") from error
    for index, values in enumerate(columns):
        if np.ma.is_masked(values):
            gap = np.nan if values.dtype.kind in "iuf" else np.array(None)
            columns[index] = np.where(values.mask, gap, values.data)
    return from_columns(list(map(np.asarray, columns)), relation.columns)


def read_csv(path: Path, schema: Schema) -> DataTable:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_LINE - 1))
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return _read(file, schema)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. DATA is Parquet, npy, npz, or CSV or TSV in UTF-8; "
            "in a spreadsheet, save it as 'CSV UTF-8'"
        ) from error
    except (csv.Error, EOFError, OSError, zlib.error) as error:
        raise InputError(f"cannot read {path} as a table: {error}") from error


def _read(file: Any, schema: Schema) -> DataTable:
    lines = iter(partial(file.readline, _MAX_LINE), "")
    top, sample = [], []
    while len(sample) < _HEAD_ROWS and (line := next(lines, "")):
        top.append(line)
        check_size(len(top), 1, file.buffer.tell())
        if line.strip(" \t\n,;|") and not is_comment(line):
            sample.append(line)
    text = "".join(sample)
    quote = "'" if '"' not in text and re.search(r"(?m)(^|[,;|\t])'.*'([,;|\t]|$)", text) else '"'
    separator = _find_separator(sample or top[:_HEAD_ROWS], quote)
    rows = _rows(chain(top, lines), separator, quote)
    if not (head := list(islice(rows, len(top)))):
        raise InputError("the table is empty")
    layout = Layout(head, separator, schema)
    body, blocks = layout.data(chain(head, rows)), []
    while block := list(islice(body, _BLOCK_ROWS)):
        blocks.append([amounts.join(column) for column in zip(*block, strict=True)])
        rows_so_far = (len(blocks) - 1) * _BLOCK_ROWS + len(block)
        check_size(rows_so_far, layout.width, file.buffer.tell())
    if not blocks:
        raise InputError("the data has no samples")
    return layout.table([amounts.BREAK.join(parts) for parts in zip(*blocks, strict=True)])


def _rows(
    lines: Iterable[str], separator: str, quote: str, *, strict: bool = True
) -> Iterator[tuple[int, Row]]:
    """Those that are not empty, with their line numbers. A space stands for any run of blanks, and
    `BREAK` for no separator at all. The csv module is slower, so it gets only lines with quotes."""
    numbered, held, blanks = enumerate(lines, 1), [], separator == " "
    feed = iter(lambda: held.pop() if held else next(numbered, (0, None))[1], None)
    quoted = csv.reader(
        feed, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict
    )
    for number, line in numbered:
        if quote not in line:
            row = line.split() if blanks else line.rstrip("\n").split(separator)
        else:
            padded = _PADDING.sub('"', line) if '" ' in line else line
            held.append(line.strip().replace("\t", " ") if blanks else padded)
            try:
                row = next(quoted)
            except csv.Error as error:
                raise csv.Error(f"{error}, from line {number} on; check its quotes") from error
        if row and (row[0].strip() or "".join(row).strip() or line.strip() == '""'):
            yield number, row


def _find_separator(lines: list[str], quote: str) -> str:
    """The one that cuts most lines alike. Under a single name, 1,5 is one number."""
    words = [line.strip() for line in lines]
    named = any(not amounts.is_amount(word) and not set(word) & set("\t;|,") for word in words)
    scores = {}
    for separator in "\t;|, ":
        rows = [row for _, row in _rows(lines, separator, quote, strict=False)] or [[]]
        width = mode(len(row) for row in rows[len(rows) // 2 :][::-1])
        check_size(0, width)
        if width > 1:
            numeric = [amounts.is_amount(cell.strip()) for cell in rows[-1]]
            scores[separator] = sum(len(row) == width for row in rows), sum(numeric), all(numeric)
    scores[amounts.BREAK] = (sum(map(amounts.is_amount, words)) + named, 0, False)
    return max(scores, key=scores.__getitem__)
