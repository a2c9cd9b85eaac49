"""Networks in floating point: what training and import give, and formats are chosen for."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurogate.golden.activations import Activation
from neurogate.golden.design import Answers, Column
from neurogate.golden.errors import InputError
from neurogate.golden.formats import Codes, Coding, Reals
from neurogate.golden.narrowing import Rounding, round_shift

_FRACTION_BITS = 28


def round_reals(values: Reals, rounding: Rounding) -> Codes:
    """A value within floating-point noise of a tie counts as that tie."""
    whole = 2 * np.trunc(np.clip(values, -(2.0**60), 2.0**60) / 2)  # keeps parity and sign
    rest = np.rint(np.clip(values - whole, -2, 2) * 2**_FRACTION_BITS).astype(np.int64)
    return whole.astype(np.int64) + round_shift(rest, _FRACTION_BITS, rounding)


@dataclass(frozen=True, eq=False)
class FloatLayer:
    """`activation(weights @ x + biases)`, a row of weights per neuron.

    A linear layer may go on to round to whole numbers, as in a model trained for low precision,
    and then to clip to `low..high`: that is how `relu` and `saturating` are kept.
    """

    weights: Reals
    biases: Reals
    activation: Activation = field(default_factory=Activation)
    low: float = -math.inf
    high: float = math.inf
    rounding: Rounding | None = None
    name: str = ""

    def __post_init__(self) -> None:
        if not (np.isfinite(self.weights).all() and np.isfinite(self.biases).all()):
            raise InputError(f"layer '{self.name}' has weights or biases that are NaN or infinite")

    @classmethod
    def of(cls, weights: NDArray, biases: NDArray, activation: Activation, name: str) -> Self:
        layer = cls(weights.astype(np.float64), biases.astype(np.float64), name=name)
        match activation.kind, activation.parameter:
            case "linear", alpha:
                return replace(layer, weights=layer.weights * alpha, biases=layer.biases * alpha)
            case "relu", _:
                return replace(layer, low=0.0)
            case "saturating", gamma:
                return replace(layer, low=-gamma, high=gamma)
        return replace(layer, activation=activation)

    @property
    def size(self) -> int:
        return len(self.biases)

    @property
    def piecewise(self) -> bool:
        return self.activation.kind == "linear"

    @property
    def binary(self) -> bool:
        return self.activation.kind in ("threshold", "bipolar")

    @property
    def meaning(self) -> Activation:
        """The activation that a design records; it decides which clips count as saturation."""
        if not self.piecewise:
            return self.activation
        if math.isfinite(self.high):
            return Activation("saturating", self.high if self.high > 0 else 1.0)
        return Activation("relu" if math.isfinite(self.low) else "linear")

    def sums(self, x: NDArray) -> Reals:
        return x @ self.weights.T + self.biases

    def activate(self, sums: Reals) -> Reals:
        values = round_reals(sums, self.rounding) if self.rounding else self.activation(sums)
        return np.clip(values, self.low, self.high, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class FloatNetwork:
    """Layers in a row, then `* output_scale + output_offset`; the rest is as in `Network`."""

    layers: tuple[FloatLayer, ...]
    output_scale: Reals | float = 1.0
    output_offset: Reals | float = 0.0
    input: Coding | None = None
    """The grid that the model itself puts its inputs on, if it does."""
    on_grid: bool = False
    """Whether the model was trained for low precision, so that its grids are to be kept."""
    columns: tuple[Column, ...] = ()
    output_names: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    threshold: float = 0.0
    softmax: bool = False
    label_type: str | None = None
    """None: the narrowest type that the labels spell."""
    input_shape: tuple[int, ...] = ()
    header: tuple[str, ...] = ()

    @property
    def input_size(self) -> int:
        return self.layers[0].weights.shape[1]

    @property
    def output_size(self) -> int:
        return self.layers[-1].size

    def __call__(self, x: NDArray, first: int = 0) -> Reals:
        """The outputs before any softmax, for the inputs `x` of layer `first`."""
        if self.input and first == 0:
            x = self.input.decode(self.input.encode(x)[0])
        for layer in self.layers[first:]:
            x = layer.activate(layer.sums(x))
        return x * self.output_scale + self.output_offset

    def winners(self, scores: Reals) -> Codes:
        if scores.shape[1] == 1:
            return (scores[:, 0] > self.threshold).astype(np.int64)
        return scores.argmax(axis=1)

    def answers(self, x: NDArray) -> Answers:
        """As a design's, but with no softmax."""
        scores = np.concatenate([self(x[start : start + 4096]) for start in range(0, len(x), 4096)])
        labels = np.array(self.labels)[self.winners(scores)] if self.labels else None
        return Answers(scores, self.output_names, labels)

    def as_classifier(self, labels: tuple[str, ...]) -> Self:
        """The hardware compares codes, so any scaling that differs by output becomes a layer."""
        scale, offset, _ = np.broadcast_arrays(
            self.output_scale, self.output_offset, np.empty(self.output_size)
        )
        if np.ptp(scale) == 0 and np.ptp(offset) == 0 and scale[0] > 0:
            return replace(self, labels=labels)
        layers = (*self.layers, FloatLayer(np.diag(scale), np.array(offset), name="scores"))
        return replace(self, layers=layers, output_scale=1.0, output_offset=0.0, labels=labels)
