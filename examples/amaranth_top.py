"""A design inside your own Amaranth top: a lamp that lights when two switches differ."""

import numpy as np
from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

import neurogate
from neurogate.rtl.ports import struct_of


class Lamp(wiring.Component):
    switches: In(2)
    lit: Out(1)

    def __init__(self, design: neurogate.Design) -> None:
        # The unrolled engine takes a whole sample in one beat, and gives a whole result.
        self.network = design.component(engine="unrolled")
        (self.off, self.on), _ = design.model.encode(np.array([[0, 0], [1, 1]]))
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.network = network = self.network
        plan = network.plan
        sample = Signal(data.ArrayLayout(plan.sample.fields[0].format.bits, 2))
        for k in range(2):
            m.d.comb += sample[k].eq(Mux(self.switches[k], int(self.on[k]), int(self.off[k])))
        m.d.comb += [network.i.payload.data.eq(sample), network.i.valid.eq(1)]

        result = struct_of(plan.result.fields)(network.o.payload[: plan.result.bits])
        m.d.comb += network.o.ready.eq(1)
        with m.If(network.o.valid):
            m.d.sync += self.lit.eq(result.winner)
        return m


def main() -> list[int]:
    switches = np.tile([[0, 0], [1, 0], [0, 1], [1, 1]], (50, 1))
    labels = np.where(switches[:, 0] == switches[:, 1], "dark", "lit")
    lamp, seen = Lamp(neurogate.train((switches, labels), hidden=(8,))), []

    async def bench(ctx) -> None:  # noqa: ANN001
        for setting in range(4):
            ctx.set(lamp.switches, setting)
            await ctx.tick().repeat(lamp.network.plan.latency_cycles + 1)
            seen.append(ctx.get(lamp.lit))
            print(f"switches {setting:02b}: lamp {'lit' if seen[-1] else 'dark'}")

    simulator = Simulator(lamp)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return seen


if __name__ == "__main__":
    main()
