"""Gathers a graph's affine steps and activations into dense layers."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from neurogate.frontend.floats import FloatLayer, FloatNetwork, round_reals
from neurogate.golden.activations import Activation
from neurogate.golden.errors import InputError
from neurogate.golden.formats import MAX_BITS, Coding, Format, Reals
from neurogate.golden.narrowing import Rounding

MAX_WIDTH = 8192
_NEAREST = (Rounding.HALF_UP, Rounding.HALF_EVEN, Rounding.HALF_AWAY, Rounding.HALF_TOWARD)


@dataclass(frozen=True, eq=False)
class Affine:
    """A tensor that is an affine function of the latest layer's outputs, or of the inputs.

    `probes[0]` is its value where those are all zero, and `probes[1 + i]` where the i-th is one.
    So any affine operator folds in by being run on each probe.
    """

    probes: Reals
    era: int
    """Which outputs it is a function of."""
    name: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.probes.shape[1:]

    @property
    def biases(self) -> Reals:
        return self.probes[0].ravel()

    @property
    def weights(self) -> Reals:
        return (self.probes[1:].reshape(len(self.probes) - 1, -1) - self.biases).T

    @property
    def diagonal(self) -> Reals | None:
        """The scale of each value, if each is one output scaled and in its place."""
        weights = self.weights
        square = weights.shape[0] == weights.shape[1] == np.count_nonzero(weights)
        return weights.diagonal() if square and weights.diagonal().all() else None

    def equals(self, other: "Affine") -> bool:
        """Whatever their shapes."""
        return self.era == other.era and np.array_equal(self.probes.ravel(), other.probes.ravel())

    def scaled(self, scale: Reals | float, offset: Reals | float = 0.0) -> Self:
        return replace(self, probes=self.probes * scale + offset)

    def mirrored(self) -> Self:
        """It and its negative, along a new first axis."""
        return replace(self, probes=np.stack([self.probes, -self.probes], axis=1))

    def difference(self, slope: Reals | float) -> Self:
        """The first half of a mirrored tensor, less `slope` times the second."""
        return replace(self, probes=self.probes[:, 0] - slope * self.probes[:, 1])


class Chain:
    def __init__(self) -> None:
        self.layers: list[FloatLayer] = []
        self.input: Coding | None = None
        self.era = 0

    def outputs(self, shape: tuple[int, ...]) -> Affine:
        """The values that all later tensors must be functions of."""
        size = math.prod(shape)
        if not 0 < size <= MAX_WIDTH:
            raise InputError(f"a layer has {size:,} values; import takes from 1 to {MAX_WIDTH:,}")
        self.era += 1
        return Affine(np.eye(size + 1, size, -1).reshape(size + 1, *shape), self.era)

    def _name(self, tensor: Affine) -> str:
        taken = any(layer.name == tensor.name for layer in self.layers)
        return tensor.name if tensor.name and not taken else f"layer {len(self.layers) + 1}"

    def activate(self, tensor: Affine, activation: Activation) -> Affine:
        name = self._name(tensor)
        self.layers.append(FloatLayer.of(tensor.weights, tensor.biases, activation, name))
        return self.outputs(tensor.shape)

    def leak(self, tensor: Affine, slope: Reals | float) -> Affine:
        """`relu(x) - slope * relu(-x)`, on twice the neurons."""
        return self.limit(tensor.mirrored(), 0, math.inf).difference(slope)

    def sign(self, tensor: Affine) -> Affine:
        """Whole weights may well sum to 0, whose sign of 0 takes twice the neurons."""
        if not _is_whole(tensor.probes):
            return self.activate(tensor, Activation("bipolar"))
        return self.activate(tensor.mirrored(), Activation("threshold")).difference(1)

    def limit(
        self, tensor: Affine, low: float, high: float, rounding: Rounding | None = None
    ) -> Affine:
        """Round, then clip. Straight after another such step or the inputs, it joins them."""
        scale = tensor.diagonal
        if scale is not None and (scale > 0).all():
            join = self._join_layer if self.layers else self._join_input
            if joined := join(tensor, scale, low, high, rounding):
                return joined
        layer = FloatLayer(tensor.weights, tensor.biases, name=self._name(tensor))
        self.layers.append(replace(layer, low=low, high=high, rounding=rounding))
        return self.outputs(tensor.shape)

    def _join_input(
        self, tensor: Affine, scale: Reals, low: float, high: float, rounding: Rounding | None
    ) -> Affine | None:
        if self.input or rounding not in _NEAREST or high - low >= 2**MAX_BITS:
            return None
        format = Format.holding(int(low), int(high))
        self.input = Coding(format, 1 / scale, -tensor.biases / scale)
        self.era += 1
        return replace(tensor, era=self.era)

    def _join_layer(
        self, tensor: Affine, scale: Reals, low: float, high: float, rounding: Rounding | None
    ) -> Affine | None:
        last, offset = self.layers[-1], tensor.biases
        if not last.piecewise:
            return None
        if last.rounding:  # it keeps its own units, in which the new limits must be whole
            whole = _is_whole(scale) and _is_whole(offset)
            ends = np.clip((np.array([[low], [high]]) - offset) / scale, last.low, last.high)
            if (rounding and not whole) or not _is_whole(ends) or (ends != ends[:, :1]).any():
                return None
            low, high = np.rint(ends[:, 0]).tolist()
            self.layers[-1] = replace(last, low=low, high=high)
            self.era += 1
            return replace(tensor, era=self.era)
        ends = np.clip(np.array([[last.low], [last.high]]) * scale + offset, low, high)
        if rounding:
            ends = np.where(np.isfinite(ends), round_reals(ends, rounding), ends)
        if (ends != ends[:, :1]).any():
            return None
        self.layers[-1] = replace(
            last,
            weights=last.weights * scale[:, None],
            biases=last.biases * scale + offset,
            low=float(ends[0, 0]),
            high=float(ends[1, 0]),
            rounding=rounding,
        )
        return self.outputs(tensor.shape)

    def finish(self, tensor: Affine) -> FloatNetwork:
        scale, offset = tensor.diagonal, tensor.biases
        if scale is None or not self.layers:
            self.activate(tensor, Activation())
            scale, offset = 1.0, 0.0
        on_grid = bool(self.input) or any(layer.rounding for layer in self.layers)
        return FloatNetwork(tuple(self.layers), scale, offset, self.input, on_grid)


def _is_whole(values: Reals) -> bool:
    return bool(np.isclose(values, np.rint(values), rtol=0, atol=1e-9).all())
