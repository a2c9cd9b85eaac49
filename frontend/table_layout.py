"""Where the data lies in a table that people made: below titles and units, above totals."""

import logging
import re

import numpy as np

from neurogate.frontend import cells

Rows = list[list[str]]

_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")


def find_header(rows: Rows) -> tuple[int, list[str]]:
    """The first row of data, and the header above it, among any titles and units."""
    width = len(rows[0])
    lower = (
        [cell for cell in column if not cells.is_missing(cell)]
        for column in zip(*rows[len(rows) // 2 :], strict=True)
    )
    numeric = [2 * sum(map(cells.is_amount, given)) > len(given) for given in lower]
    filled = [sum(map(bool, row)) for row in rows]
    if any(numeric):
        first = next((i for i, row in enumerate(rows) if _is_data(row, numeric)), len(rows))
    else:
        first = 1 + next((i for i, count in enumerate(filled) if 2 * count > width), 0)
    fullest = max(range(first), key=filled.__getitem__, default=None)
    named = fullest is not None and filled[fullest] >= max(min(2, width), width / 2)
    if first > named:
        logging.getLogger("neurogate").info(f"rows above the data are skipped: {first - named}")
    return first, rows[fullest] if named and fullest is not None else []


def _is_data(row: list[str], numeric: list[bool]) -> bool:
    given = [
        c for c, wanted in zip(row, numeric, strict=True) if wanted and not cells.is_missing(c)
    ]
    numbers = [cell for cell in given if cells.is_amount(cell)]
    sparse = 2 * sum(map(bool, row)) <= len(row)
    if len(numbers) > 3 and numbers == [str(index) for index in range(len(numbers))]:
        return False  # as pandas writes columns that have no names
    if len(numbers) == len(given):
        return bool(given) or not sparse
    # A word among numbers is a bad cell, unless they rise as years or wavelengths do.
    values = [cells.number(cell) or 0 for cell in numbers]
    rising = len(values) > 2 and bool((np.diff(values) > 0).all())
    return 2 * len(numbers) > len(given) and not (sparse or rising)


def header_in_comment(comment: str, width: int) -> list[str]:
    """As `numpy.savetxt` writes it: `# a,b,c`."""
    names = [name.strip() for name in re.split("[,;|\t]", comment.removeprefix("#"))]
    fits = len(set(names)) == len(names) == width > 1
    return names if fits and not any(map(cells.is_amount, names)) else []


def summary_cell(row: list[str]) -> int | None:
    """Where the row says Total or the like, if it starts so."""
    index = next((index for index, cell in enumerate(row) if cell), 0)
    return index if _SUMMARY.fullmatch(row[index]) else None


def uses_decimal_commas(rows: Rows) -> bool:
    """Then 1.200 is a thousand and more, in whichever column."""
    given = [cell for row in rows for cell in row]
    points = (cell for cell in given if "." in cell and cells.number(cell) is not None)
    return any(map(cells.has_decimal_comma, given)) and all(map(_GROUPED.fullmatch, points))
