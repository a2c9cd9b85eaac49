"""The recurrent cell inside a WHILE loop, which is how Keras exports a recurrent layer.

The cell becomes one loop of the graph, with one copy of its weights. What is left of the body only
counts turns, picks a turn's inputs and lists its outputs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.importers import layers, recurrent
from neurogate.frontend.importers.tflite.elementwise import ELEMENTWISE
from neurogate.frontend.importers.tflite.file import Operator, Subgraph
from neurogate.frontend.importers.tflite.layers import dense_weights
from neurogate.frontend.importers.tflite.moves import MOVES
from neurogate.frontend.importers.tflite.operation import Operation
from neurogate.frontend.importers.values import Value, rearranged

_PICKING = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V")
_COMPUTING = ("FULLY_CONNECTED", *ELEMENTWISE)
_WIDEST = 2048  # of a vector whose picking is spelled out as a matrix


@dataclass(frozen=True, eq=False)
class _Affine:
    """A dense layer that has no node yet. A loop has no views, so a gate that is cut from a wider
    layer takes its own rows of the weights."""

    terms: tuple[tuple[Value, NDArray], ...]
    bias: NDArray

    @classmethod
    def of(cls, x: "Value | _Affine") -> "_Affine":
        if isinstance(x, _Affine):
            return x
        return cls(((x, np.eye(x.shape[-1])),), np.zeros(x.shape[-1]))

    def rows(self, picked: NDArray) -> Self:
        terms = tuple((x, weights[picked]) for x, weights in self.terms)
        return replace(self, terms=terms, bias=self.bias[picked])

    def plus(self, other: "Value | _Affine | NDArray") -> Self:
        if isinstance(other, np.ndarray):
            return replace(self, bias=self.bias + other.ravel())
        other = _Affine.of(other)
        return replace(self, terms=self.terms + other.terms, bias=self.bias + other.bias)

    @cached_property
    def value(self) -> Value:
        first, *rest = (layers.dense(x, weights) for x, weights in self.terms)
        return sum(rest, first) + self.bias


def _settled(x: Any) -> Any:
    return x.value if isinstance(x, _Affine) else x


@dataclass(frozen=True, eq=False)
class Cell:
    body: Subgraph
    operators: list[Operator]
    rest: list[Operator]
    """Of the body."""
    states: list[int]
    """Their places among the body's inputs and outputs."""
    operands: set[int]
    """The tensors that it reads from the rest of the body."""

    @classmethod
    def find(cls, body: Subgraph) -> Self | None:
        """In a body of floating-point vectors, of which the rest reads only the cell's states."""
        tensors = body.tensors
        live = {k for k in body.inputs if tensors[k].is_float}
        for operator in body.operators:
            live.update(operator.outputs if live.intersection(operator.inputs) else ())
        computing = {o for o in body.operators if o.kind in _COMPUTING and live & {*o.outputs}}
        needed = live & _needed(body, {k for operator in computing for k in operator.outputs})
        pairs = enumerate(zip(body.inputs, body.outputs, strict=True))
        states = [place for place, (old, new) in pairs if old != new and old in needed]
        before, after = ({ends[place] for place in states} for ends in (body.inputs, body.outputs))

        needed, inner, operators, rest = _needed(body, after), set(before), [], []
        for operator in body.operators:
            joins = operator in computing or inner.intersection(operator.inputs)
            if joins and needed.intersection(operator.outputs):
                operators.append(operator)
                inner.update(operator.outputs)
            else:
                rest.append(operator)
        outside = (k for operator in rest for k in operator.inputs)
        vectors = all(
            tensors[k].is_float and tensors[k].shape[-1:] == (tensors[k].size,) for k in inner
        )
        if not (
            states
            and vectors
            and len(after) == len(states)
            and max(tensors[k].size for k in inner) <= _WIDEST
            and all(operator.kind in (*_COMPUTING, *_PICKING) for operator in operators)
            and inner.intersection([*outside, *body.outputs]) == after
            and after.isdisjoint(before)
        ):
            return None
        return cls(body, operators, rest, states, {k for o in operators for k in o.inputs} - inner)

    def over_sequence(
        self, turns: Sequence[Mapping[int, Any]], starts: Sequence[Any]
    ) -> list[Value] | None:
        """Each state after each turn, given its `operands` on each. None unless just one of those
        changes, and depends on the inputs."""
        first = turns[0]
        changing = [k for k in first if not all(_same_constant(first[k], t[k]) for t in turns)]
        if len(changing) != 1 or not all(isinstance(turn[changing[0]], Value) for turn in turns):
            return None
        x = rearranged(np.stack, [turn[changing[0]] for turn in turns])
        if x.size != len(turns) * x.shape[-1]:
            return None

        def step(x: Value, states: list[Value]) -> list[Value]:
            values = {**first, changing[0]: x}
            values |= zip((self.body.inputs[place] for place in self.states), states, strict=True)
            for operator in self.operators:
                op = Operation.of(operator, self.body, [values[k] for k in operator.inputs])
                values |= zip(operator.outputs, _results(operator.kind, op), strict=True)
            return [_settled(values[self.body.outputs[place]]) for place in self.states]

        return recurrent.over_sequence(step, x.reshape(len(turns), -1), starts)


def _needed(body: Subgraph, tensors: set[int]) -> set[int]:
    """With all that they are computed from."""
    needed = set(tensors)
    for operator in reversed(body.operators):
        needed.update(operator.inputs if needed.intersection(operator.outputs) else ())
    return needed


def _same_constant(a: Any, b: Any) -> bool:
    return not isinstance(a, Value) and (a is b or np.array_equal(a, b))


def _results(kind: str, op: Operation) -> list[Any]:
    """For all turns at once, with a row for each."""
    live = [k for k, x in enumerate(op.inputs) if isinstance(x, Value | _Affine)]
    if kind in _PICKING:
        (place,), inputs = live, list(op.inputs)
        inputs[place] = np.arange(op.tensor(place).size).reshape(op.tensor(place).shape)
        picks = MOVES[kind](replace(op, inputs=inputs))
        picks = picks if isinstance(picks, list) else [picks]
        return [_Affine.of(op.inputs[place]).rows(picked.ravel()) for picked in picks]
    if kind == "FULLY_CONNECTED":
        weights = dense_weights(op)
        y = _Affine(((_settled(op.inputs[0]), weights),), np.zeros(len(weights)))
        y = y.plus(op.constant(2, np.zeros(1)))
    elif kind == "ADD" and any(isinstance(x, _Affine) for x in op.inputs):
        y = _Affine.of(op.inputs[live[0]]).plus(op.inputs[1 - live[0]])
    else:
        return [ELEMENTWISE[kind](replace(op, inputs=list(map(_settled, op.inputs))))]
    return [op.activated(y.value) if op.option("fusedActivationFunction") else y]
