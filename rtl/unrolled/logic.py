"""The logic of each operation, written so that it maps tightly to LUTs and carry chains."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Value

from neurogate.golden.narrowing import Narrowing
from neurogate.golden.noise import XORSHIFT_SHIFTS
from neurogate.golden.rounding import Rounding
from neurogate.plan.unrolled import ops
from neurogate.rtl.narrow import Narrow
from neurogate.rtl.pipeline import feed, wire
from neurogate.rtl.table import logic_table


def fitted(value: Any, bits: int) -> Value:
    """The low `bits` bits of a value, extended by its sign if it has fewer."""
    missing = bits - len(value)
    if missing <= 0:
        return value[:bits]
    return Cat(value, value[-1].replicate(missing) if value.shape().signed else Const(0, missing))


def logic(m: Module, op: ops.Op, operands: Sequence[Any], name: str, *, chained: bool) -> Value:
    """`chained` says that an operand comes straight from other logic, not from a register."""
    x = operands[0]
    match op:
        case ops.Add():
            return _add(op, x, operands[1], chained)
        case ops.Less():
            # The sign of a difference; a comparison would add logic that tests for equality.
            return (fitted(x, op.chain) - fitted(operands[1], op.chain))[op.chain - 1]
        case ops.Select():
            return Mux(*operands)
        case ops.Shift():
            return x.shift_left(op.places)
        case ops.Field():
            return fitted(x, op.start + op.bits)[op.start :]
        case ops.Known():
            return x
        case ops.EvenTie():
            whole = fitted(x, op.shift + op.bits)
            return Cat(whole[op.shift] & whole[: op.shift].any(), whole[op.shift + 1 :])
        case ops.Saturate():
            narrowing = Narrowing.to(op.limits, Rounding.FLOOR)
            narrow = Narrow(
                i_shape=x.shape(), shift=0, narrowing=narrowing, pipelined=False, always_ready=True
            )
            return feed(m, f"{name}_narrow", narrow, x)
        case ops.Scramble():
            left, right, left_again = XORSHIFT_SHIFTS
            x = wire(m, x ^ x.shift_left(left), name=f"{name}_a", shape=op.bits)
            x = wire(m, x ^ x.shift_right(right), name=f"{name}_b", shape=op.bits)
            return x ^ x.shift_left(left_again)
        case ops.Lookup():
            return logic_table(x, op.entries.tolist(), op.bits)
    raise TypeError(f"{type(op).__name__} has no logic")


def _add(op: ops.Add, a: Any, b: Any, chained: bool) -> Value:
    whole = fitted(a, op.bits)
    low, a, b = whole[: op.shift], whole[op.shift :], fitted(b, max(0, op.bits - op.shift))
    if not op.chain:
        return Cat(low, b)
    # yosys merges adders that feed each other into one tree of LUTs, at twice the cells. A spare
    # low bit hides the link; it is trimmed again before the chains are mapped.
    spare = Const(0, int(chained))
    a, b = Cat(spare, a), Cat(spare, b)
    return Cat(low, (a - b if op.subtract else a + b)[len(spare) : len(a)])
