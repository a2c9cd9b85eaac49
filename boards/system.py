"""An engine behind the serial link, with plain pins."""

from typing import Any

from amaranth.hdl import (
    Cat,
    ClockDomain,
    ClockSignal,
    Const,
    DomainRenamer,
    Module,
    Mux,
    ResetSignal,
    Signal,
)
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurogate.boards.link import protocol
from neurogate.boards.link.commands import Interpreter, Serializer
from neurogate.boards.link.flash import FlashReader
from neurogate.boards.link.image import image_key
from neurogate.boards.link.receiver import Deframer, UartReceiver
from neurogate.boards.link.ring_buffers import ReceiveBuffer, TransmitBuffer
from neurogate.boards.link.steps import flag, pulse
from neurogate.boards.link.transmitter import Transmitter
from neurogate.plan.layout import WORD_BITS, index_bits
from neurogate.plan.plan import Plan
from neurogate.rtl.flash import FLASH_PINS, FlashPins
from neurogate.rtl.ports import make_engine
from neurogate.rtl.primitives import Primitives


class System(wiring.Component):
    """All of a board but its clock, reset and pads. Reset it for two cycles or more.

    Without `clock_hz` and `baud`, drive `baud_step` with `protocol.baud_step(clock_hz, baud)`.
    With a `flash_offset` it loads `flash_image(plan)` from there after each reset. With `preload`
    the regions that are not volatile start with their contents. `active` is high once a host has
    connected. If the plan streams from flash, `flash` is the engine's, and needs registered pads.
    """

    rx: Signal
    tx: Signal
    baud_step: Signal
    active: Signal
    flash_cs_n: Signal
    flash_clk: Signal
    flash_copi: Signal
    flash_cipo: Signal
    flash: FlashPins

    def __init__(
        self,
        plan: Plan,
        *,
        primitives: Primitives | None = None,
        clock_hz: float | None = None,
        baud: int | None = None,
        flash_offset: int | None = None,
        preload: bool = True,
    ) -> None:
        self.plan, self._primitives = plan, primitives or Primitives()
        self._step = protocol.baud_step(clock_hz, baud) if clock_hz and baud else None
        self._flash_offset = flash_offset
        filled = {region.name for region in plan.regions if preload and not region.volatile}
        self._identity = protocol.Identity.of(plan, loaded=preload and filled >= {*plan.contents()})
        self.engine = make_engine(plan, primitives=primitives, preload=filled)
        super().__init__(
            {
                "rx": In(1, init=1),
                "tx": Out(1, init=1),
                "baud_step": In(protocol.STEP_BITS),
                "active": Out(1),
                "flash_cs_n": Out(1, init=1),
                "flash_clk": Out(1),
                "flash_copi": Out(1),
                "flash_cipo": In(1),
            }
            | ({"flash": Out(FLASH_PINS)} if plan.streams_from_flash else {})
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        step = self.baud_step if self._step is None else self._step
        m.submodules.uart = uart = UartReceiver()
        m.submodules.deframer = frames = Deframer(key=image_key(self.plan))
        m.d.comb += [uart.rx.eq(self.rx), uart.step.eq(step)]

        # A host that connects resets all the rest, whatever the last one left half done.
        m.domains.session = ClockDomain(local=True)
        restart = Signal(init=1)
        m.d.comb += [ClockSignal("session").eq(ClockSignal()), ResetSignal("session").eq(restart)]
        inbox, outbox = (
            ReceiveBuffer(primitives=self._primitives),
            TransmitBuffer(primitives=self._primitives),
        )
        transmitter = Transmitter()
        parts = {"inbox": inbox, "outbox": outbox, "transmitter": transmitter}
        for name, part in (parts | self._serve(m, inbox.o, outbox.i)).items():
            m.submodules[name] = DomainRenamer("session")(part)
        opens = frames.good & (inbox.control & protocol.Control.OPEN.value).any()
        m.d.sync += restart.eq(opens)
        flag(m, self.active, set=opens, clear=0)

        booting = self._boot(m, uart.o, frames, inbox)
        lap = inbox.consumed[index_bits(protocol.REQUEST_PAYLOAD // protocol.INBOX_GRAIN)]
        freed = lap ^ pulse(m, lap, name="lap")
        header = Cat(inbox.sequence, self.active, Const(0), outbox.position, inbox.consumed)
        wiring.connect(m, outbox.o, transmitter.i)
        m.d.comb += [
            inbox.byte.eq(frames.byte),
            inbox.data.eq(frames.data),
            inbox.good.eq(frames.good),
            inbox.bad.eq(frames.bad),
            inbox.accepting.eq(self.active | booting),
            outbox.control.eq(inbox.control),
            outbox.good.eq(frames.good),
            outbox.between.eq(transmitter.between),
            transmitter.header.eq(header),
            transmitter.position.eq(outbox.position),
            transmitter.report.eq(pulse(m, (frames.good | freed) & ~booting, name="report")),
            transmitter.step.eq(step),
            self.tx.eq(transmitter.tx),
        ]
        return m

    def _serve(self, m: Module, commands: Any, answers: Any) -> dict[str, Any]:
        """The engine and what feeds it. A host never reads while results are due."""
        page = self._identity.words()
        interpreter = Interpreter(self.plan, page=page, primitives=self._primitives)
        results, words = Serializer(bits=self.plan.result.beat_bits), Serializer(bits=WORD_BITS)
        wiring.connect(m, commands, interpreter.i)
        wiring.connect(m, interpreter.samples, self.engine.i)
        wiring.connect(m, interpreter.bus, self.engine.bus)
        wiring.connect(m, interpreter.words, words.i)
        wiring.connect(m, self.engine.o, results.i)
        if self.plan.streams_from_flash:
            wiring.connect(m, self.engine.flash, wiring.flipped(self.flash))
        m.d.comb += [
            interpreter.last_beat.eq(self.engine.last_beat),
            answers.put.eq(results.o.put | words.o.put),
            answers.byte.eq(Mux(words.o.put, words.o.byte, results.o.byte)),
            results.o.room.eq(answers.room),
            words.o.room.eq(answers.room),
        ]
        return {"commands": interpreter, "engine": self.engine, "results": results, "words": words}

    def _boot(self, m: Module, uart: Any, frames: Deframer, inbox: ReceiveBuffer) -> Any:
        """Feed the deframer from the flash, if there is one, and then from the UART."""
        if self._flash_offset is None:
            wiring.connect(m, uart, frames.i)
            return Const(0)
        m.submodules.flash = flash = FlashReader(offset=self._flash_offset)
        for name in ("valid", "value", "last"):
            chosen = Mux(flash.booting, getattr(flash.o, name), getattr(uart, name))
            m.d.sync += getattr(frames.i, name).eq(chosen)
        m.d.comb += [
            frames.keyed.eq(flash.booting),
            flash.hold.eq(inbox.busy),
            flash.stop.eq(frames.bad | inbox.refused),
            flash.cipo.eq(self.flash_cipo),
            self.flash_cs_n.eq(flash.cs_n),
            self.flash_clk.eq(flash.clk),
            self.flash_copi.eq(flash.copi),
        ]
        return flash.booting
