"""A column of text as numbers. Its unit and its decimal mark are decided from all of its cells."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from neurogate.common.errors import InputError
from neurogate.frontend.data import spelling
from neurogate.golden.formats import Reals

BREAK = "\0"
"""Between the cells of a column. As one string, it is small and is parsed at once."""

UNIT = re.compile(
    r"(?i)[(\[].*|.*[$€£¥₹%°/^²³·].*|(?:[pnuµμmcdhkgt]?(?:[mgsltavwjnfhb]|hz|pa|bar|wh|ah|va|Ω|ohm|"
    r"mol|cal|ev|bit)|[ck]|lb|oz|in|inch|inche|ft|yd|mi|mile|gal|psi|atm|mmhg|rpm|bpm|pp[mb]|mph|kph|hp|"
    r"db[am]?|lux?|lx|deg(ree|c|f)?|rad|px|pc|eur|usd|gbp|sec|second|min|hr|hour|d|day|yr?|year|"
    r"met(er|re)|(kilo)?gram|volt|amp|watt|celsius|kelvin|percent|count|unit|a\.?u\.?|score|"
    r"ratio|number|numeric|double|(float|int)\d*|string|text|class|label)s?[23]?"
)
_AMOUNT = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?)(?P<before>[$€£¥₹]?) ?"
    r"(?P<digits>[-+]?(?=[.,]?\d)(\d{1,3}([.,]\d{3})+|\d*)(\.\d*|,\d+)?([eE][-+]?\d+)?)"
    r"(?P<minus>-?) ?(?P<after>([^\W\d]|[$€£¥₹%°/])+[23]?|)(?(open)\))"
)
_GAP = re.compile(rf"\0 *(?i:{'|'.join(map(re.escape, spelling.NO_NUMBER))}) *(?=\0)")
# The mark M where it cannot be grouping thousands, or follows the other mark O.
_DECIMAL = r"M(?=\d)((?!\d{3}(?![eE]?[-+]?\d))|(?<!\dM)|(?<=\d{4}M)|(?<=\b0M)|(?<=O\d{3}M))"


class Numbers(NamedTuple):
    values: Reals
    """NaN for an empty cell."""
    unit: str = ""
    decimal_marks: str = ""
    """As in `Column`: one mark if the other grouped thousands, both after mere decimal commas."""


def join(texts: Sequence[str]) -> str:
    column = BREAK.join(texts)
    if column.count(BREAK) < len(texts):
        return column
    return BREAK.join(text.replace(BREAK, "") for text in texts)


def is_amount(text: str) -> bool:
    return bool(_AMOUNT.fullmatch(spelling.plain(text)))


def is_number(text: str) -> bool:
    """Perhaps as money or as an accountant's negative, but with no unit such as 400nm has."""
    found = _AMOUNT.fullmatch(spelling.plain(text))
    return not found["after"].isalpha() if found else text.lstrip("+-").lower() == "inf"


def lone_number(text: str) -> float:
    """With no column around it to tell, a comma is a decimal one only where it must be; or NaN."""
    text = spelling.plain(text)
    comma = "," in text and decimal_marks(text) == {","}
    value = spelling.number(text.replace(".", "").replace(",", ".") if comma else text)
    return np.nan if value is None else value


def decimal_marks(column: str) -> set[str]:
    """The marks that some cell proves to be the decimal one; 1.200 and 1,200 prove nothing."""
    return {
        mark
        for mark, other in (",.", ".,")
        if (
            mark in column
            and re.search(_DECIMAL.replace("M", f"[{mark}]").replace("O", f"[{other}]"), column)
        )
        or (other in column and re.search(rf"[{other}]\d{{3}}[{other}]", column))
    }


def unit_key(unit: str) -> str:
    """KG is kg and years are year, but MW is not mW, nor is MB Mb."""
    unit = spelling.plain(unit).strip("()[] ")
    word = unit.casefold().removesuffix("s") if len(unit) > 2 else unit.casefold()
    return unit if len(word) < 4 and re.fullmatch(r"[mp].*|.?b|.", word) else word


def read_numbers(column: str, name: str, marks: Set[str], required: bool) -> Numbers | None:
    """None for text. The decimal `marks` of other columns settle what this one leaves open."""
    if found := _bare_numbers(column, name, marks):
        return found
    words = [word.strip() for word in column.split(BREAK)]
    counts = {
        word: count for word, count in Counter(words).items() if not spelling.is_missing(word)
    }
    if all(word.lower() in spelling.TRUTHS for word in counts):
        return Numbers(np.array([spelling.TRUTHS.get(word.lower(), np.nan) for word in words]))
    amounts = {word: match for word in counts if (match := _AMOUNT.fullmatch(spelling.plain(word)))}
    unit, fitting = _common_unit(amounts, counts, name)
    strays = sum(
        n for w, n in counts.items() if w not in fitting and not spelling.FAULT.fullmatch(w)
    )
    few = strays > 1 and len(fitting) <= 5  # such as 2, 4 and "more"
    if not required and (few or not fitting or 5 * strays > sum(counts.values())):
        return None
    if stray := next((word for word in counts if word not in fitting), None):
        raise InputError(
            f"column '{name}' must hold numbers{f' in {unit}' * bool(unit)}, but its row "
            f"{words.index(stray) + 1} is '{stray[:80]}'; correct that cell or leave it empty"
        )
    bare = {
        word: "-" * bool(match["open"] or match["minus"]) + match["sign"] + match["digits"]
        for word, match in amounts.items()
    }
    if found := _bare_numbers(BREAK.join(bare.get(word, "") for word in words), name, marks):
        return found._replace(unit=unit)
    raise InputError(f"column '{name}' mixes decimal commas and points, or has two signs in a cell")


def _common_unit(
    amounts: dict[str, re.Match[str]], counts: dict[str, int], name: str
) -> tuple[str, set[str]]:
    """The commonest unit, and the cells that have it. 3A, 3B and 1st, 2nd are no measurements."""
    spellings: dict[str, list[str]] = {}
    for word, match in amounts.items():
        if word != "0":
            spellings.setdefault(match["before"] + match["after"], []).append(word)
    by_unit: dict[str, list[str]] = {}
    for unit, words in spellings.items():
        by_unit.setdefault(unit_key(unit), []).extend(words)
    groups = sorted(by_unit.values(), key=lambda words: -sum(map(counts.__getitem__, words)))
    codes = len(amounts) <= 20 and all(re.fullmatch(r"\d+[A-Za-z]?", word) for word in amounts)
    if len(groups) > 1 and not codes and all(UNIT.fullmatch(unit) for unit in spellings if unit):
        first, other = groups[0][0], groups[1][0]
        if len(by_unit.keys() - {""}) > 1 or 5 * len(groups[1]) > len(amounts):
            raise InputError(
                f"column '{name}' mixes units: '{first}' and '{other}'; convert to one"
            )
    usual = groups[0] if groups else []
    unit = "".join(amounts[usual[0]].group("before", "after")) if usual else ""
    return unit, {*usual, *amounts.keys() & {"0"}}


def _bare_numbers(column: str, name: str, marks: Set[str]) -> Numbers | None:
    first = column[:80].partition(BREAK)[0].strip()
    if not (is_number(first) or spelling.is_missing(first)):
        return None
    plain = "," not in marks or "." not in column or decimal_marks(column) == {"."}
    if plain and "," not in column and (found := _parse(column)):
        return found
    own = decimal_marks(column)
    marks = own or marks
    grouping = "." if "," in marks else ","
    found = _parse(column.replace(grouping, "").replace(",", ".")) if len(own) < 2 else None
    if found and len(marks) != 1:
        cell = next(cell for cell in column.split(BREAK) if "," in cell or "." in cell)
        raise InputError(
            f"'{cell}' in column '{name}' may have a decimal {'comma' if ',' in cell else 'point'} "
            "or a thousands separator; save the file with decimal points and no separators"
        )
    return found and found._replace(decimal_marks="".join(marks) if grouping in column else ",.")


def _parse(column: str) -> Numbers | None:
    column = f"0{BREAK}{column}{BREAK}0"
    empty = (2 * BREAK, f"{BREAK}nan{BREAK}")
    column = column.replace(*empty).replace(*empty)  # twice, for gaps in a row
    for fill in (str, lambda text: _GAP.sub(f"{BREAK}nan", text)):
        with suppress(ValueError):
            return Numbers(np.loadtxt([fill(column)], delimiter=BREAK, comments=None)[1:-1])
    return None
