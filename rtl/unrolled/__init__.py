"""The engine in which every neuron is its own logic."""

from neurogate.rtl.unrolled.engine import Engine

__all__ = ["Engine"]
