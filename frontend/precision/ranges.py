"""The ranges that calibration data shows, and the input coding that follows from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurogate.golden.formats import Coding, Format, Reals

_TAIL = 0.03
_TAIL_LENGTHS = 8  # about one value in 100,000 lies further out
_LEAST_HEADROOM = 0.05


@dataclass(frozen=True, eq=False)
class Extent:
    """Per column, the least and greatest value to make room for."""

    low: Reals
    high: Reals

    @classmethod
    def of(cls, seen: Reals, held: Reals) -> Self:
        """The range of `seen` with headroom; of all samples, where `held` goes beyond that."""
        low, high = _with_headroom(seen)
        beyond = (held.min(axis=0) < low) | (held.max(axis=0) > high)
        low[beyond], high[beyond] = _with_headroom(np.vstack([seen[:, beyond], held[:, beyond]]))
        return cls(low, high)

    @property
    def span(self) -> Reals:
        return self.high - self.low


def _with_headroom(values: Reals) -> tuple[Reals, Reals]:
    ordered = np.sort(values, axis=0)
    return -_ceiling(-ordered), _ceiling(ordered[::-1])


def _ceiling(falling: Reals) -> Reals:
    """Room for a tail that goes on falling off exponentially: little, if it ends abruptly."""
    tail = falling[: max(8, round(_TAIL * len(falling))) + 1]
    top, excess = falling[0], tail - tail[-1]
    beyond = np.maximum(excess[0], _LEAST_HEADROOM * (top - falling[-1]))
    doubt = min(1 + 100 / len(falling), 1.75)
    return np.maximum(top + beyond, tail[-1] + doubt * _TAIL_LENGTHS * excess.mean(axis=0))


@dataclass(frozen=True)
class PixelGrid:
    """Evenly spaced values that all columns share, as an image's pixels do."""

    low: float
    step: float
    intervals: int

    @classmethod
    def find(cls, x: NDArray) -> Self | None:
        if x.shape[1] < 16:
            return None
        lows, highs = x.min(axis=0).astype(float), x.max(axis=0).astype(float)
        low, span = float(lows.min()), float(highs.max() - lows.min())
        sample = x[:: max(1, x.size >> 19)]
        values = np.unique(sample).astype(float)
        if len(values) < 2:
            return None
        intervals = round(span if is_whole(values).all() else span / np.diff(values).min())
        places = (values - low) / span * intervals
        if intervals >= 4096 or np.abs(places - np.rint(places)).max() > 0.01:
            return None
        # A small range is the rim of an image only if the column seldom leaves the background.
        small = highs - lows < span / 4
        if ((sample[:, small] > low).mean(axis=0) > 0.1).any():
            return None
        return cls(low, span / intervals, intervals)

    def coding(self, size: int, bits: int) -> Coding:
        first = self.low / self.step
        if abs(first - round(first)) < 0.01:
            format = Format.holding(round(first), round(first) + self.intervals, self.step)
            if format.bits <= bits:
                return Coding.uniform(format, size)
        format = Format(min(bits, self.intervals.bit_length()), signed=False)
        step = self.step * max(1.0, self.intervals / format.high)
        return Coding(format, np.full(size, step), np.full(size, self.low))


def extra_headroom(bits: int) -> float:
    """Beyond 8 bits a multiplier costs much the same, so some of the width goes to rare values."""
    return 1.25 if bits > 8 else 1.0


def is_whole(values: NDArray) -> NDArray[np.bool_]:
    return values == np.rint(values)


def balance(spans: Reals, weights: Reals) -> Reals:
    """Factors that widen the ranges of the inputs to `weights` that matter least.

    Their weights then take more of the codes that they share with the others, which splits the
    loss of precision evenly between the two sides, and they gain headroom.
    """
    reach = np.abs(weights) * spans
    share = (reach / np.maximum(reach.max(axis=1, keepdims=True), 1e-300)) ** 2
    influence = np.sqrt(share.mean(axis=0))
    return np.sqrt(np.clip(np.quantile(influence, 0.75) / np.maximum(influence, 1e-9), 1, 256))


def nonzero_spans(spans: Reals, weights: Reals) -> Reals:
    """A constant input gets the range at which it would matter as much as a typical one."""
    largest = np.abs(weights).max(axis=0)
    reach = (spans * largest)[spans * largest > 0]
    typical = np.median(reach) if reach.size else 1.0
    natural = np.divide(typical, largest, out=np.ones_like(spans), where=largest > 1e-12 * typical)
    return np.where(spans > 0, spans, natural)


class InputRanges:
    """The input coding at any width."""

    def __init__(self, seen: Reals, held: Reals, weights: Reals) -> None:
        x = np.vstack([seen, held])
        self.size = x.shape[1]
        self.pixels = PixelGrid.find(x)
        self.whole = np.asarray(is_whole(x).all(axis=0))
        self.least, self.greatest = x.min(axis=0), x.max(axis=0)
        if self.pixels:
            return
        extent = Extent.of(seen, held)
        self.flags = self.whole & (self.least == 0) & (self.greatest == 1)
        low = np.where(self.flags, 0, extent.low)
        high = np.where(self.flags, 1, extent.high)
        self.middle = (low + high) / 2
        self.span = nonzero_spans(high - low, weights)
        self.widening = np.where(self.flags, 1, balance(self.span, weights))

    @property
    def fewest_bits(self) -> int:
        """A few whole numbers would pass on a coarse grid that fails the values between them."""
        coarse = not self.pixels and (self.whole & ~self.flags).any()
        return 8 if coarse else 2

    def coding(self, bits: int) -> Coding:
        if self.pixels:
            return self.pixels.coding(self.size, bits)
        format = Format(bits, signed=bool(self.least.min() < 0))
        widening = self.widening * np.where(self.flags, 1, extra_headroom(bits))
        steps = self.span * (widening if bits > 5 else 1) / (2**bits - 1)
        exact = self.whole & (self.greatest - self.least < 2**bits)
        steps = np.where(exact, np.minimum(2 ** np.ceil(np.log2(steps)), 1), steps)
        offsets = self.middle - steps * (format.low + format.high) / 2
        offsets = np.clip(
            offsets, self.greatest - steps * format.high, self.least - steps * format.low
        )
        # Zero, a constant and whole numbers then fall on codes.
        anchor = np.where(self.least == self.greatest, self.least, 0)
        return Coding(format, steps, anchor + np.rint((offsets - anchor) / steps) * steps)

    def uniform(self, bits: int, unit: float) -> Coding:
        """One step for all columns, `unit` times a power of two, which keeps weights on a grid."""
        if self.pixels and self.pixels.intervals < 2**bits:
            return self.pixels.coding(self.size, bits)
        if self.whole.all():
            format = Format.holding(self.least.min(), self.greatest.max())
            if format.bits <= bits:
                return Coding.uniform(format, self.size)
        format = Format(bits, signed=bool(self.least.min() < 0))
        reach = 1.25 * max(-self.least.min(), self.greatest.max(), 1e-30)
        step = unit * 2 ** np.ceil(np.log2(reach / format.high / unit))
        return Coding.uniform(Format(bits, format.signed, float(step)), self.size)
