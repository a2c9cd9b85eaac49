"""TFLite models that Keras exported, and public ones, beside LiteRT on new rows."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import neurogate
from neurogate.frontend.importers.model import read_model
from neurogate.frontend.importers.tflite.file import load_tflite
from neurogate.golden.nodes import View
from tests.tflite_models import (
    FIXTURES,
    RNNOISE_STATES,
    edited,
    interpreter_for,
    run_litert,
    shared_inputs,
)

NAMES = sorted(path.stem for path in FIXTURES.glob("*.tflite"))
FLOAT = [name for name in NAMES if ".float" in name]
ON_GRID = [name for name in NAMES if ".float" not in name and ".dynamic" not in name]


def path_of(name):
    return FIXTURES / f"{name}.tflite"


def rows(name, count, seed):
    ports = interpreter_for(path_of(name)).get_input_details()
    size = 3 if "_step" in name else sum(port["shape"].prod() for port in ports)
    return np.random.default_rng(seed).normal(size=(count, size))


def litert(name, x):
    states = [("h", "h_next"), ("c", "c_next")] if "_step" in name else ()
    return run_litert(path_of(name), x, states=states, carries="stateful" in name)


def misses(got, wanted, least=0.25):
    return np.abs(got - wanted) / np.maximum(np.ptp(wanted, axis=0), least)


def weight_bits(model):
    """Of the model's own weights; an add or a pool has factors of its own."""
    terms = (term for layer in model.layers for term in layer.terms)
    return max(term.weight_format.bits for term in terms if not term.elementwise)


@pytest.mark.parametrize("name", FLOAT)
def test_a_float_model_is_read_as_litert_runs_it(name):
    x = rows(name, 50, seed=0)
    assert misses(read_model(path_of(name)).graph.answers(x).outputs, litert(name, x)).max() < 1e-4


@pytest.mark.parametrize("name", ["dense.float16", "mobile.float", "gru.float", "towers.float"])
def test_a_float_model_keeps_the_tolerance_on_new_rows(name):
    design, x = neurogate.import_model(path_of(name), rows(name, 200, 0)), rows(name, 1000, 1)
    assert design.report["checked_against"] == "LiteRT"
    assert (misses(design.run(x).outputs, litert(name, x)).max(axis=1) > 0.01).sum() <= 1


@pytest.mark.parametrize("name", ON_GRID)
def test_a_model_on_its_own_grid_needs_no_data_and_keeps_its_weights(name):
    states = ["h:h_next", "c:c_next"] if "_step" in name else None
    design, x = neurogate.import_model(path_of(name), state=states), rows(name, 300, seed=1)
    got, wanted = design.run(x).outputs, litert(name, x)
    assert weight_bits(design.model) == 8
    assert design.model.input.format.bits == (16 if "int16" in name else 8)
    ports = interpreter_for(path_of(name)).get_output_details()
    step = max(port["quantization"][0] for port in ports) or 1 / 64
    assert np.sqrt(np.square(got - wanted).mean()) < max(0.7 * step, 1e-4)
    assert np.abs(got - wanted).max() < max(3.5 * step, 2e-4)
    if design.model.labels:
        assert np.mean(wanted[np.arange(len(x)), got.argmax(axis=1)] == wanted.max(axis=1)) >= 0.99


def test_an_int8_mean_rounds_twice_as_litert_does(tmp_path):
    def up_to_the_mean(model):
        graph = model.subgraphs[0]
        kinds = [step.kind for step in load_tflite(path_of("mobile.int8")).subgraphs[0].operators]
        mean = graph.operators[len(kinds) - 1 - kinds[::-1].index("MEAN")]
        graph.operators, graph.inputs, graph.outputs = [mean], mean.inputs[:1], mean.outputs
        model.signatureDefs = None

    path = edited(path_of("mobile.int8"), up_to_the_mean, tmp_path)
    x = np.random.default_rng(0).normal(0, 0.5, (200, 192))
    assert np.allclose(read_model(path).graph(x), run_litert(path, x))


def test_a_dynamic_range_model_is_reported_with_the_noise_of_its_runtime():
    name = "dense.dynamic"
    x = rows(name, 150, seed=0)
    design = neurogate.import_model(path_of(name), x, tolerance=0.001)
    report, measured = design.report, misses(design.run(x).outputs, litert(name, x)).max()
    assert report["error_without_runtime_noise"] <= 0.001 < report["error"]
    assert report["error"] == pytest.approx(measured, rel=0.01)
    assert not report["within_tolerance"]


@pytest.mark.parametrize(
    ("name", "loops"), [("rnn", 1), ("gru", 2), ("lstm", 2), ("gru_stateful", 1)]
)
def test_a_while_loop_holds_one_copy_of_its_weights(name, loops):
    graph = read_model(path_of(f"{name}.float")).graph
    assert len(graph.topology.loops) == loops


@pytest.mark.parametrize("name", ["conv1d.int8", "conv2d.int8", "conv2d.dynamic"])
def test_dilation_and_padding_belong_to_the_window(name):
    graph = read_model(path_of(name)).graph
    windows = [t.window for node in graph.sums.values() for t in node.terms if t.window]
    assert any(max(window.dilations) == 2 and window.pads for window in windows)
    assert sum(isinstance(node, View) for node in graph.nodes) <= 1


def test_padding_reads_as_zero_where_no_input_is_near_it():
    name = "conv1d.float"
    x = 40 + rows(name, 500, seed=0)
    design = neurogate.import_model(path_of(name), x[:200])
    assert misses(design.run(x[200:]).outputs, litert(name, x[200:]), least=0).max() < 0.01


def test_all_unsupported_operators_are_listed_at_once(tmp_path, cli):
    def with_unknown_operators(model):
        for code in model.operatorCodes:
            if code.builtinCode in (schema.BuiltinOperator.ELU, schema.BuiltinOperator.PRELU):
                code.customCode = b"Own%d" % code.builtinCode

    path = edited(path_of("activations.float"), with_unknown_operators, tmp_path)
    refused = cli("import", path, "-o", tmp_path / "net.ng")
    assert refused.status == 2
    assert "2 nodes cannot be taken" in refused.err
    assert refused.err.count("(Own") == 2


def test_the_keyword_spotter_keeps_its_widths_winners_and_accuracy(shared_data):
    path, clips = (
        shared_data / "models" / "kws_int8.tflite",
        np.load(shared_data / "signals" / "kws01.npz"),
    )
    design = neurogate.import_model(path)
    got, wanted = design.run(clips["x"]).labels, run_litert(path, clips["x"]).argmax(axis=1)
    assert weight_bits(design.model) == 8
    assert {format.bits for format in design.model.formats} == {8}
    assert np.mean(got == wanted) >= 0.99
    assert abs(np.sum(got == clips["y"]) - np.sum(wanted == clips["y"])) <= 0.003 * len(got)


def test_every_public_model_imports_and_follows_litert(shared_data):
    paths = sorted((shared_data / "models").glob("*.tflite"))
    assert len(paths) >= 10
    for path in paths:
        states = RNNOISE_STATES if "rnnoise" in path.name else ()
        x = shared_inputs(path, shared_data, 64, seed=0)
        own = "int8" in path.name
        design = neurogate.import_model(
            path, None if own else x, state=states, bits=None if own else 14
        )
        wanted = run_litert(path, x, states=states, carries="stream" in path.name)
        rms = np.sqrt(np.square(design.run(x).outputs - wanted).mean()) / max(np.ptp(wanted), 1)
        # In these two, one code that differs spreads, as it does between LiteRT's own kernels.
        assert rms < (0.03 if path.stem in ("ic_int8", "rnnoise_int8") else 0.01), path.name
