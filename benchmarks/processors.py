"""A design beside a processor: what its driver costs, and what the SPI link carries."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import neurogate
from benchmarks.common import build, parser, timed
from benchmarks.page import Table, figure, megahertz
from benchmarks.training import mnist
from examples.picorv32.run import main as run_firmware
from neurogate import Design
from neurogate.boards.board import BOARDS
from neurogate.boards.host import open_tested
from neurogate.boards.spi_link.session import SpiSession
from neurogate.golden.formats import Codes
from neurogate.golden.learning_rules import Rule
from neurogate.plan.plan import Plan
from neurogate.sim.virtual_spi import VirtualSpi, empty_system
from neurogate.verbs.hardware import plan_hardware
from tests.boards.c_host import CHost
from tests.export.designs import controller, tiny
from tests.hopfields import random_hopfield
from tests.learners import random_learner
from tests.networks import random_network

IMAGES = 100
GAP_SECONDS = (0.0, 100e-6, 300e-6)
DRIVER = Table(
    "Processors: the C driver",
    """
    The cost is the processor's cycles in `write` and `read`, for each code of the sample and the
    result. The engine's own time is not in it. The processor is a PicoRV32 with a barrel shifter
    and a fast multiplier, and the firmware is built by GCC 12 with `-O2`. The controller's two
    values bear all of a call's fixed cost, which is mostly its two looks at `STATUS`.
    """,
    ["Design", "Cycles a value", "With a wait state on the RAM", "`encode`, cycles an input"],
)
LINK = Table(
    "Processors: the SPI link",
    """
    An 8-bit MNIST 784-64-10 network is built for the `icebreaker` with `--lanes max --link spi`. A
    host sends it 100 test images in simulated time, with the engine at its routed clock and SPI at
    25 MHz. The C driver writes each image before it reads the previous result. Python's own time is
    that of this machine. A Raspberry Pi is slower, and has not been measured.
    """,
    ["What", "Result"],
)
CLOCKS = Table(
    "Processors: the fastest SPI clock",
    "This is what the routed design allows, around a very small unrolled network.",
    ["Board", "SPI clock"],
)


def classifier(*sizes: int, **options: Any) -> Design:
    return Design(random_network(sizes, classifier=True, **options))


def driver_costs() -> None:
    learner = random_learner(Rule.DELTA, (16, 4), ("linear",))
    folded, unrolled = {"engine": "folded"}, {"engine": "unrolled"}
    for name, design, options in (
        ("A controller with one input and one output", controller(), {}),
        ("4-8-3, unrolled, 5 bits", classifier(4, 8, 3, bits=5), unrolled),
        ("4-8-3", classifier(4, 8, 3), folded),
        ("64-32-10", classifier(64, 32, 10), folded),
        ("64-32-10, 12 bits", classifier(64, 32, 10, bits=12), folded),
        ("784-64-10", classifier(784, 64, 10, signed_input=False), folded | {"lanes": 8}),
        ("A 16-4 learner", Design(learner), {}),
        ("Hopfield, 64 neurons", Design(random_hopfield(64)), {}),
    ):
        costs = [run_firmware(design, samples=2, ram_waits=waits, **options) for waits in (0, 1)]
        assert not any(cost.error or cost.wrong for cost in costs), costs
        encoding = costs[0].encoding / design.model.input.size if costs[0].encoding else ""
        DRIVER.put(name, *(cost.cycles_per_value for cost in costs), encoding)


class Gapped(VirtualSpi):
    """The host takes `gap` between two transfers."""

    gap, transfers, simulating = 0.0, 0, 0.0

    def transfer(self, data: bytes, bits: int | None = None, reset_at: int | None = None) -> bytes:
        self.pause(self.gap)
        heard, seconds = timed(lambda: super(Gapped, self).transfer(data, bits, reset_at))
        self.transfers, self.simulating = self.transfers + 1, self.simulating + seconds
        return heard


def link_rates(data: Path) -> None:
    """At the clocks that the routed design meets."""
    design = neurogate.train(data / "mnist" / "train.npz", hidden=[64], bits=8)
    model, board = design.model, BOARDS["icebreaker"]
    built = build(design, board=board.name, link="spi", lanes="max")
    LINK.put("Logic cells", built.resources["lut"])
    LINK.put("The engine's clock", megahertz(built.clock_mhz))
    LINK.put("The fastest SPI clock", figure(built.spi_fmax_mhz, "MHz"))

    plan, _ = plan_hardware(model, board=board.name, lanes=built.lanes)
    codes, _ = model.input.encode(mnist(data, "test")[0][:IMAGES])
    expected = model.start().compute(codes).codes
    wire = Gapped(empty_system(plan), clock_hz=1e6 * built.clock_mhz, hz=board.spi_hz)
    with open_tested(wire, SpiSession, lambda channel, identity: plan) as chip:
        LINK.put("Loading and the self-test", figure(wire.now(), "s"))
        for wire.gap in GAP_SECONDS:
            began, wire.transfers, wire.simulating = wire.now(), 0, 0.0
            got, seconds = timed(lambda: chip.compute(codes).codes)
            assert (got == expected).all()
            rate = IMAGES / (wire.now() - began)
            LINK.put(f"Python, {1e6 * wire.gap:.0f} µs between transfers", figure(rate, "images/s"))
            if not wire.gap:
                own = (seconds - wire.simulating) / wire.transfers
                LINK.put("Python's own time for a transfer", figure(1e6 * own, "µs"))
        LINK.put("The C driver", figure(c_rate(plan, wire, codes, expected), "images/s"))


def c_rate(plan: Plan, wire: Gapped, codes: Codes, expected: Codes) -> float:
    """It writes each sample before it reads the result of the one before."""
    with tempfile.TemporaryDirectory() as folder:
        host, wire.gap = CHost(plan, wire, Path(folder)), 0.0
    assert host.init() == 0
    began = wire.now()
    for index in range(len(codes) + 1):
        assert index == len(codes) or host.write(codes[index]) == 0
        assert not index or host.read() == (0, expected[index - 1].tolist())
    return len(codes) / (wire.now() - began)


def boards() -> None:
    for name in BOARDS:
        built = build(tiny(), board=name, link="spi", engine="unrolled")
        CLOCKS.put(f"`{name}`", figure(built.spi_fmax_mhz, "MHz"))


if __name__ == "__main__":
    cases = {"driver": driver_costs, "link": lambda: link_rates(options.data), "boards": boards}
    options = parser(__doc__, cases).parse_args()
    logging.disable(logging.INFO)
    for case in options.only:
        cases[case]()
