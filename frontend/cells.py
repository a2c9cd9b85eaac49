"""What the text of a cell means: a number, a label or nothing."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from neurogate.golden.design import label_types
from neurogate.golden.errors import InputError
from neurogate.golden.formats import Reals

Texts = NDArray[np.str_]

MAX_TEXT = 200
"""Characters of a cell that count: in an array, every cell takes the room of the longest."""
NO_VALUE = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")
"""What programs write for a missing value."""

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}
_DATE = re.compile(r"(\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}(\d\d){1,2})([T ].*)?")
_AMOUNT = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?)(?P<before>[$€£¥₹]?) ?"
    r"(?P<digits>[-+]?\.?\d[\d.,]*(e[-+]?\d+)?)(?P<minus>-?) ?"
    r"(?P<after>([^\W\d]|[$€£¥₹%°/])+[23]?|)(?(open)\))"
)
_DECIMAL_COMMA = re.compile(r"[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_SPELLINGS = str.maketrans({"−": "-", "\xa0": "", "\u202f": ""})
_TRUTHS = {"false": 0.0, "true": 1.0}


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(_SPELLINGS))


def number(text: str) -> float | None:
    try:
        return float(_plain(text))
    except ValueError:
        return None


def lone_number(text: str) -> float:
    """With no column around it to tell, a comma is a decimal one only where it must be; or NaN."""
    plain = _plain(text)
    value = number(plain.replace(".", "").replace(",", ".") if has_decimal_comma(plain) else plain)
    return np.nan if value is None else value


def has_decimal_comma(text: str) -> bool:
    return bool(_DECIMAL_COMMA.fullmatch(text)) and not _THOUSANDS.fullmatch(text)


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def looks_numeric(text: str) -> bool:
    return number(text.replace(",", "")) is not None


def is_amount(text: str) -> bool:
    """A number, perhaps as money or as an accountant's negative; 400nm may be a column's name."""
    found = _AMOUNT.fullmatch(text)
    return looks_numeric(text) or bool(found and not found["after"])


def are_dates(texts: Texts) -> bool:
    return all(_DATE.fullmatch(text) or is_missing(text) for text in set(texts.tolist()))


def numbers(texts: Texts, name: str) -> Reals | None:
    """A column as numbers, with NaN for an empty cell; None if it is a column of text."""
    words, places, counts = np.unique(texts, return_inverse=True, return_counts=True)
    words = _without_units([_plain(word).lower() for word in words.tolist()])
    given = np.array([word not in _MISSING for word in words], bool)
    if set(words) - _MISSING <= set(_TRUTHS):
        return np.array([_TRUTHS.get(word, np.nan) for word in words])[places]
    numeric = np.array([looks_numeric(word) for word in words], bool) & given
    if counts[numeric].sum() < 0.8 * counts[given].sum():
        return None
    values = [number(word) for word in _without_commas(words, name)]
    stray = np.array([value is None for value in values]) & given
    if counts[stray].sum() > 1 and numeric.sum() <= 5:  # such as 2, 4 and "more"
        return None
    if stray.any():
        row = int(stray[places].argmax())
        raise InputError(
            f"column '{name}' holds numbers, but its row {row + 1} is '{texts[row]}'; "
            "correct that cell or leave it empty"
        )
    return np.array(values, np.float64)[places]


def _without_units(words: list[str]) -> list[str]:
    """$5, 5% and 5 kg are 5 if the whole column has that unit; (5) and 5- are accountants' -5."""
    amounts = {word: found for word in words if (found := _AMOUNT.fullmatch(word))}
    units = {(found["before"], found["after"]) for word, found in amounts.items() if word != "0"}
    if len(units) != 1:
        return words
    bare = {
        word: "-" * bool(found["open"] or found["minus"]) + found["sign"] + found["digits"]
        for word, found in amounts.items()
    }
    return [bare.get(word, word) for word in words]


def _without_commas(words: list[str], name: str) -> list[str]:
    commas = [word for word in words if "," in word and looks_numeric(word.replace(".", ""))]
    decimal = all(map(_DECIMAL_COMMA.fullmatch, commas))
    grouped = all(map(_THOUSANDS.fullmatch, commas))
    if commas and decimal and grouped:
        raise InputError(
            f"'{commas[0]}' in column '{name}' may have a decimal comma or a thousands separator; "
            "save the file with decimal points and no separators"
        )
    if commas and decimal:
        return [w.replace(".", "").replace(",", ".") if "," in w else w for w in words]
    return [word.replace(",", "") for word in words] if grouped else words


def spell(values: NDArray) -> Texts:
    """Values as a user would write them: 3 for 3.0, and nothing for None or NaN."""
    if values.dtype.kind in "US":
        return np.strings.strip(values.astype(str))
    if values.dtype.kind == "O":
        return np.array([_spell_one(value) for value in values], str)
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([_spell_one(value) for value in distinct], str)[places]


def _spell_one(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    text = str(value).strip()[:MAX_TEXT]
    return "" if value is None or text in ("<NA>", "NaT") else text


def value_type(values: NDArray) -> str:
    """Whether an array holds bool, int, float or str."""
    if values.dtype.kind == "O":
        values = np.array([value for value in set(values.tolist()) if _spell_one(value)])
    return {"b": "bool", "i": "int", "u": "int", "f": "float"}.get(values.dtype.kind, "str")


def label_type(labels: tuple[str, ...], given: str | None = None) -> str:
    """The `given` type if the labels have it, else the narrowest that they spell."""
    possible = label_types(labels) if labels else ["str"]
    return given if given in possible else possible[0]


def as_labels(texts: Texts) -> Texts:
    """With '' where a program wrote that there is no value; "none" and "-" may well be labels."""
    return np.where(np.isin(texts, NO_VALUE), "", texts)


def sort_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels: numbers by value, else in the order of numpy and scikit-learn."""
    distinct = sorted(set(map(str, labels)) - {""})
    if all(number(label) is not None for label in distinct):
        distinct.sort(key=lambda label: number(label) or 0.0)
    return tuple(distinct)


def distinct_labels(texts: Texts) -> tuple[str, ...]:
    """In the commonest spelling: 1.0 is 1 and "Cat." is cat, but a and A may be two letters."""
    words, counts = np.unique(texts, return_counts=True)
    spellings = {}
    for word in words[np.argsort(-counts, kind="stable")].tolist():
        spellings.setdefault(word if len(word) == 1 and word.isalpha() else _meaning(word), word)
    return sort_labels(spellings.values())


def label_indices(texts: Texts, labels: Iterable[str]) -> NDArray[np.int64]:
    """Where each text stands in `labels`, or -1. Failing an exact match, 1.0 is 1 and A is a."""
    exact = {label: index for index, label in enumerate(labels)}
    loose = {_meaning(label): index for label, index in exact.items()}
    words, places = np.unique(texts, return_inverse=True)
    found = [exact.get(word, loose.get(_meaning(word), -1)) for word in words.tolist()]
    return np.array(found, np.int64)[places]


def _meaning(label: str) -> str | float:
    value = number(label)
    if value is not None:
        return value
    word = _plain(label).casefold()
    return _TRUTHS.get(word, word.removesuffix(".") or word)
