"""The least and the greatest code that each tensor of a graph can hold."""

from neurogate.golden.formats import Format
from neurogate.golden.nodes import Chance, Delay, Limits, Node, Product, Sum, View
from neurogate.golden.topology import Topology


def tensor_limits(topology: Topology, input: Format) -> list[Limits]:
    known: dict[int, Limits] = {0: (input.low, input.high)}
    for tensor, node in enumerate(topology.nodes, 1):
        if isinstance(node, Sum | Chance):
            known[tensor] = node.limits if isinstance(node, Sum) else (0, 1)
    for tensor, node in enumerate(topology.nodes, 1):
        if tensor in known:
            continue
        sources, initial = (
            _held(topology, tensor) if isinstance(node, Delay) else (node.sources, [])
        )
        if not known.keys() >= set(sources):
            raise node.error("feeds a product or a maximum back with no sum to bound it")
        ends = [known[source] for source in sources]
        ends = [node.limits(*ends)] if isinstance(node, Product) else [*ends, *initial]
        known[tensor] = min(low for low, _ in ends), max(high for _, high in ends)
    return [known[tensor] for tensor in range(len(known))]


def _held(topology: Topology, delay: int) -> tuple[list[int], list[Limits]]:
    """The producers whose values a delay may come to hold, and the initial values likewise."""
    seen: dict[int, Node | None] = {}
    waiting = [delay]
    while waiting:
        if (tensor := waiting.pop()) not in seen:
            node = seen[tensor] = topology.node(tensor)
            waiting += node.sources if isinstance(node, View | Delay) else ()
    initial = (node.initial for node in seen.values() if isinstance(node, Delay))
    producers = [tensor for tensor, node in seen.items() if not isinstance(node, View | Delay)]
    return producers, [(int(each.min()), int(each.max())) for each in initial]
