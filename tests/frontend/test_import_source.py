"""What import makes of labels and of the data's axes, and its check against the model itself."""

import numpy as np
import onnx
import pytest

import neurogate
from neurogate.common.errors import InputError
from neurogate.frontend.importers import functions
from tests.onnx_text import parsed

rng = np.random.default_rng(0)
X, NAMES = rng.normal(size=(300, 3)), np.array(["low", "medium", "high"])
LARGEST = parsed("float[N,3] x", "h = Mul(x, k) y = Softmax(h)", k=3.0)
SIGNAL = parsed("float[1,3,32] x", "c = Conv(x, w) y = GlobalMaxPool(c)", w=(2, 3, 3))


def test_labels_take_the_order_that_the_data_supports():
    y = NAMES[X.argmax(axis=1)]
    assert np.mean(neurogate.import_model(LARGEST, (X, y)).run(X).labels == y) >= 0.99
    with pytest.raises(InputError, match="--labels"):
        neurogate.import_model(LARGEST, (X, rng.permutation(y)))


def test_labels_may_be_named(cli, tmp_path):
    onnx.save(LARGEST, model := tmp_path / "m.onnx")
    np.save(data := tmp_path / "x.npy", X)
    start = "import", model, "--calibrate", data, "-o", tmp_path / "m.ng", "--labels"
    assert cli(*start, "low,high").status == 2
    assert cli(*start, ",".join(NAMES)).status == 0
    assert neurogate.load(tmp_path / "m.ng").run(np.eye(3)).labels.tolist() == NAMES.tolist()


def test_data_has_the_axes_of_the_model():
    x = rng.normal(size=(99, 3, 32))
    with pytest.raises(InputError, match=r"\(3, 32\)"):
        neurogate.import_model(SIGNAL, x.swapaxes(1, 2))
    design = neurogate.import_model(SIGNAL, x)
    with pytest.raises(InputError, match=r"\(3, 32\)"):
        design.run(x.swapaxes(1, 2))
    assert np.array_equal(design.run(x[0]).outputs, design.run(x.reshape(99, -1)).outputs[:1])


def test_a_model_that_import_misreads_is_refused(monkeypatch):
    monkeypatch.setitem(functions.FUNCTIONS, "Elu", functions.FUNCTIONS["Relu"])
    with pytest.raises(InputError, match="onnxruntime gives a result that differs"):
        neurogate.import_model(parsed("float[N,3] x", "y = Elu(x)"), X)
