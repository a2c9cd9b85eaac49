"""Optimisation problems."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.golden.formats import Reals
from neurogate.golden.hopfield import check_size

MAX_WEIGHT = 1e100
KINDS = {"maxcut": "maxcut", "qubo-min": "qubo", "qubo-max": "qubo-max"}
"""By the names that `--as` takes."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Over states `s` of 0/1: `maxcut` maximises a cut, `qubo` minimises `s @ matrix @ s`, and
    `qubo-max` maximises that."""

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

    @classmethod
    def of(cls, given: Any, as_: str) -> Self:
        """A matrix, or a problem of that family, with the aim that `as_` names."""
        kind = kind_of(as_)
        if isinstance(given, Problem):
            if (given.kind == "maxcut") != (kind == "maxcut"):
                raise InputError(f"a {given.kind} problem cannot be solved as {as_}")
            return cls(kind, given.matrix)
        return cls.maxcut(given) if kind == "maxcut" else replace(cls.qubo(given), kind=kind)

    @property
    def size(self) -> int:
        return len(self.matrix)

    def values(self, states: NDArray[np.integer]) -> Reals:
        """The cut or the objective of each row of 0/1."""
        other = 1 - states if self.kind == "maxcut" else states
        return np.einsum("ij,ij->i", states @ self.matrix, other)

    def best(self, values: Reals) -> int:
        return int(values.argmin() if self.kind == "qubo" else values.argmax())

    def couplings(self) -> Reals:
        """The symmetric `J` whose energy, `-s @ J @ s / 2`, is the objective but for a shift, and
        negated if that is to be high. The spins are ±1, and one more, the last, is always +1."""
        couplings = np.zeros((self.size + 1, self.size + 1))
        pairs = couplings[:-1, :-1]
        if self.kind == "maxcut":
            np.multiply(self.matrix, -0.5, out=pairs)
            return couplings
        np.add(self.matrix, self.matrix.T, out=pairs)
        pairs *= -0.25 if self.kind == "qubo" else 0.25
        couplings[-1, :-1] = couplings[:-1, -1] = pairs.sum(axis=1)
        np.fill_diagonal(couplings, 0)
        return couplings


def kind_of(as_: str) -> str:
    if (name := str(as_).lower()) not in KINDS:
        raise InputError(f"a problem is solved as {', '.join(KINDS)}; not as '{as_}'")
    return KINDS[name]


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
