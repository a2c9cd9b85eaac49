"""Every network that infers: a graph of integer nodes, with the coding and names of its ends."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from neurogate.common.errors import InputError
from neurogate.golden import layers
from neurogate.golden.activations import Activation
from neurogate.golden.behaviour import behaviour
from neurogate.golden.design import (
    Answers,
    Column,
    Flag,
    Medium,
    Model,
    Outcome,
    Port,
    describe_coding,
    label_types,
)
from neurogate.golden.formats import MAX_BITS, MAX_SUM_BITS, Codes, Coding, Format, Reals
from neurogate.golden.limits import tensor_limits
from neurogate.golden.nodes import Limits, Node, Sum
from neurogate.golden.runner import GraphRunner, has_state, kernels_of
from neurogate.golden.topology import Topology

_LONGEST_SPELL = 48


@dataclass(frozen=True, eq=False, kw_only=True)
class Interface:
    """What a network's inputs and outputs are to its user, in floating point as in integers."""

    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    columns: tuple[Column, ...] = ()
    header: tuple[str, ...] = ()
    """Every column of the table that it was made from, with the target and those left out."""
    output_names: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """A classifier's. Two on one output are told apart by a threshold."""
    label_type: str = "str"
    """What the labels are in Python: str, int, float or bool."""
    signal: Medium = Medium()

    @property
    def interface(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Interface)}

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The axes of one sample, if they are known."""
        return self.inputs[0].shape if len(self.inputs) == 1 else ()

    @cached_property
    def softmax(self) -> bool:
        return any(port.softmax for port in self.outputs)

    def probabilities(self, scores: Reals) -> Reals:
        """The outputs as users get them."""
        if not self.softmax:
            return scores
        parts = np.split(scores, np.cumsum([port.size for port in self.outputs[:-1]], dtype=int), 1)
        for index, port in enumerate(self.outputs):
            if port.softmax:
                parts[index] = _softmax(parts[index].reshape(-1, port.shape[-1]))
        return np.hstack([part.reshape(len(scores), -1) for part in parts])


def _softmax(scores: Reals) -> Reals:
    if scores.shape[1] == 1:
        return Activation("sigmoid")(scores)
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Graph(Interface, Model):
    """The last node gives the result; a classifier's ends with the winner.

    `threshold` is a code of a lone score. Only a described circuit has a `time_step`, in seconds.
    """

    input: Coding
    nodes: tuple[Node, ...]
    output: Coding
    threshold: int = 0
    time_step: float | None = None

    def __post_init__(self) -> None:
        size = self.topology.sizes[-1]
        for node in self.nodes:
            sources = [self.limits[source] for source in node.sources]
            if isinstance(node, Sum) and node.bounds(sources)[1] >= 2 ** (MAX_SUM_BITS - 1):
                raise node.error(f"has sums wider than {MAX_SUM_BITS} bits")
        if self.output.size != size or len(self.output_names) not in (0, size):
            raise InputError(f"the network has {size} outputs, but its coding or names do not")
        if not self.result_format.holds(np.array(self.limits[-1])):
            raise InputError(f"the network's outputs do not lie in {self.output.format}")
        if len(self.labels) not in (0, max(size, 2)):
            raise InputError(f"{len(self.labels)} labels do not match {size} outputs")
        if self.labels and self.label_type not in label_types(self.labels):
            raise InputError(f"the labels are not of the type '{self.label_type}'")
        if len(self.columns) not in (0, self.input.size):
            raise InputError(f"{len(self.columns)} columns do not match {self.input.size} inputs")
        for ports, count in ((self.inputs, self.input.size), (self.outputs, size)):
            if ports and sum(port.size for port in ports) != count:
                raise InputError(f"the shapes {[p.shape for p in ports]} are not {count} values")

    @property
    def kind(self) -> str:
        return "network" if self.time_step is None else "circuit"

    @property
    def has_stated_ranges(self) -> bool:
        return self.time_step is not None

    @property
    def engines(self) -> tuple[str, ...]:
        return "folded", "unrolled"

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.input.size, self.nodes)

    @cached_property
    def limits(self) -> list[Limits]:
        """Of each tensor."""
        return tensor_limits(self.topology, self.input.format)

    @cached_property
    def formats(self) -> list[Format]:
        """Of each tensor."""
        return [self.input.format] + [
            node.output if isinstance(node, Sum) else Format.holding(*limits)
            for node, limits in zip(self.nodes, self.limits[1:], strict=True)
        ]

    @cached_property
    def layers(self) -> tuple[Sum, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Sum))

    @property
    def result_format(self) -> Format:
        return self.formats[-1] if isinstance(self.nodes[-1], Sum) else self.output.format

    @cached_property
    def is_dense_chain(self) -> bool:
        """Dense layers in a row, of up to 16 bits."""
        if self.time_step is not None or not layers.is_chain(self.nodes):
            return False
        weights = (layer.weight_format.bits + layer.terms[0].shift for layer in self.layers)
        return max(*weights, *(format.bits for format in self.layer_inputs)) <= MAX_BITS

    @property
    def layer_inputs(self) -> list[Format]:
        """In a dense chain, the format that each layer reads."""
        return self.formats[:-1]

    @cached_property
    def unshifted(self) -> "Graph":
        """The same dense chain, with each term's shift as low zeros of its weights."""
        if not any(layer.terms[0].shift for layer in self.layers):
            return self
        layers = (replace(layer, terms=(layer.terms[0].unshifted(),)) for layer in self.layers)
        return replace(self, nodes=tuple(layers))

    @property
    def weight_count(self) -> int:
        return sum(term.weights.size for layer in self.layers for term in layer.terms)

    @property
    def has_state(self) -> bool:
        return has_state(self.topology)

    @cached_property
    def _kernels(self) -> list[Any]:
        return kernels_of(self.topology, self.limits)

    def start(self) -> GraphRunner:
        return GraphRunner(self.topology, self._kernels, self.threshold if self.labels else None)

    def compute(self, codes: Codes, flags: Codes | None = None) -> Outcome:
        """A run from the initial state."""
        return self.start().compute(codes, flags)

    def tensors(self, codes: Codes) -> list[Codes]:
        """Every tensor for each sample, each from the initial state."""
        return [tensor.astype(np.int64) for tensor in self.start().step(codes)]

    def answers(self, codes: Codes) -> Answers:
        size = self.output.size
        outputs = self.probabilities(self.output.decode(codes[:, :size]))
        labels = np.array(self.labels)[codes[:, size]] if self.labels else None
        return Answers(outputs, self.result_names, labels, self.label_type)

    @cached_property
    def result_names(self) -> tuple[str, ...]:
        size = self.output.size
        if self.output_names:
            return self.output_names
        if self.softmax and self.labels:
            return tuple(f"p({label})" for label in self.labels[-size:])
        if len(self.outputs) > 1:
            return tuple(name for port in self.outputs for name in indexed(port.name, port.size))
        return tuple(f"y{index}" for index in range(size))

    def describe_ports(self) -> dict[str, list[dict[str, Any]]]:
        return {
            "inputs": describe_coding(
                self.input, self.input.format, self.inputs or (Port("x", (self.input.size,)),)
            ),
            "outputs": describe_coding(
                self.output, self.result_format, self.outputs or (Port("y", (self.output.size,)),)
            ),
        }

    def describe(self) -> list[dict[str, Any]]:
        return layers.describe(self.topology, self.formats, circuit=self.time_step is not None)

    @property
    def has_remarks(self) -> bool:
        return self.time_step is not None and layers.recurrent(self.topology)

    def remarks(self, samples: Codes, results: Codes) -> dict[str, Any]:
        """Whether a recurrent circuit settled or oscillates while its last input was held."""
        if not self.has_remarks:
            return {}
        spans = np.array([format.high - format.low for format in self.formats])
        return behaviour(
            samples, results, spans[self.topology.producers(self.topology.origins[-1])]
        )

    def probes(self, rng: np.random.Generator, count: int) -> tuple[Codes, Codes]:
        """Some extremes drive the first sums to their very bounds. With state, inputs are held
        for a while, so that it moves far, and now and then it is reset."""
        codes, flags = super().probes(rng, count)
        first, format = self.nodes[0], self.input.format
        if self.has_state:
            return _held(codes, format, rng)
        if isinstance(first, Sum) and first.flat and first.sources == (0,) and first.terms[0].dense:
            aimed = codes[2 : count // 8 + 2]
            rows = first.weights[rng.integers(first.size, size=len(aimed))]
            signs = rng.choice([-1, 1], (len(aimed), 1))
            aimed[:] = np.where(rows * signs > 0, format.high, format.low)
        return codes, flags


def _held(codes: Codes, format: Format, rng: np.random.Generator) -> tuple[Codes, Codes]:
    """Spells of inputs that are full or small, and that change at every step or seldom."""
    steps = np.arange(len(codes))[:, np.newaxis]
    spell = steps // int(np.clip(len(codes) // 8, 1, _LONGEST_SPELL))
    pace, shift = (
        rng.choice(choices, spell.max(initial=0) + 1)[spell]
        for choices in ([1, 0.3, 0.1, 0.03], [0, 0, 1, format.bits // 2, format.bits - 1])
    )
    codes = np.where(steps > len(codes) // 4, codes >> shift, codes)
    changes = (rng.random(codes.shape) < pace) | (np.diff(spell, axis=0, prepend=-1) > 0)
    codes = np.take_along_axis(codes, np.maximum.accumulate(steps * changes), axis=0)
    return codes, (rng.random(len(codes)) < 0.1 * pace[:, 0] ** 0.5) * np.int64(Flag.RESET)


def indexed(name: str, size: int) -> list[str]:
    return [name] if size == 1 else [f"{name}[{index}]" for index in range(size)]
