"""Hebb's rule on the chip: add the outer product of the probe to the weights."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from neurogate.plan.hopfield.cycles import FETCH_CYCLES, HEBB_STAGES
from neurogate.plan.hopfield.shape import Shape
from neurogate.plan.layout import index_bits
from neurogate.rtl.hopfield.array import access_layout
from neurogate.rtl.hopfield.tokens import after
from neurogate.rtl.pipeline import delay


class Learner(wiring.Component):
    """From the token `begin` to the token `done`, rewrites each row a window at a time.

    `pattern` is the state memory's answer to `pattern_window`, and `weights` the array's.
    """

    begin: Signal
    done: Signal
    pattern_window: Signal
    pattern: Signal
    access: data.View
    weights: Signal

    def __init__(self, *, shape: Shape, setup: data.View) -> None:
        self._shape, self._setup = shape, setup
        super().__init__(
            {
                "begin": In(1),
                "done": Out(1),
                "pattern_window": Out(shape.window_bits),
                "pattern": In(shape.window),
                "access": Out(access_layout(shape)),
                "weights": In(shape.weight_ram.width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, setup = self._shape, self._setup
        row, window = Signal.like(self.access.row), Signal.like(self.access.window)
        active, fetching, sign, fetch, visit = (Signal() for _ in range(5))
        lane, own_window = row[: index_bits(shape.window)], row[index_bits(shape.window) :]
        last_window = delay(m, window == setup.last_window, name="last_window")
        last_row = delay(m, delay(m, row + 1, name="next_row") == setup.neurons, name="last_row")

        fetched = after(m, fetch, FETCH_CYCLES - 1, name="fetched")
        write = after(m, visit, shape.port_cycles + HEBB_STAGES, name="write")
        ends_row = write & last_window
        m.d.sync += [
            fetch.eq(self.begin | ends_row & ~last_row),
            visit.eq(fetched | write & ~last_window),
            self.done.eq(ends_row & last_row),
            active.eq(self.begin | active & ~self.done),
            fetching.eq(self.begin | ends_row | fetching & ~fetched),
        ]
        with m.If(fetched):
            m.d.sync += sign.eq(self.pattern.bit_select(lane, 1))
        with m.If(write):
            m.d.sync += window.eq(Mux(last_window, 0, window + 1))
        with m.If(self.begin):
            m.d.sync += row.eq(0)
        with m.Elif(ends_row):
            m.d.sync += row.eq(row + 1)

        diagonal = delay(m, window == own_window, name="diagonal")
        lowest = delay(m, -setup.weight_limit, name="lowest")
        changed = []
        for index in range(shape.window):
            weight = self.weights.word_select(index, shape.weight_bits).as_signed()
            used = (setup.last_mask[index] | ~last_window) & ~(diagonal & (lane == index))
            down = delay(m, self.pattern[index] ^ sign, name="down")
            free = weight != Mux(down, lowest, setup.weight_limit)
            moves = delay(m, delay(m, used, name="used") & free, name="moves")
            total = weight + Cat(moves, moves & down).as_signed()
            changed.append(delay(m, total[: shape.weight_bits], name="weight"))
        m.d.comb += [
            self.pattern_window.eq(Mux(fetching, own_window, window)),
            self.access.active.eq(active),
            self.access.row.eq(row),
            self.access.window.eq(window),
            self.access.write.eq(write),
            self.access.data.eq(Cat(changed)),
        ]
        return m
