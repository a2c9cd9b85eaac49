"""Thresholds and roundings inside a model. Beside one, the least error makes a whole step.

No width prevents that, and it says nothing about ranges. So a design is held to what the model
would give if such a step had fallen as the design's did.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.float_graph import Activate, FloatGraph, FloatSum
from neurogate.frontend.quantise.quantiser import Quantised
from neurogate.golden.evaluator import Kernel
from neurogate.golden.formats import Reals

_SURVEYED_ROWS = 256
_MOST_MARGIN = 0.25  # of one step of a rounding
_THRESHOLD_STEPS = 256  # noise is in steps, and the range of a threshold's sums counts as so many


Shown = Mapping[int, Iterator[Reals]]
"""A design's tensors in real numbers, in a loop position by position."""


class Steps:
    """The nodes of a graph that round, with the range of each one's sums on the rows `x`."""

    def __init__(self, graph: FloatGraph, x: NDArray) -> None:
        self._graph = graph
        self._nodes = {tensor: node for tensor, node in graph.sums.items() if node.rounding}
        self._spans = dict.fromkeys(self._nodes, np.zeros(1))
        if self._nodes:
            seen: dict[int, list[Reals]] = {tensor: [] for tensor in self._nodes}

            def survey(tensor: int, node: FloatSum, sums: Reals) -> Reals:
                seen[tensor] += [np.fmin.reduce(sums), np.fmax.reduce(sums)]
                return node.activate(sums)

            graph(x[: max(8, min(_SURVEYED_ROWS, 2**29 // graph.work))], self._kernels(survey))
            self._spans = {tensor: np.ptp(ends, axis=0) for tensor, ends in seen.items()}

    def __bool__(self) -> bool:
        return bool(self._nodes)

    def _kernels(self, activate: Activate) -> dict[int, Kernel]:
        return self._graph.activating(self._nodes, activate)

    def _noise(self, tensor: int, noise: float) -> Reals | float:
        node = self._nodes[tensor]
        return (
            noise * self._spans[tensor] / _THRESHOLD_STEPS
            if node.is_threshold or node.is_sign
            else noise
        )

    def nudged(self, noise: float) -> dict[int, Kernel]:
        """Kernels with every sum off by so many steps."""
        return self._kernels(lambda k, node, sums: node.activate(sums + self._noise(k, noise)))

    def near(self, x: NDArray, noise: float) -> NDArray[np.bool_]:
        """The rows in which that much noise would turn a step, or has turned one of a state."""
        found, turning = [], []

        def probe(tensor: int, node: FloatSum, sums: Reals) -> Reals:
            margin = self._noise(tensor, noise)
            turning.append(node.narrow(sums - margin) != node.narrow(sums + margin))
            return node.activate(sums)

        for tensors in self._graph.trace(x, self._kernels(probe)) if self._nodes else ():
            found.append(
                np.any([each.reshape(len(tensors[0]), -1).any(axis=1) for each in turning], axis=0)
            )
            turning.clear()
        near = np.concatenate(found) if found else np.zeros(len(x), bool)
        return np.logical_or.accumulate(near) if self._graph.has_state else near

    def guided(self, shown: Shown, tolerance: float) -> dict[int, Kernel]:
        """Kernels that step as a design did, where the sum is within a quarter of the tolerance."""

        def follow(tensor: int, node: FloatSum, sums: Reals) -> Reals:
            margin = self._spans[tensor] * tolerance / 4
            margin = (
                margin if node.is_threshold or node.is_sign else np.minimum(margin, _MOST_MARGIN)
            )
            theirs = next(shown[tensor]).reshape(sums.shape)
            own = node.activate(sums)
            other = np.abs(theirs - own) > 1e-6
            if other.any():
                places, margins = sums[other], np.broadcast_to(margin, sums.shape)[other]
                nearby = [places, places - margins, places + margins]
                nearby.append(np.clip(0, nearby[1], nearby[2]))  # a sign has a third value there
                options = node.activate(np.stack(nearby))
                own = own.copy()
                own[other] = np.choose(np.abs(options - theirs[other]).argmin(axis=0), options)
            return own

        return self._kernels(follow)


def following(
    graph: FloatGraph, design: Quantised, codes: list[NDArray]
) -> dict[int, Iterator[Reals]]:
    looped = {tensor for loop in graph.topology.loops for tensor in loop}

    def by_position(tensor: int) -> Iterator[Reals]:
        values, node = design.decode(tensor, codes[tensor]), graph.topology.node(tensor)
        yield from (np.hsplit(values, node.positions) if node and tensor in looped else [values])

    return {tensor: by_position(tensor) for tensor in (0, *graph.sums)}
