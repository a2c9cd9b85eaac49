"""Further training with the weights and activations on coarse grids, and weights pruned.

The floating-point network is the teacher: its answers to jittered samples are the targets.
Gradients pass straight through each rounding.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from neurogate.common import progress
from neurogate.frontend.data.jitter import jittered
from neurogate.frontend.float_graph import FloatGraph, FloatSum
from neurogate.frontend.quantise.inputs import InputRanges
from neurogate.frontend.training.descent import Examples, Floats, Mlp, descend, softmax
from neurogate.frontend.training.plain import Scaling, Trained, schedule_for
from neurogate.golden.formats import Coding
from neurogate.golden.rounding import Rounding

_EXAMPLES = 16_000
_PRUNING_SHARE = 0.5
"""Of the steps; the weights go onto their grid after it."""


@dataclass(frozen=True)
class Recipe:
    weight_bits: int
    input_bits: int
    activation_bits: int
    digits: int | None = None
    """The most signed digits in a weight: each costs the unrolled engine an adder."""
    density: float = 1.0
    """The share of weights that are not zero."""

    @cached_property
    def nearest(self) -> Floats:
        """The allowed magnitude for each half unit of a wanted one."""
        allowed = np.arange(2 ** (self.weight_bits - 1))
        if self.digits:
            allowed = allowed[np.bitwise_count(allowed ^ (3 * allowed)) <= self.digits]
        wanted = np.arange(2 * allowed[-1] + 1) / 2 + 0.25
        return allowed[np.searchsorted((allowed[1:] + allowed[:-1]) / 2, wanted)].astype(np.float32)


def _power_of_two(value: float) -> float:
    return 2.0 ** round(math.log2(max(value, 1e-6)))


class _Student(Mlp):
    """Every step is a power of two, so a shift takes each layer's sums to its outputs."""

    def __init__(self, teacher: Mlp, recipe: Recipe) -> None:
        super().__init__(teacher.sizes, teacher.activation)
        self.parameters[:] = teacher.parameters
        self.recipe = recipe
        self.masks = [np.ones_like(weights) for weights in self.weights]
        self.units: list[float] = []
        self.steps: list[float] = []
        self.top = 2**recipe.activation_bits - 1

    def prune(self, density: float, x: Floats) -> None:
        """Keep the weights that move the sums most; thin layers keep a larger share."""
        shares = np.array([a + b for a, b in pairwise(self.sizes)], float)
        sizes = np.array([weights.size for weights in self.weights])
        scales = np.geomspace(1e-3, sizes.max(), 500)
        totals = np.minimum(scales[:, None] * shares, sizes).sum(axis=1)
        counts = np.minimum(np.interp(density * self.weight_count, totals, scales) * shares, sizes)
        for index, inputs in enumerate(self.layer_inputs(x)[:-1]):
            self.weights[index] *= self.masks[index]  # what is pruned stays so
            effect = np.abs(self.weights[index]) * inputs.std(axis=0)[:, None]
            if index + 1 < len(self.weights):
                effect *= np.linalg.norm(self.used_weights(index + 1), axis=1)
            # With its bias, no neuron then needs a deeper adder tree than a typical one.
            most = 2 ** math.ceil(math.log2(1.25 * counts[index] / effect.shape[1] + 1)) - 1
            effect[np.argsort(np.argsort(-effect, axis=0), axis=0) >= most] = 0
            least = np.quantile(effect, 1 - counts[index] / sizes[index])
            self.masks[index][:] = (effect >= least) & (effect > 0)

    def fix_grids(self, x: Floats) -> None:
        largest = [np.abs(w)[m > 0] for w, m in zip(self.weights, self.masks, strict=True)]
        if self.activation.kind == "relu":
            hidden = self.layer_inputs(x)[1:-1]
            self.steps = [_power_of_two(np.quantile(h, 0.999) / self.top) for h in hidden]
        reach = 0.9 if self.recipe.weight_bits < 4 else 0.99 if self.recipe.weight_bits < 7 else 1
        tops = [float(np.quantile(one, reach)) if one.size else 1.0 for one in largest]
        self.units = [_power_of_two(top / self.recipe.nearest[-1]) for top in tops]

    def used_weights(self, index: int) -> Floats:
        weights = self.weights[index] * self.masks[index]
        if not self.units:
            return weights
        halves = (np.abs(weights) * (2 / self.units[index])).astype(np.intp)
        return (
            np.copysign(self.recipe.nearest.take(halves, mode="clip"), weights) * self.units[index]
        )

    def activate(self, index: int, sums: Floats) -> tuple[Floats, NDArray | float]:
        if not self.steps:
            return super().activate(index, sums)
        step = self.steps[index]
        codes = np.floor(sums / step + 0.5)
        return np.clip(codes, 0, self.top) * step, (sums > 0) & (codes <= self.top)


def fit_on_grid(teacher: Trained, recipe: Recipe, *, dropout: float, seed: int) -> FloatGraph:
    rng, x = np.random.default_rng(seed), teacher.data.x
    first = teacher.network().sums[1]
    ends = np.stack([x.min(axis=0), x.max(axis=0)]).astype(np.float64)
    sample = np.vstack([x[:4096], ends]).astype(np.float64)
    coding = InputRanges(sample, first.weights, promised=False).coding(recipe.input_bits)
    examples, scaling = _examples(teacher, coding, rng)

    student = _Student(teacher.mlp, recipe)
    student.weights[0][:] = (first.weights * coding.steps * scaling.spread).T
    student.biases[0][:] = first.sums((scaling.centre * coding.steps + coding.offsets)[np.newaxis])
    schedule = schedule_for(examples, student, dropout)
    schedule = replace(schedule, steps=min(schedule.steps, 4000), batch=128, penalty=1e-5)
    pruned = int(schedule.steps * _PRUNING_SHARE) if recipe.density < 1 else 0
    with progress.task("Training on the grid", schedule.steps) as advance:
        for step in descend(student, examples, schedule, rng):
            if step < pruned and step % 50 == 0:
                left = max(0, 1 - step / (0.8 * pruned)) ** 3
                student.prune(recipe.density + (1 - recipe.density) * left, examples.x[:512])
            if step == pruned:
                student.fix_grids(examples.x[:2048])
            advance(1)
    network = teacher.dressed(_without_idle_neurons(_layers(student, scaling)))
    return replace(network, input_grid=coding, on_grid=True)


def _examples(
    teacher: Trained, coding: Coding, rng: np.random.Generator
) -> tuple[Examples, Scaling]:
    """The examples, and the scaling from input codes to them."""
    given, x = teacher.examples(teacher.data), teacher.data.x
    y = given.y
    if len(x) < _EXAMPLES:
        more = jittered(x, _EXAMPLES - len(x), rng)
        answers = teacher.mlp(teacher.inputs(more))
        x, y = np.vstack([x, more]), np.vstack([y, softmax(answers) if given.classify else answers])
    blocks = [coding.encode(x[at : at + 4096])[0].astype("f") for at in range(0, len(x), 4096)]
    codes = np.concatenate(blocks)
    spread = _power_of_two(2 * math.sqrt(codes[:4096].var(axis=0).mean()))
    scaling = Scaling(codes.mean(axis=0, dtype=np.float64), np.full(coding.size, spread))
    order = rng.permutation(len(x))
    return Examples(scaling(codes), y, given.classify).take(order), scaling


def _layers(student: _Student, scaling: Scaling) -> list[FloatSum]:
    """On codes throughout, with each bias on the grid of its sums."""
    layers, source_step = [], 1 / float(scaling.spread[0])
    for index, unit in enumerate(student.units):
        weights = student.used_weights(index).T.astype(np.float64) * source_step
        biases = student.biases[index] - (0 if index else weights @ scaling.centre)
        biases = np.rint(biases / (unit * source_step)).astype(np.float64) * unit * source_step
        layer = FloatSum.dense(index, weights, biases, f"layer {index + 1}")
        if index < len(student.steps):
            source_step = student.steps[index]
            layer = layer.scaled(1 / source_step)
            layer = replace(layer, low=0.0, high=float(student.top), rounding=Rounding.HALF_UP)
        elif index + 1 < len(student.units):
            source_step, layer = 1.0, layer.activated(student.activation)
        layers.append(layer)
    return layers


def _without_idle_neurons(layers: list[FloatSum]) -> list[FloatSum]:
    """Drop hidden neurons that nothing reads."""
    for index in reversed(range(len(layers) - 1)):
        layer, after = layers[index : index + 2]
        read = np.abs(after.weights).max(axis=0) > 0
        read[0] |= not read.any()
        layers[index] = layer.with_weights(
            layer.weights[read], biases=layer.biases[read], shape=(int(read.sum()),)
        )
        layers[index + 1] = after.with_weights(after.weights[:, read])
    return layers
