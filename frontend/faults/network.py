"""Damage to a feed-forward network. A dead hidden neuron gives 0 to all that read it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.data.quality import measure
from neurogate.frontend.faults.subject import Fault, Neuron, Subject, flip_bits
from neurogate.golden.formats import Codes
from neurogate.golden.graph import Graph
from neurogate.golden.nodes import Sum
from neurogate.golden.runner import kernels_of, winner


class NetworkSubject(Subject):
    """With no targets in the data, the undamaged design's own answers stand in."""

    def __init__(self, network: Graph, samples: Dataset) -> None:
        self.model = self.network = network
        self.codes = network.encode(samples.x)[0]
        self._results = network.compute(self.codes).codes
        answers, self._y = network.answers(self._results), samples.y
        if known := measure(answers, self._y):
            self.measure = next(iter(known))
        elif network.labels:
            self.measure, self._y = "agreement", answers.labels
        else:
            self.measure, self._y = "r2 against the undamaged design", answers.outputs

    def _counts(self, fault: Fault) -> list[int]:
        """The sites in each layer's weights; a neuron's are in the layer that reads it."""
        layers = self.network.layers
        if fault == Fault.NEURONS:
            return [0, *(layer.fan_in for layer in layers[1:])]
        if fault == Fault.CONNECTIONS:
            return [int(np.count_nonzero(layer.weights)) for layer in layers]
        return [layer.weights.size * layer.weight_format.bits for layer in layers]

    def sites(self, fault: Fault) -> int:
        return sum(self._counts(fault))

    def damaged(self, fault: Fault, sites: Codes) -> Graph:
        layers, first = [], 0
        for layer, count in zip(self.network.layers, self._counts(fault), strict=True):
            own = sites[(first <= sites) & (sites < first + count)] - first
            layers.append(layer.with_weights(_struck(layer, fault, own)) if len(own) else layer)
            first += count
        return replace(self.network, nodes=tuple(layers))

    def quality(self, fault: Fault, sites: Codes) -> float:
        return self._rate(self.damaged(fault, sites).compute(self.codes).codes)

    def _rate(self, results: Codes) -> float:
        return next(iter(measure(self.network.answers(results), self._y).values()))

    def single_deaths(self) -> Iterator[Neuron]:
        """A death takes one term from the next layer's sums, so no earlier layer runs again."""
        network = self.network
        layers, tensors = network.layers, network.tensors(self.codes)
        kernels = kernels_of(network.topology, network.limits)
        sound = self._results[:, : network.output.size]
        for place, (layer, reader) in enumerate(pairwise(layers)):
            codes = tensors[place + 1]
            sums = reader.scaled(kernels[place + 1].total(codes).astype(np.int64))
            weights = reader.scaled(reader.weights.T) - reader.scaled(0 * reader.biases)
            for index in range(layer.size):
                active = np.flatnonzero(codes[:, index])
                values, _ = reader.activate(
                    sums[active] - codes[active, index, None] * weights[index]
                )
                for later in kernels[place + 2 :] if len(active) else ():
                    values, _ = later(values)
                outputs = sound.copy()
                outputs[active] = values if len(active) else 0
                results = np.column_stack([outputs, winner(outputs, network.threshold)])
                moved = np.sqrt(np.square(outputs - sound, dtype=float).mean())
                disturbance = float(moved / max(1.0, sound.std(axis=0).mean()))
                name = layer.name or f"layer {place + 1}"
                yield Neuron(name, index, self._rate(results), disturbance)


def _struck(layer: Sum, fault: Fault, sites: Codes) -> Codes:
    if fault == Fault.BITS:
        return flip_bits(layer.weights, layer.weight_format.bits, sites)
    weights = layer.weights.copy()
    if fault == Fault.NEURONS:
        weights[:, sites] = 0
    else:
        weights.flat[np.flatnonzero(weights)[sites]] = 0
    return weights
