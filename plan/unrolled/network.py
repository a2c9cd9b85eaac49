"""A feed-forward network in operations."""

import numpy as np

from neurogate.golden.network import Layer, Network
from neurogate.plan.unrolled.arithmetic import activate, narrowed_sums, winner
from neurogate.plan.unrolled.ops import Input, Op
from neurogate.plan.unrolled.sums import weighted_sums


def live_weights(network: Network) -> list[np.ndarray]:
    """Each layer's weights, less those of neurons that nothing reads."""
    read, weights = np.ones(network.output.size, bool), []
    for layer in reversed(network.layers):
        weights.append(layer.weights * read[:, np.newaxis])
        read = weights[-1].any(axis=0)
    return weights[::-1]


def unroll_network(network: Network) -> list[Op]:
    """An operation for each code of a result."""
    values: list[Op] = [Input(k, network.input.format) for k in range(network.input.size)]
    for layer, weights in zip(network.layers, live_weights(network), strict=True):
        values = _layer(layer, weights, values)
    return [*values, winner(values, network.threshold)] if network.labels else values


def _layer(layer: Layer, weights: np.ndarray, inputs: list[Op]) -> list[Op]:
    biases = layer.biases
    if layer.gains is not None:
        inputs = weighted_sums(inputs, weights, biases.tolist())
        weights, biases = np.diag(layer.gains), np.zeros_like(biases)
    narrowed = narrowed_sums(inputs, weights, biases, layer.shifts, layer.narrowing)
    return [activate(x, layer.table) for x in narrowed]
