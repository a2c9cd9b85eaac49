"""Stand-ins for a design that reach every multiplier of the folded engine, whatever its weights."""

from dataclasses import replace

import numpy as np

from neurogate.golden.formats import Codes, Format
from neurogate.golden.graph import Graph
from neurogate.golden.learner import Learner
from neurogate.golden.learning_rules import BIAS, ONE, WORD, rate_code
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import Sum
from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.folded.images import recentred_biases

_PLAIN_REACH = 2**10


def straddling_networks(
    network: Graph, geometry: Geometry, rng: np.random.Generator, *, recentre: bool
) -> tuple[list[Graph], Codes]:
    """Two networks that differ by 1 in one bias, and a sample on which their results differ.

    That bias's neuron has a product on every lane, and its sum lies on a step of its activation.
    The later layers' first neurons carry the step to the first output. So a sum that is off by any
    amount spoils one of the two results, even where those have a single bit.
    """
    sizing, room = geometry.sizing, Format(geometry.sizing.bias_bits)
    inputs = Format(sizing.data_bits, geometry.signed_input)
    network = replace(network, input=replace(network.input, format=inputs))
    lanes = min(sizing.width, max(geometry.sizes[:-1]))
    tested = next(index for index, size in enumerate(geometry.sizes) if size >= lanes)
    # The multipliers take an unsigned code less half its range.
    sample = _nonzero(inputs.bits, network.input.size, rng) + (inputs.low + inputs.high + 1) // 2

    layers, values = list(network.layers), np.stack([sample, sample])
    for index, source in enumerate(network.layer_inputs):
        # The layer before the tested one gives it an input on every lane.
        steered = np.arange(lanes if index == tested - 1 else int(index >= tested))
        layer = layers[index] = _steerable(layers[index], steered, sizing.weight_bits)
        if index == tested:
            # A product that comes a cycle early lands in the neighbouring sum: it must differ.
            rows = layer.weights[:2, :lanes]
            rows[:] = _nonzero(sizing.weight_bits, lanes, rng)
            rows[1:] = ~rows[0]
        elif index > tested:
            layer.weights[0, 0] = -1
        offsets = recentred_biases(layer, source, sizing.data_bits) * recentre
        products = values @ layer.weights.T
        reach = _reach(layer)
        for neuron in steered.tolist():
            least, offset = products[:, neuron].min(), offsets[neuron]
            low, high = least + room.low - offset, least + room.high - offset
            if index < tested:
                sums = np.clip(rng.choice(reach, 16), low, high)
                zero = (recentre and not layer.output.signed) << sizing.data_bits - 1
                wanted = _activations(layer, neuron, sums) != zero
            else:
                sums = np.clip(reach, low, high)
                wanted = np.diff(_activations(layer, neuron, sums)) != 0
            place = rng.choice(np.flatnonzero(wanted)) if wanted.any() else 0
            layer.biases[neuron] = min(sums[place], high - 1) - least
        sums = products + layer.biases
        sums[1, 0] += index == tested
        values = layer.activate(sums if layer.gains is None else sums * layer.gains)[0]

    above, biases = layers.copy(), layers[tested].biases.copy()
    biases[0] += 1
    above[tested] = replace(layers[tested], biases=biases)
    return [replace(network, nodes=tuple(each)) for each in (layers, above)], sample


def sensitive_learner(
    learner: Learner, geometry: Geometry, rng: np.random.Generator
) -> tuple[Learner, Codes]:
    """A learner and a sample whose update passes through every scalar multiplier unsaturated.

    Only each layer's first neuron has an error, so few weights move.
    """
    unit, lanes = 1 << learner.weight_fraction, geometry.sizing.width
    sample = rng.integers(ONE // 8, ONE // 2, learner.input.size)
    sample[lanes:] = 0
    weights, biases, values = [], [], sample
    for layer in learner.network.layers:
        rows = layer.weights.copy()
        if weights:
            rows[0] = 0
        first_chunk = rows[0, : 1 if weights else lanes]
        first_chunk[:] = rng.integers(unit // 2, unit, len(first_chunk))
        # The first neuron's sum is small, where slopes are steep; the others' are 0.
        sums = np.zeros(layer.size, np.int64)
        sums[0] = rng.integers(unit * ONE // 4, unit * ONE // 2)
        weights.append(rows)
        biases.append(np.clip(sums - rows @ values, BIAS.low, BIAS.high))
        values = layer.activate(rows @ values + biases[-1])[0]
    targets = values[: learner.target_count].copy()
    targets[:1] = np.maximum(targets[:1] - rng.integers(ONE // 2, ONE), WORD.low)
    network = replace(learner.network, input=replace(learner.input, format=WORD))
    rate = rate_code(rng.uniform(0.25, 0.5))
    stand_in = replace(learner, network=network).with_weights(weights, biases, rate=rate)
    return stand_in, np.concatenate([sample, targets])


def _steerable(layer: Sum, neurons: Codes, weight_bits: int) -> Sum:
    """A copy to edit, with the widest limits. `neurons` have no bias, and scale by about 1."""
    biases, shifts, gains = layer.biases.copy(), layer.shifts.copy(), layer.gains
    biases[neurons] = shifts[neurons] = 0
    if gains is not None:
        gains = gains.copy()
        gains[neurons] = max(1, gains.max())
        shifts[neurons] = int(gains.max()).bit_length() - 1
    narrowed = layer.table.input if layer.table else layer.narrowing.format
    return replace(
        layer,
        terms=(replace(layer.terms[0], weights=layer.weights.copy(), format=Format(weight_bits)),),
        biases=biases,
        shifts=shifts,
        gains=gains,
        narrowing=Narrowing.to(narrowed, layer.narrowing.rounding),
    )


def _reach(layer: Sum) -> Codes:
    """Sums among which the activation has steps. Those of a table may lie anywhere."""
    low, high = layer.narrowed_range
    if layer.table is None:
        low, high = max(low, -_PLAIN_REACH), min(high, _PLAIN_REACH)
    return np.arange(low - 1, high + 2)


def _activations(layer: Sum, neuron: int, sums: Codes) -> Codes:
    own = {name: getattr(layer, name)[[neuron]] for name in ("biases", "shifts")}
    gain = 1 if layer.gains is None else layer.gains[neuron]
    return replace(layer, shape=(1,), terms=(), gains=None, **own).activate(sums * gain)[0]


def _nonzero(bits: int, count: int, rng: np.random.Generator) -> Codes:
    codes = rng.integers(Format(bits).low, Format(bits).high, count)
    return codes + (codes >= 0)
