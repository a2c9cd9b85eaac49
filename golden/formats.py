"""Number formats, and the coding between users' units and integer codes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.golden.rounding import Rounding, round_reals

Codes = NDArray[np.int64]
Reals = NDArray[np.float64]

MAX_BITS = 16
"""The widest weight or activation."""
MAX_SUM_BITS = 62
"""The widest sum, state or final output: it leaves int64 room to round."""


@dataclass(frozen=True)
class Format:
    """Integer codes of `bits` bits; code `c` stands for `c * scale`."""

    bits: int
    signed: bool = True
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not 1 <= self.bits <= MAX_SUM_BITS:
            raise InputError(f"a format has 1 to {MAX_SUM_BITS} bits, not {self.bits}")
        if not (math.isfinite(self.scale) and self.scale > 0):
            raise InputError(f"a format's scale is finite and positive, not {self.scale}")

    @classmethod
    def holding(cls, low: int, high: int, scale: float = 1.0) -> Self:
        """The narrowest format that holds every code from `low` to `high`."""
        low, high = int(low), int(high)
        if low >= 0:
            return cls(max(1, high.bit_length()), False, scale)
        return cls(max((~low).bit_length(), max(high, 0).bit_length()) + 1, True, scale)

    @cached_property
    def low(self) -> int:
        return -(1 << (self.bits - 1)) if self.signed else 0

    @cached_property
    def high(self) -> int:
        return (1 << (self.bits - self.signed)) - 1

    @property
    def signed_bits(self) -> int:
        """The width of a signed number that holds every code."""
        return self.bits + (not self.signed)

    def holds(self, codes: NDArray[np.integer]) -> bool:
        return codes.size == 0 or bool(self.low <= codes.min() and codes.max() <= self.high)

    def codes(self) -> Codes:
        return np.arange(self.low, self.high + 1, dtype=np.int64)

    def encode(self, values: Reals) -> Codes:
        """Round half up, then saturate."""
        return np.clip(np.floor(values / self.scale + 0.5), self.low, self.high).astype(np.int64)

    def __str__(self) -> str:
        return f"{'s' if self.signed else 'u'}{self.bits}"


@dataclass(frozen=True, eq=False)
class OwnGrid:
    """How a model quantises its own inputs: the codes are per column."""

    rounding: Rounding
    zero_points: Codes
    """Added after the rounding, which an odd one would sway."""
    lows: Codes
    highs: Codes


@dataclass(frozen=True, eq=False)
class Coding:
    """Column `j` of code `c` stands for `c * steps[j] + offsets[j]` in the user's units."""

    format: Format
    steps: Reals
    offsets: Reals
    grid: OwnGrid | None = None

    def __post_init__(self) -> None:
        if self.steps.ndim != 1 or self.steps.shape != self.offsets.shape:
            raise InputError("a coding has one step and one offset per column")
        if not (np.isfinite([self.steps, self.offsets]).all() and self.steps.all()):
            raise InputError("a coding's steps and offsets are finite, and no step is zero")
        rows = (self.grid.zero_points, self.grid.lows, self.grid.highs) if self.grid else ()
        if any(row.shape != self.steps.shape for row in rows) or not all(
            map(self.format.holds, rows[1:])
        ):
            raise InputError("a coding's grid has limits within its format for each column")

    @classmethod
    def uniform(cls, format: Format, size: int) -> Self:
        return cls(format, np.full(size, format.scale), np.zeros(size))

    @property
    def size(self) -> int:
        return len(self.steps)

    def encode(self, values: NDArray[np.number]) -> tuple[Codes, int]:
        """Round half up, or as the `grid` does, and saturate; also count the values that did."""
        if values.ndim != 2 or values.shape[1] != self.size:
            raise InputError(
                f"the design takes {self.size} values per sample, but the data has shape "
                f"{values.shape}"
            )
        if self.grid:
            return self._onto_grid(values, self.grid)
        offsets, steps, half, low, high = self._rows
        rounded = values - offsets
        rounded /= steps
        rounded += half
        np.floor(rounded, rounded)
        clipped = np.maximum(rounded, low)
        np.minimum(clipped, high, out=clipped)
        saturated = int(np.count_nonzero(clipped != rounded))  # NaN differs from itself
        if saturated:
            check_finite(values)
        return clipped.astype(np.int64), saturated

    def _onto_grid(self, values: NDArray[np.number], grid: OwnGrid) -> tuple[Codes, int]:
        check_finite(values)
        zeros = self.offsets + grid.zero_points * self.steps
        with np.errstate(over="ignore"):  # in single precision as the model, which settles its ties
            single = zeros == zeros.astype(np.float32)
            centred = np.where(single, values.astype(np.float32), values) - zeros
            places = centred.astype(np.float32) / self.steps.astype(np.float32)
        rounded = round_reals(places, grid.rounding) + grid.zero_points
        clipped = np.clip(rounded, grid.lows, grid.highs)
        # A threshold or a sign is meant to clip nearly every value.
        saturated = np.count_nonzero((clipped != rounded) & (grid.highs - grid.lows > 2))
        return clipped.astype(np.int64), int(saturated)

    def decode(self, codes: Codes) -> Reals:
        offsets, steps = self._rows[:2]
        return (codes.astype(np.float64) * steps + offsets).reshape(codes.shape)

    @cached_property
    def _rows(self) -> tuple[Reals, ...]:
        """The operands as one sample or as numpy scalars, which a single step takes far sooner."""
        scalars = (np.array(each, np.float64) for each in (0.5, self.format.low, self.format.high))
        return *(
            each.astype(np.float64)[np.newaxis] for each in (self.offsets, self.steps)
        ), *scalars


def check_finite(values: NDArray[np.number]) -> None:
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(
            f"row {row + 1}, column {column + 1} is {values[row, column]}; "
            "every input must be a finite number"
        )
