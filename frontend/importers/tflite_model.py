"""A TFLite model, float or int8: walked with one sample, in real units throughout."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurogate.common.errors import InputError
from neurogate.frontend.importers.assemble import assemble
from neurogate.frontend.importers.classifier import (
    Probabilities,
    Winner,
    has_one_winner,
    port_of,
    scores_of,
)
from neurogate.frontend.importers.recurrent import State
from neurogate.frontend.importers.source import Source, States, pair_states, refusal
from neurogate.frontend.importers.tflite_file import Step, Subgraph, Tensor, TfliteFile, load_tflite
from neurogate.frontend.importers.tflite_operators import (
    OPERATORS,
    STATE_OPERANDS,
    Operation,
    on_grid,
)
from neurogate.frontend.importers.tflite_reference import Reference
from neurogate.frontend.importers.values import Draft, Unsupported, Value, check_size, constant
from neurogate.golden.rounding import Rounding

MAX_STEPS = 2**16
"""Operators walked, with each turn of a loop counted."""
_MAX_DEPTH = 8
_LOST = object()
"""Stands for what a refused operator would have given."""
_STATEFUL = ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE", "WHILE")
# Its integer kernels round twice, the first time to a hundredth of a step or so.
_STEP_NOISE = 0.03


def read_tflite(path: Path, states: States = None) -> Source:
    file = load_tflite(path)
    try:
        with np.errstate(all="ignore"):
            return _source(file, states)
    except InputError:
        raise
    except Unsupported as problem:
        raise InputError(f"{path}: an input or output {problem}") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path} is malformed ({error}); export it again") from error


def _source(file: TfliteFile, states: States) -> Source:
    main = file.subgraphs[0]
    names = [
        {main.tensors[k].name: k for k in ports}
        | {n: k for n, k in file.aliases.items() if k in ports}
        for ports in (main.inputs, main.outputs)
    ]
    pairs = pair_states(states, *names)
    data = [k for k in main.inputs if k not in pairs]
    walk = _Walk(file, Draft(sum(_size(main.tensors[k]) for k in data)))
    whole, first, given, held = walk.draft.value(0, (walk.draft.starts[1],)), 0, [], {}
    for k in main.inputs:
        tensor = main.tensors[k]
        if k in pairs:
            held[k] = walk.state(tensor, np.zeros(tensor.shape))
            given.append(held[k].value)
            continue
        value = whole[first : first + _size(tensor)].reshape(tensor.shape)
        first += value.size
        if tensor.dtype.kind in "iu" and not tensor.grid and tensor.dtype.itemsize <= 2:
            value = value.round(Rounding.HALF_EVEN, *tensor.limits)
        given.append(on_grid(value, tensor, Rounding.HALF_EVEN))
    results = dict(zip(main.outputs, walk.run(main, given), strict=True))
    if walk.problems:
        raise refusal(list(walk.problems))
    for k, state in held.items():
        if not isinstance(results[pairs[k]], Value) or results[pairs[k]].size != state.value.size:
            raise InputError(f"'{main.tensors[pairs[k]].name}' does not have the size of its state")
        state.close(on_grid(results[pairs[k]], main.tensors[k]))
    walk.close_variables()

    results = {k: value for k, value in results.items() if k not in pairs.values()} or results
    winners = [result for result in results.values() if isinstance(result, Winner)]
    results = {
        int(r.tensor) if isinstance(r, Winner) else k: r.of if isinstance(r, Winner) else r
        for k, r in results.items()
    }
    if winners and len(results) > 1:
        raise InputError(
            "a design picks a winner only among all of its outputs; export it with one"
        )
    ports = tuple(port_of(result, main.tensors[k].name) for k, result in results.items())
    classifies = bool(winners) or has_one_winner(ports)
    graph = assemble(
        walk.draft,
        list(map(scores_of, results.values())),
        on_grid=walk.has_integer_weights,
        compared=classifies,
        inputs=tuple(
            port_of(np.empty(main.tensors[k].shape, bool), main.tensors[k].name) for k in data
        ),
        outputs=ports,
    )
    if classifies:
        graph = replace(
            graph.as_classifier(tuple(map(str, range(graph.output_size)))), label_type="int"
        )
    reference = Reference(file, data, list(results), pairs, carries=bool(walk.carried))
    quantised = any(
        main.tensors[k].grid for step in main.steps for k in step.outputs if step.kind in OPERATORS
    )
    return Source(graph, reference, "LiteRT", _STEP_NOISE if quantised else 1e-4)


def _size(tensor: Tensor) -> int:
    check_size(math.prod(tensor.shape) if min(tensor.shape, default=1) > 0 else 0)
    return math.prod(tensor.shape)


class _Walk:
    def __init__(self, file: TfliteFile, draft: Draft) -> None:
        self.file, self.draft = file, draft
        self.problems: dict[str, None] = {}
        self.has_integer_weights = False
        self.variables: dict[Any, Any] = {}
        """What each holds now."""
        self.carried: dict[Any, tuple[State, Tensor]] = {}
        """Those that were read before they were assigned, in this sample."""
        self._initial: dict[Any, Any] = {}
        self._steps = self._depth = 0

    def state(self, tensor: Tensor, initial: Any) -> State:
        step, limits = (tensor.grid[0], tensor.limits) if tensor.grid else (1.0, None)
        _size(tensor)
        return State.across_samples(self.draft, np.reshape(initial, tensor.shape), step, limits)

    def close_variables(self) -> None:
        for name, (state, tensor) in self.carried.items():
            value = self.variables[name]
            if value is state.value:
                raise InputError(f"the variable '{tensor.name}' is never assigned; freeze it")
            state.close(
                on_grid(value if isinstance(value, Value) else constant(state.value, value), tensor)
            )

    def run(self, graph: Subgraph, given: list[Any]) -> list[Any]:
        values: dict[int, Any] = {-1: None, **dict(zip(graph.inputs, given, strict=True))}
        self._depth += 1
        for index, step in enumerate(graph.steps):
            self._steps += 1
            if self._steps > MAX_STEPS or self._depth > _MAX_DEPTH:
                raise InputError(f"the model takes more than {MAX_STEPS:,} operators for a sample")
            name = graph.tensors[step.outputs[0]].name if step.outputs else ""
            title = f"node '{name[-60:]}' ({step.kind}, number {index + 1})"
            self.draft.name = _layer_name(name, step.kind)
            try:
                results = self._visit(graph, step, values)
            except Unsupported as problem:
                self.problems[f"{title} {problem}"] = None
                results = [_LOST] * len(step.outputs)
            except InputError:
                raise
            except Exception as error:  # numpy raises many kinds on shapes that make no sense
                raise InputError(f"{title} is malformed ({error}); export it again") from error
            values |= zip(step.outputs, results, strict=False)
        self._depth -= 1
        return [self._operand(graph, k, values) for k in graph.outputs]

    def _operand(self, graph: Subgraph, k: int, values: dict[int, Any]) -> Any:
        if k not in values:
            tensor = graph.tensors[k]
            values[k] = (
                np.zeros(_size(tensor)).reshape(tensor.shape)
                if tensor.is_variable
                else tensor.constant()
            )
            if values[k] is None:
                raise ValueError(f"nothing gives the tensor '{tensor.name}'")
            self.has_integer_weights |= len(tensor.shape) > 1 and tensor.dtype.itemsize == 1
        return values[k]

    def _visit(self, graph: Subgraph, step: Step, values: dict[int, Any]) -> list[Any]:
        if step.kind not in (*OPERATORS, *_STATEFUL):
            raise Unsupported("is not supported")
        inputs = [self._operand(graph, k, values) for k in step.inputs]
        operands = [graph.tensors[k] if k >= 0 else None for k in step.inputs]
        op = Operation(inputs, step.options, operands, [graph.tensors[k] for k in step.outputs])
        if any(value is _LOST for value in inputs):
            return [_LOST] * len(step.outputs)
        if step.kind in _STATEFUL:
            return self._stateful(step.kind, op)
        if (
            any(isinstance(value, Probabilities | Winner) for value in inputs)
            and step.kind != "ARG_MAX"
        ):
            if step.kind not in ("QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE", "CAST"):
                raise Unsupported("comes after the softmax, where only the winner may follow")
            return inputs[:1]
        # A fused cell's variables start afresh for a sequence, and carry over for a single step.
        places = STATE_OPERANDS.get(step.kind, ())
        carries = places if places and op.x.size == op.x.shape[-1] else ()
        for place in carries:
            inputs[place] = self._read(operands[place], operands[place])  # pyright: ignore[reportArgumentType]
        results = OPERATORS[step.kind](op)
        results = results if isinstance(results, list) else [results]
        self.variables |= {
            operands[place]: end for place, end in zip(carries, results[1:], strict=False)
        }
        if isinstance(results[0], Winner):
            return [replace(results[0], tensor=step.inputs[0])]
        results = [np.asarray(r) if isinstance(r, np.generic) else r for r in results]
        return [on_grid(*pair) for pair in zip(results, op.results, strict=False)]

    def _read(self, name: Any, tensor: Tensor) -> Any:
        if name not in self.variables:
            state = self.state(tensor, self._initial.get(name, np.zeros(tensor.shape)))
            self.carried[name], self.variables[name] = (state, tensor), state.value
        return self.variables[name]

    def _stateful(self, kind: str, op: Operation) -> list[Any]:
        subgraphs = self.file.subgraphs
        match kind:
            case "VAR_HANDLE":
                return [(op.get("container"), op.get("sharedName"))]
            case "READ_VARIABLE":
                return [self._read(op.inputs[0], op.results[0])]
            case "ASSIGN_VARIABLE":
                self.variables[op.inputs[0]] = op.inputs[1]
            case "CALL_ONCE":
                running, self.variables = self.variables, self._initial
                self.run(subgraphs[op.get("initSubgraphIndex")], [])
                self.variables = running
            case "WHILE":
                return self._unrolled(op)
        return []

    def _unrolled(self, op: Operation) -> list[Any]:
        """A loop of a fixed length, such as Keras makes of a recurrent layer, turn by turn."""
        test, body = (
            self.file.subgraphs[op.get(f"{part}SubgraphIndex")] for part in ("cond", "body")
        )
        values = op.inputs
        while True:
            self._steps += 1
            (going,) = self.run(test, values)
            if going is _LOST or any(value is _LOST for value in values):
                return [_LOST] * len(values)
            if isinstance(going, Value) or self._steps > MAX_STEPS:
                raise Unsupported("runs for a number of turns that is not fixed")
            if not going:
                return values
            values = self.run(body, values)


def _layer_name(tensor: str, kind: str) -> str:
    """The converter joins the names of all that it fused; the layer's own is in the first."""
    parts = tensor.partition(";")[0].split("/")
    return parts[-2] if len(parts) > 2 else kind.lower()
