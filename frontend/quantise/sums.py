"""One real sum as an integer one, given the grids of its sources."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurogate.frontend.float_graph import FloatSum
from neurogate.frontend.quantise import exact
from neurogate.frontend.quantise.exact import Requantisation
from neurogate.frontend.quantise.grids import CROWDED_BITS, Grid, on_whole_steps
from neurogate.frontend.quantise.profile import Profile
from neurogate.golden.formats import MAX_BITS, Codes, Format, Reals
from neurogate.golden.nodes import Sum, Term, saturating_ends
from neurogate.golden.rounding import Rounding

_WIDEN_FROM = 0.65
_MAX_FEEDBACK_INPUTS = 2048  # its cost grows with the cube
_MAX_ADDED_BITS = 24

GridFor = Callable[[float], Grid]
"""The grid of the outputs, given the largest step of the sums."""


@dataclass(frozen=True, eq=False)
class Operand:
    """A term, with the grid of each channel that it reads: code `c` is `c * steps + offsets`."""

    term: Term
    steps: Reals
    offsets: Reals
    low: int
    high: int

    def _columns(self, values: Reals) -> Reals:
        """Per channel of the source, as (groups, fan-in)."""
        taps = self.term.window.taps if self.term.window else 1
        return np.tile(values.reshape(self.term.groups, -1), taps)

    def _grouped(self, weights: np.ndarray) -> np.ndarray:
        return weights.reshape(self.term.groups, -1, self.term.fan_in)

    @property
    def weights(self) -> Reals:
        """Those that act on its codes."""
        scaled = self._grouped(self.term.weights) * self._columns(self.steps)[:, np.newaxis]
        return scaled.reshape(self.term.weights.shape)

    def times(self, weights: np.ndarray, columns: Reals) -> Reals:
        return np.einsum("gmf,gf->gm", self._grouped(weights), columns).ravel()

    @property
    def bias(self) -> Reals:
        """What its offsets add."""
        return self.times(self.term.weights, self._columns(self.offsets))

    def encode(self, patches: Reals) -> Reals:
        codes = (patches - self._columns(self.offsets)) / self._columns(self.steps)
        return np.rint(codes, codes).clip(self.low, self.high)

    @property
    def _fill(self) -> Codes | None:
        """What its padding reads as, unless that is code 0."""
        window, fill = self.term.window, 0.0 if self.term.fill is None else self.term.fill
        most = 2**_MAX_ADDED_BITS
        codes = np.rint((fill - self.offsets) / self.steps).clip(-most, most).astype(np.int64)
        return codes if window is not None and window.pads and codes.any() else None

    def with_padding(self) -> "Operand":
        """Padding may lie beyond all of the source's own codes."""
        if (fill := self._fill) is None:
            return self
        return replace(
            self, low=min(self.low, int(fill.min())), high=max(self.high, int(fill.max()))
        )

    def with_codes(self, weights: Codes, format: Format | None) -> Term:
        return replace(self.term, weights=weights, format=format, fill=self._fill)


def assembled(node: FloatSum, terms: Sequence[Term], how: Requantisation, grid: Grid) -> Sum:
    return Sum(
        shape=node.shape,
        name=node.name,
        terms=tuple(replace(term, shift=term.shift + how.bias_fraction) for term in terms),
        biases=how.biases,
        gains=how.gains if (how.gains != 1).any() else None,
        shifts=how.shifts,
        narrowing=how.narrowing,
        table=grid.table,
        activation=node.activation,
        saturates=grid.saturates,
    )


def constant_sum(node: FloatSum, grid: Grid | None) -> tuple[Sum, Grid]:
    """With no `grid` to keep to, the constants are all in the offsets."""
    values, zeros = node.activate(node.biases), np.zeros(node.channels, np.int64)
    grid = grid or Grid(exact.whole_narrowing(0, 0, Rounding.HALF_UP), 1.0, values)
    codes = np.rint((node.narrow(node.biases) - grid.offsets) / grid.steps).astype(np.int64)
    codes = codes if grid.narrowing.high > grid.narrowing.low else zeros
    return assembled(node, (), Requantisation(codes, zeros + 1, zeros, grid.narrowing), grid), grid


def rounded_sum(
    node: FloatSum,
    operands: Sequence[Operand],
    profile: Profile,
    grid_for: GridFor,
    bits: int,
    compared: bool,
) -> tuple[Sum, Grid]:
    """Its weights rounded to `bits`. A weight per channel beside others takes what it needs."""
    format, weights = Format(bits), [operand.weights for operand in operands]
    heavy = [not operand.term.elementwise for operand in operands]
    heavy = heavy if any(heavy) else [True] * len(heavy)
    # A term on far coarser codes than another's would take all the bits, so it is shifted.
    sizes = np.log2([max(np.median(np.abs(each).max(axis=1)), 1e-300) for each in weights])
    finest_term = sizes[np.array(heavy) & (sizes > sizes.max() - _MAX_ADDED_BITS)].min(
        initial=sizes.max()
    )
    lifts = (np.rint(sizes - finest_term).clip(0) * heavy).astype(int).tolist()
    weights = [each / 2**lift for each, lift in zip(weights, lifts, strict=True)]
    main = np.hstack([each for each, counts in zip(weights, heavy, strict=True) if counts])
    finest = _finest_steps(main, format)
    for each in weights:
        finest = np.maximum(finest, np.abs(each).max(axis=1) / 2**_MAX_ADDED_BITS)
    grid = grid_for(float(finest.max()))
    biases = node.biases + sum(operand.bias for operand in operands)
    stepped = node.is_threshold or node.is_sign
    # A neuron with next to no weights must not widen the sums with its bias.
    source_bits = max(Format.holding(each.low, each.high).bits for each in operands)
    largest = np.maximum(
        np.abs(biases - grid.offsets) / 4, 0 if stepped else np.multiply(grid.steps, 4)
    )
    finest = np.maximum(finest, largest / 2.0 ** (bits + source_bits + max(lifts)) + 1e-300)
    if stepped:
        units, shifts = finest, np.zeros(node.channels)
    else:
        units, shifts, grid = _units(main, finest, format, grid)
        grid = on_whole_steps(grid, node)

    terms = []
    for place, (operand, wanted) in enumerate(zip(operands, weights, strict=True)):
        wanted = wanted / units[:, np.newaxis]
        # A step that others have fixed may be too fine for these weights' format.
        own = format if heavy[place] and (units >= finest / 1.001).all() else None
        codes = np.rint(wanted).astype(np.int64) if own is None else format.encode(wanted)
        if profile.patches:
            patches = operand.encode(profile.patches[place])
            if own and operand.term.groups == 1 and 1 < wanted.shape[1] <= _MAX_FEEDBACK_INPUTS:
                codes = round_with_feedback(wanted, patches[:, 0], format)
            # The bias makes up for the mean error, but scores that tie at zero must still tie.
            if node.biases.any() or not compared:
                biases += operand.times(operand.term.weights, profile.patches[place].mean(axis=0))
                biases -= operand.bias + units * operand.times(
                    codes << lifts[place], patches.mean(axis=0)
                )
        terms.append(replace(operand.with_codes(codes, own), shift=lifts[place]))
    if stepped:
        return assembled(
            node, terms, exact.threshold(node, units, biases, grid.narrowing, 0), grid
        ), grid
    whole = np.rint((biases - grid.offsets) / units).astype(np.int64)
    how = Requantisation(whole, 0 * whole + 1, shifts.astype(np.int64), grid.narrowing)
    return assembled(node, terms, how, grid), grid


def _units(weights: Reals, finest: Reals, format: Format, grid: Grid) -> tuple[Reals, Reals, Grid]:
    """Each channel's step of its sums, its shift from there to the outputs, and their grid."""
    sizes = np.abs(weights)
    # Weights of one size, as in a mean, are best a power of two: then they are exact, and free.
    even = grid.loose & ((sizes == 0) | (sizes == sizes.max(axis=1, keepdims=True))).all(axis=1)
    even &= sizes.max(axis=1) >= finest * format.high / 1.001
    finest = np.where(even, sizes.max(axis=1) / 2 ** (format.bits - 2), finest)
    ratio = np.log2(grid.steps / finest)
    shifts = np.clip(np.floor(ratio + 1e-9), 0, 48)
    # Only a power of two lies between the two steps, so one side must be coarser than it could be:
    # the outputs where that is cheap or cannot be helped, else the weights.
    widen = grid.loose & ((ratio < 0) | (ratio - shifts > np.where(even, 0, _WIDEN_FROM)))
    shifts += widen & (ratio > 0)
    units = np.where(widen, finest, grid.steps / 2**shifts)
    return units, shifts, replace(grid, steps=units * 2**shifts)


def _finest_steps(weights: Reals, format: Format) -> Reals:
    """Per neuron; at a few bits it pays to clip the largest weights."""
    largest = np.abs(weights).max(axis=1) / format.high
    if format.bits > CROWDED_BITS:
        return largest
    trials = np.maximum(largest, 1e-300) * np.linspace(0.4, 1, 7)[:, None]
    errors = [
        np.square(format.encode(weights / step[:, None]) * step[:, None] - weights).sum(axis=1)
        for step in trials
    ]
    return np.choose(np.argmin(errors, axis=0), trials)


def round_with_feedback(weights: Reals, codes: Reals, format: Format) -> Codes:
    """Round input by input, letting the weights of inputs that go with it in `codes` absorb each
    error. The inputs are taken by falling variance."""
    centred = (codes - codes.mean(axis=0)).astype(np.float32)
    count, size = centred.shape
    moments = (centred.T @ centred).astype(np.float64) / count
    rising = np.argsort(moments.diagonal(), kind="stable")
    # Few samples show correlations that are not there.
    damping = (0.01 + 0.1 * size / count) * moments.diagonal().mean() + 1e-6
    factor = np.linalg.cholesky(moments[np.ix_(rising, rising)] + damping * np.eye(size))
    feedback = np.ascontiguousarray((factor / factor.diagonal())[::-1, ::-1].T)
    wanted = np.ascontiguousarray(weights.T[rising[::-1]])
    errors, rounded = np.empty_like(wanted), np.empty(weights.shape, np.int64)
    for place, column in enumerate(rising[::-1]):
        nearest = np.rint(wanted[place] + feedback[place, :place] @ errors[:place])
        rounded[:, column] = np.minimum(np.maximum(nearest, format.low), format.high)
        errors[place] = wanted[place] - rounded[:, column]
    return rounded


@dataclass(frozen=True, eq=False)
class Kept:
    """Weights that already lie on a grid: the sum is `(terms + biases) * units`."""

    node: FloatSum
    terms: tuple[Term, ...]
    units: Reals
    biases: Reals
    bounds: tuple[Reals, Reals]
    """Of `terms + biases`, for any inputs."""

    @classmethod
    def find(cls, node: FloatSum, operands: Sequence[Operand]) -> "Kept | None":
        weights = [operand.weights for operand in operands]
        if (units := exact.weight_steps(np.hstack(weights))) is None:
            return None
        codes = [np.rint(each / units[:, np.newaxis]).astype(np.int64) for each in weights]
        if not all(map(Format(8).holds, codes)):  # a source's step may be a whole number itself
            common = max(1, int(np.gcd.reduce(np.hstack(codes), axis=None)))
            codes, units = [each // common for each in codes], units * common
        if not all(map(Format(MAX_BITS).holds, codes)):
            return None
        biases = (node.biases + sum(operand.bias for operand in operands)) / units
        low, high, terms = biases.copy(), biases.copy(), []
        for operand, own in zip(operands, codes, strict=True):
            ends = own * operand.low, own * operand.high
            low, high = low + np.minimum(*ends).sum(axis=1), high + np.maximum(*ends).sum(axis=1)
            terms.append(
                operand.with_codes(own, Format.holding(min(own.min(), -1), max(own.max(), 1)))
            )
        return cls(node, tuple(terms), units, biases, (low, high))

    @property
    def bits(self) -> int:
        """Of its weights; one for each channel beside others is no weight of the model's."""
        heavy = [term for term in self.terms if not term.elementwise]
        return max((term.weight_format.bits for term in heavy), default=1)

    def exact_grid(self, profile: Profile, most_bits: int, room: int, clips: bool) -> Grid | None:
        """One that loses nothing of any sum. With `clips`, of none that is near the data."""
        node, unit = self.node, float(self.units.min())
        limits = [limit for limit in (node.low, node.high) if math.isfinite(limit)]
        fractions = np.concatenate([self.units, self.biases * self.units, limits]) / unit % 1
        finer = exact.common_step(np.append(fractions, 1), 2**room)
        if not finer or self.units.max() / (unit * finer) >= 2**MAX_BITS:
            return None
        return self.covering(unit * finer, profile, most_bits, clips)

    def covering(self, step: float, profile: Profile, most_bits: int, clips: bool) -> Grid | None:
        node, ends = self.node, [bound * self.units / step for bound in self.bounds]
        limits = np.rint(node.low / step), np.rint(node.high / step)
        low, high = np.clip([math.floor(ends[0].min()), math.ceil(ends[1].max())], *limits)
        narrowing = exact.whole_narrowing(low, high, Rounding.HALF_UP)
        if narrowing.format.bits <= most_bits:
            return Grid(narrowing, step)
        widest = Format(most_bits, narrowing.format.signed)
        seen = np.clip([profile.bulk.low.min() / step, profile.bulk.high.max() / step], *limits)
        if not (clips and widest.holds(seen)):
            return None
        narrowing = exact.whole_narrowing(
            max(low, widest.low), min(high, widest.high), Rounding.HALF_UP
        )
        return Grid(narrowing, step, 0.0, saturating_ends("linear" if low < 0 else "relu"))

    def on(self, grid: Grid, room: int | None) -> tuple[Sum, Grid]:
        """With `room` for fraction bits of the biases, it rounds just as the model does."""
        node = self.node
        if node.is_threshold or node.is_sign:
            how = exact.threshold(
                node, self.units, self.biases * self.units, grid.narrowing, room or 0
            )
            return assembled(node, self.terms, how, grid), grid
        biases, ratios = self.biases - grid.offsets / self.units, self.units / grid.steps
        if room is None:
            whole = np.rint(biases).clip(-(2**42), 2**42).astype(np.int64)
            how = Requantisation(whole, *exact.nearest_gains(ratios), grid.narrowing)
        else:
            how = exact.matched(biases, ratios, grid.narrowing, room)
        return assembled(node, self.terms, how, grid), grid
