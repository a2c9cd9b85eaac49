"""What a folded engine takes of a chip: blocks exactly, logic roughly."""

from neurogate.golden.formats import MAX_BITS
from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.latency import LOGIC_TABLE_BITS
from neurogate.plan.memory import RamShape, ram_cost
from neurogate.plan.target import Resources, Target


def estimate(geometry: Geometry, target: Target) -> Resources:
    sizing = geometry.sizing
    shared = ram_cost(geometry.weight_ram, target) + ram_cost(geometry.neuron_ram, target)
    row_bits, layers = geometry.weight_ram.width, len(geometry.sizes) - 1
    limits = 2 * geometry.limit_bits * layers
    control = Resources(lut=300 + row_bits + limits + 4 * sizing.width, ff=400 + row_bits + limits)
    return shared + control + _slot(geometry, target) * sizing.slots


def _slot(geometry: Geometry, target: Target) -> Resources:
    sizing = geometry.sizing
    cost = target.multipliers(sizing.width, sizing.weight_bits, sizing.data_bits)
    cost += ram_cost(geometry.vector_ram, target) + ram_cost(geometry.queue_ram, target)
    if geometry.gains:
        cost += target.multipliers(1, geometry.sum_bits, MAX_BITS + 1)
    for table in geometry.tables:
        entry_bits = sum(format.bits for format in table.entry_formats)
        if table.input.bits > LOGIC_TABLE_BITS:
            cost += ram_cost(RamShape(table.storage_bits // entry_bits, entry_bits), target)
        adders = (table.fraction_bits + 4) * 2 * MAX_BITS * table.interpolates
        cost += Resources(lut=adders + table.output.bits, ff=adders)
    tree = sizing.width * (sizing.weight_bits + sizing.data_bits + 2)
    logic = tree + 11 * geometry.scaled_bits + 5 * sizing.result_bits * geometry.classifies
    return cost + Resources(lut=logic, ff=logic)
