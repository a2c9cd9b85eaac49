"""Every verb on designs that are no chains of dense layers."""

from functools import cache
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest

import neurogate
from neurogate import InputError
from neurogate.frontend.data.datasets import Dataset
from neurogate.frontend.faults.network import NetworkSubject
from neurogate.frontend.faults.subject import Fault
from tests.onnx_models import chain
from tests.small_models import NAMES, small_inputs, small_model


@cache
def imported(name, bits=None):
    return neurogate.import_model(small_model(name), small_inputs(name, 400), bits=bits)


def by_onnxruntime(name, x):
    return onnxruntime.InferenceSession(small_model(name).SerializeToString()).run(None, {"x": x})[
        0
    ]


@pytest.mark.parametrize("name", NAMES)
def test_the_tolerance_holds_on_new_samples(name):
    x = small_inputs(name, 2000, seed=1)
    wanted = by_onnxruntime(name, x)
    assert (np.abs(imported(name).run(x).outputs - wanted) <= 0.01 * np.ptp(wanted, axis=0)).all()
    assert 0 < imported(name).report["rms_error"] < imported(name).report["error"]


@pytest.mark.parametrize("name", NAMES)
def test_the_unrolled_engine_has_no_mismatch(name):
    found = imported(name, 6).verify(small_inputs(name, 100), engine="unrolled")
    assert found.samples == 100 and not found.mismatches


@pytest.mark.parametrize("name", NAMES)
def test_the_folded_engine_has_no_mismatch(name):
    found = imported(name).verify(small_inputs(name, 100), engine="folded")
    assert found.samples == 100 and not found.mismatches


def test_a_general_engine_needs_a_board_and_runs_on_the_command_line(cli, tmp_path):
    imported("convolutional", 6).save(path := tmp_path / "net.ng")
    checked = cli("verify", path, "--board", "icebreaker", "--general", "--json").json
    facts = cli("info", path, "--board", "icebreaker", "--general", "--json").json
    assert checked["mismatches"] == 0 and checked["cycles"] == checked["predicted_cycles"]
    assert facts["resources"]["spram"] == 4 and "general" in facts["engine_reason"]
    for options, cause in (((), "--board"), (("--board", "icebreaker", "--mhz", 50), "folded")):
        refused = cli("info", path, "--general", *options)
        assert refused.status == 2 and cause in refused.err


def test_info_and_the_export_give_shapes_and_scaling(cli, tmp_path):
    design, path = imported("convolutional", 6), tmp_path / "net.ng"
    design.save(path)
    facts = cli("info", path, "--draw", tmp_path / "net.svg", "--json").json
    operations = [layer["operation"] for layer in facts["layers"]]
    assert operations == ["convolution 3x3", "max pool 2x2", "dense"]
    assert len(ElementTree.parse(tmp_path / "net.svg").findall(".//{*}path")) > 5
    export = cli("verilog", path, "-o", tmp_path / "out", "--json").json
    assert (export["inputs"], export["outputs"]) == (facts["inputs"], facts["outputs"])
    (port,), x = facts["inputs"], small_inputs("convolutional", 1).reshape(1, -1)
    assert (port["shape"], port["format"]) == ([1, 5, 5], str(design.model.input.format))
    assert np.allclose(
        design.model.encode(x)[0] * port["scale"] + port["offset"], x, atol=port["scale"]
    )
    assert "(1 × 5 × 5)" in (tmp_path / "out" / "neurogate_top.md").read_text()
    assert "1x5x5 of" in cli("info", path).out


def test_a_design_too_large_to_unroll_is_folded_and_shows_how_busy_its_lanes_are(cli, tmp_path):
    model = chain((1, 4, 40, 40), ("Conv", np.random.default_rng(0).normal(size=(8, 4, 3, 3))))
    x = np.random.default_rng(0).random((40, 4, 40, 40))
    neurogate.import_model(model, x, bits=8).save(tmp_path / "net.ng")
    shown = cli("info", tmp_path / "net.ng", "--json").json
    (layer,) = shown["layers"]
    assert shown["engine"] == "folded" and layer["cycles"] < shown["cycles_per_sample"]
    assert layer["lanes_busy"] * layer["cycles"] * shown["lanes"] == pytest.approx(38 * 38 * 8 * 36)
    assert "lanes busy" in cli("info", tmp_path / "net.ng").out
    refused = cli("info", tmp_path / "net.ng", "--board", "hx8k-evn")
    assert refused.status == 1 and "reads and writes" in refused.err


def test_several_inputs_may_come_by_name(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["" : 17]>
        pair (float[N, 2] x, float[N, 2] y) => (float[N, 2] z) { z = Sub(x, y) }"""
    )
    x, y = np.random.default_rng(0).normal(size=(2, 300, 2))
    np.savez(tmp_path / "both.npz", y=y, x=x)
    design = neurogate.import_model(model, tmp_path / "both.npz")
    for data in ({"y": y, "x": x}, np.hstack([x, y]), tmp_path / "both.npz"):
        assert np.allclose(design.run(data).outputs, x - y, atol=0.1)
    with design.open() as chip:
        assert np.allclose(chip.step({"y": y[0], "x": x[0]}), x[0] - y[0], atol=0.1)
    for wrong, cause in ((y[:7], "different counts"), (y[:, :1], "input 'y' takes")):
        with pytest.raises(InputError, match=cause):
            design.run({"x": x, "y": wrong})


def test_predict_gives_labels_or_numbers():
    x = small_inputs("convolutional", 200, seed=2)
    agrees = imported("convolutional").predict(x) == by_onnxruntime("convolutional", x).argmax(1)
    assert agrees.mean() >= 0.99
    assert imported("gru").predict(small_inputs("gru", 5)).shape == (5, 2)
    rows = np.linspace(0, 1, 50)[:, np.newaxis]
    assert np.allclose(
        neurogate.import_model(np.array([[2.0]]), rows).predict(rows), 2 * rows[:, 0], atol=0.02
    )


def test_a_notebook_shows_the_layers_and_their_names_stay_text():
    model = small_model("residual")
    model.graph.node[0].name = "<script>"
    table = neurogate.import_model(model, small_inputs("residual", 50))._repr_html_()
    entries = [entry.text for entry in ElementTree.fromstring(table).iter("td")]
    assert {"<script>", "depthwise 3"} <= set(entries)


@pytest.mark.parametrize("name", NAMES)
def test_faults_cost_more_the_more_there_are(name):
    report = imported(name).faults(small_inputs(name, 60), trials=4, on="golden")
    assert report.undamaged == 1 and report.critical[0].quality < 1
    assert report.loss(Fault.CONNECTIONS, 0.5) > report.loss(Fault.CONNECTIONS, 0.1) >= 0


def test_a_dead_channel_is_one_whose_weights_are_zero():
    x, model = small_inputs("convolutional", 100), small_model("convolutional")
    subject = NetworkSubject(imported("convolutional").model, Dataset(x.reshape(len(x), -1)))
    damaged = neurogate.Design(subject.damaged(Fault.NEURONS, np.array([1])))
    weights = onnx.numpy_helper.to_array(model.graph.initializer[2]).copy()
    weights[4:] = 0
    model.graph.initializer[2].CopyFrom(onnx.numpy_helper.from_array(weights, "w"))
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]
    assert np.allclose(damaged.run(x).outputs, wanted, atol=0.02)


def test_damage_is_replayed_in_hardware():
    design, x = imported("residual", 4), small_inputs("residual", 50)
    assert design.faults(x, trials=1, on="amaranth").replayed > 3


def test_explore_weighs_widths(tmp_path):
    onnx.save(small_model("residual"), tmp_path / "net.onnx")
    found = neurogate.explore(
        tmp_path / "net.onnx",
        tmp_path / "out",
        board="ulx3s-85f",
        calibrate=small_inputs("residual", 100),
        bits=[4, 8],
        jobs=1,
    )
    fine, coarse = (each for each in found.best if each.engine == "unrolled")
    assert fine.quality > coarse.quality and fine.lut > coarse.lut
    assert "folded" in {each.engine for each in found.best}


def test_a_build_has_a_page_with_the_layers(tmp_path):
    imported("residual", 3).build(tmp_path, board="icebreaker")
    assert "depthwise 3" in (tmp_path / "report.html").read_text()
