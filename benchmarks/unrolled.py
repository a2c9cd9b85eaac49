"""Cells, Fmax and generation time of the unrolled engine, beside alkaid.

alkaid pins its own dependencies: install it elsewhere and name that Python with `--alkaid`.
"""

import json
import subprocess
import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

import neurogate
from benchmarks.common import parser, report, timed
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
PEER_STAGES = {"cmvm16": 12, "random": 12, "64x64": 16, "digits": 16, "lean": 16, "jet": 24}


def exact_product(matrix: np.ndarray) -> Graph:
    extremes = np.array([[-128], [127]]).repeat(len(matrix), axis=1)
    return neurogate.import_model(matrix, calibrate=extremes, tolerance=0).model


def network_of(name: str, data: Path, seed: int) -> Graph:
    rng = np.random.default_rng(seed)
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

    design = neurogate.train(load_digits(return_X_y=True), hidden=(32,), lean=True, seed=seed)
    report("lean: held-out accuracy", 100 * design.report["accuracy"], "%", "96")
    return design.model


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


def show(name: str, found: Measurement) -> None:
    report(f"{name}: packed cells", found.resources.lut)
    report(f"{name}: flip-flops", found.resources.ff)
    if found.fmax_mhz:
        report(f"{name}: Fmax", found.fmax_mhz, "MHz")


def ours(case: str, network: Graph, board: Board, mhz: float | None, options: Namespace) -> int:
    target = replace(board.target, capacity=None)
    plan, planning = timed(lambda: make_plan(network, target, Constraints("unrolled", mhz=mhz)))
    _, elaborating = timed(lambda: to_rtlil(make_engine(plan)))
    report(f"{case}: generation", planning + elaborating, "s")
    report(f"{case}: adders", plan.summary()["adders"])
    report(f"{case}: latency", plan.latency_cycles, "cycles")
    report(f"{case}: estimated cells", plan.resources.lut)
    if options.verify:
        with simulate(plan, "sim") as chip:
            report(f"{case}: mismatches in simulation", verify_chip(chip).mismatches)
    if case == "64x64":
        return 0
    found = measure(make_engine(plan), board, route=case in ROUTED, seed=options.place_seed)
    show(case, found)
    if found.fmax_mhz:
        report(f"{case}: latency", 1000 * plan.latency_cycles / found.fmax_mhz, "ns")
    return found.resources.lut


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    arguments.add_argument("--alkaid", type=Path, help="a Python that has alkaid 0.8.2")
    arguments.add_argument("--verify", action="store_true", help="also simulate each design")
    arguments.add_argument("--seed", type=int, default=0, help="of random matrices and training")
    arguments.add_argument("--place-seed", type=int, default=1)
    options = arguments.parse_args()
    for case in options.cases:
        name, _, ice40 = case.partition("-")
        board = find_board("hx8k-evn" if ice40 else "ulx3s-85f")
        network = network_of(name, options.data, options.seed)
        cells = ours(case, network, board, 0 if ice40 else None, options)
        if not options.alkaid:
            continue
        stages = 1 if ice40 else PEER_STAGES[name]
        verilog, seconds = timed(lambda n=network, s=stages: alkaid_verilog(options.alkaid, n, s))
        report(f"{case}, alkaid: generation", seconds, "s")
        if cells:
            read = "read_verilog -sv top.v"
            peer = measure_source(
                "top.v", verilog, read, board, route=case in ROUTED, seed=options.place_seed
            )
            show(f"{case}, alkaid", peer)
            report(f"{case}: cells against alkaid's", cells / peer.resources.lut, "x")


if __name__ == "__main__":
    main()
