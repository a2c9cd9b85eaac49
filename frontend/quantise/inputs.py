"""The ranges that calibration data shows for the inputs, and the coding that follows from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.quantise.tails import RISK, TRAINING_RISK, Extent, Tails
from neurogate.golden.formats import Codes, Coding, Format, Reals

_BLOCK_VALUES = 2**20
_TYPICAL_ROWS = 4096
_FURTHER_COUNTS = 3


@dataclass(frozen=True)
class PixelGrid:
    """Evenly spaced values between hard limits that all columns share, as an image's pixels do."""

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
        values, counts = np.unique(sample, return_counts=True)
        values = values.astype(float)
        if len(values) < 2:
            return None
        intervals = round(span if is_whole(values).all() else span / np.diff(values).min())
        places = (values - low) / span * intervals
        if intervals >= 4096 or np.abs(places - np.rint(places)).max() > 0.01:
            return None
        # Counts that thin out towards an end would pass it in more rows, unless it is a byte's.
        byte = intervals == 255 and abs(low / span * 255) in (0, 128)
        if not byte and not (
            _ends_abruptly(places, counts)
            and _ends_abruptly(intervals - places[::-1], counts[::-1])
        ):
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


def _ends_abruptly(places: Reals, counts: Codes) -> bool:
    """Whether the first fiftieth of the range holds a fair part of what the next ones do."""
    width = max(places[-1] / 50, 1)
    rim, inner = (
        counts[(a <= places + 0.5) & (places + 0.5 < b)].sum()
        for a, b in ((0, width), (width, 5 * width))
    )
    return bool(rim >= 16 and rim >= inner / 8)


def extra_headroom(bits: int) -> float:
    """Beyond 8 bits a multiplier costs much the same, so some of the width goes to rare values."""
    return 1.25 if bits > 8 else 1.0


def is_whole(values: NDArray) -> NDArray[np.bool_]:
    return values == np.rint(values)


def balance(spans: Reals, weights: Reals | None) -> Reals:
    """Factors that widen the ranges of the inputs to `weights` that matter least.

    Their weights then take more of the codes that they share with the others, which splits the
    loss of precision evenly between the two sides, and they gain headroom.
    """
    if weights is None:
        return np.ones(len(spans))
    reach = np.abs(weights) * spans
    share = (reach / np.maximum(reach.max(axis=1, keepdims=True), 1e-300)) ** 2
    influence = np.sqrt(share.mean(axis=0))
    return np.sqrt(np.clip(np.quantile(influence, 0.75) / np.maximum(influence, 1e-9), 1, 256))


def nonzero_spans(spans: Reals, weights: Reals | None) -> Reals:
    """A constant input gets the range at which it would matter as much as a typical one."""
    if weights is None:
        return np.where(spans > 0, spans, spans.max() or 1.0)
    largest = np.abs(weights).max(axis=0)
    reach = (spans * largest)[spans * largest > 0]
    typical = np.median(reach) if reach.size else 1.0
    natural = np.divide(typical, largest, out=np.ones_like(spans), where=largest > 1e-12 * typical)
    return np.where(spans > 0, spans, natural)


def _too_quiet(x: NDArray) -> NDArray[np.bool_]:
    """The columns that might not have shown a 2 yet, if they counted events."""
    return len(x) * np.log1p(-(x != 0).mean(axis=0).clip(0, 0.99)) ** 2 / 2 < 10


def _flags(x: NDArray, whole: NDArray[np.bool_], seen: Extent) -> NDArray[np.bool_]:
    """The columns that hold only 0 or 1, and are not like any that hold more."""
    natural, rates = whole & (seen.low >= 0), (x != 0).mean(axis=0)
    flags = natural & (seen.high <= 1)
    # Beside counts of rare events, a quiet column may be one of them.
    if (natural & ~flags & (rates < 0.5) & (seen.high <= 2 * _FURTHER_COUNTS)).any():
        flags &= ~_too_quiet(x)
    # Beside flags, a column that is always 0 or 1 is a flag that few rows have not shown.
    return flags & (flags & (seen.span > 0)).any()


class InputRanges:
    """The input coding at any width. Columns of one of the `groups` share theirs.

    `weights` are those that read the inputs, a column for each. With the tolerance `promised` on
    new rows, there is more headroom.
    """

    def __init__(
        self,
        x: NDArray,
        weights: Reals | None,
        groups: Codes | None = None,
        *,
        promised: bool = True,
    ) -> None:
        self.size = x.shape[1]
        groups = np.arange(self.size) if groups is None else groups
        self.seen, self.pixels = Extent.of(x).shared(groups), PixelGrid.find(x)
        blocks = np.array_split(x, -(-x.size // _BLOCK_VALUES))
        self.whole = np.all([is_whole(block).all(axis=0) for block in blocks], axis=0)
        self.whole &= ~np.isin(groups, groups[~self.whole])
        self.flags = _flags(x[:_TYPICAL_ROWS], self.whole, self.seen)
        if pixels := self.pixels:
            low = np.full(self.size, pixels.low)
            self.extent = Extent(low, low + pixels.step * pixels.intervals)
            return
        order, tails = np.argsort(groups, kind="stable"), Tails()
        starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
        for block in filter(len, blocks):
            tails.add(
                *(f.reduceat(block[:, order], starts, axis=1) for f in (np.minimum, np.maximum))
            )
        reach = tails.reach(RISK if promised else TRAINING_RISK)
        # A few small whole numbers show no tail, though the next ones are sure to come.
        small = (self.seen.span < 8 * _FURTHER_COUNTS) & (
            (self.seen.span > 0) | (self.seen.high == 0)
        )
        further = _FURTHER_COUNTS * (self.whole & small & (self.seen.span > 0)[self.whole].any())
        low = np.minimum(reach.low[groups], self.seen.low - further * (self.seen.low != 0))
        high = np.maximum(reach.high[groups], self.seen.high + further)
        counts = promised & _too_quiet(x[:_TYPICAL_ROWS])
        high = np.where(self.flags, np.where(counts, _FURTHER_COUNTS, 1), high)
        self.extent = Extent(np.where(self.flags, 0, low), high).shared(groups)
        alone = len(starts) == self.size
        self.span = nonzero_spans(self.extent.span, weights if alone else None)
        self.widening = np.where(self.flags, 1, balance(self.span, weights if alone else None))
        if alone:  # nothing says how far a constant may move, so it gets a typical effect's room
            constant = self.extent.span == 0
            self.extent = Extent(
                self.extent.low - constant * self.span / 2,
                self.extent.high + constant * self.span / 2,
            )

    @property
    def fewest_bits(self) -> int:
        """A few whole numbers would pass on a coarse grid that fails the values between them."""
        coarse = not self.pixels and (self.whole & ~self.flags).any()
        return 8 if coarse else 2

    def coding(self, bits: int) -> Coding:
        if self.pixels:
            return self.pixels.coding(self.size, bits)
        least, greatest = self.seen.low, self.seen.high
        format = Format(bits, signed=bool(least.min() < 0))
        widening = self.widening * np.where(self.flags, 1, extra_headroom(bits))
        steps = self.span * (widening if bits > 5 else 1) / (2**bits - 1)
        # Whole numbers fall on codes where that leaves their range its room.
        exact = self.whole & (self.span <= 2**bits - 1)
        steps = np.where(exact, np.minimum(2 ** np.ceil(np.log2(steps)), 1), steps)
        middle = (self.extent.low + self.extent.high) / 2
        offsets = middle - steps * (format.low + format.high) / 2
        offsets = np.clip(offsets, greatest - steps * format.high, least - steps * format.low)
        # Zero, a constant and whole numbers then fall on codes.
        anchor = np.where(least == greatest, least, 0)
        return Coding(format, steps, anchor + np.rint((offsets - anchor) / steps) * steps)

    def uniform(self, bits: int, unit: float) -> Coding:
        """One step for all columns, `unit` times a power of two, which keeps weights on a grid."""
        if self.pixels:
            return self.pixels.coding(self.size, bits)
        low, high = self.extent.low.min(), self.extent.high.max()
        if (
            self.whole.all()
            and (format := Format.holding(np.floor(low), np.ceil(high))).bits <= bits
        ):
            return Coding.uniform(format, self.size)
        format = Format(bits)
        step = unit * 2 ** np.ceil(np.log2(max(high - low, 1e-30) / (2**bits - 2) / unit))
        about_zero = max(-low, high) <= step * format.high
        offset = 0.0 if about_zero else np.rint((low + high) / 2 / step) * step
        return Coding(
            Format(bits, scale=float(step)), np.full(self.size, step), np.full(self.size, offset)
        )
