"""Which channels must share one step: weights serve every position, and scores are compared."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from neurogate.frontend.float_graph import FloatGraph, FloatProduct, FloatSum
from neurogate.frontend.quantise.exact import own_narrowing, weight_steps
from neurogate.golden.formats import Codes, Reals
from neurogate.golden.nodes import Delay, Max, Node, Term, View


def source_channels(term: Term) -> int:
    return term.groups * term.fan_in // (term.window.taps if term.window else 1)


def keeps_weights(graph: FloatGraph, node: FloatSum) -> bool:
    heavy = [term.weights for term in node.terms if not term.elementwise]
    return graph.on_grid and bool(heavy) and all(weight_steps(each) is not None for each in heavy)


def _readings(graph: FloatGraph) -> Iterator[tuple[int, int, Codes]]:
    """Each reader, the tensor that it reads, and channels of which each column must be alike."""
    origins, last = graph.topology.origins, len(graph.nodes)
    for tensor, node in enumerate(graph.nodes, 1):
        if isinstance(node, FloatSum):
            kept = keeps_weights(graph, node)
            for term in node.terms:
                channels = origins[term.source].reshape(-1, source_channels(term))
                yield tensor, term.source, channels
                if (
                    kept
                    and source_channels(term) > term.groups
                    and not _is_whole(graph, term.source)
                ):
                    yield tensor, term.source, channels.reshape(-1, 1)
        elif isinstance(node, Max | FloatProduct):
            for source in node.sources:
                yield tensor, source, origins[source].reshape(-1, node.channels)
    if graph.labels:
        yield last + 1, last, origins[last].reshape(-1, 1)


def _is_whole(graph: FloatGraph, tensor: int) -> bool:
    return all(_zero_point(graph, k) is not None for k in graph.topology.origin_tensors(tensor))


def _zero_point(graph: FloatGraph, tensor: int) -> object:
    """Of a producer whose values are whole numbers on the model's own grid, else None."""
    node = graph.topology.node(tensor)
    if isinstance(node, Max):
        points = {_zero_point(graph, k) for k in graph.topology.origin_tensors(node.source)}
        return points.pop() if len(points) == 1 else None
    if isinstance(node, FloatSum) and node.whole:
        return tensor if node.function else (own := own_narrowing(node)) and own[1]
    if node is None and graph.input_grid:
        grid = graph.input_grid.grid
        return int(grid.zero_points[0]) if grid and not np.ptp(grid.zero_points) else "input"
    return None


def shared_groups(graph: FloatGraph) -> Codes:
    """A number for each channel; those with the same number share their step."""
    count = int(graph.topology.first_channels[-1])
    pairs = [np.zeros((2, 0), np.int64)]
    for _, _, channels in _readings(graph):
        firsts = np.broadcast_to(channels[:1], channels.shape)
        pairs.append(np.stack([firsts, channels])[:, firsts != channels])
    # The edges form stars, so this takes a few rounds: less time than importing scipy's search.
    edges, groups = np.hstack(pairs), np.arange(count)
    while ((ends := groups[edges])[0] != ends[1]).any():
        np.minimum.at(groups, ends.max(axis=0), ends.min(axis=0))
        while (groups != groups[groups]).any():
            groups = groups[groups]
    return groups


def with_shareable_steps(graph: FloatGraph) -> FloatGraph:
    """Only channels of one sum, or of the input, can be given one step. Where others must share
    theirs, a sum that merely rescales goes in between."""
    topology, rescaled = graph.topology, set[tuple[int, int]]()
    for reader, source, channels in _readings(graph):
        differing = channels[:, (channels != channels[:1]).any(axis=0)]
        producers = topology.producers(differing)
        if not differing.size:
            continue
        tensors = np.unique(producers).tolist()
        points = {_zero_point(graph, tensor) for tensor in tensors}
        free = not any(isinstance(topology.node(k), Max | FloatProduct) for k in tensors)
        alike = len(points) == 1 and None not in points
        if not (alike or (free and (producers == producers[:1]).all())):
            rescaled.add((reader, source))
    for loop in topology.loops:
        for tensor in loop:
            node = topology.node(tensor)
            if isinstance(node, Delay) and node.start is not None:
                state = topology.origins[tensor][: node.channels]
                if not np.array_equal(topology.origins[node.start], state):
                    rescaled.add((tensor, node.start))
    return _with_rescaling(graph, rescaled) if rescaled else graph


def _with_rescaling(graph: FloatGraph, pairs: set[tuple[int, int]]) -> FloatGraph:
    """Each new sum stands just before its reader, or before the loop that this is part of."""
    topology, count = graph.topology, len(graph.nodes)
    nodes: dict[tuple[int, int], Node] = {(k, 0): node for k, node in enumerate(graph.nodes, 1)}
    places = {0: (0, 0)} | {k: (k, 0) for k in range(1, count + 1)}
    for number, (reader, source) in enumerate(sorted(pairs), 1):
        size, new = topology.sizes[source], count + number
        before = next((loop.start for loop in topology.loops if reader in loop), reader)
        places[new] = before, -number
        term = Term(source, np.ones((size, 1)), groups=size)
        nodes[places[new]] = FloatSum(
            shape=(size,), terms=(term,), biases=np.zeros(size), name=f"rescale {number}"
        )
        if reader <= count:
            nodes[reader, 0] = nodes[reader, 0].rewired(
                lambda k, a=source, b=new: b if k == a else k
            )
    order = {place: number for number, place in enumerate([(0, 0), *sorted(nodes)])}
    return replace(
        graph, nodes=tuple(nodes[p].rewired(lambda k: order[places[k]]) for p in sorted(nodes))
    )


def following_weights(graph: FloatGraph, tensor: int) -> Reals | None:
    """The size of the weights that read each channel of a producer; None if any reader has none."""
    topology, own = graph.topology, graph.topology.channels(tensor)
    readers, found = [tensor], []
    for read in readers:
        if read == len(graph.nodes):
            return None
        for reader in topology.readers[read]:
            node = topology.nodes[reader - 1]
            if isinstance(node, View | Delay):
                readers += [reader] * (reader not in readers)
                continue
            if not isinstance(node, FloatSum) or any(
                t.groups > 1 for t in node.terms if t.source == read
            ):
                return None
            for term in (term for term in node.terms if term.source == read):
                columns = np.resize(topology.origins[read][: source_channels(term)], term.fan_in)
                if np.array_equal(columns, np.arange(own.start, own.stop)):
                    found.append(term.weights)
                    continue
                mine = (own.start <= columns) & (columns < own.stop)
                sizes = np.zeros((own.stop - own.start, node.channels))
                np.maximum.at(sizes, columns[mine] - own.start, np.abs(term.weights.T[mine]))
                found.append(sizes.T)
    return (found[0] if len(found) == 1 else np.vstack(found)) if found else None
