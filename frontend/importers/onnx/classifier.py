"""The end of a classifier in ONNX: probabilities, the winner and its label."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from neurogate.frontend.float_graph import FloatSum
from neurogate.frontend.importers import reductions
from neurogate.frontend.importers.classifier import Probabilities, Winner
from neurogate.frontend.importers.functions import FUNCTIONS
from neurogate.frontend.importers.onnx import quantised as onnx_quantised
from neurogate.frontend.importers.onnx.operation import Operation, Operator, integer_format
from neurogate.frontend.importers.values import Unsupported, Value

_RESHAPING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Cast", "Transpose")


def _softmax(op: Operation) -> Probabilities | Value:
    x = onnx_quantised.dequantised(op, 0) if op.kind == "QLinearSoftmax" else op.x
    flattens = op.get("opset", op.opset) < 13
    axis = op.get("axis", 1 if flattens else -1) % x.ndim
    width = math.prod(x.shape[axis:]) if flattens else x.shape[axis]
    on_last_axis = width == math.prod(x.shape[axis:])
    if width == 1 or not (on_last_axis or op.kind == "Softmax"):
        raise Unsupported("must compare at least two scores, along a sample's last axis")
    if not on_last_axis:
        return reductions.softmax(x, [axis])
    scores = x.reshape(*x.shape[:axis], width)
    grid = (op.real(3).item(), op.real(4, 0).item()) if op.kind == "QLinearSoftmax" else (1.0, 0.0)
    return Probabilities(scores, op.kind == "LogSoftmax", grid, shape=x.shape)


def with_two_classes(x: Any) -> Any:
    """Probabilities for `1 - p` and `p` of a sigmoid, as scikit-learn gives them; else `x`."""
    pair = isinstance(x, Value) and x.size == 2 and x.atoms.flat[0] == x.atoms.flat[1]
    if not pair or [*x.scale.flat, *x.offset.flat] != [-1, 1, 1, 0]:
        return x
    node = x.draft.nodes[x.draft.owners(x.atoms).flat[0] - 1]
    if not (isinstance(node, FloatSum) and node.size == 1 and node.activation == "sigmoid"):
        return x
    return x if node.rounding else Probabilities(x.draft.add(replace(node, function=None)))


def _arg_max(op: Operation) -> Winner:
    given = op.inputs[0]
    scores = given.scores if isinstance(given, Probabilities) else op.x
    if op.get("select_last_index"):
        raise Unsupported("lets the last of equal scores win, and a design the first")
    lone = isinstance(given, Probabilities) and scores.size == 1
    shape = shape_of(given) if isinstance(given, Probabilities) else scores.shape
    if not lone and (shape[op.get("axis", 0)] != scores.size or scores.size == 1):
        raise Unsupported("must compare all of a sample's scores, and at least two")
    return Winner(with_two_classes(given))


def class_labels(op: Operation) -> tuple[Any, ...]:
    names = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")
    return next((tuple(op.attributes[name]) for name in names if op.get(name)), ())


def _zip_map(op: Operation) -> Any:
    given = with_two_classes(op.inputs[0])
    return replace(given, labels=class_labels(op)) if isinstance(given, Probabilities) else given


def after_scores(op: Operation) -> Any:
    """A node that reads probabilities or a winner. None if the host cannot do it."""
    given = next(each for each in op.inputs if isinstance(each, Probabilities | Winner))
    if isinstance(given, Winner):
        if op.kind in ("Gather", "ArrayFeatureExtractor") and isinstance(op.inputs[0], np.ndarray):
            return replace(given, labels=tuple(op.inputs[0].ravel().tolist()))
        if op.kind in _RESHAPING:
            return given
        raise Unsupported("comes after the winner is picked, where only its label may follow")
    if op.kind in ("ArgMax", "ZipMap"):
        return OPERATORS[op.kind](op)
    if op.kind == "Cast":
        return None if integer_format(op.get("to")) else given
    if op.kind in _RESHAPING:
        places = np.arange(math.prod(shape_of(given))).reshape(shape_of(given))
        (moved,) = op.evaluate([places, *op.inputs[1:]])
        return (
            replace(given, shape=moved.shape) if (moved.ravel() == places.ravel()).all() else None
        )
    if given.logarithms:
        return replace(given, logarithms=False) if op.kind == "Exp" else None
    if op.kind == "Log":
        return replace(given, logarithms=True)
    if op.kind == "QuantizeLinear":
        return replace(given, grid=(op.real(1).item(), op.real(2, 0).item()))
    if op.kind in ("DequantizeLinear", "Quant", "IntQuant"):
        return replace(given, grid=(1.0, 0.0))
    return given if op.kind == "Normalizer" and op.get("norm") == "L1" else None


def shape_of(given: Probabilities) -> tuple[int, ...]:
    if given.shape is not None:
        return given.shape
    return (1, 2) if given.scores.size == 1 else given.scores.shape


def in_the_graph(given: Probabilities) -> Value:
    """For a model that goes on to compute with them."""
    if given.logarithms or given.grid != (1.0, 0.0):
        raise Unsupported("computes with the logarithms or the codes of probabilities")
    if given.scores.size > 1:
        return reductions.softmax(given.scores, [-1]).reshape(shape_of(given))
    second = FUNCTIONS["Sigmoid"](given.scores).reshape(1)
    return second.scaled([-1, 1], [1, 0]).reshape(shape_of(given))


OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(("Softmax", "LogSoftmax", "QLinearSoftmax"), _softmax),
    "ArgMax": _arg_max,
    "ZipMap": _zip_map,
}
