"""Which rows of a file are data. A row is passed over only if it cannot be a sample."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from statistics import mode

import numpy as np

from neurogate.common.errors import InputError
from neurogate.frontend.data import amounts, spelling
from neurogate.frontend.data.amounts import BREAK, is_amount, is_number, lone_number
from neurogate.frontend.data.columns import IDENTIFIER
from neurogate.frontend.data.table import DataTable, Schema, listing, loose

Row = list[str]

_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|average|mean):?\s*", re.IGNORECASE)
_GROUPED = re.compile(r"-?\d{1,3}( \d{3})+([.,]\d+)?")
_log = logging.getLogger("neurogate")


def is_comment(text: str) -> bool:
    """Or a fence or a rule of Markdown."""
    return text.startswith(("# ", "#\t", "```", "|--", "| --", "|:-"))


class Layout:
    """The header, the units and the first line of data, as the top rows of a file show them."""

    def __init__(self, head: list[tuple[int, Row]], separator: str, schema: Schema) -> None:
        self._separator, self._widths = separator, (len(schema.inputs), len(schema.header))
        self._known = {*schema.labels, *(column.category for column in schema.columns)}
        top = {line: [cell.strip() for cell in row] for line, row in head}
        lines = [line for line, row in top.items() if not self._commented(row)] or list(top)
        rows = self._rows = [top[line] for line in lines]
        self.width = mode(map(len, rows[len(rows) // 2 :][::-1]))
        self._lower = [row for row in rows[len(rows) // 2 :] if len(row) == self.width]
        columns = list(zip(*self._lower, strict=True))
        self._numeric = [_mostly(is_amount, column) for column in columns]
        self._bare = [_mostly(is_number, column) for column in columns]
        self.header, self.units, start = [], [], 0
        if (found := self._find_header(set(map(loose, schema.inputs)))) is not None:
            self.header, start = self._full_header(rows[found]), found + 1
            if start < len(rows) and self._is_units(rows[start]):
                self.units, start = rows[start] + [""] * self.width, start + 1
        else:
            start = len(list(takewhile(self._is_title, rows)))
            self.header = self._in_comment([top[line] for line in top if line < lines[0]])
        self._last_above = lines[start - 1] if start else 0
        if skipped := start - (found is not None):
            _log.info(f"rows above the data are skipped: {skipped}")
        lone = len(schema.inputs) == 1 and not schema.labels and "column2" not in schema.header
        if lone and not self.header and separator == "," and is_number(",".join(rows[-1])):
            raise InputError(
                f"'{','.join(rows[-1])}' may be one number with a decimal comma, or an input and "
                "its target; give the table a header"
            )

    def _commented(self, row: Row) -> bool:
        numbered = len(row) > 1 and row[0][2:].isdecimal()
        return is_comment(self._separator.join(row[:2])) and not numbered

    def _in_comment(self, comments: list[Row]) -> Row:
        """The header as `numpy.savetxt` writes it: `# a,b,c`."""
        text = self._separator.join(comments[-1]) if comments else ""
        names = [name.strip() for name in re.split("[,;|\t]", text[1:])]
        fits = len(set(names)) == len(names) == self.width > 1
        return names if fits and not any(map(is_amount, names)) else []

    def _words(self, row: Row) -> dict[int, str]:
        """By their columns, the cells that are no gap, and no number as that column has them."""
        return {
            i: cell
            for i, cell in enumerate(row[: self.width])
            if not _is_gap(cell)
            and not (is_amount(cell) if self._numeric[i] and not self._bare[i] else is_number(cell))
        }

    def _are_values(self, row: Row) -> bool:
        """Whether most of its words are categories that the design or other rows have."""
        others = [other for other in self._rows if other is not row and len(other) == self.width]
        values = [
            word in self._known or (not self._numeric[i] and any(word == o[i] for o in others))
            for i, word in self._words(row).items()
        ]
        return 2 * sum(values) > len(values)

    def _find_header(self, names: set[str]) -> int | None:
        """The row with the design's `names`; else the fullest row of names above the data."""
        found, most = None, max(min(2, self.width), self.width / 2) - 0.5
        for index, row in enumerate(self._rows):
            if names and names <= set(map(loose, row)):
                return index
            filled, words = len(set(row) - {""}), self._words(row)
            numbers = {i: cell for i, cell in enumerate(row) if is_amount(cell) and i not in words}
            misplaced = sum(self._numeric[i] for i in words)
            if filled > most and not self._are_values(row):
                wordy = misplaced > len(numbers) or not any(self._numeric)
                if wordy or (found is None and self._is_axis(row, numbers, words)):
                    found, most = index, filled + (not row[0])  # an index needs no name
            sparse = words and 2 * sum(map(bool, row)) <= self.width
            if not (misplaced or sparse or len(row) < self.width):
                break
        return found

    def _is_axis(self, row: Row, numbers: dict[int, str], words: dict[int, str]) -> bool:
        """Whether numbers name the columns, as wavelengths, years or pandas's 0, 1, 2, 3 do."""
        if {"label", "target", "class", "id", "name"} & set(map(loose, words.values())):
            return bool(numbers) and not self._known & set(words.values())
        below = [other for other in self._rows if other is not row and len(other) == len(row)]
        values = np.array([lone_number(cell) for cell in numbers.values()])
        values[np.isinf(values)] = np.nan
        steps, count = np.diff(values), len(values)
        if count < 2 or not below:
            return False
        rest = np.array([[lone_number(other[i]) for i in numbers] for other in below])
        rest[np.isinf(rest)] = np.nan
        within = ((rest <= values).any(axis=0) & (rest >= values).any(axis=0)).any()
        ordered = count > 2 and ((steps > 0).all() or (steps < 0).all())
        even = ordered and np.allclose(steps, steps[0])
        whole = (rest % 1 > 0).any() > (values % 1).any()
        sure = even and (count > 8 or (whole and count > 3) or (words and not within))
        # A new word is telling only where words recur, or where there should be none.
        odd = any(self._numeric[i] or 2 * len({r[i] for r in below}) <= len(below) for i in words)
        if not words:
            likely = count > 3 and (values == range(count)).all()
        else:
            alone = sure and len(rest) > 4 and not np.allclose(np.diff(rest[0], 2), 0)
            apart = len(rest) > 9 and not within
            likely = alone or (odd and (even or (ordered and count > 3) or apart))
        if likely and not sure:
            raise InputError(
                f"the first row ({listing(row)}) may be a header or a sample; give the table a "
                "header whose names begin with letters"
            )
        return bool(likely)

    def _is_units(self, row: Row) -> bool:
        """Other words may be a sample whose readings failed."""
        words = self._words(row)
        units = {i for i, word in words.items() if amounts.UNIT.fullmatch(word)}
        only_words = len(words) == sum(not spelling.is_missing(cell) for cell in row)
        above_numbers = {i for i in words if self._numeric[i]}
        fits = words.keys() <= units | above_numbers and not self._known & set(row)
        return only_words and fits and 0 < len(above_numbers) <= 2 * len(units & above_numbers)

    def _is_title(self, row: Row) -> bool:
        words = self._words(row)
        alone = len(words) == sum(map(bool, row)) == 1 < self.width and not self._are_values(row)
        return alone and (len(row) < self.width or self._numeric[min(words)])

    def _full_header(self, names: Row) -> Row:
        """R writes no name above its row names."""
        first, short = [row[0] for row in self._lower], len(names) == self.width - 1
        keys = len(set(first)) == len(first) and (
            "".join(first).isdecimal() or not self._numeric[0]
        )
        if short and not any(row[-1] for row in self._lower):
            return [*names, ""]
        thousands = self._separator == " " and all(
            _GROUPED.fullmatch(" ".join(r)) for r in self._lower
        )
        if short and keys and not thousands and not IDENTIFIER.fullmatch(names[0]):
            return ["", *names]
        if len(names) < self.width or any(names[self.width :]):
            raise InputError(
                f"the header ({listing(names)}) has {len(names)} names, but the rows have "
                f"{self.width} cells; name every column"
            )
        return names[: self.width]

    def data(self, rows: Iterable[tuple[int, Row]]) -> Iterator[Row]:
        for line, row in rows:
            remark = row[0][:1] in "#`" and self._commented(row) and self._is_remark(row)
            if line > self._last_above and not remark:
                yield row if len(row) == self.width else self._mended(line, row)

    def _is_remark(self, row: Row) -> bool:
        """A comment, and not a sample that begins like one, as `# 1,5.5,red` does."""
        bare = [cell.strip() for cell in (row[0][1:], *row[1:])]
        sample = row[0][:1] == "#" and bare[0] and len(row) == self.width and bare != self.header
        numbers = {i for i, numeric in enumerate(self._numeric) if numeric}
        return not sample or (bool(numbers) and numbers <= self._words(bare).keys())

    def _mended(self, line: int, row: Row) -> Row:
        """Separators at the end of a line, and tabs that line up columns, make no cells."""
        filled = [cell for cell in row if cell.strip()]
        if self._separator == "\t" and len(filled) == self.width:
            return filled
        if len(row) > self.width and not "".join(row[self.width :]).strip():
            return row[: self.width]
        raise InputError(
            f"line {line} of the table has {len(row)} cells, but others have {self.width}; "
            "correct or remove it"
        )

    def table(self, columns: list[str]) -> DataTable:
        """Without totals, and without empty margins unless the design has that many columns."""
        columns, header = self._without_totals(columns), self.header or [""] * self.width
        kept = [i for i, column in enumerate(columns) if header[i] or column.strip(f" {BREAK}")]
        kept = kept if kept and self.width not in self._widths else range(self.width)
        parts = (columns, self.header, self.units)
        return DataTable(*([part[index] for index in kept] if part else [] for part in parts))

    def _without_totals(self, columns: list[str]) -> list[str]:
        """A last row that begins with Total or Average is one only if its numbers bear that out."""
        last = [column[column.rfind(BREAK) + 1 :].strip() for column in columns]
        index = next((index for index, cell in enumerate(last) if cell), 0)
        word = last[index]
        if not _SUMMARY.fullmatch(word) or word in self._known or BREAK not in columns[0]:
            return columns
        rest = [column.rpartition(BREAK)[0] for column in columns]
        if word in DataTable(rest).texts(index):
            return columns
        rest = self._without_totals(rest)
        body, agree = DataTable(rest), []
        for place, cell in enumerate(last):
            if is_amount(cell) and body.read(place):
                values = DataTable([f"{rest[place]}{BREAK}{cell}"]).finite_numbers(0).values
                total, count = np.nansum(values[:-1]), max(1, np.isfinite(values[:-1]).sum())
                agree.append(np.isclose(values[-1], [total, total / count], 0.01, 0.005).any())
        if 2 * sum(agree) <= len(agree) and body.read(index) is None:
            return columns
        _log.info(f"the row '{word}' below the data is skipped")
        return rest


def _is_gap(cell: str) -> bool:
    return spelling.is_missing(cell) or bool(spelling.FAULT.fullmatch(cell))


def _mostly(test: Callable[[str], bool], column: Iterable[str]) -> bool:
    passed = [test(cell) for cell in column if not _is_gap(cell)]
    return 2 * sum(passed) >= len(passed) > 0
