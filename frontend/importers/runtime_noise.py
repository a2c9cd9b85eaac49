"""A runtime that rounds values on a new grid for each sample, which no fixed format can follow.

A design is held to the same weights without that noise, and reported against the runtime as it is.
"""

import logging
from typing import Any

import numpy as np

from neurogate.frontend.float_graph import Truth
from neurogate.frontend.quantise.calibration import Calibration
from neurogate.golden.graph import Graph


def with_runtime_noise(
    model: Graph, steady: float, calibration: Calibration, noisy: Truth
) -> dict[str, Any]:
    """The figures of the report, for a design whose error without that noise is `steady`."""
    yardstick = calibration.judges.yardstick
    outputs = model.answers(model.compute(model.encode(calibration.x)[0]).codes).outputs
    misses = yardstick.misses(outputs, noisy.outputs, noisy.precision)
    error = float(misses.max())
    if error > yardstick.tolerance:
        logging.getLogger("neurogate").info(
            f"the model's runtime rounds its values anew for each sample, which makes the error "
            f"{error:.2%} of an output's range; beside the same weights without that, it is "
            f"{steady:.2%}"
        )
    measured = {
        "error": error,
        "rms_error": float(np.sqrt(np.square(misses).mean())),
        "within_tolerance": error <= yardstick.tolerance,
        "error_without_runtime_noise": steady,
    }
    if model.labels:
        same = np.equal(*(calibration.graph.winners(y) for y in (outputs, noisy.outputs)))
        measured["agreement"] = float(same.mean())
    return measured
