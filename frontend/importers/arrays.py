"""Plain numpy weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurogate.common.errors import InputError
from neurogate.frontend.float_graph import FloatGraph, FloatSum
from neurogate.golden.activations import Activation
from neurogate.golden.rounding import Rounding

_KEYS = ("weights", "bias", "activation", "shift", "clip")


def read_weights(source: Any, activation: str | Activation = "relu") -> FloatGraph:
    """A matrix `W` for `x @ W`, a pair `(W, b)`, or a list of layers.

    Each layer is a matrix, a pair, or a dict of `weights` and any of `bias`, `activation`,
    `shift` (then the sum is shifted right, rounding down) and `clip` (low, high). `activation`
    is for hidden layers that name neither their own nor a clip.
    """
    layers: list[FloatSum] = []
    entries = [source] if _is_layer(source) else list(source)
    for index, entry in enumerate(entries):
        name, default = f"layer {index + 1}", activation if index + 1 < len(entries) else "linear"
        try:
            layers.append(_read_layer(entry, default, index))
        except (TypeError, ValueError) as error:
            raise InputError(f"cannot take {name}: {error}") from error
        if index and (takes := layers[-1].weights.shape[1]) != layers[-2].size:
            raise InputError(
                f"{name} takes {takes} inputs, but the layer before gives {layers[-2].size}; "
                "weights have a row per input, as in x @ W"
            )
    if not layers:
        raise InputError("the list of layers is empty")
    shifted = any(isinstance(entry, Mapping) and "shift" in entry for entry in entries)
    narrow = all(_weights_of(entry).dtype in (np.int8, np.uint8) for entry in entries)
    return FloatGraph(layers[0].weights.shape[1], tuple(layers), on_grid=shifted or narrow)


def _is_layer(source: Any) -> bool:
    if isinstance(source, np.ndarray | Mapping):
        return True
    second = source[1] if len(source) == 2 else ()
    return second is None or (isinstance(second, np.ndarray) and second.ndim < 2)


def _as_mapping(entry: Any) -> Mapping[str, Any]:
    if isinstance(entry, Mapping):
        return entry
    return dict(zip(_KEYS, entry if isinstance(entry, tuple | list) else [entry], strict=False))


def _weights_of(entry: Any) -> np.ndarray:
    return np.asarray(_as_mapping(entry)["weights"])


def _read_layer(entry: Any, default: str | Activation, index: int) -> FloatSum:
    entry = _as_mapping(entry)
    if "weights" not in entry or set(entry) - set(_KEYS):
        raise ValueError(f"it needs 'weights', and may have {', '.join(_KEYS[1:])}")
    weights = _weights_of(entry).astype(np.float64, copy=False)
    if weights.ndim != 2 or weights.size == 0:
        raise ValueError(f"its weights have shape {weights.shape}, not (inputs, neurons)")
    bias = np.ravel(0 if entry.get("bias") is None else entry["bias"])
    if len(bias) not in (1, weights.shape[1]):
        raise ValueError(f"it has {len(bias)} biases for {weights.shape[1]} neurons (x @ W + b)")
    activation = entry.get("activation", "linear" if "clip" in entry else default)
    activation = activation if isinstance(activation, Activation) else Activation(activation)
    layer = FloatSum.dense(
        index, weights.T, np.resize(bias, weights.shape[1]), f"layer {index + 1}"
    )
    layer = layer.scaled(0.5 ** int(entry["shift"])) if "shift" in entry else layer
    layer = layer.activated(activation)
    if not {"shift", "clip"} & set(entry):
        return layer
    low, high = np.clip(entry.get("clip", (-np.inf, np.inf)), layer.low, layer.high).tolist()
    if layer.function or layer.rounding or low > high:
        raise ValueError("a shift or a clip (low, high) goes with a linear or relu activation")
    rounding = Rounding.FLOOR if "shift" in entry else None
    return replace(layer, low=low, high=high, rounding=rounding)
