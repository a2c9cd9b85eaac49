"""Any supported model, by its type or its file's name."""

import os
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from neurogate.common.errors import InputError
from neurogate.common.files import reading
from neurogate.frontend.data.sources import open_data
from neurogate.frontend.importers.arrays import read_weights
from neurogate.frontend.importers.source import Source, States
from neurogate.golden.activations import Activation

MODEL_SUFFIXES = (".onnx", ".tflite")
_UNSAFE = (".pt", ".pth", ".pkl", ".pickle", ".joblib", ".h5", ".keras", ".pb")


def read_model(
    model: Any,
    activation: str | Activation = "relu",
    states: States = None,
    sample: Callable[[], tuple[int, ...]] = tuple,
    text_columns: Callable[[], Collection[str]] = tuple,
) -> Source:
    """`sample` gives the shape of one calibration sample, and `text_columns` the names of the
    data's columns that hold no numbers. They are asked only where the model leaves a doubt."""
    if isinstance(model, str | os.PathLike):
        path = reading(model)
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        if path.suffix.lower() in _UNSAFE:
            raise InputError(f"{path} is in a framework's own format; export it as ONNX or TFLite")
        if path.suffix.lower() == ".tflite":
            from neurogate.frontend.importers.tflite.model import read_tflite

            return read_tflite(path, states)
        if path.suffix.lower() == ".npy":
            model = open_data(path)[0]
        else:
            from neurogate.frontend.importers.onnx.graph import load_onnx

            model = load_onnx(path)
    if hasattr(model, "opset_import"):
        from neurogate.frontend.importers.onnx.model import read_onnx

        return read_onnx(model, states, sample)
    if hasattr(model, "named_parameters") and hasattr(model, "forward"):
        from neurogate.frontend.importers.torch_module import read_torch

        return read_torch(model, sample(), states)
    if states:
        raise InputError(
            "--state is for ONNX and TFLite models, whose inputs and outputs have names"
        )
    if isinstance(model, np.ndarray | list | tuple | Mapping):
        return Source(read_weights(model, activation))
    if hasattr(model, "fit") and hasattr(model, "get_params"):
        from neurogate.frontend.importers.scikit import read_scikit

        return read_scikit(model, text_columns)
    raise InputError(
        f"cannot import a {type(model).__name__}; give an ONNX or TFLite model, a PyTorch module, "
        "a fitted scikit-learn MLP or linear model, or numpy weights"
    )
