"""What a network asks of the folded engine, before any lanes are chosen."""

from typing import Any

from neurogate.golden.formats import MAX_BITS, Format
from neurogate.golden.graph import Graph
from neurogate.golden.sums import sum_format
from neurogate.plan.folded.geometry import Sizing
from neurogate.plan.folded.images import recentred_biases
from neurogate.plan.layout import ceil_div, index_bits
from neurogate.plan.plan import digest


def structure_of(network: Graph) -> dict[str, Any]:
    """The fields of `Geometry` that follow from the network alone."""
    layers = network.layers
    keys = [layer.table and digest(layer.table) for layer in layers]
    tables = {key: layer.table for key, layer in zip(keys, layers, strict=True) if key}
    threshold = network.threshold if layers[-1].size == 1 else 0
    return {
        "sizes": (network.input.size, *(layer.size for layer in layers)),
        "signed_input": network.input.format.signed,
        "roundings": tuple(layer.narrowing.rounding for layer in layers),
        "tables": tuple(tables.values()),
        "table_of": tuple(list(tables).index(key) if key else None for key in keys),
        "gains": any(layer.gains is not None for layer in layers),
        "threshold": threshold if network.labels else None,
    }


def bias_bits_needed(network: Graph, data_bits: int) -> int:
    pairs = zip(network.layers, network.layer_inputs, strict=True)
    biases = [recentred_biases(layer, source, data_bits) for layer, source in pairs]
    return max(Format.holding(min(-1, each.min()), each.max()).bits for each in biases)


def narrowest_sizing(network: Graph) -> Sizing:
    """Sums are sized from the formats, so that any weights of the same widths load."""
    layers = network.layers
    weight_bits = max(layer.weight_format.signed_bits for layer in layers)
    data_bits = max(source.bits for source in network.layer_inputs)
    fan_in = max(layer.fan_in for layer in layers)
    products = sum_format(fan_in, Format(data_bits), Format(weight_bits)).bits
    # Room for a bias as large as any sum, on top of what recentring adds.
    bias_bits = max(products + 1, bias_bits_needed(network, data_bits))
    needed = max(layers[-1].output.signed_bits, index_bits(max(2, layers[-1].size)) + 1)
    gain_bits = MAX_BITS * any(layer.gains is not None for layer in layers)
    result_bits = max(needed, min(8 * ceil_div(needed, 8), bias_bits + 1 + gain_bits))
    return Sizing(1, 1, weight_bits, data_bits, bias_bits, result_bits, bulk=False)
