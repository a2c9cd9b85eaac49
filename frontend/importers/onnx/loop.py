"""ONNX's `Loop`, as far as it is a recurrent cell over a sequence: tf2onnx writes Keras's so."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from neurogate.frontend.importers import recurrent
from neurogate.frontend.importers.onnx.graph import names_read, needed_nodes
from neurogate.frontend.importers.onnx.operation import Operation, real
from neurogate.frontend.importers.values import Unsupported, Value, rearranged

RunBody = Callable[[Mapping[str, Any], Sequence[str]], list[Any]]
"""From some tensors of the body to the wanted ones."""
MAX_STEPS = 4096


class Loop:
    """What it carries from step to step is a constant, a counter or a state."""

    def __init__(self, op: Operation, scope: Mapping[str, Any], run_body: RunBody) -> None:
        self._body: onnx.GraphProto = op.get("body")
        self._run_body = run_body
        self._copied = {n.output[0]: n.input[0] for n in self._body.node if n.op_type == "Identity"}
        self._number, self._running, *carried = (port.name for port in self._body.input)
        self._goes_on, *outputs = (port.name for port in self._body.output)
        self._starts = dict(zip(carried, op.inputs[2:], strict=True))
        self._next = dict(zip(carried, outputs, strict=False))
        self._collected = outputs[len(carried) :]

        starts = self._starts.items()
        self._fixed = {name: x for name, x in starts if self._original(self._next[name]) == name}
        changing = {name: x for name, x in starts if name not in self._fixed}
        self._counters = {
            name: x
            for name, x in changing.items()
            if not isinstance(x, Value) and x.dtype.kind != "f"
        }
        self._states = {name: real(x) for name, x in changing.items() if name not in self._counters}
        outer = {name: x for name, x in {**scope, **self._fixed}.items() if isinstance(x, Value)}
        reads = [n for n in self._body.node if n.op_type == "Gather" and n.input[0] in outer]
        self._reads = [node.output[0] for node in reads]
        self._check_step({*outer, *self._counters, self._number})
        self._steps = self._count_through(op)

    def _original(self, name: str) -> str:
        for _ in self._copied:
            name = self._copied.get(name, name)
        return name

    def _check_step(self, outside: set[str]) -> None:
        updates = [self._next[name] for name in self._states]
        step = [node for _, node in needed_nodes(self._body, updates, self._reads)]
        only_states = set(map(self._original, self._collected)) <= set(map(self._original, updates))
        if not (updates and self._reads and only_states and outside.isdisjoint(names_read(step))):
            raise Unsupported(
                "is taken only as a recurrent cell, which reads one step of a sequence and its own "
                "states, and gives those states"
            )

    def _count_through(self, op: Operation) -> list[list[Value]]:
        """What each step reads of the sequences. It leaves the counters at their ends."""
        most, running = op.constant(0, np.array(np.inf)).item(), op.constant(1, np.array(True))
        wanted = [self._goes_on, *(self._next[name] for name in self._counters), *self._reads]
        steps = []
        while len(steps) < most and (op.operand(1) is None or running.item()):
            if len(steps) == MAX_STEPS:
                raise Unsupported(f"takes more than {MAX_STEPS:,} steps")
            given = {self._number: np.array(len(steps)), self._running: running}
            running, *rest = self._run_body(given | self._starts | self._counters, wanted)
            if any(isinstance(x, Value) for x in (running, *rest[: len(self._counters)])):
                raise Unsupported("counts or ends by the inputs")
            self._counters = dict(zip(self._counters, rest, strict=False))
            steps.append(rest[len(self._counters) :])
        return steps

    def _step(self, x: Value, states: list[Value]) -> list[Value]:
        given, first = dict(self._fixed), 0
        for name, like in zip(self._reads, self._steps[0], strict=True):
            given[name], first = x[first : first + like.size].reshape(like.shape), first + like.size
        for (name, like), state in zip(self._states.items(), states, strict=True):
            given[name] = state.reshape(like.shape)
        return self._run_body(given, [self._next[name] for name in self._states])

    def results(self) -> list[Any]:
        """The last of all that it carries; then the states that it collects, after each step."""
        flat = [read.reshape(-1) for step in self._steps for read in step]
        x = rearranged(np.concatenate, flat).reshape(len(self._steps), -1)
        starts = list(self._states.values())
        cell = recurrent.traced(self._step, x.shape[1], [start.size for start in starts])
        found = recurrent.over_sequence(cell, x, starts)
        sequences = {
            name: sequence.reshape(-1, *like.shape)
            for (name, like), sequence in zip(self._states.items(), found, strict=True)
        }
        last = self._fixed | self._counters | {name: each[-1] for name, each in sequences.items()}
        by_output = {self._original(self._next[name]): each for name, each in sequences.items()}
        collected = [by_output[self._original(name)] for name in self._collected]
        return [*(last[name] for name in self._starts), *collected]
