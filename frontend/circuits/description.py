"""Networks described in TOML, or as the same data in Python."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurogate.common.errors import NeurogateError
from neurogate.common.files import PathLike
from neurogate.common.toml_files import read_toml
from neurogate.frontend.circuits.choose import choose_formats
from neurogate.frontend.circuits.description_sections import Section, suggest
from neurogate.frontend.circuits.formats import DEFAULT_BITS, MAX_SIGNAL_BITS
from neurogate.frontend.circuits.layers import Circuit, Layer
from neurogate.golden.activations import ACTIVATIONS, PARAMETER_NAMES, Activation
from neurogate.golden.graph import Graph
from neurogate.golden.nodes import MAX_DELAYED_VALUES
from neurogate.golden.wiring import DYNAMICS, Dynamics

MAX_SIGNALS = 4096
MAX_FILE_KIB = 2**14
_LAYER_KEYS = (
    "name",
    "size",
    "dynamics",
    "activation",
    "range",
    "bias",
    "weights",
    "products",
    "stochastic",
)


def read_description(path: PathLike) -> tuple[Graph, dict[str, Any]]:
    try:
        return describe_circuit(read_toml(path, MAX_FILE_KIB))
    except NeurogateError as error:
        raise type(error)(f"{path}: {error}") from error


def describe_circuit(description: Mapping[str, Any]) -> tuple[Graph, dict[str, Any]]:
    """The circuit for what a TOML description holds, and its report; matrices may be arrays."""
    top = Section(description, "", ("step", "input", "layer", "output", "seed", "bits"))
    inputs = Section(top.need("input"), "[input]", ("size", "range", "names"))
    layers = _layer_tables(top)
    signals: dict[str, range] = {}
    count = 0
    for name, table in {"input": inputs, **layers}.items():
        size = table.whole("size", 1, MAX_SIGNALS)
        signals[name], count = range(count, count + size), count + size
        if count > MAX_SIGNALS:
            raise table.error("size", f"inputs and neurons together are limited to {MAX_SIGNALS}")
    step = top.positive("step") if "step" in top else None
    return choose_formats(
        Circuit(
            input_size=len(signals["input"]),
            input_range=inputs.interval("range"),
            input_names=_input_names(inputs, len(signals["input"])),
            layers=tuple(_layer(name, table, signals, step) for name, table in layers.items()),
            outputs=_outputs(top, list(layers)),
            step=step or 1.0,
            seed=top.whole("seed", 0, 2**32 - 1) if "seed" in top else 0,
            bits=top.whole("bits", 4, MAX_SIGNAL_BITS) if "bits" in top else DEFAULT_BITS,
        )
    )


def _layer_tables(top: Section) -> dict[str, Section]:
    entries = top.need("layer")
    if not isinstance(entries, list | tuple) or not entries:
        raise top.error("layer", "write each layer as [[layer]], in double brackets")
    tables = {}
    for number, entry in enumerate(entries, 1):
        name = entry.get("name", f"layer{number}") if isinstance(entry, Mapping) else None
        table = Section(entry, f"layer '{name}'" if name else f"layer {number}", _LAYER_KEYS)
        if not isinstance(name, str) or not name:
            raise table.error("name", "must be text, and not empty")
        if name in tables or name == "input":
            raise table.error("name", "that name is taken; give each layer its own")
        tables[name] = table
    return tables


def _input_names(inputs: Section, size: int) -> tuple[str, ...]:
    if "names" not in inputs:
        return ()
    names = inputs.need("names")
    texts = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if not texts or not len(names) == len(set(names)) == size:
        raise inputs.error("names", f"must be a list of {size} different names")
    return tuple(names)


def _outputs(top: Section, names: list[str]) -> tuple[int, ...]:
    chosen = top.need("output") if "output" in top else names[-1]
    several = isinstance(chosen, list | tuple) and chosen
    chosen = [str(name) for name in (chosen if several else [chosen])]
    for name in chosen:
        if name not in names:
            raise top.error("output", f"unknown layer {name!r}; {suggest(name, names)}")
    if len(set(chosen)) < len(chosen):
        raise top.error("output", "it names a layer twice")
    return tuple(names.index(name) for name in chosen)


def _layer(name: str, table: Section, signals: dict[str, range], step: float | None) -> Layer:
    size = len(signals[name])
    per_neuron = f"a list of {size}, one number per neuron"
    terms: list[tuple[int, ...]] = []
    columns = [np.zeros((size, 0))]
    weights = table.table("weights", signals)
    for source, numbers in signals.items():
        if source in weights:
            shape = f"{size} x {len(numbers)}: a row per neuron, a column per neuron of '{source}'"
            columns.append(weights.numbers(source, (size, len(numbers)), shape))
            terms += [(number,) for number in numbers]
    products = table.values.get("products", [])
    if not isinstance(products, list | tuple):
        raise table.error("products", "must be a list of { of = [...], weights = [...] }")
    for index, entry in enumerate(products):
        product = Section(entry, table.place, ("of", "weights"), f"products[{index}].")
        terms.append(_factors(product, signals))
        columns.append(product.numbers("weights", (size,), per_neuron)[:, np.newaxis])
    stochastic = table.values.get("stochastic", False)
    if not isinstance(stochastic, bool):
        raise table.error("stochastic", f"must be true or false, not {stochastic!r}")
    dynamics = _dynamics(table, size, step)
    kind, time, step = dynamics.kind, dynamics.time, step or 1.0
    return Layer(
        name=name,
        terms=tuple(terms),
        weights=np.hstack(columns),
        biases=table.numbers("bias", (size,), per_neuron) if "bias" in table else np.zeros(size),
        dynamics=dynamics,
        activation=_activation(table, stochastic),
        stochastic=stochastic,
        pace=-math.expm1(-step / time) if kind == "lag" else step if kind == "integrator" else 1.0,
        delay=round(time / step) if kind == "delay" else 0,
        range=table.interval("range") if "range" in table else (-math.inf, math.inf),
        stated="range" in table,
    )


def _factors(product: Section, signals: dict[str, range]) -> tuple[int, ...]:
    names = product.need("of")
    if not isinstance(names, list | tuple) or not 2 <= len(names) <= 16:
        raise product.error("of", 'must list 2 to 16 neurons, as in ["input[0]", "input[1]"]')
    factors = []
    for name in map(str, names):
        indexed = None if name in signals else re.fullmatch(r"(.*)\[(\d{1,9})\]", name)
        source, index = (indexed[1], int(indexed[2])) if indexed else (name, 0)
        if source not in signals:
            raise product.error("of", f"unknown source '{source}'; {suggest(source, signals)}")
        size = len(signals[source])
        if index >= size or (size > 1 and not indexed):
            raise product.error("of", f"'{name}' must be {source}[0] to {source}[{size - 1}]")
        factors.append(signals[source][index])
    return tuple(factors)


def _dynamics(layer: Section, size: int, step: float | None) -> Dynamics:
    if "dynamics" not in layer:
        return Dynamics()
    table = layer.kind("dynamics", DYNAMICS, {"lag": "time", "delay": "time"})
    kind = table.need("kind")
    time = table.positive("time") if kind in ("lag", "delay") else 0.0
    if kind != "none" and step is None:
        raise layer.error("dynamics", "it needs `step`, in seconds, at the top of the description")
    if kind == "delay" and step and math.floor(time / step) * size >= MAX_DELAYED_VALUES:
        raise table.error("time", f"a layer can delay at most {MAX_DELAYED_VALUES:,} values")
    return Dynamics(kind, time)


def _activation(layer: Section, stochastic: bool) -> Activation:
    if "activation" not in layer:
        return Activation("sigmoid" if stochastic else "linear")
    table = layer.kind("activation", ACTIVATIONS, PARAMETER_NAMES)
    kind = table.need("kind")
    if stochastic and kind not in ("sigmoid", "gaussian"):
        raise layer.error("activation", "a stochastic neuron's chance is a sigmoid or a gaussian")
    key = PARAMETER_NAMES.get(kind, "")
    if key not in table:
        return Activation(kind)
    value = float(table.numbers(key, (), "one number")) if kind == "linear" else table.positive(key)
    return Activation(kind, value)
