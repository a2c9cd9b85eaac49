"""Between the bytes of the link and the ports of an engine."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from neurogate.boards.link import protocol
from neurogate.boards.link.protocol import Op
from neurogate.boards.link.ring_buffers import PUT, TAKE
from neurogate.boards.link.steps import count, flag, pulse
from neurogate.golden.design import FLAG_BITS
from neurogate.plan.layout import WORD_BITS, ceil_div, index_bits
from neurogate.plan.memory import RAM_LATENCY
from neurogate.plan.plan import Plan
from neurogate.rtl.pipeline import delay, pick
from neurogate.rtl.ports import Bus, bus_signature
from neurogate.rtl.primitives import Primitives

_ADDRESS_BYTES = 4


class Serializer(wiring.Component):
    """Words of any width as bytes, lowest first. It copies no word: `i` holds it meanwhile."""

    i: stream.Interface
    o: Any

    def __init__(self, *, bits: int) -> None:
        self._bytes = ceil_div(bits, 8)
        super().__init__({"i": In(stream.Signature(bits)), "o": Out(PUT)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        index, last = count(m, self._bytes, self.o.put, name="index")
        choices = [self.i.payload[8 * k : 8 * k + 8] for k in range(self._bytes)]
        levels = len(index) // 2
        for level in range(levels):
            select = index[2 * level : 2 * level + 2]
            choices = [
                delay(m, pick(select, choices[k : k + 4]), name=f"level{level}")
                for k in range(0, len(choices), 4)
            ]
        m.d.comb += self.o.byte.eq(pick(index[2 * levels :], choices))

        # One token goes round: wait for a word, for the multiplexers, and for room.
        waiting, settled = Signal(init=1), Signal()
        flag(m, waiting, set=pulse(m, self.o.put, name="put"), clear=self.i.valid)
        chosen = pulse(m, waiting & self.i.valid, max(1, levels), name="choosing")
        flag(m, settled, set=chosen, clear=self.o.room)
        m.d.sync += [self.o.put.eq(settled & self.o.room), self.i.ready.eq(self.o.put & last)]
        return m


class Interpreter(wiring.Component):
    """Carries out the commands in `i`. Beats go to `samples`, and what is read to `words`."""

    i: Any
    samples: stream.Interface
    last_beat: Signal
    bus: Bus
    words: stream.Interface

    def __init__(self, plan: Plan, *, page: Sequence[int], primitives: Primitives) -> None:
        self._plan, self._page, self._primitives = plan, page, primitives
        beat = data.StructLayout({"data": plan.sample.beat_bits, "flags": FLAG_BITS})
        super().__init__(
            {
                "i": In(TAKE),
                "samples": Out(stream.Signature(beat)),
                "last_beat": In(1),
                "bus": Out(bus_signature(plan.address_bits)),
                "words": Out(stream.Signature(WORD_BITS)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        take, byte, layout = self.i.take, self.i.byte, self._plan.sample
        op = Signal(8, reset_less=True)
        at_op, at_sample, at_header = Signal(init=1), Signal(), Signal(1 + _ADDRESS_BYTES)
        at_low, at_high, accessing = Signal(), Signal(), Signal()
        m.d.sync += take.eq(self.i.valid & ~take & ~self.samples.valid & ~accessing)
        with m.If(at_op & take):
            m.d.sync += op.eq(byte)
        decode = pulse(m, at_op & take, name="decode")

        # Beats and words share one shift register, whose enable has a register to itself.
        gathered = Signal(8 * max(2, layout.beat_bytes), reset_less=True)
        with m.If(pulse(m, take, name="gather")):
            m.d.sync += gathered.eq(Cat(gathered[8:], byte))
        m.d.comb += [
            self.samples.payload.data.eq(gathered[-8 * layout.beat_bytes :]),
            self.samples.payload.flags.eq(op),
            self.bus.w_data.eq(gathered[-WORD_BITS:]),
        ]

        sample_byte = pulse(m, at_sample & take, name="sample_byte")
        _, last_byte = count(m, layout.beat_bytes, sample_byte, name="byte_index")
        beat = pulse(m, sample_byte & last_byte, name="beat")
        if self._plan.counts_beats:
            ended = self.samples.valid & self.samples.ready & self.last_beat
        else:
            ended = beat & count(m, layout.beats, beat, name="beat_index")[1]
        flag(m, self.samples.valid, set=beat, clear=self.samples.ready)
        flag(m, at_sample, set=decode & _has(op, Op.SAMPLE), clear=ended)

        writes = _has(op, Op.WRITE)
        start = Signal()
        done, last_word = self._access(m, start, op, at_header)
        next_word = pulse(m, at_header[-1] & take | done & ~last_word, name="next_word")
        with m.If(take):
            m.d.sync += [at_header.eq(at_header << 1), at_high.eq(at_low)]
        flag(m, at_header[0], set=decode & ~_has(op, Op.SAMPLE), clear=take)
        flag(m, at_low, set=next_word & writes, clear=take)
        m.d.sync += start.eq(next_word & ~writes | at_high & take)
        flag(m, accessing, set=start, clear=pulse(m, done & (last_word | writes), name="release"))
        flag(m, at_op, set=ended | done & last_word, clear=take)
        return m

    def _access(self, m: Module, start: Signal, op: Signal, at_header: Signal) -> tuple[Any, Any]:
        """Move one word of the engine or the page. Return its end, and whether the burst's too."""
        final = Signal(8, reset_less=True)
        address = Signal(max(8, len(self.bus.address)), reset_less=True)
        for index, part in enumerate([final, *(address[k : k + 8] for k in range(0, 32, 8))]):
            with m.If(at_header[index]):
                m.d.sync += part.eq(self.i.byte)
        m.d.comb += self.bus.address.eq(address)

        writes, paged = _has(op, Op.WRITE), _has(op, Op.PAGE)
        turned = pulse(m, start & paged, RAM_LATENCY, name="turning")
        m.submodules.page = page = self._primitives.ram(protocol.PAGE, self._page)
        m.d.comb += [
            page.r_addr.eq(address),
            page.w_addr.eq(address[: index_bits(protocol.TAG_WORDS)]),
            page.w_data.eq(self.bus.w_data),
            page.w_en.eq(turned & writes),
        ]
        flag(m, self.bus.valid, set=start & ~paged, clear=self.bus.ready)
        m.d.comb += self.bus.write.eq(writes)
        answered = pulse(m, self.bus.valid & self.bus.ready | turned, name="answered")
        word = Signal(WORD_BITS, reset_less=True)
        with m.If(self.bus.valid | turned):
            m.d.sync += word.eq(Mux(paged, page.r_data, self.bus.r_data))
        m.d.comb += self.words.payload.eq(word)
        flag(m, self.words.valid, set=answered & ~writes, clear=self.words.ready)

        done = pulse(m, answered & writes | self.words.ready, name="done")
        with m.If(done):
            m.d.sync += address[:8].eq(address[:8] + 1)
        return done, delay(m, address[:8] == final, name="last_word")


def _has(op: Signal, bit: Op) -> Any:
    return op[bit.bit_length() - 1]
