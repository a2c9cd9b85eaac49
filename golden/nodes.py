"""The nodes of a graph.

Tensor 0 is the input and node `k` gives tensor `k + 1`. A tensor has its channels last, and passes
between nodes as a flat row per sample. `Term`, `View`, `Max` and `Delay` serve real numbers too.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.golden.formats import MAX_BITS, MAX_SUM_BITS, Codes, Format
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.noise import XORSHIFT_BITS
from neurogate.golden.rounding import round_shift
from neurogate.golden.sums import sum_ranges
from neurogate.golden.tables import Table
from neurogate.golden.windows import Window

MAX_DELAYED_VALUES = 2**22

Limits = tuple[int, int]
"""The least and the greatest code of a tensor."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Node(ABC):
    shape: tuple[int, ...]
    name: str = ""
    """Nodes of one name make a layer."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def channels(self) -> int:
        return self.shape[-1]

    @property
    def positions(self) -> int:
        return self.size // self.channels

    @property
    @abstractmethod
    def sources(self) -> tuple[int, ...]: ...

    @abstractmethod
    def rewired(self, renumber: Callable[[int], int]) -> Self: ...

    @abstractmethod
    def fits(self, sizes: Sequence[int]) -> bool:
        """Whether its arrays suit its shape, and sources of these sizes."""

    def error(self, problem: str) -> InputError:
        return InputError(f"layer '{self.name}' {problem}")


@dataclass(frozen=True, eq=False)
class Term:
    """A row of weights per output channel, used at every position.

    With no window, position `p` reads row `p` of the source; with one, its taps in turn. Channels
    on both sides fall into `groups` that see only each other: one per channel is depthwise.
    """

    source: int
    weights: NDArray[Any]
    format: Format | None = None
    """What the weights' storage holds; by default just these weights."""
    window: Window | None = None
    groups: int = 1
    fill: NDArray[Any] | None = None
    """What padding reads as, per source channel; by default 0."""
    shift: int = 0
    """Of its sums, leftward: the bias or another term of the same sum may have a finer unit."""

    def unshifted(self) -> "Term":
        """With its shift as low zeros of its weights."""
        if not self.shift:
            return self
        format = replace(self.weight_format, bits=self.weight_format.bits + self.shift)
        return replace(self, weights=self.weights << self.shift, format=format, shift=0)

    @property
    def fan_in(self) -> int:
        return self.weights.shape[1]

    @property
    def dense(self) -> bool:
        return self.window is None and self.groups == 1

    @property
    def elementwise(self) -> bool:
        return self.window is None and self.weights.shape == (self.groups, 1)

    @cached_property
    def weight_format(self) -> Format:
        return self.format or Format.holding(min(self.weights.min(), -1), self.weights.max())

    def fits(self, size: int, shape: tuple[int, ...]) -> bool:
        positions, channels = math.prod(shape[:-1]), shape[-1]
        if self.weights.ndim != 2 or self.groups < 1 or channels % self.groups:
            return False
        taps = self.window.taps if self.window else 1
        read = self.fan_in // taps * self.groups
        return (
            self.weights.shape == (channels, read // self.groups * taps)
            and size == read * (math.prod(self.window.shape) if self.window else positions)
            and (self.window is None or self.window.positions == positions)
            and (self.fill is None or self.fill.shape == (read,))
        )

    def patches(self, x: NDArray) -> NDArray:
        """What each row of weights meets in the rows `x`: (rows x positions, groups, fan-in)."""
        if self.window:
            x = self.window.patches(x, self.fill)
            x = x.reshape(len(x), self.window.taps, self.groups, -1).transpose(0, 2, 1, 3)
        return x.reshape(-1, self.groups, self.fan_in)

    def __call__(self, x: NDArray) -> NDArray:
        """The weighted sums before any shift, a row for each position of each row of `x`."""
        weights = self.weights
        if self.dense:
            return x.reshape(-1, weights.shape[1]) @ weights.T
        if self.elementwise:
            return x.reshape(-1, self.groups) * weights.T
        xp = x.__array_namespace__()
        if self.window and weights.shape == (self.groups, self.window.taps):
            return xp.einsum("ptc,tc->pc", self.window.patches(x, self.fill), self._by_tap)
        sums = self.patches(x).transpose(1, 0, 2) @ weights.reshape(self.groups, -1, self.fan_in).mT
        return sums.transpose(1, 0, 2).reshape(-1, len(weights))

    @cached_property
    def _by_tap(self) -> NDArray:
        return self.weights.T.copy()

    def matrix(self, count: int | None = None) -> NDArray:
        """The first `count` rows of weights, each over the channels of all groups."""
        weights, taps = self.weights[:count], self.window.taps if self.window else 1
        if self.groups == 1:
            return weights
        rows = np.arange(len(weights))
        whole = np.zeros((len(rows), taps, self.groups, self.fan_in // taps), weights.dtype)
        whole[rows, :, rows * self.groups // len(self.weights)] = weights.reshape(
            len(rows), taps, -1
        )
        return whole.reshape(len(rows), -1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Node):
    """A bias per channel and any number of terms, in integers or in real numbers."""

    terms: tuple[Term, ...]
    biases: NDArray[Any]

    @property
    def sources(self) -> tuple[int, ...]:
        return tuple(term.source for term in self.terms)

    def rewired(self, renumber: Callable[[int], int]) -> Self:
        return replace(self, terms=tuple(replace(t, source=renumber(t.source)) for t in self.terms))

    def fits(self, sizes: Sequence[int]) -> bool:
        pairs = zip(self.terms, sizes, strict=True)
        return self.biases.shape == (self.channels,) and all(
            t.fits(n, self.shape) for t, n in pairs
        )

    @property
    def flat(self) -> bool:
        """Whether each channel is one neuron, which reads its sources through no window."""
        return self.size == self.channels and not any(term.window for term in self.terms)

    @property
    def weights(self) -> NDArray[Any]:
        """Of a layer with one term."""
        (term,) = self.terms
        return term.weights

    def with_weights(self, weights: NDArray, **changes: Any) -> Self:
        (term,) = self.terms
        return replace(self, terms=(replace(term, weights=weights),), **changes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sum(Weighted):
    """`table(narrowing((terms + biases) * gains, shifts))`, per channel.

    The narrowing's limits compute `relu`, `saturating` and `threshold`; any other function of one
    value is a table. `gains` is only for ratios that are no powers of two: it costs a multiplier.
    """

    shifts: Codes
    narrowing: Narrowing
    gains: Codes | None = None
    table: Table | None = None
    activation: str = "linear"
    """What the limits and the table stand for."""
    saturates: tuple[bool, bool] = (False, False)
    """Whether a clip at the low and at the high limit is no part of the activation."""
    dynamics: str = ""
    """What the loop through it stands for, in a circuit."""

    def __post_init__(self) -> None:
        per_channel = [self.biases, self.shifts, *([] if self.gains is None else [self.gains])]
        if any(array.shape != (self.channels,) for array in per_channel):
            raise self.error("needs one bias, shift and gain per channel")
        if any(a.dtype != np.int64 for a in (*per_channel, *(t.weights for t in self.terms))):
            raise self.error("needs int64 codes")
        if not all(t.weights.size and t.weight_format.holds(t.weights) for t in self.terms):
            raise self.error("needs weights within their format")
        shifts = np.append(self.shifts, [term.shift for term in self.terms])
        if shifts.min() < 0 or shifts.max() >= MAX_SUM_BITS:
            raise self.error(f"needs shifts from 0 to {MAX_SUM_BITS - 1}")
        if self.gains is not None and not Format(MAX_BITS, signed=False).holds(self.gains):
            raise self.error(f"needs gains of at most {MAX_BITS} unsigned bits")
        if self.table and not self.table.input.holds(np.array(self.narrowed_range)):
            raise self.error("narrows to codes outside its table")

    @classmethod
    def dense(cls, source: int, weights: Codes, weight_format: Format, **fields: Any) -> Self:
        return cls(shape=weights.shape[:1], terms=(Term(source, weights, weight_format),), **fields)

    @property
    def fan_in(self) -> int:
        return sum(term.fan_in for term in self.terms)

    @property
    def weight_format(self) -> Format:
        """Of the term with the most weights."""
        largest = max(self.terms, key=lambda term: term.weights.size, default=None)
        return largest.weight_format if largest else Format(1)

    @property
    def narrowed_range(self) -> Limits:
        return self.narrowing.low, self.narrowing.high

    @property
    def output(self) -> Format:
        return self.table.output if self.table else self.narrowing.format

    @cached_property
    def limits(self) -> Limits:
        if not self.table:
            return self.narrowed_range
        outputs = self.table(np.arange(self.narrowing.low, self.narrowing.high + 1))
        return int(outputs.min()), int(outputs.max())

    @cached_property
    def _row_sizes(self) -> list[NDArray[np.float64]]:
        return [
            np.abs(term.weights).sum(axis=1, dtype=np.float64) * 2.0**term.shift
            for term in self.terms
        ]

    def bounds(self, sources: Sequence[Limits]) -> tuple[float, float]:
        """The magnitude that the terms' total never passes, and that with the bias and gain."""
        fills = (0 if term.fill is None else int(np.abs(term.fill).max()) for term in self.terms)
        sizes = (max(high, -low, fill) for (low, high), fill in zip(sources, fills, strict=True))
        totals = sum(map(np.multiply, self._row_sizes, sizes), np.zeros(1))
        scaled = totals + np.abs(self.biases.astype(np.float64))
        return float(totals.max()), float(
            (scaled * (1 if self.gains is None else self.gains)).max()
        )

    def sum_ranges(self, source: Format) -> tuple[Codes, Codes]:
        """Of a layer with one term: each channel's least and greatest sum, before any gain."""
        low, high = sum_ranges(self.terms[0].unshifted().weights, source.low, source.high)
        return low + self.biases, high + self.biases

    def scaled(self, total: Codes) -> Codes:
        """The terms' total with its bias and gain."""
        total = total + self.biases
        return total if self.gains is None else total * self.gains

    def activate(self, sums: Codes) -> tuple[Codes, int]:
        """The output codes for `scaled` sums, and how many saturated."""
        return self.limit(round_shift(sums, self.shifts, self.narrowing.rounding))

    def limit(self, rounded: NDArray) -> tuple[NDArray, int]:
        """Whole numbers of any type: clipped, and through the table."""
        low, high = self.narrowed_range
        narrowed = np.maximum(rounded, low)
        np.minimum(narrowed, high, out=narrowed)
        below, above = self.saturates
        saturated = 0
        if below or above:
            saturated = np.count_nonzero(
                (np.not_equal if below and above else np.less if below else np.greater)(
                    rounded, narrowed
                )
            )
        return self.table(narrowed.astype(np.intp, copy=False)) if self.table else narrowed, int(
            saturated
        )


def saturating_ends(activation: str) -> tuple[bool, bool]:
    """`Sum.saturates` for one of the nine activations."""
    return activation == "linear", activation in ("linear", "relu")


@dataclass(frozen=True, eq=False, kw_only=True)
class Multiplied(Node):
    """Two tensors of one size, value by value."""

    factors: tuple[int, int]

    @property
    def sources(self) -> tuple[int, ...]:
        return self.factors

    def rewired(self, renumber: Callable[[int], int]) -> Self:
        return replace(self, factors=tuple(map(renumber, self.factors)))

    def fits(self, sizes: Sequence[int]) -> bool:
        return set(sizes) == {self.size}


@dataclass(frozen=True, eq=False, kw_only=True)
class Product(Multiplied):
    """Each factor less its zero point; rounded half up by `shifts`, and never clipped."""

    shifts: Codes
    zero_points: Codes
    """A row per factor, a column per channel."""

    def __post_init__(self) -> None:
        if (self.shifts.shape, self.zero_points.shape) != ((self.channels,), (2, self.channels)):
            raise self.error("needs a shift and two zero points per channel")
        if self.shifts.min() < 0 or self.shifts.max() >= MAX_SUM_BITS:
            raise self.error(f"needs shifts from 0 to {MAX_SUM_BITS - 1}")

    def limits(self, first: Limits, second: Limits) -> Limits:
        a, b = np.array([first, second], object)[:, :, None] - self.zero_points[:, None]
        corners = a[:, None] * b
        if np.abs(corners).max() >= 2 ** (MAX_SUM_BITS - 1):
            raise self.error(f"has products wider than {MAX_SUM_BITS} bits")
        rounded = round_shift(corners.astype(np.int64), self.shifts)
        return int(rounded.min()), int(rounded.max())

    def __call__(self, first: NDArray, second: NDArray) -> Codes:
        a, b = (x.reshape(-1, self.channels).astype(np.int64, copy=False) for x in (first, second))
        if self._centred:
            a, b = a - self.zero_points[0], b - self.zero_points[1]
        return round_shift(a * b, self.shifts).reshape(first.shape)

    @cached_property
    def _centred(self) -> bool:
        return bool(self.zero_points.any())


@dataclass(frozen=True, eq=False, kw_only=True)
class Unary(Node):
    source: int

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.source,)

    def rewired(self, renumber: Callable[[int], int]) -> Self:
        return replace(self, source=renumber(self.source))


@dataclass(frozen=True, eq=False, kw_only=True)
class Max(Unary):
    """The largest value under the window, per channel; padding takes no part."""

    window: Window

    def fits(self, sizes: Sequence[int]) -> bool:
        return (
            sizes[0] == math.prod(self.window.shape) * self.channels
            and self.size == self.window.positions * self.channels
            and bool((self.window.index.max(axis=1) >= 0).all())
        )

    @cached_property
    def index(self) -> Codes:
        """The window's, with a real tap once more in the place of padding."""
        index = self.window.index
        return np.where(index < 0, index.max(axis=1, keepdims=True), index)

    def __call__(self, x: NDArray) -> NDArray:
        xp = x.__array_namespace__()
        taps = xp.take(x.reshape(len(x), -1, self.channels), self.index.T.ravel(), axis=1)
        return xp.max(taps.reshape(len(x), self.window.taps, -1), axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class View(Node):
    """Value `k` is value `index[k]` of the parts laid end to end: addresses, no arithmetic."""

    parts: tuple[int, ...]
    index: Codes

    @property
    def sources(self) -> tuple[int, ...]:
        return self.parts

    def rewired(self, renumber: Callable[[int], int]) -> Self:
        return replace(self, parts=tuple(map(renumber, self.parts)))

    def fits(self, sizes: Sequence[int]) -> bool:
        index = self.index
        return index.shape == (self.size,) and index.min() >= 0 and index.max() < sum(sizes)

    def __call__(self, *parts: NDArray) -> NDArray:
        whole = (
            parts[0] if len(parts) == 1 else parts[0].__array_namespace__().concat(parts, axis=1)
        )
        return whole.take(self.index, axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Delay(Unary):
    """Its source as it was `steps` samples ago, and `initial` until then.

    It alone may read a later tensor. In a `sequence` it looks one position back within the sample
    instead, and the nodes from it to its source run position by position, as a loop.
    """

    initial: NDArray[Any]
    """Of all values, or in a sequence of each channel."""
    steps: int = 1
    sequence: bool = False
    start: int | None = None
    """A tensor that stands in for `initial` at the start of a sequence."""

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.source,) if self.start is None else (self.source, self.start)

    def rewired(self, renumber: Callable[[int], int]) -> Self:
        start = None if self.start is None else renumber(self.start)
        return replace(self, source=renumber(self.source), start=start)

    def fits(self, sizes: Sequence[int]) -> bool:
        return (
            list(sizes) == [self.size, self.channels][: len(sizes)]
            and self.initial.shape == (self.channels if self.sequence else self.size,)
            and 1 <= self.steps <= (1 if self.sequence else MAX_DELAYED_VALUES // self.size)
            and (self.sequence or self.start is None)
        )

    def __call__(self, x: NDArray) -> NDArray:
        """The initial value, for as many rows as `x` has."""
        return x.__array_namespace__().broadcast_to(self.initial, (len(x), len(self.initial)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Chance(Unary):
    """1 with the source's code as the chance out of `2**bits`, else 0.

    Each neuron has a random sequence of its own, which starts from its seed.
    """

    seeds: Codes
    bits: int

    def fits(self, sizes: Sequence[int]) -> bool:
        return (
            self.seeds.shape == (self.size,) == tuple(sizes)
            and Format(XORSHIFT_BITS, signed=False).holds(self.seeds)
            and 0 <= self.bits <= XORSHIFT_BITS
        )
