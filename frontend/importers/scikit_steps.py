"""The steps of a scikit-learn pipeline, on the columns of a table."""

import functools
import operator
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from neurogate.common.errors import InputError
from neurogate.frontend.float_graph import Function
from neurogate.frontend.importers.layers import dense
from neurogate.frontend.importers.values import Value, rearranged
from neurogate.golden.formats import Reals

ENCODERS = ("OneHotEncoder", "OrdinalEncoder")
_FAR = 2.0**40  # a step so long that no offset, such as that of a time stamp, blurs its slope


@dataclass(frozen=True, eq=False)
class Feature:
    """A column of the table on its way through the steps. Only an encoder can take text."""

    name: str
    value: Value
    """Its number, or with `categories` a flag for each."""
    categories: tuple[Any, ...] = ()


def steps_of(pipeline: Any) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if step not in (None, "passthrough")]


def branches_of(step: Any, count: int) -> Iterator[tuple[str, Any, list[int]]]:
    """Those of a `ColumnTransformer` or a `FeatureUnion`, each with the places of its columns."""
    by_column = hasattr(step, "transformers_")
    for name, branch, *_ in step.transformers_ if by_column else step.transformer_list:
        places = list(step._transformer_to_input_indices[name] if by_column else range(count))
        if branch != "drop" and places:
            yield name, branch, places


def transformed(
    name: str, step: Any, table: list[Feature], fills: dict[int, float]
) -> list[Feature]:
    """The table after the step. `fills` gains what an imputer puts for each input that is NaN."""
    title, kind = f"the step '{name}'", type(step).__name__
    if step == "passthrough" or (kind == "FunctionTransformer" and step.func is None):
        return table
    if hasattr(step, "steps"):
        for inner in steps_of(step):
            table = transformed(*inner, table, fills)
        return table
    if hasattr(step, "transformers_") or hasattr(step, "transformer_list"):
        weights = step.transformer_weights or {}
        return [
            replace(feature, value=feature.value * weights.get(own, 1))
            for own, branch, places in branches_of(step, len(table))
            for feature in transformed(own, branch, [table[k] for k in places], fills)
        ]
    if hasattr(step, "missing_values"):
        return _imputed(title, step, table, fills)
    table[0].value.draft.name = name
    if kind in ENCODERS:
        x = _encoded(title, step, table)
    else:
        x = _of_numbers(title, step, numbers_of(table, title))
    return [Feature(f"{name} {k}", x[k : k + 1]) for k in range(x.size)]


def _of_numbers(title: str, step: Any, x: Value) -> Value:
    match type(step).__name__:
        case "Binarizer":
            return (x - step.threshold).positive()
        case "MinMaxScaler" if step.clip:
            return x.scaled(step.scale_, step.min_).clip(*step.feature_range)
        case "MaxAbsScaler" if getattr(step, "clip", False):
            return (x / step.scale_).clip(-1, 1)
        case "PolynomialFeatures":
            return _monomials(x, step.powers_)
        case "FunctionTransformer" if not step.kw_args:
            return mapped(step.func, step.transform, x, title)
    return _affine(step.transform, x, title)


def mapped(function: Any, transform: Callable[[Reals], Any], x: Value, title: str) -> Value:
    """By a `transform`, which may be just a `function` of numpy's on each value."""
    if isinstance(function, np.ufunc) and function.nin == 1:
        return x.apply(Function(function.__name__, function))
    return _affine(transform, x, title)


def _monomials(x: Value, powers: np.ndarray) -> Value:
    """Each row of `powers` has an exponent for each value."""
    degrees, parts = powers.sum(axis=1), []
    for degree in np.unique(degrees).tolist():  # which rise from row to row
        factors = np.array([np.repeat(range(x.size), row) for row in powers[degrees == degree]])
        parts.append(
            functools.reduce(operator.mul, (x[k] for k in factors.T)) if degree else np.ones(1)
        )
    return rearranged(np.concatenate, parts)


def _imputed(title: str, step: Any, table: list[Feature], fills: dict[int, float]) -> list[Feature]:
    """The design's reader fills in empty cells, so a gap never reaches the graph."""
    marker = step.missing_values
    if isinstance(marker, str | int | float | np.number) and marker == marker:
        raise InputError(
            f"{title} takes {marker} for a missing value, which a design cannot; replace those "
            "by NaN in the data, and fit it again"
        )
    if getattr(getattr(step, "indicator_", None), "features_", np.empty(0)).size:
        raise InputError(f"{title} adds flags for missing values; fit it with add_indicator=False")
    if not hasattr(step, "statistics_"):  # it fills by other rows or columns, so gaps are refused
        return table
    pairs = zip(table, step.statistics_, strict=True)
    return [_filled(feature, fill, fills) for feature, fill in pairs if fill == fill]


def _filled(feature: Feature, fill: Any, fills: dict[int, float]) -> Feature:
    x = feature.value
    if feature.categories:  # an empty cell sets no flag
        chosen = np.array([category == fill for category in feature.categories], np.float64)
        return replace(feature, value=dense(x, np.eye(x.size) - chosen[:, np.newaxis]) + chosen)
    if (place := x.atoms.item()) < x.draft.starts[1]:
        own = (float(fill) - x.offset.item()) / x.scale.item()
        if not np.isclose(fills.setdefault(place, own), own):
            raise InputError(f"two imputers fill the column '{feature.name}' differently")
    return feature


def numbers_of(table: list[Feature], title: str) -> Value:
    if text := [feature.name for feature in table if feature.categories]:
        raise InputError(f"{title} reads the column '{text[0]}', which an encoder reads too")
    return rearranged(np.concatenate, [feature.value for feature in table])


def _encoded(title: str, encoder: Any, table: list[Feature]) -> Value:
    grouped = any(each is not None for each in getattr(encoder, "infrequent_categories_", ()))
    if grouped or not all(feature.categories for feature in table):
        raise InputError(
            f"{title} is taken only on the table's own columns, with all their categories"
        )
    flags = [feature.value for feature in table]
    if type(encoder).__name__ == "OrdinalEncoder":
        unknown = np.nan_to_num(encoder.unknown_value or 0)
        parts = [dense(x, np.arange(x.size)[np.newaxis] - unknown) + unknown for x in flags]
    else:
        dropped = [None] * len(table) if encoder.drop_idx_ is None else encoder.drop_idx_
        kept = [np.arange(x.size) != k for x, k in zip(flags, dropped, strict=True)]
        parts = [x[own] for x, own in zip(flags, kept, strict=True) if own.any()]
    return rearranged(np.concatenate, parts)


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
