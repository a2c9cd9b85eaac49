"""The Hopfield engine, and the update unit that it is made of."""

from neurogate.rtl.hopfield.engine import Engine
from neurogate.rtl.hopfield.unit import STEP, HopfieldUnit, wants_flip

__all__ = ["STEP", "Engine", "HopfieldUnit", "wants_flip"]
