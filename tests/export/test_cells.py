import re
from pathlib import Path

import pytest

from neurogate import CheckFailed, DoesNotFit
from neurogate.boards.standard_cells import mapping
from neurogate.sim.power_up import Gates
from tests.export.designs import controller, icarus, learner, memory, network, tiny, tool

LIBRARY = Path("/usr/share/qflow/tech/osu018/osu018_stdcells.lib")
CUT_SHORT = "library (a) { lu_table_template (t) { } cell (INV) { area : 1; pin (A"
needs_library = pytest.mark.skipif(not LIBRARY.exists(), reason="qflow-tech-osu018 is absent")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """From the library as Windows would save it; the tests judge by the original."""
    folder = tmp_path_factory.mktemp("cells")
    (folder / "My Cells.LIB").write_text(LIBRARY.read_text(), "utf-8-sig", newline="\r\n")
    return tiny().build(folder, liberty=folder / "My Cells.LIB")


@needs_library
def test_area_and_cells_are_those_of_the_netlist(built):
    areas = dict(re.findall(r"cell \((\w+)\).*?area : (\d+)", LIBRARY.read_text(), re.DOTALL))
    used = re.findall(r"^  ([A-Z]\w+) \S+ +\($", built.netlist.read_text(), re.MULTILINE)
    assert (built.cells, built.area) == (len(used), sum(int(areas[cell]) for cell in used))
    assert built.gate_equivalents == round(built.area / int(areas["NAND2X1"]))


@needs_library
def test_the_critical_path_is_the_one_that_opensta_finds(built):
    folder = built.netlist.parent
    (folder / "time.tcl").write_text(f"""
        read_liberty {LIBRARY}
        read_verilog {built.netlist.name}
        link_design neurogate_top
        create_clock -name clock -period 100 clk
        set_input_delay 0 -clock clock [get_ports {{rst s_axis_tdata* s_axis_tvalid m_axis_tready}}]
        set_output_delay 0 -clock clock [all_outputs]
        report_checks -digits 3
    """)
    report = tool("sta", "-no_splash", "-exit", "time.tcl", folder=folder).stdout
    slack = float(re.search(r"([\d.]+) +slack", report)[1])
    assert built.critical_path_ns == pytest.approx(100 - slack, rel=0.01)


@needs_library
def test_icarus_passes_the_gates_from_unknown_values(built):
    models = LIBRARY.with_suffix(".v").read_text()
    folder = built.netlist.parent
    # The testbench has no time scale, and needs no delays.
    plain = re.sub(r"specify.*?endspecify|`timescale.*?\n", "", models, flags=re.DOTALL)
    (folder / "models.v").write_text(plain.replace("reg NOTIFIER", "wire NOTIFIER = 0"))
    assert icarus(folder, "neurogate_top_tb.v", built.netlist.name, "models.v") == (0, "PASS")


@needs_library
@pytest.mark.parametrize(
    ("design", "options"), [(learner, {"lanes": 1}), (controller, {}), (memory, {})]
)
def test_every_engine_needs_only_reset(design, options, tmp_path):
    result = design().build(tmp_path, liberty=LIBRARY, **options)
    assert result.samples_checked > 1 and result.gate_equivalents > 500


@needs_library
def test_a_wrong_gate_fails_the_build(tmp_path, monkeypatch):
    as_and_gates = mapping.as_and_gates

    def spoiled(folder, name):
        path = folder / f"{name}_cells.v"
        path.write_text(path.read_text().replace("  XOR2X1 ", "  XNOR2X1 ", 5))
        return as_and_gates(folder, name)

    monkeypatch.setattr(mapping, "as_and_gates", spoiled)
    with pytest.raises(CheckFailed, match=r"gate-level netlist|hardware fell silent"):
        tiny().build(tmp_path, liberty=LIBRARY)
    assert not list(tmp_path.iterdir())


def test_an_output_that_reset_does_not_settle_is_caught():
    """`held` is a flip-flop that keeps its value; `cleared` is one that reset clears."""
    gates = Gates("aag 4 1 2 2 1\n2\n4 4\n6 8\n4\n6\n8 6 3\ni0 rst\no0 held\no1 cleared\n")
    gates.cycle(rst=1)
    gates.cycle(rst=0)
    assert gates.read("cleared") == 0
    with pytest.raises(CheckFailed, match="held depends on power-up values"):
        gates.read("held")


@pytest.mark.parametrize("text", [None, "", "x,y\n1,2\n", "library (empty) { }", CUT_SHORT])
def test_a_file_that_is_no_library_is_named(text, cli, tmp_path):
    tiny().save(tmp_path / "net.ng")
    if text is not None:
        (tmp_path / "cells.lib").write_text(text)
    done = cli(
        "build", tmp_path / "net.ng", "--liberty", tmp_path / "cells.lib", "-o", tmp_path / "o"
    )
    assert done.status == 2 and "cells.lib" in done.err and "Liberty" in done.err


def test_a_huge_design_is_refused(tmp_path):
    with pytest.raises(DoesNotFit, match="RAM macros"):
        network((784, 128, 10)).build(tmp_path, liberty=__file__, engine="folded")
