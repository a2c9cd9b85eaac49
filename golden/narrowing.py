"""The only places where precision is lost: round, then saturate."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from neurogate.golden.errors import InputError
from neurogate.golden.formats import Codes, Format


class Rounding(StrEnum):
    HALF_UP = "half-up"
    HALF_EVEN = "half-even"
    HALF_AWAY = "half-away-from-zero"
    HALF_TOWARD = "half-toward-zero"
    FLOOR = "floor"
    CEILING = "ceiling"
    TOWARD = "toward-zero"
    AWAY = "away-from-zero"


def round_shift(codes: Codes, shift: int | Codes, rounding: Rounding = Rounding.HALF_UP) -> Codes:
    """`codes / 2**shift`, rounded. An array of shifts applies along the last axis."""
    whole = np.int64(1) << shift
    half = whole >> 1
    if rounding == Rounding.HALF_UP:  # the usual mode, and a single sample feels each step
        return (codes + half) >> shift
    dropped = whole - 1
    under_half = dropped >> 1
    match rounding:
        case Rounding.HALF_EVEN:
            nudge = np.where((codes >> shift) & 1, half, under_half)
        case Rounding.HALF_AWAY:
            nudge = np.where(codes < 0, under_half, half)
        case Rounding.HALF_TOWARD:
            nudge = np.where(codes < 0, half, under_half)
        case Rounding.FLOOR:
            nudge = 0
        case Rounding.CEILING:
            nudge = dropped
        case Rounding.TOWARD:
            nudge = np.where(codes < 0, dropped, 0)
        case Rounding.AWAY:
            nudge = np.where(codes < 0, 0, dropped)
    return (codes + nudge) >> shift


@dataclass(frozen=True)
class Narrowing:
    """A narrowing point: shift right with `rounding`, then clip to `low..high` in `format`."""

    format: Format
    low: int
    high: int
    rounding: Rounding = Rounding.HALF_UP

    def __post_init__(self) -> None:
        if not self.format.low <= self.low <= self.high <= self.format.high:
            raise InputError(f"the limits {self.low}..{self.high} do not lie in {self.format}")

    @classmethod
    def to(cls, format: Format, rounding: Rounding = Rounding.HALF_UP) -> Self:
        """Saturate at the ends of `format`."""
        return cls(format, format.low, format.high, rounding)

    def __call__(self, codes: Codes, shift: int | Codes = 0) -> Codes:
        return np.clip(round_shift(codes, shift, self.rounding), self.low, self.high)
