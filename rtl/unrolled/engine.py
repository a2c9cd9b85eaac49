"""The streams around the unrolled datapath."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from neurogate.golden.design import Flag
from neurogate.plan.unrolled import UnrolledPlan
from neurogate.rtl.pipeline import wire
from neurogate.rtl.ports import EngineBase
from neurogate.rtl.unrolled.datapath import Datapath
from neurogate.rtl.unrolled.logic import fitted


class Engine(EngineBase):
    """A sample every `plan.cycles_per_sample` cycles, in one beat; likewise its result.

    `i.payload` feeds the first stage's logic unregistered. In a pipelined plan no path leads from
    an input port to an output port; in one of a single stage, `o.ready` feeds `i.ready`.
    """

    plan: UnrolledPlan

    def elaborate(self, platform: object) -> Module:
        m, schedule = Module(), self.plan.schedule
        advance = Signal(init=1)
        occupied = Signal(schedule.depth)
        valid = [wire(m, self.i.valid & self._pace(m, advance, occupied), name="entering")]
        valid.extend(occupied[stage] for stage in range(schedule.depth))
        with m.If(advance):
            m.d.sync += occupied.eq(Cat(valid[:-1]))

        payload: Any = self.i.payload
        datapath = Datapath(
            m,
            schedule,
            codes=payload.data,
            reset=(payload.flags & int(Flag.RESET)).any(),
            advance=advance,
            valid=valid,
        )
        widths = [f.format.bits for f in self.plan.result.fields for _ in range(f.count)]
        result = wire(m, Cat(*map(fitted, datapath.results, widths)), name="result")

        if self.plan.skid:
            self._skid(m, result, valid[-1], advance)
        else:
            m.d.comb += [self.o.payload.eq(result), self.o.valid.eq(valid[-1])]
            m.d.comb += advance.eq(self.o.ready | ~self.o.valid)
        return m

    def _pace(self, m: Module, advance: Signal, occupied: Signal) -> Value:
        """Whether a sample may enter: the last one is far enough ahead to have left its states."""
        interval = self.plan.schedule.interval
        spaced = Const(1) if interval == 1 else Signal(init=1, name="spaced")
        if interval > 1:
            with m.If(advance):
                m.d.sync += spaced.eq(Mux(spaced, ~self.i.valid, occupied[interval - 2]))
        m.d.comb += self.i.ready.eq(advance & spaced)
        return spaced

    def _skid(self, m: Module, result: Value, valid: Value, advance: Signal) -> None:
        """Stall a cycle late, from a register; a spare register catches the refused result."""
        spare, held = Signal(len(result), reset_less=True), Signal()
        with m.If(advance):
            m.d.sync += spare.eq(result)
        refused = self.o.valid & ~self.o.ready
        m.d.sync += [held.eq(refused), advance.eq(~refused)]
        m.d.comb += [self.o.valid.eq(held | valid), self.o.payload.eq(Mux(held, spare, result))]
