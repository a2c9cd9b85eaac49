"""Feed-forward networks of dense fixed-point layers."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from neurogate.golden.activations import Activation
from neurogate.golden.design import Answers, Column, Model, Outcome, label_types
from neurogate.golden.errors import InputError
from neurogate.golden.formats import MAX_BITS, MAX_SUM_BITS, Codes, Coding, Format
from neurogate.golden.narrowing import Narrowing, round_shift
from neurogate.golden.sums import exact_dtype, sum_ranges
from neurogate.golden.tables import Table

_BLOCK_VALUES = 2**16  # a block of samples this large stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Layer:
    """`table(narrowing((weights @ x + biases) * gains, shifts))`, a row of weights per neuron.

    The narrowing's limits compute `relu` (low 0), `saturating` and `threshold` (0..1, no shift);
    `bipolar` and the smooth activations add a table. `activation` records which one is meant.
    `gains` is only for grids whose ratios are no powers of two: it costs a multiplier.
    """

    weights: Codes
    biases: Codes
    shifts: Codes
    weight_format: Format
    narrowing: Narrowing
    activation: Activation = field(default_factory=Activation)
    table: Table | None = None
    gains: Codes | None = None
    name: str = ""

    def __post_init__(self) -> None:
        per_neuron = [self.biases, self.shifts, *([] if self.gains is None else [self.gains])]
        if self.weights.ndim != 2 or self.weights.size == 0:
            raise self.error("needs a matrix of weights, a row per neuron")
        if any(array.shape != (self.size,) for array in per_neuron):
            raise self.error("needs one bias, shift and gain per neuron")
        if any(array.dtype != np.int64 for array in (self.weights, *per_neuron)):
            raise self.error("needs int64 codes")
        if self.weight_format.bits > MAX_BITS or not self.weight_format.holds(self.weights):
            raise self.error(f"needs weights within {self.weight_format} and {MAX_BITS} bits")
        if self.shifts.min() < 0 or self.shifts.max() >= MAX_SUM_BITS:
            raise self.error(f"needs shifts from 0 to {MAX_SUM_BITS - 1}")
        if self.gains is not None and not Format(MAX_BITS, signed=False).holds(self.gains):
            raise self.error(f"needs gains of at most {MAX_BITS} unsigned bits")
        if self.table and not self.table.input.holds(np.array(self.narrowed_range)):
            raise self.error("narrows to codes outside its table")

    def error(self, problem: str) -> InputError:
        return InputError(f"layer '{self.name}' {problem}")

    @property
    def size(self) -> int:
        return self.weights.shape[0]

    @property
    def fan_in(self) -> int:
        return self.weights.shape[1]

    @property
    def narrowed_range(self) -> tuple[int, int]:
        return self.narrowing.low, self.narrowing.high

    @property
    def output(self) -> Format:
        return self.table.output if self.table else self.narrowing.format

    @cached_property
    def _largest_row(self) -> int:
        return int(np.abs(self.weights).sum(axis=1).max())

    @cached_property
    def _matrices(self) -> dict[type, np.ndarray]:
        return {}

    @cached_property
    def _limits(self) -> tuple[Codes, ...]:
        """Made once and as arrays, which a single sample takes far sooner."""
        return tuple(map(np.array, self.narrowed_range))

    def sum_bound(self, source: Format) -> int:
        """No sum, with its bias and gain, is larger in magnitude."""
        gain = 1 if self.gains is None else int(self.gains.max())
        largest_bias = max(int(self.biases.max()), -int(self.biases.min()))
        return (self._largest_row * max(source.high, -source.low) + largest_bias) * gain

    def sum_ranges(self, source: Format) -> tuple[Codes, Codes]:
        """Each neuron's least and greatest sum with its bias, before any gain."""
        low, high = sum_ranges(self.weights, source.low, source.high)
        return low + self.biases, high + self.biases

    def sums(self, codes: Codes, source: Format) -> Codes:
        dtype = exact_dtype(self._largest_row * max(source.high, -source.low))
        if dtype not in self._matrices:
            self._matrices[dtype] = self.weights.T.astype(dtype)
        sums = (codes.astype(dtype) @ self._matrices[dtype]).astype(np.int64)
        sums += self.biases
        return sums if self.gains is None else sums * self.gains

    def activate(self, sums: Codes) -> tuple[Codes, int]:
        """The output codes, and the count of clips that are no part of the activation."""
        low, high = self._limits
        rounded = round_shift(sums, self.shifts, self.narrowing.rounding)
        narrowed = np.minimum(np.maximum(rounded, low), high)
        if self.table:
            return self.table(narrowed), 0
        saturated = 0
        if self.activation.kind in ("relu", "linear"):
            saturated += np.count_nonzero(rounded > high)
        if self.activation.kind == "linear":
            saturated += np.count_nonzero(rounded < low)
        return narrowed, int(saturated)


def winner(scores: Codes, threshold: int = 0) -> Codes:
    """The first largest score of each row; a lone score gives 1 if it is above `threshold`."""
    if scores.shape[1] == 1:
        return (scores[:, 0] > threshold).astype(np.int64)
    return scores.argmax(axis=1).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Network(Model):
    """Layers in a row. With `labels` it is a classifier, whose result ends with the winner.

    Two labels on one output are told apart by `threshold`, a code of that output. With `softmax`
    the host turns the scores into probabilities (a lone score, by the logistic function).
    """

    engines: ClassVar[tuple[str, ...]] = ("folded", "unrolled")

    input: Coding
    layers: tuple[Layer, ...]
    output: Coding
    columns: tuple[Column, ...] = ()
    output_names: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    threshold: int = 0
    softmax: bool = False
    label_type: str = "str"
    """What the labels are in Python: str, int, float or bool."""
    input_shape: tuple[int, ...] = ()
    """The axes of one sample, if known; the inputs are its values in row-major order."""
    header: tuple[str, ...] = ()
    """Every column of the table that it was made from, with the target and those left out."""

    def __post_init__(self) -> None:
        if not self.layers:
            raise InputError("a network needs at least one layer")
        size = self.input.size
        for layer, source in zip(self.layers, self.sources, strict=True):
            if layer.fan_in != size:
                raise layer.error(f"takes {layer.fan_in} inputs but is given {size}")
            if source.bits > MAX_BITS:
                raise layer.error(f"is given inputs wider than {MAX_BITS} bits")
            if layer.sum_bound(source) >= 2 ** (MAX_SUM_BITS - 1):
                raise layer.error(f"has sums wider than {MAX_SUM_BITS} bits")
            size = layer.size
        if self.output.size != size or len(self.output_names) not in (0, size):
            raise InputError(f"the network has {size} outputs, but its coding or names do not")
        if len(self.labels) not in (0, max(size, 2)):
            raise InputError(f"{len(self.labels)} labels do not match {size} outputs")
        if self.labels and self.label_type not in label_types(self.labels):
            raise InputError(f"the labels are not of the type '{self.label_type}'")
        if self.input_shape and math.prod(self.input_shape) != self.input.size:
            raise InputError(f"the shape {self.input_shape} is not {self.input.size} inputs")
        if len(self.columns) not in (0, self.input.size):
            raise InputError(f"{len(self.columns)} columns do not match {self.input.size} inputs")

    @cached_property
    def sources(self) -> tuple[Format, ...]:
        """The format of each layer's inputs."""
        return (self.input.format, *(layer.output for layer in self.layers[:-1]))

    @property
    def weight_count(self) -> int:
        return sum(layer.weights.size for layer in self.layers)

    def start(self) -> Self:
        return self

    def compute(self, codes: Codes, flags: Codes | None = None) -> Outcome:
        size = self.output.size
        results = np.empty((len(codes), size + bool(self.labels)), np.int64)
        rows = max(256, _BLOCK_VALUES // max(max(layer.weights.shape) for layer in self.layers))
        saturated = 0
        for start in range(0, len(codes), rows):
            block = codes[start : start + rows]
            for layer, source in zip(self.layers, self.sources, strict=True):
                block, count = layer.activate(layer.sums(block, source))
                saturated += count
            results[start : start + rows, :size] = block
        if self.labels:
            results[:, size] = winner(results[:, :size], self.threshold)
        return Outcome(results, saturated)

    def answers(self, codes: Codes) -> Answers:
        size = self.output.size
        outputs = self.output.decode(codes[:, :size])
        if self.softmax and size == 1:
            outputs = Activation("sigmoid")(outputs)
        elif self.softmax:
            outputs = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            outputs /= outputs.sum(axis=1, keepdims=True)
        labels = np.array(self.labels)[codes[:, size]] if self.labels else None
        return Answers(outputs, self._names, labels, self.label_type)

    @cached_property
    def _names(self) -> tuple[str, ...]:
        size = self.output.size
        if self.softmax and self.labels and not self.output_names:
            return tuple(f"p({label})" for label in self.labels[-size:])
        return self.output_names or tuple(f"y{index}" for index in range(size))

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "name": layer.name or f"layer {index + 1}",
                "inputs": layer.fan_in,
                "neurons": layer.size,
                "activation": str(layer.activation),
                "input_format": str(source),
                "weight_format": str(layer.weight_format),
                "output_format": str(layer.output),
            }
            for index, (layer, source) in enumerate(zip(self.layers, self.sources, strict=True))
        ]

    def probes(self, rng: np.random.Generator, count: int) -> tuple[Codes, Codes]:
        """Among the extremes are inputs that drive first-layer sums to their very bounds."""
        codes, flags = super().probes(rng, count)
        weights, format = self.layers[0].weights, self.input.format
        aimed = codes[2 : count // 8 + 2]
        rows = weights[rng.integers(len(weights), size=len(aimed))]
        signs = rng.choice([-1, 1], (len(aimed), 1))
        aimed[:] = np.where(rows * signs > 0, format.high, format.low)
        return codes, flags
