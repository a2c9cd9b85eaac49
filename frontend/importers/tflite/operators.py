"""All of TFLite's operators that import takes, on real numbers."""

import numpy as np

from neurogate.frontend.importers import layers
from neurogate.frontend.importers.classifier import Probabilities, Winner
from neurogate.frontend.importers.functions import FUNCTIONS
from neurogate.frontend.importers.tflite.elementwise import ELEMENTWISE
from neurogate.frontend.importers.tflite.layers import LAYERS, total
from neurogate.frontend.importers.tflite.moves import MOVES
from neurogate.frontend.importers.tflite.operation import Operation, Rule
from neurogate.frontend.importers.tflite.recurrent import RECURRENT
from neurogate.frontend.importers.values import Unsupported, Value


def _softmax(op: Operation, *, logarithms: bool = False) -> Probabilities:
    if op.x.shape[-1] == 1:
        raise Unsupported("must compare at least two scores")
    return Probabilities(op.x * op.option("beta", 1.0), logarithms)


def softmax_values(softmax: Probabilities) -> Value:
    """As nodes of the graph, for a model that computes on with them, as attention does."""
    scores = softmax.scores
    below_best = scores - layers.reduce(scores, [-1], layers.max_pool)
    powers = FUNCTIONS["Exp"](below_best.clip(-np.inf, 0))
    sums = total(powers, [-1]).clip(1, scores.shape[-1])
    return below_best - FUNCTIONS["Log"](sums) if softmax.logarithms else powers / sums


def _arg_max(op: Operation) -> Winner:
    given = op.inputs[0]
    scores = given.scores if isinstance(given, Probabilities) else op.x
    if not 1 < scores.size == scores.shape[op.integers(1)[0]]:
        raise Unsupported("must compare all of a sample's scores, and at least two")
    return Winner(given)


OPERATORS: dict[str, Rule] = {
    **ELEMENTWISE,
    **LAYERS,
    **MOVES,
    **RECURRENT,
    "SOFTMAX": _softmax,
    "LOG_SOFTMAX": lambda op: _softmax(op, logarithms=True),
    "ARG_MAX": _arg_max,
    "SHAPE": lambda op: np.array(op.inputs[0].shape),
    "ZEROS_LIKE": lambda op: np.zeros(op.inputs[0].shape),
    "REDUCE_PROD": lambda op: np.prod(
        op.constant(0), tuple(op.integers(1)), keepdims=bool(op.option("keepDims"))
    ),
}
