"""Read the image of boards/link/image.py from an SPI flash after reset."""

from typing import Any

from amaranth.hdl import Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurogate.boards.link.receiver import BITS
from neurogate.boards.link.steps import flag, pulse
from neurogate.common.errors import InputError
from neurogate.rtl.pipeline import delay

WAKE, READ = 0xAB, 0x03
PAUSE_BYTES = 128
"""After waking the flash: 6,144 cycles, which is 30 µs at 200 MHz."""
_BYTE_CYCLES = 48
_SHIFT_CYCLES = 32


class FlashReader(wiring.Component):
    """Wakes the flash and reads from `offset`, in SPI mode 0 at a quarter of the clock.

    It waits between bytes during `hold`, and is `booting` until a pulse of `stop`.
    """

    cs_n: Signal
    clk: Signal
    copi: Signal
    cipo: Signal
    hold: Signal
    stop: Signal
    booting: Signal
    o: Any

    def __init__(self, *, offset: int) -> None:
        if not 0 <= offset < 1 << 24:
            raise InputError(f"a flash image starts in the first 16 MiB, not at {offset:#x}")
        self._offset = offset
        super().__init__(
            {
                "cs_n": Out(1, init=1),
                "clk": Out(1),
                "copi": Out(1),
                **{name: In(1) for name in ("cipo", "hold", "stop")},
                "booting": Out(1, init=1),
                "o": Out(BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # A byte is eight bits of four cycles, and then a gap.
        cycle, turn = Signal(range(_BYTE_CYCLES), init=_SHIFT_CYCLES), Signal()
        gap, quarter, bit = cycle[5], cycle[:2], cycle[2:5]
        m.d.sync += turn.eq((cycle == _BYTE_CYCLES - 2) & ~self.hold & self.booting)
        m.d.sync += cycle.eq(Mux(turn, 0, Mux(gap & cycle[4], _SHIFT_CYCLES, cycle + 1)))

        resting, waking, asking, reading = Signal(init=1), Signal(), Signal(), Signal()
        byte = Signal(range(2 * PAUSE_BYTES))
        paused = byte[-1]
        with m.If(turn & ~reading):
            m.d.sync += [resting.eq(0), waking.eq(resting), byte.eq(byte + 1)]
            m.d.sync += [asking.eq(paused), reading.eq(paused & byte[2])]
        flag(m, self.booting, set=0, clear=self.stop)

        # The count has passed the pause by one when the command's first byte goes out.
        command = [READ, *self._offset.to_bytes(3, "big")]
        table = Const(int.from_bytes(bytes(command[-1:] + command[:-1]), "little"), 32)
        sent = delay(m, Mux(waking, WAKE, table.word_select(byte[:2], 8)), name="sent")
        selected = (waking | asking) & self.booting
        running = pulse(m, selected & ~gap & quarter[1], name="running")
        m.d.sync += [
            self.cs_n.eq(~selected),
            self.clk.eq(running),
            self.copi.eq(sent.bit_select(~delay(m, bit, name="bit"), 1)),
        ]
        # Taken as the clock falls, when the flash has had the longest to drive it.
        m.d.comb += self.o.value.eq(delay(m, self.cipo, name="cipo"))
        m.d.sync += self.o.valid.eq(self.clk & ~running & reading)
        m.d.comb += self.o.last.eq(gap)
        return m
