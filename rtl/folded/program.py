"""Where instructions come from: constants in logic, or a memory."""

from collections.abc import Callable
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from neurogate.plan.folded.geometry import Geometry
from neurogate.plan.folded.instructions import INSTRUCTION_KINDS, LOADABLE, TAP_KINDS
from neurogate.plan.folded.sizes import instruction_columns
from neurogate.plan.layout import WORD_BITS, index_bits
from neurogate.plan.memory import RAM_LATENCY
from neurogate.rtl.folded.tags import Stage, is_zero
from neurogate.rtl.pipeline import delay, pick
from neurogate.rtl.ports import struct_of


class WiredProgram:
    """Each stage decodes its own tag's index, so several instructions can be under way at once."""

    def __init__(self, geometry: Geometry, limits: Callable[[Value], Value]) -> None:
        self._geometry, self._limits = geometry, limits
        self._columns = instruction_columns(geometry.program, geometry.datapath, geometry.grain, 1)
        self.index = Signal(range(len(geometry.program)))
        self.turn = self.again = Const(0, 1)

    def field(self, stage: Stage, name: str) -> Value:
        if name in LOADABLE:
            # These come inverted, as a narrowing wants its limits.
            row = stage.once("limits", lambda: self._limits((stage - 2)["limits_row"]))
            return ~data.View(struct_of(self._geometry.fields["layers"]), row)[name]
        if name in INSTRUCTION_KINDS:
            return _choice(stage, name, self._columns[name].tolist())
        return self.fact(stage, name, lambda each: getattr(each, name))

    def fact(self, stage: Stage, name: str, of: Callable[[Any], Any]) -> Value:
        """`of` the instruction at `stage`, and of the next for two cycles before its first tap."""
        return _choice(stage, name, [int(of(each)) for each in self._geometry.program])

    def step(
        self, m: Module, *, starting: Value, fetch: Value, done: Value, ends_pass: Value
    ) -> Value:
        """Returns the pulse before an instruction's first tap."""
        with m.If(done):
            m.d.sync += self.index.eq(Mux(ends_pass, 0, self.index + 1))
        return delay(m, starting | fetch, name="fetched", reset=True)


def _choice(stage: Stage, name: str, values: list[int]) -> Value:
    shape = (Const(min(values)) | Const(max(values))).shape()
    if len(set(values)) == 1:
        return Const(values[0], shape)
    register = Signal(shape, init=values[0], name=name)
    index = (stage.earlier or stage).tag.index
    stage.m.d.sync += register.eq(pick(index, [Const(value, shape) for value in values]))
    return register


class StoredProgram:
    """One instruction at a time is shifted into a register, where all stages read it.

    `word` follows `address` by `RAM_LATENCY`. Between passes it is the first: the header.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._words = Signal(
            WORD_BITS * geometry.instruction_words, reset_less=True, name="instruction"
        )
        layout = struct_of(tuple(geometry.instruction_fields.values()))
        self._instruction = data.View(layout, self._words[: layout.size])
        self.address, self.word = Signal(range(geometry.sizes.program_rows)), Signal(WORD_BITS)
        self.index = Const(0, 0)
        self.turn, self.again = Signal(len(self._field("turns"))), Signal()

    def _field(self, name: str) -> Any:
        return self._instruction[name] if name in self._geometry.instruction_fields else Const(0, 1)

    def field(self, stage: Stage, name: str) -> Value:
        return ~self._field("answers") if name == "stores" else self._field(name)

    def step(
        self, m: Module, *, starting: Value, fetch: Value, done: Value, ends_pass: Value
    ) -> Value:
        words = self._geometry.instruction_words
        left = Signal(signed(index_bits(words) + 1), init=-1)
        reading = ~left[-1]
        m.d.sync += left.eq(Mux(starting | fetch, words - 1, left - reading))
        with m.If(done & (ends_pass | self.again)):
            m.d.sync += self.address.eq(Mux(self.again, self._field("repeat_from"), 0))
        with m.Elif(reading | starting):
            m.d.sync += self.address.eq(self.address + 1)
        arriving = delay(m, reading, RAM_LATENCY, name="arriving", reset=True)
        with m.If(arriving):
            m.d.sync += self._words.eq(Cat(self._words[WORD_BITS:], self.word))
        if not is_zero(turns := self._field("turns")):
            m.d.sync += self.again.eq(turns.any() & (self.turn != turns))
            with m.If(done & turns.any()):
                m.d.sync += self.turn.eq(Mux(self.again, self.turn + 1, 0))
        return delay(m, arriving, name="arrived", reset=True) & ~arriving


def tap_fields(geometry: Geometry, row: Value) -> dict[str, Value]:
    view = data.View(layout := struct_of(geometry.fields["taps"]), row[: layout.size])
    return {name: view[name] if name in geometry.tap_fields else Const(0, 1) for name in TAP_KINDS}
