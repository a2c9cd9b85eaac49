"""Every neuron as its own logic: a graph of adders and other small operations, cut into stages."""

from neurogate.plan.unrolled.planner import UnrolledPlan, plan

__all__ = ["UnrolledPlan", "plan"]
