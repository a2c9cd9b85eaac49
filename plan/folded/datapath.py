"""The planner's choices for a folded engine: the array's shape, and where things are kept."""

from dataclasses import dataclass
from enum import IntEnum

from neurogate.plan.layout import index_bits

WIDEST_OPERAND = 24
"""In bits. Beyond it, digits cost less than wider multipliers."""
MOST_BEATS = 2**15
"""Of a sample, whose length a stored program gives in one signed word."""
CACHE_ROWS = 256
"""The least that a cache has: all that the shallowest block RAM holds."""


class UnsuitedError(Exception):
    """This datapath cannot run that graph. The planner then tries another."""


class Products(IntEnum):
    """How the lanes multiply."""

    PLAIN = 0
    WINOGRAD = 1
    """Two lanes share a multiplier: `(x0 + w1)(x1 + w0) - x0 x1 - w0 w1`."""
    LOGIC = 2
    """Narrow products in logic cells, of which there are more than DSPs."""
    XNOR = 3
    """Values of one bit, and weights of -1 and +1 in one bit."""


class Home(IntEnum):
    """Where the weights lie. From the last two they stream into a cache, a block ahead."""

    BLOCK_RAM = 0
    SPRAM = 1
    CACHED_SPRAM = 2
    FLASH = 3


@dataclass(frozen=True, kw_only=True)
class Datapath:
    """`outputs` accumulators of `width` lanes. One of the two divides the other."""

    width: int
    outputs: int = 1
    requantisers: int = 1
    slots: int = 1
    """Samples that share each weight read. Each has its own array and value memory."""
    weight_bits: int
    data_bits: int
    radix_bits: int
    """Wider weights and values are cut into digits of so many bits."""
    splits: int = 1
    """The most narrow weights that a lane's part of a row may hold."""
    products: Products = Products.PLAIN
    dsp_gains: bool = False
    """Each requantiser has two DSPs for its gain."""
    lifts: bool = True
    """Sums may be shifted left, which spares the weights those bits."""
    home: Home = Home.BLOCK_RAM
    cache_rows: int = 0
    bulk_values: bool = False
    """Values lie in SPRAM, whose one port needs an idle cycle for each write."""
    wired: bool = False
    """The program is a few dense layers in logic, and samples load while others run."""
    beat_codes: int = 1
    recentres_input: bool = False

    @property
    def lanes(self) -> int:
        return self.width * self.outputs * self.slots

    @property
    def multipliers(self) -> tuple[int, int, int]:
        """Of one slot: their count, and their operands' bits."""
        if self.products == Products.WINOGRAD:
            bits = max(self.weight_bits, self.data_bits) + 1
            return self.width // 2 * (self.outputs + 1), bits, bits
        count = self.width * self.outputs * (self.products != Products.XNOR)
        return count, self.weight_bits, self.data_bits

    @property
    def row_values(self) -> int:
        return max(self.width, self.outputs)

    @property
    def row_span(self) -> int:
        """The addresses that a row of values takes up."""
        return 1 << index_bits(self.row_values)

    @property
    def chunk_span(self) -> int:
        """Likewise, what the lanes read at once."""
        return 1 << index_bits(self.width)

    @property
    def drain_cycles(self) -> int:
        """For the requantisers to take all accumulators."""
        return self.outputs // self.requantisers

    @property
    def cached(self) -> bool:
        return self.home >= Home.CACHED_SPRAM

    def cache_depth(self, name: str) -> int:
        """A block has few neurons, however many taps and weights."""
        return min(self.cache_rows, CACHE_ROWS) if name.startswith("neuron") else self.cache_rows

    @property
    def stream_bits(self) -> int:
        return 16 if self.home == Home.FLASH else 32
