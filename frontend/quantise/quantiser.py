"""The one quantiser: a float graph as an integer graph, node for node, at any widths."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.float_graph import FloatGraph, FloatProduct, FloatSum
from neurogate.frontend.quantise import sharing
from neurogate.frontend.quantise.edges import with_edges_on_codes
from neurogate.frontend.quantise.grids import Grid, Use, choose_grid, on_whole_steps
from neurogate.frontend.quantise.profile import Profile
from neurogate.frontend.quantise.sums import Kept, Operand, constant_sum, rounded_sum
from neurogate.golden.formats import MAX_BITS, MAX_SUM_BITS, Codes, Coding, Format, Reals
from neurogate.golden.graph import Graph
from neurogate.golden.limits import tensor_limits
from neurogate.golden.nodes import Delay, Limits, Max, Node, Product, Sum
from neurogate.golden.topology import Topology

Width = tuple[str, int]
"""The `weights` or the `values` of a tensor."""
Widths = Mapping[Width, int]
INPUT: Width = ("values", 0)

_BYTE = 8
_WIDEST_EXACT = 24  # of a sum that no weights read, such as one on its way to a residual add
_REMEMBERED = 3


@dataclass(frozen=True, eq=False)
class Quantised:
    """A design, and what the codes of each channel stand for in the float graph."""

    model: Graph
    steps: Reals
    offsets: Reals
    free: frozenset[Width]
    """The widths that had a say in it."""

    def decode(self, tensor: int, codes: NDArray) -> Reals:
        channels = self.model.topology.origins[tensor]
        return codes * self.steps[channels] + self.offsets[channels]


class Quantiser:
    """`input` gives the coding of the inputs for a width, or is the only one that they may have.

    With `lossless`, every sum that can be exact is.
    """

    def __init__(
        self,
        graph: FloatGraph,
        profiles: Mapping[int, Profile],
        input: Coding | Callable[[int], Coding],
        groups: Codes,
        *,
        lossless: bool = False,
    ) -> None:
        self.graph, self.topology, self.profiles = graph, graph.topology, dict(profiles)
        self.input, self.lossless, self._groups = input, lossless, groups
        self.use = cache(self._use)
        self.results = set(self.topology.origin_tensors(len(graph.nodes)))
        self.remembered: dict[int, dict[object, tuple[Sum, Grid, set[Width], bool]]] = {}
        self.starts: dict[int, int] = {}
        """The first value of a sequence's state takes the grid of that state."""
        self.pinned: set[int] = set()
        """A delay is read before its source is made, so these get their grids beforehand."""
        for tensor, node in enumerate(graph.nodes, 1):
            if isinstance(node, Delay):
                self._pin(tensor, node)

    def _pin(self, tensor: int, delay: Delay) -> None:
        origins = self.topology.origin_tensors(tensor)
        self.pinned.update(k for k in origins if k)
        first = [] if delay.start is None else self.topology.origin_tensors(delay.start)
        if first and first != origins:
            (start,), (state,) = first, origins
            self.starts[start] = state
            self.pinned.add(start)
            extent = self.profiles[state].extent | self.profiles[start].extent
            self.profiles[state] = replace(self.profiles[state], extent=extent)
        for origin in filter(None, origins):  # with room for the initial value
            profile, channels = (
                self.profiles[origin],
                self.topology.origins[tensor][: len(delay.initial)],
            )
            own = self.topology.producers(channels) == origin
            if not self.graph.sums[origin].function:
                low, high = profile.extent.low.copy(), profile.extent.high.copy()
                places = channels[own] - self.topology.first_channels[origin]
                np.minimum.at(low, places, delay.initial[own])
                np.maximum.at(high, places, delay.initial[own])
                # A state behind a gate that never opens would get a step too fine for any sum.
                high = np.maximum(high, low + max((high - low).max() / 2**12, 2.0**-20))
                self.profiles[origin] = replace(
                    profile, extent=replace(profile.extent, low=low, high=high)
                )

    def _use(self, tensor: int) -> Use:
        groups = np.unique(self._groups[self.topology.channels(tensor)], return_inverse=True)[1]
        final = tensor in self.results
        following = sharing.following_weights(self.graph, tensor)
        return Use(groups, following, final, final and bool(self.graph.labels))

    def __call__(self, widths: Widths) -> Quantised:
        return _Pass(self, widths).run()


class _Pass:
    def __init__(self, quantiser: Quantiser, widths: Widths) -> None:
        self.quantiser, self.widths = quantiser, widths
        self.graph, self.topology = quantiser.graph, quantiser.topology
        count = int(self.topology.first_channels[-1])
        self.steps, self.offsets = np.ones(count), np.zeros(count)
        self.limits: dict[int, Limits] = {}
        self.exact: set[int] = set()
        """The producers whose codes stand for just the float graph's values."""
        self.free: set[Width] = set()
        self.fixed: dict[int, Grid] = {}

    def bits(self, kind: str, tensor: int) -> int:
        self.free.add((kind, tensor))
        return self.widths[kind, tensor]

    def run(self) -> Quantised:
        graph, quantiser = self.graph, self.quantiser
        input = self._input()
        for tensor in sorted(quantiser.pinned, key=quantiser.starts.__contains__):
            start, node = quantiser.starts.get(tensor), graph.sums[tensor]
            grid = (
                _plain(self.fixed[start])
                if start
                else on_whole_steps(self._grid(tensor, 0.0), node)
            )
            grid = self.fixed[tensor] = replace(grid, loose=False)
            codes = np.arange(grid.narrowing.low, grid.narrowing.high + 1) if grid.table else None
            ends = (
                grid.table(codes)
                if grid.table and codes is not None
                else np.array([grid.narrowing.low, grid.narrowing.high])
            )
            self._set(tensor, *grid.output, (int(ends.min()), int(ends.max())), exact=node.whole)
        nodes = tuple(self._node(tensor, node) for tensor, node in enumerate(graph.nodes, 1))

        steps, offsets, _ = self._coding(len(nodes))
        if isinstance(last := nodes[-1], Sum):
            format = last.output
        else:
            format = Format.holding(*tensor_limits(Topology(input.size, nodes), input.format)[-1])
        output = Coding(format, steps * graph.output_scale, graph.scores(offsets))
        threshold = (graph.threshold - output.offsets[0]) / output.steps[0] if graph.labels else 0
        threshold = int(np.clip(np.floor(threshold + 1e-9), format.low - 1, format.high))
        model = Graph(input, nodes, output, max(threshold, format.low), **graph.interface)
        return Quantised(model, self.steps, self.offsets, frozenset(self.free))

    def _input(self) -> Coding:
        given = self.quantiser.input
        coding = given if isinstance(given, Coding) else given(self.bits(*INPUT))
        limits = coding.format.low, coding.format.high
        if self.graph.input_grid is None:
            self._set(0, coding.steps, coding.offsets, limits, exact=coding is given)
        else:
            self._set(0, 1.0, -coding.grid.zero_points if coding.grid else 0.0, limits, exact=True)
        return coding

    def _set(
        self,
        tensor: int,
        steps: Reals | Codes | float,
        offsets: Reals | Codes | float,
        limits: Limits,
        *,
        exact: bool,
    ) -> None:
        channels = self.topology.channels(tensor)
        self.steps[channels], self.offsets[channels], self.limits[tensor] = steps, offsets, limits
        if exact:
            self.exact.add(tensor)

    def _coding(self, tensor: int, count: int | None = None) -> tuple[Reals, Reals, Limits]:
        """Of the first `count` values of a tensor, with the limits of all."""
        channels = self.topology.origins[tensor][:count]
        ends = [self.limits[origin] for origin in self.topology.origin_tensors(tensor)]
        return (
            self.steps[channels],
            self.offsets[channels],
            (min(ends)[0], max(high for _, high in ends)),
        )

    def _reads_exactly(self, node: Node) -> bool:
        return all(self.exact.issuperset(self.topology.origin_tensors(k)) for k in node.sources)

    def _node(self, tensor: int, node: Node) -> Node:
        match node:
            case FloatSum():
                return self._sum(tensor, node)
            case FloatProduct():
                return self._product(tensor, node)
            case Max():
                self._set(
                    tensor,
                    *self._coding(node.source, node.channels),
                    exact=self._reads_exactly(node),
                )
            case Delay():
                steps, offsets, limits = self._coding(tensor, len(node.initial))
                codes = np.rint((node.initial - offsets) / steps).clip(*limits)
                return replace(node, initial=codes.astype(np.int64))
        return node

    def _product(self, tensor: int, node: FloatProduct) -> Product:
        first, second = (self._coding(factor, node.channels) for factor in node.factors)
        zero_points = np.rint([-offsets / steps for steps, offsets, _ in (first, second)])
        steps, exact = first[0] * second[0], self._reads_exactly(node)
        shifts = np.zeros(node.channels)
        if not exact:
            extent = self.quantiser.profiles[tensor].extent
            wanted = np.maximum(-extent.low, extent.high) / 2 ** self.bits("values", tensor)
            shifts = np.floor(np.log2(np.maximum(np.nan_to_num(wanted, posinf=0) / steps, 1)))
            # A gate that hardly opens would keep every bit, for sums too wide to take.
            widest = sum((high - low).bit_length() for *_, (low, high) in (first, second))
            shifts = np.maximum(shifts, widest - _WIDEST_EXACT)
        product = Product(
            shape=node.shape,
            name=node.name,
            factors=node.factors,
            shifts=shifts.astype(np.int64),
            zero_points=zero_points.astype(np.int64),
        )
        self._set(tensor, steps * 2**shifts, 0.0, product.limits(first[2], second[2]), exact=exact)
        return product

    def _grid(self, tensor: int, coarsest: float) -> Grid:
        if tensor in self.fixed:
            return self.fixed[tensor]
        node, quantiser = self.graph.sums[tensor], self.quantiser
        bits = MAX_BITS if node.whole else self.bits("values", tensor)
        return choose_grid(node, quantiser.profiles[tensor], quantiser.use(tensor), bits, coarsest)

    def _sum(self, tensor: int, node: FloatSum) -> Sum:
        operands = []
        for term in node.terms:
            steps, offsets, limits = self._coding(term.source, sharing.source_channels(term))
            operands.append(Operand(term, steps, offsets, *limits).with_padding())
        # Trials differ in a few widths, so most nodes come out as in one of the last.
        grids = [
            (each.steps.tobytes(), each.offsets.tobytes(), each.low, each.high) for each in operands
        ]
        own = self.quantiser.starts.get(tensor, tensor)
        key = (
            *grids,
            self._reads_exactly(node),
            self.widths["weights", tensor],
            self.widths["values", own],
        )
        remembered = self.quantiser.remembered.setdefault(tensor, {})
        if key not in remembered:
            before, self.free = self.free, set()
            result, grid, exact = self._new_sum(tensor, node, operands)
            remembered[key], self.free = (result, grid, self.free, exact), before
        result, grid, free, exact = remembered[key] = remembered.pop(key)
        if len(remembered) > _REMEMBERED:
            del remembered[next(iter(remembered))]
        self.free |= free
        self._set(tensor, *grid.output, result.limits, exact=exact or node.whole)
        return result

    def _new_sum(
        self, tensor: int, node: FloatSum, operands: list[Operand]
    ) -> tuple[Sum, Grid, bool]:
        quantiser, grid_for = self.quantiser, partial(self._grid, tensor)
        if not operands:
            return *constant_sum(node, grid_for(0.0) if tensor in self.fixed else None), False
        if (node.is_threshold or node.is_sign) and 0 not in self.exact:
            node = with_edges_on_codes(node, operands, self.topology)
        light = all(term.elementwise for term in node.terms)
        kept = (
            Kept.find(node, operands)
            if self.graph.on_grid or quantiser.lossless or (light and node.rounding)
            else None
        )
        if (
            kept
            and kept.bits <= self.widths["weights", tensor]
            and (found := self._keep(tensor, kept))
        ):
            return found
        bits = MAX_BITS if light and self.graph.on_grid else self.bits("weights", tensor)
        compared = quantiser.use(tensor).compared
        return *rounded_sum(
            node, operands, quantiser.profiles[tensor], grid_for, bits, compared
        ), False

    def _keep(self, tensor: int, kept: Kept) -> tuple[Sum, Grid, bool] | None:
        node, quantiser = kept.node, self.quantiser
        profile, use = quantiser.profiles[tensor], quantiser.use(tensor)
        # A bias with fraction bits widens the weights in the folded engine: never those of a byte.
        room = self.widths["weights", tensor] - kept.bits
        room *= kept.bits < _BYTE or quantiser.lossless
        if node.rounding:
            return *kept.on(self._grid(tensor, 0.0), room), True
        exact = self._reads_exactly(node)
        if not node.function and tensor not in self.fixed and (exact or use.final):
            readers = (self.topology.nodes[k - 1] for k in self.topology.readers[tensor])
            added = all(
                isinstance(r, FloatSum) and all(t.elementwise for t in r.terms) for r in readers
            )
            most = MAX_SUM_BITS - MAX_BITS if use.final else _WIDEST_EXACT if added else MAX_BITS
            if grid := kept.exact_grid(profile, most, room, quantiser.lossless):
                return *kept.on(grid, room), exact
            if (
                use.final
                and exact
                and (grid := kept.covering(_fine_step(kept, profile), profile, most, False))
            ):
                return *kept.on(grid, None if kept.bits >= _BYTE else min(room, 4)), False
        grid = self._grid(tensor, 0.0)
        if (
            tensor not in self.fixed
            and not node.function
            and node.high == math.inf
            and not np.ptp(kept.units)
        ):
            # With a step that is a power of two times the sums', there is no need for gains.
            steps = kept.units * 2 ** np.ceil(np.log2(np.maximum(grid.steps / kept.units, 1)))
            grid = replace(grid, steps=steps)
        return *kept.on(grid if tensor in self.fixed else on_whole_steps(grid, node), None), False


def _fine_step(kept: Kept, profile: Profile) -> float:
    """For results that no grid holds exactly: far finer than any tolerance."""
    unit, reach = float(np.median(kept.units)), float(profile.bulk.span.max())
    return unit / 2 ** max(0, math.ceil(math.log2(unit * 4096 / reach))) if reach else unit


def _plain(grid: Grid) -> Grid:
    """The grid of a table's outputs, for a sum with no table."""
    if grid.table is None:
        return grid
    return Grid(grid.narrowing.to(grid.table.output), *grid.tabled, (True, True))
