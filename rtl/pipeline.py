"""Fixed-latency datapaths behind streams."""

from abc import abstractmethod
from typing import Any

from amaranth.hdl import Const, EnableInserter, Module, ShapeLike, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


def delay(
    m: Module, value: Any, cycles: int = 1, *, name: str = "delayed", reset: bool = False
) -> Any:
    """`value` as it was `cycles` ago. Data needs no `reset`, which saves logic; control does."""
    for _ in range(cycles):
        register = Signal(value.shape(), name=name, reset_less=not reset)
        m.d.sync += register.eq(value)
        value = register
    return value


def wire(m: Module, value: Any, *, name: str, shape: ShapeLike | None = None) -> Any:
    """Name a combinational value, so that it is built once however often it is used."""
    signal = Signal(value.shape() if shape is None else shape, name=name)
    m.d.comb += signal.eq(value)
    return signal


class Pipelined(wiring.Component):
    """One word per cycle, `latency` cycles later; `o.ready` feeds `i.ready` unregistered.

    With `always_ready` the streams have no back-pressure, and the registers need no enable.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(
        self, *, i_shape: ShapeLike, o_shape: ShapeLike, latency: int, always_ready: bool
    ) -> None:
        self.latency = latency
        i = stream.Signature(i_shape, always_ready=always_ready)
        o = stream.Signature(o_shape, always_ready=always_ready)
        super().__init__({"i": In(i), "o": Out(o)})

    @abstractmethod
    def datapath(self, m: Module, payload: Any) -> Value:
        """Build exactly `latency` stages of plain `m.d.sync` logic."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += [
            self.o.payload.eq(self.datapath(m, self.i.payload)),
            self.o.valid.eq(delay(m, self.i.valid, self.latency, name="valid", reset=True)),
        ]
        if isinstance(self.i.ready, Const):
            return m
        stalled = Module()
        stalled.d.comb += self.i.ready.eq(self.o.ready | (~self.o.valid if self.latency else 0))
        stalled.submodules.stages = EnableInserter(self.i.ready)(m)
        return stalled
