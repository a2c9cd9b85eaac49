"""The sweeps and stages that learning adds to the folded engine.

Layers after the first keep a second, transposed copy of their weights, updated alike. Sending
errors backward is then one more sweep of the same lanes, and needs no accumulator per lane.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from neurogate.golden.learner import Learner
from neurogate.golden.learning_rules import MAX_SHIFT, SHARE_SHIFT, WORD, Rule
from neurogate.golden.rounding import Rounding
from neurogate.plan.folded.geometry import MIN_GAP, SAMPLE, Action, Geometry, Sweep, Vector
from neurogate.plan.folded.structure import structure_of
from neurogate.plan.latency import MULTIPLIER_LATENCY, NARROW_LATENCY
from neurogate.plan.layout import index_bits
from neurogate.plan.memory import RAM_LATENCY, RamShape

SLOPE_LATENCY = 2 + MULTIPLIER_LATENCY
DELTA_LATENCY = MULTIPLIER_LATENCY + NARROW_LATENCY
DITHER_LATENCY = 1 + NARROW_LATENCY
SCALE_LATENCY = MULTIPLIER_LATENCY + DITHER_LATENCY
DIVISION_STEPS = WORD.bits - 1 + SHARE_SHIFT
PRODUCT_OFFSET = RAM_LATENCY + 1 + MULTIPLIER_LATENCY
DEFLATION_LATENCY = 3 + MULTIPLIER_LATENCY


@dataclass(frozen=True, eq=False)
class LearningGeometry(Geometry):
    """`roundings` and `table_of` have one more entry, for the backward sweeps."""

    rule: Rule
    decays: bool
    weight_fraction: int
    activations: tuple[str, ...]

    @staticmethod
    def structure_of(learner: Learner) -> dict[str, Any]:
        plain = structure_of(learner.network)
        return plain | {
            "signed_input": True,
            "roundings": (*plain["roundings"], Rounding.HALF_UP),
            "table_of": (*plain["table_of"], None),
            "rule": learner.rule,
            "decays": (learner.decay and not learner.deflates) or learner.rule == Rule.COMPETITIVE,
            "weight_fraction": learner.weight_fraction,
            "activations": tuple(layer.activation for layer in learner.network.layers),
        }

    @cached_property
    def program(self) -> tuple[Sweep, ...]:
        forward = list(self.forward_sweeps())
        depth, last = len(forward), forward[-1]
        forward[0] = replace(forward[0], gap=self.update_offset + 1)  # until all is written
        forward[-1] = replace(forward[-1], sink=self._steps_of(depth - 1))

        backward, weight_row = [], last.weight_row + last.rows * last.chunks
        for layer in reversed(range(1, depth)):
            earlier, columns = forward[layer - 1], forward[layer].rows
            source = self._steps_of(layer)
            assert source
            sweep = replace(
                earlier,
                layer=depth,
                chunks=self.chunks(columns),
                columns=columns,
                weight_row=weight_row,
                neuron_row=sum(self.sizes[1:]) + earlier.neuron_row,
                source=source,
                sink=self._steps_of(layer - 1),
                gap=self._drained,
                action=Action.BACKWARD,
            )
            backward.append(sweep)
            weight_row += sweep.rows * sweep.chunks

        work = [(Action.DECAY, forward[0])] * self.decays
        work += [(self.growth, sweep) for sweep in forward]
        work += [(Action.MIRROR, sweep) for sweep in backward]
        # The gaps are even, so that reads keep to the cycles that the writes leave free.
        gaps = [self._drained, *[self.update_offset + 1] * self.decays, *[MIN_GAP] * len(work)]
        alike = {"sink": None, "answers": False, "interval": 1 + self.sizing.bulk}
        updates = [
            replace(sweep, action=action, gap=gap, **alike)
            for (action, sweep), gap in zip(work, gaps, strict=False)
        ]
        return (*forward, *backward, *updates)

    @property
    def growth(self) -> Action:
        return Action.GROW

    @property
    def update_offset(self) -> int:
        """When a chunk is written back. It is odd, so in SPRAM writes fall between the reads."""
        return PRODUCT_OFFSET + 2

    @property
    def _drained(self) -> int:
        """A gap after which the last row's step and decay are stored."""
        if self.rule == Rule.COMPETITIVE:
            return max(self.answer_offset, DIVISION_STEPS + DITHER_LATENCY) + 2
        return self.write_offset + SCALE_LATENCY * self.decays + 2

    def inputs_of(self, layer: int) -> Vector:
        """Unlike in inference, all layers' inputs stay until their updates."""
        spans = [self.chunks(max(self.sizes[k : k + 2])) for k in range(1, layer)]
        return Vector(self.chunks(self.sizes[0]) + sum(spans), 0) if layer else SAMPLE

    def _steps_of(self, layer: int) -> Vector | None:
        return replace(self.inputs_of(layer), side=1) if layer else None

    @property
    def fan_in(self) -> int:
        return max(self.sizes if len(self.sizes) > 2 else self.sizes[:1])

    @property
    def shift_bits(self) -> int:
        return index_bits(MAX_SHIFT + 1)

    @property
    def operand_offset(self) -> int:
        return RAM_LATENCY + 1

    @property
    def write_offset(self) -> int:
        """When a row's step is ready."""
        return self.value_offset + SLOPE_LATENCY + DELTA_LATENCY + SCALE_LATENCY

    @property
    def sample_beats(self) -> int:
        return self.sizes[0] + self.sizes[-1] * self.rule.supervised

    @property
    def vector_ram(self) -> RamShape:
        """The lanes crowd the logic already, and LUT RAM's addresses would set the clock."""
        return replace(super().vector_ram, in_blocks=True)

    @property
    def smooth(self) -> bool:
        return bool({"sigmoid", "tanh"} & set(self.activations))

    @property
    def sloped(self) -> bool:
        return self.smooth or "relu" in self.activations

    @property
    def scalar_multipliers(self) -> int:
        if self.rule == Rule.COMPETITIVE:
            return 0
        return 1 + self.sloped + self.smooth + self.decays

    @property
    def scalar_rams(self) -> dict[str, RamShape]:
        """A word per neuron: its step, its output or decay, and two samples' targets."""
        per_neuron = RamShape(sum(self.sizes[1:]), WORD.bits)
        rams = {} if self.rule == Rule.COMPETITIVE else {"steps": per_neuron}
        if rams and (self.decays or len(self.activations) > 1):
            rams["outputs"] = per_neuron
        if self.rule.supervised:
            rams["targets"] = RamShape(2 << index_bits(self.sizes[-1]), WORD.bits)
        return rams


@dataclass(frozen=True, eq=False)
class SangerGeometry(LearningGeometry):
    """One sweep updates. The lanes take each row's share off the sample, and a second multiplier
    in each lane scales what is left by the row's step."""

    residual_bits: int

    @staticmethod
    def structure_of(learner: Learner) -> dict[str, Any]:
        share_bits = 2 * WORD.bits - learner.weight_fraction
        residual_bits = share_bits + index_bits(learner.network.output.size + 1)
        return LearningGeometry.structure_of(learner) | {"residual_bits": residual_bits}

    @property
    def growth(self) -> Action:
        return Action.DEFLATE

    @property
    def update_offset(self) -> int:
        return super().update_offset + DEFLATION_LATENCY

    @property
    def scalar_rams(self) -> dict[str, RamShape]:
        rams = super().scalar_rams
        return rams | {"outputs": rams["steps"]}

    @property
    def residual_wait(self) -> int:
        """Cycles until the next row needs a chunk's residuals."""
        return self.program[-1].chunks * self.program[-1].interval - 1

    @property
    def residual_ram(self) -> RamShape | None:
        """None where registers bridge that wait."""
        if self.residual_wait <= RAM_LATENCY:
            return None
        return RamShape(1 << index_bits(self.residual_wait), self.sizing.width * self.residual_bits)
