"""Models as PyTorch's two exporters and Keras write them, against those frameworks' outputs."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import neurogate
from neurogate.common.errors import InputError
from neurogate.frontend.importers.model import read_model
from tests.onnx_models import error_share
from tests.onnx_text import assert_follows, onnxruntime_rows

FOLDER = Path(__file__).parents[1] / "models" / "onnx_exports"
ROWS = {**np.load(FOLDER / "torch_rows.npz"), **np.load(FOLDER / "keras_rows.npz")}
NAMES = sorted({key.partition(".")[0] for key in ROWS} - {"keras_normalization"})
normal = np.random.default_rng(0).normal


@pytest.mark.parametrize("name", NAMES)
def test_it_is_read_as_its_framework_runs_it(name):
    source, x, y = read_model(FOLDER / f"{name}.onnx"), ROWS[f"{name}.x"], ROWS[f"{name}.y"]
    y = np.exp(y) if name.endswith("_cnn") else y  # of a LogSoftmax
    assert np.allclose(source.graph.answers(x).outputs, y, atol=1e-5)
    assert np.allclose(source.run(x).outputs, y, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["torch_residual", "torch_autoencoder", "torchscript_cnn_1d", "keras_gru"]
)
def test_its_design_keeps_the_tolerance(name):
    assert_follows(onnx.load(FOLDER / f"{name}.onnx"))


def test_a_cell_runs_a_step_at_a_time():
    path, x = FOLDER / "torch_gru_cell.onnx", normal(size=(400, 2))
    design = neurogate.import_model(path, x[:200], state="h:next_h")
    wanted = onnxruntime_rows(onnx.load(path), x[200:], {"h": "next_h"})
    assert error_share(design.run(x[200:]).outputs, wanted) <= 0.01


def test_a_loop_keeps_one_copy_of_its_weights():
    graph = read_model(FOLDER / "keras_rnn.onnx").graph
    weights = sum(term.weights.size for node in graph.sums.values() for term in node.terms)
    assert weights == 2 * 4 + 4 * 4 + 4 * 2
    assert all("while_loop" in node.name for node in graph.nodes[:2])


def test_the_constants_that_keras_leaks_as_inputs_are_named():
    with pytest.raises(InputError, match=r"normalization.*/Sub/y:0.*normalization.*/Sqrt/x:0"):
        neurogate.import_model(FOLDER / "keras_normalization.onnx", normal(size=(99, 3)))


def test_a_pytorch_module_itself():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    nn, x = torch.nn, normal(size=(600, 2, 6)).astype(np.float32)
    layers = nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3), nn.SiLU(), nn.Flatten(), nn.Linear(12, 2)
    module = nn.Sequential(*layers)
    design = neurogate.import_model(module, torch.as_tensor(x[:300]))
    assert module.training, "the user's module is left as it was"
    assert design.report["checked_against"] == "PyTorch"
    wanted = module.eval()(torch.as_tensor(x[300:])).detach().numpy()
    assert error_share(design.run(x[300:]).outputs, wanted) <= 0.01
    with pytest.raises(InputError, match=r"cannot export .* shape \(12,\)"):
        neurogate.import_model(module, x.reshape(600, 12))
