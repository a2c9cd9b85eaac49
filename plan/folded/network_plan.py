"""A network on the folded engine."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from neurogate.golden.design import Model, Outcome
from neurogate.golden.formats import Codes, Format
from neurogate.golden.graph import Graph
from neurogate.plan.folded import timing
from neurogate.plan.folded.estimate import estimate
from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.folded.images import images
from neurogate.plan.folded.stand_ins import straddling_networks
from neurogate.plan.layout import Field, Layout, Region, place_regions
from neurogate.plan.plan import Plan
from neurogate.plan.target import Resources, Target
from neurogate.plan.trial import Trial

_LANE_TRIALS, _OWN_SAMPLES = 4, 6


@dataclass(frozen=True, eq=False)
class FoldedPlan(Plan):
    engine = "folded"
    recentres: ClassVar[bool] = True
    """Unsigned operands are stored less half their range."""

    model: Model
    target: Target
    geometry: Geometry

    @property
    def network(self) -> Graph:
        assert isinstance(self.model, Graph)
        return self.model.unshifted

    @cached_property
    def sample(self) -> Layout:  # pyright: ignore[reportIncompatibleMethodOverride]
        format = Format(self.geometry.sizing.data_bits, self.geometry.signed_input)
        return Layout((Field("x", format, self.geometry.sample_beats),), format.bits)

    @cached_property
    def result(self) -> Layout:  # pyright: ignore[reportIncompatibleMethodOverride]
        format = Format(self.geometry.sizing.result_bits)
        fields = Field("y", format, self.geometry.sizes[-1]), Field("winner", format)
        return Layout(fields[: 1 + self.geometry.classifies], format.bits)

    @property
    def hardware(self) -> Geometry:
        return self.geometry

    @property
    def settings(self) -> tuple[int, ...]:
        return tuple(map(int, astuple(self.geometry.sizing)))

    @cached_property
    def resources(self) -> Resources:  # pyright: ignore[reportIncompatibleMethodOverride]
        return estimate(self.geometry, self.target)

    @cached_property
    def regions(self) -> tuple[Region, ...]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return place_regions(self.unplaced_regions())

    def unplaced_regions(self) -> list[Region]:
        geometry = self.geometry
        weights = geometry.weight_ram
        return [
            Region("weights", geometry.weight_fields, weights.depth, volatile=weights.bulk),
            Region("neurons", geometry.neuron_fields, geometry.neuron_ram.depth),
            Region("layers", geometry.layer_fields, len(geometry.roundings)),
        ]

    def contents(self) -> dict[str, Codes]:
        return images(self.network, self.geometry)

    def trials(self, rng: np.random.Generator, samples: int) -> Iterator[Trial]:
        geometry, slots = self.geometry, self.geometry.sizing.slots
        for _ in range(np.clip(samples // (3 * slots), 1, _LANE_TRIALS)):
            pair, x = straddling_networks(self.network, geometry, rng, recentre=self.recentres)
            # Samples go to the slots in turn.
            codes = np.tile(np.pad(x, (0, self.sample.count - len(x))), (slots, 1))
            for network in pair:
                contents = images(network, geometry, recentre=self.recentres)
                results = network.compute(codes[:, : len(x)]).codes
                yield Trial("a sum over all lanes", contents, codes, results)
        yield self.own_trial(rng, min(samples // 3, _OWN_SAMPLES))

    @cached_property
    def full_pass(self) -> timing.Pass:
        return timing.Pass.of(self.geometry, self.geometry.program)

    @cached_property
    def cycles_per_sample(self) -> float:  # pyright: ignore[reportIncompatibleMethodOverride]
        return timing.cycles_per_sample(self.geometry, self.full_pass)

    @cached_property
    def latency_cycles(self) -> int:  # pyright: ignore[reportIncompatibleMethodOverride]
        return int(timing.finish_cycles(self.geometry, [self.full_pass])[0])

    def finish_cycles(self, golden: Outcome) -> Codes:
        return timing.finish_cycles(self.geometry, [self.full_pass] * len(golden.codes))

    def summary(self) -> dict[str, Any]:
        sizing = self.geometry.sizing
        return {
            "lanes": self.geometry.lanes,
            "samples_at_once": sizing.slots,
            "multiplier": f"{sizing.weight_bits} x {sizing.data_bits} bits",
            "weight_memory": "SPRAM" if sizing.bulk else "block RAM",
            "macs_per_sample": self.network.weight_count,
        }
