"""A third party's pendulum controller: its specification in closed loop, and its latency."""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import neurogate
from benchmarks.common import parser, report
from examples import pendulum

HARDWARE = {"ulx3s-85f": ("unrolled", 0.5), "icebreaker": ("folded", 10)}


def controller(path: Path) -> tuple[neurogate.Design, np.ndarray]:
    """Calibrated on the angles and rates that the loop passes through, with room to spare."""
    states = np.random.default_rng(0).uniform([-0.2, -1.5], [1.3, 0.5], (2000, 2))
    return neurogate.import_model(path, calibrate=states), states


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--boards", nargs="+", choices=HARDWARE, default=list(HARDWARE))
    arguments.add_argument("--build", action="store_true", help="build, for the real clock")
    options = arguments.parse_args()
    path = options.data / "onnx" / "arch_single_pendulum.onnx"
    design, states = controller(path)
    session = onnxruntime.InferenceSession(path)
    name = session.get_inputs()[0].name
    wanted = np.ravel([session.run(None, {name: row[None]})[0] for row in states.astype("f4")])
    error = np.abs(design.run(states).outputs[:, 0] - wanted).max() / np.ptp(wanted)
    report("largest difference from onnxruntime", 100 * error, "% of range")
    for board in options.boards:
        engine, target = HARDWARE[board]
        angles, latencies = pendulum.close_loop(design, 1, on="sim", board=board, engine=engine)
        window = pendulum.specified(angles)
        report(f"{board}: least angle from 0.5 s to 1 s", window.min(), "rad", "0 or more")
        report(f"{board}: greatest angle from 0.5 s to 1 s", window.max(), "rad", "1 or less")
        report(f"{board}: latency", max(latencies), "cycles")
        report(f"{board}: jitter", max(latencies) - min(latencies), "cycles", "0")
        if options.build:
            with tempfile.TemporaryDirectory() as folder:
                built = design.build(folder, board=board, engine=engine, seeds=1)
            report(f"{board}: cells", built.resources["lut"])
            report(f"{board}: clock", built.clock_mhz, "MHz")
            report(f"{board}: latency", max(latencies) / built.clock_mhz, "us", f"under {target}")


if __name__ == "__main__":
    main()
