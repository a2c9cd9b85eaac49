"""A cocotb test: cocotbext-axi's source and sink, with random stalls, on an export's ports."""

import os
import random

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def frames_match_the_golden_model(dut):
    vectors, rng = np.load(os.environ["VECTORS"]), random.Random(0)
    dut.rst.value = 1
    Clock(dut.clk, 10, "ns").start(start_high=False)
    await ClockCycles(dut.clk, 1)
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, dut.rst)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, dut.rst)
    for end in (source, sink):
        end.set_pause_generator(iter(lambda: rng.random() < 0.4, None))
    await ClockCycles(dut.clk, 1)
    dut.rst.value = 0
    for sample in vectors["samples"]:
        await source.send(sample.tobytes())
    for result in vectors["results"]:
        assert bytes((await sink.recv()).tdata) == result.tobytes()
