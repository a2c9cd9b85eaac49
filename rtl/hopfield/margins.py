"""Twin of `golden.hopfield_schedule`: the random margins of one window after another."""

from typing import Any

from amaranth.hdl import Cat, Const, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from neurogate.golden import hopfield_schedule as golden
from neurogate.golden.formats import Codes
from neurogate.golden.hopfield import READ_BITS
from neurogate.plan.hopfield.cycles import warm_up_cycles
from neurogate.plan.hopfield.layouts import SWEEP_BITS
from neurogate.plan.hopfield.shape import Shape
from neurogate.plan.layout import index_bits
from neurogate.rtl.hopfield.tokens import countdown
from neurogate.rtl.noise import NOISE_LATENCY, noise_word
from neurogate.rtl.pipeline import delay, pick, wire

_ROW_BITS = 4


class Margins(wiring.Component):
    """`margins` are the next window's from 2 cycles after `take`, and zero unless `hot`.

    A `take` may come `warm_up_cycles` after `restart`, and `shape.words` after another.
    """

    restart: Signal
    take: Signal
    hot: Signal
    read: Signal
    margins: data.View

    def __init__(self, *, shape: Shape, setup: data.View) -> None:
        self._shape, self._setup = shape, setup
        controls = {name: In(1) for name in ("restart", "take", "hot")}
        margins = data.ArrayLayout(shape.field_bits - 1, shape.window)
        super().__init__(controls | {"read": In(READ_BITS), "margins": Out(margins)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, setup = self._shape, self._setup
        left = countdown(warm_up_cycles(shape), name="left")
        with m.If(self.restart):
            m.d.sync += left.eq(warm_up_cycles(shape) - 1)
        with m.Elif(self.take):
            m.d.sync += left.eq(shape.words - 1)
        with m.Elif(~left[-1]):
            m.d.sync += left.eq(left - 1)

        word, sweep = Signal(golden.WORD_PLACE_BITS), Signal(SWEEP_BITS)
        level = Signal.like(setup.level_step, name="level")
        last_word = Cat(Const(shape.words - 1, index_bits(shape.words)), setup.last_window)
        wraps = Signal()
        with m.If(self.restart):
            first = setup.hot_level << golden.LEVEL_FRACTION_BITS
            m.d.sync += [word.eq(0), sweep.eq(0), level.eq(first), wraps.eq(last_word == 0)]
        with m.Elif(~left[-1] & wraps):
            m.d.sync += [word.eq(0), wraps.eq(last_word == 0)]
            m.d.sync += [sweep.eq(sweep + 1), level.eq(level - setup.level_step)]
        with m.Elif(~left[-1]):
            m.d.sync += [word.eq(word + 1), wraps.eq(word == last_word - 1)]

        stages = Module()
        ready = self._draw(stages, Cat(word, sweep), level[golden.LEVEL_FRACTION_BITS :])
        m.submodules.stages = EnableInserter(~left[-1])(stages)
        taken = delay(m, self.take, name="taken", reset=True)
        margins = Signal(len(ready), reset_less=True)
        m.d.sync += margins.eq(Mux(self.hot, Mux(taken, ready, margins), 0))
        m.d.comb += self.margins.eq(margins)
        return m

    def _draw(self, m: Module, place: Value, level: Value) -> Value:
        """A few margins per enabled cycle, shifted along until they fill a window."""
        word = noise_word(m, self._setup.seed, self.read, place)
        level = delay(m, level, NOISE_LATENCY + 1, name="level")
        margins = []
        for index in range(golden.DRAWS_PER_WORD):
            draw = _look_up(m, golden.DRAW_LEVELS, word.word_select(index, golden.DRAW_BITS))
            margins.append(_power(m, delay(m, draw + level), self._shape.field_bits - 1))
        words = [Cat(margins)]
        for _ in range(self._shape.words):
            words.append(delay(m, words[-1], name="queue"))
        return Cat(words[:0:-1])


def _look_up(m: Module, table: Codes, index: Value) -> Any:
    """`table[index]` in logic, a cycle later."""
    bits = int(table.max()).bit_length()
    rows = [Cat(Const(v, bits) for v in row) for row in table.reshape(-1, 1 << _ROW_BITS).tolist()]
    row = wire(m, pick(index[_ROW_BITS:], [Const.cast(row) for row in rows]), name="row")
    return delay(m, row.word_select(index[:_ROW_BITS], bits), name="entry")


def _power(m: Module, level: Value, bits: int) -> Any:
    """The margin of a level, 3 cycles later. It saturates where no field is larger."""
    mantissa = _look_up(m, golden.MANTISSAS, level[: golden.OCTAVE_BITS])
    octave = delay(m, level[golden.OCTAVE_BITS :], name="octave")
    too_high = golden.MARGIN_SHIFT + bits - len(mantissa) + 1
    full = delay(m, octave >= too_high, name="full")
    part = delay(m, mantissa << octave[:2], name="part")
    whole = part << Cat(Const(0, 2), delay(m, octave[2 : index_bits(too_high)], name="octaves"))
    return delay(m, whole[golden.MARGIN_SHIFT :][:bits] | full.replicate(bits), name="margin")
