"""Networks of any topology that act in time: dynamics, feedback, products and chance."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np

from neurogate.golden.activations import Activation
from neurogate.golden.circuit_behaviour import behaviour
from neurogate.golden.design import Answers, Column, Flag, Model, Outcome
from neurogate.golden.errors import InputError
from neurogate.golden.formats import MAX_SUM_BITS, Codes, Coding, Format
from neurogate.golden.narrowing import Narrowing, round_shift
from neurogate.golden.tables import Table

DYNAMICS = ("none", "integrator", "lag", "delay")
RANDOM_BITS = 32
SCRAMBLE_SHIFTS = (13, 17, 5)
MAX_DELAYED_VALUES = 2**22
_BLOCK_ROWS = 2048


def scramble(words: Codes) -> Codes:
    """One step of Marsaglia's xorshift32, which visits every word but zero."""
    left, right, left_again = SCRAMBLE_SHIFTS
    words = (words ^ words << left) & (2**RANDOM_BITS - 1)
    words = words ^ words >> right
    return (words ^ words << left_again) & (2**RANDOM_BITS - 1)


@dataclass(frozen=True)
class Dynamics:
    """What a group's `keep` and `delay` stand for; `time` is in seconds."""

    kind: str = "none"
    time: float = 0.0

    def __str__(self) -> str:
        return f"{self.kind} ({self.time:g} s)" if self.time else self.kind


@dataclass(frozen=True)
class Product:
    """Signals multiplied in turn; each multiplication is rounded half up by its shift."""

    factors: tuple[int, ...]
    shifts: tuple[int, ...]

    def __call__(self, signals: Codes) -> Codes:
        value = signals[:, self.factors[0]]
        for factor, shift in zip(self.factors[1:], self.shifts, strict=True):
            value = round_shift(value * signals[:, factor], shift)
        return value


@dataclass(frozen=True, eq=False)
class Group:
    """A layer of whole neurons. Its terms are the signals it `reads`, and then its `products`.

    Each step: `x = state(weights @ terms + biases + keep * x, shift)`, which then waits `delay`
    steps, and `y = table(narrowing(gain * x, output_shift))`. With `seeds`, `y` is a chance out of
    `2**chance_bits` and the neuron gives 1 or 0, by a random sequence of its own. In the user's
    units, an output is `y` times its format's scale, plus `offset`.
    """

    name: str
    reads: tuple[int, ...]
    weights: Codes
    biases: Codes
    shift: int
    state: Narrowing
    narrowing: Narrowing
    output_shift: int = 0
    gain: int = 1
    keep: int = 0
    delay: int = 0
    products: tuple[Product, ...] = ()
    table: Table | None = None
    seeds: Codes | None = None
    dynamics: Dynamics = field(default_factory=Dynamics)
    activation: Activation = field(default_factory=Activation)
    offset: float = 0.0

    def __post_init__(self) -> None:
        terms = len(self.reads) + len(self.products)
        if self.biases.ndim != 1 or not self.size or self.weights.shape != (self.size, terms):
            raise self.error("needs a bias for each neuron, and a weight for each of its terms")
        shifts = [self.shift, self.output_shift, *(s for p in self.products for s in p.shifts)]
        if min(shifts) < 0 or max(shifts) >= MAX_SUM_BITS:
            raise self.error(f"needs shifts from 0 to {MAX_SUM_BITS - 1}")
        if any(len(p.factors) != len(p.shifts) + 1 for p in self.products):
            raise self.error("needs a shift for each multiplication")
        if not 0 <= self.delay * self.size <= MAX_DELAYED_VALUES or (self.delay and self.keep):
            raise self.error(f"can delay up to {MAX_DELAYED_VALUES:,} values, and then keeps none")
        ends = np.array([self.narrowing.low, self.narrowing.high])
        if self.table and not self.table.input.holds(ends):
            raise self.error("narrows to codes outside its table")
        if self.seeds is not None and not (
            self.table
            and self.seeds.shape == (self.size,)
            and Format(RANDOM_BITS, signed=False).holds(self.seeds)
        ):
            raise self.error(f"needs a table of chances and a {RANDOM_BITS}-bit seed per neuron")

    def error(self, problem: str) -> InputError:
        return InputError(f"layer '{self.name}' {problem}")

    @property
    def size(self) -> int:
        return len(self.biases)

    @property
    def output(self) -> Format:
        if self.seeds is not None:
            return Format(1, signed=False)
        return self.table.output if self.table else self.narrowing.format

    @property
    def chance_bits(self) -> int:
        return self.table.output.bits - 1 if self.table else 0

    @property
    def signals(self) -> set[int]:
        """All that it depends on."""
        return {*self.reads, *(factor for p in self.products for factor in p.factors)}


@dataclass(frozen=True, eq=False)
class Circuit(Model):
    """Groups that update in order, once per sample.

    Signals are numbered: the inputs, then each group's outputs. A group sees this step's outputs
    of earlier groups, and the last step's (zeros at first) of itself and of later ones. A result
    is the outputs of the groups numbered in `outputs`. `step` is in seconds.
    """

    engines: ClassVar[tuple[str, ...]] = ("unrolled",)

    input: Coding
    groups: tuple[Group, ...]
    outputs: tuple[int, ...]
    step: float = 1.0
    columns: tuple[Column, ...] = ()

    def __post_init__(self) -> None:
        if not self.outputs or not all(0 <= k < len(self.groups) for k in self.outputs):
            raise InputError("a circuit needs at least one layer, and its outputs are layers")
        if len(self.columns) not in (0, self.input.size):
            raise InputError(f"{len(self.columns)} columns do not match {self.input.size} inputs")
        for group in self.groups:
            if not all(0 <= signal < len(self.formats) for signal in group.signals):
                raise group.error("reads a signal that does not exist")
            if self._largest_value(group) >= 2 ** (MAX_SUM_BITS - 1):
                raise group.error(
                    f"needs sums wider than {MAX_SUM_BITS} bits; bring its weights, range and "
                    "time closer together, or lower `bits`"
                )

    def _largest_value(self, group: Group) -> int:
        sizes = [_magnitude(self.formats[signal]) for signal in group.reads]
        largest = _magnitude(group.state.format) * abs(group.gain)
        for product in group.products:
            size = _magnitude(self.formats[product.factors[0]])
            for factor, shift in zip(product.factors[1:], product.shifts, strict=True):
                size *= _magnitude(self.formats[factor])
                largest, size = max(largest, size), (size >> shift) + 1
            sizes.append(size)
        sums = np.abs(group.weights.astype(float)) @ sizes + np.abs(group.biases.astype(float))
        return max(largest, int(sums.max()) + abs(group.keep) * _magnitude(group.state.format))

    @cached_property
    def places(self) -> list[slice]:
        """Each group's outputs among the signals."""
        ends = list(accumulate((group.size for group in self.groups), initial=self.input.size))
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def formats(self) -> list[Format]:
        """Of each signal."""
        outputs = [group.output for group in self.groups for _ in range(group.size)]
        return [self.input.format] * self.input.size + outputs

    @cached_property
    def output_signals(self) -> list[int]:
        numbers = range(len(self.formats))
        return [signal for index in self.outputs for signal in numbers[self.places[index]]]

    @cached_property
    def output(self) -> Coding:
        formats = [self.formats[signal] for signal in self.output_signals]
        widest = Format.holding(min(f.low for f in formats), max(f.high for f in formats))
        groups = [self.groups[index] for index in self.outputs]
        offsets = np.repeat([group.offset for group in groups], [group.size for group in groups])
        return Coding(widest, np.array([f.scale for f in formats]), offsets)

    @cached_property
    def recurrent(self) -> bool:
        """Whether some group sees the last step's outputs."""
        pairs = zip(self.groups, self.places, strict=True)
        return any(max(group.signals, default=-1) >= place.start for group, place in pairs)

    @cached_property
    def has_state(self) -> bool:
        return self.recurrent or any(g.keep or g.delay or g.seeds is not None for g in self.groups)

    def start(self) -> "CircuitRunner":
        return CircuitRunner(self)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        groups = [self.groups[index] for index in self.outputs]
        names = (g.name if g.size == 1 else f"{g.name}[{k}]" for g in groups for k in range(g.size))
        return tuple(names)

    def answers(self, codes: Codes) -> Answers:
        return Answers(self.output.decode(codes), self.output_names)

    def sources(self, group: Group) -> list[str]:
        """The names of the layers that a group reads."""
        names = ["input", *(other.name for other in self.groups)]
        starts = [place.start for place in self.places]
        return [names[k] for k in np.unique(np.searchsorted(starts, [*group.signals], "right"))]

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "name": group.name,
                "sources": ", ".join(self.sources(group)),
                "inputs": group.weights.shape[1],
                "neurons": group.size,
                "dynamics": str(group.dynamics),
                "activation": str(group.activation) + ", stochastic" * (group.seeds is not None),
                "state_format": str(group.state.format),
                "output_format": str(group.output),
            }
            for group in self.groups
        ]

    def remarks(self, samples: Codes, results: Codes) -> dict[str, Any]:
        """Whether a recurrent network settled or oscillates while its last input was held."""
        if not self.recurrent:
            return {}
        formats = [self.formats[signal] for signal in self.output_signals]
        return behaviour(samples, results, np.array([f.high - f.low for f in formats]))

    def probes(self, rng: np.random.Generator, count: int) -> tuple[Codes, Codes]:
        """Inputs are held for a while, so that states move far, and now and then reset."""
        codes, _ = super().probes(rng, count)
        if self.has_state:
            changes = (rng.random(count) < 0.3) | (np.arange(count) > count // 2)
            codes = codes[np.maximum.accumulate(np.arange(count) * changes)]
        return codes, (rng.random(count) < 0.03) * np.int64(Flag.RESET)


def _magnitude(format: Format) -> int:
    return max(format.high, -format.low)


class _Memory:
    """What a group carries from step to step."""

    def __init__(self, group: Group, rows: int) -> None:
        self.state = np.zeros((rows, group.size), np.int64)
        self.line = np.zeros((group.delay, rows, group.size), np.int64)
        self.words = group.seeds


class CircuitRunner:
    """The golden model. State carries over between calls; `Flag.RESET` clears it first."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._reads = [np.array(group.reads, np.intp) for group in circuit.groups]
        self._outputs = np.array(circuit.output_signals)
        self._saturated = 0
        self.reset(rows=1)

    def reset(self, rows: int) -> None:
        """Start afresh, with this many runs side by side."""
        self.signals = np.zeros((rows, len(self.circuit.formats)), np.int64)
        self._memories = [_Memory(group, rows) for group in self.circuit.groups]
        self._steps = 0

    def compute(self, codes: Codes, flags: Codes | None = None) -> Outcome:
        self._saturated = 0
        results = np.empty((len(codes), len(self._outputs)), np.int64)
        if not self.circuit.has_state:
            for start in range(0, len(codes), _BLOCK_ROWS):
                block = codes[start : start + _BLOCK_ROWS]
                self.reset(len(block))
                results[start : start + _BLOCK_ROWS] = self.step(block)
            return Outcome(results, self._saturated)
        resets = set() if flags is None else set(np.flatnonzero(flags & Flag.RESET).tolist())
        for row, sample in enumerate(codes):
            if row in resets:
                self.reset(rows=1)
            results[row] = self.step(sample)
        return Outcome(results, self._saturated)

    def state(self, group: int) -> Codes:
        return self._memories[group].state

    def step(self, codes: Codes) -> Codes:
        """One sample for each run."""
        circuit, signals = self.circuit, self.signals
        signals[:, : circuit.input.size] = codes
        parts = zip(circuit.groups, circuit.places, self._reads, self._memories, strict=True)
        for group, place, reads, memory in parts:
            terms = signals.take(reads, axis=1)
            if group.products:
                terms = np.column_stack([terms, *(product(signals) for product in group.products)])
            state = self._move(group, memory, terms @ group.weights.T + group.biases)
            signals[:, place] = self._fire(group, memory, state)
        self._steps += 1
        return signals.take(self._outputs, axis=1)

    def _move(self, group: Group, memory: _Memory, sums: Codes) -> Codes:
        if group.keep:
            sums += group.keep * memory.state
        rounded = round_shift(sums, group.shift, group.state.rounding)
        state = memory.state = _clip(rounded, group.state)
        self._saturated += int(np.count_nonzero(state != rounded))
        if group.delay:
            slot = self._steps % group.delay
            state, memory.line[slot] = memory.line[slot].copy(), state
        return state

    def _fire(self, group: Group, memory: _Memory, state: Codes) -> Codes:
        rounded = round_shift(state * group.gain, group.output_shift, group.narrowing.rounding)
        output = _clip(rounded, group.narrowing)
        if group.table:
            output = group.table(output)
        if memory.words is None:
            return output
        memory.words = scramble(memory.words)
        return (memory.words >> (RANDOM_BITS - group.chance_bits) < output).astype(np.int64)


def _clip(codes: Codes, limits: Narrowing) -> Codes:
    # On a few values this is several times faster than `np.clip`.
    return np.minimum(np.maximum(codes, limits.low), limits.high)
