"""Stream words from a board's flash by quad SPI, as the Winbond W25Q128JV's data sheet has it."""

from amaranth.hdl import Cat, Const, Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurogate.plan.flash import FLASH_OFFSET, FLASH_OPEN_CYCLES, FLASH_WORD_CYCLES
from neurogate.plan.layout import WORD_BITS
from neurogate.rtl.pipeline import delay, pick

WAKE, ENABLE_VOLATILE_WRITE, WRITE_STATUS_2, QUAD_ENABLE, QUAD_READ = 0xAB, 0x50, 0x31, 0x02, 0x6B
OPENING = (
    None,
    WAKE,
    *[None] * 20,
    ENABLE_VOLATILE_WRITE,
    None,
    WRITE_STATUS_2,
    QUAD_ENABLE,
    None,
    QUAD_READ,
    *FLASH_OFFSET.to_bytes(3, "big"),
    0,
)
"""The byte sent in each slot, or None to deselect the flash. The last slot is the dummy clocks."""
_SLOT_CYCLES = FLASH_OPEN_CYCLES // len(OPENING)
_PAD_CYCLES = 2
"""A register on the way out, and one on the way in."""

FLASH_PINS = wiring.Signature(
    {"cs_n": Out(1, init=1), "clk": Out(1), "o": Out(4), "oe": Out(4), "i": In(4)}
)
"""Bits 0 to 3 of `o`, `oe` and `i` are the flash's DI, DO, /WP and /HOLD."""


class FlashPins(wiring.PureInterface):
    cs_n: Signal
    clk: Signal
    o: Signal
    oe: Signal
    i: Signal


def registered_pins(m: Module, inner: FlashPins) -> FlashPins:
    """The flash's side of the pads that `inner` needs, in plain logic."""
    outer = FlashPins(FLASH_PINS, path=("pad",))
    m.d.sync += [outer.cs_n.eq(inner.cs_n), outer.clk.eq(inner.clk)]
    m.d.sync += [outer.o.eq(inner.o), outer.oe.eq(inner.oe), inner.i.eq(outer.i)]
    return outer


class QuadFlashReader(wiring.Component):
    """The words from `FLASH_OFFSET` on, in order.

    A pulse of `start` in cycle s drops the words under way, and it is first free in cycle
    s + `FLASH_OPEN_CYCLES`. In a cycle t in which it is free and `run` is high it begins the next
    word. `valid` and `word` show that in cycle t + `FLASH_LATENCY` alone, and it is free again in
    cycle t + `FLASH_WORD_CYCLES`. All outputs are registers.

    `pins` go through pads with a register each way, so that routing has no part in the flash's
    timing. Data is taken at the edge that lowers the clock again, when it has had the longest.
    """

    start: Signal
    run: Signal
    valid: Signal
    word: Signal
    pins: FlashPins

    def __init__(self) -> None:
        ports = {"start": In(1), "run": In(1), "valid": Out(1), "word": Out(WORD_BITS)}
        super().__init__(ports | {"pins": Out(FLASH_PINS)})

    def elaborate(self, platform: object) -> Module:
        m, restarted, pins = Module(), Module(), self.pins
        m.submodules.restarted = ResetInserter(self.start)(restarted)
        reading, opening_clock = self._open(m, restarted)

        phase = Signal(range(FLASH_WORD_CYCLES))
        steps = phase[1:].any() | reading & self.run
        restarted.d.sync += [
            phase.eq(Cat(~phase[0] & steps, phase[1] ^ phase[0], phase[2] ^ phase[:2].all())),
            pins.clk.eq(phase[0] | opening_clock),
            self.valid.eq(delay(restarted, phase.all(), 1 + _PAD_CYCLES, name="last", reset=True)),
        ]
        nibbles = Signal(WORD_BITS, reset_less=True)
        with m.If(delay(m, pins.clk, _PAD_CYCLES, name="arrived")):
            m.d.sync += nibbles.eq(Cat(pins.i, nibbles))
        m.d.comb += self.word.eq(nibbles)
        return m

    def _open(self, m: Module, restarted: Module) -> tuple[Signal, Signal]:
        """Send `OPENING`. Return whether that is done, and the clock for it."""
        opening, reading, clock = Signal(), Signal(), Signal()
        # The cycle of `start` is the first slot's first.
        tick, slot = Signal(range(_SLOT_CYCLES), init=1), Signal(range(len(OPENING)))
        # `slot` turns a cycle early, so that what is looked up by it turns with `tick`.
        turn = delay(restarted, tick == _SLOT_CYCLES - 3, name="turn", reset=True)
        sends = pick(slot, [Const(byte is not None) for byte in OPENING])
        selected = delay(restarted, sends, name="selected", reset=True)
        dummy = delay(restarted, slot.all(), name="dummy", reset=True)
        opened = delay(restarted, turn & dummy, name="opened", reset=True)
        m.d.sync += opening.eq(self.start | opening & ~opened)
        restarted.d.sync += [tick.eq(tick + opening), slot.eq(slot + turn)]
        restarted.d.sync += [reading.eq(reading | opened), self.pins.cs_n.eq(~selected & ~reading)]

        # No two slots that send share their low four bits.
        sent = {index % 16: byte for index, byte in enumerate(OPENING) if byte is not None}
        table = [Const(sent.get(index, 0), 8) for index in range(16)]
        byte = delay(m, pick(slot[:4], table), name="byte")
        bit = delay(m, pick(tick[1:], list(byte)[::-1]), name="bit")
        # The lines are taken back a cycle after the flash is deselected, when it has let go.
        driving = Signal()
        m.d.sync += driving.eq(self.pins.cs_n | driving & ~dummy)
        m.d.comb += [
            self.pins.o.eq(Cat(bit, Const(0b110, 3))),
            self.pins.oe.eq(Cat(driving, Const(0), driving, driving)),
            clock.eq(selected & tick[0]),
        ]
        return reading, clock
