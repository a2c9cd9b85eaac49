"""How a memory is cut into a chip's RAM blocks."""

from dataclasses import dataclass
from functools import cache

from neurogate.plan.layout import ceil_div
from neurogate.plan.target import BlockShape, Resources, Target

RAM_LATENCY = 3
"""Cycles from an address to its data: an address register, the RAM, and a data register."""
SPRAM = BlockShape(16384, 16, 4)
_LUTS_PER_GROUP = 6


@dataclass(frozen=True)
class RamShape:
    """`depth` rows of `lanes` separately written parts, each `lane_bits` wide.

    A `bulk` memory goes into SPRAM: it has no initial contents, and one port, so a cycle that
    writes reads nothing.
    """

    depth: int
    lane_bits: int
    lanes: int = 1
    bulk: bool = False
    in_blocks: bool = False
    """Never in LUTs, however shallow it is."""
    written_lanes: int = 1
    """Those that the write data covers; it repeats over the others."""
    steady: bool = False
    """The write data stays for a cycle after its enable, and so needs no register."""

    @property
    def width(self) -> int:
        return self.lane_bits * self.lanes


@dataclass(frozen=True)
class Bank:
    """`count` blocks side by side that hold the rows from `start`, a multiple of their depth."""

    start: int
    block: BlockShape
    count: int


def blocks_across(shape: RamShape, block: BlockShape) -> int:
    """A lane takes whole grains, and may straddle blocks."""
    grains = shape.lanes * ceil_div(shape.lane_bits, block.grain)
    return ceil_div(grains, block.width // block.grain)


def banks(shape: RamShape, target: Target) -> tuple[Bank, ...]:
    """The banks that take the fewest blocks; of those, the fewest banks."""
    return _banks(shape, (SPRAM,) if shape.bulk else target.block_shapes)


@cache
def _banks(shape: RamShape, blocks: tuple[BlockShape, ...]) -> tuple[Bank, ...]:
    def cover(start: int, choices: list[BlockShape]) -> list[tuple[Bank, ...]]:
        """Use one shape for all the rows left, or for its whole banks and shallower ones after."""
        options = []
        for place, block in enumerate(choices):
            count = blocks_across(shape, block)
            whole = tuple(Bank(s, block, count) for s in range(start, shape.depth, block.depth))
            options.append(whole)
            if len(whole) > 1 and shape.depth % block.depth:
                options += [
                    whole[:-1] + rest for rest in cover(whole[-1].start, choices[place + 1 :])
                ]
        return options

    options = cover(0, sorted(blocks, key=lambda block: -block.depth))
    return min(options, key=lambda option: (sum(bank.count for bank in option), len(option)))


def in_lut_ram(shape: RamShape, target: Target) -> bool:
    """A shallow, wide memory goes into LUTs if it would leave much of the block RAM idle."""
    if shape.in_blocks or not (target.lut_ram and target.capacity):
        return False
    if shape.depth > 2 * target.lut_ram.depth:
        return False
    return sum(bank.count for bank in banks(shape, target)) > target.capacity.bram // 6


def ram_cost(shape: RamShape, target: Target) -> Resources:
    if target.lut_ram and in_lut_ram(shape, target):
        deep = ceil_div(shape.depth, target.lut_ram.depth)
        groups = deep * blocks_across(shape, target.lut_ram)
        return Resources(
            lut=_LUTS_PER_GROUP * groups + shape.width * (deep - 1), ff=2 * shape.width
        )
    cut = banks(shape, target)
    blocks = sum(bank.count for bank in cut)
    logic = Resources(lut=shape.width * (len(cut) - 1) * 3 // 4, ff=shape.width + 24)
    return logic + (Resources(spram=blocks) if shape.bulk else Resources(bram=blocks))
