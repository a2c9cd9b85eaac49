"""Each learning rule at its classic task.

Run `python examples/learning_rules.py [WHERE]`; `sim` lets simulated hardware do the learning.
"""

import sys

import numpy as np

import neurogate

BITS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
AND, XOR = [0, 0, 0, 1], [0, 1, 1, 0]
TAPS = np.array([0.5, -0.3, 0.2, 0.1, -0.05])
DIRECTION = np.array([2, -1, 2]) / 3


def perceptron(truth: list[int], on: str) -> bool:
    """Whether it converges: it does if a line can part the classes."""
    return neurogate.learn((BITS, truth), rule="perceptron", epochs=100, on=on).report["converged"]


def xor_by_backprop(on: str) -> list[int]:
    design = neurogate.learn((BITS, XOR), rule="backprop", hidden=4, until_error=0.01, on=on)
    return design.run(BITS).labels.tolist()


def filter_by_lms(on: str) -> np.ndarray:
    """The taps of a filter, from its input and its noisy output."""
    rng = np.random.default_rng(0)
    windows = np.lib.stride_tricks.sliding_window_view(rng.normal(0, 300, 2000), len(TAPS))
    output = windows @ TAPS + rng.normal(0, 3, len(windows))
    design = neurogate.learn((windows, output), rule="delta", epochs=2, on=on)
    return np.array(design.report["weights"][0])


def clusters_by_competition(on: str) -> list[set[int]]:
    """The units that win each of three groups of noisy bit patterns."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(3), 100)
    x = (groups[:, np.newaxis] == np.arange(24) // 8) ^ (rng.random((300, 24)) < 0.08)
    design = neurogate.learn(x, rule="competitive", units=3, epochs=3, on=on)
    winners = design.run(x).labels
    return [set(winners[groups == group].tolist()) for group in range(3)]


def component_by_hebb(on: str) -> np.ndarray:
    """The direction in which a cloud of points is longest."""
    rng = np.random.default_rng(0)
    x = 500 + np.outer(rng.normal(0, 90, 1000), DIRECTION) + rng.normal(0, 20, (1000, 3))
    design = neurogate.learn(x, rule="hebb", decay=True, epochs=5, on=on)
    return np.array(design.report["weights"][0])


def main(on: str = "golden") -> None:
    print("perceptron converges on AND:", perceptron(AND, on), "on XOR:", perceptron(XOR, on))
    print("back-propagation's XOR:", xor_by_backprop(on))
    print("taps:", TAPS, "found by LMS:", filter_by_lms(on).round(3))
    print("winning units of each cluster:", clusters_by_competition(on))
    print("first component:", DIRECTION.round(3), "found:", component_by_hebb(on).round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
