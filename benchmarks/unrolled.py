"""Cells, Fmax and generation time of the unrolled engine, beside alkaid.

alkaid pins its own dependencies: install it elsewhere and name that Python with `--alkaid`.
"""

import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import neurogate
from benchmarks.common import parser, timed
from benchmarks.page import Table, figure
from neurogate.boards.board import Board, find_board
from neurogate.boards.measure import Measurement, measure, measure_source
from neurogate.golden.graph import Graph
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Constraints
from neurogate.rtl.ports import make_engine
from neurogate.rtl.rtlil import to_rtlil
from neurogate.sim.backends import simulate
from neurogate.sim.verify import verify_chip

CASES = ("cmvm16", "cmvm16-ice40", "random", "random-ice40", "64x64", "digits", "lean", "jet")
ROUTED = ("cmvm16", "lean")
"""The rest are only packed: the large ones would take hours to route."""
UNPACKED = ("64x64",)
PEER_STAGES = {"cmvm16": 12, "random": 12, "64x64": 16, "digits": 16, "lean": 16, "jet": 24}
SIZES = Table(
    "Unrolled engine: beside alkaid",
    """
    Cells are packed `TRELLIS_COMB` on an ECP5-85F (speed 6, out of context), or `ICESTORM_LC` in
    one stage for the iCE40 cases, with inputs and outputs registered. Two cases are routed too.
    Generation runs from the design to a netlist for yosys. The peer is alkaid 0.8.2 with
    `ternary_fuse=False`, and is installed apart and named with `--alkaid`. Both are checked against
    the same golden model. Our cells include back-pressure and a classifier's winner, and on the
    iCE40 a second row of 304 output registers. alkaid's do not.

    `cmvm16` is an exact product with a 16×16 int8 matrix. `random` is another such matrix, and
    `64x64` a larger one. `digits` is a plainly trained 64-32-10 network of 6-bit weights, and
    `lean` is one from `train --lean`, so **the gain between those two comes from the training**.
    `jet` is the QONNX jet tagger, 16-64-32-32-5, with 11-bit inputs.
    """,
    ["Case", "Tool", "Generation", "Stages", "Cells", "Estimate", "Fmax"],
    keys=2,
)


def exact_product(matrix: np.ndarray) -> Graph:
    extremes = np.array([[-128], [127]]).repeat(len(matrix), axis=1)
    return neurogate.import_model(matrix, calibrate=extremes, tolerance=0).model


def network_of(name: str, data: Path) -> Graph:
    rng = np.random.default_rng(11)
    if name == "cmvm16":
        return exact_product(np.load(data / "integer" / "cmvm16.npy"))
    if name in ("random", "64x64"):
        return exact_product(rng.integers(-128, 128, (16, 16) if name == "random" else (64, 64)))
    if name == "jet":
        path = data / "onnx" / "qkeras_jettagging.onnx"
        return neurogate.import_model(path, calibrate=rng.normal(size=(1000, 16)), bits=11).model
    if name == "digits":
        given = np.load(data / "integer" / "digits_mlp.npz")
        hidden = {"weights": given["W1"], "bias": given["b1"], "shift": given["shift"]}
        layers = [hidden | {"clip": (0, 63)}, (given["W2"], given["b2"])]
        return neurogate.import_model(layers, calibrate=given["X_test"], tolerance=0).model
    from sklearn.datasets import load_digits

    return neurogate.train(load_digits(return_X_y=True), hidden=(32,), lean=True).model


def alkaid_verilog(python: Path, network: Graph, stages: int) -> str:
    """alkaid gives the scores alone, with no winner and no back-pressure."""
    samples, _ = network.probes(np.random.default_rng(0), 200)
    layers = [
        {name: getattr(layer, name).tolist() for name in ("weights", "biases", "shifts")}
        | {name: getattr(layer.narrowing, name) for name in ("low", "high", "rounding")}
        for layer in network.unshifted.layers
    ]
    job = {"low": network.input.format.low, "high": network.input.format.high, "layers": layers}
    outputs = network.compute(samples).codes[:, : network.output.size]
    job |= {"stages": stages, "samples": samples.tolist(), "outputs": outputs.tolist()}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.json").write_text(json.dumps(job))
        script = Path(__file__).with_name("alkaid_peer.py")
        subprocess.run([python, "-P", script, "job.json", "out"], cwd=folder, check=True)
        files = sorted(Path(folder, "out", "src").rglob("*.v"))
        return "\n".join(file.read_text() for file in files if "wrapper" not in file.name)


def put(
    case: str,
    tool: str,
    seconds: float,
    stages: int,
    found: Measurement | None,
    estimate: int | str = "",
) -> None:
    cells = found.resources.lut if found else ""
    fmax = figure(found.fmax_mhz, "MHz") if found and found.fmax_mhz else ""
    SIZES.put(f"`{case}`", tool, figure(seconds, "s"), stages, cells, estimate, fmax)


def ours(case: str, network: Graph, board: Board, mhz: float | None) -> None:
    target = replace(board.target, capacity=None)
    plan, planning = timed(lambda: make_plan(network, target, Constraints("unrolled", mhz=mhz)))
    _, elaborating = timed(lambda: to_rtlil(make_engine(plan)))
    with simulate(plan, "sim") as chip:
        assert verify_chip(chip).mismatches == 0
    found = None if case in UNPACKED else measure(make_engine(plan), board, route=case in ROUTED)
    put(case, "neurogate", planning + elaborating, plan.latency_cycles, found, plan.resources.lut)


def theirs(case: str, network: Graph, board: Board, stages: int, python: Path) -> None:
    verilog, seconds = timed(lambda: alkaid_verilog(python, network, stages))
    source = "top.v", verilog, "read_verilog -sv top.v"
    found = None if case in UNPACKED else measure_source(*source, board, route=case in ROUTED)
    put(case, "alkaid", seconds, stages, found)


def main() -> None:
    arguments = parser(__doc__, CASES)
    arguments.add_argument("--alkaid", type=Path, help="a Python that has alkaid 0.8.2")
    options = arguments.parse_args()
    for case in options.only:
        name, _, ice40 = case.partition("-")
        board = find_board("hx8k-evn" if ice40 else "ulx3s-85f")
        network = network_of(name, options.data)
        ours(case, network, board, 0 if ice40 else None)
        if options.alkaid:
            theirs(case, network, board, 1 if ice40 else PEER_STAGES[name], options.alkaid)


if __name__ == "__main__":
    main()
