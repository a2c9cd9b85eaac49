"""From the last layer's values to the output stream."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from neurogate.plan.folded.geometry import Geometry
from neurogate.rtl.pipeline import delay, pick


def append_winner(
    m: Module, geometry: Geometry, score: Value, valid: Value, last: Value
) -> tuple[Value, Value]:
    """Twin of `golden.runner.winner`: the scores two cycles later, and then the winner."""
    count = geometry.sizes[-1]
    not_previous = delay(m, ~score, name="not_previous")
    arrived = delay(m, valid, name="arrived", reset=True)
    ended = delay(m, valid & last, name="ended", reset=True)

    def above(not_other: Value, name: str) -> Value:
        return delay(m, ~(score + not_other)[-1], name=name)

    winner = Signal(range(max(2, count)), reset_less=True)
    if count == 1:
        m.d.sync += winner.eq(above(Const(~int(geometry.threshold or 0)), "above_threshold"))
    else:
        # The best lags a cycle, so each score also meets the one before, which may have won.
        not_best, took = Signal.like(not_previous), Signal()
        first, index = Signal(init=1), Signal(range(count))
        better = Mux(took, above(not_previous, "above_previous"), above(not_best, "above_best"))
        take = arrived & (first | better)
        m.d.sync += took.eq(take)
        with m.If(take):
            m.d.sync += [not_best.eq(not_previous), winner.eq(index)]
        with m.If(arrived):
            m.d.sync += [first.eq(ended), index.eq(Mux(ended, 0, index + 1))]
    announce = delay(m, ended, name="announce", reset=True)
    beat = delay(m, Mux(announce, winner, ~not_previous), name="beat")
    return beat, delay(m, arrived | announce, name="beat_valid", reset=True)


class ResultQueue(wiring.Component):
    """Holds two results per slot and sends them in the order of their samples, a beat a cycle.

    A pass may `reserve` its slots only while there is `room`, so the pipeline never has to stall.
    A beat reaches `o` three cycles after it is written; `o.ready` feeds only register enables.
    """

    w_data: data.View
    w_en: Signal
    reserve: Signal
    room: Signal
    empty: Signal
    o: stream.Interface

    def __init__(self, geometry: Geometry) -> None:
        self._geometry, sizing = geometry, geometry.sizing
        super().__init__(
            {
                "w_data": In(data.ArrayLayout(sizing.result_bits, sizing.slots)),
                "w_en": In(sizing.slots),
                "reserve": In(sizing.slots),
                "room": Out(1),
                "empty": Out(1),
                "o": Out(stream.Signature(sizing.result_bits)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slots, beats = self._geometry.sizing.slots, self._geometry.result_beats
        slot = Signal(range(slots))
        beats_left = Signal(signed(beats.bit_length() + 1), init=beats - 2)
        advance = self.o.ready | ~self.o.valid

        turns, words, owed = Signal(slots), [], []
        for index in range(slots):
            read = advance & turns[index]
            word, filled = self._buffer(m, index, advance, read)
            m.d.comb += turns[index].eq(filled & (slot == index))
            sent = delay(m, read & beats_left[-1], name="sent", reset=True)
            count = Signal(2, name=f"owed{index}")
            m.d.sync += count.eq(count + self.reserve[index] - sent)
            words.append(word)
            owed.append(count)
        m.d.sync += [
            self.room.eq(~Cat(count[1] for count in owed).any()),
            self.empty.eq(~Cat(owed).any()),
        ]

        # Sums rather than conditions: `advance` stays the only enable, and enables are slow.
        reading = turns.any()
        ends = reading & beats_left[-1]
        with m.If(advance):
            m.d.sync += beats_left.eq(Mux(ends, beats - 2, beats_left - reading))
            m.d.sync += slot.eq(slot ^ ends)
            read = delay(m, reading, name="read", reset=True)
            word = pick(delay(m, slot, name="read_slot"), words)
            m.d.sync += [self.o.valid.eq(read), self.o.payload.eq(word)]
        return m

    def _buffer(self, m: Module, index: int, advance: Value, read: Value) -> tuple[Value, Value]:
        """One slot's ring: the word that was read, and whether there is another."""
        shape = self._geometry.queue_ram
        m.submodules[f"ring{index}"] = ring = memory.Memory(
            shape=shape.width, depth=shape.depth, init=[], attrs={"ram_style": "block"}
        )
        w_port, r_port = ring.write_port(), ring.read_port()
        m.d.comb += [
            w_port.data.eq(self.w_data[index]),
            w_port.en.eq(self.w_en[index]),
            r_port.en.eq(advance),
        ]
        # One less than the beats held, so that its sign says "none".
        level = Signal(signed(len(w_port.addr) + 1), init=-1)
        m.d.sync += [w_port.addr.eq(w_port.addr + w_port.en), r_port.addr.eq(r_port.addr + read)]
        m.d.sync += level.eq(Mux(read, level - ~w_port.en, level + w_port.en))
        return r_port.data, ~level[-1]
