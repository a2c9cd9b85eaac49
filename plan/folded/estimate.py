"""What a folded engine takes of a chip: blocks exactly, logic to within a fifth.

Logic is counted as an ECP5's LUTs and flip-flops, fitted to synthesised engines, and then turned
into the target's cells. `python -m benchmarks.boards` holds it against nextpnr's counts.
"""

from dataclasses import replace

from neurogate.golden.formats import MAX_BITS
from neurogate.golden.tables import Table
from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.latency import LOGIC_TABLE_BITS
from neurogate.plan.memory import RamShape, ram_cost
from neurogate.plan.target import Resources, Target


def estimate(geometry: Geometry, target: Target, extra: Resources = Resources()) -> Resources:
    """`extra` is what an extension of the engine adds, counted alike."""
    sizing = geometry.sizing
    cost = _shared(geometry, target) + _slot(geometry, target) * sizing.slots + extra
    per_lut, per_ff = target.fabric.cells_per_lut, target.fabric.cells_per_register
    products = target.multipliers(sizing.width, sizing.weight_bits, sizing.data_bits)
    if geometry.gains:
        products += target.multipliers(1, geometry.sum_bits, MAX_BITS + 1)
    products *= sizing.slots
    # Multipliers in logic are counted in cells already, with their registers.
    ffs = cost.ff + (0 if products.lut else products.ff)
    return replace(cost, lut=round(per_lut * cost.lut + per_ff * ffs)) + products


def _shared(geometry: Geometry, target: Target) -> Resources:
    memories = ram_cost(geometry.weight_ram, target) + ram_cost(geometry.neuron_ram, target)
    rows = geometry.weight_ram.width + geometry.neuron_ram.width
    limits = 2 * geometry.limit_bits * len(geometry.roundings)
    counters = geometry.weight_ram.depth.bit_length()
    lanes = geometry.sizing.width
    logic = Resources(
        lut=60 + rows + 5 * limits // 2 + 12 * counters + 4 * lanes,
        ff=20 + 8 * rows // 3 + limits + 16 * counters + 3 * lanes,
    )
    return memories + logic


def _slot(geometry: Geometry, target: Target) -> Resources:
    sizing = geometry.sizing
    cost = ram_cost(geometry.vector_ram, target) + ram_cost(geometry.queue_ram, target)
    cost = sum((_table(table, target) for table in geometry.tables), cost)
    tree = (sizing.width - 1) * (sizing.weight_bits + sizing.data_bits + 2)
    winner = 4 * sizing.result_bits * geometry.classifies
    scaled = geometry.scaled_bits
    return cost + Resources(
        lut=3 * tree // 2 + 10 * scaled + winner, ff=tree + 28 * scaled // 3 + winner
    )


def _table(table: Table, target: Target) -> Resources:
    entry_bits = sum(format.bits for format in table.entry_formats)
    if table.input.bits > LOGIC_TABLE_BITS:
        cost = ram_cost(RamShape(table.storage_bits // entry_bits, entry_bits), target)
    else:
        cost = Resources(lut=table.storage_bits // 8, ff=entry_bits)
    adders = (table.fraction_bits + 4) * table.output.bits * table.interpolates
    return cost + Resources(lut=2 * adders + table.output.bits, ff=4 * adders)
