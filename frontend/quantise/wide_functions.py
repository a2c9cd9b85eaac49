"""Functions that one table cannot follow over a wide range, as several nodes.

A table's entries are evenly spaced, so room for rare values takes them from where a function such
as SiLU bends. Its straight ends need none. Only the unrolled engine runs the result.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from neurogate.frontend.float_graph import FloatGraph, FloatProduct, FloatSum, Function
from neurogate.frontend.quantise.profile import Profile
from neurogate.golden.nodes import Node, Term

_FAR = np.array([2.0, 4.0, 8.0])
_SLACK = 1e-6


def with_split_functions(graph: FloatGraph, profiles: Mapping[int, Profile]) -> FloatGraph | None:
    """None if no function is straight at both ends, or a parabola."""
    nodes: list[Node] = []
    numbers, originals = [0], []
    for tensor, node in enumerate(graph.nodes, 1):
        originals.append(len(nodes))
        steps: list[Node] = []
        if isinstance(node, FloatSum) and node.function and node.linear_before:
            extent = profiles[tensor].extent
            reach = max(-extent.low.min(), extent.high.max())
            with np.errstate(all="ignore"):
                steps = _steps(node, node.function, reach, len(nodes) + 1)
            node = replace(node, function=None, name=f"{node.name} (sum)") if steps else node
        nodes += [node, *steps]
        numbers.append(len(nodes))
    for place in originals:
        nodes[place] = nodes[place].rewired(numbers.__getitem__)
    return replace(graph, nodes=tuple(nodes)) if len(nodes) > len(graph.nodes) else None


def _steps(node: FloatSum, function: Function, reach: float, sums: int) -> list[Node]:
    """The nodes that follow the tensor of the `sums`."""

    def added(name: str, factors: Mapping[int, float], bias: float = 0.0) -> FloatSum:
        ones = np.ones((node.channels, 1))
        terms = (Term(k, ones * each, groups=node.channels) for k, each in factors.items() if each)
        return FloatSum(shape=node.shape, terms=tuple(terms), biases=bias * ones[:, 0], name=name)

    falling, rising = (
        np.diff(function.call(x)) / np.diff(x) for x in np.outer([-reach, reach], _FAR)
    )
    size = np.abs([falling, rising]).max()
    if not np.isfinite(size) or size * reach < _SLACK or function.homogeneous:
        return []
    if max(np.ptp(falling), np.ptp(rising)) < _SLACK * size:
        below, above = (
            float(s[0]) if abs(s[0]) > _SLACK * size else 0.0 for s in (falling, rising)
        )
        bend = Function(
            function.name, lambda x: function.call(x) - np.where(x > 0, above, below) * x
        )
        return [
            replace(added(f"{node.name} (ramp)", {sums: 1}), low=0.0),
            replace(added(f"{node.name} (bend)", {sums: 1}), function=bend),
            added(node.name, {sums: below, sums + 1: above - below, sums + 2: 1}),
        ]
    places = np.linspace(-reach, reach, 65)
    if not np.isfinite(values := function.call(places)).all():
        return []
    square, slope, bias = coefficients = np.polyfit(places, values, 2)
    if np.abs(np.polyval(coefficients, places) - values).max() > _SLACK * np.ptp(values):
        return []
    slope *= abs(slope) > _SLACK * size
    return [
        FloatProduct(shape=node.shape, factors=(sums, sums), name=f"{node.name} (square)"),
        added(node.name, {sums + 1: square, sums: slope}, bias),
    ]
