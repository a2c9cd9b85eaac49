"""Any supported model, with its calibration data."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurogate.frontend import cells
from neurogate.frontend.data import Dataset, check_task, read_inputs
from neurogate.frontend.floats import FloatNetwork
from neurogate.frontend.importers.arrays import read_scikit, read_weights
from neurogate.frontend.sources import Data, open_data
from neurogate.frontend.targets import Target
from neurogate.golden.activations import Activation
from neurogate.golden.errors import InputError
from neurogate.golden.files import reading

_UNSAFE = (".pt", ".pth", ".pkl", ".pickle", ".joblib", ".h5", ".keras", ".tflite", ".pb")


def read_model(source: Any, activation: str | Activation = "relu") -> FloatNetwork:
    if isinstance(source, np.ndarray | list | tuple | Mapping):
        return read_weights(source, activation)
    if hasattr(source, "fit") and hasattr(source, "get_params"):
        return read_scikit(source)
    from neurogate.frontend.importers import onnx_graph

    if hasattr(source, "opset_import"):
        return onnx_graph.read_onnx(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"cannot import a {type(source).__name__}; give an ONNX model, a fitted scikit-learn "
            "MLP or numpy weights"
        )
    path = reading(source)
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.suffix.lower() in _UNSAFE:
        raise InputError(f"{path} is in a framework's own format; export the model as ONNX")
    if path.suffix.lower() == ".npy":
        return read_weights(open_data(path)[0])
    return onnx_graph.read_onnx(onnx_graph.load_onnx(path))


def read_calibration(
    network: FloatNetwork, data: Data, target: Target = None, task: str | None = None
) -> tuple[FloatNetwork, Dataset]:
    """The samples, and the network with what they tell of it: column names and class labels."""
    check_task(task)
    samples = read_inputs(
        data, network.input_size, network.columns, target, network.labels, network.input_shape
    )
    if target is not None and samples.y is None:
        raise InputError(f"the calibration data has no column '{target}'")
    label_type = network.label_type or samples.label_type
    network = replace(
        network, columns=samples.columns, header=samples.header, label_type=label_type
    )
    if task == "regression":
        return replace(network, labels=()), samples
    count = max(2, network.output_size)
    numbered, found = tuple(map(str, range(count))), ()
    if samples.y is not None and samples.y.size == len(samples.y):
        found = cells.sort_labels(cells.spell(samples.y.ravel()))
    logistic = network.output_size == 1 and network.layers[-1].activation.kind == "sigmoid"
    if found and (cells.label_indices(np.array(found), network.labels or numbered) >= 0).all():
        labels = network.labels or numbered
    elif len(found) == count and network.labels in ((), numbered) and _may_name(network, samples):
        labels = found
        logging.getLogger("neurogate").info(f"the classes are taken to be {', '.join(labels)}")
    elif network.labels or task == "classification" or (logistic and not found):
        labels = network.labels or numbered
    else:
        return network, samples
    if network.labels:
        return replace(network, labels=labels), samples
    if network.output_size == 1:  # a lone score: the middle of 0..1, or its sign
        last = network.layers[-1]
        unit = logistic or last.activation.kind == "threshold" or last.low == 0
        network = replace(network, threshold=0.5 if unit else 0.0)
    return network.as_classifier(labels), samples


def _may_name(network: FloatNetwork, samples: Dataset) -> bool:
    """Two distinct numbers beside a lone linear output may as well be a regression's targets."""
    assert samples.y is not None
    return network.output_size > 1 or samples.y.ndim == 1 or not network.layers[-1].piecewise
