"""A toy engine whose results show each word that it streams from flash, and the cycle of each.

A sample is a pattern that turns once a cycle, and whose lowest bit is the reader's `run`. The
result is a hash of the words that starts from a loaded key, and a hash of the cycles they came in.
"""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from unittest import mock

import numpy as np
from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring

from neurogate.golden.design import Outcome
from neurogate.golden.formats import Format
from neurogate.plan.flash import FLASH_LATENCY, FLASH_OPEN_CYCLES, FLASH_WORD_CYCLES
from neurogate.plan.layout import Field, Layout, Region
from neurogate.plan.plan import Plan
from neurogate.plan.target import PORTABLE, Resources, Target
from neurogate.rtl.flash import QuadFlashReader
from neurogate.rtl.ports import EngineBase, RowPort

WORD = Format(16, signed=False)
PATTERN_BITS = 13
PATTERNS = np.array([[2**PATTERN_BITS - 1], [1], [0b1001100000101], [0b0111111100000]])


@dataclass(frozen=True, eq=False)
class StreamerPlan(Plan):
    words: int = 40
    seed: int = 0
    key: int = 0x1234
    target: Target = PORTABLE

    engine = "folded"
    resources = Resources()
    streams_from_flash = True
    sample = Layout((Field("pattern", Format(PATTERN_BITS, signed=False)),), PATTERN_BITS)
    result = Layout((Field("words", WORD), Field("cycles", WORD)), 32)
    regions = (Region("key", (Field("value", WORD),), 1),)

    @property
    def hardware(self):
        return [self.words]

    @cached_property
    def latency_cycles(self):
        return FLASH_OPEN_CYCLES + FLASH_WORD_CYCLES * (self.words - 1) + FLASH_LATENCY + 3

    @property
    def cycles_per_sample(self):
        return self.latency_cycles

    def contents(self):
        return {"key": np.array([[self.key]])}

    def flash_words(self):
        return np.random.default_rng(self.seed).integers(0, 2**16, self.words, np.uint16)

    def finish_cycles(self, golden):
        return golden.finished

    def summary(self):
        return {}

    @property
    def model(self):
        return Golden(self)


class Golden:
    """By the reader's contract alone. Cycle 0 is that of `start`."""

    def __init__(self, plan):
        self.plan = plan

    def probes(self, rng, count):
        """A self-test shifts some right by three bits, which must not leave them zero."""
        return rng.integers(8, 2**PATTERN_BITS, (count, 1)), np.zeros(count, np.int64)

    def start(self):
        return self

    def compute(self, codes, flags=None):
        results, lengths = [], []
        for (pattern,) in codes.tolist():
            cycle, words, cycles = FLASH_OPEN_CYCLES, self.plan.key, 0
            for word in self.plan.flash_words().tolist():
                while not pattern >> cycle % PATTERN_BITS & 1:
                    cycle += 1
                words = (3 * words + word) % 2**16
                cycles = (3 * cycles + cycle + FLASH_LATENCY) % 2**16
                cycle += FLASH_WORD_CYCLES
            results.append([words, cycles])
            lengths.append(cycle - FLASH_WORD_CYCLES + FLASH_LATENCY + 3)
        return Outcome(np.array(results), finished=np.cumsum(lengths))


class Engine(EngineBase):
    """`run` goes on after the last word, so most samples start in the middle of a word."""

    reader = QuadFlashReader

    def elaborate(self, platform):
        m, bus = Module(), self.bus
        m.submodules.reader = reader = self.reader()
        wiring.connect(m, reader.pins, wiring.flipped(self.flash))
        (key,) = self.register_rows(m, "key", RowPort(0, bus.w_data, bus.ready & bus.write, None))
        m.d.sync += bus.ready.eq(bus.valid & ~bus.ready)

        pattern, left = Signal(PATTERN_BITS), Signal(range(self.plan.words + 1))
        cycle, words, cycles = Signal(16), Signal(16), Signal(16)
        m.d.sync += [pattern.eq(pattern.rotate_right(1)), cycle.eq(cycle + 1), reader.start.eq(0)]
        m.d.comb += [reader.run.eq(pattern[0]), bus.r_data.eq(key)]
        m.d.comb += self.o.payload.eq(Cat(words, cycles))
        with m.FSM():
            with m.State("take"):
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid):
                    m.d.sync += [pattern.eq(self.i.payload.data), reader.start.eq(1), cycle.eq(0)]
                    m.d.sync += [words.eq(key), cycles.eq(0), left.eq(self.plan.words)]
                    m.next = "stream"
            with m.State("stream"), m.If(reader.valid & ~reader.start):
                m.d.sync += words.eq(words + (words << 1) + reader.word)
                m.d.sync += [cycles.eq(cycles + (cycles << 1) + cycle), left.eq(left - 1)]
                with m.If(left == 1):
                    m.next = "give"
            with m.State("give"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    m.next = "take"
        return m


@contextmanager
def as_engine(engine=Engine):
    """Meanwhile, the toy stands in for the folded engine."""
    with mock.patch("neurogate.rtl.folded.Engine", engine):
        yield
