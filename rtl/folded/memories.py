"""The memories that hold a design: behind the addressed port, or caches of the stream."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring

from neurogate.plan.folded.geometry import CACHES, Geometry
from neurogate.plan.layout import WORD_BITS
from neurogate.plan.memory import RAM_LATENCY
from neurogate.rtl.bridge import BusBridge
from neurogate.rtl.flash import QuadFlashReader
from neurogate.rtl.folded.sequencer import Sequencer
from neurogate.rtl.folded.streamer import fill_caches
from neurogate.rtl.pipeline import broadcast, delay, pick
from neurogate.rtl.ports import EngineBase, struct_of
from neurogate.rtl.primitives import Ram


class Memories:
    """The port has them while `bridge.grant` is high."""

    def __init__(self, m: Module, engine: EngineBase) -> None:
        self._m, self._engine, plan = m, engine, engine.plan
        self._geometry: Geometry = plan.geometry
        self._caches: dict[str, Ram] = {}
        self._copies: dict[str, int] = {}
        m.submodules.bridge = self.bridge = BusBridge(
            regions=plan.regions, address_bits=plan.address_bits
        )
        wiring.connect(m, wiring.flipped(engine.bus), self.bridge.bus)

    def read(
        self, name: str, row: Value, update: tuple[Value, Value, Value] | None = None
    ) -> Value:
        """That `row` of the memory, `RAM_LATENCY` cycles later. Each call makes another copy.

        `update` is an enable, which comes a cycle ahead, and then a row and its data.
        """
        m, engine, shape = self._m, self._engine, self._geometry.rams[name]
        if self._geometry.datapath.cached and name in CACHES:
            m.submodules[name] = self._caches[name] = ram = engine.primitives.ram(shape)
            m.d.comb += ram.r_addr.eq(row)
            return ram.r_data[: self._geometry.row_bits(name)]
        copy = self._copies[name] = self._copies.get(name, -1) + 1
        ram = engine.primitives.ram(shape, engine.initial_rows(engine.plan.region(name)))
        m.submodules[f"{name}{copy or ''}"], port = ram, self.bridge.ports[name]
        m.d.comb += [
            ram.r_addr.eq(row if copy else Mux(self.bridge.grant, port.row, row)),
            Cat(ram.w_en, ram.w_addr).eq(Cat(port.w_en, port.row)),
            ram.w_data.eq(port.w_data),
        ]
        if not copy:
            m.d.comb += port.r_data.eq(ram.r_data)
        if update:
            ahead, updated_row, new = update
            with m.If(delay(m, ahead, name="updating", reset=True)):
                m.d.comb += [ram.w_en.eq(1), ram.w_addr.eq(updated_row)]
            words = [slice(bit, bit + WORD_BITS) for bit in range(0, shape.width, WORD_BITS)]
            near = zip(broadcast(m, ahead, len(words), name="updating"), words, strict=True)
            m.d.comb += ram.w_data.eq(Cat(Mux(on, new[k], port.w_data[k]) for on, k in near))
        return ram.r_data

    def table_entry(self, row: Value) -> Any:
        return data.View(struct_of(self._geometry.fields["tables"]), self.read("tables", row))

    def inverted_limits(self, index: Value) -> Value:
        """A wired instruction's row of `layers`, two cycles after its `index`."""
        m, port = self._m, self.bridge.ports["layers"]
        chosen = delay(m, Mux(self.bridge.grant, port.row, index), name="layer")
        row = delay(m, ~pick(chosen, self._engine.register_rows(m, "layers", port)), name="limits")
        m.d.comb += port.r_data.eq(~row)
        return row

    def stream(self, sequencer: Sequencer) -> None:
        """Fill the caches that have been read, from the start of the stream for each pass."""
        self._m.submodules.streamer = m = Module()
        start, run = delay(m, sequencer.starting, name="start", reset=True), Signal()
        if self._engine.plan.streams_from_flash:
            m.submodules.flash = reader = QuadFlashReader()
            wiring.connect(m, reader.pins, wiring.flipped(self._engine.flash))
            m.d.comb += [reader.start.eq(start), reader.run.eq(run)]
            valid, word = reader.valid, reader.word
        else:
            address = Signal(range(self._geometry.sizes.stream_rows), reset_less=True)
            with m.If(start | run):
                m.d.sync += address.eq(Mux(start, 0, address + 1))
            valid, word = (
                delay(m, run, RAM_LATENCY, name="valid", reset=True),
                self.read("stream", address),
            )
        m.d.comb += run.eq(
            fill_caches(
                m, self._geometry, sequencer, self._caches, start=start, valid=valid, word=word
            )
        )
