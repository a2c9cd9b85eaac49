"""Files of format 1, whose networks were dense layers and whose circuits were groups, as graphs."""

from typing import Any

import numpy as np

from neurogate.golden.activations import Activation
from neurogate.golden.design import Column, Model, Port
from neurogate.golden.formats import Coding, Format
from neurogate.golden.graph import Graph
from neurogate.golden.hopfield import Hopfield
from neurogate.golden.learner import Learner
from neurogate.golden.learning_rules import Rule
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import Chance, Node, Product, Sum, saturating_ends
from neurogate.golden.schema import CODES, Get, Maybe, decode
from neurogate.golden.tables import Table
from neurogate.golden.wiring import Dynamics, Wiring, circuit_graph


def migrate(kind: str, model: dict[str, Any], get: Get) -> Model:
    if kind == "hopfield":
        return decode(Hopfield, model, get)
    return {"network": _network, "learner": _learner, "circuit": _circuit}[kind](model, get)


def _read(record: dict[str, Any], get: Get, **kinds: Any) -> dict[str, Any]:
    return {key: decode(kind, record[key], get) for key, kind in kinds.items() if key in record}


def _activation(record: dict[str, Any], get: Get) -> Activation:
    return Activation(**_read(record["activation"], get, kind=str, parameter=float))


def _layer(source: int, layer: dict[str, Any], get: Get) -> Sum:
    fields = _read(layer, get, weights=CODES, weight_format=Format, biases=CODES, shifts=CODES)
    fields |= _read(
        layer, get, narrowing=Narrowing, table=Maybe(Table), gains=Maybe(CODES), name=str
    )
    activation = _activation(layer, get)
    ends = saturating_ends("table" if fields["table"] else activation.kind)
    return Sum.dense(source, **fields, activation=str(activation), saturates=ends)


def _network(model: dict[str, Any], get: Get) -> Graph:
    fields = _read(model, get, input=Coding, output=Coding, columns=[Column])
    fields |= _read(model, get, output_names=[str], labels=[str], threshold=int)
    return Graph(
        nodes=tuple(_layer(source, layer, get) for source, layer in enumerate(model["layers"])),
        outputs=(Port("y", (fields["output"].size,), decode(bool, model["softmax"], get)),),
        **fields,
    )


def _learner(model: dict[str, Any], get: Get) -> Learner:
    fields = _read(model, get, rule=Rule, rate=int, weight_fraction=int, decay=bool)
    fields |= _read(model, get, phases=(int, int, int))
    return Learner(_network(model["network"], get), **fields)


def _circuit(model: dict[str, Any], get: Get) -> Graph:
    fields = _read(model, get, input=Coding, step=float, columns=[Column])
    sizes = [len(decode(CODES, group["biases"], get)) for group in model["groups"]]
    wiring, outputs = Wiring([fields["input"].size, *sizes]), decode([int], model["outputs"], get)
    layers = [_group(wiring, group, get) for group in model["groups"]]
    results = [layers[index] for index in outputs]
    return circuit_graph(nodes=wiring.finish(outputs), results=results, **fields)


def _group(wiring: Wiring, group: dict[str, Any], get: Get) -> tuple[Node, Format, float]:
    """Each step: `x = state(weights @ terms + biases + keep * x, shift)`, which then waits `delay`
    steps, and `y = table(narrowing(gain * x, output_shift))`. With `seeds`, `y` is a chance."""
    own = _read(group, get, name=str, reads=[int], weights=CODES, biases=CODES, shift=int, keep=int)
    own |= _read(group, get, state=Narrowing, narrowing=Narrowing, output_shift=int, gain=int)
    own |= _read(group, get, delay=int, table=Maybe(Table), seeds=Maybe(CODES))
    products = [_read(each, get, factors=[int], shifts=[int]) for each in group["products"]]
    name, table, ones = own["name"], own["table"], np.ones_like(own["biases"])

    def product(column: int, number: int, shape: tuple[int], factors: tuple[int, int]) -> Product:
        shifts = np.full(shape, products[column - len(own["reads"])]["shifts"][number])
        zeros = np.zeros((2, *shape), np.int64)
        return Product(shape=shape, name=name, factors=factors, shifts=shifts, zero_points=zeros)

    terms = [*((signal,) for signal in own["reads"]), *(each["factors"] for each in products)]
    plain = (own["gain"], own["output_shift"], own["narrowing"]) == (1, 0, own["state"])
    plain, activation = plain and not (table or own["delay"]), str(_activation(group, get))
    node = Sum(
        shape=ones.shape,
        name=name,
        terms=wiring.terms(terms, own["weights"], product),
        biases=own["biases"],
        shifts=own["shift"] * ones,
        narrowing=own["state"],
        activation=activation if plain else "linear",
        saturates=(True, True),
        dynamics=str(Dynamics(**_read(group["dynamics"], get, kind=str, time=float))),
    )
    tensor = wiring.state(node, own["keep"])
    if not plain:
        node = Sum(
            shape=ones.shape,
            name=name,
            terms=(wiring.passed_on(node, tensor, own["gain"], own["delay"]),),
            biases=0 * ones,
            shifts=own["output_shift"] * ones,
            narrowing=own["narrowing"],
            table=table,
            activation=activation,
        )
        tensor = wiring.add(node)
    format = node.output
    if own["seeds"] is not None:
        draws = {"seeds": own["seeds"], "bits": format.bits - 1}
        tensor = wiring.add(Chance(shape=ones.shape, name=name, source=tensor, **draws))
        format = Format(1, signed=False)
    wiring.outputs.append(tensor)
    return node, format, 0.0
