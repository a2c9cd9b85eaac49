"""Choose the integers and formats of a described network.

Every scale is a power of two, so values such as 0, 1 and 0.5 stay exact and cost one shift.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from neurogate.golden.activations import Activation
from neurogate.golden.circuit import Circuit, Dynamics, Group, Product
from neurogate.golden.design import Column
from neurogate.golden.errors import InputError
from neurogate.golden.formats import MAX_BITS, MAX_SUM_BITS, Codes, Coding, Format, Reals
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.noise import noise
from neurogate.golden.tables import Table

DEFAULT_BITS = 14
"""A range has at least 2**bits steps: rounding costs a thirtieth of the 0.1% that is allowed."""
MAX_SIGNAL_BITS = 24
_LOOP_GAIN = 16  # how much an error is taken to grow in a feedback loop or an integrator
_BIT = Format(1, signed=False)

Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class RealLayer:
    """A column of `weights` for each term: the product of the signals that the term numbers."""

    name: str
    terms: tuple[tuple[int, ...], ...]
    weights: Reals
    biases: Reals
    dynamics: Dynamics
    activation: Activation
    range: Interval | None
    stochastic: bool

    @property
    def discrete(self) -> bool:
        return self.stochastic or self.activation.kind in ("threshold", "bipolar")


@dataclass(frozen=True, eq=False)
class RealCircuit:
    input_size: int
    input_range: Interval
    input_names: tuple[str, ...]
    layers: tuple[RealLayer, ...]
    outputs: tuple[int, ...]
    step: float
    seed: int
    bits: int


def choose_formats(real: RealCircuit) -> Circuit:
    # The margins on `bits` multiply along a chain of layers; they give way before a sum overflows.
    for most_bits in range(MAX_SIGNAL_BITS, real.bits, -2):
        with suppress(InputError):
            return _circuit(real, most_bits)
    return _circuit(real, real.bits)


def _circuit(real: RealCircuit, most_bits: int) -> Circuit:
    sizes = [real.input_size, *(len(layer.biases) for layer in real.layers)]
    owners = np.repeat(np.arange(len(sizes)), sizes)  # of each signal; the input is owner 0
    states, outputs = _ranges(real, owners)
    peaks = np.abs(outputs).max(axis=1)[owners]
    shares = np.maximum(_precisions(real, owners, states, outputs), 2.0**-most_bits).tolist()

    input_format = _format(real.input_range, _grid(_span(real.input_range) * shares[0]))
    shells = [
        _shell(layer, real, state, share, float(_term_peaks(layer, peaks).max(initial=0)), first)
        for layer, state, share, first in zip(
            real.layers, states, shares[1:], np.cumsum(sizes).tolist(), strict=False
        )
    ]
    owned = [input_format, *(group.output for group, _ in shells)]
    formats = [owned[owner] for owner in owners]
    return Circuit(
        input=Coding.uniform(input_format, real.input_size),
        groups=tuple(
            _connect(group, layer, real.step, tolerance, formats)
            for (group, tolerance), layer in zip(shells, real.layers, strict=True)
        ),
        outputs=real.outputs,
        step=real.step,
        columns=tuple(map(Column, real.input_names)),
    )


def _span(interval: Interval) -> float:
    return interval[1] - interval[0]


def _grid(step: float) -> float:
    """The largest power of two that is no larger."""
    return 2.0 ** math.floor(math.log2(step))


def _format(interval: Interval, scale: float) -> Format:
    return _limits(interval, scale).format


def _limits(interval: Interval, scale: float) -> Narrowing:
    low, high = (round(end / scale) for end in interval)
    return Narrowing(Format.holding(min(low, 0), high, scale), low, high)


def _term_peaks(layer: RealLayer, peaks: Reals) -> Reals:
    """The most that each term adds to each sum."""
    return np.abs(layer.weights) * [peaks[list(term)].prod() for term in layer.terms]


def _output_range(layer: RealLayer, state: Interval) -> Interval:
    if layer.discrete:
        return -1.0 if layer.activation.kind == "bipolar" else 0.0, 1.0
    values = layer.activation(np.array([*state, 0.0]))
    low, high = float(values.min()), float(values.max())
    return (low, high) if low < high else (low, low + 1)


def _ranges(real: RealCircuit, owners: Codes) -> tuple[list[Interval], list[Interval]]:
    """Each layer's range of states; and the range of the input and of each layer's outputs."""
    unbounded = (-math.inf, math.inf)
    with np.errstate(invalid="ignore"):
        outputs = [_output_range(layer, layer.range or unbounded) for layer in real.layers]
    outputs, states = [real.input_range, *outputs], []
    for owner, layer in enumerate(real.layers, 1):
        state = layer.range
        if state is None:
            with np.errstate(invalid="ignore"):
                terms = _term_peaks(layer, np.abs(outputs).max(axis=1)[owners])
            sums = np.where(layer.weights != 0, terms, 0).sum(axis=1) + np.abs(layer.biases)
            if layer.dynamics.kind == "integrator" or not np.isfinite(sums).all():
                raise InputError(
                    f"layer '{layer.name}', key 'range': it is missing, and nothing else bounds "
                    "the state; give [lowest, highest]"
                )
            reach = float(sums.max()) or 1.0
            state = -reach, reach
        states.append(state)
        outputs[owner] = _output_range(layer, state)
    return states, outputs


def _steep_span(layer: RealLayer, state: Interval) -> float:
    """The span of states within which an error counts: less than all if the activation is steep."""
    kind, parameter = layer.activation.kind, layer.activation.parameter
    rise = {"sigmoid": 4, "symmetric-sigmoid": 4, "tanh": 2, "gaussian": parameter}
    rise |= {"saturating": 2 * parameter, "relu": state[1] if state[1] > 0 else math.inf}
    return min(_span(state), rise.get(kind, math.inf))


def _precisions(
    real: RealCircuit, owners: Codes, states: list[Interval], outputs: list[Interval]
) -> Reals:
    """The step of the input and of each layer, as a share of its range.

    A signal gets more bits where later weights magnify its rounding.
    """
    peaks = np.abs(outputs).max(axis=1)[owners]
    gains = np.ones(len(outputs))
    for owner, layer in enumerate(real.layers, 1):
        fed_back = [owners[s] for term in layer.terms for s in term if owners[s] >= owner]
        gains[fed_back] = _LOOP_GAIN
    for owner, layer in reversed(list(enumerate(real.layers, 1))):
        terms = _term_peaks(layer, peaks) / _steep_span(layer, states[owner - 1])
        for source in range(owner):
            columns = [k for k, term in enumerate(layer.terms) if source in owners[list(term)]]
            gain = 2 * float(np.linalg.norm(terms[:, columns], axis=1).max())
            if layer.dynamics.kind == "integrator" and columns:
                gain = max(gain, _LOOP_GAIN / gains[owner])
            gains[source] = max(gains[source], gain * gains[owner])
    return 2.0**-real.bits / gains


def _pace(dynamics: Dynamics, step: float) -> float:
    """How much of its sum a state takes in per step."""
    if dynamics.kind == "lag":
        return -math.expm1(-step / dynamics.time)
    return step if dynamics.kind == "integrator" else 1.0


def _shell(
    layer: RealLayer, real: RealCircuit, state: Interval, share: float, drive: float, first: int
) -> tuple[Group, float]:
    """The group without its connections, and the error that its weighted sum may have."""
    size, kind = len(layer.biases), layer.dynamics.kind
    tolerance = resolution = _steep_span(layer, state) * share
    if kind == "integrator":
        strongest = max(drive, float(np.abs(layer.biases).max())) or math.inf
        tolerance = min(_span(state), strongest) * share / _LOOP_GAIN
    # A state this fine moves for any sum that is off by the tolerance, however slow it is.
    scale = _grid(min(resolution, tolerance * _pace(layer.dynamics, real.step)))
    if max(map(abs, state)) / scale >= 2 ** (MAX_SUM_BITS - MAX_BITS):
        raise _too_wide(layer)
    limits = _limits(state, scale)
    group = Group(
        name=layer.name,
        reads=(),
        weights=np.zeros((size, 0), np.int64),
        biases=np.zeros(size, np.int64),
        shift=0,
        state=limits,
        narrowing=limits,
        delay=round(layer.dynamics.time / real.step) if kind == "delay" else 0,
        dynamics=layer.dynamics,
        activation=layer.activation,
    )
    group = _activate(group, layer, state, _grid(resolution), share)
    if layer.stochastic:
        seeds = noise(real.seed, 0, np.arange(first, first + size)).astype(np.int64)
        group = replace(group, seeds=np.maximum(seeds, 1))
    return group, tolerance


def _too_wide(layer: RealLayer) -> InputError:
    return InputError(
        f"layer '{layer.name}', key 'range': it needs numbers wider than {MAX_SUM_BITS} bits; "
        "bring its range, weights and time closer together, or lower `bits`"
    )


def _activate(group: Group, layer: RealLayer, state: Interval, step: float, share: float) -> Group:
    """Set how a state becomes an output; `step` is how finely the state counts for that."""
    activation, fine = layer.activation, group.state.format.scale
    if activation.kind in ("threshold", "bipolar"):
        table = Table.of(activation, _BIT, Format(2)) if activation.kind == "bipolar" else None
        return replace(group, narrowing=Narrowing.to(_BIT), table=table)
    if activation.smooth:
        table = _table(activation, state, step, share)
        shift = round(math.log2(table.input.scale / fine))
        return replace(group, narrowing=Narrowing.to(table.input), output_shift=shift, table=table)
    alpha = activation.parameter if activation.kind == "linear" else 1.0
    size = _grid(abs(alpha) or 1.0)
    gain, gain_shift = _dyadic(alpha / size, max(share, 2.0 ** (1 - MAX_BITS)))
    ends = activation(np.array([*state, 0.0]))
    return replace(
        group,
        narrowing=_limits((ends.min(), ends.max()), step * size),
        output_shift=round(math.log2(step / fine)) + gain_shift,
        gain=gain,
    )


def _table(activation: Activation, state: Interval, step: float, share: float) -> Table:
    flat = {"tanh": 6, "gaussian": 3.4 * activation.parameter}.get(activation.kind, 12)
    reach = 2.0 ** math.ceil(math.log2(min(flat, max(map(abs, state)))))
    step = min(max(step, reach / 2 ** (MAX_BITS - 1)), reach)
    signed = activation.kind in ("tanh", "symmetric-sigmoid")
    fraction_bits = min(MAX_BITS - 1 - signed, math.ceil(-math.log2(share)) - signed)
    return Table.of(
        activation,
        Format(round(math.log2(reach / step)) + 1, scale=step),
        Format(fraction_bits + 1 + signed, signed, 2.0**-fraction_bits),
    )


def _dyadic(value: float, share: float) -> tuple[int, int]:
    """The shortest `code / 2**shift` within `share` of `value`."""
    shift = 0
    while abs(round(value * 2**shift) - value * 2**shift) > abs(value) * 2**shift * share:
        shift += 1
    return round(value * 2**shift), shift


def _product(term: tuple[int, ...], formats: list[Format]) -> tuple[Product, Format]:
    """A product is kept a little wider than its widest factor."""
    kept = max(formats[signal].bits for signal in term) + 3
    value, shifts = formats[term[0]], []
    for factor in (formats[signal] for signal in term[1:]):
        # Small whole numbers, such as those of threshold neurons, multiply exactly.
        shifts.append(max(0, value.bits + factor.bits - max(kept, 2 * MAX_BITS * (kept < 6))))
        scale = value.scale * factor.scale * 2 ** shifts[-1]
        value = Format(value.bits + factor.bits - shifts[-1], scale=scale)
    return Product(term, tuple(shifts)), value


def _connect(
    group: Group, layer: RealLayer, step: float, tolerance: float, formats: list[Format]
) -> Group:
    """Fold the dynamics into the weights, each rounded as coarsely as the tolerance allows."""
    used = np.flatnonzero(layer.weights.any(axis=0)).tolist()
    terms = [layer.terms[column] for column in used]
    reads = tuple(term[0] for term in terms if len(term) == 1)
    products = [_product(term, formats) for term in terms if len(term) > 1]
    sources = [formats[signal] for signal in reads] + [format for _, format in products]
    sources.append(_BIT)  # the bias is the weight of a constant one

    pace, leak, least_shift = _pace(layer.dynamics, step), 0, 0
    if layer.dynamics.kind == "lag":
        # The weights use the rounded pace too, so the final value stays exact.
        leak, least_shift = _dyadic(pace, tolerance / _span_of(group.state) / 2)
        pace = leak / 2**least_shift
    unit = group.state.format.scale
    exact = np.column_stack([layer.weights[:, used], layer.biases])
    exact *= [pace * source.scale / unit for source in sources]
    allowed = tolerance * pace / unit / math.sqrt(len(sources))
    grids = np.array([_grid(allowed / max(source.high, -source.low)) for source in sources])
    rounded = np.rint(exact / grids) * grids
    shift = least_shift
    while (rounded * 2.0**shift % 1).any():
        shift += 1
    if shift >= MAX_SUM_BITS or np.abs(rounded).max() * 2.0**shift >= 2**MAX_SUM_BITS:
        raise _too_wide(layer)
    codes = (rounded * 2.0**shift).astype(np.int64)
    keeps = layer.dynamics.kind in ("lag", "integrator")
    return replace(
        group,
        reads=reads,
        products=tuple(product for product, _ in products),
        weights=np.ascontiguousarray(codes[:, :-1]),
        biases=codes[:, -1].copy(),
        shift=shift,
        keep=(1 << shift) - (leak << (shift - least_shift)) if keeps else 0,
    )


def _span_of(limits: Narrowing) -> float:
    return (limits.high - limits.low) * limits.format.scale
