"""Functions that one table cannot follow over their range, as several nodes.

A table's entries are evenly spaced, so room for rare values takes them from where a function
bends.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from neurogate.frontend.float_graph import FloatGraph, FloatProduct, FloatSum, Function
from neurogate.frontend.quantise.profile import Profile
from neurogate.golden.nodes import Node, Term
from neurogate.golden.topology import expanded

_FAR = np.array([2.0, 4.0, 8.0])
_SLACK = 1e-6
_PLACES, _STEEP_PLACES = 513, 32


def with_split_functions(
    graph: FloatGraph, profiles: Mapping[int, Profile], *, steep: bool
) -> FloatGraph | None:
    """None if no function lends itself to that. Those with a `steep` start may be left out."""

    def parts(tensor: int, node: Node, number: int) -> list[Node]:
        if not (isinstance(node, FloatSum) and node.function and node.linear_before):
            return [node]
        if node.function.homogeneous:
            return [node]
        extent = profiles[tensor].extent
        split = _Split(node, node.function, number, extent.low.min(), extent.high.max())
        with np.errstate(all="ignore"):
            steps = split.ramp_and_bend() or split.parabola()
            steps = steps or (split.steep_start() if steep else [])
        return (
            [replace(node, function=None, name=f"{node.name} (sum)"), *steps] if steps else [node]
        )

    nodes = expanded(graph.nodes, parts)
    return replace(graph, nodes=nodes) if len(nodes) > len(graph.nodes) else None


@dataclass(frozen=True, eq=False)
class _Split:
    """Each way gives the nodes that follow the tensor `sums`, or none if it does not apply."""

    node: FloatSum
    function: Function
    sums: int
    low: float
    high: float

    def ramp_and_bend(self) -> list[Node]:
        """For a function that is straight at both ends, as SiLU is."""
        call, sums, reach = self.function.call, self.sums, max(-self.low, self.high)
        slopes = np.array([np.diff(call(x)) / np.diff(x) for x in np.outer([-reach, reach], _FAR)])
        size = np.abs(slopes).max()
        if not (size * reach > _SLACK and np.ptp(slopes, axis=1).max() < _SLACK * size):
            return []
        below, above = (slopes[:, 0] * (np.abs(slopes[:, 0]) > _SLACK * size)).tolist()
        bend = Function(self.function.name, lambda x: call(x) - np.where(x > 0, above, below) * x)
        return [
            replace(self._added("ramp", {sums: 1}), low=0.0),
            replace(self._added("bend", {sums: 1}), function=bend),
            self._added("", {sums: below, sums + 1: above - below, sums + 2: 1}),
        ]

    def parabola(self) -> list[Node]:
        places, sums = np.linspace(self.low, self.high, _PLACES), self.sums
        if not (np.isfinite(values := self.function.call(places)).all() and np.ptp(values)):
            return []
        square, slope, bias = coefficients = np.polyfit(places, values, 2)
        if np.abs(np.polyval(coefficients, places) - values).max() > _SLACK * np.ptp(values):
            return []
        slope *= abs(slope) * np.ptp(places) > _SLACK * np.ptp(values)
        name = f"{self.node.name} (square)"
        return [
            FloatProduct(shape=self.node.shape, factors=(sums, sums), name=name),
            self._added("", {sums + 1: square, sums: slope}, bias),
        ]

    def steep_start(self) -> list[Node]:
        """For a function that bends at the low end of its range, as log does."""
        call, sums, places = (
            self.function.call,
            self.sums,
            np.linspace(self.low, self.high, _PLACES),
        )
        places = places[np.isfinite(call(places))]
        bends = np.abs(np.diff(call(places), 2))
        if len(places) < 4 * _STEEP_PLACES or 4 * bends[_STEEP_PLACES:].max() >= bends.max():
            return []
        joint = places[_STEEP_PLACES]
        rest = Function(self.function.name, lambda x: call(joint + x))
        return [
            replace(self._added("start", {sums: 1}), high=joint, function=self.function),
            replace(self._added("rest", {sums: 1}, -joint), low=0.0, function=rest),
            self._added("", {sums + 1: 1, sums + 2: 1}, -float(call(np.array(joint)))),
        ]

    def _added(self, part: str, factors: Mapping[int, float], bias: float = 0.0) -> FloatSum:
        node, ones = self.node, np.ones((self.node.channels, 1))
        terms = (Term(k, ones * each, groups=node.channels) for k, each in factors.items() if each)
        name = f"{node.name} ({part})" if part else node.name
        return FloatSum(shape=node.shape, terms=tuple(terms), biases=bias * ones[:, 0], name=name)
