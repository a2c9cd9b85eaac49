"""Walks a TFLite model with one sample, in real units throughout, and so drafts its graph."""

import itertools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from neurogate.common.errors import InputError
from neurogate.frontend.importers.classifier import Probabilities, Winner
from neurogate.frontend.importers.recurrent import State
from neurogate.frontend.importers.tflite.cell import Cell
from neurogate.frontend.importers.tflite.file import (
    Operator,
    Subgraph,
    Tensor,
    TfliteFile,
    check_weights,
)
from neurogate.frontend.importers.tflite.layers import LAYERS
from neurogate.frontend.importers.tflite.moves import MOVES
from neurogate.frontend.importers.tflite.operation import Operation
from neurogate.frontend.importers.tflite.operators import OPERATORS, softmax_values
from neurogate.frontend.importers.tflite.recurrent import STATE_OPERANDS
from neurogate.frontend.importers.tflite.rounding import on_grid
from neurogate.frontend.importers.values import Draft, Unsupported, Value, check_size, constant
from neurogate.golden.topology import MAX_VALUES

MAX_OPERATORS = 2**17
"""That one sample takes, with each turn of a loop counted."""
_MOST_HELD = 4 * MAX_VALUES  # values of the results in one subgraph, constants too
_MOST_MOVED = 64 * MAX_VALUES  # and of those of all turns
_MAX_DEPTH = 8
_REFUSED = object()
"""Stands for what a refused operator would have given."""
_CONTROL = ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE", "WHILE")
_SAME_VALUES = ("QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE")

Values = dict[int, Any]
"""Of a subgraph's tensors."""


class Walk:
    def __init__(self, file: TfliteFile, draft: Draft) -> None:
        self._file, self._draft = file, draft
        self.problems: dict[str, None] = {}
        self.has_integer_weights = False
        self.carried: dict[Hashable, tuple[State, Tensor]] = {}
        """The variables that were read before they were assigned, in this sample."""
        self._variables: dict[Hashable, Any] = {}
        self._initial: dict[Hashable, Any] = {}
        self._entered: list[Subgraph] = []
        self._operators = self._moved = self._weights = 0

    def state(self, tensor: Tensor, initial: Any = 0.0) -> State:
        check_size(tensor.size)
        step, limits = (tensor.grid[0], tensor.limits) if tensor.grid else (1.0, None)
        return State.across_samples(self._draft, np.full(tensor.shape, initial), step, limits)

    def close_variables(self) -> None:
        for name, (state, tensor) in self.carried.items():
            value = self._variables[name]
            if value is state.value:
                raise InputError(f"the variable '{tensor.name}' is never assigned; freeze it")
            value = value if isinstance(value, Value) else constant(state.value, value)
            state.close(on_grid(value, tensor))

    def run(self, graph: Subgraph, given: list[Any]) -> list[Any]:
        values = self._walk(graph, graph.operators, dict(zip(graph.inputs, given, strict=True)))
        return [self._operand(graph, k, values) for k in graph.outputs]

    def _walk(self, graph: Subgraph, operators: Iterable[Operator], values: Values) -> Values:
        if graph in self._entered or len(self._entered) > _MAX_DEPTH:
            raise InputError("the model's subgraphs call each other without end; export it again")
        self._entered.append(graph)
        self._count(0)
        held = 0
        for operator in operators:
            name = graph.tensors[operator.outputs[0]].name if operator.outputs else ""
            self._draft.name = _layer_name(name, operator.kind)
            try:
                results = self._visit(graph, operator, values)
            except Unsupported as problem:
                self.problems[f"{_title(operator, name)} {problem}"] = None
                results = [_REFUSED] * len(operator.outputs)
            except InputError:
                raise
            except Exception as error:  # numpy raises many kinds on shapes that make no sense
                title = _title(operator, name)
                raise InputError(f"{title} is malformed ({error}); export it again") from error
            values |= zip(operator.outputs, results, strict=False)
            size = sum(getattr(result, "size", 0) for result in results)
            self._count(size, held := held + size)
        self._entered.pop()
        return values

    def _count(self, size: int, held: int = 0) -> None:
        self._operators, self._moved = self._operators + 1, self._moved + size
        if self._operators > MAX_OPERATORS or self._moved > _MOST_MOVED or held > _MOST_HELD:
            raise InputError(
                f"the model is too large, or a loop in it never ends: import takes up to "
                f"{MAX_OPERATORS:,} operators and {MAX_VALUES:,} values per sample"
            )

    def _operand(self, graph: Subgraph, k: int, values: Values) -> Any:
        if k < 0 or k in values:
            return values.get(k)
        tensor = graph.tensors[k]
        if tensor.is_variable:
            return np.zeros(tensor.shape)
        if tensor.constant is None:
            raise ValueError(f"nothing gives the tensor '{tensor.name}'")
        self.has_integer_weights |= len(tensor.shape) > 1 and tensor.scales is not None
        return tensor.constant

    def _visit(self, graph: Subgraph, operator: Operator, values: Values) -> list[Any]:
        kind = operator.kind
        if kind not in OPERATORS and kind not in _CONTROL:
            raise Unsupported(
                "is an operator of TensorFlow's own; convert the model with a batch size of 1"
                if kind.startswith("FlexTensorList")
                else "is not supported"
            )
        inputs = [self._operand(graph, k, values) for k in operator.inputs]
        if any(x is _REFUSED for x in inputs):
            return [_REFUSED] * len(operator.outputs)
        op = Operation.of(operator, graph, inputs)
        if any(isinstance(x, Winner) for x in inputs):
            if kind not in (*_SAME_VALUES, "CAST"):
                raise Unsupported("comes after the winner, which only the engines pick")
            return inputs[:1]
        for place, x in enumerate(inputs):
            if isinstance(x, Probabilities) and kind != "ARG_MAX":
                if kind in _SAME_VALUES:
                    return [x]
                tensor = op.tensor(place)
                inputs[place] = on_grid(softmax_values(x).reshape(tensor.shape), tensor)
        if kind in _CONTROL:
            return self._control(kind, op)
        if kind in LAYERS or kind in STATE_OPERANDS:
            # A node holds a copy of its weights, however many share them in the file.
            self._weights += sum(x.size for x in inputs if isinstance(x, np.ndarray))
            check_weights(self._weights)
        # A fused cell's variables start afresh for a sequence, and carry over for a single step.
        places = STATE_OPERANDS.get(kind, ())
        carried = places if places and op.x.size == op.x.shape[-1] else ()
        for place in carried:
            inputs[place] = self._read(op.tensor(place), op.tensor(place))
        results = OPERATORS[kind](op)
        results = results if isinstance(results, list) else [results]
        self._variables |= zip(map(op.tensor, carried), results[1:], strict=False)
        if isinstance(results[0], Probabilities | Winner):
            return [replace(results[0], tensor=operator.inputs[0])]
        results = [np.asarray(r) if isinstance(r, np.generic) else r for r in results]
        grids = {
            t.grid
            for t, x in zip(op.input_tensors, inputs, strict=True)
            if t and isinstance(x, Value)
        }
        if kind in MOVES and grids == {op.output.grid}:
            return results
        return list(map(on_grid, results, op.output_tensors))

    def _read(self, name: Hashable, tensor: Tensor) -> Any:
        if name not in self._variables:
            state = self.state(tensor, self._initial.get(name, 0.0))
            self.carried[name], self._variables[name] = (state, tensor), state.value
        return self._variables[name]

    def _subgraph(self, op: Operation, role: str) -> Subgraph:
        return self._file.subgraphs[op.option(f"{role}SubgraphIndex")]

    def _control(self, kind: str, op: Operation) -> list[Any]:
        match kind:
            case "VAR_HANDLE":
                return [(op.option("container"), op.option("sharedName"))]
            case "READ_VARIABLE":
                return [self._read(op.inputs[0], op.output)]
            case "ASSIGN_VARIABLE":
                self._variables[op.inputs[0]] = op.inputs[1]
            case "CALL_ONCE":
                running, self._variables = self._variables, self._initial
                self.run(self._subgraph(op, "init"), [])
                self._variables = running
            case "WHILE":
                body = self._subgraph(op, "body")
                return self._as_sequence(op, body) or self._loop(op, lambda v: self.run(body, v))
        return []

    def _loop(self, op: Operation, turn: Callable[[list[Any]], list[Any]]) -> list[Any]:
        values, condition = op.inputs, self._subgraph(op, "cond")
        while True:
            (going,) = self.run(condition, values)
            if going is _REFUSED or any(value is _REFUSED for value in values):
                return [_REFUSED] * len(values)
            if isinstance(going, Value):
                raise Unsupported("runs for a number of turns that is not fixed")
            if not going:
                return values
            values = turn(values)

    def _as_sequence(self, op: Operation, body: Subgraph) -> list[Any] | None:
        """Walks all of the loop but its cell: once for the cell's operands, and again with the
        states that it makes of them."""
        if any(o.kind in _CONTROL for o in body.operators) or not (cell := Cell.find(body)):
            return None
        name, operands = self._draft.name, []

        def loop(states_after: Callable[[int], list[Any]]) -> list[Any]:
            turns = itertools.count()
            operands.clear()

            def turn(given: list[Any]) -> list[Any]:
                values = dict(zip(body.inputs, given, strict=True))
                for place, state in zip(cell.states, states_after(next(turns)), strict=True):
                    values[body.outputs[place]] = state.reshape(given[place].shape)
                self._walk(body, cell.rest, values)
                operands.append({k: self._operand(body, k, values) for k in cell.operands})
                return [self._operand(body, k, values) for k in body.outputs]

            return self._loop(op, turn)

        starts = [op.inputs[place] for place in cell.states]
        blanks = [np.zeros(start.shape) for start in starts]
        if any(result is _REFUSED for result in loop(lambda _: blanks)) or not operands:
            return None
        self._draft.name = _layer_name(body.tensors[body.outputs[cell.states[0]]].name, name)
        states = cell.over_sequence(operands, starts)
        return states and loop(lambda turn: [state[turn] for state in states])


def _title(operator: Operator, name: str) -> str:
    return f"node '{name.partition(';')[0][-80:]}' ({operator.kind}, number {operator.number})"


def _layer_name(tensor: str, otherwise: str) -> str:
    """The converter joins the names of all that it fused; the layer's own is in the first."""
    parts = tensor.partition(";")[0].partition("/while/")
    scopes = parts[0].split("/")
    return scopes[-1] if parts[1] else scopes[-2] if len(scopes) > 2 else otherwise.lower()
