"""Every command and its Python call: cold and warm, at a usual size and ten times that."""

import os
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification

import neurogate
from benchmarks.common import parser, run_command, timed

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
    edges = edges[edges[:, 0] != edges[:, 1]]
    lines = [f"{NODES * scale} {len(edges)}", *(f"{i} {j} 1" for i, j in edges)]
    Path("graph.txt").write_text("\n".join(lines))


def jobs(model: Path) -> dict[str, Callable[[], object] | None]:
    """Command lines, in an order in which each finds its input, and the same from Python."""
    load, board = neurogate.load, "icebreaker"
    return {
        "--help": None,
        "boards": neurogate.list_boards,
        "train data.csv -o net.ng": lambda: neurogate.train("data.csv"),
        "train data.csv --lean -o lean.ng": lambda: neurogate.train("data.csv", lean=True),
        f"import {model} --calibrate states.npy -o imported.ng": lambda: neurogate.import_model(
            model, "states.npy"
        ),
        "learn data.csv --rule backprop -o learner.ng": lambda: neurogate.learn(
            "data.csv", rule="backprop"
        ),
        "store patterns.npy -o memory.ng": lambda: neurogate.store("patterns.npy"),
        "solve graph.txt": lambda: neurogate.solve("graph.txt"),
        "solve graph.txt --reads 10 --on sim": lambda: neurogate.solve(
            "graph.txt", reads=10, on="sim"
        ),
        "info net.ng": lambda: load("net.ng").info(),
        "run net.ng data.csv -o out.csv": lambda: load("net.ng").run("data.csv", output="out.csv"),
        "run memory.ng patterns.npy": lambda: load("memory.ng").run("patterns.npy"),
        "verify net.ng data.csv": lambda: load("net.ng").verify("data.csv"),
        "verify lean.ng data.csv --engine unrolled": lambda: load("lean.ng").verify(
            "data.csv", engine="unrolled"
        ),
        "verify memory.ng patterns.npy": lambda: load("memory.ng").verify("patterns.npy"),
        "verilog net.ng -o verilog": lambda: load("net.ng").verilog("verilog"),
        "faults net.ng data.csv": lambda: load("net.ng").faults("data.csv"),
        "faults memory.ng patterns.npy": lambda: load("memory.ng").faults("patterns.npy"),
        f"explore data.csv --board {board} --hidden 16 -o sweep": lambda: neurogate.explore(
            "data.csv", "sweep", board=board, hidden=[16]
        ),
        f"build net.ng --board {board} -o build": lambda: load("net.ng").build(
            "build", board=board
        ),
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    options = arguments.parse_args()
    model = options.data.resolve() / "onnx" / "rl_lunarlander.onnx"
    print(f"{'':48}{'size':>5}{'cold s':>9}{'peak MB':>9}{'warm s':>9}{'call s':>9}")
    for scale in options.scales:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            make_inputs(scale)
            for index, (line, call) in enumerate(jobs(model).items()):
                os.environ["NEUROGATE_CACHE"] = str(Path(folder, f"cache{index}"))
                (cold, megabytes), (warm, _) = (
                    run_command(*line.split()),
                    run_command(*line.split()),
                )
                called = f"{timed(call)[1]:9.2f}" if call else ""
                name = line.partition(" -o ")[0].replace(str(model), "MODEL")[:47]
                print(
                    f"{name:48}{scale:4}x{cold:9.2f}{megabytes:9.0f}{warm:9.2f}{called}", flush=True
                )


if __name__ == "__main__":
    main()
