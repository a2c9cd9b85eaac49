"""From each neuron's output or error to its step, behind the activation."""

from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Value, signed

from neurogate.golden import learning_rules as formats
from neurogate.golden.formats import Format
from neurogate.golden.learning_rules import ONE, WORD, Rule, dither
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.rounding import Rounding
from neurogate.plan.folded.geometry import Action, Sweep
from neurogate.plan.folded.learning_geometry import SCALE_LATENCY, SLOPE_LATENCY, LearningGeometry
from neurogate.plan.latency import MULTIPLIER_LATENCY
from neurogate.plan.memory import RAM_LATENCY
from neurogate.rtl.folded.inference import Parts
from neurogate.rtl.narrow import Narrow
from neurogate.rtl.pipeline import delay, feed, wire
from neurogate.rtl.primitives import Primitives, Ram

_WORD = signed(WORD.bits)


@dataclass(frozen=True)
class Controls:
    """Registers that hold still through a pass."""

    rate: Value
    step_phase: Value
    decay_phase: Value
    weight_phase: Value


def to_word(m: Module, name: str, value: Value, shift: int, rounding: Rounding) -> Value:
    narrowing = Narrowing.to(WORD, rounding)
    narrow = Narrow(i_shape=value.shape(), shift=shift, narrowing=narrowing, always_ready=True)
    return feed(m, name, narrow, value)


def saturated(m: Module, name: str, value: Value, format: Format = WORD) -> Value:
    """With no register."""
    options = {"shift": 0, "pipelined": False, "always_ready": True}
    return feed(
        m, name, Narrow(i_shape=value.shape(), narrowing=Narrowing.to(format), **options), value
    )


def dithered(m: Module, name: str, value: Value, shift: int, phase: Value) -> Value:
    """Stochastic rounding to a word, in `DITHER_LATENCY` cycles."""
    total = delay(m, value + dither(phase, shift)[:shift], name="dithered")
    return to_word(m, name, total, shift, Rounding.FLOOR)


class ErrorSteps:
    """step = error × slope × rate, for every rule but the competitive one.

    `element` is what a row leaves in its sink, at `write_offset`: its step, or in a hidden layer
    its output. `scalar` is what the lanes multiply a row by, `RAM_LATENCY - 1` after its chunks,
    and `step` is the row's step at that time.
    """

    def __init__(
        self, parts: Parts, primitives: Primitives, controls: Controls, value: Value
    ) -> None:
        assert isinstance(parts.geometry, LearningGeometry)
        m, tags, geometry = parts.m, parts.tags, parts.geometry
        self._parts, self._primitives, self._geometry = parts, primitives, geometry
        self._rams: dict[str, Ram] = {}
        for name, shape in geometry.scalar_rams.items():
            m.submodules[name] = self._rams[name] = primitives.ram(shape)

        start, end = geometry.value_offset, geometry.write_offset
        backward = tags.constant(start, "backward", _is_backward)
        error = delay(m, self._error(value, backward), name="error")
        error = delay(m, saturated(m, "error", error), name="error")
        output = Mux(backward, self._stored("outputs"), value)
        delta = self._delta(delay(m, error, SLOPE_LATENCY - 2, name="error"), output)

        unit = tags.constant(end - SCALE_LATENCY - 1, "unit_rate", _is_backward)
        rate = delay(m, Mux(unit, formats.UNIT_RATE, controls.rate), name="rate")
        scaled = self._times("rate", delta, rate)
        step = dithered(m, "step", scaled, formats.STEP_SHIFT, controls.step_phase)
        self._write("steps", end, step, lambda sweep: sweep.answers or _is_backward(sweep))

        if geometry.decays:
            shift = geometry.weight_fraction + formats.DELTA_FRACTION - formats.VALUE_FRACTION
            loss = self._times("decay", step, delay(m, delta, SCALE_LATENCY, name="delta"))
            decay = dithered(m, "decay", -loss, shift, controls.decay_phase)
            self._write("outputs", end + SCALE_LATENCY, decay, lambda sweep: sweep.answers)
        elif geometry.growth == Action.DEFLATE:
            self._write("outputs", start, value, lambda sweep: sweep.answers)
        elif "outputs" in self._rams:
            self._write("outputs", start, value, _is_hidden)

        # A hidden output waits for its turn in the memory, not in a long chain of registers.
        hidden = tags.constant(end, "hidden", _is_hidden)
        self.element = Mux(hidden, self._stored("outputs"), step)
        self.scalar, self.step = self._read_scalar(), self._stored("steps")

    def _row(self, offset: int) -> Value:
        rows = sum(self._geometry.sizes[1:])
        return self._parts.tags.row(offset, rows, lambda sweep: sweep.scalar_row)

    def _stored(self, name: str) -> Value:
        return self._rams[name].r_data.as_signed() if name in self._rams else Const(0, _WORD)

    def _write(self, name: str, offset: int, value: Value, among: Any) -> None:
        ram, enable = self._rams[name], self._parts.tags.row_done(offset, among)
        row = self._row(offset)
        self._parts.m.d.comb += [ram.w_en.eq(enable), ram.w_addr.eq(row), ram.w_data.eq(value)]

    def _read_scalar(self) -> Value:
        m, tags, row = self._parts.m, self._parts.tags, self._row(-1)
        m.d.comb += self._rams["steps"].r_addr.eq(row)
        if "outputs" in self._rams:
            # Backward sweeps read outputs for their slopes, and hidden ones for their sinks.
            geometry = self._geometry
            readers = (geometry.value_offset, _is_backward), (geometry.write_offset, _is_hidden)
            for offset, among in readers:
                offset -= RAM_LATENCY
                reading = tags.constant(offset, "reading", among) & tags.at("running", offset)
                row = Mux(reading, self._row(offset), row)
            m.d.comb += self._rams["outputs"].r_addr.eq(row)
        grows = tags.constant(RAM_LATENCY - 1, "grows", lambda sweep: sweep.action == Action.GROW)
        return Mux(grows, self._stored("steps"), self._stored("outputs"))

    def _error(self, value: Value, backward: Value) -> Value:
        if self._geometry.rule == Rule.HEBB:
            return value
        parts, ram, loader = self._parts, self._rams["targets"], self._parts.loader
        offset = self._geometry.value_offset - RAM_LATENCY
        row = parts.tags.row(offset, self._geometry.sizes[-1], lambda sweep: 0)
        parts.m.d.comb += [
            ram.w_en.eq(loader.w_en & loader.w_extra),
            ram.w_addr.eq(Cat(~loader.sides, loader.w_place)),
            ram.w_data.eq(loader.w_data),
            ram.r_addr.eq(Cat(loader.sides, row)),
        ]
        return Mux(backward, value, self._stored("targets") - value)

    def _delta(self, error: Value, output: Value) -> Value:
        m = self._parts.m
        if self._geometry.sloped:
            product = self._times("slope", error, self._slope(output))
        else:
            product = delay(m, error, MULTIPLIER_LATENCY).shift_left(formats.DELTA_FRACTION)
        return to_word(m, "delta", product, formats.VALUE_FRACTION, Rounding.HALF_UP)

    def _slope(self, output: Value) -> Value:
        """y(1 − y), (1 + y)(1 − y), (y > 0) or 1, as one product."""
        m, geometry = self._parts.m, self._geometry
        kinds = dict(
            zip((s.scalar_row for s in geometry.program), geometry.activations, strict=False)
        )
        sigmoid, tanh, relu = (
            self._parts.tags.constant(
                geometry.value_offset + 1, kind, lambda s, kind=kind: kinds[s.scalar_row] == kind
            )
            for kind in ("sigmoid", "tanh", "relu")
        )
        y = delay(m, output, name="y")
        flat = Mux(relu & (y <= 0), 0, ONE)
        left = delay(m, Mux(sigmoid | tanh, y + Mux(tanh, ONE, 0), flat), name="left")
        right = delay(m, Mux(sigmoid | tanh, ONE - y, ONE), name="right")
        if geometry.smooth:
            product = self._times("derivative", left, right)
        else:
            product = delay(m, left, MULTIPLIER_LATENCY).shift_left(formats.VALUE_FRACTION)
        return wire(m, product.shift_right(formats.SLOPE_SHIFT), name="slope", shape=_WORD)

    def _times(self, name: str, a: Value, b: Value) -> Value:
        part = self._primitives.multipliers(count=1, a_bits=WORD.bits, b_bits=WORD.bits)
        self._parts.m.submodules[f"times_{name}"] = part
        self._parts.m.d.comb += [part.a[0].eq(a), part.b[0].eq(b)]
        return part.p[0]


def _is_backward(sweep: Sweep) -> bool:
    return sweep.action == Action.BACKWARD


def _is_hidden(sweep: Sweep) -> bool:
    return sweep.action == Action.FORWARD and not sweep.answers
