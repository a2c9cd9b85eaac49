"""The Hopfield engine: take a probe, run its reads, and send the best."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring

from neurogate.golden.design import Flag
from neurogate.plan.hopfield.layouts import RESULT_HEADER, SAMPLE_HEADER, header_beats, setup_fields
from neurogate.rtl.bridge import BusBridge
from neurogate.rtl.hopfield.array import HopfieldArray
from neurogate.rtl.hopfield.learner import Learner
from neurogate.rtl.hopfield.reader import Reader
from neurogate.rtl.hopfield.sender import Sender
from neurogate.rtl.hopfield.tokens import after, select
from neurogate.rtl.pipeline import delay, wire
from neurogate.rtl.ports import EngineBase, struct_of


class Engine(EngineBase):
    """Works on one sample at a time. `plan.finish_cycles` gives its timing."""

    array: HopfieldArray
    reader: Reader
    """Once elaborated, `array.command` and `reader.energy` are the trace of a read."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, shape = self.plan, self.plan.shape
        m.submodules.bridge = bridge = BusBridge(
            regions=plan.regions, address_bits=plan.address_bits, read_latency=shape.port_cycles
        )
        wiring.connect(m, wiring.flipped(self.bus), bridge.bus)
        setup = self._hold_setup(m, bridge.ports["setup"])
        m.submodules.array = self.array = array = HopfieldArray(
            shape=shape, primitives=self.primitives, init=self.initial_rows(plan.region("weights"))
        )
        m.submodules.states = states = self.primitives.ram(shape.state_ram)
        m.submodules.reader = self.reader = reader = Reader(shape=shape, setup=setup, array=array)
        m.submodules.learner = learner = Learner(shape=shape, setup=setup)
        m.submodules.sender = sender = Sender(shape=shape)
        wiring.connect(m, sender.o, wiring.flipped(self.o))

        header = Signal(struct_of(SAMPLE_HEADER))
        beat, received, learns = self._receive(m, bridge, header, sender.done)
        learns &= setup.plastic
        current, judged = self._keep_best(m, reader, sender, setup.base_energy, received)
        more = delay(m, header.repeats.any(), name="more")
        m.d.sync += [
            reader.begin.eq(received & ~learns | learner.done | judged & more),
            sender.begin.eq(judged & ~more),
        ]
        with m.If(judged):
            m.d.sync += [header.read.eq(header.read + 1), header.repeats.eq(header.repeats - 1)]

        def place(window: Any, area: Any, of_probe: Any = 0) -> Any:
            return Cat(window[: shape.window_bits], Mux(of_probe, 0, Cat(area, Const(1))))

        learning, weights = learner.access.active, bridge.ports["weights"]
        reading = place(reader.ahead, current, reader.from_probe)
        sending = place(sender.window, ~current)
        m.d.comb += [
            states.r_addr.eq(
                Mux(learning, learner.pattern_window, Mux(sender.busy, sending, reading))
            ),
            states.w_addr.eq(place(Mux(reader.write, reader.window, beat), current, ~reader.write)),
            states.w_data.eq(Mux(reader.write, reader.row.as_value(), self.i.payload.data)),
            states.w_en.eq(reader.write | self.i.valid & self.i.ready & ~beat[-1]),
            reader.loaded.eq(states.r_data),
            reader.read.eq(header.read),
            learner.begin.eq(received & learns),
            learner.pattern.eq(states.r_data),
            learner.weights.eq(array.weights),
            sender.state.eq(states.r_data),
            sender.last_window.eq(setup.last_window),
            weights.r_data.eq(array.weights),
        ]
        loading = Cat(bridge.grant, weights.row, weights.w_en, weights.w_data)
        m.d.comb += array.access.eq(Mux(learning, learner.access.as_value(), loading))
        return m

    def _hold_setup(self, m: Module, port: Any) -> Any:
        words = self.register_rows(m, "setup", port)
        m.d.comb += port.r_data.eq(select(m, port.row, words, name="setup_word"))
        layout = struct_of(setup_fields(self.plan.shape))
        return layout(Cat(words)[: layout.size])

    def _receive(self, m: Module, bridge: BusBridge, header: Any, sent: Any) -> tuple[Any, ...]:
        """The number of the state's beat, a token when all are in, and their learning flag."""
        shape = self.plan.shape
        first = -header_beats(SAMPLE_HEADER, shape.window)
        beat = Signal(range(first, shape.windows + 1), init=first)
        idle, midway, last, learns = Signal(init=1), Signal(), Signal(), Signal()
        taken = wire(m, self.i.valid & self.i.ready, name="taken")
        m.d.comb += self.i.ready.eq(midway | idle & ~bridge.request & ~bridge.grant)
        m.d.sync += bridge.grant.eq(bridge.request & idle)
        with m.If(sent):
            m.d.sync += idle.eq(1)
        with m.If(taken):
            m.d.sync += [
                idle.eq(0),
                midway.eq(~last),
                beat.eq(Mux(last, first, beat + 1)),
                last.eq(beat == shape.windows - 2),
                learns.eq((self.i.payload.flags & Flag.LEARN.value).any()),
            ]
            with m.If(beat[-1]):
                m.d.sync += header.eq(Cat(header, self.i.payload.data)[shape.window :])
        return beat, after(m, taken & last, 1, name="received"), learns

    def _keep_best(
        self, m: Module, reader: Reader, sender: Sender, base_energy: Any, received: Any
    ) -> tuple[Signal, Any]:
        """Which area of the state memory a read works in, and a token when it has been judged."""
        best, lowest = Signal(struct_of(RESULT_HEADER)), Signal.like(reader.energy, name="lowest")
        current, is_first = Signal(), Signal()
        better = delay(m, is_first | (reader.energy < lowest), name="better")
        judged = after(m, reader.done, self.plan.shape.energy_cycles, name="judged")
        with m.If(received):
            m.d.sync += is_first.eq(1)
        with m.If(judged & better):
            m.d.sync += [
                is_first.eq(0),
                current.eq(~current),
                lowest.eq(reader.energy),
                best.sweeps.eq(reader.sweeps),
                best.ending.eq(reader.ending),
            ]
        m.d.sync += best.energy.eq(lowest + base_energy)
        m.d.comb += sender.header.eq(best)
        return current, judged
