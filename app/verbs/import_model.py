"""A model from elsewhere becomes a design."""

import os
from pathlib import Path
from typing import Any

from neurogate.design import Design
from neurogate.frontend.data import Dataset
from neurogate.frontend.floats import FloatNetwork
from neurogate.frontend.importers.model import read_calibration, read_model
from neurogate.frontend.precision.choose import check_precision, choose_formats
from neurogate.frontend.quality import compare
from neurogate.frontend.sources import Data
from neurogate.frontend.targets import Target
from neurogate.golden.activations import Activation
from neurogate.golden.errors import InputError
from neurogate.guard import guarded


@guarded
def import_model(
    source: Any,
    calibrate: Data = None,
    *,
    bits: int | None = None,
    tolerance: float | None = None,
    target: Target = None,
    task: str | None = None,
    activation: str | Activation = "relu",
) -> Design:
    """Take an ONNX model, a fitted scikit-learn MLP, numpy weights or a TOML description.

    `calibrate` holds typical inputs. The formats are the narrowest that keep each output within
    `tolerance` (default 0.01) of its range; 0 takes a model of integers exactly, and `bits`
    sets the widths instead. Numpy weights are a matrix `W` for `x @ W` or a list of `(W, b)`,
    with `activation` between them. Labels in `calibrate`, or `task`, make a classifier of a
    model that ends in plain scores.
    """
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".toml":
        if any(option is not None for option in (calibrate, bits, tolerance, target, task)):
            raise InputError("a description states its own ranges; import it with no options")
        from neurogate.frontend.description import read_description

        return Design(*read_description(Path(source)))
    check_precision(bits, tolerance)
    network = read_model(source, activation)
    if calibrate is None:
        raise InputError(
            f"formats are chosen from typical inputs: give --calibrate DATA, with "
            f"{network.input_size} values per sample"
        )
    network, samples = read_calibration(network, calibrate, target, task)
    return to_design(network, samples, bits, tolerance)


def to_design(
    network: FloatNetwork, samples: Dataset, bits: int | None, tolerance: float | None
) -> Design:
    model, precision = choose_formats(network, samples.x, bits=bits, tolerance=tolerance)
    return Design(model, compare(model, network, samples) | {"target": samples.target} | precision)
