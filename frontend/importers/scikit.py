"""Fitted scikit-learn networks and linear models, with the steps around them."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from neurogate.common.errors import InputError
from neurogate.frontend.data import spelling
from neurogate.frontend.data.table import positional_names
from neurogate.frontend.float_graph import Truth
from neurogate.frontend.importers.assemble import assemble
from neurogate.frontend.importers.classifier import Probabilities, port_of, scores_of
from neurogate.frontend.importers.functions import FUNCTIONS
from neurogate.frontend.importers.layers import dense
from neurogate.frontend.importers.source import Source
from neurogate.frontend.importers.values import Draft, Value, rearranged
from neurogate.golden.design import Column
from neurogate.golden.formats import Reals

_ACTIVATIONS = {"relu": "Relu", "logistic": "Sigmoid", "tanh": "Tanh", "exp": "Exp"}
_FAR = 2.0**40  # a step so long that no offset, such as that of a time stamp, blurs its slope


@dataclass(frozen=True, eq=False)
class _Feature:
    """A column of the table on its way through the steps. Only an encoder can take text."""

    name: str
    value: Value
    """Its number, or with `categories` a flag for each."""
    categories: tuple[Any, ...] = ()


def read_scikit(estimator: Any) -> Source:
    """An MLP or a linear model, alone or in a search, a target transform or a pipeline."""
    if not hasattr(estimator, "n_features_in_"):
        raise InputError(f"{type(estimator).__name__} is no fitted estimator; fit it first")
    named = hasattr(estimator, "feature_names_in_")
    names = list(
        estimator.feature_names_in_ if named else positional_names(estimator.n_features_in_)
    )
    encoded = {k: tuple(own) for k, own in _encoded(estimator, list(range(len(names))))}
    columns, places = [], []
    for place, name in enumerate(names):
        own = spelling.spell(np.array(encoded[place])).tolist() if place in encoded else [None]
        columns += [Column(name, category) for category in own]
        places += [place] * len(own)
    reader = _Reader(Draft(len(columns)))
    values = reader.draft.value(0, (len(columns),))
    ends = np.searchsorted(places, range(len(names) + 1)).tolist()
    table = [
        _Feature(name, values[ends[k] : ends[k + 1]], encoded.get(k, ()))
        for k, name in enumerate(names)
    ]
    result, final = reader.estimator(estimator, table)
    columns = [replace(column, fill=reader.fills.get(k)) for k, column in enumerate(columns)]
    classes = _classes(final)
    graph = assemble(
        reader.draft,
        [scores_of(result)],
        on_grid=False,
        compared=classes is not None,
        outputs=(port_of(result, "y"),),
        columns=tuple(columns) if named or encoded or reader.fills else (),
    )
    method = "predict_proba" if hasattr(final, "classes_") else "predict"
    if classes is not None:
        graph = graph.as_classifier(tuple(spelling.spell(classes).tolist()))
        graph = replace(graph, label_type=spelling.value_type(classes))
        method = method if isinstance(result, Probabilities) else "decision_function"
    run = partial(_truth, estimator, method, table, named, graph.labels, graph.output_size)
    return Source(graph, run, "scikit-learn")


def _classes(model: Any) -> NDArray | None:
    """Those of a classifier that gives each sample just one."""
    labelling = getattr(getattr(model, "_label_binarizer", None), "y_type_", "")
    single = hasattr(model, "classes_") and not labelling.startswith("multilabel")
    return np.asarray(model.classes_) if single else None


def _truth(
    estimator: Any,
    method: str,
    table: list[_Feature],
    named: bool,
    labels: tuple[str, ...],
    size: int,
    x: NDArray,
) -> Truth:
    columns = {}
    for feature in table:
        own = x[:, feature.value.atoms].astype(np.float64)
        columns[feature.name] = (
            np.array(feature.categories)[own.argmax(axis=1)] if feature.categories else own[:, 0]
        )
    if named:
        import pandas

        data = pandas.DataFrame(columns)
    else:
        mixed = any(feature.categories for feature in table)
        data = np.array(list(columns.values()), object if mixed else np.float64).T
    outputs = np.reshape(getattr(estimator, method)(data), (len(x), -1))[:, -size:]
    winners = (
        spelling.label_indices(spelling.spell(estimator.predict(data)), labels) if labels else None
    )
    return Truth(outputs.astype(np.float64), winners, 8 * float(np.finfo(outputs.dtype).eps))


def _inner(estimator: Any) -> Any:
    return getattr(estimator, "best_estimator_", None) or getattr(estimator, "regressor_", None)


def _steps(pipeline: Any) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if step not in (None, "passthrough")]


def _branches(transformer: Any) -> Iterator[tuple[str, Any, list[int]]]:
    """Those of a `ColumnTransformer`, each with the places of its columns."""
    for name, step, _ in transformer.transformers_:
        places = list(transformer._transformer_to_input_indices[name])
        if step != "drop" and places:
            yield name, step, places


def _encoded(step: Any, places: list[int]) -> Iterator[tuple[int, NDArray]]:
    """The columns that a one-hot encoder reads, after no step but an imputer."""
    if _inner(step) is not None:
        yield from _encoded(_inner(step), places)
    elif hasattr(step, "steps"):
        first = next((s for _, s in _steps(step) if not hasattr(s, "statistics_")), None)
        yield from _encoded(first, places)
    elif hasattr(step, "transformers_"):
        for _, branch, own in _branches(step):
            yield from _encoded(branch, [places[k] for k in own])
    elif type(step).__name__ == "OneHotEncoder":
        yield from zip(places, step.categories_, strict=True)


class _Reader:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.fills: dict[int, float] = {}
        """What an imputer puts for an input that is NaN."""

    def estimator(self, estimator: Any, table: list[_Feature]) -> tuple[Value | Probabilities, Any]:
        """Its outputs, and the model at its end."""
        if hasattr(estimator, "best_estimator_"):
            return self.estimator(estimator.best_estimator_, table)
        if hasattr(estimator, "regressor_"):
            y, final = self.estimator(estimator.regressor_, table)
            assert isinstance(y, Value)
            return _affine(
                estimator.transformer_.inverse_transform, y, "the target's transform"
            ), final
        if hasattr(estimator, "steps"):
            *steps, (_, last) = _steps(estimator)
            for name, step in steps:
                table = self.step(name, step, table)
            return self.estimator(last, table)
        return self._model(estimator, _numbers(table, type(estimator).__name__)), estimator

    def _model(self, model: Any, x: Value) -> Value | Probabilities:
        if hasattr(model, "coefs_"):
            return self._mlp(model, x)
        try:
            weights = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
        except AttributeError:
            raise InputError(
                f"{type(model).__name__} is no fitted MLPClassifier, MLPRegressor or linear model"
            ) from None
        self.draft.name = "layer 1"
        y = dense(x - getattr(model, "_x_mean", 0.0), np.atleast_2d(weights).astype(np.float64))
        y = y + np.ravel(model.intercept_)
        if type(getattr(getattr(model, "_base_loss", None), "link", None)).__name__ == "LogLink":
            return FUNCTIONS["Exp"](y)
        logistic = type(model).__name__.startswith(("LogisticRegression", "LinearDiscriminant"))
        return Probabilities(y) if logistic else y

    def _mlp(self, mlp: Any, x: Value) -> Value | Probabilities:
        for index, (weights, biases) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True), 1):
            self.draft.name = f"layer {index}"
            x = dense(x, weights.T.astype(np.float64)) + biases
            kind = mlp.out_activation_ if index == len(mlp.coefs_) else mlp.activation
            if index == len(mlp.coefs_) and (
                kind == "softmax" or (kind, x.size) == ("logistic", 1)
            ):
                return Probabilities(x)
            x = x if kind == "identity" else FUNCTIONS[_ACTIVATIONS[kind]](x)
        return x

    def step(self, name: str, step: Any, table: list[_Feature]) -> list[_Feature]:
        title, kind = f"the step '{name}'", type(step).__name__
        self.draft.name = name
        if step == "passthrough" or (kind == "FunctionTransformer" and step.func is None):
            return table
        if hasattr(step, "steps"):
            for inner in _steps(step):
                table = self.step(*inner, table)
            return table
        if hasattr(step, "transformers_"):
            branches = _branches(step)
            weights = step.transformer_weights or {}
            return [
                replace(feature, value=feature.value * weights.get(own, 1))
                for own, branch, places in branches
                for feature in self.step(own, branch, [table[k] for k in places])
            ]
        if hasattr(step, "missing_values"):
            return self._imputed(title, step, table)
        x = _one_hot(title, step, table) if kind == "OneHotEncoder" else _numbers(table, title)
        if kind == "Binarizer":
            x = (x - step.threshold).positive()
        elif kind == "MinMaxScaler" and step.clip:
            x = x.scaled(step.scale_, step.min_).clip(*step.feature_range)
        elif kind != "OneHotEncoder":
            x = _affine(step.transform, x, title)
        return [_Feature(f"{name} {k}", x[k : k + 1]) for k in range(x.size)]

    def _imputed(self, title: str, step: Any, table: list[_Feature]) -> list[_Feature]:
        """The design's reader fills in empty entries, so a gap never reaches the graph."""
        marker = step.missing_values
        if isinstance(marker, str | int | float | np.number) and marker == marker:
            raise InputError(
                f"{title} takes {marker} for a missing value, which a design cannot; replace those "
                "by NaN in the data, and fit it again"
            )
        if getattr(getattr(step, "indicator_", None), "features_", np.empty(0)).size:
            raise InputError(
                f"{title} adds flags for missing values; fit it with add_indicator=False"
            )
        for feature, fill in zip(table, getattr(step, "statistics_", ()), strict=False):
            atom, scale, offset = (
                a.flat[0] for a in (feature.value.atoms, feature.value.scale, feature.value.offset)
            )
            if not feature.categories and atom < self.draft.starts[1] and np.isfinite(float(fill)):
                self.fills[int(atom)] = float((fill - offset) / scale)
        return table


def _numbers(table: list[_Feature], title: str) -> Value:
    if text := [feature.name for feature in table if feature.categories]:
        raise InputError(f"{title} reads the column '{text[0]}', which a one-hot encoder reads too")
    return rearranged(np.concatenate, [feature.value for feature in table])


def _one_hot(title: str, encoder: Any, table: list[_Feature]) -> Value:
    grouped = any(each is not None for each in getattr(encoder, "infrequent_categories_", ()))
    if grouped or not all(feature.categories for feature in table):
        raise InputError(
            f"{title} is taken only on the table's own columns, with all their categories"
        )
    dropped = [None] * len(table) if encoder.drop_idx_ is None else encoder.drop_idx_
    pairs = zip(table, dropped, strict=True)
    return rearranged(np.concatenate, [c.value[np.arange(c.value.size) != k] for c, k in pairs])


def _affine(function: Callable[[Reals], Any], x: Value, title: str) -> Value:
    """`function`, which is checked to be affine at several scales."""
    size = x.size
    trials = np.random.default_rng(0).normal(size=(8, size)) * np.logspace(-1, 6, 8)[:, None]
    refusal = InputError(
        f"{title} is not linear, so it cannot be folded into the weights; apply it to the data "
        "yourself and import the rest"
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            values = function(np.vstack([np.eye(size + 1, size, -1) * _FAR, trials]))
            values = np.asarray(values.toarray() if sparse.issparse(values) else values, float)
    except (ValueError, TypeError) as error:
        raise refusal from error
    weights, biases = (values[1 : size + 1] - values[0]).T / _FAR, values[0]
    slack = 1e-5 * (np.abs(trials) @ np.abs(weights.T) + np.abs(biases))
    if not (np.abs(trials @ weights.T + biases - values[size + 1 :]) <= slack).all():
        raise refusal
    if (np.count_nonzero(weights, axis=1) > 1).any():
        return dense(x, weights) + biases
    # A scaler or a selection needs no node of its own.
    picked = np.abs(weights).argmax(axis=1)
    return x[picked].scaled(weights[np.arange(len(weights)), picked], biases)
