"""The loop nest: it issues a tap in each cycle, or a bubble."""

from typing import Any

from amaranth.hdl import Const, Module, Mux, Signal, Value, signed

from neurogate.plan.folded.geometry import Geometry
from neurogate.rtl.folded.program import StoredProgram, WiredProgram
from neurogate.rtl.folded.tags import ENDS, Stage, is_zero, tag_layout
from neurogate.rtl.pipeline import delay, wire

_LOOPS = ("taps", "columns", "rows", "blocks")
_STATES = ("running", "issuing", "paused", "finished")


class Sequencer:
    """A pass is `starting` the cycle after `ready` is seen while `idle`. `stage` has its tags.

    With a cache, each block begins only when `weights_ready`, with a pulse of `next_block`. The
    array is `starved` while it waits for that with nothing left in its pipeline. A pass ends
    early, after the instruction that answers, while `only_answer` is high.
    """

    def __init__(
        self, top: Module, geometry: Geometry, program: WiredProgram | StoredProgram
    ) -> None:
        self.ready, self.weights_ready, self.only_answer = Signal(), Signal(), Signal()
        self.active = Signal(geometry.datapath.slots)
        self.idle, self.starting = Signal(init=1), Signal()
        self.next_block, self.starved = Signal(), Signal()
        top.submodules.sequencer = m = Module()
        top.submodules.tags = tags = Module()
        self.stage = stage = Stage(tags, Signal(tag_layout(geometry), name="tag0"), program)

        running, issuing, paused, finished = (Signal(name=name) for name in _STATES)
        ends = [issuing]
        for loop in _LOOPS:
            last = _countdown(m, stage[loop], running, ends[-1], loop)
            ends.append(wire(m, ends[-1] & last, name=f"ends_{loop}"))
        _, ends_group, _, ends_block, ends_all = ends
        tag = stage.tag
        m.d.comb += [tag.running.eq(running), tag.valid.eq(issuing), tag.active.eq(self.active)]
        m.d.comb += [tag[name].eq(end) for name, end in zip(ENDS, ends[1:], strict=True)]
        m.d.comb += [tag.ends.eq(ends_all & ~program.again), tag.index.eq(program.index)]

        linger = stage["linger"] if geometry.datapath.wired else Const(geometry.linger)
        quiet, rest = (
            _waiting(m, linger, issuing, "quiet"),
            _waiting(m, stage["rest"], issuing, "rest"),
        )
        drained, rested = quiet[-1], rest[-1]
        # A stored instruction lingers long enough for its end to be known a cycle ahead.
        done = (
            finished & drained
            if geometry.datapath.wired
            else delay(m, finished & (quiet == 0), name="done", reset=True)
        )
        ends_pass = delay(
            m,
            stage["final"] & ~program.again | stage["answers"] & self.only_answer,
            name="ends_pass",
        )
        fetch = delay(m, done & ~ends_pass, name="fetch", reset=True)
        fetched = program.step(
            m, starting=self.starting, fetch=fetch, done=done, ends_pass=ends_pass
        )

        cached, between_blocks = geometry.datapath.cached, Signal(init=1)
        waits = between_blocks & cached
        rests = Const(0) if is_zero(stage["rest"]) else delay(m, stage["rest"].any(), name="rests")
        pauses = ends_all | ends_block & cached | ends_group & rests | stage["halved"]
        resumes = paused & rested & (~waits | self.weights_ready)
        m.d.comb += [
            self.next_block.eq(paused & rested & waits & self.weights_ready),
            self.starved.eq(waits & drained),
        ]
        m.d.sync += [
            self.starting.eq(self.idle & self.ready),
            self.idle.eq(self.idle & ~self.ready | done & ends_pass),
            running.eq(fetched | running & ~done),
            issuing.eq(fetched & (not cached) | resumes | issuing & ~pauses),
            paused.eq(fetched & cached | issuing & pauses & ~ends_all | paused & ~resumes),
            finished.eq(ends_all | finished & ~drained),
            between_blocks.eq(ends_block | between_blocks & ~self.next_block),
        ]


def _countdown(m: Module, less_one: Value, running: Value, step: Value, name: str) -> Any:
    """Whether a loop is in its last round. It counts down to -1, so no comparison is needed."""
    if is_zero(less_one):
        return Const(1)
    left = Signal(signed(len(less_one) + 1), reset_less=True, name=f"{name}_left")
    with m.If(~running | step):
        m.d.sync += left.eq(Mux(~running | left[-1], less_one, left) - 1)
    return left[-1]


def _waiting(m: Module, cycles: Value, issuing: Value, name: str) -> Any:
    """It is negative once the last tap is so many `cycles` ago."""
    if is_zero(cycles):
        return Const(-1)
    left = Signal(signed(len(cycles) + 1), init=-1, name=name)
    start = delay(m, cycles - 2, name=f"{name}_start")
    with m.If(issuing | ~left[-1]):
        m.d.sync += left.eq(Mux(issuing, start, left - 1))
    return left
