"""`verilog --board`: the chip's own DSPs and RAM blocks."""

import json
import re
from dataclasses import asdict

import pytest

from neurogate import Design, InputError
from neurogate.boards.board import find_board
from neurogate.common.yowasp import run_yosys
from neurogate.sim.cell_models import expand_cells
from tests.export.designs import icarus, lint, network, run_bench, tool
from tests.networks import random_network

BLOCKS = {
    "dsp": {"SB_MAC16": 1, "MULT18X18D": 1, "MULT18X18": 1, "MULT9X9": 0.5},
    "bram": dict.fromkeys(("SB_RAM40_4K", "DP16KD", "SDPB", "SDPX9B", "DPX9B", "SP", "SPX9"), 1),
    "spram": {"SB_SPRAM256KA": 1},
}


def mnist_sized():
    return Design(random_network((784, 64, 10), classifier=True))


CASES = {
    "spram": (mnist_sized, {"board": "icebreaker", "lanes": "max"}),
    "ice40": (network, {"board": "icebreaker", "lanes": 3}),
    "wide": (lambda: network(bits=11, table_bits=12), {"board": "icebreaker", "lanes": 1}),
    "ecp5": (network, {"board": "ulx3s-12f", "lanes": 4, "bus": True}),
    "gowin": (network, {"board": "tangnano9k", "lanes": 4}),
}


@pytest.fixture(scope="module", params=CASES)
def exported(request, tmp_path_factory):
    make, options = CASES[request.param]
    design = make()
    facts = design.info(board=options["board"], lanes=options.get("lanes"))
    export = design.verilog(tmp_path_factory.mktemp(request.param), **options)
    return export, find_board(options["board"]), facts["resources"]


def test_plain_synthesis_takes_the_blocks_that_info_says(exported):
    export, board, planned = exported
    folder, link = export.verilog.parent, asdict(board.target.overhead)
    script = f"read_verilog {export.verilog.name}\nsynth_{board.family}\n"
    run_yosys(script + "tee -q -o stat.json stat -json", folder)
    cells = json.loads((folder / "stat.json").read_text())["design"]["num_cells_by_type"]
    for resource, shares in BLOCKS.items():
        used = sum(cells.get(kind, 0) * share for kind, share in shares.items())
        assert used == planned[resource] - link[resource], resource
    assert 0 < sum(count for kind, count in cells.items() if "LUT" in kind) < planned["lut"]


def test_the_testbench_passes_with_no_library_of_cells(exported):
    export = exported[0]
    assert run_bench(export) == (0, "PASS")
    assert lint(export.verilog.parent, export.verilog.name) == (0, "")


@pytest.mark.parametrize("exported", ["ice40", "wide", "ecp5", "gowin"], indirect=True)
def test_the_testbench_passes_after_a_synthesis_that_infers_dsps(exported):
    export, board, _ = exported
    folder, (models, expand) = export.verilog.parent, expand_cells(board.family)
    for name, text in models.items():
        (folder / name).write_text(text)
    options = {"ice40": "-dsp", "ecp5": "", "gowin": "-noiopads"}[board.family]
    script = f"read_verilog {export.verilog.name}\nsynth_{board.family} {options}\n"
    script += f"rename {export.module} top\ndelete top %n =A:blackbox =A:whitebox\n"
    script += f"setundef -zero -params -undriven\n{expand}"
    script += f"opt_clean -purge\nrename top {export.module}\n"
    run_yosys(script + "write_verilog -noattr expanded.v", folder)
    # The chip's registers power up as zeros; some of the models leave them undefined.
    gates = folder / "expanded.v"
    gates.write_text(re.sub(r"(?m)^(  reg (\[\d+:\d+\] )?\S+ ?);", r"\1 = 0;", gates.read_text()))
    assert icarus(folder, export.testbench.name, gates.name) == (0, "PASS")


def test_weights_in_spram_must_be_loaded_unless_the_export_is_portable(cli, tmp_path):
    design = Design(random_network((200, 64, 2)))
    design.save(tmp_path / "net.ng")
    line = "verilog", tmp_path / "net.ng", "--board", "icebreaker", "--lanes", 4
    own = cli(*line, "-o", tmp_path / "own", "--json")
    assert "load.hex" in own.err and "load.hex" in (tmp_path / "own/neurogate_top.md").read_text()
    sources = "neurogate_top_tb.v", "neurogate_top.v"
    checked = tool("verilator", "--lint-only", "--timing", *sources, folder=tmp_path / "own")
    assert (checked.returncode, checked.stderr) == (0, "")
    load = tmp_path / "own" / "load.hex"
    load.write_text(load.read_text().splitlines(keepends=True)[0] * load.read_text().count("\n"))
    assert icarus(tmp_path / "own", *sources) == (1, "FAIL")

    portable = cli(*line, "--portable", "-o", tmp_path / "portable", "--json")
    assert portable.json["cycles_per_sample"] == own.json["cycles_per_sample"]
    text = (tmp_path / "portable" / "neurogate_top.v").read_text()
    assert not re.search(r"SB_|`ifdef|wire bus_valid", text)
    assert icarus(tmp_path / "portable", *sources) == (0, "PASS")

    with pytest.raises(InputError, match="no port to load them"):
        design.verilog(tmp_path / "timed", board="icebreaker", lanes=4, period=10**5)
