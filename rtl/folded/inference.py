"""The folded engine: memories, a sequencer, and a neuron per slot."""

from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Value, signed
from amaranth.lib import data, wiring

from neurogate.golden.formats import MAX_BITS
from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.latency import MULTIPLIER_LATENCY
from neurogate.plan.layout import WORD_BITS
from neurogate.plan.memory import RAM_LATENCY, RamShape
from neurogate.rtl.bridge import BusBridge
from neurogate.rtl.folded.loader import Cursor, Loader
from neurogate.rtl.folded.results import ResultQueue, append_winner
from neurogate.rtl.folded.sequencer import Sequencer, Tags
from neurogate.rtl.neuron import Neuron
from neurogate.rtl.pipeline import broadcast, delay, feed, pick, wire
from neurogate.rtl.ports import EngineBase, struct_of
from neurogate.rtl.primitives import Ram
from neurogate.rtl.table import TableActivation
from neurogate.rtl.variable_narrow import VariableNarrow


@dataclass(frozen=True)
class Parts:
    """What the stages of one elaboration share."""

    m: Module
    geometry: Geometry
    bridge: BusBridge
    loader: Loader
    sequencer: Sequencer
    tags: Tags
    queue: ResultQueue


class InferenceEngine(EngineBase):
    """Rate and latency are `plan.cycles_per_sample` and `plan.latency_cycles`.

    `i.ready` and `o.valid` are registers. The pipeline itself never stalls: a pass starts only
    when its result has room.
    """

    def elaborate(self, platform: object) -> Module:
        parts = self.control(Module())
        m, geometry, sequencer = parts.m, parts.geometry, parts.sequencer
        weights = self.region_ram(parts, "weights", geometry.weight_ram, sequencer.weight_row)
        neurons = self.region_ram(parts, "neurons", geometry.neuron_ram, self.neuron_row(parts))
        neuron = data.View(struct_of(geometry.neuron_fields), neurons.r_data)
        limits = self.layer_limits(parts)
        sink = self.sink(parts)

        for slot in range(geometry.sizing.slots):
            vectors = self.vector_ram(parts, slot)
            total = self.neuron(parts, slot, weights.r_data, vectors.r_data, neuron.bias).o.payload
            value = self.activate(parts, slot, total, neuron, limits)
            recentre = delay(
                m, limits.recentre, geometry.value_offset - geometry.narrowed_offset + 1
            )
            self.store(
                parts, slot, vectors, sink, _recentred(value[: len(self.i.payload.data)], recentre)
            )
            self.answer(parts, slot, value)
        return m

    def control(self, m: Module) -> Parts:
        """Who has the memories: a pass starts only when the addressed port does not want them."""
        geometry: Geometry = self.plan.geometry
        m.submodules.bridge = bridge = BusBridge(
            regions=self.plan.regions, address_bits=self.plan.address_bits
        )
        m.submodules.loader = loader = Loader(geometry)
        m.submodules.queue = queue = ResultQueue(geometry)
        m.submodules.sequencer = sequencer = Sequencer(
            program=geometry.program,
            weight_rows=geometry.weight_ram.depth,
            vector_rows=geometry.vector_ram.depth // 2,
        )
        wiring.connect(m, wiring.flipped(self.bus), bridge.bus)
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        m.d.comb += [
            loader.i.valid.eq(self.i.valid),
            loader.i.payload.eq(_recentred(self.i.payload.data, not geometry.signed_input)),
            self.i.ready.eq(loader.i.ready),
            sequencer.ready.eq(loader.ready & queue.room & ~bridge.request & ~bridge.grant),
            loader.starting.eq(sequencer.starting),
            queue.reserve.eq(Mux(sequencer.starting, loader.taking, 0)),
        ]
        m.d.sync += bridge.grant.eq(bridge.request & sequencer.idle & queue.empty)
        tags = Tags(m, sequencer, geometry.program)
        return Parts(m, geometry, bridge, loader, sequencer, tags, queue)

    def region_ram(
        self,
        parts: Parts,
        name: str,
        shape: RamShape,
        row: Value,
        update: tuple[Value, Value, Value] | None = None,
    ) -> Ram:
        """A memory read at `row` and served to the port.

        `update` is an enable, which comes a cycle ahead, and then a row and its data.
        """
        m, port, granted = parts.m, parts.bridge.ports[name], parts.bridge.grant
        m.submodules[name] = ram = self.primitives.ram(
            shape, self.initial_rows(self.plan.region(name))
        )
        m.d.comb += [
            ram.r_addr.eq(Mux(granted, port.row, row)),
            port.r_data.eq(ram.r_data),
            Cat(ram.w_en, ram.w_addr).eq(Cat(port.w_en, port.row)),
            ram.w_data.eq(port.w_data),
        ]
        if update:
            ahead, updated_row, new = update
            with m.If(delay(m, ahead, name="updating", reset=True)):
                m.d.comb += [ram.w_en.eq(1), ram.w_addr.eq(updated_row)]
            words = [slice(bit, bit + WORD_BITS) for bit in range(0, shape.width, WORD_BITS)]
            near = zip(broadcast(m, ahead, len(words), name="updating"), words, strict=True)
            m.d.comb += ram.w_data.eq(Cat(Mux(on, new[k], port.w_data[k]) for on, k in near))
        return ram

    def neuron_row(self, parts: Parts) -> Value:
        """Timed so that the bias is there for the last cycle of its sum."""
        offset = parts.geometry.sum_offset - 1 - RAM_LATENCY
        return parts.tags.row(offset, parts.geometry.neuron_ram.depth, lambda s: s.neuron_row)

    def layer_limits(self, parts: Parts) -> Any:
        """The row of `layers` for the last stages of the narrowing, with the limits inverted."""
        m, geometry, port = parts.m, parts.geometry, parts.bridge.ports["layers"]
        layer = parts.tags.constant(geometry.narrowed_offset - 3, "layer", lambda s: s.layer)
        chosen = delay(m, Mux(parts.bridge.grant, port.row, layer), name="layer")
        inverted = Const(2 ** (2 * geometry.limit_bits) - 1)
        rows = self.register_rows(m, "layers", port)
        row = delay(m, pick(chosen, rows) ^ inverted, name="limits")
        m.d.comb += port.r_data.eq(row ^ inverted)
        return data.View(struct_of(geometry.layer_fields), row)

    def vector_ram(self, parts: Parts, slot: int) -> Ram:
        m, sequencer, program = parts.m, parts.sequencer, parts.geometry.program
        m.submodules[f"vectors{slot}"] = ram = self.primitives.ram(parts.geometry.vector_ram)
        sample_side = parts.loader.sides[slot]
        sides = [sample_side if s.source.side is None else Const(s.source.side, 1) for s in program]
        m.d.comb += ram.r_addr.eq(Cat(pick(sequencer.sweep, sides), sequencer.vector_row))
        return ram

    def neuron(self, parts: Parts, slot: int, weights: Value, inputs: Value, bias: Value) -> Neuron:
        geometry, sizing, tags = parts.geometry, parts.geometry.sizing, parts.tags
        neuron = Neuron(
            lanes=sizing.width,
            fan_in=geometry.fan_in,
            input_bits=sizing.data_bits,
            weight_bits=sizing.weight_bits,
            bias_bits=sizing.bias_bits,
            always_ready=True,
            primitives=self.primitives,
        )
        word = Cat(inputs, weights, tags.at("last_chunk", geometry.operand_offset))
        feed(parts.m, f"neuron{slot}", neuron, word, tags.at("issuing", geometry.operand_offset))
        parts.m.d.comb += neuron.bias.eq(bias)
        return neuron

    def activate(self, parts: Parts, slot: int, total: Value, neuron: Any, limits: Any) -> Value:
        """Gain, narrowing and table: a row's value, at `value_offset`."""
        m, geometry, tags = parts.m, parts.geometry, parts.tags
        if geometry.gains:
            m.submodules[f"gain{slot}"] = gain = self.primitives.multipliers(
                count=1, a_bits=len(total), b_bits=MAX_BITS + 1
            )
            m.d.comb += [gain.a[0].eq(total), gain.b[0].eq(delay(m, neuron.gain, name="gain"))]
            total = gain.p[0][: geometry.scaled_bits]
        shift = delay(m, neuron.shift, 1 + MULTIPLIER_LATENCY * geometry.gains, name="shift")
        roundings = sorted(set(geometry.roundings))
        narrow = VariableNarrow(
            bits=geometry.scaled_bits,
            shift_bits=geometry.shift_bits,
            o_bits=geometry.limit_bits,
            roundings=roundings,
        )
        mode = tags.constant(
            geometry.narrowed_offset - 1,
            "rounding",
            lambda sweep: roundings.index(geometry.roundings[sweep.layer]),
        )
        m.d.comb += [
            narrow.mode.eq(mode),
            narrow.not_low.eq(limits.low),
            narrow.not_high.eq(limits.high),
        ]
        narrowed = feed(m, f"narrow{slot}", narrow, Cat(total, shift))
        return self._look_up(parts, slot, narrowed) if geometry.tables else narrowed

    def _look_up(self, parts: Parts, slot: int, narrowed: Value) -> Value:
        m, geometry = parts.m, parts.geometry
        cycles = geometry.value_offset - geometry.narrowed_offset - 1
        choices = [delay(m, narrowed, cycles, name="untabled")]
        for index, table in enumerate(geometry.tables):
            part = TableActivation(table=table, always_ready=True, primitives=self.primitives)
            output = feed(m, f"table{slot}_{index}", part, narrowed)
            choices.append(delay(m, output, cycles - part.latency, name="tabled"))
        choice = parts.tags.constant(geometry.value_offset - 1, "table", geometry.table_choice)
        shape = signed(max(geometry.limit_bits, MAX_BITS + 1))
        return delay(m, wire(m, pick(choice, choices), name="value", shape=shape), name="value")

    def sink(self, parts: Parts) -> tuple[Value, Value, Value]:
        """When and where a row's value is written: enable, address and lanes."""
        m, tags, offset = parts.m, parts.tags, parts.geometry.write_offset
        coming = tags.row_done(offset - 2, lambda sweep: sweep.sink)
        m.d.comb += parts.loader.hold.eq(coming)
        writing = delay(m, coming, 2, name="writing", reset=True)
        base = tags.constant(offset, "sink_base", lambda s: s.sink.base if s.sink else 0)
        side = tags.constant(offset, "sink_side", lambda s: bool(s.sink and s.sink.side))
        between = ~tags.at("running", offset)
        cursor = Cursor(m, parts.geometry, step=writing, restart=between, base=base)
        return writing, Cat(side, cursor.chunk), cursor.lanes

    def store(
        self, parts: Parts, slot: int, ram: Ram, sink: tuple[Value, Value, Value], value: Value
    ) -> None:
        """The vector memory's write port: a row's value if there is one, else the next sample."""
        loader, (writing, address, lanes) = parts.loader, sink
        loading = loader.w_en[slot] & ~loader.w_extra
        parts.m.d.comb += [
            ram.w_addr.eq(Mux(writing, address, Cat(~loader.sides[slot], loader.w_chunk))),
            ram.w_en.eq(Mux(writing, lanes, Mux(loading, loader.w_lanes, 0))),
            ram.w_data.eq(Mux(writing, value, loader.w_data)),
        ]

    def answer(self, parts: Parts, slot: int, value: Value) -> None:
        m, geometry, tags = parts.m, parts.geometry, parts.tags
        offset = geometry.value_offset
        active = tags.delayed("active", parts.loader.active, offset)[slot]
        valid = tags.row_done(offset, lambda sweep: sweep.answers) & active
        beat = value[: geometry.sizing.result_bits].as_signed()
        if geometry.classifies:
            beat, valid = append_winner(m, geometry, beat, valid, tags.at("last_row", offset))
        m.d.comb += [parts.queue.w_data[slot].eq(beat), parts.queue.w_en[slot].eq(valid)]


def _recentred(code: Value, unsigned: Any) -> Value:
    """An unsigned code less half its range is the same bits with the top one flipped."""
    return Cat(code[:-1], code[-1] ^ unsigned)
