"""The two rings of bytes that make the link reliable."""

from typing import Any

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurogate.boards.link import protocol
from neurogate.boards.link.protocol import CRC_BYTES, Control
from neurogate.boards.link.steps import differs, flag, pulse
from neurogate.plan.layout import index_bits
from neurogate.rtl.pipeline import delay
from neurogate.rtl.primitives import Primitives, Ram

TAKE = wiring.Signature({"valid": Out(1), "byte": Out(8), "take": In(1)})
"""After a pulse of `take`, `valid` is low and `byte` holds for three cycles."""
PUT = wiring.Signature({"room": In(1), "byte": Out(8), "put": Out(1)})
"""`room` is out of date for a cycle after a pulse of `put`."""

# A place has one bit more than an address, to tell a full ring from an empty one.
INBOX_PLACE = index_bits(2 * protocol.INBOX_BYTES)
OUTBOX_PLACE = index_bits(2 * protocol.OUTBOX_BYTES)
CONSUMED_BITS = INBOX_PLACE - index_bits(protocol.INBOX_GRAIN)
ACK_BITS = OUTBOX_PLACE - index_bits(protocol.OUTBOX_GRAIN)
SEQUENCE_BITS = index_bits(protocol.SEQUENCES)


def _read(m: Module, ram: Ram, o: Any, place: Signal, limit: Signal) -> Any:
    """Offer the bytes from `place` up to `limit`; return whether there are any."""
    with m.If(o.take):
        m.d.sync += place.eq(place + 1)
    some = pulse(m, differs(m, place, limit, part=8, name="apart"), name="some")
    taken = pulse(m, o.take, name="taken")
    m.d.sync += o.valid.eq(some & ~o.take & ~taken & ~pulse(m, taken, name="settling"))
    m.d.comb += [ram.r_addr.eq(place), o.byte.eq(ram.r_data)]
    return some


def _has_room(m: Module, written: Any, freed: Any) -> Any:
    """Whether `written`, in the grains of `freed`, was less than a lap ahead a cycle ago."""
    return pulse(m, written[-len(freed) :] != Cat(freed[:-1], ~freed[-1]), name="room")


class ReceiveBuffer(wiring.Component):
    """Keeps a frame's payload if its checksum is good and it is the next in sequence.

    `control` is the frame's first byte. `refused` says that the frame under way will not be kept.
    """

    byte: Signal
    data: Signal
    good: Signal
    bad: Signal
    accepting: Signal
    control: Signal
    refused: Signal
    sequence: Signal
    consumed: Signal
    busy: Signal
    o: Any

    def __init__(self, *, primitives: Primitives) -> None:
        self._primitives = primitives
        super().__init__(
            {
                "byte": In(8),
                **{name: In(1) for name in ("data", "good", "bad", "accepting")},
                "control": Out(8),
                "refused": Out(1),
                "sequence": Out(SEQUENCE_BITS),
                "consumed": Out(CONSUMED_BITS),
                "busy": Out(1),
                "o": Out(TAKE),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ram = ram = self._primitives.ram(protocol.INBOX)
        written, kept, read = (Signal(INBOX_PLACE, name=n) for n in ("written", "kept", "read"))
        m.d.comb += self.busy.eq(_read(m, ram, self.o, read, kept))
        m.d.comb += self.consumed.eq(read[-CONSUMED_BITS:])
        room = _has_room(m, written, self.consumed)

        at_control, at_sequence, wanted = Signal(init=1), Signal(), Signal()
        expected = delay(m, self.byte[:SEQUENCE_BITS] == self.sequence, name="expected")
        data = pulse(m, self.data, name="data")
        over = pulse(m, self.good | self.bad, 2, name="over")
        with m.If(data):
            m.d.sync += [at_control.eq(0), at_sequence.eq(at_control)]
            m.d.sync += wanted.eq(room & (wanted | at_sequence & expected & self.accepting))
        with m.If(over):
            m.d.sync += [at_control.eq(1), at_sequence.eq(0), wanted.eq(0)]
        with m.If(at_control):
            m.d.sync += self.control.eq(self.byte)
        m.d.sync += self.refused.eq(~at_control & ~at_sequence & ~wanted)

        store = pulse(m, data & wanted & room, name="store")
        m.d.comb += [ram.w_addr.eq(written), ram.w_data.eq(self.byte), ram.w_en.eq(store)]
        with m.If(pulse(m, self.good & wanted, name="keep")):
            m.d.sync += [kept.eq(written - CRC_BYTES), self.sequence.eq(self.sequence + 1)]
        with m.If(store):
            m.d.sync += written.eq(written + 1)
        with m.If(over):
            m.d.sync += written.eq(kept)
        return m


class TransmitBuffer(wiring.Component):
    """Keeps each byte until the host acknowledges it, so that it can be sent again.

    `control` is obeyed on `good`. A rewind waits for `between` frames.
    """

    i: Any
    o: Any
    control: Signal
    good: Signal
    between: Signal
    position: Signal

    def __init__(self, *, primitives: Primitives) -> None:
        self._primitives = primitives
        super().__init__(
            {
                "i": In(PUT),
                "o": Out(TAKE),
                "control": In(8),
                "good": In(1),
                "between": In(1),
                "position": Out(OUTBOX_PLACE),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ram = ram = self._primitives.ram(protocol.OUTBOX)
        written, acknowledged, asked = Signal(OUTBOX_PLACE), Signal(ACK_BITS), Signal()
        m.d.comb += [ram.w_addr.eq(written), ram.w_data.eq(self.i.byte), ram.w_en.eq(self.i.put)]
        m.d.comb += self.i.room.eq(_has_room(m, written, acknowledged))
        with m.If(self.i.put):
            m.d.sync += written.eq(written + 1)
        _read(m, ram, self.o, self.position, written)

        with m.If(self.good):
            m.d.sync += acknowledged.eq(self.control)
        rewinds = (self.control & Control.REWIND.value).any()
        flag(m, asked, set=self.good & rewinds, clear=self.between)
        with m.If(pulse(m, asked & self.between, name="rewind")):
            m.d.sync += self.position.eq(acknowledged << OUTBOX_PLACE - ACK_BITS)
        return m
