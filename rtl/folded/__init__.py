"""The folded engine: lanes of multiply-accumulate over a weight memory."""

from typing import Any

from neurogate.plan.folded.learning_plan import LearningPlan
from neurogate.plan.plan import Plan
from neurogate.rtl.folded.inference import InferenceEngine
from neurogate.rtl.folded.learning import LearningEngine


def Engine(plan: Plan, **options: Any) -> InferenceEngine:
    """A design that does not learn gets none of the logic for it."""
    return (LearningEngine if isinstance(plan, LearningPlan) else InferenceEngine)(plan, **options)
