"""Control by tokens: one-cycle pulses that pass from register to register.

No state is decoded, so every decision is one small function of registers.
"""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Module, Signal, Value, signed

from neurogate.plan.hopfield.shape import SELECT_BITS, select_stages
from neurogate.rtl.pipeline import delay, pick

_LONGEST_CHAIN = 8


def after(m: Module, token: Any, cycles: int, *, name: str = "token") -> Any:
    """`token`, `cycles` later. The next may start in the cycle that this one ends, not before."""
    if cycles <= _LONGEST_CHAIN:
        return delay(m, token, cycles, name=name, reset=True)
    left = Signal(range(cycles), name=f"{name}_wait")
    with m.If(token):
        m.d.sync += left.eq(cycles - 1)
    with m.Elif(left.any()):
        m.d.sync += left.eq(left - 1)
    return delay(m, left == 1, name=name, reset=True)


def select(m: Module, index: Value, choices: Sequence[Any], *, name: str) -> Any:
    """`choices[index]`, `select_stages(len(choices))` cycles later."""
    radix = 1 << SELECT_BITS
    for _ in range(select_stages(len(choices))):
        groups = [choices[start : start + radix] for start in range(0, len(choices), radix)]
        choices = [delay(m, pick(index[:SELECT_BITS], group), name=name) for group in groups]
        index = delay(m, index[SELECT_BITS:], name=f"{name}_index") if len(choices) > 1 else index
    return choices[0]


def countdown(limit: int, *, name: str) -> Signal:
    """A counter of up to `limit` whose top bit says that it has passed zero, as after reset."""
    return Signal(signed(limit.bit_length() + 1), name=name, init=-1)
