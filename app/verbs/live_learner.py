"""A learner at work, with the same calls on the golden model and on any hardware."""

import numpy as np

from neurogate.boards.chip import Chip
from neurogate.golden.design import Runner
from neurogate.golden.learner import Learner
from neurogate.golden.learning import LearningRun
from neurogate.golden.learning_rules import RATE_FRACTION, rate_code
from neurogate.plan.folded.learning_plan import LearningPlan


class LiveLearner:
    def __init__(self, learner: Learner, runner: Runner) -> None:
        self.runner, self._rate = runner, learner.rate

    @property
    def rate(self) -> float:
        return self._rate / 2**RATE_FRACTION

    @rate.setter
    def rate(self, rate: float) -> None:
        code = rate_code(rate)
        if isinstance(self.runner, LearningRun):
            self.runner.rate = code
        elif isinstance(self.runner, Chip) and code != self._rate:
            self.runner.write("rate", np.array([[code]]))
        self._rate = code

    def snapshot(self) -> Learner:
        """The design with the weights that it has now; hardware is asked for them."""
        if isinstance(self.runner, LearningRun):
            return self.runner.snapshot()
        assert isinstance(self.runner, Chip) and isinstance(self.runner.plan, LearningPlan)
        return self.runner.plan.read_model(self.runner.read)
