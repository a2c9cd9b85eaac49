"""A controller that goes on learning when its motor loses half its strength.

The network is the plant's inverse: given the speed now and the speed wanted next, it gives the
drive. Each step also shows it a true example, the drive that led to the speed that really came.
Run `python examples/adaptive_control.py [PICTURE]`.
"""

import sys

import numpy as np

import neurogate
from neurogate.plots import drawing

HIDDEN = 12
STEPS, CHANGE = 3000, 1000
WANTED = 0.5 * np.sin(np.arange(STEPS) * 0.05) + 0.3 * np.sin(np.arange(STEPS) * 0.13)


def motor(speed: float, drive: float, *, worn: bool = False) -> float:
    """The next speed. Drag grows with its square; wear halves the gain and adds a load."""
    gain, load = (0.25, 0.05) if worn else (0.5, 0.0)
    return 0.8 * speed - 0.1 * speed * abs(speed) + gain * drive - load


def controller() -> neurogate.Design:
    speeds, drives = np.random.default_rng(0).uniform([-1, -2], [1, 2], (2000, 2)).T
    inputs = np.column_stack([speeds, np.vectorize(motor)(speeds, drives)])
    return neurogate.learn((inputs, drives), rule="backprop", hidden=HIDDEN, epochs=5)


def speeds(design: neurogate.Design, *, learning: bool) -> np.ndarray:
    history = [0.0]
    with design.open(on="sim", board="icebreaker") as chip:
        for step, wanted in enumerate(WANTED):
            speed = history[-1]
            drive = chip.step([speed, wanted])[0]
            history.append(motor(speed, drive, worn=step >= CHANGE))
            if learning:
                chip.learn([speed, history[-1]], drive)
    return np.array(history[1:])


def main(picture: str = "adaptive_control.png") -> tuple[float, float]:
    """The tracking error of the frozen and of the learning network, over the last 1,000 steps."""
    design = controller()
    misses = {
        name: speeds(design, learning=name == "learning") - WANTED
        for name in ("frozen", "learning")
    }
    frozen, learning = (float(np.sqrt(np.mean(each[-1000:] ** 2))) for each in misses.values())
    print(f"tracking error after the change: {frozen:.4f} frozen, {learning:.4f} learning")
    with drawing(picture) as figure:
        axes = figure.subplots()
        for name, each in misses.items():
            axes.plot(each, linewidth=0.8, label=name)
        axes.axvline(CHANGE, color="gray", linestyle="--", label="the motor wears")
        axes.set(xlabel="step", ylabel="speed less the wanted speed")
        axes.legend()
    return frozen, learning


if __name__ == "__main__":
    main(*sys.argv[1:])
