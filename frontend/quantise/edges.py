"""Thresholds on an input itself. Readings often equal them, as 20.3 or a marker does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurogate.frontend.float_graph import FloatSum
from neurogate.frontend.quantise.sums import Operand
from neurogate.golden.rounding import Rounding
from neurogate.golden.topology import Topology


def with_edges_on_codes(
    node: FloatSum, operands: Sequence[Operand], topology: Topology
) -> FloatSum:
    """So that the code of a reading at the threshold falls as that reading does."""
    operand, term = operands[0], node.terms[0]
    at_zero = node.is_sign or (node.rounding, node.low) == (Rounding.CEILING, 0)
    if len(operands) > 1 or topology.origin_tensors(term.source) != [0] or not at_zero:
        return node
    if not (term.dense or term.elementwise):
        return node
    lone = np.count_nonzero(term.weights, axis=1) == 1
    read = np.abs(term.weights).argmax(axis=1) if term.dense else np.arange(node.channels)
    weights = np.where(lone, term.weights.sum(axis=1), 1)
    steps, offsets = operand.steps[read], operand.offsets[read]
    codes = np.floor((-node.biases / weights - offsets) / steps + 0.5)
    # A sign has a value of its own there. A threshold is safer halfway to the next code.
    codes += 0 if node.is_sign else np.sign(weights * steps) / 2
    return replace(node, biases=np.where(lone, -(codes * steps + offsets) * weights, node.biases))
