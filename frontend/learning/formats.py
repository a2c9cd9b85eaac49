"""Between real numbers and the fixed formats of learning."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.data.datasets import Dataset
from neurogate.golden.activations import Activation
from neurogate.golden.formats import Codes, Format, Reals
from neurogate.golden.learner import Learner
from neurogate.golden.learning_rules import BIAS, ONE, VALUE_FRACTION, WORD, class_levels
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import Sum, saturating_ends
from neurogate.golden.rounding import Rounding
from neurogate.golden.tables import Table

VALUE = Format(WORD.bits, scale=1 / ONE)
RealLayer = tuple[Reals, Reals, str]
"""Weights (a row per neuron), biases and the activation."""

_TABLE_REACH = {"sigmoid": 8, "tanh": 4}
_TABLE_OUTPUT = Format(VALUE_FRACTION + 2, scale=1 / ONE)


def fixed_layers(
    layers: Sequence[RealLayer], weight_fraction: int, *, coarse: bool = False
) -> tuple[Sum, ...]:
    """`coarse` tables do not interpolate: that is enough to classify, and far smaller."""
    weight_format = Format(WORD.bits, scale=2.0**-weight_fraction)
    sum_scale, fixed = weight_format.scale / ONE, []
    for index, (weights, biases, kind) in enumerate(layers):
        narrowing, table = _activation_stage(kind, sum_scale, 8 if coarse else 12)
        layer = Sum.dense(
            index,
            weight_format.encode(weights),
            weight_format,
            biases=Format(BIAS.bits, scale=sum_scale).encode(biases),
            shifts=np.full(len(biases), round(math.log2(narrowing.format.scale / sum_scale))),
            narrowing=narrowing,
            activation=kind,
            saturates=saturating_ends(kind),
            table=table,
            name=f"layer {index + 1}",
        )
        fixed.append(layer)
    return tuple(fixed)


def _activation_stage(
    kind: str, sum_scale: float, table_bits: int
) -> tuple[Narrowing, Table | None]:
    if kind == "threshold":
        source, rounding = Format(1, signed=False, scale=sum_scale), Rounding.CEILING
    elif kind in _TABLE_REACH:
        source = Format(table_bits, scale=_TABLE_REACH[kind] / 2 ** (table_bits - 1))
        rounding = Rounding.HALF_UP
    else:
        return Narrowing(VALUE, 0 if kind == "relu" else VALUE.low, VALUE.high), None
    return Narrowing.to(source, rounding), Table.of(Activation(kind), source, _TABLE_OUTPUT)


def real_layers(learner: Learner) -> list[RealLayer]:
    scale = 2.0**-learner.weight_fraction
    return [
        (layer.weights.astype(float) * scale, layer.biases * scale / ONE, layer.activation)
        for layer in learner.network.layers
    ]


def real_inputs(learner: Learner, x: NDArray[np.number]) -> Reals:
    """In the units of learning, but neither rounded nor saturated."""
    return (x.astype(np.float64) - learner.input.offsets) / (learner.input.steps * ONE)


def target_codes(learner: Learner, y: NDArray) -> tuple[Codes, int]:
    """For labels, or for rows of numbers in the user's units; and how many saturated."""
    network = learner.network
    if not network.labels:
        if y.dtype.kind not in "biuf" or y.size != len(y) * network.output.size:
            raise InputError(f"this design learns {network.output.size} numbers per sample")
        return network.output.encode(y.reshape(len(y), -1))
    classes = Dataset(np.empty((0, 0)), y.astype(str).reshape(-1), labels=network.labels).classes
    if (classes < 0).any():
        raise InputError(
            f"the label '{y.reshape(-1)[classes.argmin()]}' is none of this design's: "
            + ", ".join(network.labels)
        )
    outputs = np.arange(len(network.labels))[-network.output.size :]
    wrong, right = class_levels(network.layers[-1].activation)
    return np.where(classes[:, np.newaxis] == outputs, right, wrong), 0


def sample_codes(learner: Learner, samples: Dataset) -> Codes:
    codes = learner.input.encode(samples.x)[0]
    if not learner.rule.supervised:
        return codes
    assert samples.y is not None
    return np.hstack([codes, target_codes(learner, samples.y)[0]])
