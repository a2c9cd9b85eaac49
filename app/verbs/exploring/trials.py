"""One trial makes a design, and plans it on each engine and lane count that fits the board."""

import logging
import operator
from collections.abc import Iterator
from dataclasses import dataclass

from numpy.typing import NDArray

from neurogate.common.errors import CheckFailed, DoesNotFit
from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.float_graph import FloatGraph
from neurogate.frontend.quantise.calibration import Calibration, Goal
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Constraints
from neurogate.plan.target import Target
from neurogate.verbs.design import Design
from neurogate.verbs.import_model import to_design
from neurogate.verbs.train import train

_LANES = (1, 2, 4, 8, 16, 32, 64, 128, "max")


@dataclass(frozen=True, eq=False)
class Study:
    """All that a worker needs, since it may share no files with the user."""

    target: Target
    samples: Dataset
    test: Dataset | None = None
    network: tuple[FloatGraph, NDArray, Goal] | None = None
    """A model, its checked rows and their answers; with none, each trial trains its own."""
    activation: str = "relu"
    seed: int = 0


@dataclass(frozen=True)
class Trial:
    hidden: tuple[int, ...] = ()
    bits: int | None = None
    lean: bool = False

    @property
    def name(self) -> str:
        size = f"hidden{'x'.join(map(str, self.hidden))}-" if self.hidden else ""
        return size + ("lean" if self.lean else f"{self.bits}bit" if self.bits else "auto")


@dataclass(frozen=True)
class Choice:
    """A design on some hardware. Resources are estimates, and include the link."""

    design: str
    engine: str
    lanes: int | str | None
    measure: str
    quality: float
    cycles_per_sample: float
    latency_cycles: int
    lut: int
    dsp: int
    bram: int

    @property
    def costs(self) -> tuple[float, ...]:
        return -self.quality, self.cycles_per_sample, self.lut


def unbeaten(choices: list[Choice]) -> list[Choice]:
    """Those for which no other is as good in every cost; of equals, the first."""
    best: list[Choice] = []
    for choice in sorted(choices, key=lambda choice: choice.costs):
        if not any(all(map(operator.le, other.costs, choice.costs)) for other in best):
            best.append(choice)
    return best


Result = tuple[Trial, Design | None, list[Choice]]


def run_trial(study: Study, trial: Trial) -> Result:
    """No design if no formats meet the tolerance."""
    log = logging.getLogger("neurogate")
    # Most narrow trials miss the tolerance, and the table shows by how much.
    was_disabled, log.disabled = log.disabled, True
    try:
        design = _make(study, trial)
    except CheckFailed:
        return trial, None, []
    finally:
        log.disabled = was_disabled
    return trial, design, list(_choices(design, trial.name, study.target))


def _make(study: Study, trial: Trial) -> Design:
    if study.network:
        return to_design(
            Calibration(*study.network, survey=study.samples.x), study.samples, trial.bits
        )
    return train(
        study.samples,
        hidden=trial.hidden,
        activation=study.activation,
        bits=trial.bits,
        test=study.test,
        lean=trial.lean,
        seed=study.seed,
    )


def _choices(design: Design, name: str, target: Target) -> Iterator[Choice]:
    known = design.report | {"1 - error": 1 - design.report["error"]}
    measure = next(key for key in ("r2", "accuracy", "agreement", "1 - error") if key in known)
    seen = set()
    folded = [Constraints("folded", lanes) for lanes in _LANES]
    for constraints in (*folded, Constraints("unrolled")):
        try:
            plan = make_plan(design.model, target, constraints)
        except DoesNotFit:
            continue
        need = plan.resources + target.overhead
        if (cost := (plan.cycles_per_sample, need)) not in seen:
            seen.add(cost)
            yield Choice(
                design=name,
                engine=plan.engine,
                lanes=constraints.lanes,
                measure=measure,
                quality=known[measure],
                cycles_per_sample=plan.cycles_per_sample,
                latency_cycles=plan.latency_cycles,
                lut=need.lut,
                dsp=need.dsp,
                bram=need.bram,
            )
