"""From a draft and its outputs to a finished float graph."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neurogate.frontend.float_graph import FloatGraph, FloatSum
from neurogate.frontend.importers.fusion import fuse
from neurogate.frontend.importers.values import Draft, Operand, Value, elementwise, is_uniform
from neurogate.golden.formats import MAX_BITS, Coding, Format, OwnGrid, Reals
from neurogate.golden.nodes import Node, View
from neurogate.golden.rounding import Rounding, round_reals


def assemble(
    draft: Draft,
    results: Sequence[Operand],
    *,
    on_grid: bool,
    compared: bool = False,
    input_grid: Coding | None = None,
    **interface: Any,
) -> FloatGraph:
    """`compared` results are a classifier's scores, which hardware must get on one scale."""
    outputs = [_output(draft, result, compared) for result in results]
    atoms, scale, offset = (
        np.concatenate([getattr(output, name).ravel() for output in outputs])
        for name in ("atoms", "scale", "offset")
    )
    last = draft.tensor(atoms)
    size = draft.starts[1]
    nodes = (*draft.nodes, View(shape=atoms.shape, parts=(last,), index=np.arange(len(atoms))))
    if input_grid is None:
        input_grid, nodes = _own_input_grid(size, nodes)
    nodes = _named(fuse(size, nodes, on_grid=on_grid))
    rounds = any(isinstance(node, FloatSum) and node.rounding for node in nodes)
    on_grid |= rounds and input_grid is not None
    return FloatGraph(size, nodes, scale, offset, input_grid, on_grid, **interface)


def _output(draft: Draft, result: Operand, compared: bool) -> Value:
    """The host may scale what an activation gives; a sum takes its scale and bias itself."""
    if not isinstance(result, Value):
        zeros = FloatSum(shape=(result.size,), terms=(), biases=np.zeros(result.size))
        return draft.add(zeros) + result.ravel()
    nodes = [draft.nodes[k - 1] if k else None for k in np.unique(draft.owners(result.atoms))]
    open_sums = any(node is None or (isinstance(node, FloatSum) and node.linear) for node in nodes)
    alike = is_uniform(result.scale) and is_uniform(result.offset) and result.scale.flat[0] > 0
    bare = alike and result.scale.flat[0] == 1 and not result.offset.any() and None not in nodes
    if not bare and (open_sums or not result.scale.all() or (compared and not alike)):
        return elementwise([result])
    return result


def _own_input_grid(size: int, nodes: Sequence[Node]) -> tuple[Coding | None, tuple[Node, ...]]:
    """If all inputs are rounded before anything else reads them, the host's coding does that."""
    places = {0: np.arange(size)[np.newaxis]}  # of the tensors that are views of the input
    grids = np.full((4, size), np.nan)
    roundings, rewritten = set[Rounding](), list(nodes)
    for tensor, node in _live(nodes).items():
        if not places.keys() & set(node.sources):
            continue
        if isinstance(node, View) and places.keys() >= set(node.parts):
            places[tensor] = node(*(places[part] for part in node.parts))
            continue
        if not (isinstance(node, FloatSum) and node.rounding and _rounds_each_value(node)):
            return None, tuple(nodes)
        columns = places[node.sources[0]].reshape(-1, node.channels)
        grid = np.array(np.broadcast_arrays(node.weights[:, 0], node.biases, node.low, node.high))
        before = grids[:, columns]
        grids[:, columns] = grid[:, np.newaxis]
        if (grids[:, columns] != np.where(np.isnan(before), grid[:, np.newaxis], before)).any():
            return None, tuple(nodes)
        roundings.add(node.rounding)
        rewritten[tensor - 1] = View(shape=node.shape, parts=(0,), index=columns.ravel())
    if len(roundings) != 1 or len(nodes) in places:
        return None, tuple(nodes)
    unread = np.isnan(grids[0])
    grids[:, unread] = grids[:, ~unread][:, :1]
    return _coding(grids, roundings.pop()), tuple(rewritten)


def _live(nodes: Sequence[Node]) -> dict[int, Node]:
    live, waiting = {0}, [len(nodes)]
    while waiting:
        if (tensor := waiting.pop()) not in live:
            live.add(tensor)
            waiting += nodes[tensor - 1].sources
    return {tensor: node for tensor, node in enumerate(nodes, 1) if tensor in live}


def _rounds_each_value(node: FloatSum) -> bool:
    plain = len(node.terms) == 1 and node.terms[0].elementwise and not node.function
    return plain and bool(node.weights.all()) and node.high - node.low < 2**MAX_BITS


def _coding(grids: Reals, rounding: Rounding) -> Coding:
    """For `clip(round(x * scale + bias), low, high)`, in the narrowest format."""
    scale, bias, low, high = grids
    format = Format.holding(low.min(), high.max())
    zero_points = np.zeros(len(low), np.int64)
    if (bits := int((high - low).max()).bit_length()) < format.bits:
        format = Format(max(bits, 1))
        zero_points = round_reals(format.low - low, Rounding.FLOOR).astype(np.int64)
    ends = ((end + zero_points).astype(np.int64) for end in (low, high))
    grid = OwnGrid(rounding, zero_points, *ends)
    return Coding(format, 1 / scale, -(bias + zero_points) / scale, grid)


def _named(nodes: Sequence[Node]) -> tuple[Node, ...]:
    """Each producer is a layer of its own, so each needs a name of its own."""
    taken, named = set[str](), []
    for node in nodes:
        if not isinstance(node, View):
            name, copy = node.name or f"layer {len(taken) + 1}", 1
            while (unique := f"{name} ({copy})" if copy > 1 else name) in taken:
                copy += 1
            taken.add(unique)
            node = replace(node, name=unique)
        named.append(node)
    return tuple(named)
