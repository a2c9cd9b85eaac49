"""State: recurrent cells over a sequence, and values that carry over from sample to sample."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.float_graph import FloatProduct, FloatSum
from neurogate.frontend.importers.fusion import fuse
from neurogate.frontend.importers.layers import dense
from neurogate.frontend.importers.values import (
    Bounds,
    Draft,
    Operand,
    Unsupported,
    Value,
    constant,
    elementwise,
    rearranged,
)
from neurogate.golden.nodes import Delay, Max, Node, View

Squash = Callable[[Value], Value]
Cell = Callable[[Value, list[Value]], list[Value]]
"""From a step's inputs and the states before it, to those after it; the first is its output."""


class State:
    """A delay whose source is still to come. It holds its values as multiples of `step`."""

    def __init__(
        self, draft: Draft, delay: Delay, step: float = 1.0, whole: Bounds | None = None
    ) -> None:
        self._draft, self._step = draft, step
        self.value = draft.add(replace(delay, initial=delay.initial / step), whole) * step
        self._tensor = len(draft.nodes)

    @classmethod
    def across_samples(
        cls, draft: Draft, initial: NDArray, step: float = 1.0, whole: Bounds | None = None
    ) -> "State":
        shape = tuple(size for size in initial.shape if size > 1) or (1,)
        state = cls(draft, Delay(shape=shape, source=0, initial=initial.ravel()), step, whole)
        state.value = state.value.reshape(initial.shape)
        return state

    def close(self, value: Value) -> None:
        draft, held = self._draft, value.reshape(self.value.shape) / self._step
        owners = np.unique(draft.owners(held.atoms)).tolist()
        # A product or a maximum takes its format from its sources, which a loop cannot give it.
        derived = any(k and isinstance(draft.nodes[k - 1], FloatProduct | Max) for k in owners)
        if derived or held.offset.any() or not np.allclose(held.scale, 1, rtol=1e-12, atol=0):
            held = elementwise([held])
        delay = draft.nodes[self._tensor - 1]
        draft.nodes[self._tensor - 1] = replace(delay, source=draft.tensor(held.atoms))


def over_sequence(cell: Cell, x: Value, starts: Sequence[Operand]) -> list[Value]:
    """Each state after each step of `x`, which is (steps, inputs)."""
    draft, steps = x.draft, len(x.atoms)
    if steps == 1:
        return cell(
            x, [(s if isinstance(s, Value) else constant(x, s)).reshape(1, -1) for s in starts]
        )
    # All that the loop reads is in place before it, so that it holds only its own nodes.
    x = x if _same_at_each_step(x) else elementwise([x])
    draft.tensor(x.atoms)
    delays = []
    for start in starts:
        delay = Delay(
            shape=(steps, start.size), source=0, initial=np.zeros(start.size), sequence=True
        )
        if isinstance(start, Value):
            plain = (start.scale == 1).all() and not start.offset.any()
            delays.append(
                replace(delay, start=draft.tensor((start if plain else elementwise([start])).atoms))
            )
        else:
            delays.append(replace(delay, initial=start.ravel().astype(np.float64)))
    states = [State(draft, delay) for delay in delays]
    results = [_summed(result) for result in cell(x, [state.value for state in states])]
    for state, result in zip(states, results, strict=True):
        state.close(result)
    return results


def _same_at_each_step(x: Value) -> bool:
    return bool((x.scale == x.scale[:1]).all() and (x.offset == x.offset[:1]).all())


def _summed(x: Value) -> Value:
    """What the loop hands on is what it feeds back."""
    node = x.draft.nodes[x.draft.owners(x.atoms).flat[0] - 1]
    return elementwise([x]) if isinstance(node, FloatProduct) else x


def traced(step: Cell, input_size: int, state_sizes: Sequence[int]) -> Cell:
    """A cell for all steps at once, from one for a single step's flat values.

    A loop can hold no views, so the step is fused first: that cuts joint weights into their gates.
    """
    draft, states = Draft(input_size), []
    for place, size in enumerate(state_sizes):
        draft.name = str(place)
        states.append(draft.add(Delay(shape=(size,), source=0, initial=np.zeros(size))))
    results = [elementwise([x.reshape(-1)]) for x in step(draft.value(0, (input_size,)), states)]
    atoms = np.concatenate([result.atoms for result in results])
    draft.add(View(shape=atoms.shape, parts=(draft.tensor(atoms),), index=np.arange(len(atoms))))
    nodes = fuse(input_size, draft.nodes, on_grid=False)

    def cell(x: Value, states: list[Value]) -> list[Value]:
        values = [x]
        for node in nodes:
            sources = [values[source] for source in node.sources]
            values.append(
                states[int(node.name)] if isinstance(node, Delay) else _at_each_step(node, sources)
            )
        ends = np.cumsum([0, *state_sizes]).tolist()
        return [values[-1][:, first:last] for first, last in itertools.pairwise(ends)]

    return cell


def _at_each_step(node: Node, sources: list[Value]) -> Value:
    if isinstance(node, View):
        return rearranged(lambda parts: node(*parts), sources)
    if isinstance(node, FloatProduct):
        return sources[0] * sources[1]
    if not (isinstance(node, FloatSum) and node.flat):
        raise Unsupported("pools or convolves in each step of a sequence")
    terms = [dense(x, term.matrix()) for term, x in zip(node.terms, sources, strict=True)]
    total = sum(terms[1:], terms[0]) + node.biases
    activation = {name: getattr(node, name) for name in ("low", "high", "rounding", "function")}
    return total if node.linear else elementwise([total], **activation)


@dataclass(frozen=True, eq=False)
class Gate:
    """Weights have a row per unit."""

    inputs: NDArray
    recurrent: NDArray
    bias: NDArray
    squash: Squash

    def __call__(self, x: Value, h: Value, extra: Value | float = 0.0) -> Value:
        return self.squash(dense(x, self.inputs) + dense(h, self.recurrent) + self.bias + extra)


def rnn(gate: Gate) -> Cell:
    return lambda x, states: [gate(x, states[0])]


def gru(update: Gate, reset: Gate, candidate: Gate, recurrent_bias: NDArray | None) -> Cell:
    """With a `recurrent_bias`, the reset gate acts after the candidate's recurrent weights."""

    def cell(x: Value, states: list[Value]) -> list[Value]:
        h = states[0]
        if recurrent_bias is None:
            new = candidate(x, reset(x, h) * h)
        else:
            gated = reset(x, h) * (dense(h, candidate.recurrent) + recurrent_bias)
            new = candidate.squash(dense(x, candidate.inputs) + gated + candidate.bias)
        return [new + update(x, h) * (h - new)]

    return cell


def lstm(
    gates: Sequence[Gate], squash: Squash, peepholes: NDArray | None = None, limit: float = np.inf
) -> Cell:
    """The gates are input, output, forget and candidate; the first three may have `peepholes`."""

    def cell(x: Value, states: list[Value]) -> list[Value]:
        def gate(index: int, c: Value) -> Value:
            peeps = peepholes is not None and index < len(peepholes)
            return gates[index](x, states[0], c * peepholes[index] if peeps else 0.0)  # pyright: ignore[reportOptionalSubscript]

        c = states[1]
        c = (gate(2, c) * c + gate(0, c) * gate(3, c)).clip(-limit, limit)
        return [gate(1, c) * squash(replace(c, curve=None)), c]

    return cell
