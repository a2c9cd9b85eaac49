"""A circuit in operations. What it carries from step to step becomes states."""

import numpy as np

from neurogate.golden.circuit import RANDOM_BITS, Circuit, Group, Product
from neurogate.golden.formats import MAX_SUM_BITS, Format
from neurogate.golden.narrowing import Narrowing
from neurogate.plan.unrolled.arithmetic import (
    activate,
    less,
    narrowed,
    narrowed_sums,
    product_terms,
    select,
)
from neurogate.plan.unrolled.ops import Constant, Elapsed, Input, Op, ResetFlag, Scramble, State
from neurogate.plan.unrolled.sums import shifted

_UNLIMITED = Narrowing.to(Format(MAX_SUM_BITS))


def unroll_circuit(circuit: Circuit) -> list[Op]:
    """An operation for each code of a result."""
    reset, inputs = ResetFlag(), circuit.input.size
    last_outputs = [
        State(*_output_range(group)) for group in circuit.groups for _ in range(group.size)
    ]
    signals: list[Op] = [Input(k, circuit.input.format) for k in range(inputs)]
    signals += [_recall(state, reset) for state in last_outputs]
    for group, place in zip(circuit.groups, circuit.places, strict=True):
        terms = [signals[signal] for signal in group.reads]
        terms += [_multiply(product, signals) for product in group.products]
        signals[place] = _fire(group, _move(group, terms, reset), reset)
    for state, signal in zip(last_outputs, signals[inputs:], strict=True):
        state.next = signal
    return [signals[signal] for signal in circuit.output_signals]


def _output_range(group: Group) -> tuple[int, int]:
    if group.seeds is not None:
        return 0, 1
    if group.table:
        return int(group.table.outputs.min()), int(group.table.outputs.max())
    return group.narrowing.low, group.narrowing.high


def _recall(state: State, reset: Op) -> Op:
    return select(reset, Constant(state.initial), state)


def _multiply(product: Product, signals: list[Op]) -> Op:
    value = signals[product.factors[0]]
    for factor, shift in zip(product.factors[1:], product.shifts, strict=True):
        value = narrowed(product_terms(value, signals[factor]), shift, _UNLIMITED)
    return value


def _move(group: Group, terms: list[Op], reset: Op) -> list[Op]:
    """Weighted sum and dynamics."""
    kept = [State(group.state.low, group.state.high) for _ in range(group.size * bool(group.keep))]
    weights = np.hstack([group.weights, group.keep * np.eye(group.size, len(kept), dtype=np.int64)])
    terms = [*terms, *(_recall(state, reset) for state in kept)]
    shifts = np.full(group.size, group.shift)
    states = narrowed_sums(terms, weights, group.biases, shifts, group.state)
    for state, moved in zip(kept, states, strict=False):
        state.next = moved
    if not group.delay:
        return states
    filled, delayed = Elapsed(reset, group.delay), []
    for moved in states:
        line = State(moved.low, moved.high, depth=group.delay)
        line.next = moved
        delayed.append(select(filled, line, Constant(0)))
    return delayed


def _fire(group: Group, states: list[Op], reset: Op) -> list[Op]:
    outputs = [
        activate(narrowed([(group.gain, x)], group.output_shift, group.narrowing), group.table)
        for x in states
    ]
    if group.seeds is None:
        return outputs
    fired = []
    for chance, seed in zip(outputs, group.seeds.tolist(), strict=True):
        word = State(0, 2**RANDOM_BITS - 1, initial=seed)
        word.next = Scramble(_recall(word, reset))
        fired.append(less(shifted(word.next, group.chance_bits - RANDOM_BITS), chance))
    return fired
