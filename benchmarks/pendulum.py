"""A third party's pendulum controller: its specification in closed loop, and its latency."""

from pathlib import Path

import numpy as np

import neurogate
from benchmarks.common import build, parser
from benchmarks.page import Table, figure, megahertz
from examples import pendulum

ENGINES = {"ulx3s-85f": "unrolled", "icebreaker": "folded"}
LOOP = Table(
    "Control: a pendulum",
    """
    The single pendulum of the ARCH competition starts at an angle of 1 to 1.175 and a rate of 0 to
    0.2. Its angle must lie in 0 to 1 from 0.5 s to 1 s. The competition's own controller,
    `arch_single_pendulum.onnx` (2-25-25-1), is imported with the default tolerance. It closes the
    loop on simulated hardware, from 12 starts on a grid that includes the corners. The cells
    include the link. The latency is the engine's, from sensor to actuator, and leaves out
    converters.
    """,
    ["Board", "Engine", "Angles in that span", "Cells", "Clock", "Latency", "Jitter, cycles"],
)


def controller(path: Path) -> neurogate.Design:
    """Calibrated on the angles and rates that the loop passes through, with room to spare."""
    states = np.random.default_rng(0).uniform([-0.2, -1.5], [1.3, 0.5], (2000, 2))
    return neurogate.import_model(path, calibrate=states)


def main() -> None:
    options = parser(__doc__, ENGINES).parse_args()
    design = controller(options.data / "onnx" / "arch_single_pendulum.onnx")
    for board in options.only:
        hardware = {"board": board, "engine": ENGINES[board]}
        angles, latencies = pendulum.close_loop(design, 1, on="sim", **hardware)
        window, built = pendulum.specified(angles), build(design, **hardware)
        LOOP.put(
            f"`{board}`",
            built.engine,
            f"{window.min():.3f} to {window.max():.3f}",
            built.resources["lut"],
            megahertz(built.clock_mhz),
            figure(max(latencies) / built.clock_mhz, "µs"),
            max(latencies) - min(latencies),
        )


if __name__ == "__main__":
    main()
