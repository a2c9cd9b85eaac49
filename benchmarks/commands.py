"""Every command and its Python call: cold and warm, at a usual size and ten times that."""

import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal
from sklearn.datasets import make_classification

import neurogate
from benchmarks.common import empty_cache, parser, run_command, timed
from benchmarks.page import Table

ROWS, FEATURES, NEURONS, NODES, RECORDINGS = 2000, 40, 100, 60, 60
SIZES = {"usual": 1, "large": 10}
WAITS = Table(
    "Waits: commands",
    """
    The usual size is a table of 2,000 rows and 40 features, 10 patterns of 100 neurons, a graph of
    60 nodes, and 60 recordings of a second. The large size has ten times the rows, patterns,
    neurons, nodes and recordings. *Cold* is the command with empty caches of simulators and routed
    designs, and *warm* is the same again. *Call* is then the Python call in a running process. All
    three are in seconds. *MB* is the cold command's largest process.
    """,
    ["Command", "Size", "Cold", "Warm", "Call", "MB"],
    keys=2,
)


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
    for take in range(RECORDINGS * scale):
        Path(f"sounds/{take % 3}").mkdir(parents=True, exist_ok=True)
        tone = np.sin(np.arange(8000) * rng.normal(0.3 + 0.2 * (take % 3), 0.03))
        soundfile.write(
            f"sounds/{take % 3}/{take}.wav", 0.3 * tone + rng.normal(0, 0.1, 8000), 8000
        )
    drive = rng.uniform(-1, 1, ROWS * scale)
    level = signal.lfilter([0, 0.2], [1, -1.2, 0.5], np.tanh(2 * drive))
    np.savetxt("log.csv", np.column_stack([drive, level]), "%.5g", ",", header="u,y", comments="")


def jobs(model: Path) -> dict[str, Callable[[], object] | None]:
    """Command lines, in an order in which each finds its input, and the same from Python."""
    load, board = neurogate.load, "icebreaker"
    return {
        "--help": None,
        "boards": neurogate.list_boards,
        "train data.csv -o net.ng": lambda: neurogate.train("data.csv"),
        "train data.csv --lean -o lean.ng": lambda: neurogate.train("data.csv", lean=True),
        "train sounds --model conv -o words.ng": lambda: neurogate.train("sounds", model="conv"),
        "train log.csv --model narx --target y -o plant.ng": lambda: neurogate.train(
            "log.csv", model="narx", target="y"
        ),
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
        "run words.ng sounds": lambda: load("words.ng").run("sounds"),
        "run memory.ng patterns.npy": lambda: load("memory.ng").run("patterns.npy"),
        "verify net.ng data.csv": lambda: load("net.ng").verify("data.csv"),
        "verify lean.ng data.csv --engine unrolled": lambda: load("lean.ng").verify(
            "data.csv", engine="unrolled"
        ),
        "verify words.ng": lambda: load("words.ng").verify(),
        "verify net.ng --on verilog": lambda: load("net.ng").verify(on="verilog"),
        "verify memory.ng patterns.npy": lambda: load("memory.ng").verify("patterns.npy"),
        "verilog net.ng -o verilog": lambda: load("net.ng").verilog("verilog"),
        "verilog net.ng --interface wishbone -o bus": lambda: load("net.ng").verilog(
            "bus", interface="wishbone"
        ),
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
    options = parser(__doc__, SIZES).parse_args()
    model = options.data.resolve() / "onnx" / "rl_lunarlander.onnx"
    for size in options.only:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            make_inputs(SIZES[size])
            for line, call in jobs(model).items():
                with empty_cache():
                    (cold, megabytes), (warm, _) = (run_command(*line.split()) for _ in range(2))
                    called = f"{timed(call)[1]:.2f}" if call else ""
                name = line.partition(" -o ")[0].replace(str(model), "MODEL")
                WAITS.put(f"`{name}`", size, f"{cold:.2f}", f"{warm:.2f}", called, round(megabytes))


if __name__ == "__main__":
    main()
