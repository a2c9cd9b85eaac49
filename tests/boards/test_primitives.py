"""Each chip's multipliers and memories, synthesised and run beside plain arithmetic.

The portable memories go through too. yosys maps them by itself, in ways that are known to work on
silicon, so they hold the cell models to account.
"""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from amaranth.hdl import Cat, Module
from hypothesis import given
from hypothesis import strategies as st

from neurogate.boards.board import BOARDS
from neurogate.boards.chip import Stalls
from neurogate.boards.measure import measure
from neurogate.boards.multipliers import LogicMultipliers
from neurogate.boards.primitives import primitives_for
from neurogate.golden.formats import Format
from neurogate.plan.layout import Field, Layout
from neurogate.plan.memory import RAM_LATENCY, RamShape, banks, ram_cost
from neurogate.rtl.pipeline import delay
from neurogate.rtl.ports import EngineBase
from neurogate.rtl.primitives import Primitives
from neurogate.sim.compiled import CompiledPort
from neurogate.sim.harness import engine_rtlil
from neurogate.sim.netlist import netlist_sources

CYCLES = 1500
WIDE_BLOCKS = [(500, 9, 4), (1000, 9, 2), (2000, 9), (4000, 4), (8000, 2), (16000, 1), (2100, 8, 3)]
RAMS = {
    "icebreaker": [(200, 5, 3), (500, 8), (1000, 4), (2000, 2), (700, 7, 2), (20000, 6, 3, True)],
    "ulx3s-12f": [*WIDE_BLOCKS, (20, 10, 19), (2100, 81), (40, 9, 44)],
    "tangnano9k": WIDE_BLOCKS,
    "tangnano20k": [(500, 36), (1000, 18), (500, 9, 2), (2100, 8)],
}
MULTIPLIERS = [(3, 8, 8), (1, 3, 7), (1, 9, 9), (1, 16, 16), (1, 5, 21), (1, 19, 1), (1, 19, 10)]


class Bench(EngineBase):
    """A beat sets every input of `parts` for a cycle; its result is all their outputs."""

    def __init__(self, parts):
        self.parts = parts
        rams = [part for part in parts if hasattr(part, "w_en")]
        rest = [part for part in parts if part not in rams]
        self.inputs = [x for r in rams for x in (r.r_addr, r.w_addr, r.w_data, r.w_en)]
        self.inputs += [x.as_value() for part in rest for x in (part.a, part.b)]
        self.outputs = [r.r_data for r in rams] + [part.p.as_value() for part in rest]
        sample, result = (
            Layout((Field("bit", Format(1, False), bits),), bits)
            for bits in (len(Cat(self.inputs)), len(Cat(self.outputs)))
        )
        super().__init__(
            SimpleNamespace(
                sample=sample,
                result=result,
                address_bits=1,
                rest_cycles=0,
                streams_from_flash=False,
            )
        )

    def elaborate(self, platform):
        m = Module()
        m.submodules += self.parts
        valid = delay(m, self.i.valid, RAM_LATENCY, reset=True)
        m.d.comb += [self.i.ready.eq(1), self.o.valid.eq(valid)]
        m.d.comb += [Cat(self.inputs).eq(self.i.payload.data), self.o.payload.eq(Cat(self.outputs))]
        return m

    def run(self, board, columns):
        """`columns` has the values of each input; the answer, those of each output."""
        rows = [join(row, map(len, self.inputs)) for row in zip(*columns, strict=True)]
        size = self.plan.sample.beat_bytes
        beats = np.frombuffer(b"".join(row.to_bytes(size, "little") for row in rows), np.uint8)
        port = CompiledPort(self.plan, netlist_sources(engine_rtlil(self), board), "")
        flags = np.zeros(len(rows), np.uint8)
        results, _ = port.stream(beats.reshape(-1, 1, size), flags, Stalls(), 10)
        port.close()
        rows, answer = [int.from_bytes(row.tobytes(), "little") for row in results], []
        for bits in map(len, self.outputs):
            answer.append([row % 2**bits for row in rows])
            rows = [row >> bits for row in rows]
        return answer


def join(values, widths):
    total = 0
    for value, bits in reversed(list(zip(values, widths, strict=False))):
        total = total << bits | value % 2**bits
    return total


def ram_traffic(rng, shape, init):
    """The four inputs, and what is read; None where that is undefined."""
    lanes = [[row >> n * shape.lane_bits for n in range(shape.lanes)] for row in init]
    lanes = lanes or [[None] * shape.lanes for _ in range(shape.depth)]
    busy = [0, shape.depth - 1, *(rng.randrange(shape.depth) for _ in range(30))]
    cycles = []
    for _ in range(CYCLES):
        read = rng.choice(busy) if rng.random() < 0.6 else rng.randrange(shape.depth)
        write, data = rng.choice(busy), rng.getrandbits(shape.lane_bits)
        enables = rng.getrandbits(shape.lanes) * (rng.random() < 0.4)
        unknown = None in lanes[read] or (enables and (shape.bulk or read == write))
        row = None if unknown else join(lanes[read], [shape.lane_bits] * shape.lanes)
        cycles.append((read, write, data, enables, row))
        for lane in range(shape.lanes):
            if enables >> lane & 1:
                lanes[write][lane] = data
    return list(zip(*cycles, strict=True))


def multiplier_traffic(rng, count, a_bits, b_bits):
    def operands(bits):
        low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
        return [rng.choice([low, high, -1, *[rng.randint(low, high)] * 3]) for _ in range(count)]

    cycles = []
    for _ in range(CYCLES):
        a, b = operands(a_bits), operands(b_bits)
        p = join([x * y for x, y in zip(a, b, strict=True)], [a_bits + b_bits] * count)
        cycles.append((join(a, [a_bits] * count), join(b, [b_bits] * count), p))
    return list(zip(*cycles, strict=True))


@pytest.mark.parametrize("name", RAMS)
def test_primitives_match_arithmetic_after_synthesis(name, monkeypatch):
    monkeypatch.setattr("neurogate.boards.memories._BLOCKS_IN_REACH", 10)
    board, rng, parts, traffic = BOARDS[name], random.Random(0), [], []
    primitives = primitives_for(board.target)
    shapes = [RamShape(*sizes) for sizes in RAMS[name]]
    rams = [(primitives, shape) for shape in shapes] + [(Primitives(), s) for s in shapes[:4]]
    for maker, shape in rams:
        init = [] if shape.bulk else [rng.getrandbits(shape.width) for _ in range(shape.depth)]
        parts.append(maker.ram(shape, init))
        traffic.append(ram_traffic(rng, shape, init))
    for count, a_bits, b_bits in MULTIPLIERS:
        parts.append(primitives.multipliers(count=count, a_bits=a_bits, b_bits=b_bits))
        traffic.append(multiplier_traffic(rng, count, a_bits, b_bits))

    outputs = Bench(parts).run(board, [column for each in traffic for column in each[:-1]])
    for index, (got, (*_, expected)) in enumerate(zip(outputs, traffic, strict=True)):
        pairs = [pair for pair in zip(got, expected, strict=True) if pair[1] is not None]
        assert len(pairs) > CYCLES // 5
        assert [pair for pair in pairs if pair[0] != pair[1]] == [], f"part {index}"


def test_the_models_spoil_a_read_that_meets_a_write():
    board = BOARDS["ulx3s-12f"]
    ram = primitives_for(board.target).ram(RamShape(600, 8), [5])
    [read] = Bench([ram]).run(board, [[0, 0, 0], [0, 0, 0], [9, 9, 9], [0, 1, 0]])
    assert (read[0], read[2]) == (5, 9)
    assert read[1] not in (5, 9)


def test_a_multiplier_in_logic_costs_what_the_plan_expects():
    board = BOARDS["hx8k-evn"]
    used = measure(LogicMultipliers(count=4, a_bits=8, b_bits=8), board).resources
    port_registers = 4 * 32
    expected = board.target.multipliers(4, 8, 8).lut
    assert used.lut - port_registers == pytest.approx(expected, rel=0.1)


@given(st.sampled_from(list(BOARDS)), st.integers(1, 9000), st.integers(1, 40), st.integers(1, 9))
def test_banks_cover_every_row_once(name, depth, lane_bits, lanes):
    shape, target, row = RamShape(depth, lane_bits, lanes), BOARDS[name].target, 0
    for bank in banks(shape, target):
        assert bank.start == row < depth and row % bank.block.depth == 0
        assert bank.count * bank.block.width >= shape.width
        row += bank.block.depth
    assert row >= depth


def test_only_shallow_wide_memories_of_an_ecp5_go_into_luts():
    wide = RamShape(16, 8, 64)
    assert ram_cost(wide, BOARDS["ulx3s-12f"].target).bram == 0
    assert ram_cost(wide, BOARDS["tangnano9k"].target).bram == 16
    assert ram_cost(RamShape(16, 8, 16), BOARDS["ulx3s-12f"].target).bram == 4
