"""The five rules in floating point, written from their textbook form."""

import numpy as np

from neurogate.frontend.learning.formats import RealLayer
from neurogate.golden.activations import Activation
from neurogate.golden.formats import Reals
from neurogate.golden.learning_rules import Rule

_SLOPES = {
    "sigmoid": lambda y: y * (1 - y),
    "tanh": lambda y: 1 - y * y,
    "relu": lambda y: y > 0,
    "linear": lambda y: 1.0,
    "threshold": lambda y: 1.0,
}


class FloatLearner:
    def __init__(
        self, layers: list[RealLayer], rule: Rule, decay: bool = False, deflates: bool = False
    ) -> None:
        self.weights = [weights.copy() for weights, _, _ in layers]
        self.biases = [biases.copy() for _, biases, _ in layers]
        self._activations = [Activation(kind) for _, _, kind in layers]
        self._rule, self._decay, self._deflates = rule, decay, deflates

    def values(self, x: Reals) -> list[Reals]:
        """The inputs and each layer's outputs, for one sample or for rows of them."""
        values = [x]
        for w, b, activation in zip(self.weights, self.biases, self._activations, strict=True):
            values.append(activation(values[-1] @ w.T + b))
        return values

    def learn(self, x: Reals, target: Reals, rate: float) -> None:
        values = self.values(x)
        y, w = values[-1], self.weights[0]
        if self._deflates:
            w += rate * (np.outer(y, x) - np.tril(np.outer(y, y)) @ w)
        elif self._rule == Rule.HEBB:
            w += rate * y[:, np.newaxis] * (x - self._decay * y[:, np.newaxis] * w)
        elif self._rule == Rule.COMPETITIVE:
            if x.sum() > 0:
                w[y.argmax()] += rate * (x / x.sum() - w[y.argmax()])
        else:
            self._descend(values, target - y, rate)

    def _descend(self, values: list[Reals], error: Reals, rate: float) -> None:
        for index in reversed(range(len(self.weights))):
            delta = error * _SLOPES[self._activations[index].kind](values[index + 1])
            if index:
                error = delta @ self.weights[index]
            self.weights[index] += (rate * delta)[:, np.newaxis] * values[index]
            self.biases[index] += rate * delta
