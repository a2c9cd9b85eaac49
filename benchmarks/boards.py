"""The folded engine on several boards, and the estimates of `info` on every family."""

import tempfile
from dataclasses import asdict
from pathlib import Path

from sklearn.datasets import load_digits

import neurogate
from benchmarks.common import build, empty_cache, parser, timed
from benchmarks.page import Table, figure, megahertz
from neurogate.boards.bitstream import synthesise_top, top_sources, usable_clocks
from neurogate.boards.families import family_of
from neurogate.boards.flow import count_cells
from neurogate.boards.uart_core import UartCore
from neurogate.verbs.build import Build
from neurogate.verbs.design import Design
from neurogate.verbs.hardware import plan_hardware
from tests.graphs import random_graph
from tests.networks import random_network

NNGEN_CYCLES, NNGEN_DSPS, NNGEN_MHZ = 3225, 3, 68
NNGEN_4X4_CYCLES = 1233
BUILDS = Table(
    "Boards: a small network",
    "These are whole builds of 8-bit digits, 64-32-10, on the folded engine with its link.",
    ["Board", "Lanes", "Cells", "Clock", "Cycles a sample", "Samples/s", "GMAC/s", "Build"],
)
NNGEN = Table(
    "Boards: beside NNgen",
    """
    The network of the table above runs one sample at a time on an ECP5. NNgen 1.3.4's figures
    include its bus transfers, and are quoted from a run of their own with the same tools. Its 4×4
    setting has only a count of cycles, so it is given the default's clock.
    """,
    ["Hardware", "DSPs", "Cells", "Clock", "Cycles", "Latency", "Samples/s for each DSP"],
)
ESTIMATES = Table(
    "Boards: estimates",
    """
    This is the error of what `info` estimates, against the packed design. The three networks are
    ones to which the estimate was not fitted. Blocks are DSPs and RAMs.
    """,
    ["Board", "Error in logic cells", "Blocks miscounted"],
)


def digits() -> Design:
    return neurogate.train(load_digits(return_X_y=True), hidden=(32,), bits=8)


def small_build(board: str, lanes: int | str) -> Build:
    design = digits()
    with empty_cache():
        built, seconds = timed(lambda: build(design, board=board, engine="folded", lanes=lanes))
    BUILDS.put(
        f"`{board}`",
        built.lanes,
        built.resources["lut"],
        megahertz(built.clock_mhz),
        built.cycles_per_sample,
        built.samples_per_second,
        built.samples_per_second * design.model.weight_count / 1e9,
        figure(seconds, "s"),
    )
    return built


def against_nngen() -> None:
    built = small_build("ulx3s-12f", 16)
    used = built.resources
    for name, dsps, cells, mhz, cycles in (
        ("neurogate, `ulx3s-12f`", used["dsp"], used["lut"], built.clock_mhz, built.latency_cycles),
        ("NNgen, default", NNGEN_DSPS, 8905, NNGEN_MHZ, NNGEN_CYCLES),
        ("NNgen, 4×4 parallelism", "", "", NNGEN_MHZ, NNGEN_4X4_CYCLES),
    ):
        rate = dsps and 1e6 * mhz / cycles / dsps
        NNGEN.put(name, dsps, cells, megahertz(mhz), cycles, figure(cycles / mhz, "µs"), rate)


def other_boards() -> None:
    for board in ("icesugar", "colorlight-i5", "tangnano20k"):
        small_build(board, 8)
    small_build("tangnano9k", "max")


def estimates() -> None:
    """On networks to which the estimate was not fitted."""
    networks = {
        6: random_network((30, 20, 20, 2), bits=6, activations=("relu", "sigmoid")),
        4: random_graph(5, ["convolution", "pool", "residual", "state"], bits=8),
        3: random_network((12, 40, 7), bits=11, output_bits=16, classifier=True),
    }
    for name in ("icebreaker", "hx8k-evn", "ulx3s-12f", "tangnano9k"):
        errors, wrong = [], 0
        for lanes, network in networks.items():
            plan, board = plan_hardware(network, board=name, engine="folded", lanes=lanes)
            with tempfile.TemporaryDirectory() as folder:
                core = UartCore(plan, board)
                sources = top_sources(core, usable_clocks(core)[0])
                netlist = synthesise_top(sources, board, Path(folder))
                chip = family_of(board.family).device_arguments(board, pads=True)
                used = asdict(count_cells(netlist, board, chip))
            guess = asdict(plan.resources + board.target.overhead)
            errors.append(f"{guess['lut'] / used['lut'] - 1:+.0%}")
            wrong += sum(abs(guess[block] - used[block]) for block in ("dsp", "bram", "spram"))
        ESTIMATES.put(f"`{name}`", ", ".join(errors), wrong)


CASES = {"nngen": against_nngen, "others": other_boards, "estimates": estimates}

if __name__ == "__main__":
    for case in parser(__doc__, CASES).parse_args().only:
        CASES[case]()
