"""TFLite's fused recurrent layers."""

import math
from operator import mul, truediv

import numpy as np

from neurogate.frontend.importers import recurrent
from neurogate.frontend.importers.functions import FUNCTIONS
from neurogate.frontend.importers.tflite.operation import Operation, Rule
from neurogate.frontend.importers.tflite.rounding import on_grid, same_codes
from neurogate.frontend.importers.values import Unsupported, Value

_LSTM, _RNN = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UNIDIRECTIONAL_SEQUENCE_RNN"
STATE_OPERANDS = {_LSTM: (18, 19), _RNN: (4,)}
# An LSTM's operands; each of the first three begins those of its input, forget, candidate and
# output gates.
_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES = 1, 5, 12
_PEEPHOLES, _PROJECTION, _NORMALISATION = (9, 11, 10), 16, 21


def _over_sequence(op: Operation, cell: recurrent.Cell, places: tuple[int, ...]) -> list[Value]:
    """The outputs, and then each state at the end. `places` are the states' operands."""
    x = op.x if op.option("timeMajor") else op.x.transpose(1, 0, 2)
    if x.shape[1] != 1:
        raise Unsupported(f"runs {x.shape[1]} sequences at once; a sample may hold only one")
    # A quantised state is fed back as its codes.
    steps = [(op.tensor(place).grid or (1.0,))[0] for place in places]

    def on_codes(x: Value, codes: list[Value]) -> list[Value]:
        return list(map(truediv, cell(x, list(map(mul, codes, steps))), steps))

    starts = [op.inputs[place] / step for place, step in zip(places, steps, strict=True)]
    states = list(map(mul, recurrent.over_sequence(on_codes, x[:, 0], starts), steps))
    y = same_codes(states[0], op.tensor(places[0]), op.output)
    y = y[:, np.newaxis] if op.option("timeMajor") else y[np.newaxis]
    return [y, *(state[-1:] for state in states)]


def _lstm(op: Operation) -> list[Value]:
    extras = op.constant(_PROJECTION), op.constant(_NORMALISATION)
    if op.constant(_INPUT_WEIGHTS) is None or any(extra is not None for extra in extras):
        raise Unsupported("has coupled gates, a projection or a layer normalisation")
    gates = [
        recurrent.Gate(
            op.constant(_INPUT_WEIGHTS + k),
            op.constant(_RECURRENT_WEIGHTS + k),
            op.constant(_BIASES + k),
            op.activated if k == 2 else FUNCTIONS["Sigmoid"],
        )
        for k in (0, 3, 1, 2)
    ]
    peepholes = [op.constant(place) for place in _PEEPHOLES]
    hidden, memory = map(op.tensor, STATE_OPERANDS[_LSTM])
    limit = op.option("cellClip") or math.inf
    limit = min(limit, memory.grid[0] * memory.limits[1]) if memory.grid else limit
    cell = recurrent.lstm(
        gates, op.activated, None if peepholes[0] is None else np.stack(peepholes), limit
    )
    output = op.intermediates[-1] if op.intermediates and hidden.grid else hidden

    def rounded(x: Value, states: list[Value]) -> list[Value]:
        h, c = cell(x, states)
        return [on_grid(same_codes(h, output, hidden), hidden), on_grid(c, memory)]

    return _over_sequence(op, rounded, STATE_OPERANDS[_LSTM])


def _rnn(op: Operation) -> list[Value]:
    gate = recurrent.Gate(op.constant(1), op.constant(2), op.constant(3), op.activated)
    return _over_sequence(op, recurrent.rnn(gate), STATE_OPERANDS[_RNN])


RECURRENT: dict[str, Rule] = {_LSTM: _lstm, _RNN: _rnn}
