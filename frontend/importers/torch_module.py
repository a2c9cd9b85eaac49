"""A PyTorch module, through PyTorch's own ONNX exporter. The module itself is the reference."""

import copy
import logging
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError, missing_extra
from neurogate.frontend.float_graph import Truth
from neurogate.frontend.importers.onnx.model import read_onnx
from neurogate.frontend.importers.source import SINGLE_PRECISION, Source, States


def read_torch(module: Any, shape: tuple[int, ...], states: States) -> Source:
    """`shape` is that of one sample."""
    if states:
        raise InputError("for states, export the module as ONNX yourself, with names for them")
    if not shape:
        raise InputError(
            "a PyTorch module is traced on typical inputs: give `calibrate`, as an array"
        )
    try:
        import onnxscript  # noqa: F401  # pyright: ignore[reportMissingImports, reportUnusedImport]
        import torch  # pyright: ignore[reportMissingImports]
    except ImportError:
        raise missing_extra("torch", "importing a PyTorch module") from None
    module = copy.deepcopy(module).cpu().float().eval()
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)  # it remarks on packages that have nothing to do with the module
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            module(example := torch.zeros(1, *shape))
            program: Any = torch.onnx.export(module, (example,), dynamo=True, verbose=False)
    except Exception as error:  # whatever the module's own code raises
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"PyTorch cannot export the module for samples of the shape {shape}: {cause}"
        ) from error
    finally:
        log.setLevel(level)
    source = read_onnx(program.model_proto)
    if any(port.softmax for port in source.graph.outputs) or source.graph.labels:
        return source  # only the exported model tells what its winner is picked from
    return replace(source, run=partial(_truth, torch, module, shape), runtime="PyTorch")


def _truth(torch: Any, module: Any, shape: tuple[int, ...], x: NDArray) -> Truth:
    rows = []
    with torch.no_grad():
        for sample in torch.as_tensor(np.array(x, np.float32)).reshape(-1, 1, *shape):
            outputs = torch.utils._pytree.tree_leaves(module(sample))
            rows.append(np.hstack([output.numpy().ravel() for output in outputs]))
    return Truth(np.array(rows, np.float64), precision=SINGLE_PRECISION)
