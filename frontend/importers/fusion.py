"""Merges a draft's nodes, which follow the model's operators, into as few as compute the same."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurogate.frontend.float_graph import FloatSum
from neurogate.golden.formats import Codes
from neurogate.golden.layers import is_chain
from neurogate.golden.nodes import Node, Term, View
from neurogate.golden.rounding import round_reals

MAX_SPELLED_OUT = 8192
"""The widest tensor for which a view or a weight per channel may become a dense matrix."""


def fuse(input_size: int, nodes: Sequence[Node], *, on_grid: bool) -> tuple[Node, ...]:
    """The last node is the result. With `on_grid`, no two sets of weights are multiplied."""
    fused = _Fusion(input_size, nodes, on_grid).run()
    if not is_chain(fused) and all(_can_spell_out(node, input_size) for node in fused):
        # The folded engine takes only dense layers in a row, so that form is worth some zeros.
        sizes = [input_size, *(node.size for node in fused)]
        dense = _Fusion(input_size, [_spelled_out(n, sizes) for n in fused], on_grid).run()
        return dense if is_chain(dense) else fused
    return fused


def _can_spell_out(node: Node, input_size: int) -> bool:
    if isinstance(node, FloatSum):
        sliding = any(term.window and term.window.positions > 1 for term in node.terms)
        shared = node.size * node.positions * sum(term.fan_in for term in node.terms)
        small = node.flat or shared <= MAX_SPELLED_OUT * 32
        return not sliding and small and max(node.size, input_size) <= MAX_SPELLED_OUT
    return isinstance(node, View) and node.size <= MAX_SPELLED_OUT


def _spelled_out(node: Node, sizes: list[int]) -> Node:
    if not isinstance(node, FloatSum):
        return node
    terms = []
    for term in node.terms:
        if term.dense and node.flat:
            terms.append(term)
        else:
            weights = replace(term, fill=None)(np.eye(sizes[term.source]))
            terms.append(Term(term.source, weights.reshape(-1, node.size).T))
    spelled = replace(node, terms=tuple(terms), shape=(node.size,))
    at_zero = node.sums(*(np.zeros((1, sizes[source])) for source in node.sources or (0,)))
    return replace(spelled, biases=at_zero.ravel())


class _Fusion:
    def __init__(self, input_size: int, nodes: Sequence[Node], on_grid: bool) -> None:
        self.nodes = dict(enumerate(nodes, 1))
        self.sizes = [input_size, *(node.size for node in nodes)]
        self.result, self.on_grid = len(nodes), on_grid
        self.readers: dict[int, Counter[int]] = {}
        """Of each tensor, with how often each reads it; -1 stands for the user."""
        self._unread: list[int] = []

    def run(self) -> tuple[Node, ...]:
        while self._sweep():
            pass
        if self.result != max(self.nodes, default=-1):  # a state's source comes later
            shape = self.nodes[self.result].shape if self.result else (self.sizes[0],)
            copy = View(shape=shape, parts=(self.result,), index=np.arange(math.prod(shape)))
            self.nodes[len(self.sizes)] = copy
        numbers = {0: 0} | {tensor: number for number, tensor in enumerate(self.nodes, 1)}
        return tuple(node.rewired(numbers.__getitem__) for node in self.nodes.values())

    def _sweep(self) -> bool:
        """Drops what nothing reads, and tries each rule on each node."""
        self.readers = {tensor: Counter() for tensor in (0, *self.nodes)}
        self.readers[self.result][-1] = 1
        live, waiting = {0}, [self.result]
        while waiting:
            if (tensor := waiting.pop()) not in live:
                live.add(tensor)
                waiting += self.nodes[tensor].sources
                self._count(tensor, 1)
        self._unread.clear()
        self.nodes = {tensor: node for tensor, node in self.nodes.items() if tensor in live}
        changed = False
        for tensor in list(self.nodes):
            while self.readers[tensor].total() and (merged := self._merged(tensor)) is not None:
                changed = True
                self._count(tensor, -1)
                self.nodes[tensor] = merged
                self._count(tensor, 1)
                self._release()
            if self.readers[tensor].total() and (same := self._same_as(tensor)) is not None:
                changed = True
                self._redirect(tensor, same)
        return changed

    def _count(self, tensor: int, step: int) -> None:
        for source in self.nodes[tensor].sources:
            self.readers[source][tensor] += step
            if not self.readers[source][tensor]:
                del self.readers[source][tensor]
                self._unread.append(source)

    def _release(self) -> None:
        """A node that lost its last reader no longer counts as one of its own sources'."""
        while self._unread:
            tensor = self._unread.pop()
            sources = self.nodes[tensor].sources if tensor else ()
            if not self.readers[tensor] and any(tensor in self.readers[k] for k in sources):
                self._count(tensor, -1)

    def _redirect(self, tensor: int, same: int) -> None:
        for reader, count in self.readers[tensor].items():
            self.readers[same][reader] += count
            if reader < 0:
                self.result = same
            else:
                self.nodes[reader] = self.nodes[reader].rewired(
                    lambda k: same if k == tensor else k
                )
        self.readers[tensor].clear()
        self._count(tensor, -1)

    def _same_as(self, tensor: int) -> int | None:
        view = self.nodes[tensor]
        if not isinstance(view, View) or len(view.parts) != 1:
            return None
        (part,) = view.sources
        return part if np.array_equal(view.index, np.arange(self.sizes[part])) else None

    def _merged(self, tensor: int) -> Node | None:
        node = self.nodes[tensor]
        if isinstance(node, View):
            return self._through_views(node) or self._gathered(node, tensor)
        if not isinstance(node, FloatSum):
            return None
        for place, term in enumerate(node.terms):
            source = self.nodes.get(term.source)
            alone = set(self.readers[term.source]) == {tensor}
            rest = node.terms[:place] + node.terms[place + 1 :]
            if isinstance(source, View) and node.flat and term.dense:
                merged = self._scattered(node, rest, term, source)
            elif isinstance(source, FloatSum) and source.linear and alone:
                merged = self._inlined(node, rest, term, source)
            elif isinstance(source, FloatSum) and alone and not rest:
                merged = _one_activation(node, term, source)
            else:
                merged = None
            if merged:
                return merged
        return None

    def _picks(self, view: View) -> tuple[Codes, Codes]:
        """For each value of a view: which part it is from, and its place there."""
        starts = np.cumsum([0, *(self.sizes[part] for part in view.parts)])
        which = np.searchsorted(starts, view.index, "right") - 1
        return np.take(view.parts, which), view.index - starts[which]

    def _through_views(self, view: View) -> View | None:
        owners, places = self._picks(view)
        inner = {k: self.nodes[k] for k in view.parts if isinstance(self.nodes.get(k), View)}
        if not inner and len(np.unique(owners)) == len(view.parts):
            return None
        for part, chosen in [(part, owners == part) for part in inner]:
            picks = self._picks(inner[part])  # pyright: ignore[reportArgumentType]
            owners[chosen], places[chosen] = (each[places[chosen]] for each in picks)
        parts, which = np.unique(owners, return_inverse=True)
        sizes = np.take(self.sizes, parts)
        index = places + (np.cumsum(sizes) - sizes)[which]
        return replace(view, parts=tuple(parts.tolist()), index=index)

    def _gathered(self, view: View, tensor: int) -> FloatSum | None:
        """Some neurons of dense layers, as a dense layer of their own."""
        parts = {k: node for k in view.parts if isinstance(node := self.nodes.get(k), FloatSum)}
        if len(parts) < len(view.parts) or self._same_as(tensor) is not None:
            return None
        owners, places = self._picks(view)
        for part, node in parts.items():
            readers = [self.nodes.get(reader) for reader in self.readers[part]]
            share = np.count_nonzero(owners == part) / node.size
            cheap = share <= 2 if len(readers) == 1 else share < 1
            plain = node.flat and all(term.dense for term in node.terms)
            viewed = all(isinstance(reader, View) for reader in readers)
            if not (plain and viewed and cheap and (len(parts) == 1 or node.linear)):
                return None
        terms, biases = [], np.zeros(view.size)
        for part, node in parts.items():
            chosen = owners == part
            biases[chosen] = node.biases[places[chosen]]
            for term in node.terms:
                weights = np.zeros((view.size, term.fan_in))
                weights[chosen] = term.weights[places[chosen]]
                terms.append(replace(term, weights=weights))
        if len(parts) > 1 and len({term.source for term in terms}) > 1:
            return None
        first = max(parts.values(), key=lambda node: len(node.terms))
        return replace(first, shape=(view.size,), terms=_added_up(terms), biases=biases)

    def _scattered(
        self, node: FloatSum, rest: tuple[Term, ...], term: Term, view: View
    ) -> FloatSum | None:
        """Dense weights read a view's parts themselves, unless they would be mostly zeros."""
        parts = [self.nodes.get(part) for part in view.parts]
        flat = all(part is None or part.size == part.channels for part in parts)
        size = sum(self.sizes[part] for part in view.parts)
        if size > (max(MAX_SPELLED_OUT, view.size) if flat else view.size):
            return None
        (owners, places), terms = self._picks(view), list(rest)
        for part in view.parts:
            weights = np.zeros((self.sizes[part], node.channels))
            np.add.at(weights, places[owners == part], term.weights.T[owners == part])
            terms.append(Term(part, np.ascontiguousarray(weights.T)))
        return replace(node, terms=_added_up(terms))

    def _inlined(
        self, node: FloatSum, rest: tuple[Term, ...], term: Term, source: FloatSum
    ) -> FloatSum | None:
        """A linear node's terms, in the one node that reads it."""
        heavy = [each for each in source.terms if not each.elementwise]
        if term.elementwise and node.channels == source.channels:
            # Two layers' grids have no step in common, so each keeps a sum of its own.
            if self.on_grid and heavy and rest and not _dyadic([*rest, term, *source.terms]):
                return None
            source = source.scaled(term.weights[:, 0])
            terms, biases = source.terms, source.biases
        elif term.dense and node.flat and source.flat:
            only_picks = not rest and (np.count_nonzero(term.weights, axis=1) <= 1).all()
            if heavy and ((self.on_grid and not only_picks) or _grows(node, source, heavy)):
                return None
            weights, biases = term.weights, term.weights @ source.biases
            terms = tuple(
                Term(t.source, weights * t.weights.T if t.elementwise else weights @ t.matrix())
                for t in source.terms
            )
        else:
            return None
        name = source.name if heavy and all(t.elementwise for t in node.terms) else node.name
        merged = _added_up([*terms, *rest])
        return replace(node, terms=merged, biases=node.biases + biases, name=name)


def _dyadic(terms: Sequence[Term]) -> bool:
    return all((np.frexp(term.weights)[0] * 2**16 % 1 == 0).all() for term in terms)


def _grows(node: FloatSum, source: FloatSum, terms: list[Term]) -> bool:
    """Whether a bottleneck saves so many weights that it is worth its own rounding."""
    fan_in = sum(term.fan_in * term.groups for term in terms)
    return node.size * fan_in > 2 * source.size * (node.size + fan_in) + 1024


def _added_up(terms: Sequence[Term]) -> tuple[Term, ...]:
    """Those that read the same values in the same way, as one."""
    merged: dict[object, Term] = {}
    for term in terms:
        fill = None if term.fill is None else term.fill.tobytes()
        key = term.source, term.window, term.groups, term.weights.shape, fill
        earlier = merged.get(key)
        merged[key] = replace(term, weights=term.weights + earlier.weights) if earlier else term
    return tuple(merged.values())


def _one_activation(node: FloatSum, term: Term, source: FloatSum) -> FloatSum | None:
    """A clip or a rounding and the activation straight after it, as one node."""
    if source.function or not term.elementwise or node.channels != source.channels:
        return None
    scale = term.weights[:, 0]
    if source.rounding:
        unchanged = node.rounding and (scale == 1).all() and not node.biases.any()
        low, high = np.clip([source.low, source.high], node.low, node.high).tolist()
        return replace(source, low=low, high=high, function=node.function) if unchanged else None
    if (scale <= 0).any():
        return None
    ends = np.array([[source.low], [source.high]]) * scale + node.biases
    ends = np.clip(round_reals(ends, node.rounding) if node.rounding else ends, node.low, node.high)
    if (ends != ends[:, :1]).any():
        return None
    low, high = ends[:, 0].tolist()
    activation = {"rounding": node.rounding, "function": node.function}
    return replace(source.scaled(scale, node.biases), low=low, high=high, **activation)
