"""The hardware of a sparse Hopfield engine, and the waits that follow from it."""

from dataclasses import dataclass

from neurogate.golden.cooling import DRAWS_PER_WORD
from neurogate.golden.formats import Format
from neurogate.plan.hopfield.shape import ENERGY_BITS, MARGIN_LATENCY, Windowed
from neurogate.plan.latency import tree_latency
from neurogate.plan.layout import index_bits
from neurogate.plan.memory import RAM_LATENCY, RamShape, ram_cost
from neurogate.plan.target import Resources, Target

WINDOWS, MOST_SLOTS = (4, 8, 16), 10
_THINNED_SLOTS = 5
PARTED_ABOVE = 1024

WINDOW_STAGE = RAM_LATENCY + 1
"""A stage is so many cycles after a step is asked for. At this one its window is known."""
DECISION_STAGE = WINDOW_STAGE + MARGIN_LATENCY + 2
"""Its margins and fields meet."""
TURN_STAGE = DECISION_STAGE + 3
"""After the last step, it is known whether the pass changed anything."""


def parts(depth: int, lane_bits: int, lanes: int = 1, *, bulk: bool = False) -> list[RamShape]:
    """A deep memory as two, since a chip has no time to choose a bank in the cycle of the read."""
    first = 1 << depth.bit_length() - 1
    if bulk or depth == first or depth < PARTED_ABOVE:
        return [RamShape(1 << index_bits(depth), lane_bits, lanes, bulk)]
    return [RamShape(rows, lane_bits, lanes) for rows in (first, 1 << index_bits(depth - first))]


@dataclass(frozen=True)
class SparseShape(Windowed):
    """Each cycle is a step, in which each neuron of a `window` takes in `slots` of its edges.

    Every slot of every neuron looks up the edge's other end in its own copy of the state.
    """

    window: int
    slots: int
    windows: int
    steps: int
    weight_bits: int
    threshold_bits: int
    field_bits: int
    bulk: bool = False
    """The edges lie in SPRAM."""

    @property
    def lanes(self) -> int:
        return self.window * self.slots

    @property
    def thinned(self) -> bool:
        """The copies of slot `k` leave out the windows `k`, `k + slots` and so on."""
        return self.slots == _THINNED_SLOTS

    @property
    def threshold(self) -> Format:
        return Format(self.threshold_bits)

    @property
    def source_bits(self) -> int:
        """Of a neuron's place in a copy."""
        return index_bits(self.copy_ram.depth * self.window)

    @property
    def edge_bits(self) -> int:
        return self.source_bits + self.weight_bits

    @property
    def energy_bits(self) -> int:
        return min(ENERGY_BITS, self.field_bits + index_bits(self.size))

    @property
    def copy_ram(self) -> RamShape:
        return RamShape(self.windows - self.thinned * self.windows // self.slots, self.window)

    @property
    def state_ram(self) -> RamShape:
        """The probe, and two states that take turns as the best and the current one."""
        return RamShape(4 << self.window_bits, self.window)

    @property
    def edge_rams(self) -> list[RamShape]:
        return parts(self.steps, self.window * self.edge_bits, self.slots, bulk=self.bulk)

    @property
    def step_rams(self) -> list[RamShape]:
        return parts(self.steps, self.window + 1)

    @property
    def bias_rams(self) -> list[RamShape]:
        return parts(self.windows, self.window * self.threshold_bits)

    @property
    def field_cycles(self) -> int:
        """From a step's edges to its fields: a copy, the bit, the product, the tree and the sum."""
        return RAM_LATENCY + 3 + tree_latency(self.slots)

    @property
    def loop_cycles(self) -> int:
        """From the step that decides a neuron to the first that may read it."""
        return self.field_cycles + 3

    @property
    def port_cycles(self) -> int:
        """From naming a row of a region until it shows."""
        return RAM_LATENCY + 3

    @property
    def energy_cycles(self) -> int:
        """From the end of a read until it is known whether it is the best."""
        return tree_latency(self.window) + 1

    def resources(self, target: Target) -> Resources:
        """The logic is a fit to built designs; the block counts are exact."""
        rams = [self.state_ram, *self.edge_rams, *self.step_rams, *self.bias_rams]
        blocks = ram_cost(self.copy_ram, target) * self.lanes
        blocks = sum((ram_cost(ram, target) for ram in rams), blocks)
        fields, weights = self.field_bits, self.weight_bits
        words = self.window // DRAWS_PER_WORD
        logic = Resources(
            lut=self.lanes * (self.window + 3 * weights + 2 * self.edge_bits)
            + self.window * (10 * fields + 120)
            + 500 * words
            + 1100,
            ff=self.lanes * (6 * weights + 16)
            + self.window * (6 * fields + 2 * self.edge_bits + 80)
            + 400 * words
            + 1100,
        )
        if target.fabric.joint_cells:  # a register that follows no logic takes a cell of its own
            logic += Resources(lut=(logic.ff + blocks.ff) // 4)
        return blocks + logic
