"""Published models on the folded engine: whole builds with `--lanes max`, MLPerf Tiny first."""

import time
from functools import cache, partial
from pathlib import Path

import numpy as np

import neurogate
from benchmarks.common import build, empty_cache, parser, timed
from benchmarks.page import Table, figure, megahertz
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
MLPERF_PEERS = {
    "icebreaker": {
        "keywords": "Cortex-M4 43.4, M7 11.5",
        "resnet": "Cortex-M4 166, M7 41.7",
        "wake-words": "Cortex-M4 89.4, M7 24.4",
        "anomaly": "Cortex-M4 4.79, M7 1.17",
    },
    "ulx3s-85f": {
        "keywords": "fpgaConvNet on a ZedBoard 0.32, GAP9 0.48",
        "resnet": "fpgaConvNet on a Zybo 3.15, on a ZedBoard 0.41",
        "wake-words": "AnDLA 4.09, GAP9 1.13",
        "anomaly": "Qualcomm 0.07",
    },
}
OTHER_MODELS = {
    "icebreaker": ["binary", "three-bit", "lstm", "rnnoise", "wake-word-stream"],
    "ulx3s-85f": ["dense"],
}
_BUILD = [
    "Model",
    "Board",
    "Array",
    "Weights in",
    "Lanes busy",
    "Cells",
    "Clock",
    "Build",
    "Latency",
]
MLPERF = Table(
    "Folded engine: MLPerf Tiny",
    """
    These are whole builds with `--lanes max`, link included, of the int8 models as published:
    keywords (`kws`), ResNet-8 (`ic`), visual wake words (`vww`) and anomaly detection (`ad`). A
    latency runs from a sample's first beat to its result's last, and holds for any input. This is
    no MLPerf submission. The peers' latencies are MLCommons's results on silicon.
    """,
    [*_BUILD, "Peers, ms"],
    keys=2,
)
OTHERS = Table(
    "Folded engine: other published models",
    """
    The method is that of the table above. `mnist-net_256x2` is imported at 8 bits. For RNNoise and
    Okay Nabu a sample is one step.
    """,
    [*_BUILD, "Samples/s", "GMAC/s"],
    keys=2,
)
GENERAL = Table(
    "Folded engine: the general engine",
    """
    Two unlike models are built in turn for the iCEBreaker with `--general`. The second reuses the
    routed design of the first. The builds are timed by the clock.
    """,
    ["Model", "Cells", "Clock", "A sample", "Build"],
)
CLIPS = Table(
    "Checks: keyword clips",
    "`verify --board icebreaker --lanes max` gets MLPerf Tiny's keyword spotter and its clips.",
    ["Where", "Clips", "Mismatches", "Time"],
)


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


def fastest(data: Path, board: str, name: str) -> None:
    design, options = design_of(data, name), {"board": board, "lanes": "max"}
    with empty_cache():
        built, seconds = timed(lambda: build(design, **options))
    facts = design.info(**options)
    if built.lanes != facts["lanes"]:  # the first plan could not be placed
        facts = design.info(board=board, lanes=built.lanes)
    cells = [
        f"`{Path(MODELS[name]).stem}`",
        f"`{board}`",
        facts["array"],
        facts["weight_memory"],
        f"{facts['lanes_busy']:.0%}",
        built.resources["lut"],
        megahertz(built.clock_mhz),
        figure(seconds, "s"),
        figure(built.latency_cycles / built.clock_mhz / 1000, "ms"),
    ]
    if name in MLPERF_PEERS[board]:
        MLPERF.put(*cells, MLPERF_PEERS[board][name])
    else:
        rate = built.samples_per_second
        OTHERS.put(*cells, rate, rate * facts["macs_per_sample"] / 1e9)


def general(data: Path) -> None:
    with empty_cache():
        for name in ("keywords", "wake-word-stream"):
            design, started = design_of(data, name), time.perf_counter()
            built = build(design, board="icebreaker", general=True)
            assert built.reused == (name != "keywords")
            GENERAL.put(
                f"`{Path(MODELS[name]).stem}`",
                built.resources["lut"],
                megahertz(built.clock_mhz),
                figure(1000 / built.samples_per_second, "ms"),
                figure(time.perf_counter() - started, "s"),
            )


def all_clips(data: Path) -> None:
    design, options = design_of(data, "keywords"), {"board": "icebreaker", "lanes": "max"}
    clips = np.load(data / "signals" / "kws01.npz")["x"]
    for on, count in (("sim", len(clips)), ("netlist", 2), ("virtual", 2)):
        checked, seconds = timed(lambda on=on, n=count: design.verify(clips[:n], on=on, **options))
        CLIPS.put(f"`{on}`", count, checked.mismatches, figure(seconds, "s"))


if __name__ == "__main__":
    jobs = {"general": general, "clips": all_clips}
    for board, names in OTHER_MODELS.items():
        for name in [*MLPERF_PEERS[board], *names]:
            jobs[f"{name}@{board}"] = partial(fastest, board=board, name=name)
    given = parser(__doc__, jobs).parse_args()
    for job in given.only:
        jobs[job](given.data)
