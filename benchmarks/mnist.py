"""The main job: MNIST 784-64-10 in 8 bits, trained, verified and built for the iCEBreaker."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.common import parser, report, timed

MACS = 784 * 64 + 64 * 10
HARDWARE = ("--board", "icebreaker", "--lanes", "max")


def command(*arguments: object) -> tuple[dict[str, Any], float]:
    line = [sys.executable, "-m", "neurogate", *map(str, arguments), "--json"]
    output, seconds = timed(lambda: subprocess.check_output(line, stderr=subprocess.DEVNULL))
    return json.loads(output), seconds


def main() -> None:
    data = parser(__doc__).parse_args().data / "mnist"
    with tempfile.TemporaryDirectory() as name:
        design, test = Path(name) / "mnist.ng", data / "test.npz"
        options = "--hidden", 64, "--bits", 8, "--test", test, "-o", design
        trained, seconds = command("train", data / "train.npz", *options)
        report("train", seconds, "s")
        report("accuracy", 100 * trained["accuracy"], "%", "97.0, within 0.2 of float")
        report("accuracy in floating point", 100 * trained["float_accuracy"], "%")

        verified, seconds = command("verify", design, test, *HARDWARE)
        report("verify, the whole command", seconds, "s", "about 30")
        report("mismatches in 10,000 images and the probes", verified["mismatches"], "", "0")
        report("cycles", verified["cycles"], "", f"{verified['predicted_cycles']:,}, as predicted")
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        report("peak memory of train and verify", peak, "MB", "under 1,000")

        built, seconds = command("build", design, *HARDWARE, "-o", Path(name) / "build")
        report("build", seconds, "s")
        for resource_name, count in built["resources"].items():
            report(resource_name, count)
        report("clock", built["clock_mhz"], "MHz")
        report("inferences", built["samples_per_second"], "/s", "16,000")
        report("sustained", built["samples_per_second"] * MACS / 1e9, "GMAC/s", "MARLANN: 0.375")
        report("inferences through the UART", built["link_samples_per_second"], "/s")


if __name__ == "__main__":
    main()
