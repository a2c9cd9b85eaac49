"""What is measured of a model's outputs, and the range of each that its errors are shares of."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.float_graph import FloatGraph, FloatSum
from neurogate.frontend.quantise.profile import Profile, activated
from neurogate.frontend.quantise.tails import Extent
from neurogate.golden.formats import Reals

_LEAST_PROBABILITIES, _AMPLE_PROBABILITIES = 0.05, 0.25
_LEAST_SCORES = 4.0  # a hundredth of that moves no probability by more than a hundredth
_FAR = 64.0  # where every bounded function has come to rest


@dataclass(frozen=True, eq=False)
class Yardstick:
    graph: FloatGraph
    spans: Reals
    tolerance: float
    softmax: bool
    """Whether probabilities are measured, or the scores before them."""

    @classmethod
    def of(
        cls,
        graph: FloatGraph,
        outputs: Reals,
        tolerance: float,
        *,
        softmax: bool,
        precision: float,
        least: Reals | float,
    ) -> Self:
        """Each range is what `outputs` show of it, and at least `least`.

        Probabilities that hardly move, and outputs on a grid, have ranges of their own.
        """
        spans, sizes = np.ptp(outputs, axis=0), np.abs(outputs).max(axis=0)
        varies = spans > max(1e-9, precision) * sizes
        spans = np.where(varies, spans, spans[varies].max(initial=0) or sizes.max() or 1.0)
        grids = {k: _grid_span(node) for k, node in graph.sums.items() if node.whole}
        own = (
            _LEAST_SCORES
            if not softmax
            else _AMPLE_PROBABILITIES
            if grids
            else _LEAST_PROBABILITIES
        )
        least = np.maximum(least, np.where(_are_scores(graph), own, _at_outputs(graph, grids)))
        return cls(graph, np.maximum(spans, least), tolerance, softmax)

    def widened(self, outputs: Reals) -> Self:
        """For rows on which a class that the calibration rows lack may well be likely."""
        shown = np.minimum(np.ptp(outputs, axis=0), _AMPLE_PROBABILITIES) * _are_scores(self.graph)
        return replace(self, spans=np.maximum(self.spans, shown))

    def lenient(self, profiles: Mapping[int, Profile]) -> Self | None:
        """With an output that hardly leaves its floor measured against the range of its sums."""
        graph = self.graph
        natural = {
            tensor: np.minimum(_activation_span(node), profiles[tensor].bulk.span)
            for tensor, node in graph.sums.items()
            if not node.linear and not graph.softmax
        }
        least = np.where(_are_scores(graph), _AMPLE_PROBABILITIES, _at_outputs(graph, natural))
        spans = np.maximum(self.spans, least)
        return replace(self, spans=spans) if (spans > self.spans).any() else None

    def outputs(self, scores: Reals) -> Reals:
        return self.graph.probabilities(scores) if self.softmax else scores

    def misses(self, outputs: Reals, wanted: Reals, precision: float = 1e-12) -> Reals:
        """Per value; what lies within the noise of floating point itself counts as none."""
        misses = np.nan_to_num(np.abs(outputs - wanted), nan=np.inf)
        return np.where(misses > precision * np.abs(wanted).max(initial=0), misses, 0) / self.spans


def _are_scores(graph: FloatGraph) -> NDArray[np.bool_]:
    """The outputs that go through a softmax."""
    ports = graph.outputs
    return np.repeat([p.softmax for p in ports] or [False], [p.size for p in ports] or [1])


def _span(node: FloatSum, low: float, high: float) -> float:
    return float(activated(node, Extent(np.array([low]), np.array([high]))).span[0])


def _grid_span(node: FloatSum) -> float:
    span = _span(node, node.low, node.high)
    return span if span < 2**16 else 0.0


def _activation_span(node: FloatSum) -> float:
    return _span(node, -_FAR, _FAR) if node.function else node.high - node.low


def _at_outputs(graph: FloatGraph, spans: Mapping[int, Reals | float]) -> Reals:
    """From the channels of some tensors to the outputs that are copies of them."""
    topology = graph.topology
    channels = np.zeros(int(topology.first_channels[-1]))
    for tensor, own in spans.items():
        channels[topology.channels(tensor)] = own
    return channels[topology.origins[-1]] * np.abs(graph.output_scale)
