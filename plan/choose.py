"""Pick the engine for a design and plan it."""

from importlib import import_module

from neurogate.golden.design import Model
from neurogate.golden.errors import InputError
from neurogate.plan.plan import Plan, Wishes
from neurogate.plan.target import PORTABLE, Target

ENGINES = ("folded", "unrolled", "hopfield", "learning")
"""The link names an engine by its place here, so new ones go at the end."""


def choose_engine(model: Model, target: Target, wishes: Wishes) -> tuple[str, str]:
    """The engine, and why."""
    if wishes.engine is None:
        return model.engines[0], "it suits this kind of design"
    if wishes.engine not in model.engines:
        raise InputError(
            f"this design cannot run on the engine '{wishes.engine}'; "
            f"use {' or '.join(model.engines)}"
        )
    return wishes.engine, "it was asked for"


def make_plan(model: Model, target: Target = PORTABLE, wishes: Wishes | None = None) -> Plan:
    """Raises `DoesNotFit`, with what would fit, if no plan fits the target."""
    wishes = wishes or Wishes()
    engine, _ = choose_engine(model, target, wishes)
    return import_module(f"neurogate.plan.{engine}").plan(model, target, wishes)
