"""From the receive pin to checked frames."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurogate.boards.link.protocol import (
    CRC_POLYNOMIAL,
    CRC_RESIDUE,
    CRC_START,
    END,
    ESCAPE,
    ESCAPED_BIT,
    STEP_BITS,
)
from neurogate.boards.link.steps import differs, pulse
from neurogate.rtl.pipeline import delay

BITS = wiring.Signature({"valid": Out(1), "value": Out(1), "last": Out(1)})
"""The bits of bytes, lowest first. Eight cycles or more follow the `last` of a byte."""


def crc_step(crc: Signal, feedback: Any) -> Any:
    return (crc >> 1) ^ (feedback.replicate(32) & CRC_POLYNOMIAL)


class UartReceiver(wiring.Component):
    """8N1. It checks neither start nor stop bit, because the frame's checksum does that."""

    rx: Signal
    step: Signal
    o: Any

    def __init__(self) -> None:
        super().__init__({"rx": In(1, init=1), "step": In(STEP_BITS), "o": Out(BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        line = delay(m, self.rx, 2, name="line")
        before = delay(m, line, name="before")
        phase, tick = Signal(STEP_BITS, reset_less=True), Signal(reset_less=True)
        idle, slot = Signal(init=1), Signal(4)

        m.d.sync += Cat(phase, tick).eq(phase + self.step)
        with m.If(idle):
            m.d.sync += [Cat(phase, tick).eq(1 << STEP_BITS - 1), slot.eq(0)]
            m.d.sync += idle.eq(line | ~before)
        with m.Elif(tick):
            m.d.sync += [slot.eq(slot + 1), idle.eq(slot[3])]
        # The tick comes two cycles after the middle of a bit, and `valid` one more.
        m.d.comb += self.o.value.eq(delay(m, before, 2, name="sampled"))
        m.d.sync += [self.o.valid.eq(tick & slot.any()), self.o.last.eq(slot[3])]
        return m


class Deframer(wiring.Component):
    """Pulses `data` with each `byte` of a frame, checksum included, and then `good` or `bad`.

    While `keyed`, checksums start from `key`.
    """

    i: Any
    keyed: Signal
    byte: Signal
    data: Signal
    good: Signal
    bad: Signal

    def __init__(self, *, key: int) -> None:
        self._key = key
        pulses = {name: Out(1) for name in ("data", "good", "bad")}
        super().__init__({"i": In(BITS), "keyed": In(1), "byte": Out(8), **pulses})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        byte, crc = Signal(8, reset_less=True), Signal(32, reset_less=True)
        escaped, counts, ended = Signal(), Signal(), Signal(init=1)
        m.d.comb += self.byte.eq(byte)

        with m.If(self.i.valid):
            m.d.sync += byte.eq(Cat(byte[1:], self.i.value))
        whole = pulse(m, self.i.valid & self.i.last, 2, name="whole")
        is_end = delay(m, byte == END, name="is_end")
        is_escape = delay(m, byte == ESCAPE, name="is_escape") & ~escaped
        m.d.sync += [self.data.eq(whole & ~is_end & ~is_escape), ended.eq(whole & is_end)]
        with m.If(whole):
            m.d.sync += [escaped.eq(is_escape), counts.eq(~is_end & ~is_escape)]
            m.d.sync += byte[ESCAPED_BIT].eq(byte[ESCAPED_BIT] ^ escaped)

        # A byte joins the checksum as the next one pushes it out, so an END finds the sum complete.
        feedback = delay(m, crc[0] ^ byte[0], name="feedback")
        advance = Signal(init=1)
        restart = delay(m, ended, name="restart")
        m.d.sync += advance.eq(self.i.valid & counts | ended)
        with m.If(advance):
            start = Mux(self.keyed, Const(CRC_START ^ self._key, 32), CRC_START)
            m.d.sync += crc.eq(Mux(restart, start, crc_step(crc, feedback)))
        wrong = differs(m, crc, CRC_RESIDUE, part=16, name="wrong")
        closed = pulse(m, whole & is_end, name="closed")
        m.d.sync += [self.good.eq(closed & ~wrong), self.bad.eq(closed & wrong)]
        return m
