"""The pipeline depths of the public components, which plans count and the components obey."""

from neurogate.golden.tables import Table
from neurogate.plan.layout import ceil_div, index_bits

MULTIPLIER_LATENCY = 3
"""A DSP's input and output registers, and a register in the fabric right behind them."""
NARROW_LATENCY = 2
WINNER_LATENCY = 2
LONGEST_CARRY = 30
"""The bits that a UP5K adds in a cycle of 60 MHz."""
LOGIC_TABLE_BITS = 4
"""A table with no more input bits than this is always logic: a LUT per output bit."""


def tree_latency(terms: int) -> int:
    return index_bits(terms)


def neuron_latency(lanes: int) -> int:
    """Multipliers, the adder tree, the accumulator and the bias."""
    return MULTIPLIER_LATENCY + tree_latency(lanes) + 2


def shift_stages(shift_bits: int) -> int:
    """Two bits of the shift per stage; the lowest goes with the rounding decision."""
    return ceil_div(shift_bits - 1, 2) + 1


def variable_narrow_latency(shift_bits: int) -> int:
    """The shifts, the increment, the comparisons and the clip."""
    return shift_stages(shift_bits) + 3


def table_latency(table: Table) -> int:
    if not table.interpolates:
        return 2
    return 3 + interpolation_latency(table.fraction_bits) + NARROW_LATENCY


def interpolation_latency(fraction_bits: int) -> int:
    """The terms, their tree, the mirror and the rounding."""
    return 3 + tree_latency(fraction_bits + 2)


def gain_levels(bits: int, digits: int) -> list[bool]:
    """For each level of the gain's adder tree, whether its carries take a second cycle."""
    spans = (1 << level for level in range(tree_latency(digits)))
    return [bits + 2 * min(span, digits - span) >= LONGEST_CARRY for span in spans]


def gain_latency(bits: int, digits: int) -> int:
    return digits and 1 + sum(1 + split for split in gain_levels(bits, digits))
