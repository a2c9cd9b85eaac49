"""How large an unrolled design is: at a glance from its weights, or closely from its schedule."""

import math

import numpy as np

from neurogate.golden.formats import Codes
from neurogate.golden.graph import Graph
from neurogate.golden.nodes import Max, Product, Sum
from neurogate.golden.tables import Table
from neurogate.plan.target import Fabric, Resources
from neurogate.plan.unrolled import costs
from neurogate.plan.unrolled.lowering import live_weights
from neurogate.plan.unrolled.schedule import Schedule
from neurogate.plan.unrolled.sharing import digit_counts

LONGEST_REGISTER_LINE = 16
"""A longer delay goes in a memory."""


def rough_cells(model: Graph, fabric: Fabric, *, deep: bool = True) -> int:
    """Instant, and usually within a third of the packed cells. `deep` is the default pipeline."""
    # Joint cells have no chain ends to pay for, but pay more for registers.
    return round(_rough_cells(model) * ((1.3 if deep else 0.8) if fabric.joint_cells else 1))


def _rough_cells(model: Graph) -> float:
    cells, live = 0.0, live_weights(model)
    for tensor, node in enumerate(model.nodes, 1):
        bits = [model.formats[source].bits for source in node.sources]
        if isinstance(node, Sum) and node.terms:
            neurons = np.count_nonzero(np.hstack(live[tensor]).any(axis=1))
            own = sum(map(_sum_cells, live[tensor], bits, (term.groups for term in node.terms)))
            cells += node.positions * (own + neurons * _neuron_cells(node.table, node.gains))
        elif isinstance(node, Product):
            cells += 2 * node.size * bits[0] * bits[1]
        elif isinstance(node, Max):
            cells += node.size * (node.window.taps - 1) * (2 * bits[0] + 4)
    return cells


def _sum_cells(weights: Codes, input_bits: int, groups: int) -> float:
    digits = int(digit_counts(weights).sum())
    # The more neurons use an input, and the more digits they give it, the more is shared.
    uses = digits / max(1, np.count_nonzero(weights.any(axis=0)) * groups)
    return digits * min(1.0, 1.25 * max(uses, 1) ** -0.225) * (input_bits + 7.5)


def _neuron_cells(table: Table | None, gains: Codes | None) -> float:
    cells = 15 if gains is None else 100
    if table is None:
        return cells
    return cells + table.storage_bits / 14 + (200 + 30 * table.fraction_bits) * table.interpolates


def resources(schedule: Schedule, fabric: Fabric, result_bits: int, skid: bool) -> Resources:
    ops = list(schedule.stage)
    lut = sum(costs.logic_cells(op, fabric) for op in ops) + result_bits * skid + 6
    ff = schedule.register_bits + schedule.depth + result_bits * skid
    bram = 0
    for state in schedule.states:
        if state.depth > LONGEST_REGISTER_LINE:
            lut, ff = lut + 40, ff + 2 * state.bits + 20
            bram += math.ceil(state.depth * state.bits / fabric.block_bits)
        else:
            ff += state.bits * state.depth
    if fabric.joint_cells:
        # A cell is a LUT and its register, so a register that follows no logic takes a cell.
        lut += costs.inverters(ops)
        lut += ff - sum(
            min(op.bits, costs.logic_cells(op, fabric))
            for op, wait in schedule.waits.items()
            if wait
        )
    return Resources(lut=round(lut), ff=ff, bram=bram)
