"""Learning MNIST 784-64-10 a sample at a time, beside scikit-learn and a tight BLAS loop."""

import warnings

import numpy as np
from scipy.linalg.blas import sger
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import neurogate
from benchmarks.common import build, parser, timed
from benchmarks.page import Table, figure, megahertz
from examples import adaptive_control
from neurogate.frontend.data.datasets import read_samples
from neurogate.frontend.learning.formats import sample_codes
from neurogate.golden.design import Flag
from neurogate.plan.plan import digest

WEIGHTS = 784 * 64 + 64 * 10
BOARDS = ("icebreaker", "ulx3s-85f")
TIMED_SAMPLES = 5000
RATES = Table(
    "Learning: rates",
    """
    MNIST 784-64-10 learns by back-propagation, a sample at a time. The boards are built with
    `--lanes max`. Their rates hold for any input, dense or not, and leave out the link, whose own
    limit is given beside them. The software runs on one core.
    """,
    ["Where", "Lanes", "Cells", "Clock", "Samples/s", "Million updates/s", "The link's samples/s"],
)
RESULTS = Table(
    "Learning: results",
    """
    The first two rows are that network, from random weights and with the default rate. The last is
    the 2-12-1 controller of `examples/adaptive_control.py`.
    """,
    ["What", "Result"],
)


def blas_loop(x: np.ndarray, y: np.ndarray) -> None:
    """The same network and rule in float32, with rank-one updates in place."""
    rng, rate = np.random.default_rng(0), 0.1
    first, second = (np.asfortranarray(rng.normal(0, 0.1, s), "f4") for s in ((64, 784), (10, 64)))
    for sample, target in zip(x, np.eye(10, dtype="f4")[y], strict=True):
        hidden = np.tanh(first @ sample)
        output = 1 / (1 + np.exp(-(second @ hidden)))
        delta = (target - output) * output * (1 - output)
        sger(rate, (delta @ second) * (1 - hidden * hidden), sample, a=first, overwrite_a=True)
        sger(rate, delta, hidden, a=second, overwrite_a=True)


def peers(fresh: neurogate.Design, x: np.ndarray, y: np.ndarray) -> None:
    dense = np.maximum(x, 1)
    floats = (x / 255).astype("f4")
    peer = MLPClassifier((64,), "tanh", solver="sgd", batch_size=1, max_iter=1, momentum=0)
    jobs = {
        "scikit-learn, SGD with a batch of 1": lambda: peer.fit(floats, y),
        "A float32 loop of BLAS calls": lambda: blas_loop(floats, y),
    }
    for name, pixels in (("The golden model", x), ("The golden model, on dense inputs", dense)):
        codes = sample_codes(fresh.model, read_samples((pixels, y), fresh.model))
        flags = np.full(len(codes), Flag.LEARN)
        jobs[name] = lambda codes=codes, flags=flags: fresh.model.start().compute(codes, flags)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name, job in jobs.items():
            rate = len(x) / timed(job)[1]
            RATES.put(name, "", "", "", rate, rate * WEIGHTS / 1e6, "")


def main() -> None:
    parts = ["peers", "accuracy", "hardware", "control", *BOARDS]
    options = parser(__doc__, parts).parse_args()
    train, test = (options.data / "mnist" / f"{name}.npz" for name in ("train", "test"))
    x, y = (np.load(train)[name][:TIMED_SAMPLES] for name in "xy")
    fresh = neurogate.learn(train, rule="backprop", hidden=64, epochs=0, test=test)

    if "peers" in options.only:
        peers(fresh, x, y)
    if "accuracy" in options.only:
        facts = neurogate.learn(train, start=fresh, epochs=3, test=test).report
        accuracy = (
            f"{facts['accuracy']:.1%}, against {facts['float_accuracy']:.1%} in floating point"
        )
        RESULTS.put("Accuracy after three epochs", accuracy)
    if "hardware" in options.only:
        common = {"start": fresh, "epochs": 1, "test": test, "board": "icebreaker"}
        golden, chip = (neurogate.learn((x, y), on=on, **common) for on in ("golden", "sim"))
        assert digest(golden.model) == digest(chip.model)
        assert golden.report["cycles"] == chip.report["cycles"]
        RESULTS.put(
            f"The simulated iCEBreaker after {chip.report['samples']:,} samples",
            f"The golden model's weights, in the predicted {chip.report['cycles']:,} cycles",
        )
    if "control" in options.only:
        built = build(adaptive_control.controller(), board="icebreaker")
        longest = figure(2 * built.cycles_per_sample / built.clock_mhz, "µs")
        RESULTS.put("Inferring and then learning, on the iCEBreaker", f"At most {longest}")
    for board in (name for name in BOARDS if name in options.only):
        built = build(fresh, board=board, lanes="max")
        RATES.put(
            f"`{board}`",
            built.lanes,
            built.resources["lut"],
            megahertz(built.clock_mhz),
            built.samples_per_second,
            built.samples_per_second * WEIGHTS / 1e6,
            built.link_samples_per_second,
        )


if __name__ == "__main__":
    main()
