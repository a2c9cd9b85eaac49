"""Multipliers and memories: portable twins, which a board replaces with its own."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from neurogate.plan.latency import MULTIPLIER_LATENCY
from neurogate.plan.layout import index_bits
from neurogate.plan.memory import RamShape
from neurogate.rtl.pipeline import delay


class Multipliers(wiring.Component):
    """`p[k] = a[k] * b[k]`, all signed, `MULTIPLIER_LATENCY` cycles later."""

    a: data.View
    b: data.View
    p: data.View

    def __init__(self, *, count: int, a_bits: int, b_bits: int) -> None:
        self.count, self.a_bits, self.b_bits = count, a_bits, b_bits
        super().__init__(
            {
                "a": In(data.ArrayLayout(signed(a_bits), count)),
                "b": In(data.ArrayLayout(signed(b_bits), count)),
                "p": Out(data.ArrayLayout(signed(a_bits + b_bits), count)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        a, b = delay(m, self.a, name="a"), delay(m, self.b, name="b")
        for lane in range(self.count):
            product = delay(m, a[lane] * b[lane], MULTIPLIER_LATENCY - 1, name=f"product{lane}")
            m.d.comb += self.p[lane].eq(product)
        return m


class Ram(wiring.Component):
    """`r_data` is row `r_addr`, `RAM_LATENCY` cycles later; `w_en` picks lanes for `w_data`.

    A write is seen by reads that start in a later cycle. A read that starts with a write to its
    row (in a bulk memory, with any write) gives undefined data.
    """

    r_addr: Signal
    r_data: Signal
    w_addr: Signal
    w_data: Signal
    w_en: Signal

    def __init__(self, *, shape: RamShape, init: Sequence[int] = ()) -> None:
        self.shape, self.init = shape, init
        address = max(1, index_bits(shape.depth))
        super().__init__(
            {
                "r_addr": In(address),
                "r_data": Out(shape.width),
                "w_addr": In(address),
                "w_data": In(shape.lane_bits * shape.written_lanes),
                "w_en": In(shape.lanes),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        row = self.rows(
            m,
            r_addr=delay(m, self.read_address(), name="r_addr"),
            w_addr=delay(m, self.w_addr, name="w_addr"),
            w_data=Cat(self.by_lane([self.written(m)] * self.shape.lanes)),
            w_en=delay(m, self.w_en, name="w_en", reset=True),
        )
        m.d.comb += self.r_data.eq(delay(m, row, name="r_data"))
        return m

    def rows(self, m: Module, r_addr: Value, w_addr: Value, w_data: Value, w_en: Value) -> Value:
        """The storage between the registers; it gives row `r_addr` a cycle later."""
        # Whole powers of two: every address then names a row, as it does in a chip.
        m.submodules.rows = rows = memory.Memory(
            shape=self.shape.width, depth=1 << len(r_addr), init=self.init
        )
        write, read = rows.write_port(granularity=self.shape.lane_bits), rows.read_port()
        m.d.comb += [write.addr.eq(w_addr), write.data.eq(w_data), write.en.eq(w_en)]
        m.d.comb += read.addr.eq(r_addr)
        return read.data

    def written(self, m: Module) -> Value:
        """The write data in the cycle after its enable."""
        return self.w_data if self.shape.steady else delay(m, self.w_data, name="w_data")

    def by_lane(self, copies: Sequence[Value]) -> list[Value]:
        """Each lane's part of its own copy of the write data."""
        bits, count = self.shape.lane_bits, self.shape.written_lanes
        return [copy.word_select(lane % count, bits) for lane, copy in enumerate(copies)]

    def read_address(self) -> Value:
        return Mux(self.w_en.any(), self.w_addr, self.r_addr) if self.shape.bulk else self.r_addr


class Primitives:
    """The portable set. A board's subclass gives the same ports and timing from its own cells."""

    def multipliers(
        self, *, count: int, a_bits: int, b_bits: int, in_logic: bool = False
    ) -> Multipliers:
        return Multipliers(count=count, a_bits=a_bits, b_bits=b_bits)

    def ram(self, shape: RamShape, init: Sequence[int] = ()) -> Ram:
        return Ram(shape=shape, init=init)

    def preset_register(
        self, m: Module, init: int, data: Value, enable: Value, name: str
    ) -> Signal:
        """It takes `data` when enabled, and keeps its value through a reset."""
        register = Signal(len(data), init=init, reset_less=True, name=name)
        with m.If(enable):
            m.d.sync += register.eq(data)
        return register

    def look_up(self, m: Module, index: Value, rows: Sequence[int], bits: int) -> Value:
        """`rows[index]` a cycle later, from block RAM."""
        m.submodules.entries = entries = memory.Memory(
            shape=bits, depth=len(rows), init=rows, attrs={"rom_style": "block"}
        )
        port = entries.read_port()
        m.d.comb += port.addr.eq(index)
        return port.data
