import pytest

import neurogate
from neurogate import CheckFailed, Design
from neurogate.boards.families import ice40
from neurogate.sim.gates import gate_sources
from tests.networks import random_network

DESIGN = Design(random_network((7, 5, 3), activations=("tanh",), bits=5, classifier=True))
OPTIONS = {"on": "netlist", "engine": "folded", "lanes": 3}


@pytest.mark.parametrize("board", ["icebreaker", "ulx3s-12f", "tangnano9k"])
def test_the_netlist_matches_the_golden_model(board):
    result = DESIGN.verify(board=board, **OPTIONS)
    assert (result.mismatches, result.cycles) == (0, result.predicted_cycles)


def test_a_generic_netlist_and_its_waveform(tmp_path):
    assert DESIGN.verify(vcd=tmp_path / "ports.vcd", **OPTIONS).mismatches == 0
    waveform = (tmp_path / "ports.vcd").read_text()
    assert " odata " in waveform and "\n#1000\n" in waveform


def test_a_miswired_primitive_shows(monkeypatch):
    monkeypatch.setitem(ice40._DATA_PINS, 16, [1, 0, *range(2, 16)])
    assert DESIGN.verify(board="hx8k-evn", **OPTIONS).mismatches > 0


def test_a_second_clock_is_refused():
    source = "module top(input clk, d, output reg q); always @(posedge d) q <= !q; endmodule"
    with pytest.raises(CheckFailed, match="on one clock"):
        gate_sources({"top.v": source}, "read_verilog top.v\nproc\n")


def test_a_netlist_too_large_to_synthesise_is_refused_at_once():
    with pytest.raises(neurogate.DoesNotFit, match="use --on sim"):
        neurogate.Design(random_network((1100, 1000, 2))).verify(on="netlist")
