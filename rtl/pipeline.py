"""Fixed-latency datapaths behind streams."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Const, EnableInserter, Module, Mux, ShapeLike, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

_LOADS_PER_COPY = 8


def delay(
    m: Module, value: Any, cycles: int = 1, *, name: str = "delayed", reset: bool = False
) -> Any:
    """`value` as it was `cycles` ago. Data needs no `reset`, which saves logic; control does."""
    for _ in range(cycles):
        register = Signal(value.shape(), name=name, reset_less=not reset)
        m.d.sync += register.eq(value)
        value = register
    return value


def local_copy(m: Module, value: Any, *, name: str) -> Any:
    """A register that synthesis does not merge with its twins, so that its wires stay short."""
    copy = Signal(value.shape(), name=name, reset_less=True, attrs={"keep": 1})
    m.d.sync += copy.eq(value)
    return copy


def broadcast(m: Module, value: Any, loads: int, *, name: str) -> list[Any]:
    """`value` a cycle later, for each load. One register cannot reach a whole chip in time."""
    if loads <= _LOADS_PER_COPY:
        return [delay(m, value, name=name)] * loads
    copies = [local_copy(m, value, name=name) for _ in range(0, loads, _LOADS_PER_COPY)]
    return [copies[load // _LOADS_PER_COPY] for load in range(loads)]


def wire(m: Module, value: Any, *, name: str, shape: ShapeLike | None = None) -> Any:
    """Name a combinational value, so that it is built once however often it is used."""
    signal = Signal(value.shape() if shape is None else shape, name=name)
    m.d.comb += signal.eq(value)
    return signal


def feed(m: Module, name: str, part: "Pipelined", payload: Any, valid: Any = 1) -> Any:
    """Add an `always_ready` component to a datapath, and return its output payload."""
    m.submodules[name] = part
    m.d.comb += [part.i.payload.eq(payload), part.i.valid.eq(valid)]
    return part.o.payload


def pick(index: Value, choices: Sequence[Any]) -> Any:
    """`choices[index]` as a tree of muxes; an index past the end gives one of them."""
    for bit in range(len(index)):
        pairs = zip(choices[::2], [*choices[1::2], choices[-1]], strict=False)
        choices = [even if even is odd else Mux(index[bit], odd, even) for even, odd in pairs]
    return Value.cast(choices[0])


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

    def stage(self, m: Module, value: Any, name: str) -> Any:
        """A pipeline register; a plain wire in a component of no latency."""
        return delay(m, value, name=name) if self.latency else wire(m, value, name=name)

    def emits(self, payload: Any) -> Value:
        """Whether this input word ends in an output word."""
        return Const(1)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        valid = self.i.valid & self.emits(self.i.payload)
        m.d.comb += [
            self.o.payload.eq(self.datapath(m, self.i.payload)),
            self.o.valid.eq(delay(m, valid, self.latency, name="valid", reset=True)),
        ]
        if isinstance(self.i.ready, Const):
            return m
        stalled = Module()
        stalled.d.comb += self.i.ready.eq(self.o.ready | (~self.o.valid if self.latency else 0))
        stalled.submodules.stages = EnableInserter(self.i.ready)(m)
        return stalled
