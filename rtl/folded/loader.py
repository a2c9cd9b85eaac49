"""Takes samples from the input stream into the slots' value memories."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.layout import WORD_BITS, index_bits
from neurogate.rtl.folded.writer import recentred, slices
from neurogate.rtl.pipeline import delay, pick


class Loader(wiring.Component):
    """Samples go to the slots in turn. A beat is written the cycle after it is taken.

    No beat is taken the cycle after `hold`, nor the cycle after a sample's last. `ready` says
    that a pass may start: all slots are loaded, or some are and the stream offers no more. The
    cycle after `starting`, `active` names the slots of that pass.

    A wired engine has two places for each slot's sample, and `sides` says which that pass reads.
    Any other gives the `header`, a sample's beats less two, from two cycles before its first.
    Beats after a sample's inputs, its targets, come with `w_extra` and their `w_place`.
    """

    i: stream.Interface
    header: Signal
    hold: Signal
    starting: Signal
    ready: Signal
    last_beat: Signal
    taking: Signal
    active: Signal
    sides: Signal
    w_en: Signal
    w_data: Signal
    w_row: Signal
    w_lanes: Signal
    w_extra: Signal
    w_place: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._geometry, datapath = geometry, geometry.datapath
        slots, beat_bits = datapath.slots, datapath.beat_codes * datapath.data_bits
        most_beats = geometry.sizes.value_rows * datapath.row_values // datapath.beat_codes
        super().__init__(
            {
                "i": In(stream.Signature(beat_bits)),
                "header": In(signed(min(WORD_BITS, index_bits(most_beats) + 1))),
                **{name: In(1) for name in ("hold", "starting")},
                **{name: Out(1) for name in ("ready", "last_beat", "w_extra")},
                **{name: Out(slots) for name in ("taking", "active", "w_en")},
                "sides": Out(slots, init=2**slots - 1),
                "w_data": Out(beat_bits),
                "w_row": Out(range(2 * geometry.sample_rows or geometry.sizes.value_rows)),
                "w_lanes": Out(geometry.value_ram.lanes),
                "w_place": Out(range(geometry.sample_beats - geometry.input_beats)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, datapath = self._geometry, self._geometry.datapath
        slots, bits = datapath.slots, datapath.data_bits
        turn, loaded = Signal(range(2 * slots)), Signal(slots)
        slot, side = turn[:-1], turn[-1]
        into_slot = Cat(slot == index for index in range(slots))
        taken = self.i.valid & self.i.ready
        completes = taken & self.last_beat
        self._count_beats(m, taken)
        m.d.sync += self.i.ready.eq(~self.hold & ~completes & ~pick(slot, list(loaded)))
        with m.If(completes):
            m.d.sync += turn.eq(turn + 1)

        leaving = Mux(self.starting, self.taking, 0)
        m.d.sync += [
            loaded.eq(loaded & ~leaving | Mux(completes, into_slot, 0)),
            self.taking.eq(loaded),
            self.sides.eq(self.sides ^ leaving),
        ]
        with m.If(self.starting):
            m.d.sync += self.active.eq(self.taking)
        offered = delay(m, self.i.valid, name="offered", reset=True)
        m.d.comb += self.ready.eq(loaded.all() | (loaded.any() & ~offered))

        codes = (self.i.payload.word_select(k, bits) for k in range(datapath.beat_codes))
        beat = Cat(recentred(code, datapath.recentres_input) for code in codes)
        m.d.comb += self.w_data.eq(delay(m, beat, name="beat"))
        m.d.sync += self.w_en.eq(Mux(taken, into_slot, 0))
        step = delay(m, taken, name="step", reset=True)
        restart = delay(m, completes, name="restart", reset=True)
        lanes, full = slices(
            m, datapath.row_values // datapath.beat_codes, step=step, restart=restart
        )
        m.d.comb += self.w_lanes.eq(
            Cat(lane.replicate(geometry.value_ram.written_lanes) for lane in lanes)
        )
        with m.If(restart | (step & full)):
            m.d.sync += self.w_row.eq(
                Mux(restart, Mux(side, geometry.sample_rows, 0), self.w_row + 1)
            )
        if geometry.sample_beats > geometry.input_beats:
            place = Signal(
                signed(geometry.sample_beats.bit_length() + 1), init=-geometry.input_beats
            )
            with m.If(step):
                m.d.sync += place.eq(Mux(restart, place.init, place + 1))
            m.d.comb += [self.w_extra.eq(~place[-1]), self.w_place.eq(place)]
        return m

    def _count_beats(self, m: Module, taken: Value) -> None:
        if beats := self._geometry.sample_beats:
            left = Signal(signed(beats.bit_length() + 1), init=beats - 2)
            with m.If(taken):
                m.d.sync += left.eq(Mux(left[-1], beats - 2, left - 1))
        else:
            left, begun = Signal(self.header.shape(), reset_less=True), Signal()
            with m.If(taken | ~begun):
                m.d.sync += left.eq(Mux(taken, left - 1, self.header))
            with m.If(taken):
                m.d.sync += begun.eq(~left[-1])
        m.d.comb += self.last_beat.eq(left[-1])
