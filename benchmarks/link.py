"""The link: its cost, its rate, and trials of 10,000 faults on the UART and on SPI."""

import time

import numpy as np
from amaranth.hdl import Module

from benchmarks.common import parser
from benchmarks.page import Table, figure
from neurogate.boards.board import BOARDS
from neurogate.boards.host import attach, link_samples_per_second
from neurogate.boards.measure import measure
from neurogate.boards.primitives import primitives_for
from neurogate.boards.spi_link.core import SpiSystem
from neurogate.boards.system import System
from neurogate.golden.learning_rules import Rule
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Constraints
from neurogate.rtl.ports import EngineBase
from neurogate.sim.virtual import system_wire, virtual_chip
from neurogate.sim.virtual_spi import VirtualSpi
from tests.boards.faults import Borrowed, Late, open_chip, trial
from tests.boards.tally import TallyPlan, as_engine
from tests.learners import random_learner
from tests.networks import random_network

BAUD = 3_000_000
FAULTS = 10_000
COST = Table(
    "Link: cost",
    """
    The link alone is routed around an engine that is a register on each port, with 16-bit beats.
    Wider beats add about a cell for each bit. On the ECP5 the limit is the block RAMs' 5.8 ns from
    clock to data.
    """,
    ["Board", "Cells", "Block RAMs", "Fmax"],
)
RATES = Table(
    "Link: rates",
    """
    These are samples in a second of simulated time, for 8-bit networks. A model of the USB bridge
    hands bytes over only when its latency timer runs out. At 16 ms the limit is the board's 512
    bytes of answers. The last column is what the host's driver alone could carry on one core.
    """,
    ["Network", "Board", "Mbaud", "As `info` says", "1 ms timer", "16 ms timer", "The driver"],
    keys=2,
)
SELF_TESTS = Table(
    "Link: opening a board",
    "This is the simulated time to identify a board and run its self-test.",
    ["Design", "Board", "No latency timer", "16 ms timer"],
)
TRIALS = Table(
    "Link: faults",
    """
    One byte in 600 is spoiled, each way, around a test engine whose every result depends on all the
    samples and learning steps before it. After an error the board is opened again. On the UART,
    bytes are dropped, flipped and doubled. On SPI that is done to single bits, at most once in a
    transfer, and chip select also bounces. A needless error is one with no reset or vanished port
    behind it.
    """,
    ["Link", "Faults", "Samples answered", "Wrong answers", "Needless errors"],
)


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
        title = f"`{name}`{', with the flash reader' if offset else ''}"
        COST.put(title, found.resources.lut, found.resources.bram, figure(found.fmax_mhz, "MHz"))


def self_tests() -> None:
    for title, model, name in (
        (
            "A 784-64-10 network",
            random_network((784, 64, 10), signed_input=False, classifier=True),
            "icebreaker",
        ),
        (
            "A 784-64-10 learner",
            random_learner(Rule.BACKPROP, (784, 64, 10), ("tanh", "sigmoid")),
            "icebreaker",
        ),
        (
            "A 784-24-10 network of 12 bits, with gains",
            random_network((784, 24, 10), bits=12, gains=True),
            "tangnano9k",
        ),
    ):
        board = BOARDS[name]
        with virtual_chip(make_plan(model, board.target), board) as first:
            direct, waits = Borrowed(first.port.session.wire), []
            for period in (0, 0.016):
                started = direct.now()
                attach(Late(direct, period) if period else direct, model, board)
                waits.append(f"{direct.now() - started:.2f} s")
        SELF_TESTS.put(title, f"`{name}`", *waits)


class Timed(Late):
    """It counts the processor's seconds that the simulation takes, which are not the driver's."""

    simulating = 0.0

    def receive(self, seconds: float) -> bytes:
        started = time.process_time()
        data = super().receive(seconds)
        self.simulating += time.process_time() - started
        return data


def rates() -> None:
    for sizes, count, name in (
        ((64, 32, 10), 4000, "ulx3s-12f"),
        ((784, 64, 10), 200, "ulx3s-12f"),
        ((64, 32, 10), 4000, "icebreaker"),
        ((784, 64, 10), 600, "icebreaker"),
    ):
        network, board = random_network(sizes, classifier=True), BOARDS[name]
        plan = make_plan(network, board.target, Constraints("folded"))
        codes = np.random.default_rng(0).integers(-128, 128, (count, sizes[0]))
        found = [link_samples_per_second(plan, 4 * board.baud, board.baud)]
        with virtual_chip(plan, board) as first:
            for period in (0.001, 0.016):
                wire = Timed(Borrowed(first.port.session.wire), period)
                chip = open_chip(plan, wire)
                started, wire.simulating = (wire.now(), time.process_time()), 0
                results = chip.compute(codes).codes
                driver = time.process_time() - started[1] - wire.simulating
                assert np.array_equal(results, network.compute(codes).codes)
                found.append(count / (wire.now() - started[0]))
        RATES.put("-".join(map(str, sizes)), f"`{name}`", board.baud / 1e6, *found, count / driver)


def faults(link: str) -> None:
    plan, clock = TallyPlan(), {"clock_hz": 4 * BAUD, "baud": BAUD}
    with as_engine():
        if link == "SPI":
            wire = VirtualSpi(SpiSystem(plan), clock_hz=16.875e6, hz=25e6)
        else:
            wire = system_wire(System(plan, **clock), **clock)
    counts = trial(plan, Borrowed(wire), faults=FAULTS, seed=2)
    samples, wrong, needless = map(counts.pop, ("samples", "wrong", "needless"))
    kinds = ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))
    TRIALS.put(link, kinds, samples, wrong, needless)
    if wrong or needless:
        raise SystemExit(1)


if __name__ == "__main__":
    cases = {"cost": cost, "rates": rates, "self-tests": self_tests}
    cases |= {"uart-faults": lambda: faults("UART"), "spi-faults": lambda: faults("SPI")}
    for case in parser(__doc__, cases).parse_args().only:
        cases[case]()
