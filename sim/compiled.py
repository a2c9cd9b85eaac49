"""Compiled simulation, with the clock loop inside C++."""

import ctypes
import math
from collections.abc import Mapping
from ctypes import c_bool, c_char_p, c_uint64, c_void_p
from enum import IntEnum
from pathlib import Path

import numpy as np

from neurogate.boards.chip import Stalls
from neurogate.common import progress
from neurogate.golden.formats import Codes
from neurogate.plan.flash import FLASH_OFFSET, flash_bytes
from neurogate.plan.layout import Bytes, Words
from neurogate.plan.plan import Plan
from neurogate.rtl import deferred_rams
from neurogate.rtl.ports import make_engine
from neurogate.sim import harness
from neurogate.sim.compiler import compile_simulator
from neurogate.sim.flash_chip import FlashChip, flash_sources

_BUDGET_CYCLES = 50_000


class _Status(IntEnum):
    DONE, RUNNING, SILENT, CHANGED_WHILE_STALLED = range(4)


class _Run(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("beats", "flags")),
        *((name, c_void_p) for name in ("results", "finished")),
        *((name, c_uint64) for name in ("samples", "sample_beats", "result_beats")),
        *((name, c_uint64) for name in ("source_stall", "sink_stall", "random")),
        *((name, c_uint64) for name in ("patience", "rest")),
        *((name, c_uint64) for name in ("sent", "received", "cycle", "quiet")),
        *((name, c_uint64) for name in ("offered", "refused")),
    )


class CompiledPort:
    """A `Port` on the module `top` of `harness.engine_rtlil`, as `script` leaves it."""

    def __init__(
        self,
        plan: Plan,
        sources: Mapping[str, str],
        script: str,
        vcd: Path | None = None,
        cycles: float = math.inf,
    ) -> None:
        driver = Path(__file__).with_name("engine_driver.cc")
        if plan.streams_from_flash:
            sources = {**sources, **flash_sources()}
        self._library = library = compile_simulator(
            sources, script, driver, waveform=bool(vcd), cycles=cycles
        )
        library.engine_open.argtypes, library.engine_open.restype = [c_char_p], c_void_p
        library.engine_close.argtypes = library.engine_reset.argtypes = [c_void_p]
        library.engine_idle.argtypes = [c_void_p, c_uint64]
        library.engine_stream.argtypes = [c_void_p, ctypes.POINTER(_Run), c_uint64]
        library.engine_access.argtypes = [c_void_p, c_bool, c_uint64, c_void_p, c_uint64, c_uint64]
        self._handle = library.engine_open(bytes(vcd) if vcd else None)
        self._flash = FlashChip(library, self._handle) if plan.streams_from_flash else None
        self._plan: Plan | None = None
        self.follow(plan)

    def follow(self, plan: Plan) -> None:
        if plan is self._plan:
            return
        self._plan, self._rest_cycles = plan, plan.rest_cycles
        self._result_shape = plan.result.beats, plan.result.beat_bytes
        if self._flash:
            self._flash.fill(FLASH_OFFSET, flash_bytes(plan.flash_words()))

    @property
    def _sim(self) -> int:
        if self._handle is None:
            raise ValueError("this simulation is closed")
        return self._handle

    def stream(
        self, beats: Bytes, flags: Bytes, stalls: Stalls, patience: int
    ) -> tuple[Bytes, Codes]:
        run, results, finished = self._prepare(beats, flags, stalls, patience)
        status = self._library.engine_stream(self._sim, run, _BUDGET_CYCLES)
        if status:
            self._finish(run, status)
        if self._flash:
            self._flash.check()
        packed = np.ndarray((len(beats), *self._result_shape), np.uint8, memoryview(results))
        return packed, np.frombuffer(memoryview(finished), np.int64)

    def interrupt(self, beats: Bytes, flags: Bytes, stalls: Stalls, cycles: int) -> None:
        run, _results, _finished = self._prepare(beats, flags, stalls, cycles)
        self._library.engine_stream(self._sim, run, cycles)
        self._library.engine_reset(self._sim)

    def _prepare(
        self, beats: Bytes, flags: Bytes, stalls: Stalls, patience: int
    ) -> tuple[_Run, ctypes.Array, ctypes.Array]:
        """The run, and the buffers for its results and their cycles, which must outlive it."""
        samples, (result_beats, beat_bytes) = len(beats), self._result_shape
        # ctypes takes bytes and its own buffers far sooner than numpy's, which single steps feel.
        results = (ctypes.c_char * (samples * result_beats * beat_bytes))()
        finished = (ctypes.c_char * (samples * 8))()
        run = _Run(
            beats.tobytes(), flags.tobytes(), ctypes.addressof(results), ctypes.addressof(finished),
            samples, beats.shape[1], result_beats,
            int(stalls.source * 2**32), int(stalls.sink * 2**32), stalls.seed,
            patience, self._rest_cycles,
        )  # fmt: skip
        return run, results, finished

    def _finish(self, run: _Run, status: int) -> None:
        shown = 0
        with progress.task("Simulating", run.samples * run.result_beats) as advance:
            while status == _Status.RUNNING:
                status = self._library.engine_stream(self._sim, run, _BUDGET_CYCLES)
                advance(run.received - shown)
                shown = run.received
        if status == _Status.SILENT:
            raise harness.fell_silent(run.received // run.result_beats, run.cycle)
        if status == _Status.CHANGED_WHILE_STALLED:
            raise harness.changed_while_stalled(run.received // run.result_beats, run.cycle)

    def _access(self, write: bool, address: int, words: Words) -> Words:
        if self._library.engine_access(
            self._sim, write, address, words.ctypes.data, len(words), harness.BUS_PATIENCE
        ):
            raise harness.bus_silent()
        self._library.engine_idle(self._sim, harness.SETTLE_CYCLES)
        return words

    def write(self, address: int, words: Words) -> None:
        self._access(True, address, np.ascontiguousarray(words, np.uint16))

    def read(self, address: int, count: int) -> Words:
        return self._access(False, address, np.zeros(count, np.uint16))

    def close(self) -> None:
        if self._handle is not None:
            self._library.engine_close(self._handle)
            self._handle = None


def compiled_port(plan: Plan, vcd: Path | None = None, samples: float = math.inf) -> CompiledPort:
    """The engine with empty memories, so that one cached simulator serves all weights."""
    source = harness.engine_rtlil(
        make_engine(plan, primitives=deferred_rams.DeferredPrimitives(), preload=())
    )
    script = f"read_rtlil top.il\n{deferred_rams.AS_MEMORIES}\n"
    script += "hierarchy -top top\nproc -norom -noopt\nflatten\nopt_clean"
    cycles = plan.load_cycles + samples * plan.cycles_per_sample
    return CompiledPort(plan, {"top.il": source}, script, vcd, cycles)
