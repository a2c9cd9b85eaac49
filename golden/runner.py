"""The golden model at work: a graph's nodes on codes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurogate.golden.design import Flag, Outcome
from neurogate.golden.evaluator import Evaluator, Kernel, block_rows
from neurogate.golden.formats import Codes
from neurogate.golden.nodes import Chance, Delay, Limits, Max, Product, Sum, View
from neurogate.golden.noise import XORSHIFT_BITS, xorshift
from neurogate.golden.rounding import Rounding
from neurogate.golden.sums import exact_dtype
from neurogate.golden.topology import Topology

_BLOCK_VALUES = 2**17  # a block of samples this large stays in the processor's cache
_FEW_ROWS = 16
_FEW_PRODUCTS = 2**15  # up to here, numpy's calls take longer than their arithmetic
_FEW_WEIGHTS = 2**10  # and up to here, a change of type takes longer than it saves


def winner(scores: NDArray, threshold: float = 0) -> Codes:
    """The first largest score of each row; a lone score gives 1 if it is above `threshold`."""
    if scores.shape[1] == 1:
        return (scores[:, 0] > threshold).astype(np.int64)
    return scores.argmax(axis=1).astype(np.int64)


class SumKernel:
    """A `Sum` on codes, held in the fastest type in which every value is exact."""

    def __init__(self, node: Sum, sources: Sequence[Limits]) -> None:
        terms, scaled = node.bounds(sources)
        self._node, self._dtype, self._scaled_dtype = node, exact_dtype(terms), exact_dtype(scaled)
        products = node.size * sum(term.fan_in * term.groups for term in node.terms)
        plain = products and node.flat and node.narrowing.rounding == Rounding.HALF_UP
        self._few_rows = min(_FEW_PRODUCTS // products, _FEW_ROWS) if plain else 0
        self._terms = [
            replace(t, weights=(t.weights << t.shift).astype(self._dtype)) for t in node.terms
        ]
        self._line: tuple[NDArray, NDArray] | None = None
        ends = max(map(abs, node.narrowed_range))
        dtype = exact_dtype(2 * max(scaled + 2.0 ** int(node.shifts.max()), ends))
        if node.narrowing.rounding == Rounding.HALF_UP and np.int64 not in (dtype, self._dtype):
            # The gain and the shift are one exact factor, and rounding is a floor.
            factors = (1 if node.gains is None else node.gains) / 2.0**node.shifts
            line = factors, node.biases * factors + 0.5
            self._line = line[0].astype(dtype), line[1].astype(dtype)

    def total(self, *sources: NDArray) -> NDArray:
        """Of the terms, a row for each position."""
        if not self._terms:
            return np.zeros((len(sources[0]) * self._node.size // self._node.channels, 1), np.int64)
        total: Any = None
        for term, codes in zip(self._terms, sources, strict=True):
            part = term(codes.astype(self._dtype, copy=False))
            total = part if total is None else total + part
        return total

    @cached_property
    def _dense(self) -> tuple[NDArray, ...]:
        """One matrix for all terms and the gains, and the rest as rows, which need no broadcast."""
        node = self._node
        gains = 1 if node.gains is None else node.gains
        matrix = np.vstack([term.matrix().T << term.shift for term in node.terms]) * gains
        matrix = matrix if matrix.size <= _FEW_WEIGHTS else matrix.astype(self._scaled_dtype)
        rest = node.biases * gains + (1 << node.shifts >> 1), node.shifts, *node.narrowed_range
        return matrix, *(np.full((1, node.size), each) for each in rest)

    def _few(self, sources: tuple[NDArray, ...]) -> tuple[Codes, int]:
        """The same codes in the fewest calls, for a design that is run a step at a time."""
        node, (matrix, biases, shifts, low, high) = self._node, self._dense
        if len(sources) == 1:
            codes = sources[0].astype(matrix.dtype, copy=False)
        else:
            codes = np.concatenate(sources, axis=1, dtype=matrix.dtype, casting="unsafe")
        rounded = (codes.dot(matrix).astype(np.int64, copy=False) + biases) >> shifts
        codes = np.minimum(np.maximum(rounded, low), high)
        if any(node.saturates) and codes.tobytes() != rounded.tobytes():
            return node.limit(rounded)
        return node.table(codes) if node.table else codes, 0

    def __call__(self, *sources: NDArray) -> tuple[NDArray, int]:
        if len(sources[0]) <= self._few_rows:
            return self._few(sources)
        node, total = self._node, self.total(*sources)
        if self._line is None:
            codes, saturated = node.activate(node.scaled(total.astype(np.int64, copy=False)))
        else:
            total = total * self._line[0]
            total += self._line[1]
            codes, saturated = node.limit(np.floor(total, total))
        return codes.reshape(len(sources[0]), -1), saturated


class GraphRunner:
    """State carries over between calls; `Flag.RESET` clears it first.

    With a `threshold` a result ends in the winner.
    """

    def __init__(self, topology: Topology, kernels: Sequence[Any], threshold: int | None) -> None:
        self._threshold, self._size = threshold, topology.sizes[-1]
        self._saturated = 0
        self._words: dict[Chance, Codes] = {}
        self._evaluator = Evaluator(topology, [self._bound(kernel) for kernel in kernels])
        self._stepped = has_state(topology)
        self._rows = 1 if self._stepped else block_rows(topology, _BLOCK_VALUES)

    def _bound(self, kernel: Any) -> Kernel:
        if isinstance(kernel, SumKernel):
            return partial(self._sum, kernel)
        return partial(self._draw, kernel) if isinstance(kernel, Chance) else kernel

    def _sum(self, kernel: SumKernel, *sources: NDArray) -> NDArray:
        codes, saturated = kernel(*sources)
        self._saturated += saturated
        return codes

    def _draw(self, node: Chance, chances: NDArray) -> Codes:
        words = self._words[node] = xorshift(self._words.get(node, node.seeds))
        return (words >> (XORSHIFT_BITS - node.bits) < chances).astype(np.int64)

    def reset(self) -> None:
        self._evaluator.reset()
        self._words.clear()

    def step(self, codes: Codes) -> list[NDArray]:
        """Every tensor's codes, in any exact type. Each row is a stream of its own."""
        return self._evaluator.step(codes)

    def compute(self, codes: Codes, flags: Codes | None = None) -> Outcome:
        size, rows, self._saturated = self._size, self._rows, 0
        results = np.empty((len(codes), size + (self._threshold is not None)), np.int64)
        resets = (flags & Flag.RESET.value).tolist() if self._stepped and flags is not None else []
        # A delay keeps the rows that it was given, which the caller is free to use again.
        codes = codes.copy() if self._stepped else codes
        for start in range(0, len(codes), rows):
            if resets and resets[start]:
                self.reset()
            block = slice(start, start + rows)
            results[block, :size] = self._evaluator.step(codes[block])[-1]
        if self._threshold is not None:
            results[:, size] = winner(results[:, :size], self._threshold)
        return Outcome(results, self._saturated)


def has_state(topology: Topology) -> bool:
    return bool(topology.delays) or any(isinstance(node, Chance) for node in topology.nodes)


def kernels_of(topology: Topology, limits: Sequence[Limits]) -> list[Any]:
    """What each node does to codes, for `GraphRunner`; they hold no state."""
    kernels = []
    for tensor, node in enumerate(topology.nodes, 1):
        if isinstance(node, Sum):
            kernels.append(SumKernel(node, [limits[k] for k in node.sources]))
        elif exact_dtype(max(map(abs, limits[tensor]))) is np.int64 and isinstance(
            node, View | Delay
        ):
            kernels.append(partial(_on_integers, node))
        else:
            assert isinstance(node, Product | Max | View | Delay | Chance)
            kernels.append(node)
    return kernels


def _on_integers(node: View | Delay, *sources: NDArray) -> NDArray:
    """Beside a part in floating point, numpy would round the widest codes."""
    return node(*(codes.astype(np.int64, copy=False) for codes in sources))
