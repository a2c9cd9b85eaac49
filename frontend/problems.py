"""Optimisation problems, and the two kinds of file that hold them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend import cells
from neurogate.golden.errors import InputError
from neurogate.golden.files import PathLike, reading
from neurogate.golden.formats import Reals
from neurogate.golden.hopfield import MAX_NEURONS, check_size

MAX_FILE_BYTES = 1 << 28
MAX_WEIGHT = 1e100

Line = tuple[int, list[str]]
"""A line's number and its words."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Over states `s` of 0/1: `maxcut` maximises a cut, and `qubo` minimises `s @ matrix @ s`."""

    kind: str
    matrix: Reals
    """For `maxcut`, the symmetric weights of the edges."""

    @classmethod
    def maxcut(cls, weights: Any) -> Self:
        """From a symmetric matrix. No cut holds a self-loop, so the diagonal is ignored."""
        matrix = _square(weights)
        if not np.array_equal(matrix, matrix.T):
            raise InputError("a graph's matrix is symmetric; add a triangle to its transpose")
        np.fill_diagonal(matrix, 0)
        return cls("maxcut", matrix)

    @classmethod
    def qubo(cls, matrix: Any) -> Self:
        return cls("qubo", _square(matrix))

    @property
    def size(self) -> int:
        return len(self.matrix)

    def values(self, states: NDArray[np.integer]) -> Reals:
        """The cut or the objective of each row of 0/1."""
        other = 1 - states if self.kind == "maxcut" else states
        return np.einsum("ij,ij->i", states @ self.matrix, other)

    def best(self, values: Reals) -> int:
        return int(values.argmax() if self.kind == "maxcut" else values.argmin())

    def network(self) -> tuple[Reals, Reals]:
        """Weights and thresholds whose energy is the objective, or minus the cut, but shifted."""
        if self.kind == "maxcut":
            return -self.matrix / 2, np.zeros(self.size)
        pairs = self.matrix + self.matrix.T
        thresholds = pairs.sum(axis=1) / 4
        np.fill_diagonal(pairs, 0)
        return -pairs / 4, thresholds


def _square(values: Any) -> Reals:
    try:
        matrix = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("a problem's matrix holds rows of real numbers") from error
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"a problem's matrix is square, not of shape {matrix.shape}")
    check_size(len(matrix))
    if not (np.abs(matrix) < MAX_WEIGHT).all():
        raise InputError(f"a problem's weights are finite and below {MAX_WEIGHT:g}")
    return matrix


def read_problem(path: PathLike) -> Problem:
    """A weighted edge list or a qbsolv file, told apart by the header."""
    path = reading(path)
    if not path.is_file():
        raise InputError(f"{path} is no file; a problem is an edge list or a .qubo file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB, the limit")
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return _parse(_lines(file))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _lines(file: Iterator[str]) -> Iterator[Line]:
    separator = None
    for number, line in enumerate(file, 1):
        if "\0" in line:
            raise InputError("it is not UTF-8 text; save it as that")
        line = re.split("[#%]", line, maxsplit=1)[0].replace('"', " ").replace(";", " ")
        if separator is None and line.strip()[:1].isdecimal():
            # Where blanks or semicolons part the numbers, a comma may be a decimal mark.
            separator = "," if re.match(r"\s*\d+\s*,", line) else " "
        words = (line if separator == " " else line.replace(",", " ")).split()
        if words and words[0].lower() != "c":
            yield number, words


def _parse(lines: Iterator[Line]) -> Problem:
    for number, words in lines:
        if [word.lower() for word in words[:2]] == ["p", "qubo"]:
            if len(words) != 6 or not all(map(str.isdecimal, words[3:])):
                raise InputError(f"line {number} must be 'p qubo 0 VARIABLES DIAGONALS COUPLERS'")
            size, diagonals, couplers = map(_count, words[3:])
            return Problem.qubo(_entries(lines, size, diagonals + couplers, first=0))
        if words[0].isdecimal():
            # A third number makes it an edge; the G-set has a file with a stray letter there.
            if (
                len(words) < 2
                or not words[1].isdecimal()
                or _numbers(words[2:3])
                or words[0] == "0"
            ):
                raise InputError(
                    f"line {number} is '{' '.join(words)[:60]}', but an edge list starts with "
                    "its counts, 'NODES EDGES', and numbers its nodes from 1"
                )
            edges = _entries(lines, _count(words[0]), _count(words[1]), first=1)
            return Problem.maxcut(edges + edges.T)
    raise InputError("it has no header: 'NODES EDGES' for an edge list, or 'p qubo ...'")


def _count(word: str) -> int:
    return int(word[:20])


def _numbers(words: list[str]) -> list[float]:
    """The finite numbers that `words` spell, or none."""
    try:
        values = list(map(float, words))
    except ValueError:
        values = list(map(cells.lone_number, words))
    return values if all(map(math.isfinite, values)) else []


def _entries(lines: Iterator[Line], size: int, count: int, *, first: int) -> Reals:
    """`count` lines of `i j weight` as a matrix; entries for one pair add up."""
    if not 1 <= size <= MAX_NEURONS:
        raise InputError(f"its header gives {size:,} nodes; a problem has 1 to {MAX_NEURONS:,}")
    matrix, found = np.zeros((size, size)), 0
    widths: dict[int, int] = {}
    for number, words in lines:
        values = _numbers(words) if len(words) in (2 + (first == 0), 3) else []
        if not values or values[0] % 1 or values[1] % 1:
            raise InputError(
                f"line {number} is '{' '.join(words)[:60]}', but must be two nodes and a finite "
                "weight, as in '1 2 0.5'"
            )
        widths.setdefault(len(values), number)
        if len(widths) > 1:
            raise InputError(f"line {widths[2]} has no weight, but line {widths[3]} has one")
        i, j, weight = int(values[0]), int(values[1]), (*values, 1.0)[2]
        if not (first <= i < size + first and first <= j < size + first):
            raise InputError(
                f"line {number} joins nodes {i} and {j}, but the header's nodes are numbered "
                f"{first} to {size + first - 1}"
            )
        matrix[i - first, j - first] += weight
        found += 1
    if found != count:
        cause = "the file is cut short" if found < count else "the header is missing or wrong"
        raise InputError(f"its header promises {count:,} entries but {found:,} follow: {cause}")
    return matrix
