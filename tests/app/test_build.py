import json
import os
import re
import shutil
from contextlib import ExitStack
from dataclasses import asdict, replace
from html.parser import HTMLParser
from urllib.parse import unquote

import pytest

import neurogate
from neurogate.boards import bitstream, flow, host, program
from neurogate.boards.link.image import flash_image
from neurogate.common.folders import RECORD, atomic_folder
from neurogate.common.yowasp import run_tool
from neurogate.plan.flash import FLASH_OFFSET
from neurogate.plan.folded.network_plan import FoldedPlan
from neurogate.sim.virtual import virtual_chip
from neurogate.verbs.hardware import plan_hardware
from tests.boards.faults import Borrowed
from tests.export.designs import tool
from tests.networks import random_network

TINY = neurogate.Design(random_network((3, 2), bits=3, output_bits=4))
RETRAINED = neurogate.Design(random_network((3, 2), bits=3, output_bits=4, seed=1))
FOLDED = {"engine": "folded", "lanes": 2}


def icebreaker_mhz(folder):
    """What the bitstream's PLL makes, as IceStorm decodes it."""
    tool("iceunpack", "icebreaker.bin", "unpacked.asc", folder=folder)
    bits = 0
    for low, tile in ((0, "10 31"), (9, "11 31")):
        said = tool("icebox_explain", "-t", tile, "unpacked.asc", folder=folder).stdout
        bits += sum(1 << low + int(n) - 1 for n in re.findall(r"PLLCONFIG_(\d)", said))
    return 12 / (bits % 16 + 1) * ((bits >> 4) % 128 + 1) / 2 ** ((bits >> 11) % 8)


@pytest.fixture
def tiny(tmp_path):
    TINY.save(tmp_path / "tiny.ng")
    return tmp_path / "tiny.ng"


@pytest.fixture
def loader(tmp_path, monkeypatch):
    """A stand-in for openFPGALoader, which notes its arguments in the file that is returned."""
    script = tmp_path / "bin" / "openFPGALoader"
    script.parent.mkdir()
    script.write_text('#!/bin/sh\necho "$@" > "$0.arguments"\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}{os.pathsep}{os.environ['PATH']}")
    return script.with_suffix(".arguments")


@pytest.fixture
def plug_in(monkeypatch):
    """Puts a virtual board that holds a plan behind any serial port, and returns its wire."""
    with ExitStack() as chips:

        def plug(plan, board):
            wire = Borrowed(chips.enter_context(virtual_chip(plan, board)).port.session.wire)
            monkeypatch.setattr(host, "SerialWire", lambda name, baud: wire)
            return wire

        yield plug


def assert_estimated(resources, design, **hardware):
    plan, board = plan_hardware(design.model, **hardware)
    estimate = asdict(plan.resources + board.target.overhead)
    assert resources["lut"] == pytest.approx(estimate["lut"], rel=0.2)
    assert all(resources[block] == estimate[block] for block in ("dsp", "bram", "spram"))


def tags_of(page):
    parser, tags = HTMLParser(), set()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.feed(page)
    return tags


MEASURE = """<script>
const width = (element) => element.getBoundingClientRect().width, root = document.documentElement;
const share = (bar) => width(bar) / width(bar.parentElement);
document.body.textContent = encodeURIComponent(JSON.stringify({
  text: document.body.innerText,
  overflow: root.scrollWidth - root.clientWidth,
  bars: [...document.querySelectorAll(".bar")].map(share),
}));
</script>"""


def in_a_narrow_browser(page, folder):
    (folder / "measured.html").write_text(page + MEASURE, "utf-8")
    options = "--headless", "--no-sandbox", "--window-size=500,900", "--user-data-dir=profile"
    options += "--disable-background-networking", "--dump-dom"
    done = tool("chromium", *options, (folder / "measured.html").as_uri(), folder=folder)
    return json.loads(unquote(re.search(r"<body>(%7B\S+%7D)", done.stdout)[1]))


@pytest.fixture
def room_for_one_lane(monkeypatch):
    def make_bitstream(core, folder, *options):
        if core.plan.lanes > 1:
            (folder / "packed").mkdir()
            raise neurogate.DoesNotFit("the placer gave up")
        return bitstream.make_bitstream(core, folder, *options)

    monkeypatch.setattr("neurogate.verbs.build.make_bitstream", make_bitstream)


def test_the_icebreaker_with_weights_in_flash(cli, tmp_path, loader, plug_in, room_for_one_lane):
    network = random_network((400, 40), bits=8, output_bits=8)
    network = replace(network, nodes=(replace(network.layers[0], name="<script>x"),))
    report = {"tolerance": 0.01, "layers": [{"name": "<img>", "own_error": 0.02, "error": 0.02}]}
    design, out = neurogate.Design(network, report), tmp_path / "out"
    design.save(tmp_path / "net.ng")
    plan, board = plan_hardware(network, board="icebreaker", lanes=1)
    wire = plug_in(plan, board)
    options = "--board", "icebreaker", "--program", "--port", "virtual", "--json"
    built = cli("build", tmp_path / "net.ng", "-o", out, *options).json

    assert (built["lanes"], built["cycles_per_sample"]) == (1, plan.cycles_per_sample)
    assert built["programmed"] and wire.sent > 8 * 400, "the board got its test vectors"
    image = (out / "icebreaker.bin").read_bytes()
    assert built["bitstream"] == str(out / "icebreaker.bin")
    assert b"\x7e\xaa\x99\x7e" in image[:64] and image[FLASH_OFFSET:] == flash_image(plan)
    assert 45 < built["clock_mhz"] <= built["fmax_mhz"] <= 70
    assert built["samples_per_second"] == 1e6 * built["clock_mhz"] / built["cycles_per_sample"]
    assert 0 < built["link_samples_per_second"] <= built["samples_per_second"]
    assert built["latency_cycles"] == plan.latency_cycles and built["verified"]["sim"] > 0
    assert built["resources"]["spram"] > 0
    assert_estimated(built["resources"], design, board="icebreaker", lanes=1)
    reached = re.findall(r"Max frequency .*: ([\d.]+) MHz", (out / "nextpnr.log").read_text())
    assert built["clock_mhz"] == icebreaker_mhz(out) <= float(reached[-1])
    assert "SB_MAC16" in (out / "yosys.log").read_text()
    assert loader.read_text() == f"--board ice40_generic --write-flash {built['bitstream']}\n"

    page = (out / "report.html").read_text()
    assert not tags_of(page) & {"script", "img", "link", "src", "href"}
    assert plan.hardware_id.hex() in page
    assert "&lt;script&gt;x" in page and "Error by layer" in page and "Critical path" in page
    assert f"{built['resources']['lut']:,}" in page
    seen = in_a_narrow_browser(page, tmp_path)
    assert "<script>x" in seen["text"] and f"{built['clock_mhz']:.4g} MHz" in seen["text"]
    assert seen["overflow"] == 0
    assert pytest.approx(built["resources"]["lut"] / 5280, abs=0.005) in seen["bars"]


@pytest.mark.skipif(not shutil.which("icebox_vlog"), reason="IceStorm's icebox_vlog is absent")
def test_a_reused_hx8k_bitstream_itself_answers_with_the_new_weights(cli, tmp_path, monkeypatch):
    first = TINY.build(tmp_path / "first", board="hx8k-evn", **FOLDED)
    RETRAINED.save(tmp_path / "new.ng")
    monkeypatch.setattr(flow, "synthesise", None)
    options = "--board", "hx8k-evn", "--engine", "folded", "--lanes", 2, "--check-bitstream"
    later = cli("build", tmp_path / "new.ng", "-o", tmp_path / "later", *options, "--json").json

    assert (first.reused, later["reused"]) == (False, True)
    assert later["verified"]["bitstream"] >= 10 and later["verified"]["sim"] > 0
    assert (later["clock_mhz"], later["resources"]) == (first.clock_mhz, first.resources)
    assert (tmp_path / "later" / "hx8k-evn.bin").read_bytes() != first.bitstream.read_bytes()
    for log in flow.LOGS:
        earlier = (tmp_path / "first" / log).read_text()
        assert earlier and (tmp_path / "later" / log).read_text().startswith(earlier)
    page = (tmp_path / "later" / "report.html").read_text()
    assert "Critical path" in page and "<th>lanes busy</th>" in page

    finish_cycles = FoldedPlan.finish_cycles
    monkeypatch.setattr(FoldedPlan, "finish_cycles", lambda *args: finish_cycles(*args) + 1)
    with pytest.raises(neurogate.CheckFailed, match="differs from the golden model"):
        RETRAINED.build(tmp_path / "wrong", board="hx8k-evn", **FOLDED)
    assert not list(tmp_path.glob("wrong/**/*.bin"))
    assert_estimated(first.resources, TINY, board="hx8k-evn", **FOLDED)


def test_an_ecp5_from_a_board_file_has_the_clock_that_is_reported(tmp_path):
    board = tmp_path / "mine.toml"
    pins = 'pins = {clock = "P3", rx = "H18", tx = "J17"}'
    board.write_text(f'device = "LFE5U-25F"\npackage = "CABGA381"\nclock_mhz = 25\n{pins}')
    built = TINY.build(tmp_path, board=board)
    run_tool("yowasp-ecpunpack", ["mine.bit", "unpacked"], tmp_path)
    words = dict(re.findall(r"word: (CLK\w+)_DIV (\d+)", (tmp_path / "unpacked").read_text()))
    before, loop, after = (int(words.get(k, "0"), 2) + 1 for k in ("CLKI", "CLKOP", "CLKOS"))
    assert built.clock_mhz == pytest.approx(25 / before * loop / after)
    assert 0.97 * built.fmax_mhz < built.clock_mhz <= built.fmax_mhz
    assert_estimated(built.resources, TINY, board=board)


def test_the_tang_nano_keeps_its_margin(tmp_path):
    built = TINY.build(tmp_path, board="tangnano9k")
    log = (tmp_path / "nextpnr.log").read_text()
    nextpnr_mhz = float(re.findall(r"': ([\d.]+) MHz", log)[-1])
    assert 40 < built.clock_mhz <= built.fmax_mhz <= nextpnr_mhz / 1.2 + 0.01
    assert built.bitstream.name == "tangnano9k.fs" and built.bitstream.stat().st_size > 10**6
    assert_estimated(built.resources, TINY, board="tangnano9k")


def test_missed_timing_gives_no_bitstream_and_spares_an_earlier_build(cli, tiny, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    with atomic_folder(out) as folder:
        (folder / "nextpnr.log").write_text("earlier")
    done = cli("build", tiny, "--board", "icebreaker", "--clock", 150, "-o", out)
    assert done.status == 1 and "timing is missed" in done.err
    assert sorted(path.name for path in out.iterdir()) == [RECORD, "failed", "nextpnr.log"]
    assert (out / "nextpnr.log").read_text() == "earlier"
    assert "FAIL at 150" in (out / "failed" / "nextpnr.log").read_text()


def test_a_design_that_outgrows_its_estimate_is_refused_unplaced(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(flow, "_FULL", 0.1)
    with pytest.raises(neurogate.DoesNotFit, match=r"after synthesis .* lut of 5,280"):
        TINY.build(tmp_path / "out", board="icebreaker", engine="unrolled")


def test_a_board_is_found_with_fewer_lanes_than_planned_but_is_not_taken_for_the_plan(
    monkeypatch, plug_in
):
    hardware = {"board": "icebreaker", "engine": "folded", "lanes": "max"}
    planned, board = plan_hardware(TINY.model, **hardware)
    plug_in(plan_hardware(TINY.model, **hardware | {"lanes": 1})[0], board)
    for options in ({}, hardware):
        answers = TINY.run([[1, -2, 3]], on="board", port="virtual", **options)
        assert (answers.outputs == TINY.run([[1, -2, 3]]).outputs).all()
    monkeypatch.setattr(program, "START_SECONDS", 0)
    with pytest.raises(neurogate.CheckFailed, match=r"could not be tested.*another design"):
        program.check_programmed(planned, board, "virtual")


def test_a_mismatch_gives_no_bitstream(tmp_path, monkeypatch):
    finish_cycles = FoldedPlan.finish_cycles
    monkeypatch.setattr(FoldedPlan, "finish_cycles", lambda *args: finish_cycles(*args) + 1)
    monkeypatch.setattr(flow, "synthesise", lambda *args, **options: None)
    with pytest.raises(neurogate.CheckFailed, match="differs from the golden model"):
        TINY.build(tmp_path, board="hx8k-evn", **FOLDED)
    assert not list(tmp_path.glob("**/*.bin"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "either --board"),
        (["--board", "icebreaker", "--liberty", "cells.lib"], "either --board"),
        (["--liberty", "cells.lib", "--program"], "need a --board"),
        (["--board", "icebreaker", "--seeds", 0], "from 1 to"),
        (["--board", "icebreaker", "--clock", 1000], "cannot be clocked"),
        (["--board", "icebreaker", "--check-bitstream"], "HX or LP"),
        (["--board", "icebreaker", "--program"], "needs openFPGALoader"),
        (["--board", "icebreaker", "--port", "COM3"], "after --program"),
        (["--board", "ulx3s-85f"], '".[ecp5]"'),
        (["--board", "tangnano9k"], '".[gowin]"'),
    ],
)
def test_what_cannot_work_is_refused_at_once(cli, tiny, tmp_path, monkeypatch, options, message):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(flow, "find_spec", lambda name: None)
    done = cli("build", tiny, "-o", tmp_path / "out", *options)
    assert (done.status, message in done.err) == (2, True)
    assert not (tmp_path / "out").exists()
