"""What each node's values do: on the calibration rows, and at worst."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.float_graph import FloatGraph, FloatProduct, FloatSum
from neurogate.frontend.quantise.tails import Extent, Tails
from neurogate.golden.formats import Reals
from neurogate.golden.nodes import Delay, Max

_SAMPLED_VALUES = 2**22
_SAMPLED_PATCHES = 4096


@dataclass(frozen=True, eq=False)
class Profile:
    """Per channel, of a sum before its activation, or of a product."""

    extent: Extent
    bulk: Extent
    """Without the rarest values."""
    patches: tuple[Reals, ...] = ()
    """Some of what the weights of each term meet, where there is data."""


def profiles(
    graph: FloatGraph,
    input: Extent,
    rows: NDArray | None,
    seen: NDArray,
    unusual: NDArray,
    risk: float,
) -> dict[int, Profile]:
    """The rows `seen` give the patches. `unusual` rows only widen the extents."""
    bounds = _worst_cases(graph, input)
    if rows is None:
        return {tensor: Profile(extent, extent) for tensor, extent in bounds.items()}
    usual, rare = _tails(graph, rows, list(bounds)), _tails(graph, unusual, list(bounds))
    patches, found = _patches(graph, seen), {}
    for tensor, worst in bounds.items():
        extent = usual[tensor].reach(risk)
        extent = extent | rare[tensor].seen() if len(unusual) else extent
        extent = extent.within(worst.low, worst.high) | usual[tensor].seen()
        found[tensor] = Profile(extent, usual[tensor].bulk(), patches.get(tensor, ()))
    return found


def _tails(graph: FloatGraph, rows: NDArray, tensors: list[int]) -> dict[int, Tails]:
    tails = {tensor: Tails() for tensor in tensors}
    for blocks in graph.trace_sums(rows, tensors):
        for tensor, block in blocks.items():
            block = block.reshape(len(block), -1, graph.nodes[tensor - 1].channels)
            tails[tensor].add(np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1))
    return tails


def _patches(graph: FloatGraph, rows: NDArray) -> dict[int, tuple[Reals, ...]]:
    rng = np.random.default_rng(0)
    # A few dozen images hold as many patches as are kept.
    positions = min(
        (n.positions for n in graph.sums.values() if any(t.window for t in n.terms)),
        default=1,
    )
    rows = rows[: max(256, _SAMPLED_PATCHES // positions)]
    sources = {source for node in graph.sums.values() for source in node.sources}
    found = {tensor: [[] for _ in node.terms] for tensor, node in graph.sums.items()}
    steps: list[dict[int, NDArray]] = []
    for count, values in enumerate(graph.trace(rows), 1):
        steps.append({source: values[source] for source in sources})
        if graph.has_state and count < len(rows) and len(steps) < 256:
            continue
        for tensor, node in graph.sums.items():
            for term, kept in zip(node.terms, found[tensor], strict=True):
                block = np.vstack([step[term.source] for step in steps])
                patches = term.patches(block)
                wanted = min(_SAMPLED_PATCHES, max(16, _SAMPLED_VALUES // patches[0].size))
                share = math.ceil(wanted * len(block) / len(rows))
                kept.append(patches[rng.permutation(len(patches))[:share]])
        steps.clear()
    return {tensor: tuple(map(np.vstack, terms)) for tensor, terms in found.items()}


def _worst_cases(graph: FloatGraph, input: Extent) -> dict[int, Extent]:
    """Of each sum and product, for inputs within `input`; infinite where a loop leaves it open."""
    topology = graph.topology
    count = int(topology.first_channels[-1])
    low, high = np.full(count, -np.inf), np.full(count, np.inf)
    low[topology.channels(0)], high[topology.channels(0)] = input.low, input.high
    for tensor, node in graph.sums.items():
        own = activated(node, Extent(np.array([-np.inf]), np.array([np.inf])))
        low[topology.channels(tensor)], high[topology.channels(tensor)] = own.low, own.high
    initial = [node.initial for node in graph.nodes if isinstance(node, Delay)]
    bounds = {}

    def of(source: int) -> Reals:
        ends = np.stack([low[topology.origins[source]], high[topology.origins[source]]])
        if initial and source not in topology.origin_tensors(source):
            ends[0], ends[1] = (
                np.minimum(ends[0], min(map(np.min, initial))),
                np.maximum(ends[1], max(map(np.max, initial))),
            )
        return ends

    with np.errstate(invalid="ignore"):
        for tensor, node in enumerate(graph.nodes, 1):
            if isinstance(node, FloatSum):
                centre = node.sums(
                    *(of(k).mean(axis=0, keepdims=True) for k in node.sources or (0,))
                )
                sizes = (replace(t, weights=np.abs(t.weights), fill=None) for t in node.terms)
                radius = sum(term(np.diff(of(term.source), axis=0) / 2) for term in sizes)
                corners = np.vstack([centre - radius, centre + radius])
            elif isinstance(node, FloatProduct):
                first, second = map(of, node.factors)
                corners = first[:, np.newaxis] * second
            elif isinstance(node, Max):
                corners = of(node.source)
            else:
                continue
            extent = Extent.of(corners.reshape(-1, node.channels))
            extent = Extent(np.fmax(extent.low, -np.inf), np.fmin(extent.high, np.inf))
            if not isinstance(node, Max):
                bounds[tensor] = extent
            extent = activated(node, extent) if isinstance(node, FloatSum) else extent
            low[topology.channels(tensor)], high[topology.channels(tensor)] = (
                extent.low,
                extent.high,
            )
    return bounds


def activated(node: FloatSum, sums: Extent) -> Extent:
    """The range of a node's outputs, for that of its sums."""
    low, high = node.narrow(sums.low), node.narrow(sums.high)
    if node.function is None:
        return Extent(low, high)
    if not np.isfinite([low, high]).all():
        return Extent(np.full(len(low), -np.inf), np.full(len(low), np.inf))
    with np.errstate(all="ignore"):
        values = node.activate(np.linspace(low.min(), high.max(), 4097))
    values = values[np.isfinite(values)]
    ends = (values.min(), values.max()) if values.size else (-np.inf, np.inf)
    return Extent(np.full(len(low), ends[0]), np.full(len(low), ends[1]))
