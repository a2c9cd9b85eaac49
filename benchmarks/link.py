"""The link: its cost, its rate, and a trial of 10,000 faults."""

import numpy as np
from amaranth.hdl import Module

from benchmarks.common import parser, report, timed
from neurogate.boards.board import BOARDS
from neurogate.boards.host import attach, link_samples_per_second
from neurogate.boards.measure import measure
from neurogate.boards.primitives import primitives_for
from neurogate.boards.system import System
from neurogate.golden.learning_rules import Rule
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Constraints
from neurogate.rtl.ports import EngineBase
from neurogate.sim.virtual import system_wire, virtual_chip
from tests.boards.faults import Borrowed, open_chip, trial
from tests.boards.tally import TallyPlan, as_engine
from tests.learners import random_learner
from tests.networks import random_network

BAUD = 3_000_000


class Late(Borrowed):
    """A bridge that hands over what it has heard only every `period` seconds."""

    def __init__(self, wire: Borrowed, period: float) -> None:
        super().__init__(wire)
        self.period, self.latency = period, 2.5 * period

    def receive(self, seconds: float) -> bytes:
        data, due = b"", self.now() + self.period
        while self.now() < due:
            data += self.wire.receive(due - self.now())
        return data


def cost() -> None:
    """Around an engine that is only a register on each port."""

    class Loop(EngineBase):
        def elaborate(self, platform: object) -> Module:
            m, i, o, bus = Module(), self.i, self.o, self.bus
            m.d.sync += [o.payload.eq(i.payload.data), o.valid.eq(i.valid), i.ready.eq(o.ready)]
            m.d.sync += [
                bus.ready.eq(bus.valid & bus.write),
                bus.r_data.eq(bus.w_data ^ bus.address),
            ]
            return m

    for name, offset in (("icebreaker", None), ("icebreaker", 0x20000), ("ulx3s-12f", None)):
        board = BOARDS[name]
        with as_engine(Loop):
            plan = TallyPlan(words=392, sample_beat=16, result_beat=16)
            system = System(plan, primitives=primitives_for(board.target), flash_offset=offset)
        found = measure(system, board, route=True)
        title = f"{name}{', with the flash reader' if offset else ''}"
        report(f"{title}: logic", found.resources.lut, "cells")
        report(f"{title}: memory", found.resources.bram, "blocks")
        report(f"{title}: Fmax", found.fmax_mhz, "MHz")


def self_tests() -> None:
    for title, model, name in (
        (
            "network",
            random_network((784, 64, 10), signed_input=False, classifier=True),
            "icebreaker",
        ),
        (
            "learner",
            random_learner(Rule.BACKPROP, (784, 64, 10), ("tanh", "sigmoid")),
            "icebreaker",
        ),
        ("network", random_network((784, 24, 10), bits=12, gains=True), "tangnano9k"),
    ):
        board = BOARDS[name]
        with virtual_chip(make_plan(model, board.target), board) as first:
            direct = Borrowed(first.port.session.wire)
            for period in (0, 0.016):
                started = direct.now()
                attach(Late(direct, period) if period else direct, model, board)
                what = f"opening a {title} on {name}, with a timer of {period * 1e3:g} ms"
                report(what, direct.now() - started, "s", "< 1")


def rates() -> None:
    for sizes, count in (((64, 32, 10), 1000), ((784, 16, 10), 100)):
        plan = make_plan(
            random_network(sizes, classifier=True), constraints=Constraints("folded", lanes=8)
        )
        codes = np.random.default_rng(0).integers(-128, 128, (count, sizes[0]))
        title = "-".join(map(str, sizes))
        report(f"{title}: predicted", link_samples_per_second(plan, 4 * BAUD, BAUD), "samples/s")
        with virtual_chip(plan, BOARDS["ulx3s-12f"]) as first:
            direct = Borrowed(first.port.session.wire)
            for period in (0, 0.001, 0.016):
                chip = open_chip(plan, Late(direct, period) if period else direct)
                started = direct.now()
                assert np.array_equal(chip.compute(codes).codes, plan.model.compute(codes).codes)
                rate = count / (direct.now() - started)
                report(f"{title}: with a latency timer of {period * 1e3:g} ms", rate, "samples/s")


def faults(count: int) -> None:
    plan, clock = TallyPlan(), {"clock_hz": 4 * BAUD, "baud": BAUD}
    with as_engine():
        wire = Borrowed(system_wire(System(plan, **clock), **clock))
    counts, seconds = timed(lambda: trial(plan, wire, faults=count, seed=2))
    for name, value in counts.items():
        report(f"fault trial: {name}", value, target="0" if name in ("wrong", "needless") else "")
    report("fault trial: time", seconds, "s")
    if counts["wrong"] or counts["needless"]:
        raise SystemExit(1)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--faults", type=int, default=10_000)
    count = arguments.parse_args().faults
    cost()
    rates()
    self_tests()
    faults(count)
