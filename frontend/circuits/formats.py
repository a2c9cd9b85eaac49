"""Choose the formats of a described circuit.

Every scale is a power of two, so values such as 0, 1 and 0.5 stay exact and cost one shift.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, count

import numpy as np

from neurogate.common.errors import InputError
from neurogate.frontend.circuits.linear import Gains, steepest
from neurogate.frontend.circuits.ranges import grid, signal_peaks, span, steep_span, without_offsets
from neurogate.frontend.circuits.real import Interval, RealCircuit, RealLayer
from neurogate.frontend.circuits.sums import BIT, Placed, connect, dyadic, too_wide
from neurogate.golden.activations import Activation
from neurogate.golden.design import Column
from neurogate.golden.formats import MAX_BITS, MAX_SUM_BITS, Coding, Format, Reals
from neurogate.golden.graph import Graph
from neurogate.golden.groups import Group, circuit_graph
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.noise import noise
from neurogate.golden.tables import Table

DEFAULT_BITS = 14
"""A range has at least 2**bits steps: rounding costs a thirtieth of the 0.1% that is allowed."""
MAX_SIGNAL_BITS = 24
"""The most that `bits`, or the size of later weights alone, can ask for."""
_WIDEST_STATE = 53  # floating point, which it is to follow, holds no more
_LOOP_GAIN = 16  # the least that an error is taken to grow in a feedback loop or an integrator


@dataclass(frozen=True, eq=False)
class Quantised:
    graph: Graph
    groups: list[Group]
    """Of each layer."""
    tensors: list[tuple[int, int]]
    """Each layer's state and outputs."""


def quantise(real: RealCircuit, gains: Gains, allowance: float, extra_bits: int) -> Quantised:
    """No rounding, times its gain, exceeds the `allowance`; `extra_bits` come on top of that."""
    real, offsets = without_offsets(real)
    peaks, least = signal_peaks(real), _least_precisions(real) / 2**extra_bits
    allowance /= 2**extra_bits
    rises = [span(real.input_range), *(steep_span(x) * abs(steepest(x)) for x in real.layers)]
    shares = np.fmin(least, allowance / (gains.signals * rises))

    def circuit(most_bits: int) -> Quantised:
        finest = 2.0**-most_bits
        tolerances = [
            min(
                _sum_tolerance(layer, max(share, finest), peaks),
                max(allowance / gain, span(layer.range) * finest) / layer.pace,
            )
            for layer, share, gain in zip(real.layers, least[1:], gains.states, strict=True)
        ]
        return _circuit(real, offsets, np.maximum(shares, finest).tolist(), tolerances)

    # The margins on `bits` give way before a product or a sum overflows.
    for most_bits in range(_WIDEST_STATE - 3, real.bits, -2):
        with suppress(InputError):
            return circuit(most_bits)
    return circuit(real.bits)


def _circuit(
    real: RealCircuit, offsets: list[float], shares: list[float], tolerances: list[float]
) -> Quantised:
    """`offsets` and `shares` begin with the input's; `tolerances` are those of the layers' sums."""
    shells = []
    for index, (layer, place) in enumerate(zip(real.layers, real.places, strict=True)):
        share, tolerance = shares[index + 1], tolerances[index]
        signals = np.arange(place.start, place.stop)
        group = replace(_shell(layer, share, tolerance, real.bits), offset=offsets[index + 1])
        if layer.stochastic:
            seeds = noise(real.seed, 0, signals).astype(np.int64)
            group = replace(group, seeds=np.maximum(seeds, 1))
        shells.append(Placed(group, tuple(signals.tolist())))
    input = _limits(real.input_range, grid(span(real.input_range) * shares[0])).format
    owned = [input, *(shell.group.output for shell in shells)]
    formats, spare = [owned[owner] for owner in real.owners], count(len(real.owners))
    connected = [
        connect(shell, layer, tolerance, formats, spare)
        for shell, layer, tolerance in zip(shells, real.layers, tolerances, strict=True)
    ]
    places = [end - 1 for end in accumulate(map(len, connected))]
    groups = _renumbered([each for layer in connected for each in layer], real.input_size)
    graph, tensors = circuit_graph(
        input=Coding(
            input, np.full(real.input_size, input.scale), np.full(real.input_size, offsets[0])
        ),
        groups=groups,
        outputs=tuple(places[index] for index in real.outputs),
        step=real.step,
        columns=tuple(map(Column, real.input_names)),
    )
    return Quantised(graph, [groups[k] for k in places], [tensors[k] for k in places])


def _renumbered(placed: list[Placed], inputs: int) -> tuple[Group, ...]:
    """The groups, reading signals by their order."""
    order = [*range(inputs), *(signal for each in placed for signal in each.signals)]
    number = np.argsort(order).tolist().__getitem__
    return tuple(
        replace(
            group,
            reads=tuple(map(number, group.reads)),
            products=tuple(
                replace(p, factors=tuple(map(number, p.factors))) for p in group.products
            ),
        )
        for group in (each.group for each in placed)
    )


def _limits(interval: Interval, scale: float) -> Narrowing:
    low, high = (round(end / scale) for end in interval)
    return Narrowing(Format.holding(min(low, 0), high, scale), low, high)


def _term_peaks(layer: RealLayer, peaks: Reals) -> Reals:
    """The most that each term adds to each sum."""
    return np.abs(layer.weights) * layer.term_values(peaks)


def _least_precisions(real: RealCircuit) -> Reals:
    """The step of the input and of each layer, as a share of its range.

    A signal gets more bits where later weights magnify its rounding.
    """
    peaks, gains = signal_peaks(real), np.ones(len(real.layers) + 1)
    gains[[index + 1 for index in real.fed_back]] = _LOOP_GAIN
    for owner, layer in reversed(list(enumerate(real.layers, 1))):
        terms = _term_peaks(layer, peaks) / steep_span(layer)
        sources = [set(real.owners[list(term)].tolist()) for term in layer.terms]
        for source in set().union(*sources).intersection(range(owner)):
            columns = [k for k, owners in enumerate(sources) if source in owners]
            gain = 2 * float(np.linalg.norm(terms[:, columns], axis=1).max())
            if layer.dynamics.kind == "integrator":
                gain = max(gain, _LOOP_GAIN / gains[owner])
            gains[source] = max(gains[source], gain * gains[owner])
    return np.maximum(2.0**-real.bits / gains, 2.0**-MAX_SIGNAL_BITS)


def _sum_tolerance(layer: RealLayer, share: float, peaks: Reals) -> float:
    """The error that the layer's weighted sum may have."""
    if layer.dynamics.kind != "integrator":
        return steep_span(layer) * share
    strongest = max(_term_peaks(layer, peaks).max(initial=0), np.abs(layer.biases).max())
    return min(span(layer.range), float(strongest) or math.inf) * share / _LOOP_GAIN


def _shell(layer: RealLayer, share: float, tolerance: float, bits: int) -> Group:
    """The group without its connections."""
    resolution, (low, high) = steep_span(layer) * share, layer.range
    # A state this fine moves for any sum that is off by the tolerance, however slow it is.
    finest = min(resolution, tolerance * layer.pace)
    if not max(-low, high) < finest * 2**_WIDEST_STATE:
        raise too_wide(layer.name)
    # Rounding can take a sum past its worst case, and that is no saturation.
    slack = 0 if layer.stated else (high - low) * 2.0 ** (4 - bits)
    limits = _limits((low - slack, high + slack), grid(finest))
    group = Group(
        name=layer.name,
        reads=(),
        weights=np.zeros((layer.size, 0), np.int64),
        biases=np.zeros(layer.size, np.int64),
        shift=0,
        state=limits,
        narrowing=limits,
        delay=layer.delay,
        dynamics=layer.dynamics,
        activation=layer.activation,
    )
    return _activate(group, layer, grid(resolution), share)


def _activate(group: Group, layer: RealLayer, step: float, share: float) -> Group:
    """Set how a state becomes an output; `step` is how finely the state counts for that."""
    activation, fine = layer.activation, group.state.format.scale
    if activation.kind in ("threshold", "bipolar"):
        table = Table.of(activation, BIT, Format(2)) if activation.kind == "bipolar" else None
        return replace(group, narrowing=Narrowing.to(BIT), table=table)
    if activation.smooth:
        table = _table(activation, layer.range, step, share)
        shift = round(math.log2(table.input.scale / fine))
        return replace(group, narrowing=Narrowing.to(table.input), output_shift=shift, table=table)
    alpha = activation.parameter if activation.kind == "linear" else 1.0
    size = grid(abs(alpha) or 1.0)
    least_share = 2.0 ** (group.state.format.bits + 3 - MAX_SUM_BITS)
    gain, gain_shift = dyadic(alpha / size, max(share, least_share))
    ends = activation(np.array([*layer.range, 0.0]))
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
