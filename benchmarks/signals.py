"""Training on sound, motion, images and a plant's log, for the iCEBreaker."""

from pathlib import Path
from typing import Any

import numpy as np

import neurogate
from benchmarks.common import build, parser, timed
from benchmarks.page import Table, figure, megahertz

Pair = tuple[np.ndarray, np.ndarray]
Work = tuple[Pair, Pair, dict[str, Any]]
BOARD = "icebreaker"


def _parted(arrays: Any, tested: np.ndarray) -> tuple[Pair, Pair]:
    x, y = arrays["x"], arrays["y"]
    return (x[~tested], y[~tested]), (x[tested], y[tested])


def digits(data: Path) -> Work:
    arrays = np.load(data / "signals" / "fsdd.npz")
    return *_parted(arrays, arrays["take"] < 5), {"model": "conv", "sample_rate": 8000}


def watch(data: Path) -> Work:
    arrays = np.load(data / "signals" / "watch_imu.npz")
    return *_parted(arrays, arrays["subject"] >= 8), {"model": "conv"}


def mnist(data: Path) -> Work:
    parts = (np.load(data / "mnist" / f"{part}.npz") for part in ("train", "test"))
    training, test = ((part["x"].reshape(-1, 28, 28, 1), part["y"]) for part in parts)
    return training, test, {"model": "conv"}


def silverbox(data: Path) -> Work:
    arrays = np.load(data / "signals" / "silverbox.npz")
    training, test = (
        (arrays["x"][rows], arrays["y"][rows])
        for rows in (slice(40_650, 105_712), slice(105_712, 127_400))
    )
    return training, test, {"model": "narx"}


WORKS = {
    "digits": (digits, {}, "Spoken digits", "Dense 95.7%, convolutional 99.7%"),
    "digits-gru": (digits, {"model": "gru"}, "Spoken digits, `--model gru`", ""),
    "watch": (watch, {}, "Exercises", "Random forest 76.8%, convolutional 85.9%"),
    "watch-gru": (watch, {"model": "gru"}, "Exercises, `--model gru`", ""),
    "mnist": (mnist, {}, "MNIST", ""),
    "mnist-4-bits": (mnist, {"bits": 4}, "MNIST, `--bits 4`", ""),
    "silverbox": (silverbox, {}, "Silverbox, `--model narx`", "Linear 6.98 mV, cubic 0.356 mV"),
}
MODELS = Table(
    "Training: signals and plants",
    """
    Each is trained with `--model conv --board icebreaker`, and no other option unless one is named.
    Its whole test set then goes through the simulated board, with no mismatch, and it is built.
    Rates leave out the link. The defaults were chosen with these data sets in view, so the figures
    may flatter them a little. The baselines are in floating point.

    The spoken digits are one second of raw samples at 8 kHz, from the Free Spoken Digit Dataset
    (Jakobovski and others), with 300 to test. The seven exercises are seglearn's watch data (Burns
    and Whyne), tested on 583 windows of three people who are not in the training set. MNIST is by
    LeCun, Cortes and Burges. The Silverbox is a nonlinear circuit measured by Wigren and Schoukens,
    with 65,062 rows to train and 21,688 to test. Its result is the RMS error of a free run, and its
    baselines are least squares on three lags.
    """,
    ["Work", "Result", "In floating point", "Baseline", "Training", "Cells", "Clock", "Samples/s"],
)


def measure(data: Path, name: str) -> None:
    read, changes, title, baseline = WORKS[name]
    training, test, options = read(data)
    options |= changes | {"board": BOARD}
    design, seconds = timed(lambda: neurogate.train(training, test=test, **options))
    facts, kinds = design.report, ("", "float_")
    if "free_run_rmse" in facts:
        results = [figure(1000 * facts[f"{kind}free_run_rmse"], "mV") for kind in kinds]
    else:
        results = [f"{facts[f'{kind}accuracy']:.2%}" for kind in kinds]
    assert design.verify(test[0], on="sim", board=BOARD).mismatches == 0
    built = build(design, board=BOARD)
    hardware = built.resources["lut"], megahertz(built.clock_mhz), built.samples_per_second
    MODELS.put(title, *results, baseline, figure(seconds, "s"), *hardware)


if __name__ == "__main__":
    given = parser(__doc__, WORKS).parse_args()
    for name in given.only:
        measure(given.data, name)
