"""A circuit as it was described, and its run in floating point."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from neurogate.golden.activations import Activation
from neurogate.golden.formats import Codes, Reals
from neurogate.golden.groups import Dynamics

Interval = tuple[float, float]

GUIDED_STEPS = 64
"""How long the state of a layer in a cut loop runs by itself."""


@dataclass(frozen=True, eq=False)
class RealLayer:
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
    step: float
    range: Interval
    stated: bool

    @property
    def size(self) -> int:
        return len(self.biases)

    @property
    def discrete(self) -> bool:
        return self.stochastic or self.activation.kind in ("threshold", "bipolar")

    @cached_property
    def pace(self) -> float:
        """How much of its sum a state takes in per step."""
        if self.dynamics.kind == "lag":
            return -math.expm1(-self.step / self.dynamics.time)
        return self.step if self.dynamics.kind == "integrator" else 1.0

    @cached_property
    def keep(self) -> float:
        """How much of itself a state keeps per step."""
        return {"lag": 1 - self.pace, "integrator": 1.0}.get(self.dynamics.kind, 0.0)

    @cached_property
    def delay(self) -> int:
        return round(self.dynamics.time / self.step) if self.dynamics.kind == "delay" else 0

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
class Trace:
    """Values by step, run and signal. An input's state is itself; a delay's is what enters it."""

    states: Reals
    outputs: Reals


@dataclass(frozen=True, eq=False)
class RealCircuit:
    """Signals are numbered as in a `Circuit`: the inputs, then each layer's outputs."""

    input_size: int
    input_range: Interval
    input_names: tuple[str, ...]
    layers: tuple[RealLayer, ...]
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

    def run(self, inputs: Reals, guide: Trace | None = None, cut: Collection[int] = ()) -> Trace:
        """Several runs side by side; `inputs` is indexed by step, run and input.

        What discrete layers and the `cut` ones pass on is taken from the `guide`, if there is one.
        """
        states, outputs = np.zeros((2, *inputs.shape[:2], len(self.owners)))
        states[..., : self.input_size] = outputs[..., : self.input_size] = inputs
        signals, rng = np.zeros(states.shape[1:]), np.random.default_rng(self.seed)
        for now, sample in enumerate(inputs):
            signals[:, : self.input_size] = sample
            for index, (layer, place) in enumerate(zip(self.layers, self.places, strict=True)):
                state = layer.term_values(signals) @ layer.weights.T + layer.biases
                if layer.keep:
                    state *= layer.pace
                    guided = index in cut and now % GUIDED_STEPS == 0
                    last = guide.states if guide and guided else states
                    state += layer.keep * last[now - 1, :, place] if now else 0
                state = np.minimum(np.maximum(state, layer.range[0]), layer.range[1])
                states[now, :, place] = state
                if layer.delay:
                    state = states[now - layer.delay, :, place] if now >= layer.delay else 0 * state
                output = layer.activation(state)
                if layer.stochastic:
                    output = rng.random(output.shape) < output
                outputs[now, :, place] = signals[:, place] = output
                if guide and (layer.discrete or index in cut):
                    signals[:, place] = guide.outputs[now, :, place]
        return Trace(states, outputs)
