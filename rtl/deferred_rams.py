"""Large memories with their contents left out, for compiled simulation and the Verilog export.

Amaranth spells out every initial bit of a memory, zeros too, and each takes microseconds and over
a hundred bytes on its way through yosys. These have the ports and parameters of yosys's own cell.
"""

from collections.abc import Sequence

from amaranth.hdl import Cat, ClockSignal, Const, Instance, Module, Signal, Value

from neurogate.plan.memory import RamShape
from neurogate.rtl.pipeline import delay
from neurogate.rtl.primitives import Primitives, Ram

LARGE_BITS = 2**18
CELL = "deferred_rows"
AS_MEMORIES = f"chtype -map {CELL} $mem_v2"
"""The yosys command that makes them empty memories; Amaranth cannot name that type."""


class DeferredRam(Ram):
    """Its cell's attribute `contents` is `number`."""

    def __init__(self, *, shape: RamShape, number: int) -> None:
        self._number = number
        super().__init__(shape=shape)

    def rows(self, m: Module, r_addr: Value, w_addr: Value, w_data: Value, w_en: Value) -> Value:
        width, on, off = self.shape.width, Const(1, 1), Const(0, 1)
        read = Signal(width, name="row")
        unused = ("CLK_ENABLE", "CLK_POLARITY", "WIDE_CONTINUATION", "CE_OVER_SRST")
        unused += ("TRANSPARENCY_MASK", "COLLISION_X_MASK")
        m.submodules.rows = Instance(
            CELL,
            a_contents=self._number,
            p_MEMID="\\contents",
            p_SIZE=1 << len(r_addr),
            p_OFFSET=0,
            p_ABITS=len(r_addr),
            p_WIDTH=width,
            p_INIT=Const(0, width),
            p_RD_PORTS=1,
            **{f"p_RD_{name}": off for name in unused},
            **{f"p_RD_{name}_VALUE": Const(0, width) for name in ("ARST", "SRST", "INIT")},
            **{f"i_RD_{name}": off for name in ("CLK", "ARST", "SRST")},
            i_RD_EN=on,
            i_RD_ADDR=r_addr,
            o_RD_DATA=read,
            p_WR_PORTS=1,
            p_WR_CLK_ENABLE=on,
            p_WR_CLK_POLARITY=on,
            p_WR_PRIORITY_MASK=off,
            p_WR_WIDE_CONTINUATION=off,
            i_WR_CLK=ClockSignal(),
            i_WR_EN=Cat(w_en[lane].replicate(self.shape.lane_bits) for lane in range(len(w_en))),
            i_WR_ADDR=w_addr,
            i_WR_DATA=w_data,
        )
        return delay(m, read, name="read")


class DeferredPrimitives(Primitives):
    """The portable set, but the rows of each large memory are kept apart in `contents`."""

    def __init__(self) -> None:
        self.contents: list[Sequence[int]] = []

    def ram(self, shape: RamShape, init: Sequence[int] = ()) -> Ram:
        if shape.depth * shape.width < LARGE_BITS:
            return super().ram(shape, init)
        self.contents.append(init)
        return DeferredRam(shape=shape, number=len(self.contents) - 1)
