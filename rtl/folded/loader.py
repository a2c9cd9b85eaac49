"""Takes samples from the input stream into the slots, while earlier ones are being worked on."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from neurogate.plan.folded.geometry import Geometry
from neurogate.rtl.pipeline import delay, pick


class Cursor:
    """Where the next element of a vector goes: a chunk, and its lanes from the element's up.

    Writing the higher lanes too leaves none undefined in a chunk that is only part full.
    """

    def __init__(
        self, m: Module, geometry: Geometry, *, step: Value, restart: Value, base: Value | int
    ) -> None:
        width = geometry.sizing.width
        self.chunk = Signal(range(geometry.vector_ram.depth // 2))
        self.lanes = Signal(width, init=2**width - 1)
        full = ~self.lanes[-2] if width > 1 else Const(1)
        with m.If(restart | step):
            m.d.sync += self.lanes.eq(Mux(restart | full, -1, self.lanes << 1))
        with m.If(restart | (step & full)):
            m.d.sync += self.chunk.eq(Mux(restart, base, self.chunk + 1))


class Loader(wiring.Component):
    """Samples go to the slots in turn. A beat is written the cycle after it is taken.

    No beat is taken the cycle after `hold`, nor the cycle after a sample's last. `ready` says
    that a pass may start: all slots are loaded, or some are and the stream offers no more. The
    cycle after `starting`, `active` names the slots of that pass, and `sides` where they read.
    Beats after a sample's inputs, its targets, come with `w_extra` and their `w_place`.
    """

    i: stream.Interface
    hold: Signal
    starting: Signal
    ready: Signal
    taking: Signal
    active: Signal
    sides: Signal
    w_en: Signal
    w_data: Signal
    w_chunk: Signal
    w_lanes: Signal
    w_extra: Signal
    w_place: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._geometry, sizing = geometry, geometry.sizing
        super().__init__(
            {
                "i": In(stream.Signature(sizing.data_bits)),
                "hold": In(1),
                "starting": In(1),
                "ready": Out(1),
                **{name: Out(sizing.slots) for name in ("taking", "active", "sides", "w_en")},
                "w_data": Out(sizing.data_bits),
                "w_chunk": Out(range(geometry.vector_ram.depth // 2)),
                "w_lanes": Out(sizing.width),
                "w_extra": Out(1),
                "w_place": Out(range(geometry.sample_beats - geometry.sizes[0])),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, slots = self._geometry, self._geometry.sizing.slots
        slot, loaded = Signal(range(slots)), Signal(slots)
        into_slot = Cat(slot == index for index in range(slots))
        beats = geometry.sample_beats
        beats_left = Signal(signed(beats.bit_length() + 1), init=beats - 2)
        taken = self.i.valid & self.i.ready
        completes = taken & beats_left[-1]

        m.d.sync += self.i.ready.eq(~self.hold & ~completes & ~pick(slot, list(loaded)))
        with m.If(taken):
            m.d.sync += beats_left.eq(Mux(beats_left[-1], beats - 2, beats_left - 1))
        with m.If(completes):
            m.d.sync += slot.eq(slot + 1)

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

        m.d.sync += [self.w_en.eq(Mux(taken, into_slot, 0)), self.w_data.eq(self.i.payload)]
        step = delay(m, taken, name="step", reset=True)
        restart = delay(m, completes, name="restart", reset=True)
        cursor = Cursor(m, geometry, step=step, restart=restart, base=0)
        m.d.comb += [self.w_chunk.eq(cursor.chunk), self.w_lanes.eq(cursor.lanes)]
        if beats > geometry.sizes[0]:
            place = Signal(signed(len(beats_left)), init=-geometry.sizes[0])
            with m.If(step):
                m.d.sync += place.eq(Mux(restart, place.init, place + 1))
            m.d.comb += [self.w_extra.eq(~place[-1]), self.w_place.eq(place)]
        return m
