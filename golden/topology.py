"""How a graph's nodes hang together, whatever numbers they hold."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from neurogate.common.errors import InputError
from neurogate.golden.formats import Codes
from neurogate.golden.nodes import Delay, Multiplied, Node, View, Weighted

MAX_NODES = 2**15
MAX_VALUES = 2**24
"""In all tensors of one sample together."""


class Topology:
    """A checked list of nodes. A producer is the input, or any node but a view or a delay.

    The channels of all producers are numbered through; each value of the input counts as one.
    """

    def __init__(self, input_size: int, nodes: Sequence[Node]) -> None:
        self.nodes, self.sizes = nodes, [input_size, *(node.size for node in nodes)]
        if not 0 < len(nodes) <= MAX_NODES or sum(self.sizes) > MAX_VALUES:
            raise InputError(
                f"a network has from 1 to {MAX_NODES:,} nodes, and up to {MAX_VALUES:,} values "
                "per sample in all of its tensors"
            )
        for tensor, node in enumerate(nodes, 1):
            delayed = isinstance(node, Delay) and 0 <= node.source <= len(nodes)
            if not all(0 <= source < tensor for source in node.sources[delayed:]):
                raise node.error("reads a tensor that does not exist yet")
            sizes = [self.sizes[source] for source in node.sources]
            if min(node.shape, default=0) < 1 or not node.fits(sizes):
                raise node.error(f"does not fit its shape {node.shape} and its sources' {sizes}")
        self.loops = self._find_loops()
        """The tensors of each loop over a sequence."""

    def node(self, tensor: int) -> Node | None:
        return self.nodes[tensor - 1] if tensor else None

    @cached_property
    def delays(self) -> dict[int, Delay]:
        """Those that carry state from sample to sample, by tensor."""
        found = enumerate(self.nodes, 1)
        return {k: node for k, node in found if isinstance(node, Delay) and not node.sequence}

    @cached_property
    def readers(self) -> list[list[int]]:
        """Of each tensor."""
        readers: list[list[int]] = [[] for _ in self.sizes]
        for tensor, node in enumerate(self.nodes, 1):
            for source in dict.fromkeys(node.sources):
                readers[source].append(tensor)
        return readers

    def _find_loops(self) -> list[range]:
        loops: list[range] = []
        for tensor, node in enumerate(self.nodes, 1):
            if isinstance(node, Delay) and node.sequence:
                earlier = loops.pop() if loops and tensor in loops[-1] else range(tensor, tensor)
                loops.append(range(earlier.start, max(earlier.stop, node.source + 1, tensor + 1)))
        for loop in loops:
            body = [self.nodes[tensor - 1] for tensor in loop]
            for node in body:
                if node.shape[:-1] != body[0].shape[:-1] or not _positionwise(node, loop):
                    raise node.error("cannot be part of a loop over a sequence")
        return loops

    @cached_property
    def first_channels(self) -> Codes:
        """The number of each tensor's first channel, and last the count of all."""
        counts = (0 if isinstance(node, View | Delay) else node.channels for node in self.nodes)
        return np.cumsum([0, self.sizes[0], *counts])

    def channels(self, tensor: int) -> slice:
        return slice(*self.first_channels[tensor : tensor + 2].tolist())

    def producers(self, channels: Codes) -> Codes:
        return np.searchsorted(self.first_channels, channels, "right") - 1

    @cached_property
    def origins(self) -> list[Codes]:
        """For each value of each tensor, the producer's channel that it is a copy of."""
        starts = np.cumsum([0, *self.sizes])
        copied, channel = np.arange(starts[-1]), np.full(starts[-1], -1)
        places = np.split(copied.copy(), starts[1:-1])
        channel[places[0]] = places[0]
        for tensor, node in enumerate(self.nodes, 1):
            if isinstance(node, View):
                copied[places[tensor]] = node(*(places[part][None] for part in node.parts))[0]
            elif isinstance(node, Delay):
                copied[places[tensor]] = places[node.source]
            else:
                own = np.arange(node.size) % node.channels
                channel[places[tensor]] = self.first_channels[tensor] + own
        for _ in range(len(copied).bit_length() + 1):  # each round doubles the copies followed
            if (channel[copied] >= 0).all():
                return np.split(channel[copied], starts[1:-1])
            copied = copied[copied]
        raise InputError("the network has a state that only ever copies itself")

    def origin_tensors(self, tensor: int) -> list[int]:
        if not isinstance(self.node(tensor), View | Delay):
            return [tensor]
        return np.unique(self.producers(np.unique(self.origins[tensor]))).tolist()


def expanded(
    nodes: Sequence[Node], expand: Callable[[int, Node, int], Sequence[Node]]
) -> tuple[Node, ...]:
    """Each node gives way to `expand(tensor, node, number)`, whose last one its readers then read.

    The first of them reads by the old numbers and gets the new `number`. The rest read by new ones.
    """
    made: list[Node] = []
    ends = [0]
    for tensor, node in enumerate(nodes, 1):
        made += expand(tensor, node, len(made) + 1)
        ends.append(len(made))
    for first in ends[:-1]:
        made[first] = made[first].rewired(ends.__getitem__)
    return tuple(made)


def _positionwise(node: Node, loop: range) -> bool:
    match node:
        case Weighted():
            return not any(term.window for term in node.terms)
        case Delay():
            return node.sequence and node.source in loop and node.start not in loop
        case _:
            return isinstance(node, Multiplied)
