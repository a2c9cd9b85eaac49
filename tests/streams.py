"""Drive a stream component as a plain function."""

import random

from amaranth.hdl import ClockDomain, Module
from amaranth.sim import Simulator


def run_stream(dut, words, *, stall=0.0, results=None, settings=()):
    """The output words. With no stalls it allows no cycle beyond the stated latency and rate."""
    rng, got, results = random.Random(0), [], results or len(words)

    async def bench(ctx):
        for signal, value in settings:
            ctx.set(signal, value)
        sent, offered = 0, False
        for cycle in range((len(words) + dut.latency) * (20 if stall else 1)):
            offered = offered or (sent < len(words) and rng.random() >= stall)
            ready = rng.random() >= stall
            ctx.set(dut.i.valid, offered)
            ctx.set(dut.i.payload, words[min(sent, len(words) - 1)])
            if not dut.o.signature.always_ready:
                ctx.set(dut.o.ready, ready)
            *_, taken, valid, word = await ctx.tick().sample(
                dut.i.ready, dut.o.valid, dut.o.payload
            )
            if offered and taken:
                sent, offered = sent + 1, False
            if valid and ready:
                assert cycle >= dut.latency
                got.append(word)
            if len(got) == results:
                return

    m = Module()
    m.domains.sync = ClockDomain()
    m.submodules.dut = dut
    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return got
