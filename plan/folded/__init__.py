"""The folded engine's planner: lanes of multiply-accumulate over a weight memory."""

from functools import cache

from neurogate.common.errors import DoesNotFit
from neurogate.golden.graph import Graph
from neurogate.golden.learner import Learner
from neurogate.golden.learning_rules import BIAS, WORD
from neurogate.plan.folded.geometry import Geometry, Sizing
from neurogate.plan.folded.learning_geometry import LearningGeometry, SangerGeometry
from neurogate.plan.folded.learning_plan import LearningPlan
from neurogate.plan.folded.network_plan import FoldedPlan
from neurogate.plan.folded.search import search
from neurogate.plan.folded.structure import bias_bits_needed, narrowest_sizing, structure_of
from neurogate.plan.plan import Constraints
from neurogate.plan.target import Target


def plan(model: Graph | Learner, target: Target, constraints: Constraints) -> FoldedPlan:
    if isinstance(model, Learner):
        return _plan_learner(model, target, constraints)
    network = model.unshifted
    structure = structure_of(network)

    @cache
    def make(sizing: Sizing) -> FoldedPlan:
        return FoldedPlan(model, target, Geometry(sizing, **structure))

    chosen = search(make, narrowest_sizing(network), target, constraints)
    sizing = chosen.geometry.sizing
    if bias_bits_needed(network, sizing.data_bits) > sizing.bias_bits:
        raise DoesNotFit(f"the biases need more than the hardware's {sizing.bias_bits} bits")
    return chosen


def _plan_learner(learner: Learner, target: Target, constraints: Constraints) -> FoldedPlan:
    geometry = SangerGeometry if learner.deflates else LearningGeometry
    structure = geometry.structure_of(learner)

    @cache
    def make(sizing: Sizing) -> FoldedPlan:
        return LearningPlan(learner, target, geometry(sizing, **structure))

    sizing = Sizing(1, 1, WORD.bits, WORD.bits, BIAS.bits, WORD.bits, bulk=False)
    return search(make, sizing, target, constraints, learns=True)
