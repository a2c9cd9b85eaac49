import numpy as np
import pytest
from amaranth.hdl import Module, Signal
from amaranth.sim import Simulator

from neurogate.golden.noise import noise
from neurogate.rtl.noise import NOISE_LATENCY, noise_word


@pytest.mark.parametrize("pipelined", [True, False])
def test_hardware_matches_its_twin(pipelined):
    places = [0, 1, 2**32 - 1, *np.random.default_rng(0).integers(2**32, size=20).tolist()]
    m, place, got = Module(), Signal(32), []
    word = noise_word(m, 0xDEADBEEF, 0x12345678, place, pipelined=pipelined)
    m.d.sync += Signal().eq(1)
    latency = NOISE_LATENCY * pipelined

    async def bench(ctx):
        for value in places + [0] * latency:
            ctx.set(place, value)
            got.append(ctx.get(word))
            await ctx.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert got[latency:] == noise(0xDEADBEEF, 0x12345678, places).tolist()


@pytest.mark.parametrize("argument", range(3))
def test_any_input_bit_flips_each_output_bit_half_the_time(argument):
    plain = [0, 0, np.arange(10000)]
    words = noise(*plain)
    for bit in range(32):
        changed = list(plain)
        changed[argument] = changed[argument] ^ (1 << bit)
        flipped = np.unpackbits((words ^ noise(*changed)).view(np.uint8)).reshape(-1, 32)
        assert np.abs(flipped.mean(axis=0) - 0.5).max() < 0.04
