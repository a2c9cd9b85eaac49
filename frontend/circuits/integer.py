"""A circuit's float graph as an integer one, node for node, on the grids chosen for it."""

from dataclasses import dataclass, replace

import numpy as np

from neurogate.frontend.circuits.floating import Tensors, float_graph
from neurogate.frontend.circuits.layers import Circuit, Layer
from neurogate.frontend.circuits.sums import state_sums
from neurogate.frontend.float_graph import FloatGraph, FloatProduct
from neurogate.frontend.quantise.fixed import shifted_sum
from neurogate.frontend.quantise.grids import Grid
from neurogate.golden.design import Column
from neurogate.golden.formats import MAX_BITS, Coding, Format
from neurogate.golden.graph import Graph
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import Chance, Node, Product
from neurogate.golden.noise import noise
from neurogate.golden.wiring import circuit_graph


@dataclass(frozen=True, eq=False)
class LayerGrids:
    """The state's codes times the `gain` are narrowed to the `activation`'s."""

    state: Narrowing
    activation: Grid
    gain: int
    output: Format
    offset: float
    tolerance: float
    """The error that rounded weights may add to the state in a step."""


@dataclass(frozen=True, eq=False)
class Quantised:
    graph: Graph
    layers: list[LayerGrids]
    tensors: list[Tensors]


def on_grids(circuit: Circuit, input: Coding, grids: list[LayerGrids]) -> Quantised:
    graph, tensors = float_graph(circuit)
    formats = {0: input.format}
    for own, chosen in zip(tensors, grids, strict=True):
        formats |= {own.state: chosen.state.format, own.output: chosen.output}
    found = _Nodes(graph, formats)
    for index, (layer, own, chosen) in enumerate(zip(circuit.layers, tensors, grids, strict=True)):
        found.state(layer, own.state, chosen)
        found.activation(own, chosen)
        if layer.stochastic and (table := chosen.activation.table):
            seeds = noise(circuit.seed, 0, np.r_[circuit.places[index]]).astype(np.int64)
            draws = {"seeds": np.maximum(seeds, 1), "bits": table.output.bits - 1}
            chance = Chance(shape=(layer.size,), name=layer.name, source=own.activation, **draws)
            found.made[own.output] = {own.output: chance}
    nodes, number = [], {0: 0}
    for tensor, made in found.made.items():
        number |= {key: len(nodes) + count for count, key in enumerate(made, 1)}
        nodes += made.values()
        number[tensor] = len(nodes)  # one that is left out is the tensor before it
    renumber, columns = number.__getitem__, tuple(map(Column, circuit.input_names))
    ends = [(graph.sums[tensors[k][0]], grids[k].output, grids[k].offset) for k in circuit.outputs]
    nodes = tuple(node.rewired(renumber) for node in nodes)
    design = circuit_graph(input, nodes, ends, circuit.step, columns)
    return Quantised(design, grids, [Tensors(*map(renumber, own)) for own in tensors])


class _Nodes:
    def __init__(self, graph: FloatGraph, formats: dict[int, Format]) -> None:
        self._graph, self._formats, self._spare = graph, formats, len(graph.nodes) + 1
        self.made: dict[int, dict[int, Node]] = {k: {k: n} for k, n in enumerate(graph.nodes, 1)}
        """What stands for each float node, by the numbers under which others read them."""

    def state(self, layer: Layer, tensor: int, grids: LayerGrids) -> None:
        node, first = self._graph.sums[tensor], self._spare
        products: dict[int, Product] = {}
        sources = [self._format(source, products) for source in node.sources]
        leak = layer.pace if layer.dynamics.kind == "lag" else 1 - layer.keep
        *parts, whole = state_sums(node, sources, grids.state, grids.tolerance, leak, first)
        self._spare += len(parts)
        whole = replace(whole, dynamics=str(layer.dynamics))
        self.made[tensor] = dict([*enumerate(parts, first), (tensor, whole)])
        for k, product in products.items():  # they belong to the first sum that reads them
            self.made[k] = {k: replace(product, name=parts[0].name) if parts else product}

    def activation(self, tensors: Tensors, grids: LayerGrids) -> None:
        """A state that needs no further narrowing or delay is the output itself."""
        (state, tensor, _), grid = tensors, grids.activation
        node, made = self._graph.sums[tensor], self.made[state]
        plain = (grids.gain, grid.steps, grid.narrowing, grid.table) == (1, 1, grids.state, None)
        if plain and node.sources == (state,):
            made[state], self.made[tensor] = replace(made[state], activation=node.activation), {}
            return
        gains = np.full((node.size, 1), grids.gain)
        terms = [replace(node.terms[0], weights=gains)]
        self.made[tensor] = {tensor: shifted_sum(node, terms, 0 * gains[:, 0], 1, grid)}

    def _format(self, tensor: int, products: dict[int, Product]) -> Format:
        """Of a term's source. A product is kept a little wider than its widest factor."""
        chain: list[tuple[int, FloatProduct]] = []
        while tensor not in self._formats:
            if isinstance(node := self._graph.nodes[tensor - 1], FloatProduct):
                chain.insert(0, (tensor, node))
            tensor = node.sources[0]
        value = self._formats[tensor]
        factors = [self._format(node.factors[1], products) for _, node in chain]
        kept = max(each.bits for each in (value, *factors)) + 3
        for (k, node), factor in zip(chain, factors, strict=True):
            # Small whole numbers, such as those of threshold neurons, multiply exactly.
            shift = max(0, value.bits + factor.bits - max(kept, 2 * MAX_BITS * (kept < 6)))
            scale = value.scale * factor.scale * 2**shift
            value = Format(value.bits + factor.bits - shift, scale=scale)
            shifts, zeros = np.full(node.size, shift), np.zeros((2, node.size), np.int64)
            products[k] = Product(**vars(node), shifts=shifts, zero_points=zeros)
        return value
