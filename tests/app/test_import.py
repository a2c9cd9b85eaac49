import numpy as np
import onnx
import pytest

import neurogate
from tests.onnx_models import chain

rng = np.random.default_rng(0)
W, X = rng.normal(size=(4, 3)), rng.normal(size=(400, 4))


@pytest.fixture
def files(tmp_path):
    onnx.save(chain(["N", 4], ("MatMul", W)), tmp_path / "m.onnx")
    np.savez(tmp_path / "x.npz", x=X, y=(X @ W).argmax(axis=1))
    return tmp_path / "m.onnx", "--calibrate", tmp_path / "x.npz", "-o", tmp_path / "m.ng"


def test_labels_in_the_calibration_data_make_a_classifier(cli, files):
    report = cli("import", *files, "--json").json
    assert report["float_accuracy"] == 1 and report["accuracy"] >= 0.995
    assert neurogate.load(files[-1]).model.labels == ("0", "1", "2")
    assert cli("run", files[-1], files[2], "--json").json["accuracy"] == report["accuracy"]


def test_a_missed_tolerance_fails_and_keeps_the_earlier_file(cli, files):
    done = cli("import", *files, "--bits", 3)
    assert done.status == 0 and "own error" in done.out and "over the limit" in done.err
    before = files[-1].read_bytes()
    assert cli("import", *files, "--tolerance", 1e-7).status == 1
    files[0].write_text("not a model")
    refused = cli("import", *files)
    assert refused.status == 2 and "no ONNX model" in refused.err
    assert files[-1].read_bytes() == before


def test_two_classes_on_one_output_are_told_by_a_threshold():
    model = chain(["N", 4], ("MatMul", W[:, :1]), ("Sigmoid",))
    network = neurogate.import_model(model, X).model
    labels = network.answers(network.compute(network.encode(X)[0]).codes).labels
    assert (labels == np.where(X @ W[:, 0] > 0, "1", "0")).mean() >= 0.995
    assert not neurogate.import_model(model, X, task="regression").model.labels


def test_mnist_fits_the_large_board(shared_data):
    test = np.load(shared_data / "mnist" / "test.npz")
    x = test["x"].reshape(-1, 784) / np.float32(255)
    design = neurogate.import_model(shared_data / "onnx" / "mnist-net_256x2.onnx", (x, test["y"]))
    assert design.report["accuracy"] >= 0.979
    assert max(layer.weight_format.bits for layer in design.model.layers) <= 11


def test_the_target_may_be_given_as_values():
    x = np.random.default_rng(0).normal(size=(200, 2))
    design = neurogate.import_model(np.eye(2), x, target=np.where(x[:, 0] > x[:, 1], "b", "a"))
    assert design.model.labels == ("b", "a")
