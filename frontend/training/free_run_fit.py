"""The weights of one plant's model, by Levenberg and Marquardt's method on its free run.

The log is cut into pieces that run side by side. The model is shown the log's own past outputs
every `horizon` steps: at 1 it only predicts, and at longer ones its errors build up.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.float_graph import FloatGraph
from neurogate.frontend.training import differentiable
from neurogate.frontend.training.differentiable import Parameters, jax
from neurogate.frontend.training.plain import Scaling
from neurogate.frontend.training.plant import (
    PAST_INPUTS,
    PAST_OUTPUTS,
    SCALED,
    Structure,
    lagged,
    stretches,
)

_BLOCK_ROWS = 4096
_SHORTEST_PIECE = 256
_FEWEST_PIECES = 4  # a step of one takes nearly as long
_USUAL_WEIGHTS = 128
_PRIOR = 4.0  # the penalty on the squared weights, in mean squared errors
_LEAST_PENALTY = 1e-8  # for each row: large weights that cancel would magnify the rounding
_SETTLED = 2e-4
_COMPILE_QUICKLY = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_parallel_codegen_split_count": 1,
}
"""Each structure that is tried is compiled anew, which would take most of the training's time."""


class Block(NamedTuple):
    """Pieces of one shape, so that all share one compilation: (steps, pieces, values)."""

    past_inputs: NDArray
    """Of the first step alone."""
    past_outputs: NDArray
    inputs: NDArray
    outputs: NDArray
    counted: NDArray
    """0 for the steps that only fill it up."""


@dataclass(frozen=True, eq=False)
class Scalings:
    inputs: Scaling
    outputs: Scaling

    def unit(self, log: Dataset) -> tuple[NDArray, NDArray]:
        assert log.y is not None
        pairs = (log.x, self.inputs), (log.y, self.outputs)
        u, y = ((values - scaling.centre) / scaling.spread for values, scaling in pairs)
        return u, y


def block_shape(log: Dataset, memory: int) -> tuple[int, int]:
    """Pieces that outlast the plant's `memory` several times, and cut a usual stretch evenly."""
    lengths = list(map(len, stretches(log)))
    usual = int(np.median(np.repeat(lengths, lengths)))
    length = math.ceil(usual / math.ceil(usual / np.clip(8 * memory, _SHORTEST_PIECE, _BLOCK_ROWS)))
    pieces = sum(math.ceil(each / length) for each in lengths)
    return length, min(max(_FEWEST_PIECES, _BLOCK_ROWS // length), pieces)


class FreeRunFit:
    """`shape` is a block's steps and pieces. It needs JAX's 64-bit numbers."""

    def __init__(
        self, structure: Structure, scalings: Scalings, shape: tuple[int, int], seed: int
    ) -> None:
        self.structure, self._scalings = structure, scalings
        self.length, self._pieces = shape
        self._rng = np.random.default_rng(seed)
        self._graph = structure.untrained(scalings.inputs, len(scalings.outputs.centre), self._rng)
        sums = self._graph.sums
        self._first = differentiable.parameters_of(sums, {*sums} - {SCALED})
        self.weights = np.concatenate([each.ravel() for each in jax.tree.leaves(self._first)])
        self.history: list[NDArray] = []
        """The weights after each step."""
        self._errors, self._slopes = (
            jax.jit(function, compiler_options=_COMPILE_QUICKLY)
            for function in (self._run, jax.jacfwd(self._run))
        )

    @property
    def network(self) -> FloatGraph:
        return differentiable.trained(self._graph, self._parameters(self.weights))

    def _parameters(self, weights: Any) -> Parameters:
        arrays, tree = jax.tree.flatten(self._first)
        ends = np.cumsum([each.size for each in arrays])
        pairs = zip(arrays, ends, strict=True)
        return tree.unflatten([weights[end - a.size : end].reshape(a.shape) for a, end in pairs])

    def _run(self, weights: Any, block: Block, horizon: Any) -> Any:
        evaluator = differentiable.evaluator(self._graph, self._parameters(weights))
        lines: Any = evaluator.lines

        def step(held: Any, given: Any) -> tuple[Any, Any]:
            shown, logged, inputs = given
            lines[PAST_OUTPUTS].append(jax.numpy.where(shown, logged, held[0]))
            lines[PAST_INPUTS].append(held[1])
            outputs = evaluator.step(inputs)[-1]
            return (lines[PAST_OUTPUTS].pop(), lines[PAST_INPUTS].pop()), outputs

        given = np.arange(self.length) % horizon == 0, block.past_outputs, block.inputs
        outputs = jax.lax.scan(step, (block.past_outputs[0], block.past_inputs), given)[1]
        return ((outputs - block.outputs) * block.counted).ravel()

    def blocks(self, log: Dataset, most_rows: int) -> list[Block]:
        """Of a long log a random part, which is the smaller the more weights there are."""
        structure, (u, y), length = self.structure, self._scalings.unit(log), self.length
        share = min(1.0, _USUAL_WEIGHTS**2 / (len(self.weights) ** 2 * y.shape[1]))
        cuts = [(at, rows.stop) for rows in stretches(log) for at in rows[structure.lags :: length]]
        cuts, count, blocks = self._rng.permutation(cuts), self._pieces, []
        for first in range(0, min(len(cuts), math.ceil(share * most_rows / length)), count):
            starts, stops = np.resize(cuts[first : first + count], (count, 2)).T
            rows = starts + np.arange(length)[:, np.newaxis]
            counted = (rows < stops) & (first + np.arange(count) < len(cuts))
            rows = np.minimum(rows, stops - 1)
            past = structure.past(u, y, starts)[PAST_INPUTS], lagged(y, rows, structure.output_lags)
            blocks.append(Block(*past, log.x[rows] * 1.0, y[rows], counted[..., np.newaxis] * 1.0))
        return blocks

    def _misses(
        self, weights: NDArray, blocks: list[Block], horizon: int
    ) -> tuple[list[NDArray], float]:
        """With the sum of their squares, which is infinite if the model runs away."""
        errors = [np.asarray(self._errors(weights, block, horizon)) for block in blocks]
        with np.errstate(all="ignore"):
            square = float(sum(each @ each for each in errors))
        return errors, square if square < 1e30 else math.inf

    def error(self, blocks: list[Block], weights: NDArray | None = None) -> float:
        """The root of the mean square over whole pieces, at unit size."""
        square = self._misses(self.weights if weights is None else weights, blocks, self.length)[1]
        return math.sqrt(square / _count(blocks)) if blocks else math.inf

    def descend(self, blocks: list[Block], horizon: int, steps: int) -> Iterator[None]:
        """Yields after each step, and ends early where no more is to be gained."""
        damping, eye, count = 1e-3, np.eye(len(self.weights)), _count(blocks)
        errors, square = self._misses(self.weights, blocks, horizon)
        for _ in range(steps):
            penalty = _PRIOR * square / count + _LEAST_PENALTY * count
            normal, downhill = 0 * eye, -penalty * self.weights
            with np.errstate(all="ignore"):
                for block, own in zip(blocks, errors, strict=True):
                    slopes = np.asarray(self._slopes(self.weights, block, horizon))
                    normal, downhill = normal + slopes.T @ slopes, downhill - own @ slopes
            if not (np.isfinite(normal).all() and np.isfinite(downhill).all()):
                return
            before = square + penalty * self.weights @ self.weights
            while True:
                damped = normal + (penalty + damping * np.trace(normal) / len(eye)) * eye
                weights = self.weights + np.linalg.solve(damped, downhill)
                errors, square = self._misses(weights, blocks, horizon)
                if (after := square + penalty * weights @ weights) < before:
                    break
                if (damping := damping * 4) > 1e4:
                    return
            self.weights, damping = weights, max(damping / 6, 1e-14)
            self.history.append(weights)
            yield
            if after > (1 - _SETTLED) * before and damping < 1e-9:
                return


def _count(blocks: list[Block]) -> float:
    return sum(block.counted.sum() * block.outputs.shape[-1] for block in blocks)
