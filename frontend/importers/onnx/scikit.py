"""The operators in which skl2onnx writes scikit-learn's steps and linear models."""

import numpy as np

from neurogate.frontend.importers import functions, layers
from neurogate.frontend.importers.classifier import Probabilities, Winner, one_against_the_rest
from neurogate.frontend.importers.onnx.classifier import class_labels
from neurogate.frontend.importers.onnx.operation import Operation, Operator
from neurogate.frontend.importers.values import Unsupported, Value
from neurogate.golden.rounding import Rounding


def _linear_model(op: Operation) -> Value:
    x = op.x.reshape(-1, op.x.shape[-1])
    weights = np.reshape(op.get("coefficients"), (-1, x.shape[1]))
    return layers.dense(x, weights) + np.array(op.get("intercepts", [0.0]))


def _linear_regressor(op: Operation) -> Value:
    if op.get("post_transform", "NONE") != "NONE":
        raise Unsupported("transforms its result")
    return _linear_model(op)


def _linear_classifier(op: Operation) -> list[Winner | Value | Probabilities]:
    scores, transform = _linear_model(op), op.get("post_transform", "NONE")
    if scores.size == 1:
        raise Unsupported("has one row of coefficients; export it with one for each class")
    result: Value | Probabilities = scores
    if transform == "SOFTMAX":
        result = Probabilities(scores)
    elif transform == "LOGISTIC":  # with more classes, a Normalizer follows
        result = one_against_the_rest(scores[:, 1:] if scores.size == 2 else scores)
    elif transform != "NONE":
        raise Unsupported(f"transforms its scores by {transform}")
    return [Winner(result, labels=class_labels(op)), result]


def _one_hot(op: Operation) -> Value:
    categories = np.array(op.get("cats_int64s"), np.float64)
    return functions.is_zero(op.x.round(Rounding.TOWARD)[..., np.newaxis] - categories)


OPERATORS: dict[str, Operator] = {
    "Scaler": lambda op: (op.x - op.get("offset", 0.0)) * op.get("scale", 1.0),
    "Binarizer": lambda op: (op.x - op.get("threshold", 0.0)).positive(),
    "OneHotEncoder": _one_hot,
    "LinearRegressor": _linear_regressor,
    "LinearClassifier": _linear_classifier,
}
