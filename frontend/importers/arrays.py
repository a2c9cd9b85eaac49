"""Plain numpy weights, and fitted scikit-learn networks."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurogate.frontend import cells
from neurogate.frontend.floats import FloatLayer, FloatNetwork
from neurogate.golden.activations import Activation
from neurogate.golden.design import Column
from neurogate.golden.errors import InputError
from neurogate.golden.formats import Reals
from neurogate.golden.narrowing import Rounding

_KEYS = ("weights", "bias", "activation", "shift", "clip")
_SCIKIT_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid"}


def read_weights(source: Any, activation: str | Activation = "relu") -> FloatNetwork:
    """A matrix `W` for `x @ W`, a pair `(W, b)`, or a list of layers.

    Each layer is a matrix, a pair, or a dict of `weights` and any of `bias`, `activation`,
    `shift` (then the sum is shifted right, rounding down) and `clip` (low, high). `activation`
    is for hidden layers that name neither their own nor a clip.
    """
    layers: list[FloatLayer] = []
    entries = [source] if _is_layer(source) else list(source)
    for index, entry in enumerate(entries):
        name, default = f"layer {index + 1}", activation if index + 1 < len(entries) else "linear"
        try:
            layers.append(_read_layer(entry, default, name))
        except (TypeError, ValueError) as error:
            raise InputError(f"cannot take {name}: {error}") from error
        if index and (takes := layers[-1].weights.shape[1]) != layers[-2].size:
            raise InputError(
                f"{name} takes {takes} inputs, but the layer before gives {layers[-2].size}; "
                "weights have a row per input, as in x @ W"
            )
    if not layers:
        raise InputError("the list of layers is empty")
    return FloatNetwork(tuple(layers), on_grid=any(layer.rounding for layer in layers))


def _is_layer(source: Any) -> bool:
    if isinstance(source, np.ndarray | Mapping):
        return True
    second = source[1] if len(source) == 2 else ()
    return second is None or (isinstance(second, np.ndarray) and second.ndim < 2)


def _read_layer(entry: Any, default: str | Activation, name: str) -> FloatLayer:
    if not isinstance(entry, Mapping):
        entry = dict(
            zip(_KEYS, entry if isinstance(entry, tuple | list) else [entry], strict=False)
        )
    if "weights" not in entry or set(entry) - set(_KEYS):
        raise ValueError(f"it needs 'weights', and may have {', '.join(_KEYS[1:])}")
    weights = np.asarray(entry["weights"], np.float64)
    if weights.ndim != 2 or weights.size == 0:
        raise ValueError(f"its weights have shape {weights.shape}, not (inputs, neurons)")
    bias = np.ravel(0 if entry.get("bias") is None else entry["bias"])
    if len(bias) not in (1, weights.shape[1]):
        raise ValueError(f"it has {len(bias)} biases for {weights.shape[1]} neurons (x @ W + b)")
    activation = entry.get("activation", "linear" if "clip" in entry else default)
    activation = activation if isinstance(activation, Activation) else Activation(activation)
    scale = 0.5 ** int(entry.get("shift", 0))
    layer = FloatLayer.of(
        weights.T * scale, np.resize(bias, weights.shape[1]) * scale, activation, name
    )
    if not {"shift", "clip"} & set(entry):
        return layer
    low, high = np.clip(entry.get("clip", (-np.inf, np.inf)), layer.low, layer.high).tolist()
    if not layer.piecewise or low > high:
        raise ValueError("a shift or a clip (low, high) goes with a linear or relu activation")
    rounding = Rounding.FLOOR if "shift" in entry else None
    return replace(layer, low=low, high=high, rounding=rounding)


def read_scikit(estimator: Any) -> FloatNetwork:
    """An MLP, alone or in a search, a target transform or a pipeline of linear steps."""
    network = _read_estimator(estimator)
    names = getattr(estimator, "feature_names_in_", ())
    return replace(network, columns=tuple(Column(str(name)) for name in names))


def _read_estimator(estimator: Any) -> FloatNetwork:
    if hasattr(estimator, "best_estimator_"):
        return _read_estimator(estimator.best_estimator_)
    if hasattr(estimator, "regressor_"):
        network = _read_estimator(estimator.regressor_)
        undo = estimator.transformer_.inverse_transform
        weights, biases = _probe(undo, network.output_size, "the target's transform")
        *hidden, last = network.layers
        last = replace(last, weights=weights @ last.weights, biases=weights @ last.biases + biases)
        return replace(network, layers=(*hidden, last))
    if hasattr(estimator, "steps"):
        network = _read_estimator(estimator.steps[-1][1])
        first, *rest = network.layers
        for name, step in reversed(estimator.steps[:-1]):
            if step not in (None, "passthrough"):
                size = getattr(step, "n_features_in_", first.weights.shape[1])
                weights, biases = _probe(step.transform, size, f"the pipeline's step '{name}'")
                first = replace(first, weights=first.weights @ weights, biases=first.sums(biases))
        return replace(network, layers=(first, *rest))
    return _read_mlp(estimator)


def _read_mlp(mlp: Any) -> FloatNetwork:
    if not hasattr(mlp, "coefs_"):
        raise InputError(
            f"{type(mlp).__name__} is no fitted MLPClassifier or MLPRegressor; fit one of those"
        )
    activation = _SCIKIT_ACTIVATIONS.get(mlp.activation) or str(mlp.activation)
    network = read_weights(list(zip(mlp.coefs_, mlp.intercepts_, strict=True)), activation)
    if mlp.out_activation_ == "identity":
        return network
    if mlp.out_activation_ == "softmax" or (mlp.out_activation_, mlp.n_outputs_) == ("logistic", 1):
        labels, label_type = (
            tuple(cells.spell(mlp.classes_).tolist()),
            cells.value_type(mlp.classes_),
        )
        return replace(network, labels=labels, label_type=label_type, softmax=True)
    if mlp.out_activation_ != "logistic":
        raise InputError(f"the output function '{mlp.out_activation_}' is not supported")
    last = replace(network.layers[-1], activation=Activation("sigmoid"))
    return replace(network, layers=(*network.layers[:-1], last))


def _probe(function: Callable[[Reals], Any], size: int, title: str) -> tuple[Reals, Reals]:
    """The weights and biases of `function`, which is checked to be affine at several scales."""
    trials = np.random.default_rng(0).normal(size=(8, size)) * np.logspace(-1, 6, 8)[:, None]
    refusal = InputError(
        f"{title} is not linear, so it cannot be folded into the weights; apply it to the data "
        "yourself and import the rest"
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            values = np.asarray(function(np.vstack([np.eye(size + 1, size, -1), trials])), float)
    except (ValueError, TypeError) as error:
        raise refusal from error
    weights, biases = (values[1 : size + 1] - values[0]).T, values[0]
    slack = 1e-5 * (np.abs(trials) @ np.abs(weights.T) + np.abs(biases))
    if not (np.abs(trials @ weights.T + biases - values[size + 1 :]) <= slack).all():
        raise refusal
    return weights, biases
