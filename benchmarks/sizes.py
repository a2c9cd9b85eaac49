"""Time and peak memory of `train` and `import` on large inputs, each under a cap on memory."""

import multiprocessing
import resource
import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import onnx

import neurogate
from benchmarks.common import parser, report, timed
from benchmarks.training import mnist
from tests.onnx_models import chain

CAP_BYTES = 6 << 30


def long_table(data: Path, folder: Path) -> Callable[[], object]:
    numbers = ", ".join(f"round(random(), 5) x{index}" for index in range(10))
    rows = f"SELECT range id, {numbers}, 'site' || range % 5 site FROM range(1000000)"
    duckdb.execute("SET enable_progress_bar = false")
    table = duckdb.sql(f"SELECT *, if(x0 * x1 > x2, 'yes', 'no') AS label FROM ({rows})")
    table.write_csv(str(folder / "long.csv"))
    return lambda: neurogate.train(folder / "long.csv")


def wide_table(data: Path, folder: Path) -> Callable[[], object]:
    np.savetxt(folder / "wide.csv", np.column_stack(mnist(data, "train")), "%d", ",")
    return lambda: neurogate.train(folder / "wide.csv", bits=8)


def many_images(data: Path, folder: Path) -> Callable[[], object]:
    x, y = mnist(data, "train")
    np.savez(folder / "many.npz", x=np.tile(x, (10, 1)), y=np.tile(y, 10))
    return lambda: neurogate.train(folder / "many.npz", bits=8)


def large_model(data: Path, folder: Path) -> Callable[[], object]:
    rng = np.random.default_rng(0)
    shapes = (784, 1280), (1280, 1280), (1280, 10)
    first, second, last = (("MatMul", rng.normal(size=shape) / 30) for shape in shapes)
    onnx.save(chain(["N", 784], first, ("Relu",), second, ("Relu",), last), folder / "large.onnx")
    return lambda: neurogate.import_model(folder / "large.onnx", mnist(data, "test")[0][:2000])


CASES = {
    "train, CSV of 1,000,000 x 13": long_table,
    "train, CSV of 60,000 x 785": wide_table,
    "train, npz of 600,000 x 784": many_images,
    "import, 2.7 million weights": large_model,
}


def measure(name: str, data: Path) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    with tempfile.TemporaryDirectory() as folder:
        _, seconds = timed(CASES[name](data, Path(folder)))
    report(f"{name}: time", seconds, "s")
    report(f"{name}: peak memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10, "MiB")


def main() -> None:
    data = parser(__doc__).parse_args().data
    for name in CASES:
        process = multiprocessing.get_context("spawn").Process(target=measure, args=(name, data))
        process.start()
        process.join()


if __name__ == "__main__":
    main()
