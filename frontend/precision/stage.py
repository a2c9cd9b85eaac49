"""A network in the making: what its layers so far give for the calibration samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from neurogate.frontend.floats import FloatLayer
from neurogate.golden.formats import Codes, Coding, Format, Reals
from neurogate.golden.network import Layer

_MAX_FEEDBACK_INPUTS = 2048  # its cost grows with the cube


@dataclass(frozen=True, eq=False)
class Stage:
    input: Coding
    layers: tuple[Layer, ...]
    coding: Coding
    """From `codes` to the outputs of the floating-point layer."""
    codes: Codes

    @classmethod
    def first(cls, input: Coding, x: Reals) -> Self:
        return cls(input, (), input, input.encode(x)[0])

    def then(self, layer: Layer, steps: Reals | float, offsets: Reals | float = 0.0) -> "Stage":
        ones = np.ones(layer.size)
        codes, _ = layer.activate(layer.sums(self.codes, self.coding.format))
        coding = Coding(layer.output, steps * ones, offsets * ones)
        return Stage(self.input, (*self.layers, layer), coding, codes)

    def in_codes(self, layer: FloatLayer) -> tuple[Reals, Reals]:
        """The weights and biases that give the layer's sums from this stage's codes."""
        return layer.weights * self.coding.steps, layer.sums(self.coding.offsets)

    @cached_property
    def mean(self) -> Reals:
        return self.codes.mean(axis=0)

    @cached_property
    def _feedback(self) -> tuple[Codes, Reals]:
        """The inputs by falling variance, and how each can make up for errors in earlier ones."""
        centred = (self.codes - self.mean).astype(np.float32)
        count, size = centred.shape
        moments = (centred.T @ centred).astype(np.float64) / count
        rising = np.argsort(moments.diagonal(), kind="stable")
        # Few samples show correlations that are not there.
        damping = (0.01 + 0.1 * size / count) * moments.diagonal().mean() + 1e-6
        factor = np.linalg.cholesky(moments[np.ix_(rising, rising)] + damping * np.eye(size))
        return rising[::-1], np.ascontiguousarray((factor / factor.diagonal())[::-1, ::-1].T)

    def round_weights(self, weights: Reals, format: Format) -> Codes:
        """Round input by input, letting the weights of correlated inputs absorb each error."""
        if weights.shape[1] > _MAX_FEEDBACK_INPUTS:
            return format.encode(weights)
        order, feedback = self._feedback
        wanted = np.ascontiguousarray(weights.T[order])
        errors, rounded = np.empty_like(wanted), np.empty(weights.shape, np.int64)
        for place, column in enumerate(order):
            codes = np.rint(wanted[place] + feedback[place, :place] @ errors[:place])
            rounded[:, column] = np.minimum(np.maximum(codes, format.low), format.high)
            errors[place] = wanted[place] - rounded[:, column]
        return rounded
