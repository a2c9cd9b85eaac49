"""Simulated hardware learns to predict a nonlinear plant while it watches the plant run.

Run `python examples/identify_plant.py [PICTURE]`.
"""

import sys

import numpy as np

import neurogate
from neurogate.plots import drawing

HIDDEN = 12
STEPS = 20_000


def plant(y: float, u: float) -> float:
    return y / (1 + y * y) + u**3


def untaught(inputs: np.ndarray, targets: np.ndarray) -> neurogate.Design:
    """With no epochs the weights stay random; the data only sets the scales and the rate."""
    return neurogate.learn((inputs, targets), rule="backprop", hidden=HIDDEN, epochs=0)


def main(picture: str = "identify_plant.png") -> tuple[float, float]:
    """The prediction error before and after learning, as shares of the output's spread."""
    rng = np.random.default_rng(0)
    ranges = rng.uniform([-1.5, -1, -1.5], [1.5, 1, 1.5], (200, 3))
    drive = np.sin(np.arange(200) * 2 * np.pi / 25) * 0.6 + np.sin(np.arange(200) * 0.6) * 0.35

    def predictions() -> tuple[np.ndarray, np.ndarray]:
        outputs, predicted = [0.0], []
        for u in drive:
            predicted.append(chip.step([outputs[-1], u])[0])
            outputs.append(plant(outputs[-1], u))
        return np.array(outputs[1:]), np.array(predicted)

    with untaught(ranges[:, :2], ranges[:, 2]).open(on="sim", board="icebreaker") as chip:
        actual, before = predictions()
        y, misses = 0.0, []
        for step, u in enumerate(rng.uniform(-1, 1, STEPS)):
            if step == STEPS * 3 // 4:
                chip.rate /= 4  # smaller steps settle nearer
            following = plant(y, u)
            misses.append(chip.learn([y, u], following)[0] - following)
            y = following
        _, after = predictions()

    errors = [
        float(np.sqrt(np.mean((each - actual) ** 2)) / actual.std()) for each in (before, after)
    ]
    print(f"prediction error: {errors[0]:.1%} of the spread before, {errors[1]:.1%} after")
    with drawing(picture) as figure:
        above, below = figure.subplots(2)
        above.plot(actual, linewidth=4, color="lightgray", label="plant")
        above.plot(after, label="prediction after learning")
        above.set(xlabel="step of a drive that it has not seen", ylabel="output")
        above.legend(loc="lower right")
        blocks = np.square(misses).reshape(-1, 200).mean(axis=1)
        below.semilogy(np.arange(len(blocks)) * 200, blocks)
        below.set(xlabel="learning step", ylabel="mean squared error")
    return errors[0], errors[1]


if __name__ == "__main__":
    main(*sys.argv[1:])
