"""Learning MNIST 784-64-10 a sample at a time, beside scikit-learn and a tight BLAS loop."""

import tempfile
import warnings

import numpy as np
from scipy.linalg.blas import sger
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import neurogate
from benchmarks.common import parser, report, timed
from examples import adaptive_control
from neurogate.frontend.data.datasets import read_samples
from neurogate.frontend.learning.formats import sample_codes
from neurogate.golden.design import Flag
from neurogate.plan.plan import digest

WEIGHTS = 784 * 64 + 64 * 10
BOARDS = {"icebreaker": ("max", "50"), "ulx3s-85f": ("max", "2,000")}
TIMED_SAMPLES = 5000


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
    jobs = {"scikit-learn": lambda: peer.fit(floats, y), "BLAS loop": lambda: blas_loop(floats, y)}
    for name, pixels in (("golden model", x), ("golden model, dense inputs", dense)):
        codes = sample_codes(fresh.model, read_samples((pixels, y), fresh.model))
        flags = np.full(len(codes), Flag.LEARN)
        jobs[name] = lambda codes=codes, flags=flags: fresh.model.start().compute(codes, flags)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name, job in jobs.items():
            rate = len(x) / timed(job)[1]
            report(name, rate, "samples/s")
            report(f"  {name}", rate * WEIGHTS / 1e6, "M updates/s")


def main() -> None:
    arguments = parser(__doc__)
    parts = ["peers", "accuracy", "hardware", "control", *BOARDS]
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = arguments.parse_args()
    train, test = (options.data / "mnist" / f"{name}.npz" for name in ("train", "test"))
    x, y = (np.load(train)[name][:TIMED_SAMPLES] for name in "xy")
    fresh = neurogate.learn(train, rule="backprop", hidden=64, epochs=0, test=test)

    if "peers" in options.only:
        peers(fresh, x, y)
    if "accuracy" in options.only:
        facts = neurogate.learn(train, start=fresh, epochs=3, test=test).report
        report("accuracy after three epochs", 100 * facts["accuracy"], "%", "95")
        report("the same in floating point", 100 * facts["float_accuracy"], "%", "within 1")
    if "hardware" in options.only:
        common = {"start": fresh, "epochs": 1, "test": test, "board": "icebreaker"}
        golden, chip = (neurogate.learn((x, y), on=on, **common) for on in ("golden", "sim"))
        same = digest(golden.model) == digest(chip.model)
        report(f"hardware's weights equal after {chip.report['samples']:,} samples", same, "", "1")
        report("cycles", chip.report["cycles"], "", f"{golden.report['cycles']:,}, as predicted")
    with tempfile.TemporaryDirectory() as folder:
        if "control" in options.only:
            built = adaptive_control.controller().build(folder, board="icebreaker")
            report("adaptive controller: clock", built.clock_mhz, "MHz")
            cycles = 2 * built.cycles_per_sample
            report("  inferring and learning, at most", cycles / built.clock_mhz, "us", "100")
        for board in (name for name in BOARDS if name in options.only):
            lanes, target = BOARDS[board]
            built = fresh.build(folder, board=board, lanes=lanes)
            report(f"{board}: cells", built.resources["lut"])
            report(f"{board}: clock", built.clock_mhz, "MHz")
            report(f"{board}: cycles per sample", built.cycles_per_sample)
            report(f"{board}", built.samples_per_second * WEIGHTS / 1e6, "M updates/s", target)


if __name__ == "__main__":
    main()
