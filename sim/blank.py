"""Large memories that start empty, for compiled simulation.

Amaranth spells out every initial bit of a memory, zeros too, and each takes a microsecond and over
a hundred bytes on its way through yosys. These are yosys's own memory cell, with none.
"""

from collections.abc import Sequence

from amaranth.hdl import Cat, ClockSignal, Const, Instance, Module, Signal, Value

from neurogate.plan.memory import RamShape
from neurogate.rtl.primitives import Primitives, Ram

LARGE_BITS = 2**18
SCRIPT = "chtype -map blank_rows $mem_v2"
"""Amaranth cannot name a cell type of yosys's own."""


class BlankRam(Ram):
    def rows(self, m: Module, r_addr: Value, w_addr: Value, w_data: Value, w_en: Value) -> Value:
        width, on, off = self.shape.width, Const(1, 1), Const(0, 1)
        read = Signal(width, name="read")
        plain = ("WIDE_CONTINUATION", "TRANSPARENCY_MASK", "COLLISION_X_MASK", "CE_OVER_SRST")
        m.submodules.rows = Instance(
            "blank_rows",
            p_MEMID="\\contents",
            p_SIZE=1 << len(r_addr),
            p_OFFSET=0,
            p_ABITS=len(r_addr),
            p_WIDTH=width,
            p_INIT=Const(0, width),
            p_WR_PRIORITY_MASK=off,
            p_WR_WIDE_CONTINUATION=off,
            **{f"p_RD_{name}": off for name in plain},
            **{f"p_RD_{name}_VALUE": Const(0, width) for name in ("ARST", "SRST", "INIT")},
            **{f"p_{side}_PORTS": 1 for side in ("RD", "WR")},
            **{
                f"p_{side}_CLK_{name}": on
                for side in ("RD", "WR")
                for name in ("ENABLE", "POLARITY")
            },
            i_RD_CLK=ClockSignal(),
            i_RD_EN=on,
            i_RD_ARST=off,
            i_RD_SRST=off,
            i_RD_ADDR=r_addr,
            o_RD_DATA=read,
            i_WR_CLK=ClockSignal(),
            i_WR_EN=Cat(w_en[lane].replicate(self.shape.lane_bits) for lane in range(len(w_en))),
            i_WR_ADDR=w_addr,
            i_WR_DATA=w_data,
        )
        return read


class BlankPrimitives(Primitives):
    def ram(self, shape: RamShape, init: Sequence[int] = ()) -> Ram:
        large = shape.depth * shape.width >= LARGE_BITS
        return BlankRam(shape=shape) if large and not init else super().ram(shape, init)
