"""Small pieces of control logic.

The link has 40 cycles or more for each byte, and must never be the critical path. So it is written
as registered one-cycle pulses and one-hot states, with few gates between registers.
"""

from typing import Any

from amaranth.hdl import Cat, Module, Signal

from neurogate.rtl.pipeline import delay


def pulse(m: Module, condition: Any, cycles: int = 1, *, name: str) -> Signal:
    return delay(m, condition, cycles, name=name, reset=True)


def flag(m: Module, signal: Any, *, set: Any, clear: Any) -> None:
    """`set` wins over `clear`."""
    m.d.sync += signal.eq(set | (signal & ~clear))


def differs(m: Module, a: Any, b: Any, *, part: int, name: str) -> Any:
    """`a != b` a cycle ago, registered in pieces of `part` bits."""
    wrong = a ^ b
    pieces = Cat(wrong[start : start + part].any() for start in range(0, len(wrong), part))
    return pulse(m, pieces, name=name).any()


def count(m: Module, length: int, step: Any, *, name: str) -> tuple[Signal, Any]:
    """A counter that wraps at `length`, and whether it was at its last value a cycle ago."""
    value = Signal(range(length), name=name)
    last = pulse(m, value & (length - 1) == length - 1, name=f"{name}_last")
    with m.If(step):
        m.d.sync += value.eq(value + 1)
        with m.If(last):
            m.d.sync += value.eq(0)
    return value, last
