"""A multilayer perceptron under Adam.

scikit-learn's offers four activations and no way in for dropout, pruning or grids.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurogate.golden.activations import Activation

Floats = NDArray[Any]
"""Single precision throughout, for speed."""

# From the sum x, the output y and the parameter p. The two steps borrow a smooth step's slope.
_SLOPES: dict[str, Callable[[Floats, Floats, float], NDArray | float]] = {
    "linear": lambda x, y, p: p,
    "saturating": lambda x, y, p: np.abs(x) < p,
    "threshold": lambda x, y, p: 0.5 / np.square(1 + np.abs(x)),
    "bipolar": lambda x, y, p: 1 / np.square(1 + np.abs(x)),
    "sigmoid": lambda x, y, p: y * (1 - y),
    "tanh": lambda x, y, p: 1 - y * y,
    "symmetric-sigmoid": lambda x, y, p: (1 - y * y) / 2,
    "gaussian": lambda x, y, p: -2 / p**2 * x * y,
    "relu": lambda x, y, p: x > 0,
}


def softmax(scores: Floats) -> Floats:
    powers = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    return powers / powers.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Examples:
    """Inputs of about unit size, with class probabilities or targets of unit variance."""

    x: Floats
    y: Floats
    classify: bool

    def take(self, rows: NDArray | slice) -> "Examples":
        return Examples(self.x[rows], self.y[rows], self.classify)

    def batches(self, size: int, rng: np.random.Generator) -> Iterator["Examples"]:
        while True:
            order = rng.permutation(len(self.x))
            for start in range(0, len(order) - size + 1, size):
                yield self.take(order[start : start + size])

    def loss(self, outputs: Floats) -> float:
        if self.classify:
            return float(-(self.y * np.log(softmax(outputs))).sum(axis=1).mean())
        return float(np.square(outputs - self.y).mean())


class Mlp:
    """Layers of `x @ weights + biases`, all views of one vector of parameters."""

    def __init__(self, sizes: tuple[int, ...], activation: Activation) -> None:
        self.sizes, self.activation = sizes, activation
        self.weight_count = sum(a * b for a, b in pairwise(sizes))
        self.parameters = np.zeros(self.weight_count + sum(sizes[1:]), np.float32)
        self.weights, self.biases = self._views(self.parameters)
        self._gradient = np.zeros_like(self.parameters)
        self._weight_slopes, self._bias_slopes = self._views(self._gradient)

    def _views(self, vector: Floats) -> tuple[list[Floats], list[Floats]]:
        shapes = [*pairwise(self.sizes), *((size,) for size in self.sizes[1:])]
        parts = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
        views = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        return views[: len(views) // 2], views[len(views) // 2 :]

    def randomise(self, rng: np.random.Generator) -> Self:
        for weights, biases in zip(self.weights, self.biases, strict=True):
            weights[:] = rng.normal(0, math.sqrt(2 / sum(weights.shape)), weights.shape)
            biases[:] = rng.normal(0, 0.3, biases.shape) * (biases is not self.biases[-1])
        return self

    def used_weights(self, index: int) -> Floats:
        return self.weights[index]

    def activate(self, index: int, sums: Floats) -> tuple[Floats, NDArray | float]:
        """A hidden layer's outputs and their slopes."""
        outputs = np.asarray(self.activation(sums), np.float32)
        return outputs, _SLOPES[self.activation.kind](sums, outputs, self.activation.parameter)

    def layer_inputs(self, x: Floats) -> list[Floats]:
        """The inputs of each layer, and last the network's outputs."""
        values = [x]
        for index, biases in enumerate(self.biases):
            sums = values[-1] @ self.used_weights(index) + biases
            values.append(sums if biases is self.biases[-1] else self.activate(index, sums)[0])
        return values

    def __call__(self, x: Floats) -> Floats:
        return self.layer_inputs(x)[-1]

    def gradient(self, batch: Examples, dropout: float, rng: np.random.Generator) -> Floats:
        weights = [self.used_weights(index) for index in range(len(self.weights))]
        inputs, slopes = [batch.x], []
        for index, biases in enumerate(self.biases[:-1]):
            outputs, slope = self.activate(index, inputs[-1] @ weights[index] + biases)
            if dropout:
                alive = (rng.random(outputs.shape, np.float32) > dropout) / np.float32(1 - dropout)
                outputs, slope = outputs * alive, slope * alive
            inputs.append(outputs)
            slopes.append(slope)
        outputs = inputs[-1] @ weights[-1] + self.biases[-1]
        error = ((softmax(outputs) if batch.classify else outputs) - batch.y) / len(outputs)
        for index in reversed(range(len(weights))):
            np.matmul(inputs[index].T, error, out=self._weight_slopes[index])
            error.sum(axis=0, out=self._bias_slopes[index])
            if index:
                error = error @ weights[index].T * slopes[index - 1]
        return self._gradient


@dataclass(frozen=True)
class RateSchedule:
    steps: int
    batch: int
    rate: float
    penalty: float = 0.0
    """On half the sum of the squared weights."""
    dropout: float = 0.0


def descend(
    mlp: Mlp, examples: Examples, schedule: RateSchedule, rng: np.random.Generator
) -> Iterator[int]:
    """Adam with a rate that falls along a cosine; yields the number of each step before it."""
    mean, square = np.zeros_like(mlp.parameters), np.zeros_like(mlp.parameters)
    weights = mlp.parameters[: mlp.weight_count]
    batches = examples.batches(min(schedule.batch, len(examples.x)), rng)
    for step in range(schedule.steps):
        yield step
        gradient = mlp.gradient(next(batches), schedule.dropout, rng)
        gradient[: len(weights)] += schedule.penalty * weights
        gradient += 1e-12  # keeps idle parameters from the subnormal numbers, which are very slow
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        rate = schedule.rate * (1 + math.cos(math.pi * step / schedule.steps)) / 2
        rate *= math.sqrt(1 - 0.99 ** (step + 1)) / (1 - 0.9 ** (step + 1))
        mlp.parameters -= rate * mean / (np.sqrt(square) + 1e-7)
