"""Damage to a network. A dead hidden neuron gives 0 to all that read it.

The neurons of a convolution share their weights, so there a whole channel dies.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.data.quality import measure
from neurogate.frontend.faults.subject import Fault, Neuron, Subject, flip_bits
from neurogate.golden.formats import Codes
from neurogate.golden.graph import Graph
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import Node, Sum, Term
from neurogate.golden.runner import kernels_of, winner
from neurogate.golden.topology import expanded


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
        self._hidden = hidden_layers(network)
        self._terms = {
            (tensor, place): term
            for tensor, layer in _sums(network).items()
            for place, term in enumerate(layer.terms)
            if _is_learned(term)
        }

    def _counts(self, fault: Fault) -> list[int]:
        """The sites in each hidden layer, or in each term."""
        if fault == Fault.NEURONS:
            return [layer.channels for layer in self._hidden.values()]
        if fault == Fault.CONNECTIONS:
            return [int(np.count_nonzero(term.weights)) for term in self._terms.values()]
        return [term.weights.size * term.weight_format.bits for term in self._terms.values()]

    def sites(self, fault: Fault) -> int:
        return sum(self._counts(fault))

    def damaged(self, fault: Fault, sites: Codes) -> Graph:
        ends = pairwise(np.cumsum([0, *self._counts(fault)]))
        parts = [sites[(first <= sites) & (sites < end)] - first for first, end in ends]
        if fault == Fault.NEURONS:
            return _silenced(self.network, dict(zip(self._hidden, parts, strict=True)))
        layers = _sums(self.network)
        for ((tensor, place), term), own in zip(self._terms.items(), parts, strict=True):
            if len(own):
                terms = list(layers[tensor].terms)
                terms[place] = _struck(term, fault, own)
                layers[tensor] = replace(layers[tensor], terms=tuple(terms))
        nodes = (layers.get(k, node) for k, node in enumerate(self.network.nodes, 1))
        return replace(self.network, nodes=tuple(nodes))

    def quality(self, fault: Fault, sites: Codes) -> float:
        return self._rate(self.damaged(fault, sites).compute(self.codes).codes)

    def _rate(self, results: Codes) -> float:
        return next(iter(measure(self.network.answers(results), self._y).values()))

    def single_deaths(self) -> Iterator[Neuron]:
        network = self.network
        sound = self._results[:, : network.output.size]
        deaths = self._in_a_chain() if network.is_dense_chain else self._in_a_graph()
        for tensor, index, outputs in deaths:
            results = np.column_stack([outputs, winner(outputs, network.threshold)])
            moved = np.sqrt(np.square(outputs - sound, dtype=float).mean())
            disturbance = float(moved / max(1.0, sound.std(axis=0).mean()))
            name = self._hidden[tensor].name or f"layer {tensor}"
            yield Neuron(name, index, self._rate(results), disturbance)

    def _in_a_graph(self) -> Iterator[tuple[int, int, Codes]]:
        for tensor, layer in self._hidden.items():
            for index in range(layer.channels):
                damaged = _silenced(self.network, {tensor: np.array([index])})
                yield tensor, index, damaged.compute(self.codes).codes[:, : damaged.output.size]

    def _in_a_chain(self) -> Iterator[tuple[int, int, Codes]]:
        """A death takes one term from the next layer's sums, so no earlier layer runs again."""
        network = self.network.unshifted
        tensors, kernels = network.tensors(self.codes), kernels_of(network.topology, network.limits)
        for tensor, reader in enumerate(network.layers[1:], 1):
            codes = tensors[tensor]
            sums = reader.scaled(kernels[tensor].total(codes).astype(np.int64))
            weights = reader.scaled(reader.weights.T) - reader.scaled(0 * reader.biases)
            for index in range(reader.fan_in):
                active = np.flatnonzero(codes[:, index])
                values, _ = reader.activate(
                    sums[active] - codes[active, index, None] * weights[index]
                )
                for later in kernels[tensor + 1 :] if len(active) else ():
                    values, _ = later(values)
                outputs = tensors[-1].copy()
                outputs[active] = values if len(active) else 0
                yield tensor, index, outputs


def _sums(network: Graph) -> dict[int, Sum]:
    return {k: node for k, node in enumerate(network.nodes, 1) if isinstance(node, Sum)}


def _is_learned(term: Term) -> bool:
    """The weights of a mean or of a residual add are wiring, which no memory holds."""
    return term.dense or bool((term.weights != term.weights[:, :1]).any())


def hidden_layers(network: Graph) -> dict[int, Sum]:
    """By tensor."""
    results = network.topology.origin_tensors(len(network.nodes))
    sums = _sums(network).items()
    return {
        k: layer for k, layer in sums if k not in results and any(map(_is_learned, layer.terms))
    }


def _struck(term: Term, fault: Fault, sites: Codes) -> Term:
    if fault == Fault.BITS:
        weights = flip_bits(term.weights, term.weight_format.bits, sites)
    else:
        weights = term.weights.copy()
        weights.flat[np.flatnonzero(weights)[sites]] = 0
    return replace(term, weights=weights, format=term.weight_format)


def _silenced(network: Graph, dead: Mapping[int, Codes]) -> Graph:
    """A chain loses weights, so it runs on the same hardware. Any other graph gains masks."""
    dead = {tensor: channels for tensor, channels in dead.items() if len(channels)}
    if network.is_dense_chain:
        layers = list(network.layers)
        for tensor, channels in dead.items():
            weights = layers[tensor].weights.copy()
            weights[:, channels] = 0
            layers[tensor] = layers[tensor].with_weights(weights)
        return replace(network, nodes=tuple(layers))

    def masked(tensor: int, node: Node, number: int) -> list[Node]:
        if tensor not in dead:
            return [node]
        zeros, alive = np.zeros(node.channels, np.int64), np.ones((node.channels, 1), np.int64)
        alive[dead[tensor]] = 0
        terms = (Term(number, alive, groups=node.channels),)
        narrowing = Narrowing(network.formats[tensor], *network.limits[tensor])
        mask = Sum(shape=node.shape, terms=terms, biases=zeros, shifts=zeros, narrowing=narrowing)
        return [node, mask]

    return replace(network, nodes=expanded(network.nodes, masked))
