"""What follows a classifier's scores. The host and the engines do it, not the graph."""

from dataclasses import dataclass, replace
from typing import Any

import scipy  # its `special` loads on first use
from numpy.typing import NDArray

from neurogate.frontend.data import spelling
from neurogate.frontend.float_graph import FloatGraph, Function
from neurogate.frontend.importers.values import Operand, Value
from neurogate.golden.design import Port


@dataclass(frozen=True, eq=False)
class Probabilities:
    """The softmax of `scores` along their last axis; of a lone score, the logistic function."""

    scores: Value
    logarithms: bool = False
    grid: tuple[float, float] = (1.0, 0.0)
    """The scale and the zero point that the model has put them on."""
    labels: tuple[Any, ...] = ()
    tensor: str | int = ""
    """The last plain tensor that holds them."""
    shape: tuple[int, ...] | None = None
    """Theirs in the model, if it is not that of the scores."""


@dataclass(frozen=True, eq=False)
class Winner:
    of: Value | Probabilities
    tensor: str | int = ""
    """The tensor that holds what it is picked from."""
    labels: tuple[Any, ...] = ()


def one_against_the_rest(scores: Value) -> Probabilities:
    """The logistic function of each score, scaled so that they add up to 1."""
    if scores.size == 1:
        return Probabilities(scores)
    return Probabilities(scores.apply(Function("log sigmoid", scipy.special.log_expit)))


def scores_of(result: Operand | Probabilities) -> Operand:
    return result.scores if isinstance(result, Probabilities) else result


def port_of(result: Operand | Probabilities, name: str) -> Port:
    shape = scores_of(result).shape
    return Port(name, tuple(shape[shape[:1] == (1,) :]) or (1,), isinstance(result, Probabilities))


def has_one_winner(ports: tuple[Port, ...]) -> bool:
    return len(ports) == 1 and ports[0].softmax and ports[0].size == ports[0].shape[-1]


def with_classes(graph: FloatGraph, classes: NDArray) -> FloatGraph:
    """As a classifier whose labels are the model's own, and keep their type."""
    graph = graph.as_classifier(tuple(spelling.spell(classes).tolist()))
    return replace(graph, label_type=spelling.value_type(classes))
