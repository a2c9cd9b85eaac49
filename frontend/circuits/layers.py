"""A circuit as it was described, which is what its analysis reads."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from neurogate.golden.activations import Activation
from neurogate.golden.formats import Codes, Reals
from neurogate.golden.wiring import Dynamics

Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Layer:
    """A column of `weights` for each term: the product of the signals that the term numbers.

    Terms of one signal come first. A range that was not `stated` is the sum's worst case.
    """

    name: str
    terms: tuple[tuple[int, ...], ...]
    weights: Reals
    biases: Reals
    dynamics: Dynamics
    activation: Activation
    stochastic: bool
    pace: float
    """How much of its sum a state takes in per step."""
    delay: int
    range: Interval
    stated: bool

    @property
    def size(self) -> int:
        return len(self.biases)

    @property
    def discrete(self) -> bool:
        return self.stochastic or self.activation.kind in ("threshold", "bipolar")

    @cached_property
    def keep(self) -> float:
        """How much of itself a state keeps per step."""
        return {"lag": 1 - self.pace, "integrator": 1.0}.get(self.dynamics.kind, 0.0)

    @cached_property
    def reads(self) -> Codes:
        return np.array([term[0] for term in self.terms if len(term) == 1], np.int64)

    @cached_property
    def products(self) -> list[list[int]]:
        return [list(term) for term in self.terms[len(self.reads) :]]

    @cached_property
    def signals(self) -> list[int]:
        """All that it depends on."""
        return sorted({signal for term in self.terms for signal in term})

    def term_values(self, signals: Reals) -> Reals:
        values = signals.take(self.reads, axis=-1)
        if not self.products:
            return values
        products = (signals[..., factors].prod(axis=-1, keepdims=True) for factors in self.products)
        return np.concatenate([values, *products], axis=-1)


@dataclass(frozen=True, eq=False)
class Circuit:
    """Signals are numbered: the inputs, then each layer's outputs."""

    input_size: int
    input_range: Interval
    input_names: tuple[str, ...]
    layers: tuple[Layer, ...]
    outputs: tuple[int, ...]
    step: float
    seed: int
    bits: int

    @cached_property
    def places(self) -> list[slice]:
        ends = list(accumulate((layer.size for layer in self.layers), initial=self.input_size))
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def owners(self) -> Codes:
        """Of each signal: 0 for the input, then the layers from 1."""
        sizes = [self.input_size, *(layer.size for layer in self.layers)]
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def fed_back(self) -> set[int]:
        """The layers whose last outputs are read."""
        return {
            int(self.owners[signal]) - 1
            for layer, place in zip(self.layers, self.places, strict=True)
            for signal in layer.signals
            if signal >= place.start
        }

    @cached_property
    def has_state(self) -> bool:
        return bool(self.fed_back) or any(layer.keep or layer.delay for layer in self.layers)
