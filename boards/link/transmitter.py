"""From the outbox to the transmit pin."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurogate.boards.link.protocol import (
    BITS_PER_BYTE,
    CRC_BYTES,
    CRC_START,
    END,
    ESCAPE,
    ESCAPED_BIT,
    REPLY_HEADER,
    REPLY_PAYLOAD,
    STEP_BITS,
)
from neurogate.boards.link.receiver import crc_step
from neurogate.boards.link.ring_buffers import TAKE
from neurogate.boards.link.steps import flag, pulse
from neurogate.plan.layout import index_bits
from neurogate.rtl.pipeline import delay


class Transmitter(wiring.Component):
    """Sends a frame whenever `i` has bytes, and after a pulse of `report` or a reset.

    Each byte of `header` is read as its turn comes. `between` pulses ahead of a frame, and while
    idle. A payload ends where `position` is a multiple of `REPLY_PAYLOAD`.
    """

    i: Any
    header: Signal
    position: Signal
    report: Signal
    step: Signal
    between: Signal
    tx: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(TAKE),
                "header": In(8 * REPLY_HEADER),
                "position": In(index_bits(REPLY_PAYLOAD)),
                "report": In(1),
                "step": In(STEP_BITS),
                "between": Out(1),
                "tx": Out(1, init=1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Slots for bytes pass whether or not there is one to send.
        phase, tick, slot = Signal(STEP_BITS), Signal(), Signal(BITS_PER_BYTE, init=1)
        m.d.sync += Cat(phase, tick).eq(phase + self.step)
        with m.If(tick):
            m.d.sync += slot.eq(slot.rotate_left(1))
        start, bits, stop = slot[0], slot[1:-1], slot[-1]

        escaping, flipping = Signal(), Signal()
        advance = pulse(m, tick & stop & ~escaping, name="advance")
        idle, at_header, at_payload, at_crc, at_end = self._sequence(m, advance)

        byte, crc = Signal(8, reset_less=True), Signal(32, reset_less=True)
        sources = [(at, self.header.word_select(k, 8)) for k, at in enumerate(at_header)]
        sources += [(at_payload, self.i.byte), (at_crc, ~crc[:8]), (at_end, END)]
        chosen = reduce(or_, (at.replicate(8) & value for at, value in sources))
        chosen = delay(m, chosen, name="chosen")
        load = pulse(m, advance, 2, name="load")
        shift = pulse(m, tick & ~start & ~stop & ~escaping, name="shift")
        m.d.sync += self.i.take.eq(load & at_payload)
        with m.If(load):
            m.d.sync += byte.eq(chosen)
        with m.Elif(shift):
            m.d.sync += byte.eq(byte >> 1)
        feedback = delay(m, (crc[0] ^ byte[0]) & ~at_crc, name="feedback")
        with m.If(shift):
            m.d.sync += crc.eq(Mux(idle | at_end, CRC_START, crc_step(crc, feedback)))

        special = delay(m, byte.matches(END, ESCAPE), name="special") & ~at_end
        with m.If(tick & stop):
            m.d.sync += escaping.eq(0)
        with m.If(pulse(m, load, 2, name="loaded")):
            m.d.sync += [escaping.eq(special), flipping.eq(special)]
        level = Mux(escaping, ~(bits & ~ESCAPE).any(), byte[0] ^ (flipping & bits[ESCAPED_BIT]))
        level = delay(m, level, name="level")
        with m.If(tick):
            m.d.sync += self.tx.eq(idle | stop | ~start & level)
        return m

    def _sequence(self, m: Module, advance: Signal) -> tuple[Any, ...]:
        """The part of the frame that is being sent."""
        idle, at_payload, at_crc, at_end = Signal(init=1), Signal(), Signal(), Signal()
        at_header, crc_bytes, owed = Signal(REPLY_HEADER), Signal(CRC_BYTES), Signal(init=1)
        free, has_body = idle | at_end, at_header[-1] | at_payload
        begin = pulse(m, owed | self.i.valid, name="begin")
        more = pulse(m, self.i.valid & (at_header[-1] | self.position.any()), name="more")
        with m.If(advance):
            m.d.sync += [
                idle.eq(free & ~begin),
                at_header.eq(Cat(free & begin, at_header)),
                at_payload.eq(has_body & more),
                crc_bytes.eq(Cat(has_body & ~more, crc_bytes)),
                at_crc.eq(has_body & ~more | at_crc & ~crc_bytes[-1]),
                at_end.eq(crc_bytes[-1]),
            ]
        m.d.sync += self.between.eq(advance & free)
        flag(m, owed, set=self.report, clear=self.between & at_header[0])
        return idle, at_header, at_payload, at_crc, at_end
