"""Where a function stays tame. Headroom must not reach a pole, or an explosion like that of exp."""

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.float_graph import FloatGraph, FloatSum
from neurogate.golden.formats import Reals

_MOST_GROWTH = 64  # times the range of its values on the rows
_STEPS = np.geomspace(1e-4, 1e3, 1024)

Domains = dict[int, tuple[float, float]]
"""By tensor, the sums that its function is to be ready for."""


def _sums(graph: FloatGraph, tensors: list[int], rows: NDArray) -> dict[int, Reals]:
    """The least and the greatest in each row."""
    found: dict[int, list[Reals]] = {tensor: [] for tensor in tensors}
    for blocks in graph.trace_sums(rows, tensors):
        for tensor, sums in blocks.items():
            found[tensor].append(np.stack([sums.min(axis=1), sums.max(axis=1)]))
    return {tensor: np.hstack(own) for tensor, own in found.items()}


def _is_wild(node: FloatSum) -> bool:
    """Whether its function grows faster than a straight line, or has no value somewhere."""
    if node.function is None or node.rounding:
        return False
    with np.errstate(all="ignore"):
        sizes = np.abs(node.activate(np.outer([-1e3, 0, 1e3], [1, 4])))
    return not np.isfinite(sizes).all() or bool((sizes[:, 1] > 8 * sizes[:, 0] + 1).any())


def tame_domains(graph: FloatGraph, rows: NDArray) -> Domains:
    if not (wild := [tensor for tensor, node in graph.sums.items() if _is_wild(node)]):
        return {}
    domains = {}
    for tensor, sums in _sums(graph, wild, rows).items():
        node, low, high = graph.sums[tensor], float(sums.min()), float(sums.max())
        with np.errstate(all="ignore"):
            if low < high and np.isfinite(node.activate(np.array([low, high]))).all():
                domains[tensor] = _end(node, low, high), _end(node, high, low)
    return domains


def _end(node: FloatSum, start: float, other: float) -> float:
    """How far beyond `start` it stays tame: at most three quarters of the way to a pole."""
    seen = node.activate(np.linspace(other, start, 257))
    seen = seen[np.isfinite(seen)]
    away = (start - other) * _STEPS
    if start * (start - other) < 0:  # most poles lie at 0
        away = np.append(away, -start)
        away = away[np.argsort(np.abs(away))]
    values = node.activate(start + away)
    beyond = ~(np.abs(values - seen[-1]) <= _MOST_GROWTH * np.ptp(seen))
    if not beyond.any():
        return float(np.copysign(np.inf, start - other))
    return start + 0.75 * float(away[beyond.argmax()])


def rows_within(graph: FloatGraph, domains: Domains, rows: Reals) -> Reals:
    if not (domains and len(rows)):
        return rows
    sums = _sums(graph, list(domains), rows)
    inside = [(sums[k][0] >= low) & (sums[k][1] <= high) for k, (low, high) in domains.items()]
    return rows[np.all(inside, axis=0)]
