"""The plan of the unrolled engine."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np

from neurogate.common import progress
from neurogate.common.errors import DoesNotFit, InputError
from neurogate.golden.design import Outcome
from neurogate.golden.formats import Codes, Format
from neurogate.golden.graph import Graph
from neurogate.plan.layout import Field, Layout
from neurogate.plan.plan import Constraints, Plan
from neurogate.plan.target import Resources, Target
from neurogate.plan.trial import Trial
from neurogate.plan.unrolled import costs, estimate
from neurogate.plan.unrolled.lowering import unroll
from neurogate.plan.unrolled.ops import Add, Op
from neurogate.plan.unrolled.schedule import Schedule, schedule

MAX_CELLS = 250_000
"""The limit where no chip sets one: three times the largest ECP5."""
_ROUGH_MARGIN = 1.4  # a rough estimate this far over the limit needs no closer look
_TRIAL_SAMPLES = 32


@dataclass(frozen=True, eq=False)
class UnrolledPlan(Plan):
    """`mhz` is the clock, before any `slowdown`, that the stages are cut for; 0 means one stage."""

    engine: ClassVar[str] = "unrolled"

    model: Graph  # pyright: ignore[reportIncompatibleVariableOverride]
    target: Target
    mhz: int
    schedule: Schedule
    result_fields: tuple[Field, ...]

    @cached_property
    def sample(self) -> Layout:  # pyright: ignore[reportIncompatibleMethodOverride]
        field = Field("x", self.model.input.format, self.model.input.size)
        return Layout((field,), field.bits)

    @cached_property
    def result(self) -> Layout:  # pyright: ignore[reportIncompatibleMethodOverride]
        return Layout(self.result_fields, sum(field.bits for field in self.result_fields))

    @property
    def skid(self) -> bool:
        """Whether a spare result register stands between back-pressure and the pipeline."""
        return self.mhz > 0

    @property
    def hardware(self) -> Any:
        return [self.model, self.skid, self.schedule.depth, self.schedule.interval]

    @property
    def settings(self) -> tuple[int, ...]:
        return (self.mhz,)

    @cached_property
    def resources(self) -> Resources:  # pyright: ignore[reportIncompatibleMethodOverride]
        return estimate.resources(self.schedule, self.target.fabric, self.result.bits, self.skid)

    @property
    def cycles_per_sample(self) -> float:
        return self.schedule.interval

    @property
    def latency_cycles(self) -> int:
        return self.schedule.depth + 1

    def finish_cycles(self, golden: Outcome) -> Codes:
        return np.arange(len(golden.codes)) * self.schedule.interval + self.latency_cycles

    def trials(self, rng: np.random.Generator, samples: int) -> Iterator[Trial]:
        """The weights are the logic, so the design is its own test. It outlasts any delays."""
        delays = sum(delay.steps for delay in self.model.topology.delays.values())
        return super().trials(rng, min(samples, _TRIAL_SAMPLES + delays))

    def summary(self) -> dict[str, Any]:
        adders = [op for op in self.schedule.stage if isinstance(op, Add) and op.chain]
        return {
            "adders": len(adders),
            "adder_bits": sum(op.chain for op in adders),
            "stages": self.schedule.depth,
            "chained_adders": self.schedule.chained_adders,
            "pipelined_for_mhz": round(self.mhz / self.target.fabric.slowdown),
        }


def plan(model: Graph, target: Target, constraints: Constraints) -> UnrolledPlan:
    if constraints.lanes is not None:
        raise InputError("the unrolled engine has no lanes: every neuron is its own logic")
    limit = MAX_CELLS if target.capacity is None else target.capacity.lut
    mhz = _clock(target, constraints)
    rough = estimate.rough_cells(model, target.fabric, deep=mhz >= costs.DEFAULT_MHZ)
    if rough > limit * _ROUGH_MARGIN:
        raise _too_large(target, f"about {rough:,} logic cells of {limit:,}")
    with progress.task("Unrolling"):
        results, fields = _unroll(model)
        stages = schedule(results, 1000 / mhz - costs.REGISTER_NS if mhz else math.inf)
    found = UnrolledPlan(model, target, mhz, stages, tuple(fields))
    if found.resources.lut > limit:
        raise _too_large(target, f"about {found.resources.lut:,} logic cells of {limit:,}")
    if short := target.shortfall(found.resources):
        raise _too_large(target, "with the link, about " + " and ".join(short))
    return found


@lru_cache(maxsize=1)  # `info` plans one design for every board
def _unroll(model: Graph) -> tuple[list[Op], list[Field]]:
    fields = [Field("y", model.result_format, model.output.size)]
    if model.labels:
        fields.append(Field("winner", Format.holding(0, len(model.labels) - 1)))
    return unroll(model), fields


def _clock(target: Target, constraints: Constraints) -> int:
    if constraints.settings:
        return constraints.settings[0]
    if constraints.mhz is None:
        return round(costs.DEFAULT_MHZ)
    return math.ceil(constraints.mhz * target.fabric.slowdown)


def _too_large(target: Target, need: str) -> DoesNotFit:
    place = "at all" if target.capacity is None else f"on the {target.name}"
    way_out = "Use the folded engine (`--engine folded`), or make it smaller with `train --lean`"
    if target.fabric.joint_cells:
        way_out += ". On this chip a lower `--mhz` saves cells too"
    return DoesNotFit(f"the network is too large to unroll {place}: it needs {need}. {way_out}")
