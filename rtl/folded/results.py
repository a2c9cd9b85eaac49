"""From the last layer's values to the output stream."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from neurogate.plan.folded.geometry import Geometry
from neurogate.rtl.folded.tags import Stage
from neurogate.rtl.pipeline import delay, pick, wire


def append_winner(
    m: Module, stage: Stage, geometry: Geometry, score: Value, valid: Value, ends: Value
) -> tuple[Value, Value]:
    """Twin of `golden.runner.winner`: the scores two cycles later, and then the winner.

    An instruction `ends` with its last score or after it.
    """
    score = wire(m, score, name="score", shape=signed(geometry.sizes.result_bits))
    not_previous = delay(m, ~score, name="not_previous")
    arrived = delay(m, valid, name="arrived", reset=True)
    ended = delay(m, ends & (stage["classifies"] | stage["final"]), name="ended", reset=True)
    announce = delay(m, ends & stage["classifies"], 2, name="announce", reset=True)

    def above(not_other: Value, name: str) -> Value:
        return delay(m, ~(score + not_other)[-1], name=name)

    # The best lags a cycle, so each score also meets the one before, which may have won.
    not_best, took = Signal.like(not_previous), Signal()
    first, index = Signal(init=1), Signal(geometry.sizes.winner_bits)
    better = Mux(took, above(not_previous, "above_previous"), above(not_best, "above_best"))
    take, winner = arrived & (first | better), Signal.like(index, reset_less=True)
    lone = (stage + 1)["lone"] & above(
        ~(stage["threshold"] | Const(0, signed(2))), "above_threshold"
    )
    m.d.sync += took.eq(take)
    with m.If(take):
        m.d.sync += [not_best.eq(not_previous), winner.eq(index | lone)]
    with m.If(arrived | ended):
        m.d.sync += [first.eq(ended), index.eq(Mux(ended, 0, index + 1))]
    beat = delay(m, Mux(announce, winner, ~not_previous), name="beat")
    return beat, delay(m, arrived | announce, name="beat_valid", reset=True)


class ResultQueue(wiring.Component):
    """Sends results in the order of their samples, a beat a cycle.

    A wired engine's holds two for each slot, and any other's one of whatever length. A pass may
    `reserve` its slots only while there is `room`, so the pipeline never has to stall. A beat
    reaches `o` three cycles after it is written; `o.ready` feeds only register enables.
    """

    w_data: data.View
    w_en: Signal
    reserve: Signal
    room: Signal
    empty: Signal
    o: stream.Interface

    def __init__(self, geometry: Geometry) -> None:
        self._geometry, bits, slots = geometry, geometry.sizes.result_bits, geometry.datapath.slots
        super().__init__(
            {
                "w_data": In(data.ArrayLayout(bits, slots)),
                "w_en": In(slots),
                "reserve": In(slots),
                "room": Out(1),
                "empty": Out(1),
                "o": Out(stream.Signature(bits)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slots, beats = self._geometry.datapath.slots, self._geometry.result_beats
        slot = Signal(range(slots))
        beats_left = Signal(signed(beats.bit_length() + 1), init=max(beats - 2, -1))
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
        if beats:
            m.d.sync += self.room.eq(~Cat(count[1] for count in owed).any())
            m.d.sync += self.empty.eq(~Cat(owed).any())
        else:
            m.d.comb += [self.room.eq(~turns), self.empty.eq(~turns)]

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
