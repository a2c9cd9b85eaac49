"""How far a learner still is from its goal."""

import numpy as np

from neurogate.frontend.learning.formats import real_layers
from neurogate.golden.formats import Codes, Reals
from neurogate.golden.learner import ONE, WORD, Learner, Rule


def squared_errors(learner: Learner, samples: Codes, results: Codes) -> Reals:
    """Each sample's mean squared error in the user's units; a class's target is 0 or 1."""
    output = learner.network.output
    misses = (samples[:, learner.input.size :] - results[:, : output.size]) * output.steps
    return np.square(misses).mean(axis=1)


def unexplained(learner: Learner, samples: Codes) -> float:
    """The share of the samples' power that the first unit's direction (Hebb), or the winning
    unit's weights (competitive), leave out."""
    weights, x = real_layers(learner)[0][0], samples / ONE
    if learner.rule == Rule.HEBB:
        direction = weights[0] / (np.linalg.norm(weights[0]) or 1)
        missed = x - np.outer(x @ direction, direction)
    else:
        x = x[x.sum(axis=1) > 0]
        x /= x.sum(axis=1, keepdims=True)
        missed = x - weights[(x @ weights.T).argmax(axis=1)]
    return float(np.square(missed).sum() / (np.square(x).sum() or 1))


def saturated_weights(learner: Learner) -> int:
    layers = learner.network.layers
    return sum(int(np.count_nonzero(np.abs(layer.weights) >= WORD.high)) for layer in layers)


def weights_in_user_units(learner: Learner) -> tuple[Reals, Reals]:
    """A single layer's weights and biases. Those of the unsupervised rules have no unit."""
    weights, biases, kind = real_layers(learner)[0]
    coding, output = learner.input, learner.network.output
    if not learner.rule.supervised:
        return weights, biases
    weights = weights / (coding.steps * ONE)
    biases = biases - weights @ coding.offsets
    if kind != "linear":
        return weights, biases
    stretch = output.steps * ONE
    return weights * stretch[:, np.newaxis], biases * stretch + output.offsets
