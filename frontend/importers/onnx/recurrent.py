"""ONNX's `RNN`, `GRU` and `LSTM`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from neurogate.frontend.importers import recurrent
from neurogate.frontend.importers.functions import FUNCTIONS
from neurogate.frontend.importers.onnx.operation import Operation, Operator, real
from neurogate.frontend.importers.recurrent import Cell, Gate, Squash
from neurogate.frontend.importers.values import Unsupported, Value, rearranged

_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_PARAMETERS = {"HardSigmoid": ("alpha", "beta"), "LeakyRelu": ("alpha",), "Elu": ("alpha",)}


def _squashes(op: Operation, directions: int) -> Iterator[Squash]:
    given = {name: iter(op.get(f"activation_{name}", [])) for name in ("alpha", "beta")}
    known, limit = {name.lower(): name for name in FUNCTIONS}, op.get("clip", np.inf)
    for spelled in op.get("activations", _ACTIVATIONS[op.kind] * directions):
        if (name := known.get(spelled.lower())) is None:
            raise Unsupported(f"has the activation {spelled}")
        taken = {key: next(given[key], None) for key in _PARAMETERS.get(name, ())}
        function = partial(FUNCTIONS[name], **{k: v for k, v in taken.items() if v is not None})
        yield lambda x, function=function: function(x.clip(-limit, limit))


def _cell(op: Operation, direction: int, squashes: list[Squash]) -> Cell:
    size = op.real(2).shape[-1]
    inputs, own = (op.real(place)[direction] for place in (1, 2))
    count = len(own) // size
    biases = op.real(3, np.zeros((2, 2 * len(own))))[direction].reshape(2, count, size)
    late = op.kind == "GRU" and op.get("linear_before_reset")
    gates = [
        Gate(
            inputs[k * size : (k + 1) * size],
            own[k * size : (k + 1) * size],
            biases[0, k] if late and k == 2 else biases[:, k].sum(axis=0),
            squashes[count > 1 and k == count - 1],
        )
        for k in range(count)
    ]
    if op.kind == "RNN":
        return recurrent.rnn(gates[0])
    if op.kind == "GRU":
        return recurrent.gru(gates[0], gates[1], gates[2], biases[1, 2] if late else None)
    if op.get("input_forget"):
        raise Unsupported("couples its input and forget gates")
    peepholes = None if op.operand(7) is None else op.real(7)[direction].reshape(3, size)
    return recurrent.lstm(gates, squashes[2], peepholes)


def _recurrent(op: Operation) -> list[Value]:
    batch_first, size = op.get("layout", 0), op.real(2).shape[-1]
    x = op.x.transpose(1, 0, 2) if batch_first else op.x
    if x.shape[1] != 1:
        raise Unsupported(f"runs {x.shape[1]} sequences at once; a sample may hold only one")
    if (op.constant(4, np.array(len(x.atoms))) != len(x.atoms)).any():
        raise Unsupported("stops before the end of its sequence")
    ways = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}[
        op.get("direction", "forward")
    ]
    squashes, each = list(_squashes(op, len(ways))), len(_ACTIVATIONS[op.kind])
    zeros = np.zeros((1, len(ways), size) if batch_first else (len(ways), 1, size))
    starts = [real(op.operand(place, zeros)) for place in range(5, 7 if op.kind == "LSTM" else 6)]
    sequences, finals = [], []
    for direction, way in enumerate(ways):
        cell = _cell(op, direction, squashes[direction * each :])
        # A constant start repeats for each sample of a fixed batch.
        first = [start[(0, direction) if batch_first else (direction, 0)] for start in starts]
        states = recurrent.over_sequence(cell, x[::way, 0], first)
        sequences.append(states[0][::way])
        finals.append([state[-1] for state in states])
    y = rearranged(lambda arrays: np.stack(arrays, axis=1), sequences)
    ends = [rearranged(np.stack, state) for state in zip(*finals, strict=True)]
    if batch_first:
        return [y[np.newaxis], *(end[np.newaxis] for end in ends)]
    return [y[:, :, np.newaxis], *(end[:, np.newaxis] for end in ends)]


def _quantised_lstm(op: Operation) -> list[Value]:
    """onnxruntime's, whose weights are transposed codes. It rounds nothing to a fixed grid."""
    inputs = op.inputs[:8]
    for place, grid in ((1, 8), (2, 10)):
        codes = op.real(place).swapaxes(1, 2)
        scale, zero = (op.real(k).reshape(len(codes), -1, 1) for k in (grid, grid + 1))
        inputs[place] = (codes - zero) * scale
    return _recurrent(replace(op, kind="LSTM", inputs=inputs))


OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(_ACTIVATIONS, _recurrent),
    "DynamicQuantizeLSTM": _quantised_lstm,
}
