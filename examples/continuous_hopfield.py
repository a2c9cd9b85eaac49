"""A continuous Hopfield network: lag neurons with a sigmoid and symmetric weights.

From a damaged pattern it slides to the stored one, and its energy falls all the way.
Run `python examples/continuous_hopfield.py [PICTURE]`.
"""

import sys

import numpy as np

import neurogate
from neurogate.plots import drawing
from neurogate.verbs.run import Run

STEP = 0.01
PATTERNS = np.array([[1, 1, 1, 1, 0, 0, 0, 0], [1, 1, 0, 0, 1, 1, 0, 0]])
CUE = np.array([1, 1, 1, 0, 0, 0, 0, 0])
SIGNS = 2 * PATTERNS - 1
WEIGHTS = (SIGNS.T @ SIGNS) * (1 - np.eye(8))
BIASES = -WEIGHTS.sum(axis=1) / 2
CUE_STEPS = 5


def network() -> neurogate.Design:
    neurons = {
        "name": "y",
        "size": 8,
        "dynamics": {"kind": "lag", "time": 0.1},
        "activation": "sigmoid",
        "range": [-8, 8],
        "bias": BIASES,
        "weights": {"input": 4 * np.eye(8), "y": WEIGHTS},
    }
    return neurogate.circuit(step=STEP, input={"size": 8, "range": [-1, 1]}, layers=[neurons])


def energy(y: np.ndarray) -> np.ndarray:
    """Hopfield's Lyapunov function; the last term is the integral of the inverse sigmoid."""
    integral = y * np.log(y) + (1 - y) * np.log(1 - y)
    return -np.einsum("ti,ij,tj->t", y, WEIGHTS, y) / 2 - y @ BIASES + integral.sum(axis=1)


def recall(on: str = "golden") -> Run:
    """Show the cue for a few steps, and then let the network go."""
    inputs = np.zeros((200, 8))
    inputs[:CUE_STEPS] = 2 * CUE - 1
    return network().run(inputs, on=on)


def main(picture: str = "continuous_hopfield.png") -> None:
    run = recall()
    outputs = run.outputs[CUE_STEPS:]
    print(f"{CUE} became {outputs[-1].round().astype(int)}: {run.remarks['behaviour']}")
    with drawing(picture) as figure:
        above, below = figure.subplots(2, sharex=True)
        times = STEP * np.arange(len(outputs))
        above.plot(times, outputs)
        above.set(ylabel="outputs")
        below.plot(times, energy(outputs))
        below.set(xlabel="time (s)", ylabel="energy")


if __name__ == "__main__":
    main(*sys.argv[1:])
