"""The user's wait: simulators beside Verilator, steps, the golden model and the demo."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import neurogate
from benchmarks.common import parser, report, timed
from neurogate.sim.backends import simulate
from neurogate.verbs.hardware import plan_hardware

HARDWARE = {"board": "icebreaker", "lanes": "max"}
HLS4ML_DIGITS_PER_SECOND = 29_000  # its C model at best, measured apart on a like machine


def simulators(design: neurogate.Design, x: np.ndarray, folder: Path) -> None:
    plan, _ = plan_hardware(design.model, **HARDWARE)
    codes, rates = design.model.encode(x)[0], {}
    _, first = timed(lambda: design.run(x[:1], on="sim", **HARDWARE))
    report("first result, compiled simulation, empty cache", first, "s")
    for on, count in (("sim", 1000), ("amaranth", 2)):
        with simulate(plan, on) as chip:
            outcome, seconds = timed(lambda chip=chip, count=count: chip.compute(codes[:count]))
        rates[on] = outcome.cycles / seconds
        report(f"simulation on {on}", rates[on], "cycles/s")
    report("compiled against Amaranth's simulator", rates["sim"] / rates["amaranth"], "x", "300")

    def verilate() -> None:
        """The portable export with its testbench, built with Verilator's defaults."""
        design.verilog(folder, portable=True, **HARDWARE)
        sources = "neurogate_top_tb.v", "neurogate_top.v"
        for line in (["verilator", "--binary", "-o", "bench", *sources], ["obj_dir/bench"]):
            subprocess.run(line, cwd=folder, check=True, capture_output=True)

    _, peer = timed(verilate)
    report("first result, Verilator", peer, "s")
    report("sooner than Verilator", peer / first, "x", "2")


def stepping() -> None:
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (20_000, 4))
    design = neurogate.train((x[:500], np.tanh(x[:500] @ rng.normal(size=4))), hidden=8, bits=8)
    for on, engine in (("golden", None), ("sim", "unrolled"), ("sim", "folded")):
        with design.open(on=on, engine=engine) as chip:
            _, seconds = timed(lambda chip=chip: [chip.step(row) for row in x])
        report(
            f"steps of a 4-8-1 controller, {on} {engine or ''}", len(x) / seconds, "/s", "20,000"
        )


def golden_model() -> None:
    x, y = load_digits(return_X_y=True)
    design = neurogate.train((x, y), hidden=32, bits=8)
    design.run(x)
    for samples in (x, np.tile(x, (100, 1))):
        _, seconds = timed(lambda samples=samples: design.run(samples))
        rate = len(samples) / seconds
        report(f"design.run on {len(samples):,} digits", rate, "/s")
        report("  against hls4ml's C model", rate / HLS4ML_DIGITS_PER_SECOND, "x", "10")


def main() -> None:
    data = parser(__doc__).parse_args().data / "mnist" / "test.npz"
    with tempfile.TemporaryDirectory() as name:
        os.environ["NEUROGATE_CACHE"] = str(Path(name) / "cache")
        design = neurogate.train(data, hidden=64, bits=8)
        simulators(design, np.load(data)["x"], Path(name) / "verilog")
        stepping()
        golden_model()
        started = time.perf_counter()
        _, seconds = timed(lambda: neurogate.demo(Path(name) / "demo"))
        report("demo, with an empty simulator cache", time.perf_counter() - started, "s", "60")
        report("demo, processor time", seconds, "s")


if __name__ == "__main__":
    main()
