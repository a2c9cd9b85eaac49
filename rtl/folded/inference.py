"""The folded engine: a loop nest over memories, an array and requantisers."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring

from neurogate.golden.design import Flag
from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.folded.timing import HEADER_CYCLES
from neurogate.plan.layout import index_bits
from neurogate.plan.memory import RAM_LATENCY
from neurogate.rtl.folded import operands, writer
from neurogate.rtl.folded.array import Array
from neurogate.rtl.folded.loader import Loader
from neurogate.rtl.folded.memories import Memories
from neurogate.rtl.folded.program import StoredProgram, WiredProgram, tap_fields
from neurogate.rtl.folded.requantiser import requantised
from neurogate.rtl.folded.results import ResultQueue, append_winner
from neurogate.rtl.folded.sequencer import Sequencer
from neurogate.rtl.folded.tags import ENDS, Stage, drained, is_zero, pointer, repeats_in_block
from neurogate.rtl.pipeline import delay
from neurogate.rtl.ports import EngineBase, struct_of
from neurogate.rtl.primitives import Ram


class InferenceEngine(EngineBase):
    """Rate and latency are `plan.cycles_per_sample` and `plan.latency_cycles`.

    `i.ready` and `o.valid` are registers. The pipeline itself never stalls: a pass starts only
    when its result has room, and a block only when its weights are there.
    """

    def elaborate(self, platform: object) -> Module:
        m, geometry = Module(), self.geometry
        issued = self.control(m)
        issued, addresses = self.value_addresses(m, issued)
        at_lanes = issued.at(geometry.operand_depth)
        weights = self.weights(m, issued.at(geometry.weight_depth))
        if not is_zero(continues := at_lanes.tag.continues):
            at_lanes = at_lanes.changed(**{name: at_lanes.tag[name] & ~continues for name in ENDS})

        at_bias = self.drain(m, at_lanes)
        neurons = self.memories.read("neurons", self.neuron_row(m, at_bias - RAM_LATENCY))
        write = self.sink(m, at_bias, issued)
        for slot, address in enumerate(addresses):
            m.submodules[f"slot{slot}"] = own = Module()
            ram = self.value_ram(own, address)
            row = operands.selected(
                own, geometry, ram.r_data, address[: geometry.sizes.select_bits]
            )
            values, shared = operands.routed(own, at_lanes, geometry, row)
            own_weights = operands.gated(own, at_lanes, geometry, values, weights)
            array = Array(
                own,
                at_lanes,
                geometry,
                self.primitives,
                values=values,
                weights=own_weights,
                shared=shared,
            )
            results = self.requantise(own, at_bias, array.sums, neurons)
            at_value = at_bias.at(geometry.value_depth)
            self.store(
                own, slot, ram, write, writer.gathered(own, at_value, geometry, results, write)
            )
            self.answer(own, slot, at_bias, results[0], neurons)
        if geometry.datapath.cached:
            self.memories.stream(self.sequencer)
        return m

    @property
    def geometry(self) -> Geometry:
        return self.plan.geometry

    def control(self, m: Module) -> Stage:
        """Who has the memories: a pass starts only when the addressed port does not want them."""
        geometry = self.geometry
        self.memories = memories = Memories(m, self)
        m.submodules.loader = self.loader = loader = Loader(geometry)
        m.submodules.queue = self.queue = queue = ResultQueue(geometry)
        wired, bridge = geometry.datapath.wired, memories.bridge
        self.program: Any = (
            WiredProgram(geometry, memories.inverted_limits) if wired else StoredProgram(geometry)
        )
        self.sequencer = sequencer = Sequencer(m, geometry, self.program)
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        m.d.comb += [
            loader.i.valid.eq(self.i.valid),
            loader.i.payload.eq(self.i.payload.data),
            self.i.ready.eq(loader.i.ready),
            sequencer.ready.eq(loader.ready & queue.room & ~bridge.request & ~bridge.grant),
            sequencer.active.eq(loader.active),
            loader.starting.eq(sequencer.starting),
            queue.reserve.eq(Mux(sequencer.starting, loader.taking, 0)),
        ]
        m.d.sync += bridge.grant.eq(bridge.request & sequencer.idle & queue.empty)
        if not wired:
            word, free = (
                memories.read("program", self.program.address),
                sequencer.idle & ~bridge.grant,
            )
            calm = Signal(HEADER_CYCLES - 1)
            m.d.sync += calm.eq(Mux(free, Cat(1, calm), 0))
            m.d.comb += [self.program.word.eq(word), loader.header.eq(word)]
            m.d.comb += [loader.hold.eq(~(free & calm[-1])), self.last_beat.eq(loader.last_beat)]
        return sequencer.stage

    def flagged(self, m: Module, flag: Flag) -> Value:
        """Whether the sample that was loaded last has the `flag`."""
        flagged = Signal()
        with m.If(self.i.ready & self.i.valid):
            m.d.sync += flagged.eq((self.i.payload.flags & flag).any())
        return flagged

    def value_addresses(self, m: Module, issued: Stage) -> tuple[Stage, list[Value]]:
        """Each slot's at `read_depth`, and tags that have gained their taps' fields."""
        geometry, select = self.geometry, self.geometry.sizes.select_bits
        if geometry.datapath.wired:
            stage, bits = (
                issued.at(geometry.read_depth),
                index_bits(geometry.sizes.value_rows) + select,
            )
            step, other = (
                geometry.datapath.chunk_span >> geometry.grain,
                geometry.sample_rows << select,
            )
            starts = (
                Mux(stage["reads_sample"] & side, other, stage["source"])
                for side in self.loader.sides
            )
            return issued, [_restarting(m, stage, bits, start, step) for start in starts]
        stage, row = issued + 1, Const(0, 0)
        if "taps" in geometry.rams:
            repeats = ~stage.tag.ends_block | stage["shares_taps"]
            bits = index_bits(geometry.sizes.tap_rows)
            row = self.memories.read(
                "taps", pointer(m, stage, bits, stage["tap_row"], repeats=repeats)
            )
        tap = tap_fields(geometry, row)
        stage = (stage + RAM_LATENCY).changed(**tap)
        return stage, [operands.tap_address(m, stage, geometry, tap["address"], self.program.turn)]

    def weights(self, m: Module, stage: Stage) -> Value:
        geometry, fine = self.geometry, index_bits(self.geometry.datapath.splits)
        step, moving = (
            Const(1 << fine) >> stage["split"],
            stage.changed(valid=Mux(stage.tag.stays, 0, stage.tag.valid)),
        )
        bits, repeats = (
            index_bits(geometry.sizes.weight_rows) + fine,
            repeats_in_block(stage, geometry),
        )
        place = pointer(m, moving, bits, stage["weight_row"] << fine, step=step, repeats=repeats)
        row = self.memories.read("weights", place[fine:])
        return operands.unpacked(m, stage + RAM_LATENCY, geometry, row, place[:fine])

    def drain(self, m: Module, stage: Stage) -> Stage:
        """The tags of the sums, where they meet their biases."""
        geometry, cycles = self.geometry, self.geometry.datapath.drain_cycles
        early = stage.at(geometry.bias_depth - RAM_LATENCY - (cycles > 1))
        return drained(m, early, cycles) + RAM_LATENCY

    def neuron_row(self, m: Module, stage: Stage) -> Value:
        bits, repeats = (
            index_bits(self.geometry.sizes.neuron_rows),
            repeats_in_block(stage, self.geometry),
        )
        return pointer(m, stage, bits, stage["neuron_row"], repeats=repeats)

    def neuron_fields(self, row: Value, requantiser: int = 0) -> dict[str, Any]:
        fields, several = self.geometry.fields["neurons"], self.geometry.datapath.requantisers > 1
        view = data.View(struct_of(fields), row)
        return {
            each.name: view[each.name][requantiser] if several else view[each.name]
            for each in fields
        }

    def requantise(self, m: Module, stage: Stage, sums: list[Value], neurons: Value) -> list[Value]:
        values = []
        for number, total in enumerate(sums):
            m.submodules[f"requantiser{number}"] = own = Module()
            neuron = self.neuron_fields(neurons, number)
            values.append(
                requantised(
                    own,
                    stage,
                    self.geometry,
                    self.primitives,
                    total,
                    neuron,
                    self.memories.table_entry,
                )
            )
        return values

    def value_ram(self, m: Module, address: Value) -> Ram:
        m.submodules.values = ram = self.primitives.ram(self.geometry.value_ram)
        m.d.comb += ram.r_addr.eq(address[self.geometry.sizes.select_bits :])
        return ram

    def sink(self, m: Module, drained: Stage, issued: Stage) -> writer.Write:
        geometry, datapath = self.geometry, self.geometry.datapath
        # A group's last tag is as far behind its first as its last value is.
        stage = drained.at(geometry.write_depth - datapath.bulk_values - datapath.drain_cycles + 1)
        fresh, unused, resets = Signal(), Signal(init=1), self.flagged(m, Flag.RESET)
        with m.If(self.sequencer.starting):
            m.d.sync += [fresh.eq(unused | resets), unused.eq(0)]
        if datapath.wired:
            m.d.comb += self.loader.hold.eq(writer.writes(stage - 2, fresh))
        reading = issued.at(geometry.read_depth - 1).tag.valid
        return writer.sink(m, stage, geometry, fresh=fresh, turn=self.program.turn, reading=reading)

    def store(self, m: Module, slot: int, ram: Ram, write: writer.Write, row: Value) -> None:
        """The value memory's write port: a group's values, or else the next sample."""
        loader = self.loader
        loading = loader.w_en[slot] & ~loader.w_extra
        m.d.comb += [
            ram.w_addr.eq(Mux(write.enable, write.row, loader.w_row)),
            ram.w_en.eq(Mux(write.enable, write.lanes, Mux(loading, loader.w_lanes, 0))),
            ram.w_data.eq(Mux(write.enable, row.replicate(ram.shape.written_lanes), loader.w_data)),
        ]

    def answer(self, m: Module, slot: int, at_bias: Stage, value: Value, neurons: Value) -> None:
        geometry, stage = self.geometry, at_bias.at(self.geometry.value_depth - 1)
        wanted = stage.tag.active[slot] if geometry.datapath.slots > 1 else Const(1)
        valid = stage.tag.valid & stage["answers"] & wanted
        if geometry.sizes.skip_bits:
            valid &= ~delay(
                m, self.neuron_fields(neurons)["skips"], stage.depth - at_bias.depth, name="skips"
            )
        valid = delay(m, valid, name="answering", reset=True)
        if geometry.sizes.winner_bits:
            ends = delay(m, stage.tag.ends & wanted, name="ends", reset=True)
            value, valid = append_winner(m, stage + 1, geometry, value, valid, ends)
        m.d.comb += [self.queue.w_data[slot].eq(value), self.queue.w_en[slot].eq(valid)]


def _restarting(m: Module, stage: Stage, bits: int, start: Value, step: int) -> Value:
    """An address that each group reads on from `start`."""
    tag, address = stage.tag, Signal(bits, reset_less=True)
    with m.If(~tag.running | tag.valid):
        m.d.sync += address.eq(Mux(~tag.running | tag.ends_group, start, address + step))
    return address
