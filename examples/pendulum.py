"""Train a controller for an inverted pendulum, and close the loop on simulated hardware.

The plant and the specification are those of the single pendulum in the ARCH competition: from an
angle of 1 to 1.175 and a rate of 0 to 0.2, the angle lies in 0 to 1 from 0.5 s to 1 s.
Run `python examples/pendulum.py [PICTURE]`.
"""

import sys
from itertools import product
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

import neurogate
from neurogate.plots import drawing

PERIOD = 0.05
SUBSTEPS = 10
STARTS = list(product(np.linspace(1, 1.175, 4), np.linspace(0, 0.2, 3)))


def swing(time: float, state: np.ndarray, torque: float) -> list[float]:
    """A mass of 0.5 on a rod of 0.5, under a gravity of 1, with no friction."""
    angle, rate = state
    return [rate, 2 * np.sin(angle) + 8 * torque]


def train_controller() -> neurogate.Design:
    """Imitate a law that cancels gravity and damps critically, with limited torque."""
    states = np.random.default_rng(0).uniform([-1.5, -2.5], [1.5, 2.5], (4000, 2))
    angle, rate = states.T
    torque = np.clip(-(2 * np.sin(angle) + 9 * angle + 6 * rate) / 8, -1, 1)
    return neurogate.train((states, torque), hidden=8, task="regression")


def close_loop(design: neurogate.Design, seconds: float, **where: Any) -> tuple[np.ndarray, set]:
    """The angle from each start, after every substep; and the latencies seen, in cycles."""
    moments = np.linspace(0, PERIOD, SUBSTEPS + 1)[1:]
    angles, latencies = [], set()
    with design.open(**where) as chip:
        for state in STARTS:
            angles.append([])
            for _ in range(round(seconds / PERIOD)):
                torque = chip.step(state).item()
                latencies.add(chip.cycles)
                path = solve_ivp(
                    swing, (0, PERIOD), state, t_eval=moments, args=(torque,), rtol=1e-8
                )
                angles[-1].extend(path.y[0])
                state = path.y[:, -1]
    return np.array(angles), latencies


def times_of(angles: np.ndarray) -> np.ndarray:
    return np.arange(1, angles.shape[1] + 1) * PERIOD / SUBSTEPS


def specified(angles: np.ndarray) -> np.ndarray:
    """The angles that must lie in 0 to 1."""
    times = times_of(angles).round(9)
    return angles[:, (times >= 0.5) & (times <= 1)]


def main(picture: str = "pendulum.png") -> tuple[np.ndarray, set]:
    angles, latencies = close_loop(train_controller(), 3, on="sim")
    window = specified(angles)
    print(f"from 0.5 s to 1 s the angle lies in {window.min():.3f} to {window.max():.3f}")
    print("sensor to actuator, in cycles:", *latencies)
    with drawing(picture) as figure:
        axes = figure.subplots()
        axes.fill_between([0.5, 1], 0, 1, color="honeydew", label="specification")
        axes.plot(times_of(angles), angles.T, color="tab:blue", linewidth=0.7)
        axes.set(xlabel="time (s)", ylabel="angle (rad)")
        axes.legend()
    return angles, latencies


if __name__ == "__main__":
    main(*sys.argv[1:])
