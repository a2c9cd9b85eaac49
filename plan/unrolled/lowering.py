"""A graph in operations. Windows and loops are spelled out, and delays become states."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from neurogate.golden.evaluator import Evaluator
from neurogate.golden.formats import MAX_SUM_BITS, Codes, Format
from neurogate.golden.graph import Graph
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import Chance, Delay, Max, Node, Product, Sum
from neurogate.golden.noise import XORSHIFT_BITS
from neurogate.plan.unrolled.arithmetic import (
    activate,
    largest,
    less,
    narrowed,
    narrowed_sums,
    product_terms,
    select,
    winner,
)
from neurogate.plan.unrolled.ops import (
    Constant,
    Elapsed,
    Input,
    Known,
    Op,
    ResetFlag,
    Scramble,
    State,
)
from neurogate.plan.unrolled.sums import linear, shifted, weighted_sums

Ops = NDArray[np.object_]
"""A tensor, as the one row of a sample."""
_UNLIMITED = Narrowing.to(Format(MAX_SUM_BITS))


def unroll(graph: Graph) -> list[Op]:
    """An operation for each code of a result."""
    lowering = _Lowering(graph)
    kernels = [partial(lowering.lower, tensor, node) for tensor, node in enumerate(graph.nodes, 1)]
    lowering.tensors[0] = _row([Input(k, graph.input.format) for k in range(graph.input.size)])
    tensors = Evaluator(graph.topology, kernels).step(lowering.tensors[0])
    for source, states in lowering.states:
        for state, value in zip(states, tensors[source][0], strict=True):
            state.next = value
    results = tensors[-1][0].tolist()
    return [*results, winner(results, graph.threshold)] if graph.labels else results


def live_weights(graph: Graph) -> dict[int, list[Codes]]:
    """Those of each sum's terms, less the rows of neurons that nothing reads."""
    read = [np.zeros(size, bool) for size in graph.topology.sizes]
    read[-1][:] = True
    for delay in (node for node in graph.nodes if isinstance(node, Delay)):
        read[delay.source][:] = True
    weights = {}
    for tensor, node in reversed(list(enumerate(graph.nodes, 1))):
        if not isinstance(node, Sum):
            for source in node.sources:
                read[source][:] = True
            continue
        channels = read[tensor].reshape(-1, node.channels).any(axis=0, keepdims=True).T
        weights[tensor] = [term.weights * channels << term.shift for term in node.terms]
        for term, own in zip(node.terms, weights[tensor], strict=True):
            read[term.source] |= own.any(axis=0) if node.flat and term.dense else True
    return weights


def _row(values: Sequence[Op]) -> Ops:
    return np.array([values], object)


class _Lowering:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._weights, self._reset = graph, live_weights(graph), ResetFlag()
        self.tensors: dict[int, Ops] = {}
        self.states: list[tuple[int, list[State]]] = []
        """With the tensor that each takes next."""

    def lower(self, tensor: int, node: Node, *sources: Ops) -> Ops:
        match node:
            case Sum():
                values = self._sum(node, self._weights[tensor], sources)
            case Product():
                values = self._product(node, sources[0], sources[1], self._graph.limits[tensor])
            case Max():
                taps = sources[0].reshape(-1, node.channels)[node.index].transpose(0, 2, 1)
                values = [largest(each.tolist()) for each in taps.reshape(-1, node.window.taps)]
            case Delay() if node.sequence:
                values = [Constant(code) for code in node.initial.tolist()]
            case Delay():
                values = self._delay(node, self._graph.limits[tensor])
            case Chance():
                values = list(
                    map(partial(self._draw, node.bits), sources[0][0], node.seeds.tolist())
                )
            case _:
                values = node(*sources)[0].tolist()  # pyright: ignore[reportCallIssue]
        self.tensors[tensor] = _row(values)
        return self.tensors[tensor]

    def _sum(self, node: Sum, weights: list[Codes], sources: Sequence[Ops]) -> list[Op]:
        """Channels that share no input, as depthwise ones, are summed apart."""
        if not node.terms:
            codes = node.activate(node.scaled(0 * node.biases))[0]
            return [Constant(code) for code in np.resize(codes, node.size).tolist()]
        groups = math.gcd(*(term.groups for term in node.terms))
        patches = [term.patches(x) for term, x in zip(node.terms, sources, strict=True)]
        inputs = np.concatenate([each.reshape(len(each), groups, -1) for each in patches], axis=2)
        blocks = [
            np.hstack(
                [
                    _diagonal(np.split(own, groups)[g], t.groups // groups)
                    for t, own in zip(node.terms, weights, strict=True)
                ]
            )
            for g in range(groups)
        ]
        rows = np.arange(node.channels).reshape(groups, -1)
        return [
            activate(value, node.table)
            for position in inputs
            for operands, block, channels in zip(position, blocks, rows, strict=True)
            for value in _narrowed(node, channels, block, operands)
        ]

    def _product(self, node: Product, first: Ops, second: Ops, limits: tuple[int, int]) -> list[Op]:
        values = []
        for place, pair in enumerate(zip(first[0], second[0], strict=True)):
            channel = place % node.channels
            zeros = node.zero_points[:, channel].tolist()
            a, b = (
                linear((1, x), bias=-zero) if zero else x
                for x, zero in zip(pair, zeros, strict=True)
            )
            value = narrowed(product_terms(a, b), int(node.shifts[channel]), _UNLIMITED)
            low, high = max(value.low, limits[0]), min(value.high, limits[1])
            # In a circuit a bit less reshapes the next sum's adders, which can lengthen its loop.
            narrower = self._graph.kind != "circuit" and Format.holding(low, high).bits < value.bits
            values.append(Known(value, low, high) if narrower else value)
        return values

    def _delay(self, node: Delay, limits: tuple[int, int]) -> list[Op]:
        """A step of feedback is a register that resets. A line is masked until it has filled."""
        known = self.tensors.get(node.source)
        ends = (
            [(op.low, op.high) for op in known[0]]
            if known is not None and known.size == node.size
            else [limits] * node.size
        )
        initial = node.initial.tolist()
        if node.steps == 1 and known is None:
            states = [State(*pair, initial=code) for pair, code in zip(ends, initial, strict=True)]
            values = list(map(self._recall, states))
        else:
            filled = Elapsed(self._reset, node.steps)
            states = [State(*pair, depth=node.steps) for pair in ends]
            values = [
                select(filled, s, Constant(code)) for s, code in zip(states, initial, strict=True)
            ]
        self.states.append((node.source, states))
        return values

    def _recall(self, state: State) -> Op:
        return select(self._reset, Constant(state.initial), state)

    def _draw(self, bits: int, chance: Op, seed: int) -> Op:
        word = State(0, 2**XORSHIFT_BITS - 1, initial=seed)
        word.next = Scramble(self._recall(word))
        return less(shifted(word.next, bits - XORSHIFT_BITS), chance)


def _diagonal(weights: Codes, groups: int) -> Codes:
    """The rows of several groups, each over columns of its own."""
    if groups == 1:
        return weights
    own = np.repeat(np.eye(groups, dtype=np.int64), len(weights) // groups, axis=0)
    return (own[:, :, np.newaxis] * weights[:, np.newaxis]).reshape(len(weights), -1)


def _narrowed(node: Sum, channels: Codes, weights: Codes, operands: Ops) -> list[Op]:
    inputs = [x if isinstance(x, Op) else Constant(int(x)) for x in operands]  # padding is a code
    biases = node.biases[channels]
    if node.gains is not None:
        inputs = weighted_sums(inputs, weights, biases.tolist())
        weights, biases = np.diag(node.gains[channels]), np.zeros_like(biases)
    return narrowed_sums(inputs, weights, biases, node.shifts[channels], node.narrowing)
