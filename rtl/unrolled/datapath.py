"""A schedule of operations as pipelined logic."""

from itertools import pairwise
from typing import Any

from amaranth.hdl import Const, Module, Mux, Signal, Value
from amaranth.lib import memory

from neurogate.plan.unrolled import ops
from neurogate.plan.unrolled.estimate import LONGEST_REGISTER_LINE
from neurogate.plan.unrolled.schedule import Schedule
from neurogate.rtl.pipeline import delay, wire
from neurogate.rtl.ports import shape_of
from neurogate.rtl.unrolled.logic import fitted, logic


class Datapath:
    """Adds the logic to `m`. All stages move when `advance`; `valid[k]` marks a sample in stage k.

    Only states are reset: every other register is written before its value counts.
    """

    def __init__(
        self,
        m: Module,
        schedule: Schedule,
        *,
        codes: Value,
        reset: Value,
        advance: Value,
        valid: list[Any],
    ) -> None:
        self._m, self._schedule, self._advance, self._valid = m, schedule, advance, valid
        self._copies: dict[ops.Op, list[Any]] = {}
        for index, op in enumerate(schedule.stage):
            name = f"{type(op).__name__.lower()}{index}"
            value = self._build(op, name, codes, reset)
            self._copies[op] = [value] + [
                Signal(shape_of(op.format), name=f"{name}_q{wait + 1}", reset_less=True)
                for wait in range(schedule.waits.get(op, 0))
            ]
        # Under an `If`, each of these thousands of registers would be a process for yosys to undo.
        for copies in self._copies.values():
            m.d.sync += [q.eq(Mux(advance, d, q)) for d, q in pairwise(copies)]
        for state in schedule.states:
            stage = schedule.write_stage(state)
            self._write(state, self._at(state.next, stage), advance & valid[stage])
        self.results = [self._at(op, schedule.depth) for op in schedule.results]

    def _at(self, op: ops.Op, stage: int) -> Any:
        constant = isinstance(op, ops.Constant)
        return self._copies[op][0 if constant else stage - self._schedule.stage[op]]

    def _build(self, op: ops.Op, name: str, codes: Value, reset: Value) -> Any:
        shape, stages = shape_of(op.format), self._schedule.stage
        match op:
            case ops.Constant():
                return Const(op.low, shape)
            case ops.State():
                return Signal(shape, name=name, init=op.initial, reset_less=op.depth > 1)
            case ops.Input():
                value = codes.word_select(op.index, op.bits)
            case ops.ResetFlag():
                value = reset
            case ops.Elapsed():
                value = self._elapsed(op, name)
            case _:
                operands = [self._at(operand, stages[op]) for operand in op.operands]
                chained = any(x.level and stages[x] == stages[op] for x in op.operands)
                value = logic(self._m, op, operands, name, chained=chained)
        if op in self._schedule.read_at_once:
            return wire(self._m, value, name=name, shape=shape)
        return fitted(value, shape.width)

    def _elapsed(self, op: ops.Elapsed, name: str) -> Value:
        """Counts down past zero, so that the sign says when the steps have gone by."""
        stage = self._schedule.stage[op]
        reset = self._at(op.operands[0], stage)
        left = Signal(range(-1, op.steps), name=f"{name}_left", init=op.steps - 1)
        with self._m.If(self._advance & self._valid[stage]):
            self._m.d.sync += left.eq(Mux(reset, op.steps - 2, Mux(left[-1], left, left - 1)))
        return left[-1] & ~reset

    def _write(self, state: ops.State, value: Value, enable: Value) -> None:
        m, register = self._m, self._copies[state][0]
        value = wire(m, value, name=f"{register.name}_next", shape=register.shape())
        if state.depth > LONGEST_REGISTER_LINE:
            value = self._ring(value, state.depth - 1, enable, f"{register.name}_ring")
        with m.If(enable):
            if state.depth <= LONGEST_REGISTER_LINE:
                value = delay(m, value, state.depth - 1, name=f"{register.name}_line")
            m.d.sync += register.eq(value)

    def _ring(self, value: Value, depth: int, enable: Value, name: str) -> Value:
        """`value` as it was `depth` steps ago. A row is read in the step before it is rewritten."""
        m = self._m
        m.submodules[name] = rows = memory.Memory(shape=value.shape(), depth=depth, init=[])
        write, read = rows.write_port(), rows.read_port()
        oldest = Signal(range(depth), name=f"{name}_oldest", init=1)
        newest = Signal(range(depth), name=f"{name}_newest")
        m.d.comb += [write.addr.eq(newest), write.data.eq(value), write.en.eq(enable)]
        m.d.comb += [read.addr.eq(oldest), read.en.eq(enable)]
        with m.If(enable):
            m.d.sync += [newest.eq(oldest), oldest.eq(Mux(oldest == depth - 1, 0, oldest + 1))]
        return read.data
