"""A discrete Hopfield network, as an associative memory or an optimiser."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.golden.cooling import MAX_SWEEPS, CoolingSchedule
from neurogate.golden.design import Answers, Column, Flag, Model
from neurogate.golden.formats import MAX_BITS, Codes, Coding, Format, Reals
from neurogate.golden.hopfield_codes import (
    MAX_READS,
    READ,
    REPEATS,
    RESULT_STATE,
    SAMPLE_STATE,
)
from neurogate.golden.hopfield_edges import MAX_NEURONS, MAX_SPARSE_NEURONS, Edges
from neurogate.golden.hopfield_runner import HopfieldRunner
from neurogate.golden.real_weights import in_steps


def check_size(neurons: int, *, sparse: bool = False) -> None:
    most = MAX_SPARSE_NEURONS if sparse else MAX_NEURONS
    if not 1 <= neurons <= most:
        raise InputError(f"a Hopfield network has 1 to {most:,} neurons, not {neurons:,}")


def check_bits(bits: int | None) -> None:
    if bits is not None and not 2 <= bits <= MAX_BITS:
        raise InputError(f"Hopfield weights have 2 to {MAX_BITS} bits, not {bits}")


def weight_format(high: int, scale: float = 1.0) -> Format:
    """The narrowest that holds ±`high`."""
    return Format(max(1, int(high)).bit_length() + 1, True, scale)


def alphabet(low: int, size: int) -> Coding:
    """States as the user writes them: `low`, which is 0 or −1, and 1."""
    return Coding(Format(1, False), np.full(size, 1.0 - low), np.full(size, float(low)))


@dataclass(frozen=True, eq=False)
class Hopfield(Model):
    """Neuron `i` becomes +1 if `weights[i] @ x - thresholds[i] >= 0`, else −1.

    After the `schedule`'s stochastic sweeps, plain ones follow until one changes nothing, or
    `max_sweeps` of them have passed. With a limit of 0, a read is a sample at the last temperature.
    """

    input: Coding
    format: Format
    """Of the weights, which never take its lowest code. Its scale is that of the energy too."""
    weights: Codes | Edges
    """The matrix, or just its edges. `matrix` and `edges` give either form."""
    thresholds: Codes
    order: Codes
    """Neuron `i` stands for the user's column or variable `order[i]`."""
    schedule: CoolingSchedule = field(default_factory=CoolingSchedule)
    synchronous: bool = False
    max_sweeps: int = 1000
    plastic: bool = False
    """A sample with `Flag.LEARN` is first stored by Hebb's rule; weights saturate."""
    patterns: Codes | None = None
    """What a memory has stored, as codes in the user's order."""
    names: tuple[str, ...] = ()
    """Of the patterns."""
    image_shape: tuple[int, int] | None = None
    columns: tuple[Column, ...] = ()

    def __post_init__(self) -> None:
        size, weights, high = self.input.size, self.weights, self.format.high
        listed = isinstance(weights, Edges)
        check_size(size, sparse=listed and not self.plastic)
        check_bits(self.format.bits)
        if not self.format.signed:
            raise InputError("Hopfield weights are signed")
        shape, values = (
            ((weights.size,) * 2, weights.values) if listed else (weights.shape, weights)
        )
        if shape != (size, size) or self.thresholds.shape != (size,):
            raise InputError(f"{size} neurons have {size}×{size} weights and {size} thresholds")
        if not listed and (values.diagonal().any() or not np.array_equal(values, values.T)):
            raise InputError("Hopfield weights are symmetric, and zero on the diagonal")
        if not -high <= values.min(initial=0) <= values.max(initial=0) <= high:
            raise InputError(f"weights of {self.format.bits} bits lie within ±{high}")
        if not -size * high <= self.thresholds.min() <= self.thresholds.max() <= size * high:
            raise InputError(f"thresholds lie within ±{size * high}, which no field passes")
        if not np.array_equal(np.sort(self.order), np.arange(size)):
            raise InputError("the update order names each neuron once")
        if not (0 if self.schedule.sweeps else 1) <= self.max_sweeps <= MAX_SWEEPS:
            raise InputError(f"the limit is 1 to {MAX_SWEEPS:,} sweeps, not {self.max_sweeps:,}")
        if self.synchronous and self.schedule.sweeps:
            raise InputError("stochastic neurons update one at a time, never synchronously")
        if self.patterns is not None and self.patterns.shape != (len(self.names), size):
            raise InputError(f"each stored pattern has a name and {size} values")
        if self.image_shape is not None and np.prod(self.image_shape) != size:
            raise InputError(f"an image of shape {self.image_shape} has not {size} pixels")

    @classmethod
    def of(cls, weights: Any, thresholds: Any = 0, *, bits: int = 0, **options: Any) -> Self:
        """A network on ±1; by default with the narrowest weights that are exact, else 16 bits."""
        check_bits(bits or None)
        step, weights, thresholds = in_steps(weights, thresholds, bits)
        size = len(weights)
        high = max(np.abs(weights).max(), -(-np.abs(thresholds).max() // size))
        format = Format(bits, True, step) if bits else weight_format(high, step)
        return cls(alphabet(-1, size), format, weights, thresholds, np.arange(size), **options)

    @property
    def size(self) -> int:
        return self.input.size

    @cached_property
    def matrix(self) -> Codes:
        if not isinstance(self.weights, Edges):
            return self.weights
        check_size(self.size)
        return self.weights.corner(self.size)

    @cached_property
    def edges(self) -> Edges:
        return self.weights if isinstance(self.weights, Edges) else Edges.of_matrix(self.weights)

    @cached_property
    def edge_count(self) -> int:
        weights = self.weights
        return len(weights) if isinstance(weights, Edges) else int(np.count_nonzero(weights)) // 2

    @cached_property
    def weight_sums(self) -> Codes:
        """Of each neuron."""
        if not isinstance(self.weights, Edges):
            return self.weights.sum(axis=1)
        targets, _, values = self.weights.incoming
        return np.bincount(targets, values, self.size).astype(np.int64)

    @cached_property
    def last_coupled(self) -> Codes:
        """For each neuron, the last earlier one that has a weight to it, or −1."""
        if self.plastic:
            return np.arange(self.size) - 1
        if isinstance(self.weights, Edges):
            last = np.full(self.size, -1)
            np.maximum.at(last, self.weights.seconds, self.weights.firsts)
            return last
        earlier = np.tril(self.weights != 0)
        return np.where(earlier.any(axis=1), self.size - 1 - earlier[:, ::-1].argmax(axis=1), -1)

    @property
    def kind(self) -> str:
        return "hopfield"

    @property
    def engines(self) -> tuple[str, ...]:
        return ("hopfield",)

    def start(self) -> HopfieldRunner:
        return HopfieldRunner(self, self.last_coupled)

    def samples(self, states: NDArray[np.integer], repeats: int = 0) -> Codes:
        """Sample codes for states given as codes in the user's order; reads count from 0."""
        codes = np.empty((len(states), SAMPLE_STATE.start + self.size), np.int64)
        codes[:, READ] = np.arange(len(states)) * (repeats + 1) % MAX_READS
        codes[:, REPEATS] = repeats
        codes[:, SAMPLE_STATE] = states[:, self.order]
        return codes

    def states(self, results: Codes) -> Codes:
        """The states of result codes, as codes in the user's order."""
        return results[:, RESULT_STATE][:, np.argsort(self.order)]

    def encode(self, values: NDArray[np.number]) -> tuple[Codes, int]:
        if values.ndim != 2 or values.shape[1] != self.size:
            raise InputError(
                f"the design takes {self.size} values per sample, but the data has shape "
                f"{values.shape}"
            )
        return self.samples(binary(values)[0]), 0

    def answers(self, codes: Codes) -> Answers:
        states = self.states(codes)
        names = [column.name for column in self.columns] or [f"x{i}" for i in range(self.size)]
        labels = None if self.patterns is None else self.identify(states)
        return Answers(self.input.decode(states), tuple(names), labels)

    def overlaps(self, states: Codes) -> Reals:
        """Of each state with each stored pattern: 1 if they are equal, −1 if inverted."""
        assert self.patterns is not None
        return (2.0 * states - 1) @ (2.0 * self.patterns.T - 1) / self.size

    def identify(self, states: Codes) -> NDArray[np.str_]:
        """For each state, a stored pattern's name, `inverted` and a name, or `spurious`."""
        overlaps = self.overlaps(states)
        matches = np.hstack([overlaps == 1, overlaps == -1, np.ones((len(states), 1), bool)])
        labels = [*self.names, *(f"inverted {name}" for name in self.names), "spurious"]
        return np.array(labels)[matches.argmax(axis=1)]

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "neurons": self.size,
                "weights": str(self.format),
                "couplings": self.edge_count,
                "updates": "synchronous" if self.synchronous else "asynchronous",
                "stochastic_sweeps": self.schedule.sweeps,
                "patterns": len(self.names),
            }
        ]

    def probes(self, rng: np.random.Generator, count: int) -> tuple[Codes, Codes]:
        """Extreme, random and nearly stored states; fewer of them where reads are long."""
        count = min(count, max(4, 2**21 // (self.size * (self.schedule.sweeps + 4))))
        states = rng.integers(2, size=(count, self.size))
        if self.patterns is not None and len(self.patterns):
            near = rng.choice(self.patterns, count) ^ (rng.random(states.shape) < 0.1)
            states[1::2] = near[1::2]
        states[:1], states[1:2] = 0, 1
        codes = self.samples(states)
        codes[:, READ] = rng.integers(MAX_READS, size=count)
        codes[2::8, REPEATS] = 2
        flags = np.zeros(count, np.int64)
        flags[3::4] = Flag.LEARN
        return codes, flags


def binary(values: NDArray[np.number]) -> tuple[Codes, int]:
    """The codes of rows of ±1 or of 0/1, and their low value."""
    low = -1 if (values == -1).any() else 0
    if (wrong := (values != 1) & (values != low)).any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"row {row + 1}, column {column + 1} is {values[row, column]:g}, but patterns are "
            "binary: write them all with 0 and 1, or all with -1 and 1"
        )
    return (values == 1).astype(np.int64), low
