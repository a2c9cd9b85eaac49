"""Files of format 1, whose networks were dense layers and whose circuits were groups, as graphs."""

from typing import Any

from neurogate.golden.activations import Activation
from neurogate.golden.design import Column, Model, Port
from neurogate.golden.formats import Coding, Format
from neurogate.golden.graph import Graph
from neurogate.golden.groups import Dynamics, Group, ProductTerm, circuit_graph
from neurogate.golden.hopfield import Hopfield
from neurogate.golden.learner import Learner
from neurogate.golden.learning_rules import Rule
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import Sum, saturating_ends
from neurogate.golden.schema import CODES, Get, Maybe, decode
from neurogate.golden.tables import Table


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
    fields = _read(model, get, input=Coding, output=Coding, columns=[Column], header=[str])
    fields |= _read(model, get, output_names=[str], labels=[str], label_type=str, threshold=int)
    shape = decode([int], model.get("input_shape", []), get)
    return Graph(
        nodes=tuple(_layer(source, layer, get) for source, layer in enumerate(model["layers"])),
        inputs=(Port("x", shape),) if shape else (),
        outputs=(Port("y", (fields["output"].size,), decode(bool, model["softmax"], get)),),
        **fields,
    )


def _learner(model: dict[str, Any], get: Get) -> Learner:
    fields = _read(model, get, rule=Rule, rate=int, weight_fraction=int, decay=bool, deflates=bool)
    fields |= _read(model, get, phases=(int, int, int))
    return Learner(_network(model["network"], get), **fields)


def _group(group: dict[str, Any], get: Get) -> Group:
    fields = _read(group, get, name=str, reads=[int], weights=CODES, biases=CODES, shift=int)
    fields |= _read(group, get, state=Narrowing, narrowing=Narrowing, output_shift=int, gain=int)
    fields |= _read(
        group, get, keep=int, delay=int, table=Maybe(Table), seeds=Maybe(CODES), offset=float
    )
    products = (_read(each, get, factors=[int], shifts=[int]) for each in group["products"])
    return Group(
        products=tuple(ProductTerm(**each) for each in products),
        dynamics=Dynamics(**_read(group["dynamics"], get, kind=str, time=float)),
        activation=_activation(group, get),
        **fields,
    )


def _circuit(model: dict[str, Any], get: Get) -> Graph:
    fields = _read(model, get, input=Coding, outputs=[int], step=float, columns=[Column])
    return circuit_graph(groups=[_group(group, get) for group in model["groups"]], **fields)[0]
