"""A PID controller made of four neurons, in closed loop on simulated hardware.

Its step response is drawn over the one that python-control gives for the continuous loop.
Run `python examples/pid.py [PICTURE]`; it needs `pip install control`.
"""

import sys

import control
import numpy as np

import neurogate
from neurogate.plots import drawing

STEP = 0.002
KP, KI, KD, FILTER_TIME = 6.0, 5.0, 1.0, 0.1
PLANT = control.tf([1], [1, 2, 1])
TIMES = np.arange(0, 6, STEP)


def controller() -> neurogate.Design:
    """The derivative is the error less its own lagged copy, over the lag's time."""
    rate = KD / FILTER_TIME
    lag = {"kind": "lag", "time": FILTER_TIME}
    error = {"size": 1, "range": [-2, 2], "weights": {"error": [[1]]}}
    mix = {"error": [[KP + rate]], "integral": [[KI]], "lagged": [[-rate]]}
    return neurogate.circuit(
        step=STEP,
        input={"size": 2, "range": [-1.5, 1.5], "names": ["wanted", "measured"]},
        layers=[
            {"name": "error", "size": 1, "range": [-2, 2], "weights": {"input": [[1, -1]]}},
            {"name": "integral", "dynamics": "integrator", **error},
            {"name": "lagged", "dynamics": lag, **error},
            {"name": "drive", "size": 1, "range": [-20, 20], "weights": mix},
        ],
    )


def step_response(on: str = "sim") -> np.ndarray:
    plant = control.ss(PLANT).sample(STEP)
    state, response = np.zeros(plant.nstates), []
    with controller().open(on=on) as chip:
        for _ in TIMES:
            response.append((plant.C @ state).item())
            state = plant.A @ state + plant.B @ chip.step([1.0, response[-1]])
    return np.array(response)


def reference_response() -> np.ndarray:
    s = control.tf("s")
    pid = KP + KI / s + KD * s / (1 + FILTER_TIME * s)
    return control.step_response(control.feedback(pid * PLANT), TIMES).outputs


def main(picture: str = "pid.png") -> float:
    response, reference = step_response(), reference_response()
    error = float(np.abs(response - reference).max())
    print(f"largest difference from python-control: {error:.2%} of the step")
    with drawing(picture) as figure:
        above, below = figure.subplots(2, sharex=True, height_ratios=[3, 1])
        above.plot(TIMES, reference, linewidth=4, color="lightgray", label="python-control")
        above.plot(TIMES, response, label="neurons, in simulated hardware")
        above.set(ylabel="plant output")
        above.legend()
        below.plot(TIMES, 100 * (response - reference))
        below.set(xlabel="time (s)", ylabel="difference (%)")
    return error


if __name__ == "__main__":
    main(*sys.argv[1:])
