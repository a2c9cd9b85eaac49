"""A network as the contents of the folded engine's memories."""

import numpy as np

from neurogate.golden.formats import Codes, Format
from neurogate.golden.graph import Graph
from neurogate.golden.nodes import Sum
from neurogate.plan.folded.geometry import Geometry


def chunked(matrix: Codes, width: int) -> Codes:
    """A memory row per chunk; zero weights pad each neuron's last."""
    return np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % width))).reshape(-1, width)


def recentred_biases(layer: Sum, source: Format, data_bits: int) -> Codes:
    """The multipliers are signed, so unsigned inputs are stored less half their range."""
    if source.signed:
        return layer.biases
    return layer.biases + (layer.weights.sum(axis=1) << (data_bits - 1))


def images(network: Graph, geometry: Geometry, *, recentre: bool = True) -> dict[str, Codes]:
    sizing, neurons = geometry.sizing, []
    for layer, source in zip(network.layers, network.layer_inputs, strict=True):
        columns = (
            recentred_biases(layer, source, sizing.data_bits) if recentre else layer.biases,
            np.minimum(layer.shifts, geometry.scaled_bits + 1),
            np.ones(layer.size, np.int64) if layer.gains is None else layer.gains,
        )
        neurons.append(np.column_stack(columns[: len(geometry.neuron_fields)]))
    limits = [
        (*layer.narrowed_range, recentre and not layer.output.signed) for layer in network.layers
    ]
    return {
        "weights": np.concatenate([chunked(each.weights, sizing.width) for each in network.layers]),
        "neurons": np.concatenate(neurons),
        "layers": np.array(limits, np.int64),
    }
