"""The folded engine, extended to learn: twin of `golden.learning.LearningRun`."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from neurogate.golden.design import Flag
from neurogate.golden.learning_rules import (
    BIAS,
    PHASE_BITS,
    PHASE_STEPS,
    WORD,
    Rule,
    bias_shift,
    dither,
    update_shift,
)
from neurogate.plan.folded.geometry import Action, Sweep
from neurogate.plan.folded.learning_geometry import LearningGeometry
from neurogate.plan.memory import RAM_LATENCY
from neurogate.rtl.folded.competition import competitive_scalar
from neurogate.rtl.folded.deflation import deflated_products
from neurogate.rtl.folded.inference import InferenceEngine, Parts
from neurogate.rtl.folded.steps import Controls, ErrorSteps, saturated
from neurogate.rtl.pipeline import broadcast, delay
from neurogate.rtl.ports import struct_of


class LearningEngine(InferenceEngine):
    """After its answer, a sample flagged `LEARN` goes on through the sweeps that update.

    In those, the lanes multiply by one scalar per row: its step, its decay or, for the transposed
    copy, its output.
    """

    def elaborate(self, platform: object) -> Module:
        parts = self.control(Module())
        m, tags, geometry = parts.m, parts.tags, self.plan.geometry
        controls = self._controls(parts)
        scalar = Signal(signed(WORD.bits))
        scalars = broadcast(m, scalar, geometry.sizing.width, name="scalar")
        new_weights, new_neuron = (
            Signal(geometry.weight_ram.width),
            Signal(geometry.neuron_ram.width),
        )

        written_back = geometry.update_offset
        updating = tags.constant(written_back - 1, "updating", lambda s: s.action.updates)
        ahead = tags.at("issuing", written_back - 1) & updating
        write = delay(m, ahead, name="write", reset=True)
        row = tags.count(written_back, geometry.weight_ram.depth, lambda s: s.weight_row, write)
        update = ahead, row, new_weights
        row = parts.sequencer.weight_row
        weights = self.region_ram(parts, "weights", geometry.weight_ram, row, update).r_data

        row, update = self.neuron_row(parts), None
        if geometry.rule.supervised:
            # To grow, a bias is read at once, and so meets its step as the weights do.
            rows, written = geometry.neuron_ram.depth, RAM_LATENCY + 2
            early, late = (tags.row(k, rows, lambda s: s.neuron_row) for k in (0, written))
            row = Mux(tags.constant(0, "grows", _grows) & parts.sequencer.running, early, row)
            update = tags.row_done(written - 1, _grows), late, new_neuron
        neurons = self.region_ram(parts, "neurons", geometry.neuron_ram, row, update).r_data
        neuron = data.View(struct_of(geometry.neuron_fields), neurons)

        vectors = self.vector_ram(parts, 0)
        padded = _padded(parts)
        operands = _operands(parts, weights, vectors.r_data, scalars, padded)
        lanes = self.neuron(parts, 0, *operands, neuron.bias)
        value = self.activate(parts, 0, lanes.o.payload, neuron, self.layer_limits(parts))
        value = value[: WORD.bits].as_signed()
        self.answer(parts, 0, value)

        products = lanes.products
        if geometry.rule == Rule.COMPETITIVE:
            row_scalar, element = competitive_scalar(parts, controls), value
        else:
            steps = ErrorSteps(parts, self.primitives, controls, value)
            row_scalar, element = steps.scalar, steps.element
            if geometry.growth == Action.DEFLATE:
                sample = _unpadded(vectors.r_data, padded)
                products = deflated_products(parts, self.primitives, products, sample, steps.step)
        self.store(parts, 0, vectors, self.sink(parts), element)
        m.d.comb += [
            scalar.eq(row_scalar),
            new_weights.eq(_updated_weights(m, geometry, weights, products, controls)),
            new_neuron.eq(_updated_neuron(m, geometry, neuron, scalars[0])),
        ]
        return m

    def _controls(self, parts: Parts) -> Controls:
        """The learn flag of the pass, the rate, and the phases that advance as it starts."""
        m, starting, ports = parts.m, parts.sequencer.starting, parts.bridge.ports
        flagged = Signal()
        with m.If(self.i.ready):
            m.d.sync += flagged.eq(Mux(self.i.valid, (self.i.payload.flags & Flag.LEARN).any(), 0))
        with m.If(starting):
            m.d.sync += parts.sequencer.go_on.eq(flagged)

        (rate,), (row,) = (self.register_rows(m, name, ports[name]) for name in ("rate", "phases"))
        m.d.comb += [ports["rate"].r_data.eq(rate), ports["phases"].r_data.eq(row)]
        phases = [row.word_select(index, PHASE_BITS) for index in range(len(PHASE_STEPS))]
        with m.If(delay(m, starting & flagged, name="advance", reset=True)):
            m.d.sync += [each.eq(each + k) for each, k in zip(phases, PHASE_STEPS, strict=True)]
        return Controls(rate, *phases)


def _grows(sweep: Sweep) -> bool:
    return sweep.action == Action.GROW


def _padded(parts: Parts) -> Value:
    """The lanes past the end of a row, whose weights must stay zero; at `RAM_LATENCY`."""
    tags, width = parts.tags, parts.geometry.sizing.width
    padding = tags.constant(
        RAM_LATENCY - 1, "padding", lambda s: 2**width - 2 ** ((s.columns - 1) % width + 1)
    )
    padded = Signal(width, reset_less=True)
    parts.m.d.sync += padded.eq(Mux(tags.at("last_chunk", RAM_LATENCY - 1), padding, 0))
    return padded


def _unpadded(words: Value, padded: Value) -> list[Value]:
    return [Mux(padded[k], 0, words.word_select(k, WORD.bits)) for k in range(len(padded))]


def _operands(
    parts: Parts, weights: Value, vector: Value, scalars: list[Value], padded: Value
) -> tuple[Value, Value]:
    """Weights times the vector, the scalar times the vector, or weights times the scalar."""
    m, tags, width = parts.m, parts.tags, parts.geometry.sizing.width
    growing, scaling = (Action.GROW, Action.MIRROR), (Action.DECAY, Action.DEFLATE)
    grows = tags.constant(RAM_LATENCY - 1, "grows", lambda s: s.action in growing)
    decays = tags.constant(RAM_LATENCY, "decays", lambda s: s.action in scaling)
    kept = _unpadded(Cat(scalars), padded)
    own = [weights.word_select(lane, WORD.bits) for lane in range(width)]
    left = Cat(map(Mux, broadcast(m, grows, width, name="grows"), kept, own))
    right = Mux(decays, Cat(scalars), vector)
    return delay(m, left, name="left"), delay(m, right, name="right")


def _updated_weights(
    m: Module, geometry: LearningGeometry, weights: Value, products: Any, controls: Controls
) -> Value:
    """One adder per lane adds the product and rounds: the dither fills in below the weight."""
    shift = update_shift(geometry.weight_fraction)
    noises = broadcast(m, dither(controls.weight_phase, shift)[:shift], len(products), name="noise")
    old = delay(m, weights, geometry.update_offset - 2 - RAM_LATENCY, name="old")
    lanes = []
    for lane, (product, noise) in enumerate(zip(products, noises, strict=True)):
        total = Cat(noise, old.word_select(lane, WORD.bits)).as_signed() + product
        total = delay(m, total.shift_right(shift), name="total")
        lanes.append(saturated(m, f"weight{lane}", total))
    return delay(m, Cat(lanes), name="new")


def _updated_neuron(m: Module, geometry: LearningGeometry, neuron: Any, step: Value) -> Value:
    total = delay(m, neuron.bias + (step << bias_shift(geometry.weight_fraction)), name="bias")
    bias = saturated(m, "bias", total, BIAS)
    return delay(m, Cat(bias, delay(m, neuron.shift, name="shift")), name="new_neuron")
