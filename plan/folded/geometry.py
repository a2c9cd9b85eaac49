"""All that the folded engine's logic depends on.

Each cycle the engine reads one chunk of a neuron's weights and the matching chunk of an input
vector, and adds their products to the neuron's sum. A sweep does so for all rows of one matrix,
and a pass is the sweeps that one sample needs. With two slots, two samples share each weight read.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import accumulate, pairwise

from neurogate.golden.formats import MAX_BITS, Format
from neurogate.golden.rounding import Rounding
from neurogate.golden.sums import sum_format
from neurogate.golden.tables import Table
from neurogate.plan import latency
from neurogate.plan.layout import Field, ceil_div, index_bits
from neurogate.plan.memory import RAM_LATENCY, RamShape

MIN_GAP = 4
"""Idle cycles between sweeps, in which the counters and each stage's settings change over."""


@dataclass(frozen=True)
class Vector:
    """Chunk `c` is in row `2 * (base + c) + side` of a slot's vector memory."""

    base: int
    side: int | None
    """None for the sample, whose two sides take turns between loading and being read."""


SAMPLE = Vector(0, None)


class Action(StrEnum):
    FORWARD = "forward"
    BACKWARD = "backward"
    """Sums of steps, through a second, transposed copy of a layer's weights."""
    DECAY = "decay"
    """Each weight gains its neuron's decay times itself."""
    GROW = "grow"
    """Each weight gains its neuron's step times its input."""
    DEFLATE = "deflate"
    """Each weight gains its neuron's step times what the rows up to its own leave of its input."""
    MIRROR = "mirror"
    """`GROW` for the transposed copy."""

    @property
    def updates(self) -> bool:
        return self not in (Action.FORWARD, Action.BACKWARD)


@dataclass(frozen=True)
class Sweep:
    layer: int
    rows: int
    chunks: int
    weight_row: int
    neuron_row: int
    source: Vector
    sink: Vector | None
    """Where each row's value goes as an input of later sweeps."""
    gap: int
    """Idle cycles before the sweep, until what it reads has been written."""
    answers: bool = False
    """Its values are the sample's result."""
    interval: int = 1
    """Cycles per chunk."""
    action: Action = Action.FORWARD
    scalar_row: int = 0
    """In learning, the first row's place in the memories of outputs and steps."""
    columns: int = 0
    """The length of a row, without the padding."""

    @property
    def cycles(self) -> int:
        return self.rows * self.chunks * self.interval


@dataclass(frozen=True)
class Sizing:
    """The planner's choices, which a board reports so that the host can plan for it again."""

    width: int
    """Weights in a chunk."""
    slots: int
    weight_bits: int
    data_bits: int
    bias_bits: int
    result_bits: int
    bulk: bool


@dataclass(frozen=True, eq=False)
class Geometry:
    sizing: Sizing
    sizes: tuple[int, ...]
    """Inputs, then each layer's neurons."""
    signed_input: bool
    roundings: tuple[Rounding, ...]
    tables: tuple[Table, ...]
    table_of: tuple[int | None, ...]
    """Each layer's place in `tables`."""
    gains: bool
    threshold: int | None
    """None if there is no winner to pick; it matters only to a lone output."""

    @property
    def lanes(self) -> int:
        return self.sizing.width * self.sizing.slots

    def chunks(self, size: int) -> int:
        return ceil_div(size, self.sizing.width)

    @cached_property
    def program(self) -> tuple[Sweep, ...]:
        """The sweeps of a pass."""
        return self.forward_sweeps()

    def forward_sweeps(self) -> tuple[Sweep, ...]:
        sweeps, weight_row = [], 0
        neuron_rows = list(accumulate(self.sizes[1:], initial=0))
        for layer, (fan_in, rows) in enumerate(pairwise(self.sizes)):
            chunks, last = self.chunks(fan_in), layer == len(self.sizes) - 2
            sweep = Sweep(
                layer=layer,
                rows=rows,
                chunks=chunks,
                weight_row=weight_row,
                neuron_row=neuron_rows[layer],
                source=self.inputs_of(layer),
                sink=None if last else self.inputs_of(layer + 1),
                gap=self.gap_until(self.write_offset, chunks) if layer else MIN_GAP,
                answers=last,
                scalar_row=neuron_rows[layer],
                columns=fan_in,
            )
            sweeps.append(sweep)
            weight_row += rows * chunks
        return tuple(sweeps)

    def inputs_of(self, layer: int) -> Vector:
        return Vector(self.chunks(self.sizes[0]), layer % 2) if layer else SAMPLE

    @staticmethod
    def gap_until(offset: int, chunks: int) -> int:
        """Only a row's last chunk needs the value written `offset` after the sweep before."""
        return max(MIN_GAP, offset - chunks + 1)

    def table_choice(self, sweep: Sweep) -> int:
        """0 if the sweep's values pass no table, else one more than its place in `tables`."""
        place = self.table_of[sweep.layer]
        return 0 if place is None else place + 1

    @property
    def fan_in(self) -> int:
        """The most terms in any sum."""
        return max(self.sizes[:-1])

    @property
    def sum_bits(self) -> int:
        sizing = self.sizing
        formats = Format(sizing.data_bits), Format(sizing.weight_bits), Format(sizing.bias_bits)
        return sum_format(self.fan_in, *formats).bits

    @property
    def scaled_bits(self) -> int:
        """The width of a sum times its gain."""
        return self.sum_bits + MAX_BITS * self.gains

    @property
    def shift_bits(self) -> int:
        # Every shift past the sum's width gives the same result as one just past it.
        return index_bits(self.scaled_bits + 2)

    @property
    def limit_bits(self) -> int:
        """The width of a narrowed value."""
        tables = [table.input.signed_bits for table in self.tables]
        return max(self.sizing.result_bits, self.sizing.data_bits + 1, *tables)

    # Offsets count the cycles from the one in which a row's last chunk is issued.

    @property
    def operand_offset(self) -> int:
        return RAM_LATENCY

    @property
    def sum_offset(self) -> int:
        return self.operand_offset + latency.neuron_latency(self.sizing.width)

    @property
    def narrowed_offset(self) -> int:
        scaling = latency.MULTIPLIER_LATENCY * self.gains
        return self.sum_offset + scaling + latency.variable_narrow_latency(self.shift_bits)

    @property
    def value_offset(self) -> int:
        """When a row's value is ready: after the slowest table and the choice between them."""
        tables = max((latency.table_latency(table) + 1 for table in self.tables), default=0)
        return self.narrowed_offset + tables

    @property
    def write_offset(self) -> int:
        """When a row's value goes to its sink."""
        return self.value_offset

    @property
    def answer_offset(self) -> int:
        """When the last beat of a result enters the queue."""
        return self.value_offset + (latency.WINNER_LATENCY + 1) * self.classifies

    @property
    def classifies(self) -> bool:
        return self.threshold is not None

    @property
    def sample_beats(self) -> int:
        return self.sizes[0]

    @property
    def result_beats(self) -> int:
        return self.sizes[-1] + self.classifies

    @property
    def weight_fields(self) -> tuple[Field, ...]:
        return (Field("weights", Format(self.sizing.weight_bits), self.sizing.width),)

    @property
    def neuron_fields(self) -> tuple[Field, ...]:
        fields = (
            Field("bias", Format(self.sizing.bias_bits)),
            Field("shift", Format(self.shift_bits, signed=False)),
            Field("gain", Format(MAX_BITS, signed=False)),
        )
        return fields[: 2 + self.gains]

    @property
    def layer_fields(self) -> tuple[Field, ...]:
        limit = Format(self.limit_bits)
        return Field("low", limit), Field("high", limit), Field("recentre", Format(1, False))

    @property
    def weight_ram(self) -> RamShape:
        depth = max(sweep.weight_row + sweep.rows * sweep.chunks for sweep in self.program)
        return RamShape(depth, self.sizing.width * self.sizing.weight_bits, bulk=self.sizing.bulk)

    @property
    def neuron_ram(self) -> RamShape:
        depth = max(sweep.neuron_row + sweep.rows for sweep in self.program)
        return RamShape(depth, sum(field.bits for field in self.neuron_fields))

    @property
    def vector_ram(self) -> RamShape:
        depth = 2 * max(sweep.source.base + sweep.chunks for sweep in self.program)
        return RamShape(depth, self.sizing.data_bits, self.sizing.width)

    @property
    def queue_ram(self) -> RamShape:
        """Two results per slot, and never quite full."""
        return RamShape(1 << index_bits(2 * self.result_beats + 1), self.sizing.result_bits)
