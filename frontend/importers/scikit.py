"""Fitted scikit-learn networks and linear models, with the steps around them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from neurogate.common.errors import InputError
from neurogate.frontend.data import spelling
from neurogate.frontend.data.table import positional_names
from neurogate.frontend.float_graph import Truth
from neurogate.frontend.importers import scikit_steps
from neurogate.frontend.importers.assemble import assemble
from neurogate.frontend.importers.classifier import (
    Probabilities,
    one_against_the_rest,
    port_of,
    scores_of,
    with_classes,
)
from neurogate.frontend.importers.functions import FUNCTIONS
from neurogate.frontend.importers.layers import dense
from neurogate.frontend.importers.scikit_steps import Feature
from neurogate.frontend.importers.source import Source
from neurogate.frontend.importers.values import Draft, Value, rearranged
from neurogate.golden.design import Column

_ACTIVATIONS = {"relu": "Relu", "logistic": "Sigmoid", "tanh": "Tanh", "exp": "Exp"}
_SIDE_BY_SIDE = ("MultiOutputRegressor", "OneVsRestClassifier")


def read_scikit(estimator: Any, text_columns: Callable[[], Collection[str]] = tuple) -> Source:
    """An MLP or a linear model, alone or in a search, a target transform or a pipeline.

    `text_columns` names those of the data, of which the ones that no step reads are no inputs.
    """
    if not hasattr(estimator, "n_features_in_"):
        raise InputError(f"{type(estimator).__name__} is no fitted estimator; fit it first")
    named = hasattr(estimator, "feature_names_in_")
    names = list(
        estimator.feature_names_in_ if named else positional_names(estimator.n_features_in_)
    )
    uses = list(_first_readers(estimator, names))
    categories = {name: own for name, own in uses if own}
    unread = set(names).difference(name for name, _ in uses)
    left_out = unread & set(text_columns()) if unread else set()
    columns = [
        Column(name, text)
        for name in names
        if name not in left_out
        for text in _spelled(categories.get(name, ()))
    ]
    draft, fills = Draft(len(columns)), {}
    values, places = draft.value(0, (len(columns),)), {}
    for place, column in enumerate(columns):
        places.setdefault(column.name, []).append(place)
    # Any value serves for a column that nothing reads.
    table = [Feature(n, values[places.get(n, [0])], categories.get(n, ())) for n in names]
    result, final = _outputs(estimator, table, fills)
    fills |= {places[name][0]: 0.0 for name in unread - left_out}
    columns = [replace(column, fill=fills.get(k)) for k, column in enumerate(columns)]
    classes = _classes(final)
    graph = assemble(
        draft,
        [scores_of(result)],
        on_grid=False,
        compared=classes is not None,
        outputs=(port_of(result, "y"),),
        columns=tuple(columns) if named or categories or left_out or fills else (),
    )
    method = "predict_proba" if hasattr(final, "classes_") else "predict"
    if classes is not None:
        graph = with_classes(graph, classes)
        method = method if isinstance(result, Probabilities) else "decision_function"
    reference = _Reference(estimator, method, table, graph.labels, graph.output_size)
    return Source(graph, reference, "scikit-learn")


def _spelled(categories: tuple[Any, ...]) -> list[str | None]:
    return spelling.spell(np.array(categories, object)).tolist() if categories else [None]


def _classes(model: Any) -> NDArray | None:
    """Those of a classifier that gives each sample just one."""
    labelling = getattr(getattr(model, "_label_binarizer", None), "y_type_", "")
    several = labelling.startswith("multilabel") or getattr(model, "multilabel_", False)
    return np.asarray(model.classes_) if hasattr(model, "classes_") and not several else None


def _first_readers(step: Any, names: list[str]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Each column that is read, with its categories if that is by an encoder."""
    if hasattr(step, "best_estimator_") or hasattr(step, "regressor_"):
        inner = step.best_estimator_ if hasattr(step, "best_estimator_") else step.regressor_
        yield from _first_readers(inner, names)
    elif hasattr(step, "steps"):
        steps = (each for _, each in scikit_steps.steps_of(step))
        yield from _first_readers(
            next((s for s in steps if not hasattr(s, "statistics_")), None), names
        )
    elif hasattr(step, "transformers_"):
        for _, branch, places in scikit_steps.branches_of(step, len(names)):
            yield from _first_readers(branch, [names[k] for k in places])
    elif type(step).__name__ in scikit_steps.ENCODERS:
        yield from zip(names, map(tuple, step.categories_), strict=True)
    else:
        yield from ((name, ()) for name in names)


def _outputs(
    estimator: Any, table: list[Feature], fills: dict[int, float]
) -> tuple[Value | Probabilities, Any]:
    """Also the model at its end."""
    kind = type(estimator).__name__
    if hasattr(estimator, "best_estimator_"):
        return _outputs(estimator.best_estimator_, table, fills)
    if kind == "RANSACRegressor":
        return _outputs(estimator.estimator_, table, fills)
    if hasattr(estimator, "regressor_"):
        y, final = _outputs(estimator.regressor_, table, fills)
        inverse = estimator.inverse_func, estimator.transformer_.inverse_transform
        assert isinstance(y, Value)
        return scikit_steps.mapped(*inverse, y, "the target's transform"), final
    if hasattr(estimator, "steps"):
        *steps, (_, last) = scikit_steps.steps_of(estimator)
        for name, step in steps:
            table = scikit_steps.transformed(name, step, table, fills)
        return _outputs(last, table, fills)
    if kind in _SIDE_BY_SIDE:
        parts = [_outputs(each, table, fills)[0] for each in estimator.estimators_]
        y = rearranged(np.concatenate, [scores_of(part) for part in parts])
        if not isinstance(parts[0], Probabilities):
            return y, estimator
        several = estimator.multilabel_
        return FUNCTIONS["Sigmoid"](y) if several else one_against_the_rest(y), estimator
    x = scikit_steps.numbers_of(table, kind)
    return (_mlp if hasattr(estimator, "coefs_") else _linear_model)(estimator, x), estimator


def _linear_model(model: Any, x: Value) -> Value | Probabilities:
    kind = type(model).__name__
    if not hasattr(model, "coef_"):
        raise InputError(f"{kind} is no fitted MLPClassifier, MLPRegressor or linear model")
    if hasattr(model, "support_") and len(getattr(model, "classes_", ())) > 2:
        raise InputError(f"{kind} votes among pairs of classes; fit a LinearSVC instead")
    weights = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    x.draft.name = "layer 1"
    y = dense(x - getattr(model, "_x_mean", 0.0), np.atleast_2d(weights).astype(np.float64))
    y = y + np.ravel(model.intercept_)
    if type(getattr(getattr(model, "_base_loss", None), "link", None)).__name__ == "LogLink":
        return FUNCTIONS["Exp"](y)
    if getattr(model, "loss", "") == "log_loss":
        return one_against_the_rest(y)
    return Probabilities(y) if kind.startswith(("LogisticRegression", "LinearDiscriminant")) else y


def _mlp(mlp: Any, x: Value) -> Value | Probabilities:
    for index, (weights, biases) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True), 1):
        x.draft.name, last = f"layer {index}", index == len(mlp.coefs_)
        x = dense(x, weights.T.astype(np.float64)) + biases
        kind = mlp.out_activation_ if last else mlp.activation
        if last and (kind == "softmax" or (kind, x.size) == ("logistic", 1)):
            return Probabilities(x)
        x = x if kind == "identity" else FUNCTIONS[_ACTIVATIONS[kind]](x)
    return x


@dataclass(frozen=True, eq=False)
class _Reference:
    """What the estimator itself gives for a design's inputs."""

    estimator: Any
    method: str
    table: list[Feature]
    labels: tuple[str, ...]
    size: int

    def __call__(self, x: NDArray) -> Truth:
        data = self._data(x)
        try:
            outputs = np.reshape(getattr(self.estimator, self.method)(data), (len(x), -1))
            predicted = spelling.spell(self.estimator.predict(data)) if self.labels else None
        except (ValueError, TypeError) as error:
            raise InputError(f"the estimator itself refuses the data: {error}") from error
        winners = None if predicted is None else spelling.label_indices(predicted, self.labels)
        noise = 8 * float(np.finfo(outputs.dtype).eps)
        return Truth(outputs[:, -self.size :].astype(np.float64), winners, noise)

    def _data(self, x: NDArray) -> Any:
        columns = {}
        for feature in self.table:
            own = x[:, feature.value.atoms].astype(np.float64)
            cells = np.array([*feature.categories, np.nan], object)
            flagged = np.where(own.any(axis=1), own.argmax(axis=1), -1)
            columns[feature.name] = cells[flagged] if feature.categories else own[:, 0]
        if hasattr(self.estimator, "feature_names_in_"):
            import pandas

            return pandas.DataFrame(columns).infer_objects()
        texts = any(isinstance(c, str) for feature in self.table for c in feature.categories)
        return np.array(list(columns.values()), object if texts else np.float64).T
