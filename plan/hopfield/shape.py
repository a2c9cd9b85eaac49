"""The hardware of a Hopfield engine, and the waits that follow from it."""

from dataclasses import dataclass

from neurogate.golden.cooling import DRAWS_PER_WORD
from neurogate.golden.formats import Format
from neurogate.golden.noise import ROUNDS
from neurogate.plan.layout import ceil_div, index_bits
from neurogate.plan.memory import RAM_LATENCY, RamShape, ram_cost
from neurogate.plan.target import Resources, Target

WINDOWS = (4, 8, 16, 32)
ENERGY_BITS = 40
"""Of a result."""
SELECT_BITS = 3
"""A stage of a pipelined multiplexer chooses among two to the power of this."""
UNIT_LATENCY = 2
MARGIN_LATENCY = ROUNDS + 6


def select_stages(choices: int) -> int:
    return max(1, ceil_div(index_bits(choices), SELECT_BITS))


class Windowed:
    """What the dense and the sparse engine share: their neurons lie in `windows` of one size."""

    window: int
    windows: int
    weight_bits: int

    @property
    def size(self) -> int:
        return self.window * self.windows

    @property
    def window_bits(self) -> int:
        return max(1, index_bits(self.windows))

    @property
    def weight(self) -> Format:
        return Format(self.weight_bits)


@dataclass(frozen=True)
class Shape(Windowed):
    """Neurons are looked at a `window` at a time, and `banks` windows take a row at once.

    With a bank for every window the fields are registers. With fewer, a power of two, they lie
    in RAM and a row takes several `folds`. Rows beyond the neurons' own add up to the thresholds.
    """

    window: int
    windows: int
    banks: int
    weight_bits: int
    rows: int
    bulk: bool = False
    """The weights lie in SPRAM."""

    @property
    def lanes(self) -> int:
        return self.window * self.banks

    @property
    def folds(self) -> int:
        return ceil_div(self.windows, self.banks)

    @property
    def folded(self) -> bool:
        return self.folds > 1

    @property
    def field_bits(self) -> int:
        """Every row but a neuron's own may add the largest weight to its field."""
        return ((self.rows - 1) * self.weight.high).bit_length() + 1

    @property
    def energy_bits(self) -> int:
        """Holds the difference of any two energies."""
        return self.field_bits + index_bits(self.size) + 1

    @property
    def bank_bits(self) -> int:
        """The low bits of a window's number are its bank, and the rest are its fold."""
        return index_bits(self.banks) if self.folded else self.window_bits

    @property
    def weight_ram(self) -> RamShape:
        depth = self.rows << self.window_bits - self.bank_bits
        return RamShape(depth, self.window * self.weight_bits, bulk=self.bulk)

    @property
    def field_ram(self) -> RamShape:
        return RamShape(self.folds, self.window * self.field_bits)

    @property
    def state_ram(self) -> RamShape:
        """The probe, and two states that take turns as the best and the current one."""
        return RamShape(4 << self.window_bits, 2 * self.window)

    @property
    def row_cycles(self) -> int:
        """From one row to the next; in RAM, a field must be written before it is read again."""
        return max(self.folds, RAM_LATENCY + 2) if self.folded else 1

    @property
    def settle_cycles(self) -> int:
        """From a row until the window may move, or be looked at again."""
        return RAM_LATENCY + 1 + (self.folds + 1) * self.folded

    @property
    def bank_stages(self) -> int:
        return 0 if self.folded and self.banks == 1 else select_stages(self.banks)

    @property
    def look_cycles(self) -> int:
        """From choosing a window until its fields show."""
        return 1 + RAM_LATENCY * self.folded + self.bank_stages

    @property
    def port_cycles(self) -> int:
        """From naming a window of a row until its weights show."""
        return 1 + RAM_LATENCY + self.bank_stages

    @property
    def draw_cycles(self) -> int:
        """To draw the random margins of a window; a visit seldom takes less."""
        return min(self.window, WINDOWS[-1] // DRAWS_PER_WORD)

    @property
    def drain_cycles(self) -> int:
        """Added to a window so that its last row settles and the next margins are ready."""
        drawing = self.draw_cycles - self.look_cycles - 3
        return max(1, self.settle_cycles - self.row_cycles - 1, drawing)

    @property
    def energy_cycles(self) -> int:
        """From the end of a read until it is known whether it is the best."""
        return self.bank_stages + select_stages(self.window) + UNIT_LATENCY

    def resources(self, target: Target) -> Resources:
        """The logic is a fit to built designs; the block counts are exact."""
        rams = [self.weight_ram, self.field_ram][: 1 + self.folded] * self.banks
        blocks = sum((ram_cost(ram, target) for ram in rams), ram_cost(self.state_ram, target))
        fields, weights = self.field_bits, self.weight_bits
        lane_luts = (fields + weights + 5) + (fields + weights) * 3 // 4 * (self.banks > 1)
        logic = Resources(
            lut=self.lanes * lane_luts + self.window * (2 * fields + 4 * weights + 20) + 2200,
            ff=self.lanes * (fields * (1 + self.folded) + weights + 1)
            + self.window * (4 * fields + 4 * weights + 12)
            + 1500,
        )
        if target.fabric.joint_cells:  # a register that follows no logic takes a cell of its own
            logic += Resources(lut=(logic.ff + blocks.ff) // 4)
        else:  # both ends of each carry chain take cells
            logic += Resources(lut=logic.lut // 9)
        return blocks + logic
