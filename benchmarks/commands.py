"""Every quick command and its Python call: cold and warm, at a usual size and ten times that."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification

import neurogate
from benchmarks.common import parser, timed

ROWS, FEATURES, NEURONS, NODES = 2000, 40, 100, 60


def make_inputs(scale: int) -> None:
    rng = np.random.default_rng(scale)
    x, y = make_classification(
        ROWS * scale, FEATURES, n_informative=12, n_classes=5, random_state=1
    )
    header = ",".join([*(f"f{index}" for index in range(FEATURES)), "label"])
    np.savetxt("data.csv", np.column_stack([x * 50, y]), "%.5g", ",", header=header, comments="")
    np.save("states.npy", rng.uniform(-1, 1, (ROWS * scale, 8)))
    np.save("patterns.npy", rng.choice([-1, 1], (NEURONS * scale // 10, NEURONS * scale)))
    edges = rng.integers(1, NODES * scale + 1, (4 * NODES * scale, 2))
    lines = [f"{NODES * scale} {len(edges)}", *(f"{i} {j} 1" for i, j in edges)]
    Path("graph.txt").write_text("\n".join(lines))


def jobs(model: Path) -> dict[str, Callable[[], object] | None]:
    """Command lines, in an order in which each finds its input, and the same from Python."""
    load = neurogate.load
    return {
        "--help": None,
        "train data.csv -o net.ng": lambda: neurogate.train("data.csv"),
        f"import {model} --calibrate states.npy -o imported.ng": lambda: neurogate.import_model(
            model, "states.npy"
        ),
        "learn data.csv --rule backprop -o learner.ng": lambda: neurogate.learn(
            "data.csv", rule="backprop"
        ),
        "store patterns.npy -o memory.ng": lambda: neurogate.store("patterns.npy"),
        "solve graph.txt": lambda: neurogate.solve("graph.txt"),
        "info net.ng": lambda: load("net.ng").info(),
        "run net.ng data.csv -o out.csv": lambda: load("net.ng").run("data.csv", output="out.csv"),
        "run memory.ng patterns.npy": lambda: load("memory.ng").run("patterns.npy"),
        "verify net.ng data.csv": lambda: load("net.ng").verify("data.csv"),
        "verilog net.ng -o verilog": lambda: load("net.ng").verilog("verilog"),
        "faults net.ng data.csv": lambda: load("net.ng").faults("data.csv"),
    }


def run_command(line: str) -> tuple[float, float]:
    """Processor seconds, and peak megabytes, of the command and its children."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "neurogate", *line.split()], **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"neurogate {line} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    model = parser(__doc__).parse_args().data.resolve() / "onnx" / "rl_lunarlander.onnx"
    print(f"{'':32}{'size':>5}{'command s':>11}{'peak MB':>9}{'warm call s':>13}")
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["NEUROGATE_CACHE"] = str(Path(folder) / "cache")
            make_inputs(scale)
            for line, call in jobs(model).items():
                seconds, megabytes = run_command(line)
                warm = f"{timed(call)[1]:13.2f}" if call else ""
                name = " ".join(Path(word).name for word in line.split()[:2])
                print(f"{name:32}{scale:4}x{seconds:11.2f}{megabytes:9.0f}{warm}", flush=True)


if __name__ == "__main__":
    main()
