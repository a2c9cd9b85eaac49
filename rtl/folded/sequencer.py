"""Steps through the sweeps of a pass, a chunk at a time."""

from collections.abc import Callable, Sequence
from typing import Any

from amaranth.hdl import Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurogate.plan.folded.geometry import Sweep
from neurogate.rtl.pipeline import delay, pick


def sweep_constant(
    m: Module, index: Value, program: Sequence[Sweep], fact: Callable[[Sweep], int], name: str
) -> Any:
    """A register that holds `fact` of the sweep that `index` named a cycle ago."""
    values = [int(fact(sweep)) for sweep in program]
    shape = (Const(min(values)) | Const(max(values))).shape()
    register = Signal(shape, init=values[0], name=name)
    m.d.sync += register.eq(pick(index, [Const(value, shape) for value in values]))
    return register


class Sequencer(wiring.Component):
    """While `issuing`, the outputs name one chunk of sweep `sweep`.

    A pass starts when `ready` is seen: `starting` follows in one cycle, the first chunk in two.
    It ends after the sweep that answers unless `go_on` is up. `sweep` changes as soon as a sweep
    ends, so it is settled at least `MIN_GAP` cycles before the next one's first chunk.
    """

    ready: Signal
    go_on: Signal
    starting: Signal
    idle: Signal
    sweep: Signal
    running: Signal
    issuing: Signal
    last_chunk: Signal
    last_row: Signal
    weight_row: Signal
    vector_row: Signal

    def __init__(self, *, program: Sequence[Sweep], weight_rows: int, vector_rows: int) -> None:
        self._program = program
        flags = ("starting", "idle", "running", "issuing", "last_chunk", "last_row")
        super().__init__(
            {
                "ready": In(1),
                "go_on": In(1),
                "sweep": Out(range(len(program))),
                "weight_row": Out(range(weight_rows)),
                "vector_row": Out(range(vector_rows)),
                **{name: Out(1) for name in flags},
            }
        )

    def _constant(self, m: Module, name: str, fact: Callable[[Sweep], int]) -> Any:
        return sweep_constant(m, self.sweep, self._program, fact, name)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._count_chunks(m)
        self._change_sweeps(m)
        return m

    def _count_chunks(self, m: Module) -> None:
        # Both count down to -1, so that a sign bit marks the last with no comparison.
        chunks = self._constant(m, "chunks", lambda sweep: sweep.chunks - 2)
        rows = self._constant(m, "rows", lambda sweep: sweep.rows - 2)
        chunks_left = Signal(signed(len(chunks) + 1), reset_less=True)
        rows_left = Signal(signed(len(rows) + 1), reset_less=True)
        weight_base = self._constant(m, "weight_base", lambda sweep: sweep.weight_row)
        vector_base = self._constant(m, "vector_base", lambda sweep: sweep.source.base)
        m.d.comb += [self.last_chunk.eq(chunks_left[-1]), self.last_row.eq(rows_left[-1])]

        with m.If(~self.running | self.issuing):
            restart = ~self.running | self.last_chunk
            m.d.sync += [
                chunks_left.eq(Mux(restart, chunks, chunks_left - 1)),
                self.vector_row.eq(Mux(restart, vector_base, self.vector_row + 1)),
                self.weight_row.eq(Mux(self.running, self.weight_row + 1, weight_base)),
            ]
            with m.If(restart):
                m.d.sync += rows_left.eq(Mux(self.running, rows_left - 1, rows))

    def _change_sweeps(self, m: Module) -> None:
        program = self._program
        following = dict(zip(program, [*program[1:], program[0]], strict=True))
        first = self._constant(m, "first", lambda sweep: sweep is program[0])
        final = self._constant(m, "final", lambda sweep: sweep is program[-1])
        answers = self._constant(m, "answers", lambda sweep: sweep.answers)
        # Three cycles of each gap go to loading this counter and starting.
        gap = self._constant(m, "gap", lambda sweep: following[sweep].gap - 3)
        wait = Signal(signed(len(gap) + 1), init=-1)
        go, waited = Signal(), wait[-1]

        if any(sweep.interval > 1 for sweep in program):
            halved = self._constant(m, "halved", lambda sweep: sweep.interval > 1)
            turn = Signal()
            m.d.sync += turn.eq(~halved | (self.running & ~turn))
            m.d.comb += self.issuing.eq(self.running & turn)
        else:
            m.d.comb += self.issuing.eq(self.running)

        free = waited & ~self.running & ~go
        m.d.sync += [
            go.eq(free & (~first | self.ready)),
            self.starting.eq(free & first & self.ready),
        ]
        m.d.comb += self.idle.eq(free & first)
        with m.If(self.running):
            m.d.sync += wait.eq(gap)
        with m.Elif(~waited):
            m.d.sync += wait.eq(wait - 1)
        with m.If(go):
            m.d.sync += self.running.eq(1)
        with m.If(self.issuing & self.last_chunk & self.last_row):
            ends_pass = final | (answers & ~self.go_on)
            m.d.sync += [self.running.eq(0), self.sweep.eq(Mux(ends_pass, 0, self.sweep + 1))]


class Tags:
    """The sequencer's outputs as the later stages of the pipeline see them."""

    def __init__(self, m: Module, sequencer: Sequencer, program: Sequence[Sweep]) -> None:
        self._m, self._program, self._sequencer = m, program, sequencer
        self._row_done = sequencer.issuing & sequencer.last_chunk
        self._chains: dict[str, list[Any]] = {}

    def delayed(self, name: str, value: Value, offset: int, *, reset: bool = False) -> Any:
        """`value` at `offset`; all who ask under one name share the registers."""
        chain = self._chains.setdefault(name, [value])
        while len(chain) <= offset:
            chain.append(delay(self._m, chain[-1], name=f"{name}_{len(chain)}", reset=reset))
        return chain[offset]

    def at(self, name: str, offset: int) -> Any:
        control = name in ("running", "issuing")
        return self.delayed(name, getattr(self._sequencer, name), offset, reset=control)

    def row_done(self, offset: int, among: Callable[[Sweep], Any] | None = None) -> Any:
        """A row's last chunk was issued `offset` ago, in a sweep for which `among` holds."""
        if among is None:
            return self.delayed("row_done", self._row_done, offset, reset=True)
        wanted = self.constant(offset - 1, "wanted", lambda sweep: bool(among(sweep)))
        return delay(self._m, self.row_done(offset - 1) & wanted, name="row_wanted", reset=True)

    def constant(self, offset: int, name: str, fact: Callable[[Sweep], int]) -> Any:
        """`fact` of the sweep whose chunk was issued `offset` ago; it also holds for the chunks
        that are up to three cycles younger."""
        sweep = self.at("sweep", max(0, offset - 1))
        return sweep_constant(self._m, sweep, self._program, fact, name)

    def row(self, offset: int, rows: int, base: Callable[[Sweep], int]) -> Any:
        """The sweep's `base` plus the number of the row whose chunk was issued `offset` ago.

        An `offset` of -1 gives, unregistered, that of the next cycle's chunk.
        """
        if offset < 0:
            start, running = self.constant(0, "base", base), self.at("running", 0)
            return Mux(running, self.row(0, rows, base) + self.row_done(0), start)
        return self.count(offset, rows, base, self.row_done(offset))

    def count(self, offset: int, limit: int, base: Callable[[Sweep], int], step: Value) -> Any:
        """A counter that starts each sweep at `base`: far smaller than a delayed address."""
        count = Signal(range(limit), reset_less=True)
        start, running = self.constant(offset, "base", base), self.at("running", offset)
        with self._m.If(~running | step):
            self._m.d.sync += count.eq(Mux(running, count + 1, start))
        return count
