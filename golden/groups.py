"""A circuit's layers in integers, and the nodes that they are made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from neurogate.common.errors import InputError
from neurogate.golden.activations import Activation
from neurogate.golden.design import Column, Port
from neurogate.golden.formats import Codes, Coding, Format
from neurogate.golden.graph import Graph, indexed
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import Chance, Delay, Node, Product, Sum, Term, View
from neurogate.golden.tables import Table

DYNAMICS = ("none", "integrator", "lag", "delay")


@dataclass(frozen=True)
class Dynamics:
    """What a group's `keep` and `delay` stand for; `time` is in seconds."""

    kind: str = "none"
    time: float = 0.0

    def __str__(self) -> str:
        return f"{self.kind} ({self.time:g} s)" if self.time else self.kind


@dataclass(frozen=True)
class ProductTerm:
    """Signals multiplied in turn; each multiplication is rounded half up by its shift."""

    factors: tuple[int, ...]
    shifts: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Group:
    """A layer of whole neurons. Its terms are the signals it `reads`, and then its `products`.

    Each step: `x = state(weights @ terms + biases + keep * x, shift)`, which then waits `delay`
    steps, and `y = table(narrowing(gain * x, output_shift))`. With `seeds`, `y` is a chance out of
    `2**chance_bits` and the neuron gives 1 or 0, by a random sequence of its own. In the user's
    units, an output is `y` times its format's scale, plus `offset`.
    """

    name: str
    reads: tuple[int, ...]
    weights: Codes
    biases: Codes
    shift: int
    state: Narrowing
    narrowing: Narrowing
    output_shift: int = 0
    gain: int = 1
    keep: int = 0
    delay: int = 0
    products: tuple[ProductTerm, ...] = ()
    table: Table | None = None
    seeds: Codes | None = None
    dynamics: Dynamics = field(default_factory=Dynamics)
    activation: Activation = field(default_factory=Activation)
    offset: float = 0.0

    @property
    def size(self) -> int:
        return len(self.biases)

    @property
    def output(self) -> Format:
        if self.seeds is not None:
            return Format(1, signed=False)
        return self.table.output if self.table else self.narrowing.format


def circuit_graph(
    input: Coding,
    groups: Sequence[Group],
    outputs: Sequence[int],
    step: float,
    columns: tuple[Column, ...],
) -> tuple[Graph, list[tuple[int, int]]]:
    """Groups update in order. Also gives the tensors of each group's state and outputs.

    Signals are numbered: the inputs, then each group's outputs. A group sees this step's outputs
    of earlier groups, and the last step's (zeros at first) of itself and of later ones.
    """
    wiring = _Wiring([input.size, *(group.size for group in groups)])
    tensors = [wiring.add_group(group) for group in groups]
    for owner, delay in wiring.last_step.items():
        wiring.close(delay, wiring.outputs[owner])
    chosen = [groups[index] for index in outputs]
    parts, sizes = tuple(tensors[index][1] for index in outputs), [group.size for group in chosen]
    if parts != (len(wiring.nodes),):
        wiring.add(View(shape=(sum(sizes),), parts=parts, index=np.arange(sum(sizes))))
    formats = [group.output for group in chosen]
    widest = Format.holding(min(f.low for f in formats), max(f.high for f in formats))
    steps, offsets = np.array([(g.output.scale, g.offset) for g in chosen], np.float64).T
    graph = Graph(
        input,
        tuple(wiring.nodes),
        Coding(widest, np.repeat(steps, sizes), np.repeat(offsets, sizes)),
        time_step=step,
        columns=columns,
        outputs=tuple(Port(group.name, (group.size,)) for group in chosen),
        output_names=tuple(name for group in chosen for name in indexed(group.name, group.size)),
    )
    return graph, tensors


class _Wiring:
    """The input is owner 0 of signals, and each group one more."""

    def __init__(self, sizes: list[int]) -> None:
        self.sizes, self.starts = sizes, np.cumsum([0, *sizes])
        self.nodes: list[Node] = []
        self.outputs = [0]
        self.last_step: dict[int, int] = {}

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes)

    def delay(self, size: int, source: int = 0, steps: int = 1, name: str = "") -> int:
        initial = np.zeros(size, np.int64)
        return self.add(
            Delay(shape=(size,), source=source, initial=initial, steps=steps, name=name)
        )

    def close(self, delay: int, source: int) -> None:
        self.nodes[delay - 1] = replace(self.nodes[delay - 1], source=source)

    def owner(self, signal: int) -> int:
        if not 0 <= signal < self.starts[-1]:
            raise InputError("a layer reads a signal that does not exist")
        return int(np.searchsorted(self.starts, signal, "right")) - 1

    def tensor(self, owner: int) -> int:
        if owner >= len(self.outputs) and owner not in self.last_step:
            self.last_step[owner] = self.delay(self.sizes[owner])
        return self.outputs[owner] if owner < len(self.outputs) else self.last_step[owner]

    def add_group(self, group: Group) -> tuple[int, int]:
        size, name, ones = group.size, group.name, np.ones(group.size, np.int64)
        terms = [*self._plain_terms(group), *self._product_terms(group)]
        if group.keep:
            terms.append(Term(self.delay(size, name=name), group.keep * ones[:, None], groups=size))
        passes_on = (group.gain, group.output_shift, group.narrowing) == (1, 0, group.state)
        passes_on = passes_on and not (group.table or group.delay)
        shared: dict[str, Any] = {
            "shape": (size,),
            "name": name,
            "activation": str(group.activation),
        }
        state = output = self.add(
            Sum(
                terms=tuple(terms),
                biases=group.biases,
                shifts=group.shift * ones,
                narrowing=group.state,
                saturates=(True, True),
                dynamics=str(group.dynamics),
                **shared | ({} if passes_on else {"activation": "linear"}),
            )
        )
        if group.keep:
            self.close(terms[-1].source, state)
        if not passes_on:
            source = self.delay(size, state, group.delay, name) if group.delay else state
            term = Term(source, group.gain * ones[:, None], groups=size)
            fields = {"narrowing": group.narrowing, "table": group.table} | shared
            output = self.add(
                Sum(terms=(term,), biases=0 * ones, shifts=group.output_shift * ones, **fields)
            )
        if group.seeds is not None and group.table:
            bits = group.table.output.bits - 1
            output = self.add(
                Chance(shape=(size,), name=name, source=output, seeds=group.seeds, bits=bits)
            )
        self.outputs.append(output)
        return state, output

    def _plain_terms(self, group: Group) -> list[Term]:
        weights: dict[int, Codes] = {}
        for signal, column in zip(group.reads, group.weights.T, strict=False):
            if (owner := self.owner(signal)) not in weights:
                weights[owner] = np.zeros((group.size, self.sizes[owner]), np.int64)
            weights[owner][:, signal - self.starts[owner]] += column
        return [Term(self.tensor(owner), own) for owner, own in weights.items()]

    def _product_terms(self, group: Group) -> list[Term]:
        """Products of the same layers that follow each other are one node."""
        terms, numbered = [], enumerate(group.products, len(group.reads))
        for (owners, shifts), run in groupby(
            numbered, lambda each: (tuple(map(self.owner, each[1].factors)), each[1].shifts)
        ):
            columns, products = zip(*run, strict=True)
            signals = np.array([product.factors for product in products])
            shape = (len(columns),)
            value, *factors = (
                self.add(
                    View(shape=shape, parts=(self.tensor(owner),), index=own - self.starts[owner])
                )
                for owner, own in zip(owners, signals.T, strict=True)
            )
            for factor, shift in zip(factors, shifts, strict=True):
                rounding = {
                    "shifts": np.full(shape, shift),
                    "zero_points": np.zeros((2, *shape), np.int64),
                }
                value = self.add(
                    Product(shape=shape, name=group.name, factors=(value, factor), **rounding)
                )
            terms.append(Term(value, group.weights[:, list(columns)]))
        return terms
