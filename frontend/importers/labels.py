"""Whether a model is a classifier, and which class each of its outputs stands for."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurogate.common.errors import InputError
from neurogate.frontend.data import spelling
from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.float_graph import FloatGraph

Labels = str | Sequence[object] | None
"""The classes' names in the order of the outputs, perhaps as one text with commas."""
_ROWS_ASKED = 2000
_SURE = 1.5  # standard errors by which the order must beat each swap of two labels


def numbered(graph: FloatGraph) -> tuple[str, ...]:
    return tuple(map(str, range(max(2, graph.output_size))))


def with_labels(graph: FloatGraph, labels: Labels) -> FloatGraph:
    """As the user names them."""
    if labels is None:
        return graph
    values = np.array(
        [part.strip() for part in labels.split(",")] if isinstance(labels, str) else labels
    )
    texts = tuple(spelling.spell(values.ravel()).tolist())
    if len(texts) != len(numbered(graph)) or len(set(texts) - {""}) != len(texts):
        raise InputError(
            f"--labels takes {len(numbered(graph))} different names, in the order of the model's "
            f"outputs; not {', '.join(texts)}"
        )
    return _classifier(
        graph, texts, None if isinstance(labels, str) else spelling.value_type(values)
    )


def with_classes_of(graph: FloatGraph, samples: Dataset, task: str | None) -> FloatGraph:
    """As the model names them, else as the calibration data shows."""
    if task == "regression":
        return replace(graph, labels=())
    own, y, last = graph.labels or numbered(graph), samples.y, graph.sums.get(len(graph.nodes))
    texts = spelling.spell(y.ravel()) if y is not None and y.size == len(y) else np.empty(0, object)
    found = spelling.distinct_labels(texts)
    logistic = graph.output_size == 1 and last is not None and last.activation == "sigmoid"
    if len(graph.outputs) > 1 and task is None:
        return graph
    if found and (spelling.label_indices(np.array(found), own) >= 0).all():
        return _classifier(graph, own, graph.label_type if graph.labels else samples.label_type)
    # Two distinct numbers beside a lone linear output may as well be a regression's targets.
    may_name = graph.output_size > 1 or (y is not None and y.ndim == 1) or (last and last.function)
    if len(found) == len(own) and own == numbered(graph) and may_name:
        graph = _classifier(graph, own, None)
        labels = _supported_order(graph, samples, texts, found)
        logging.getLogger("neurogate").info(f"the classes are taken to be {', '.join(labels)}")
        return _classifier(graph, labels, samples.label_type)
    if graph.labels and found and own == numbered(graph):
        raise InputError(
            f"the model has {len(own)} classes and the calibration data {len(found)}, such as "
            f"'{found[-1]}'; name the model's in the order of its outputs, with --labels"
        )
    if graph.labels or task == "classification" or (logistic and not found):
        return _classifier(graph, own, graph.label_type if graph.labels else None)
    return graph


def _classifier(graph: FloatGraph, labels: tuple[str, ...], label_type: str | None) -> FloatGraph:
    if graph.softmax and len(graph.outputs) > 1:
        raise InputError(
            "the model has several outputs, so it has no one winner for labels to name"
        )
    if not graph.labels and graph.output_size == 1:  # a lone score: the middle of 0..1, or its sign
        last = graph.sums.get(len(graph.nodes))
        unit = last and (last.activation == "sigmoid" or (last.low == 0 and not last.function))
        graph = replace(graph, threshold=0.5 if unit and not graph.softmax else 0.0)
    return replace(graph.as_classifier(labels), label_type=spelling.label_type(labels, label_type))


def _supported_order(
    graph: FloatGraph, samples: Dataset, texts: spelling.Texts, found: tuple[str, ...]
) -> tuple[str, ...]:
    """The order of the labels in which the model is right most often, if the data tells."""
    from scipy.optimize import linear_sum_assignment

    rows = np.flatnonzero(texts != "")
    rows = rows[:_ROWS_ASKED] if graph.has_state else rows[:: -(-len(rows) // _ROWS_ASKED)]
    counts = np.zeros((len(found), len(found)))
    np.add.at(
        counts,
        (graph.winners(graph(samples.x[rows])), spelling.label_indices(texts[rows], found)),
        1,
    )
    order = linear_sum_assignment(counts, maximize=True)[1]
    counts = counts[:, order]
    kept, swapped = counts.diagonal() + counts.diagonal()[:, np.newaxis], counts + counts.T
    unsure = (kept - swapped <= _SURE * np.sqrt(kept + swapped)) & ~np.eye(len(found), dtype=bool)
    if unsure.any():
        first, second = (found[order[k]] for k in np.argwhere(unsure)[0])
        raise InputError(
            f"the calibration data does not show which of the model's outputs is '{first}' and "
            f"which '{second}'; name the classes in the order of the outputs, with --labels"
        )
    return tuple(found[k] for k in order)
