"""The ways to round, for codes and for real numbers."""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

_TIE = 2.0**-28


class Rounding(StrEnum):
    HALF_UP = "half-up"
    HALF_EVEN = "half-even"
    HALF_AWAY = "half-away-from-zero"
    HALF_TOWARD = "half-toward-zero"
    FLOOR = "floor"
    CEILING = "ceiling"
    TOWARD = "toward-zero"
    AWAY = "away-from-zero"


def round_shift(
    codes: NDArray[np.int64], shift: int | NDArray[np.int64], rounding: Rounding = Rounding.HALF_UP
) -> NDArray[np.int64]:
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


def round_reals(values: NDArray, rounding: Rounding) -> NDArray[np.float64]:
    """A value within floating-point noise of a tie, or of a whole number, counts as that."""
    values = np.rint(np.divide(values, _TIE, dtype=np.float64)) * _TIE
    match rounding:
        case Rounding.HALF_UP:
            return np.floor(values + 0.5)
        case Rounding.HALF_EVEN:
            return np.rint(values)
        case Rounding.HALF_AWAY:
            return np.trunc(values + np.copysign(0.5, values))
        case Rounding.HALF_TOWARD:
            return np.copysign(np.ceil(np.abs(values) - 0.5), values)
        case Rounding.FLOOR:
            return np.floor(values)
        case Rounding.CEILING:
            return np.ceil(values)
        case Rounding.TOWARD:
            return np.trunc(values)
        case Rounding.AWAY:
            return np.copysign(np.ceil(np.abs(values)), values)
