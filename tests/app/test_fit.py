"""Designs for a board, and for a sensor."""

import numpy as np
import onnx
import pytest

import neurogate
from neurogate import DoesNotFit, InputError
from tests.onnx_models import chain, error_share

RNG = np.random.default_rng(0)
COUNTS = RNG.integers(300, 3800, (600, 4))
FIRST, SECOND = RNG.normal(size=(4, 8)), RNG.normal(size=(8, 2))


def sensed(counts):
    return np.maximum((counts - 2048) / 1000 @ FIRST, 0) @ SECOND


def test_a_board_gets_the_widest_design_that_fits_and_the_cost_is_said(caplog):
    layers = [(RNG.normal(size=shape) / 20, None) for shape in ((200, 90), (90, 4))]
    x = RNG.normal(size=(300, 200))
    free, design = (neurogate.import_model(layers, x, board=b) for b in (None, "hx8k-evn"))
    assert not free.info(board="hx8k-evn")["fits"]
    assert design.info(board="hx8k-evn")["fits"] and design.report["narrowed_to_fit"]
    assert design.report["error_with_no_board"] == free.report["error"] < design.report["error"]
    assert "largest error goes from" in caplog.text
    wider = neurogate.import_model(layers, x, bits=design.model.layers[0].weight_format.bits + 1)
    assert not wider.info(board="hx8k-evn")["fits"]


def test_a_design_that_fits_anyway_costs_nothing():
    report = neurogate.import_model(FIRST, COUNTS, board="icebreaker").report
    assert not report["narrowed_to_fit"] and report["error"] == report["error_with_no_board"]


def test_what_fits_at_no_width_is_refused():
    with pytest.raises(DoesNotFit, match="not even 2 bits"):
        neurogate.import_model(
            RNG.normal(size=(400, 300)), RNG.normal(size=(40, 400)), board="hx8k-evn"
        )


def test_a_sensors_integers_are_the_codes_and_the_scaling_is_inside(cli, tmp_path):
    steps = ("Sub", 2048.0), ("Div", 1000.0), ("MatMul", FIRST), ("Relu",), ("MatMul", SECOND)
    onnx.save(chain((1, 4), *steps), tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", COUNTS[:300])
    arguments = "--calibrate", tmp_path / "x.npy", "--input", "u12", "-o", tmp_path / "net.ng"
    assert cli("import", tmp_path / "net.onnx", *arguments).status == 0
    (port,) = cli("info", tmp_path / "net.ng", "--json").json["inputs"]
    assert (port["format"], port["scale"], port["offset"]) == ("u12", 1, 0)
    outputs = neurogate.load(tmp_path / "net.ng").run(COUNTS).outputs
    assert error_share(outputs, sensed(COUNTS)) <= 0.01
    with pytest.raises(InputError, match="has fractions"):
        neurogate.load(tmp_path / "net.ng").run(COUNTS / 4095)


def test_an_int8_model_takes_its_own_codes():
    grids = ("QuantizeLinear", 0.5, np.int8(-20)), ("DequantizeLinear", 0.5, np.int8(-20))
    model = chain((1, 2), *grids, ("MatMul", np.array([[1.0], [-3.0]])))
    codes = RNG.integers(-128, 128, (50, 2))
    outputs = neurogate.import_model(model, input="s8").run(codes).outputs
    assert np.array_equal(outputs[:, 0], (codes + 20) / 2 @ [1, -3])


def test_training_takes_a_sensor_and_a_board_too():
    design = neurogate.train((COUNTS, sensed(COUNTS)), hidden=16, input="u12", board="icebreaker")
    assert np.array_equal(design.model.encode(COUNTS)[0], COUNTS)
    assert design.report["r2"] > 0.98 and design.info(board="icebreaker")["fits"]


@pytest.mark.parametrize(
    ("data", "format", "message"),
    [
        (COUNTS, "u8", "from 0 to 255"),
        (RNG.random((50, 4)), "u12", "between"),
        (COUNTS, "f32", "u12 or s16"),
    ],
)
def test_data_that_are_not_the_sensors_are_refused(data, format, message):
    with pytest.raises(InputError, match=message):
        neurogate.import_model(FIRST, data, input=format)
