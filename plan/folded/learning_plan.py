"""A learner on the folded engine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neurogate.golden.design import Flag, Outcome, Runner
from neurogate.golden.formats import Codes, Format
from neurogate.golden.graph import Graph
from neurogate.golden.learner import Learner
from neurogate.golden.learning import LearningOutcome, LearningRun
from neurogate.golden.learning_rules import PHASE_BITS, WORD
from neurogate.plan.folded import timing
from neurogate.plan.folded.estimate import estimate
from neurogate.plan.folded.images import chunked, images
from neurogate.plan.folded.learning_geometry import LearningGeometry, SangerGeometry
from neurogate.plan.folded.network_plan import FoldedPlan
from neurogate.plan.folded.stand_ins import sensitive_learner
from neurogate.plan.layout import Field, Layout, Region
from neurogate.plan.memory import ram_cost
from neurogate.plan.target import Resources
from neurogate.plan.trial import Trial

_LANE_LOGIC = Resources(lut=70, ff=130)  # operand choice, the update's adder, write-back
_STEP_LOGIC = Resources(lut=500, ff=600)
_SCALAR_LOGIC = Resources(ff=120)  # the stages around each scalar multiplier
_DEFLATION_LOGIC = Resources(lut=90, ff=260)  # per lane: its residual, and the waits for that


@dataclass(frozen=True, eq=False)
class LearningPlan(FoldedPlan):
    """`cycles_per_sample` is that of learning; `latency_cycles` ends with the answer."""

    recentres = False

    model: Learner  # pyright: ignore[reportIncompatibleVariableOverride]
    geometry: LearningGeometry  # pyright: ignore[reportIncompatibleVariableOverride]

    @property
    def network(self) -> Graph:
        return self.model.network

    @cached_property
    def sample(self) -> Layout:
        inputs = Field("x", WORD, self.model.input.size)
        targets = Field("target", WORD, self.model.target_count)
        return Layout((inputs, targets) if targets.count else (inputs,), WORD.bits)

    @cached_property
    def resources(self) -> Resources:
        geometry, target = self.geometry, self.target
        rams = (ram_cost(shape, target) for shape in geometry.scalar_rams.values())
        extra = sum(rams, _STEP_LOGIC + _LANE_LOGIC * geometry.lanes)
        extra += _SCALAR_LOGIC * geometry.scalar_multipliers
        scalars = target.multipliers(1, WORD.bits, WORD.bits) * geometry.scalar_multipliers
        if isinstance(geometry, SangerGeometry):
            extra += _DEFLATION_LOGIC * geometry.lanes + _SCALAR_LOGIC
            if geometry.residual_ram:
                extra += ram_cost(geometry.residual_ram, target)
            scalars += target.multipliers(geometry.lanes, WORD.bits, WORD.bits)
        return estimate(geometry, target, extra) + scalars

    def unplaced_regions(self) -> list[Region]:
        phases = Field("phases", Format(PHASE_BITS, signed=False), len(self.model.phases))
        return [
            *super().unplaced_regions(),
            Region("rate", (Field("rate", Format(WORD.bits - 1, signed=False)),), rows=1),
            Region("phases", (phases,), rows=1),
        ]

    def contents(self) -> dict[str, Codes]:
        return self._images(self.model)

    def contents_after(self, golden: Runner) -> dict[str, Codes]:
        assert isinstance(golden, LearningRun)
        return self._images(golden.snapshot())

    def trials(self, rng: np.random.Generator, samples: int) -> Iterator[Trial]:
        learner, sample = sensitive_learner(self.model, self.geometry, rng)
        golden, codes, flags = learner.start(), sample[np.newaxis], np.array([Flag.LEARN])
        results = golden.compute(codes, flags).codes
        after = self.contents_after(golden)
        yield Trial("a step of learning", self._images(learner), codes, results, flags, after)
        yield from super().trials(rng, samples - 1)

    def _images(self, learner: Learner) -> dict[str, Codes]:
        geometry, layers = self.geometry, learner.network.layers
        rows = images(learner.network, geometry, recentre=self.recentres)
        mirrors = [chunked(layer.weights.T, geometry.sizing.width) for layer in layers[:0:-1]]
        backward = np.tile([0, learner.weight_fraction], (sum(geometry.sizes[1:-1]), 1))
        return {
            "weights": np.concatenate([rows["weights"], *mirrors]),
            "neurons": np.concatenate([rows["neurons"], backward]),
            "layers": np.concatenate([rows["layers"], [[WORD.low, WORD.high, 0]]]),
            "rate": np.array([[learner.rate]]),
            "phases": np.array([learner.phases]),
        }

    def read_model(self, read: Callable[[str], Codes]) -> Learner:
        """The design as it stands in hardware whose regions `read` gives."""
        chunks, neurons = read("weights"), read("neurons")
        weights, biases = [], []
        for sweep in self.geometry.forward_sweeps():
            rows = chunks[sweep.weight_row :][: sweep.rows * sweep.chunks]
            weights.append(rows.reshape(sweep.rows, -1)[:, : sweep.columns])
            biases.append(neurons[sweep.neuron_row :][: sweep.rows, 0])
        state = {"rate": int(read("rate")[0, 0]), "phases": tuple(read("phases")[0].tolist())}
        return self.model.with_weights(weights, biases, **state)

    @cached_property
    def inference_pass(self) -> timing.Pass:
        return timing.Pass.of(self.geometry, self.geometry.program[: len(self.network.layers)])

    def finish_cycles(self, golden: Outcome) -> Codes:
        assert isinstance(golden, LearningOutcome)
        passes = [self.full_pass if each else self.inference_pass for each in golden.learned]
        return timing.finish_cycles(self.geometry, passes)

    @property
    def rest_cycles(self) -> int:
        return self.full_pass.length - self.full_pass.answered

    def patience(self, codes: Codes) -> int:
        return super().patience(codes) + 2 * self.full_pass.length

    def summary(self) -> dict[str, Any]:
        inferring = timing.cycles_per_sample(self.geometry, self.inference_pass)
        return super().summary() | {"rule": str(self.model.rule), "cycles_per_inference": inferring}
