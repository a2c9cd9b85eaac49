"""The end of a classifier in ONNX: probabilities, the winner and its label."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from neurogate.frontend.float_graph import FloatSum
from neurogate.frontend.importers import onnx_quantised
from neurogate.frontend.importers.classifier import Probabilities, Winner
from neurogate.frontend.importers.onnx_operators import Operation, Operator, linear_model
from neurogate.frontend.importers.values import Unsupported, Value

_RESHAPING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Cast", "Transpose")


def _softmax(op: Operation) -> Probabilities:
    x = onnx_quantised.dequantised(op, 0) if op.kind == "QLinearSoftmax" else op.x
    flattens = op.get("opset", op.opset) < 13
    axis = op.get("axis", 1 if flattens else -1) % x.ndim
    width = math.prod(x.shape[axis:]) if flattens else x.shape[axis]
    if width == 1 or width != math.prod(x.shape[axis:]):
        raise Unsupported("must compare at least two scores, along a sample's last axis")
    scores = x.reshape(*x.shape[:axis], width)
    grid = (op.real(3).item(), op.real(4, 0).item()) if op.kind == "QLinearSoftmax" else (1.0, 0.0)
    return Probabilities(scores, op.kind == "LogSoftmax", grid)


def as_two_classes(x: Value) -> Probabilities | None:
    """Where the values are `1 - p` and `p` of a sigmoid, as scikit-learn gives for two classes."""
    pair = x.size == 2 and x.atoms.flat[0] == x.atoms.flat[1]
    if not pair or [*x.scale.flat, *x.offset.flat] != [-1, 1, 1, 0]:
        return None
    node = x.draft.nodes[x.draft.owners(x.atoms).flat[0] - 1]
    if not (isinstance(node, FloatSum) and node.size == 1 and node.activation == "sigmoid"):
        return None
    return None if node.rounding else Probabilities(x.draft.add(replace(node, function=None)))


def _arg_max(op: Operation) -> Winner:
    given = op.inputs[0]
    scores = given.scores if isinstance(given, Probabilities) else op.x
    if op.get("select_last_index"):
        raise Unsupported("lets the last of equal scores win, and a design the first")
    lone = isinstance(given, Probabilities) and scores.size == 1
    along = op.get("axis", 0) % scores.ndim
    if not lone and (scores.shape[along] != scores.size or scores.size == 1):
        raise Unsupported("must compare all of a sample's scores, and at least two")
    return Winner(given if isinstance(given, Probabilities) else as_two_classes(given) or given)


def _class_labels(op: Operation) -> tuple[Any, ...]:
    names = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")
    return next((tuple(op.attributes[name]) for name in names if op.get(name)), ())


def _linear_classifier(op: Operation) -> list[Any]:
    scores, transform = linear_model(op), op.get("post_transform", "NONE")
    if scores.size == 1:
        raise Unsupported("has one row of coefficients; export it with one for each class")
    result: Value | Probabilities = scores
    if transform == "SOFTMAX":
        result = Probabilities(scores)
    elif transform == "LOGISTIC" and scores.size == 2:
        result = Probabilities(scores[:, 1:])
    elif transform != "NONE":
        raise Unsupported(f"transforms the scores of {scores.size} classes by {transform}")
    return [Winner(result, labels=_class_labels(op)), result]


def _zip_map(op: Operation) -> Any:
    given = op.inputs[0]
    given = as_two_classes(given) or given if isinstance(given, Value) else given
    return replace(given, labels=_class_labels(op)) if isinstance(given, Probabilities) else given


def after_scores(op: Operation) -> Any:
    """A node that reads probabilities or a winner."""
    given = next(each for each in op.inputs if isinstance(each, Probabilities | Winner))
    if isinstance(given, Winner):
        if op.kind in ("Gather", "ArrayFeatureExtractor") and isinstance(op.inputs[0], np.ndarray):
            return replace(given, labels=tuple(op.inputs[0].ravel().tolist()))
        if op.kind in _RESHAPING:
            return given
    elif op.kind in ("ArgMax", "ZipMap"):
        return OPERATORS[op.kind](op)
    elif op.kind in _RESHAPING or (op.kind == "Normalizer" and op.get("norm") == "L1"):
        return given
    elif op.kind == "QuantizeLinear":
        return replace(given, grid=(op.real(1).item(), op.real(2, 0).item()))
    elif op.kind in ("DequantizeLinear", "Quant", "IntQuant"):
        return replace(given, grid=(1.0, 0.0))
    raise Unsupported("comes after the softmax, where only the winner's label may follow")


OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(("Softmax", "LogSoftmax", "QLinearSoftmax"), _softmax),
    "ArgMax": _arg_max,
    "LinearClassifier": _linear_classifier,
    "ZipMap": _zip_map,
}
