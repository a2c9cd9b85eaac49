"""The three wired examples on the iCEBreaker: each is played through its pins, and then built."""

import tomllib
from pathlib import Path

import numpy as np

import neurogate
from benchmarks import signals
from benchmarks.common import build, parser
from benchmarks.page import Table, figure, megahertz
from examples import adaptive_motor, gesture, spoken_digit

BOARD = "icebreaker"
EXAMPLES = Table(
    "Devices: the three examples",
    """
    The two classifiers are trained on [public data](#training-signals-and-plants), and all three
    are built for the iCEBreaker. *Allowed* is the fastest clock that the routed design meets. The
    golden twin gets all the test samples. The virtual board's pins get an evenly spread part of
    them, and no result there differs from the twin's. Each window holds exactly one test sample. A
    live microphone's windows also hold parts of words, for which the design was not trained. The
    motor's error is the RMS over the last 800 of 2,400 steps, under load, on the example's own
    model of a motor.
    """,
    ["Example", "Cells", "Clock", "Allowed", "Rate", "Response", "Through the pins", "Golden twin"],
)
Trial = tuple[neurogate.Design, Path, str, str]
"""A design, its wiring, and its results through the pins and on the golden twin."""


def _classifier(work: signals.Work, wiring: Path, played: int) -> Trial:
    """The test samples follow each other with no gap, and each gives one result."""
    training, (x, y), options = work
    design = neurogate.train(training, test=(x, y), board=BOARD, **options)
    wired = {"board": BOARD, "io": tomllib.loads(wiring.read_text("utf-8")) | {"hop": x.shape[1]}}
    twin = np.asarray(design.run(x, **wired).labels)
    some = np.linspace(0, len(x) - 1, played).astype(int)
    shown = design.run(x[some], on="virtual", **wired).labels
    assert np.array_equal(shown, twin[some])
    pins = f"{np.mean(shown == y[some]):.0%} of {played}"
    return design, wiring, pins, f"{np.mean(twin == y):.1%} of {len(y)}"


def digits(data: Path) -> Trial:
    return _classifier(signals.digits(data), spoken_digit.WIRING, 20)


def watch(data: Path) -> Trial:
    return _classifier(signals.watch(data), gesture.WIRING, 100)


def motor(data: Path) -> Trial:
    frozen, learning = adaptive_motor.main()
    errors = f"An error of {learning:.2f} turns/s", f"{frozen:.2f} turns/s without learning"
    return adaptive_motor.controller(), adaptive_motor.WIRING, *errors


WORKS = {"digits": digits, "watch": watch, "motor": motor}

if __name__ == "__main__":
    given = parser(__doc__, WORKS).parse_args()
    for name in given.only:
        design, wiring, *results = WORKS[name](given.data)
        built = build(design, board=BOARD, io=wiring)
        EXAMPLES.put(
            f"`{wiring.stem}`",
            built.resources["lut"],
            megahertz(built.clock_mhz) + ("" if built.pll else ", no PLL"),
            figure(built.fmax_mhz, "MHz"),
            f"{figure(built.rate)}/s",
            figure(1000 * built.response_seconds, "ms"),
            *results,
        )
