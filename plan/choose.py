"""Pick the engine for a design and plan it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import islice

from neurogate.common.errors import DoesNotFit, InputError
from neurogate.golden.design import Model
from neurogate.golden.graph import Graph
from neurogate.plan.plan import Constraints, Plan
from neurogate.plan.target import PORTABLE, Target
from neurogate.plan.unrolled.estimate import rough_cells

ENGINES = ("folded", "unrolled", "hopfield")
"""The link names an engine by its place here, so new ones go at the end."""
SMALL_CELLS = 10_000
"""Up to here an unrolled network builds in a few minutes."""
_SAFE_SHARE = 0.6  # of a chip; the rest covers the error of the rough estimate


def choose_engine(model: Model, target: Target, constraints: Constraints) -> tuple[str, str]:
    """The engine, and why."""
    if constraints.general:
        if (
            constraints.engine not in (None, "folded")
            or constraints.mhz
            or "folded" not in model.engines
        ):
            raise InputError("--general makes a folded engine, for networks and circuits")
        return "folded", "a general engine was asked for"
    if constraints.engine is None and len(model.engines) == 1:
        return model.engines[0], "it is the engine for this kind of design"
    if constraints.engine is None:
        return _folded_or_unrolled(model, target, constraints)
    if constraints.engine not in model.engines:
        raise InputError(
            f"this design cannot run on the engine '{constraints.engine}'; "
            f"use {' or '.join(model.engines)}"
        )
    return constraints.engine, "it was asked for"


def _folded_or_unrolled(model: Model, target: Target, constraints: Constraints) -> tuple[str, str]:
    if constraints.lanes is not None and constraints.mhz is not None:
        raise InputError(
            "lanes are for the folded engine and a clock is for the unrolled one; give only one"
        )
    if constraints.lanes is not None:
        return "folded", "lanes were asked for"
    if constraints.mhz is not None:
        return "unrolled", "a clock was asked for"
    assert isinstance(model, Graph)
    cells = rough_cells(model, target.fabric)
    size = f"unrolled it takes about {round(cells, -2) or cells:,} logic cells"
    if model.has_stated_ranges:
        return "unrolled", f"it is a circuit: {size} and gives a result every clock"
    if target.capacity and cells > _SAFE_SHARE * (target.capacity.lut - target.overhead.lut):
        return "folded", f"{size}, too many to be sure of on the {target.name}"
    if cells > SMALL_CELLS:
        return "folded", f"{size}; folded, it builds far sooner and its weights can be reloaded"
    return "unrolled", f"it is small: {size} and gives a result every clock"


def make_plan(
    model: Model, target: Target = PORTABLE, constraints: Constraints | None = None
) -> Plan:
    """Raises `DoesNotFit`, with what would fit, if no plan fits the target."""
    return explained_plan(model, target, constraints or Constraints())[0]


def explained_plan(model: Model, target: Target, constraints: Constraints) -> tuple[Plan, str]:
    """With the reason for its engine. Where none was asked for, the other may have to serve."""
    engine, reason = choose_engine(model, target, constraints)

    def on(engine: str) -> Plan:
        return import_module(f"neurogate.plan.{engine}").plan(model, target, constraints)

    try:
        return on(engine), reason
    except DoesNotFit as error:
        if constraints != Constraints() or len(model.engines) == 1:
            raise
        if engine == "unrolled":
            return on("folded"), "it is too large to unroll"
        if rough_cells(model, target.fabric) <= (target.capacity.lut if target.capacity else 0):  # pyright: ignore[reportArgumentType]
            with suppress(DoesNotFit):
                return on("unrolled"), "it does not fit the folded engine"
        raise error


def smaller_plan(plan: Plan, constraints: Constraints) -> Plan | None:
    """What to try when `plan` cannot be placed; None if the `constraints` leave no choice."""
    if plan.lanes is None:
        if constraints != Constraints() or "folded" not in plan.model.engines:
            return None
        candidates = [Constraints("folded")]
    elif isinstance(constraints.lanes, int):
        return None
    else:
        most = plan.lanes - max(1, plan.lanes // 4)
        candidates = [
            replace(constraints, engine=plan.engine, lanes=lanes) for lanes in range(most, 0, -1)
        ]

    def fitting() -> Iterator[Plan]:
        for candidate in candidates:
            with suppress(DoesNotFit):
                yield make_plan(plan.model, plan.target, candidate)

    # A lane less can be faster, where it suits the memories. An engine's smallest size recurs.
    nearest = [each for each in islice(fitting(), 3) if each.lanes != plan.lanes]
    return min(reversed(nearest), key=lambda each: each.cycles_per_sample, default=None)
