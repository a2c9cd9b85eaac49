"""What the text of a cell means: a number, a label or nothing."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from neurogate.golden.design import label_types

Texts = NDArray[np.object_]
"""Python strings: in an array of text, every cell would take the room of the longest."""

NO_LABEL = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"}
"""What programs write for a missing value; "none" and "-" may well be labels."""
NO_NUMBER = {"", "none", "-", *map(str.lower, NO_LABEL)}
TRUTHS = {"false": 0.0, "true": 1.0}
FAULT = re.compile(r"#[A-Z]\S*|Err:\d+")
"""What a spreadsheet writes where a formula failed."""

_SPELLINGS = str.maketrans({"−": "-", "\xa0": "", "\u202f": ""})


def plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text.translate(_SPELLINGS))


def number(text: str) -> float | None:
    try:
        return float(plain(text))
    except ValueError:
        return None


def is_missing(text: str) -> bool:
    return text.lower() in NO_NUMBER


def spell(values: NDArray) -> Texts:
    """Values as a user would write them: 3 for 3.0, and nothing for None or NaN."""
    if values.dtype.kind in "OUT":
        return np.array([v if type(v) is str else _spell_one(v) for v in values.tolist()], object)
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([_spell_one(value) for value in distinct], object)[places]


def _spell_one(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return "" if value is None or text in ("<NA>", "NaT") else text


def value_type(values: NDArray) -> str:
    """Whether an array holds bool, int, float or str."""
    if values.dtype.kind == "O":
        values = np.array(list({type(v): v for v in values[spell(values) != ""]}.values()))
    return {"b": "bool", "i": "int", "u": "int", "f": "float"}.get(values.dtype.kind, "str")


def label_type(labels: tuple[str, ...], given: str | None = None) -> str:
    """The `given` type if the labels have it, else the narrowest that they spell."""
    possible = label_types(labels) if labels else ["str"]
    return given if given in possible else possible[0]


def sort_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels: numbers by value, else in the order of numpy and scikit-learn."""
    distinct = sorted(set(map(str, labels)) - {""})
    if all(number(label) is not None for label in distinct):
        distinct.sort(key=lambda label: number(label) or 0.0)
    return tuple(distinct)


def distinct_labels(texts: Texts) -> tuple[str, ...]:
    """In the commonest spelling. Letter case tells labels apart, unless only rare strays differ."""
    groups: dict[str | float, dict[str | float, Counter[str]]] = defaultdict(dict)
    for word, count in sorted(Counter(texts.tolist()).items(), key=lambda item: (-item[1], item)):
        groups[_caseless(word)].setdefault(_meaning(word), Counter())[word] = count
    labels = []
    for group in groups.values():
        usual, *others = sorted(group.values(), key=Counter.total, reverse=True)
        most, letter = usual.total(), len(next(iter(usual))) == 1
        strays = not letter and all(
            other.total() <= min(most - 1, 1 + most / 20) for other in others
        )
        labels += [next(iter(spellings)) for spellings in ([usual] if strays else [usual, *others])]
    return sort_labels(labels)


def label_indices(texts: NDArray, labels: Iterable[str]) -> NDArray[np.int64]:
    """Where each text stands in `labels`, or -1; spelled otherwise, it must fit only one."""
    words, labels = texts.tolist(), list(labels)
    found = {label: index for index, label in enumerate(labels)}
    for key in (_meaning, _caseless):
        if unknown := set(words) - found.keys():
            keys = list(map(key, labels))
            counts = Counter(keys)
            sole = {own: index for index, own in enumerate(keys) if counts[own] == 1}
            found |= {word: sole[key(word)] for word in unknown if key(word) in sole}
    return np.array([found.get(word, -1) for word in words], np.int64)


def _meaning(label: str) -> str | float:
    """1.0 and true are 1, and "cat." is cat."""
    value, word = number(label), plain(label)
    if value is not None and np.isfinite(value):
        return value
    return TRUTHS.get(word.lower(), word.removesuffix(".") or word)


def _caseless(label: str) -> str | float:
    return _meaning(label.casefold())
