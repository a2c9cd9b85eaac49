"""Import each public model with no option but its calibration data, beside its reference.

The error is measured on new samples, against onnxruntime or, for QONNX, the qonnx package.
"""

from pathlib import Path

import numpy as np
import onnx

import neurogate
from benchmarks.common import parser, report, timed
from neurogate.frontend.importers.model import read_model
from tests.onnx_models import (
    error_share,
    inputs_for,
    on_input_grid,
    run_onnxruntime,
    run_qonnx,
    scores,
)

CALIBRATION, NEW = 2000, 10_000


def measure(path: Path, data: Path, *, verify: bool) -> None:
    name, network = path.stem, read_model(path)
    calibration = inputs_for(name, network.input_size, data, CALIBRATION, seed=0)
    x = inputs_for(name, network.input_size, data, NEW, seed=1)
    design, seconds = timed(lambda: neurogate.import_model(path, calibration))
    model, reference = design.model, run_qonnx if network.on_grid else run_onnxruntime
    x = on_input_grid(design, x) if network.on_grid else x
    got, wanted = scores(design, x), reference(onnx.load(path), x)
    report(f"{name}: import", seconds, "s", "under 10")
    report(f"{name}: widest weights", max(one.weight_format.bits for one in model.layers), "bits")
    report(f"{name}: widest activations", max(one.bits for one in model.layer_inputs), "bits")
    report(f"{name}: largest error", 100 * error_share(got, wanted), "% of range", "at most 1")
    if model.labels or name.startswith("mnist"):
        same = np.mean(network.winners(got) == network.winners(wanted))
        report(f"{name}: same winner", 100 * same, "%", "at least 99.5")
    if name.startswith("mnist"):
        right = np.mean(got.argmax(axis=1) == np.load(data / "mnist" / "test.npz")["y"])
        report(f"{name}: accuracy", 100 * right, "%", "at least 97.9")
    if verify:
        checked = design.verify(x[:50], engine="folded")
        report(f"{name}: mismatches in simulated hardware", checked.mismatches, "", "0")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--verify", action="store_true", help="simulate each design too")
    options = arguments.parse_args()
    for path in sorted((options.data / "onnx").glob("*.onnx")):
        measure(path, options.data, verify=options.verify)


if __name__ == "__main__":
    main()
