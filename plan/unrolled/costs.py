"""What each operation costs in cells and in time, fitted to yosys and nextpnr."""

from collections.abc import Sequence

import numpy as np

from neurogate.plan.target import Fabric
from neurogate.plan.unrolled.ops import (
    Add,
    Constant,
    EvenTie,
    Less,
    Lookup,
    Op,
    Saturate,
    Scramble,
    Select,
)

DEFAULT_MHZ = 170.0

# Nanoseconds on an ECP5 of speed grade 6, routing included.
REGISTER_NS = 1.9
_LUT_NS = 1.2
_CHAIN_NS = 2.0
_CARRY_NS = 0.036

_LONGEST_LUT_ADDER = 4


def _lut_levels(inputs: int) -> int:
    return max(1, ((inputs - 1).bit_length() + 1) // 2)


def _watched_bits(op: Saturate) -> int:
    """The bits that say whether a value is too large."""
    return max(0, op.operands[0].bits - op.bits)


def nanoseconds(op: Op) -> float:
    match op:
        case _ if op.is_wiring:
            return 0.0
        case Add() | Less():
            return _CHAIN_NS + _CARRY_NS * op.chain
        case Saturate():
            return _LUT_NS * _lut_levels(_watched_bits(op) + 1)
        case EvenTie():
            return _LUT_NS * _lut_levels(op.shift + 1)
        case Lookup():
            return _LUT_NS * (1 + max(0, op.operands[0].bits - 4) * 0.7)
        case Scramble():
            return 2 * _LUT_NS
        case Select() if op.bits == 1:
            return _LUT_NS / 2  # several of these share a LUT
        case _:
            return _LUT_NS


def logic_cells(op: Op, fabric: Fabric) -> float:
    match op:
        case _ if op.is_wiring:
            return 0
        case Add() | Less():
            if fabric.joint_cells:
                return op.chain
            if op.chain <= _LONGEST_LUT_ADDER:
                return 1.5 * op.chain
            return op.chain + op.chain % 2 + fabric.chain_ends
        case Saturate():
            return op.bits / 2 + _watched_bits(op) / 3
        case EvenTie():
            return op.shift / 3 + 1
        case Lookup():
            return _table_cells(op)
        case Scramble():
            return 48
        case _:
            return op.bits


def inverters(ops: Sequence[Op]) -> int:
    """Where a carry chain only adds, a value that is both added and subtracted comes twice."""
    subtracted, plain = set(), set()
    for op in ops:
        subtracts = isinstance(op, Less) or (isinstance(op, Add) and op.subtract)
        plain.update(op.operands[:1] if subtracts else op.operands)
        subtracted.update(op.operands[1:] if subtracts else ())
    return sum(op.bits for op in subtracted & plain if not isinstance(op, Constant))


def _table_cells(op: Lookup) -> float:
    """A LUT for each distinct run of 16 entries of a bit, and the multiplexers above them."""
    runs = np.resize(op.entries, (-(-len(op.entries) // 16), 16))
    words = [(runs >> bit & 1) @ (1 << np.arange(16)) for bit in range(op.bits)]
    varied = [np.setdiff1d(word, [0, 0xFFFF]) for word in words]
    return sum(len(word) for word in varied) * (1.0 if len(runs) == 1 else 1.6)
