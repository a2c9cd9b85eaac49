"""Published models on the folded engine: whole builds with `--lanes max`, MLPerf Tiny first.

Peers' latencies are MLCommons's published results on silicon. Ours are simulated cycles at a clock
that the routed design meets, and are no MLPerf submission.
"""

import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

import neurogate
from benchmarks.common import empty_cache, parser, report, timed
from neurogate.verbs.design import Design
from tests.tflite_models import RNNOISE_STATES

MODELS = {
    "keywords": "models/kws_int8.tflite",
    "resnet": "models/ic_int8.tflite",
    "wake-words": "models/vww_int8.tflite",
    "anomaly": "models/ad_int8.tflite",
    "binary": "models/tfc_1w1a_qonnx.onnx",
    "three-bit": "models/kws_mlp_w3a3_qonnx.onnx",
    "lstm": "models/mnist_lstm_float.tflite",
    "rnnoise": "models/rnnoise_int8.tflite",
    "wake-word-stream": "models/okay_nabu_stream_int8.tflite",
    "dense": "onnx/mnist-net_256x2.onnx",
}
AIMS = {
    "icebreaker": {
        "keywords": "4.3 ms; Cortex-M4 43.4, M7 11.5",
        "resnet": "20 ms; Cortex-M7 41.7",
        "wake-words": "40 ms; Cortex-M4 89.4",
        "anomaly": "",
        "binary": "100,000 a second",
        "three-bit": "0.35 ms",
        "lstm": "",
        "rnnoise": "a step in 10 ms",
        "wake-word-stream": "a step in 10 ms",
    },
    "ulx3s-85f": {
        "keywords": "0.30 ms; fpgaConvNet on a ZedBoard 0.32",
        "resnet": "0.8 ms; fpgaConvNet on a Zybo 3.15, on a ZedBoard 0.41",
        "wake-words": "2.0 ms; AnDLA 4.09",
        "anomaly": "0.035 ms; Qualcomm 0.07",
        "dense": "24 GMAC/s",
    },
}


@cache
def design_of(data: Path, name: str) -> Design:
    options = {}
    if name in ("lstm", "dense"):
        options["calibrate"] = np.load(data / "mnist" / "train.npz")["x"][:3000] / 255
    if name == "dense":
        options["bits"] = 8
    if name == "rnnoise":
        options["state"] = RNNOISE_STATES
    return neurogate.import_model(data / MODELS[name], **options)


def build(data: Path, board: str, name: str) -> None:
    design, options = design_of(data, name), {"board": board, "lanes": "max"}
    facts = design.info(**options)
    with empty_cache(), tempfile.TemporaryDirectory() as folder:
        built, seconds = timed(lambda: design.build(folder, **options))
        started = time.perf_counter()
        assert design.build(folder, **options).reused
        again = time.perf_counter() - started
    print(f"{name} on {board}: {facts['array']}, {facts['weight_memory']}, {built.resources}")
    report("  clock", built.clock_mhz, "MHz")
    report("  latency", built.latency_cycles, "cycles")
    report("  latency", built.latency_cycles / built.clock_mhz / 1000, "ms", AIMS[board][name])
    report("  samples", built.samples_per_second, "/s")
    report("  sustained", built.samples_per_second * facts["macs_per_sample"] / 1e9, "GMAC/s")
    report("  lanes busy", 100 * facts["lanes_busy"], "%")
    report("  build", seconds, "CPU s")
    report("  build again, by the clock", again, "s", "under 15")


def general(data: Path) -> None:
    """Two unlike designs on one routed engine."""
    with empty_cache(), tempfile.TemporaryDirectory() as folder:
        for name in ("keywords", "wake-word-stream"):
            design, started = design_of(data, name), time.perf_counter()
            built = design.build(folder, board="icebreaker", general=True)
            seconds = time.perf_counter() - started
            print(f"{name} on the general engine: reused {built.reused}, {built.resources}")
            report("  clock", built.clock_mhz, "MHz")
            report("  a sample", 1000 / built.samples_per_second, "ms")
            report("  build, by the clock", seconds, "s", "under 15" * built.reused)


def all_clips(data: Path) -> None:
    design, options = design_of(data, "keywords"), {"board": "icebreaker", "lanes": "max"}
    clips = np.load(data / "signals" / "kws01.npz")["x"]
    for on, count in (("sim", len(clips)), ("netlist", 2), ("virtual", 2)):
        checked, seconds = timed(lambda on=on, n=count: design.verify(clips[:n], on=on, **options))
        report(f"{count:,} keyword clips on '{on}': mismatches", checked.mismatches, "", "0")
        report("  the whole verification", seconds, "CPU s", "about 180" * (on == "sim"))


OTHERS = {"general": general, "clips": all_clips}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--boards", nargs="*", choices=AIMS, default=list(AIMS))
    arguments.add_argument(
        "--models", nargs="+", choices=[*MODELS, *OTHERS], default=[*OTHERS, *MODELS]
    )
    given = arguments.parse_args()
    for name in OTHERS.keys() & given.models:
        OTHERS[name](given.data)
    for board in given.boards:
        for name in given.models:
            if name in AIMS[board]:
                build(given.data, board, name)
