"""A chip's memories, in its blocks or in its LUTs."""

from collections.abc import Sequence

import numpy as np
from amaranth.hdl import Cat, Const, Instance, Module, Mux, Signal, Value
from amaranth.lib import memory

from neurogate.boards.families import family_of
from neurogate.boards.families.family import Bits, Block, integer, widen
from neurogate.plan.layout import ceil_div, index_bits
from neurogate.plan.memory import Bank, RamShape, banks
from neurogate.plan.target import Target
from neurogate.rtl import stand_ins
from neurogate.rtl.pipeline import broadcast, delay, pick, wire
from neurogate.rtl.primitives import Ram

_BLOCKS_IN_REACH = 32
"""Of one register. A memory of more is spread over a large chip."""
_BLOCKS_PER_LANE = 6
"""A lane of more is spread too, and so must its write enable be."""


class BankedRam(Ram):
    """Exactly the blocks that `plan.memory.banks` counts; banks are chosen after they are read."""

    def __init__(
        self, *, target: Target, shape: RamShape, init: Sequence[int] = (), marked: bool = False
    ) -> None:
        self._family, self._banks = family_of(target.family), banks(shape, target)
        self._marked = marked
        blocks = sum(bank.count for bank in self._banks)
        self._far_flung = blocks > _BLOCKS_IN_REACH
        super().__init__(shape=shape, init=init)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        r_addr = delay(m, self.read_address(), name="r_addr")
        w_addr = r_addr if self.shape.bulk else delay(m, self.w_addr, name="w_addr")
        w_data = [self.written(m)] * self.shape.lanes
        if self._far_flung and not self.shape.steady:
            w_data = broadcast(m, self.w_data, self.shape.lanes, name="near")
        w_data = self.by_lane(w_data)
        w_en = delay(m, self.w_en, name="w_en", reset=True)
        contents, row = self._contents(), Const(0, self.shape.width)
        for bank in self._banks:
            written = delay(m, self._holds(bank, self.w_addr), name="written")
            chosen = delay(m, self._holds(bank, r_addr), name="chosen")
            if len(self._banks) == 1:
                written = chosen = Const(1)
            enables = wire(m, Mux(written, w_en, 0), name="enables")
            data = self._bank(m, bank, r_addr, w_addr, w_data, enables, contents)
            row = wire(m, row | Mux(chosen, data, 0), name="row")
        m.d.comb += self.r_data.eq(delay(m, row, name="r_data"))
        return m

    def _bank(
        self,
        m: Module,
        bank: Bank,
        r_addr: Value,
        w_addr: Value,
        w_data: Sequence[Value],
        w_en: Value,
        contents: Bits,
    ) -> Value:
        shape, block, address_bits = self.shape, bank.block, index_bits(bank.block.depth)
        grains = ceil_div(shape.lane_bits, block.grain)
        pitch, columns = grains * block.grain, bank.count * block.width
        lanes = range(shape.lanes)
        spread = Cat(widen(lane, pitch) for lane in w_data)
        written = wire(m, widen(spread, columns), name="spread")
        # Spare grains follow the last lane, which spares the logic to hold them off.
        owners = [min(grain // grains, shape.lanes - 1) for grain in range(columns // block.grain)]
        enables = wire(m, Cat(w_en[lane] for lane in owners), name="grain_enables")
        rows = contents[bank.start : bank.start + block.depth]
        rows = np.pad(rows, ((0, block.depth - len(rows)), (0, 0), (0, pitch - shape.lane_bits)))
        rows = np.pad(rows.reshape(block.depth, -1), ((0, 0), (0, columns - len(spread))))
        read = [Signal(block.width, name=f"read{index}") for index in range(bank.count)]
        make = self._family.bulk_ram if shape.bulk else self._family.block_ram
        reads, writes, grants = ([each] * bank.count for each in (r_addr, w_addr, enables))
        if self._far_flung:
            reads, writes = (
                broadcast(m, address[:address_bits], bank.count, name="near")
                for address in (self.r_addr, self.w_addr)
            )
        if self._far_flung and (shape.lanes == 1 or bank.count > _BLOCKS_PER_LANE * shape.lanes):
            held = Mux(self._holds(bank, self.w_addr), self.w_en, 0)
            near = broadcast(m, held, bank.count, name="near")
            grants = [Cat(enable[lane] for lane in owners) for enable in near]
        for index, (r_addr, w_addr, enables) in enumerate(zip(reads, writes, grants, strict=True)):
            pins = Block(
                shape=block,
                r_addr=widen(r_addr[:address_bits], address_bits),
                r_data=read[index],
                w_addr=widen(w_addr[:address_bits], address_bits),
                w_data=written.word_select(index, block.width),
                w_en=enables.word_select(index, block.width // block.grain),
                init=rows[:, index * block.width : (index + 1) * block.width],
            )
            m.submodules[f"rows{bank.start}_{index}"] = make(pins)
            if self._marked:
                m.submodules[f"mark{bank.start}_{index}"] = _mark(pins, filled=not shape.bulk)
        whole = wire(m, Cat(read), name="read")
        return Cat(whole[lane * pitch : lane * pitch + shape.lane_bits] for lane in lanes)

    @staticmethod
    def _holds(bank: Bank, address: Value) -> Value:
        return address[index_bits(bank.block.depth) :] == bank.start // bank.block.depth

    def _contents(self) -> Bits:
        """Of shape (rows, lanes, bits)."""
        shape, size = self.shape, ceil_div(self.shape.width, 8)
        packed = np.frombuffer(
            b"".join(row.to_bytes(size, "little") for row in self.init), np.uint8
        )
        bits = np.unpackbits(packed.reshape(-1, size), axis=1, count=shape.width, bitorder="little")
        return bits.reshape(-1, shape.lanes, shape.lane_bits)


class BankedRom(BankedRam):
    """The blocks alone: `r_data` follows `r_addr` by one cycle, and nothing is written."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._far_flung = False
        contents, row, off = self._contents(), Const(0, self.shape.width), Const(0, 1)
        for bank in self._banks:
            data = self._bank(m, bank, self.r_addr, off, [off], off, contents)
            if len(self._banks) > 1:
                data = Mux(delay(m, self._holds(bank, self.r_addr), name="chosen"), data, 0)
            row = wire(m, row | data, name="row")
        m.d.comb += self.r_data.eq(row)
        return m


def _mark(block: Block, *, filled: bool) -> Instance:
    pins = {name: getattr(block, name) for name in ("r_addr", "r_data", "w_addr", "w_data", "w_en")}
    contents = Const(integer(block.init), block.init.size) if filled else None
    return stand_ins.ram(contents=contents, **pins)


class LutRam(Ram):
    """A small memory in LUTs for each lane."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        w_en = delay(m, self.w_en, name="w_en", reset=True)
        bits, parts = self.shape.lane_bits, []
        *addresses, written = (
            broadcast(m, value, self.shape.lanes, name="near")
            for value in (self.r_addr, self.w_addr, self.w_data)
        )
        for lane, (r_addr, w_addr, w_data) in enumerate(
            zip(*addresses, self.by_lane(written), strict=True)
        ):
            pins = r_addr, w_addr, w_data, w_en[lane]
            init = [row >> lane * bits & (1 << bits) - 1 for row in self.init]
            parts.append(self._lane(m, f"lane{lane}", pins, init))
        m.d.comb += self.r_data.eq(delay(m, Cat(parts), 2, name="r_data"))
        return m

    def _lane(self, m: Module, name: str, pins: Sequence[Value], init: Sequence[int]) -> Value:
        r_addr, w_addr, w_data, w_en = pins
        m.submodules[name] = rows = memory.Memory(
            shape=len(w_data), depth=1 << len(r_addr), init=init, attrs={"ram_style": "distributed"}
        )
        write, read = rows.write_port(), rows.read_port(domain="comb")
        m.d.comb += [write.addr.eq(w_addr), write.data.eq(w_data), write.en.eq(w_en)]
        m.d.comb += read.addr.eq(r_addr)
        return read.data


class CellLutRam(LutRam):
    """Of the chip's own cells, whose contents can still be set in the routed design."""

    def __init__(self, *, target: Target, shape: RamShape, init: Sequence[int] = ()) -> None:
        assert target.lut_ram
        self._family, self._cell = family_of(target.family), target.lut_ram
        super().__init__(shape=shape, init=init)

    def _lane(self, m: Module, name: str, pins: Sequence[Value], init: Sequence[int]) -> Value:
        r_addr, w_addr, w_data, w_en = pins
        cell, low = self._cell, index_bits(self._cell.depth)
        deep, across = ceil_div(self.shape.depth, cell.depth), ceil_div(len(w_data), cell.width)
        columns = across * cell.width
        rows = [*init, *[0] * (deep * cell.depth - len(init))]
        bits = np.array([[row >> bit & 1 for bit in range(columns)] for row in rows], np.uint8)
        written = wire(m, widen(w_data, columns), name="written")
        banks = [Signal(columns, name=f"{name}_read{bank}") for bank in range(deep)]
        for bank, read in enumerate(banks):
            enable = w_en if deep == 1 else wire(m, w_en & (w_addr[low:] == bank), name="enable")
            for index, first in enumerate(range(0, columns, cell.width)):
                span = slice(first, first + cell.width)
                block = Block(
                    shape=cell,
                    r_addr=widen(r_addr[:low], low),
                    r_data=read[span],
                    w_addr=widen(w_addr[:low], low),
                    w_data=written[span],
                    w_en=enable,
                    init=bits[bank * cell.depth : (bank + 1) * cell.depth, span],
                )
                m.submodules[f"{name}_{bank}_{index}"] = self._family.lut_ram(block)
        return pick(r_addr[low:], banks)[: len(w_data)]
