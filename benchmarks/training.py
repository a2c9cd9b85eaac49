"""Training beside scikit-learn's MLP, and what lean and robust training give on digits."""

import warnings
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import neurogate
from benchmarks.common import parser, report, timed

SEEDS = range(5)
Pair = tuple[np.ndarray, np.ndarray]


def beside_scikit(name: str, training: Pair, test: Pair, hidden: int, epochs: int) -> None:
    design, seconds = timed(lambda: neurogate.train(training, test=test, hidden=hidden, bits=8))
    report(f"{name}: train, choose formats and measure", seconds, "s")
    report(f"{name}: accuracy at 8 bits", 100 * design.report["accuracy"], "%")
    report(f"{name}: accuracy in floating point", 100 * design.report["float_accuracy"], "%")
    peer, top = MLPClassifier((hidden,), max_iter=epochs, random_state=0), np.float32(test[0].max())
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        _, seconds = timed(lambda: peer.fit(training[0] / top, training[1]))
    report(f"{name}: scikit-learn, {epochs} epochs, training alone", seconds, "s")
    report(f"{name}: scikit-learn's accuracy", 100 * peer.score(test[0] / top, test[1]), "%")


def lean(training: Pair, test: Pair) -> None:
    runs, seconds = timed(
        lambda: [neurogate.train(training, test=test, lean=True, seed=s).report for s in SEEDS]
    )
    accuracies = [100 * run["accuracy"] for run in runs]
    report("lean digits: training", seconds / len(runs), "s")
    report("lean digits: mean accuracy", np.mean(accuracies), "%")
    report("lean digits: worst accuracy", min(accuracies), "%", "at least 96")
    report("lean digits: most weights not zero", max(run["nonzero_weights"] for run in runs))


def robust(training: Pair, test: Pair) -> None:
    losses = []
    for name in ("plain", "robust"):
        designs = (
            neurogate.train(training, test=test, robust=name == "robust", seed=s) for s in SEEDS
        )
        campaigns = [design.faults(test, on="golden", trials=50) for design in designs]
        losses.append(100 * np.mean([one.loss("dead neurons", 0.1) for one in campaigns]))
        report(
            f"{name} digits: undamaged", 100 * np.mean([one.undamaged for one in campaigns]), "%"
        )
        report(f"{name} digits: loss with 10% of hidden neurons dead", losses[-1], "points")
    report("robust loss over plain loss", losses[1] / losses[0], "", "at most 0.5")


def mnist(data: Path, part: str) -> Pair:
    with np.load(data / "mnist" / f"{part}.npz") as arrays:
        return arrays["x"].reshape(-1, 784), arrays["y"]


def main() -> None:
    data = parser(__doc__).parse_args().data
    x, test_x, y, test_y = train_test_split(*load_digits(return_X_y=True), random_state=0)
    beside_scikit("digits 64-32-10", (x, y), (test_x, test_y), 32, 300)
    beside_scikit("MNIST 784-64-10", mnist(data, "train"), mnist(data, "test"), 64, 20)
    lean((x, y), (test_x, test_y))
    robust((x, y), (test_x, test_y))


if __name__ == "__main__":
    main()
