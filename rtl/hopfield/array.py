"""The weights, and the update units that add them to the fields a row at a time."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from neurogate.plan.hopfield.shape import UNIT_LATENCY, Shape
from neurogate.plan.layout import index_bits
from neurogate.plan.memory import RAM_LATENCY
from neurogate.rtl.hopfield.tokens import select
from neurogate.rtl.hopfield.unit import STEP, HopfieldUnit
from neurogate.rtl.pipeline import delay, local_copy, wire
from neurogate.rtl.primitives import Primitives

_UNITS_PER_CONTROL = 24
"""About this many units share a copy of the control signals."""


def command_layout(shape: Shape) -> data.StructLayout:
    """Add `row`, times the step, to every field. `neuron` is low for a row of thresholds."""
    return data.StructLayout({"step": STEP, "row": index_bits(shape.rows), "neuron": 1})


def access_layout(shape: Shape) -> data.StructLayout:
    """While `active`, read or write one window of one row, and give no command."""
    fields = {"active": 1, "window": shape.window_bits, "row": index_bits(shape.rows), "write": 1}
    return data.StructLayout(fields | {"data": shape.weight_ram.width})


class HopfieldArray(wiring.Component):
    """Takes a `command` every `shape.row_cycles`, and shows the `fields` of one `window`.

    Fields follow the window by `shape.look_cycles`; it must hold for `shape.settle_cycles` after a
    command. Meanwhile `met` repeats the command in a cycle when `fields` are those that it met.
    `weights` follow `access` by `shape.port_cycles`.
    """

    command: data.View
    window: Signal
    fields: data.View
    met: data.View
    access: data.View
    weights: Signal

    def __init__(self, *, shape: Shape, primitives: Primitives, init: Sequence[int] = ()) -> None:
        self._shape, self._primitives, self._init = shape, primitives, init
        super().__init__(
            {
                "command": In(command_layout(shape)),
                "window": In(shape.window_bits),
                "fields": Out(data.ArrayLayout(signed(shape.field_bits), shape.window)),
                "met": Out(command_layout(shape)),
                "access": In(access_layout(shape)),
                "weights": Out(shape.weight_ram.width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape = self._shape
        command, fold = self._unfold(m) if shape.folded else (self.command, Cat())
        rows = self._weight_rams(m, Cat(fold, command.row))

        # The step and the choice of bank reach each group of units through a register of its own.
        step = delay(m, command.step, RAM_LATENCY - 1, name="step", reset=True)
        bank = delay(m, self.window[: shape.bank_bits], RAM_LATENCY * shape.folded, name="bank")
        units: list[list[HopfieldUnit]] = [[] for _ in rows]
        controls = []
        for lane in range(shape.window):
            if lane % max(1, _UNITS_PER_CONTROL // shape.banks) == 0:
                own = local_copy(m, step, name="own_step"), local_copy(m, bank, name="own_bank")
                controls.append(own)
            for index, row in enumerate(rows):
                m.submodules[f"unit{index}_{lane}"] = unit = HopfieldUnit(
                    weight_bits=shape.weight_bits, field_bits=shape.field_bits, shared=shape.folded
                )
                weight = row.word_select(lane, shape.weight_bits)
                m.d.comb += [unit.weight.eq(weight), unit.step.eq(controls[-1][0])]
                units[index].append(unit)
            column = [bank[lane].previous if shape.folded else bank[lane].field for bank in units]
            m.d.comb += self.fields[lane].eq(self._from_bank(m, controls[-1][1], column))

        meets = command.neuron & (fold == self.window[shape.bank_bits :])
        wait = RAM_LATENCY + 1 + shape.bank_stages
        m.d.comb += self.met.eq(delay(m, command, wait, name="met"))
        m.d.comb += self.met.step.add.eq(
            delay(m, command.step.add & meets, wait, name="meets", reset=True)
        )
        if shape.folded:
            self._field_rams(m, units, command.step.add | command.step.clear, fold)
        return m

    def _from_bank(self, m: Module, bank: Value, choices: list[Signal]) -> Value:
        return select(m, bank, choices, name="chosen") if self._shape.bank_stages else choices[0]

    def _unfold(self, m: Module) -> tuple[Any, Value]:
        """Repeat a command, from the next cycle on, for each fold."""
        held = Signal.like(self.command, name="held")
        fold = Signal(self._shape.window_bits - self._shape.bank_bits)
        m.d.sync += fold.eq(fold + 1)
        with m.If(self.command.step.add | self.command.step.clear):
            m.d.sync += [held.eq(self.command), fold.eq(0)]
        with m.Elif(fold == self._shape.folds - 1):
            m.d.sync += [held.step.add.eq(0), held.step.clear.eq(0)]
        return held, fold

    def _weight_rams(self, m: Module, address: Value) -> list[Signal]:
        shape = self._shape
        access = delay(m, self.access, name="access")
        write = delay(m, self.access.write, name="write", reset=True)
        bank = access.window[: shape.bank_bits]
        accessed = Cat(access.window[shape.bank_bits :], access.row)
        address = wire(m, Mux(access.active, accessed, address), name="address")
        rows = []
        for index in range(shape.banks):
            init = self._init[index :: 1 << shape.bank_bits]
            m.submodules[f"weights{index}"] = ram = self._primitives.ram(shape.weight_ram, init)
            m.d.comb += [
                ram.r_addr.eq(address),
                ram.w_addr.eq(accessed),
                ram.w_data.eq(access.data),
                ram.w_en.eq(write & (bank == index)),
            ]
            rows.append(ram.r_data)
        exists = delay(m, bank < shape.banks, name="exists")
        chosen = self._from_bank(m, delay(m, bank, name="read_bank"), rows)
        m.d.comb += self.weights.eq(Mux(exists, chosen, 0))
        return rows

    def _field_rams(
        self, m: Module, units: list[list[HopfieldUnit]], busy: Value, fold: Value
    ) -> None:
        shape = self._shape
        address = delay(m, Mux(busy, fold, self.window[shape.bank_bits :]), name="fold")
        written = delay(m, address, RAM_LATENCY + 1, name="written")
        write = delay(m, busy, RAM_LATENCY + UNIT_LATENCY, name="busy", reset=True)
        for index, bank in enumerate(units):
            m.submodules[f"fields{index}"] = ram = self._primitives.ram(shape.field_ram)
            m.d.comb += [
                ram.r_addr.eq(address),
                ram.w_addr.eq(written),
                ram.w_data.eq(Cat(unit.field for unit in bank)),
                ram.w_en.eq(write),
                Cat(unit.previous for unit in bank).eq(ram.r_data),
            ]
