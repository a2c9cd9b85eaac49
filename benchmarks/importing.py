"""Import each public model with no option but its calibration data, beside its own runtime.

Errors are measured on new samples. Then the golden model runs the keyword spotter beside LiteRT.
"""

import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

import neurogate
from benchmarks.common import parser, report, run_command, timed
from neurogate.frontend.importers.calibrate import needs_data
from neurogate.frontend.importers.model import read_model
from neurogate.golden.graph import Graph
from tests.onnx_models import inputs_for
from tests.tflite_models import RNNOISE_STATES, interpreter_for, photo_crops, shared_inputs

CALIBRATION, NEW = 2000, 10_000
NEW_WORK = 2**35
"""In products: a large model is measured on fewer new samples."""


def samples(path: Path, size: int, data: Path, count: int, seed: int) -> NDArray:
    name, rng = path.stem, np.random.default_rng(seed)
    if size == 784:
        return inputs_for(name, size, data, count, seed)
    if path.suffix == ".tflite" or name in ("kws_int8", "ad_int8"):
        return shared_inputs(path, data, count, seed)
    if name.startswith(("ic_", "resnet8")):
        pixels = photo_crops(count, 32, rng).reshape(count, -1, 3).mT.reshape(count, -1)
        return pixels if name.startswith("ic_") else pixels / 255
    if name.startswith("kws_mlp"):
        return np.load(data / "signals" / "kws_finn.npz")["x"][:count].reshape(-1, size) * 0.33674
    return inputs_for(name, size, data, count, seed)


def measure(path: Path, data: Path, folder: Path, *, verify: bool) -> None:
    name, states = path.name, RNNOISE_STATES if "rnnoise" in path.name else ()
    source = read_model(path, states=states)
    graph, size = source.graph, source.graph.input_size
    options = [f"--state={input}:{output}" for input, output in states]
    if calibrated := needs_data(graph):
        np.save(folder / "rows.npy", samples(path, size, data, CALIBRATION, seed=0))
        options.append(f"--calibrate={folder / 'rows.npy'}")
    seconds, megabytes = run_command("import", path, *options, "-o", folder / "net.ng")
    report(f"{name}: import", seconds, "s", "under 30")
    report(f"{name}: peak memory", megabytes, "MB", "under 2,000")

    design = neurogate.load(folder / "net.ng")
    model = design.model
    assert isinstance(model, Graph) and source.run
    terms = [term for layer in model.layers for term in layer.terms if not term.elementwise]
    report(f"{name}: widest weights", max(term.weight_format.bits for term in terms), "bits")
    report(f"{name}: widest activations", max(model.formats[t.source].bits for t in terms), "bits")

    x = samples(path, size, data, min(NEW, max(200, NEW_WORK // graph.work)), seed=1)
    got, wanted = design.run(x).outputs, source.run(x).outputs
    spans = np.ones(1) if model.softmax else np.maximum(np.ptp(wanted, axis=0), 1e-6)
    errors, aim = 100 * np.abs(got - wanted) / spans, "at most 1" if not graph.on_grid else ""
    report(f"{name}: error of 999 in 1,000", np.quantile(errors.max(axis=1), 0.999), "%", aim)
    report(f"{name}: largest error", errors.max(), "% of range")
    report(f"{name}: RMS error", np.sqrt(np.square(errors).mean()), "% of range")
    if (model.labels or size == 784) and wanted.shape[1] > 1:
        same = np.mean(got.argmax(axis=1) == wanted.argmax(axis=1))
        report(f"{name}: same winner", 100 * same, "%", f"at least {99.5 if calibrated else 99}")
    if size == 784:
        digits = np.load(data / "mnist" / "test.npz")["y"][: len(x)]
        report_accuracy(name, got.argmax(axis=1), wanted.argmax(axis=1), digits)
    if verify:
        checked = design.verify(x[: 50 if model.is_dense_chain else 3], engine="folded")
        report(f"{name}: mismatches in simulated hardware", checked.mismatches, "", "0")


def report_accuracy(name: str, got: NDArray, wanted: NDArray, labels: NDArray) -> None:
    aim = f"within 0.3 of the runtime's {100 * np.mean(wanted == labels):.2f}"
    report(f"{name}: accuracy", 100 * np.mean(got == labels), "%", aim)


def race_keyword_spotter(data: Path) -> None:
    """From codes to winners, on one thread; each side's best of three."""
    path, clips = data / "models" / "kws_int8.tflite", np.load(data / "signals" / "kws01.npz")
    model, interpreter = neurogate.import_model(path).model, interpreter_for(path)
    (input,), (output,) = interpreter.get_input_details(), interpreter.get_output_details()
    codes = model.encode(clips["x"].reshape(len(clips["x"]), -1))[0]
    scale, zero_point = input["quantization"]
    stored = (np.rint(clips["x"] / scale) + zero_point).clip(-128, 127).astype(np.int8)

    def litert() -> NDArray:
        winners = []
        for clip in stored:
            interpreter.set_tensor(input["index"], clip.reshape(input["shape"]))
            interpreter.invoke()
            winners.append(interpreter.get_tensor(output["index"]).argmax())
        return np.array(winners)

    with threadpool_limits(1):
        (got, ours), (wanted, theirs) = (
            min((timed(job) for _ in range(3)), key=lambda run: run[1])
            for job in (lambda: model.compute(codes).codes[:, -1], litert)
        )
    report("keyword spotter: golden model", len(codes) / ours, "clips/s")
    report("keyword spotter: LiteRT's reference kernels", len(codes) / theirs, "clips/s")
    report("keyword spotter: speed beside LiteRT", theirs / ours, "times", "at least 2")
    report_accuracy("keyword spotter", got, wanted, clips["y"])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--verify", action="store_true", help="simulate each dense design too")
    arguments.add_argument("--only", default="", help="a part of the models' file names")
    options = arguments.parse_args()
    race_keyword_spotter(options.data)
    for kind in ("models", "onnx"):
        for path in sorted(
            (options.data / kind).glob(f"*{options.only}*" if options.only else "*")
        ):
            with tempfile.TemporaryDirectory() as folder:
                measure(path, options.data, Path(folder), verify=options.verify)


if __name__ == "__main__":
    main()
