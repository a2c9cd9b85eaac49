"""What a folded engine takes of a chip: blocks exactly, logic to within a fifth.

`python -m benchmarks.boards` holds it against nextpnr's counts.
"""

from dataclasses import dataclass, replace

from neurogate.golden.formats import MAX_BITS
from neurogate.plan import latency
from neurogate.plan.folded.datapath import Home, Products
from neurogate.plan.folded.geometry import CACHES, OUTPUTS_PER_COPY, Geometry
from neurogate.plan.layout import WORD_BITS, index_bits
from neurogate.plan.memory import ram_cost
from neurogate.plan.target import Resources, Target

_CHAINED = 1.15
"""The ends of carry chains take cells too."""


@dataclass(frozen=True)
class Logic:
    """Registers behind a LUT of their own, LUTs alone, and registers alone."""

    stages: float = 0
    luts: float = 0
    registers: float = 0

    def __add__(self, other: "Logic") -> "Logic":
        return Logic(
            self.stages + other.stages, self.luts + other.luts, self.registers + other.registers
        )

    def __mul__(self, count: float) -> "Logic":
        return Logic(self.stages * count, self.luts * count, self.registers * count)

    def on(self, target: Target) -> Resources:
        ffs, fabric = round(self.stages + self.registers), target.fabric
        if fabric.joint_cells:
            return Resources(lut=round(ffs + self.luts), ff=ffs)
        return Resources(
            lut=round(_CHAINED * fabric.cells_per_lut * (self.stages + self.luts)), ff=ffs
        )


def estimate(
    geometry: Geometry, target: Target, logic: Logic = Logic(), blocks: Resources = Resources()
) -> Resources:
    """`logic` and `blocks` are what an extension of the engine adds."""
    datapath, rams = geometry.datapath, geometry.rams
    copies = {"tables": datapath.slots * datapath.requantisers}
    memories = [(ram, copies.get(name, 1)) for name, ram in rams.items()]
    memories += [
        (geometry.value_ram, datapath.slots),
        (replace(geometry.queue_ram, in_blocks=True), datapath.slots),
    ]
    for ram, count in memories:
        cost = ram_cost(ram, target) * count
        logic += Logic(luts=cost.lut, registers=count * (ram.width + 2 * index_bits(ram.depth)))
        blocks += replace(cost, lut=0, ff=0)
    count, a_bits, b_bits = datapath.multipliers
    products = target.multipliers(
        count, a_bits, b_bits, in_logic=datapath.products == Products.LOGIC
    )
    if products.dsp:
        logic += Logic(registers=products.ff) * datapath.slots
        products = Resources(dsp=products.dsp)
    if geometry.dsp_gains:
        products += Resources(
            dsp=target.multipliers(2 * datapath.requantisers, MAX_BITS, MAX_BITS).dsp
        )
    slot = _array(geometry) + _requantiser(geometry) * datapath.requantisers + _ends(geometry)
    logic += _control(geometry) + _port(geometry) + slot * datapath.slots
    return logic.on(target) + blocks + products * datapath.slots


def _control(geometry: Geometry) -> Logic:
    datapath, sizes = geometry.datapath, geometry.sizes
    fields = {name: field.bits for name, field in geometry.instruction_fields.items()}
    counts = sum(fields.get(name, 0) for name in ("taps", "columns", "rows", "blocks", "rest"))
    rows = (
        index_bits(sizes.weight_rows) + index_bits(sizes.neuron_rows) + index_bits(sizes.tap_rows)
    )
    address, depth = index_bits(sizes.value_rows), geometry.write_depth
    logic = Logic(stages=25 + counts + rows + 3 * address, luts=30 + counts)
    logic += Logic(stages=datapath.row_values // datapath.outputs * 2)
    if datapath.wired:
        limits, layers = 2 * sizes.limit_bits + 1, len(geometry.program)
        logic += Logic(
            stages=limits + counts + rows + address,
            luts=limits * (geometry.limit_rows // 2),
            registers=limits * geometry.limit_rows,
        )
        return logic + Logic(registers=depth * (3 + index_bits(layers) + datapath.slots // 2 * 2))
    logic += Logic(stages=rows + 5 * address + 40, luts=rows + 2 * address)
    logic += Logic(registers=sum(fields.values()) + 5 * depth + 4 * sum(sizes.tap_bits[1:]))
    if datapath.cached:
        lanes = sum(geometry.rams[name].lanes for name in CACHES if name in geometry.rams)
        logic += Logic(
            stages=45 + 2 * lanes + 70 * (datapath.home == Home.FLASH),
            luts=25,
            registers=datapath.stream_bits,
        )
    return logic


def _port(geometry: Geometry) -> Logic:
    """A row is gathered in registers, and is read back through multiplexers."""
    cached = CACHES * geometry.datapath.cached
    widths = [ram.width for name, ram in geometry.rams.items() if name not in cached]
    widest = max(WORD_BITS, *widths)
    return Logic(
        stages=45 + sum(widths) / 3,
        luts=20 + sum(widths) / 2,
        registers=widest * (1 + bool(geometry.learned)) + 65,
    )


def _array(geometry: Geometry) -> Logic:
    datapath, sizes, taps = geometry.datapath, geometry.sizes, geometry.tap_fields
    width, outputs, bits = datapath.width, datapath.outputs, datapath.data_bits
    lanes, product = width * outputs, datapath.weight_bits + bits
    if datapath.products == Products.XNOR:
        logic = Logic(stages=3.8 * lanes)
    elif datapath.products == Products.WINOGRAD:
        logic = Logic(
            stages=(outputs + 1) * (width * datapath.multipliers[1] + width // 2 * (product + 4))
        )
    else:
        logic = Logic(stages=outputs * (width - 1) * (product + 2))
    row = datapath.row_values * bits
    logic += Logic(
        luts=row - (row >> sizes.select_bits), registers=row * ((sizes.select_bits + 1) // 2) // 2
    )
    logic += Logic(registers=(outputs // OUTPUTS_PER_COPY + 1) * width * bits * geometry.spreads)
    logic += Logic(
        stages=(lanes if "lane" in taps else outputs + width) * bits * ("diagonal" in taps)
    )
    logic += Logic(luts=outputs * bits, registers=outputs * bits) * ("gated" in taps)
    logic += Logic(stages=1, luts=index_bits(datapath.splits) / 2) * (
        lanes * datapath.weight_bits * (datapath.splits > 1)
    )
    each = Logic(
        stages=sizes.sum_bits * (1 + (datapath.drain_cycles > 1)),
        luts=sizes.sum_bits * ("carries" in taps),
    )
    return (
        logic + (each + Logic(luts=2 * bits * ("maximum" in geometry.instruction_fields))) * outputs
    )


def _requantiser(geometry: Geometry) -> Logic:
    sizes, fields, digits = geometry.sizes, geometry.instruction_fields, geometry.gain_digits
    total, limit = sizes.total_bits, sizes.limit_bits
    logic = Logic(
        stages=total + 5 * limit + 5,
        luts=3 * limit + geometry.scaled_bits * 2,
        registers=3 * limit + 5,
    )
    logic += (
        Logic(stages=total, luts=total * (fields["lift"].bits - 1) / 2)
        if "lift" in fields
        else Logic()
    )
    if geometry.dsp_gains:
        logic += Logic(
            stages=2 * total + 4, registers=4 * total + 5 * MAX_BITS + 6 * sizes.shift_bits
        )
    elif digits:
        splits, waits = sum(latency.gain_levels(total, digits)), latency.gain_latency(total, digits)
        odd = total * (waits - 2) * (digits & digits - 1 > 0)
        logic += Logic(
            stages=(2 * digits - 1) * (total + 3),
            registers=odd + splits * 3 * total // 2 + 5 * digits + waits * sizes.shift_bits,
        )
    if sizes.table_count:
        logic += Logic(
            stages=limit, registers=limit * (geometry.value_depth - geometry.narrowed_depth - 1)
        )
    if fraction := sizes.table_fraction_bits:
        value, slope = sizes.table_value_bits + fraction, sizes.table_slope_bits
        logic += Logic(
            stages=(2 * fraction + 2) * (slope + 2) + 6 * value,
            luts=6 * limit,
            registers=3 * value + 4 * fraction,
        )
    return logic + Logic(stages=geometry.datapath.data_bits, luts=limit) * ("digit" in fields)


def _ends(geometry: Geometry) -> Logic:
    """From the loader and the requantisers to the value memory, and to the result queue."""
    datapath, sizes = geometry.datapath, geometry.sizes
    row, beat = datapath.outputs * datapath.data_bits, datapath.beat_codes * datapath.data_bits
    waiting = (row + index_bits(sizes.value_rows)) * datapath.bulk_values
    logic = Logic(
        stages=beat + 2 * index_bits(sizes.value_rows) + 3 * index_bits(sizes.queue_rows) + 12
    )
    logic += Logic(registers=beat + row * (datapath.drain_cycles > 1) + waiting + sizes.result_bits)
    return logic + Logic(
        stages=2 * sizes.result_bits + sizes.winner_bits,
        luts=2 * sizes.result_bits,
        registers=sizes.result_bits + sizes.winner_bits,
    ) * bool(sizes.winner_bits)
