"""Designs that take a sensor's own integers, with all scaling inside."""

import logging
import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.float_graph import FloatGraph, FloatSum
from neurogate.frontend.importers.fusion import fuse
from neurogate.frontend.quantise.inputs import is_whole
from neurogate.golden.formats import MAX_BITS, Coding, Format
from neurogate.golden.nodes import Term
from neurogate.golden.rounding import Rounding


def read_format(text: str | Format | None) -> Format | None:
    if text is None or isinstance(text, Format):
        return text
    found = re.fullmatch(r"(u|s|uint|int)(\d{1,2})", str(text).strip().lower())
    if not found or not 1 <= int(found[2]) <= MAX_BITS:
        raise InputError(
            f"--input takes a format of up to {MAX_BITS} bits, such as u12 or s16; not '{text}'"
        )
    return Format(int(found[2]), found[1] in ("s", "int"))


def check_counts(x: NDArray, format: Format) -> None:
    if not (is_whole(x).all() and format.holds(x)):
        raise _no_counts(x, format, "train on the sensor's own integers")


def _no_counts(x: NDArray, format: Format, advice: str) -> InputError:
    return InputError(
        f"with --input {format} the design takes whole numbers from {format.low} to "
        f"{format.high}, but the inputs lie from {x.min():.6g} to {x.max():.6g}"
        f"{'' if is_whole(x).all() else ' and between whole numbers'}; {advice}"
    )


def on_sensor_codes(
    graph: FloatGraph, x: NDArray | None, format: Format
) -> tuple[FloatGraph, float, float]:
    """The graph on those integers, and their step and their zero in the model's units."""
    size, grid = graph.input_size, graph.input_grid
    if x is None:
        assert grid is not None
        unit, zero = _own_codes(grid, format)
    else:
        unit, zero = _unit(x, format), 0.0
    scale, biases, limits = np.full(size, unit), np.zeros(size), {}
    if grid:  # the model's own rounding of its inputs moves into the graph
        zeros = grid.grid.zero_points if grid.grid else 0
        ends = (
            (grid.grid.lows, grid.grid.highs) if grid.grid else (grid.format.low, grid.format.high)
        )
        low, high = (np.unique(end - zeros) for end in ends)
        if len(low) > 1 or len(high) > 1:
            raise InputError("--input is for models whose inputs share one grid")
        scale, biases = scale / grid.steps, (zero - grid.offsets) / grid.steps - zeros
        rounding = grid.grid.rounding if grid.grid else Rounding.HALF_UP
        limits = {"low": float(low[0]), "high": float(high[0]), "rounding": rounding}
        same = np.allclose(scale, 1, rtol=1e-6) and np.allclose(biases, 0, atol=1e-6)
        if same and low[0] <= format.low and format.high <= high[0]:
            scale, biases, limits = np.ones(size), np.zeros(size), {}
        elif np.allclose(scale, 1, rtol=1e-6) and np.allclose(biases, np.rint(biases), atol=1e-4):
            scale, biases = np.ones(size), np.rint(biases)
    nodes = graph.nodes
    if limits or (scale != 1).any():
        first = FloatSum(
            shape=(size,),
            terms=(Term(0, scale[:, None], groups=size),),
            biases=biases,
            name="scaling",
            **limits,
        )
        nodes = fuse(
            size, [first, *(node.rewired(lambda k: k + 1) for node in nodes)], on_grid=graph.on_grid
        )
    return replace(graph, nodes=nodes, input_grid=Coding.uniform(format, size)), unit, zero


def _own_codes(grid: Coding, format: Format) -> tuple[float, float]:
    """With no data to tell, a format as wide as the model's own input holds the model's codes."""
    x = grid.format.codes() * grid.steps[0] + grid.offsets[0]
    if format.bits == grid.format.bits:
        return float(grid.steps[0]), float(x[0] - format.low * grid.steps[0])
    return 1.0 if np.ptp(x) >= (format.high - format.low) / 2 else _unit(x, format), 0.0


def _unit(x: NDArray, format: Format) -> float:
    """1, unless the data is plainly the format's codes times one step."""
    if is_whole(x).all() and format.holds(x):
        return 1.0
    values = np.unique(x[:: 1 + x.size // 2**20]).astype(np.float64)
    step = float(
        np.ptp(values) / max(1, np.rint(np.ptp(values) / np.diff(values).min(initial=np.inf)))
    )
    codes = x / (step or 1.0)
    fills = 2 * np.ptp(codes) > format.high - format.low
    if is_whole(x).all() or not (
        fills and np.abs(codes - np.rint(codes)).max() < 0.01 and format.holds(np.rint(codes))
    ):
        raise _no_counts(
            x, format, "calibrate on the sensor's own integers, with their scaling in the model"
        )
    logging.getLogger("neurogate").info(
        f"one count of the input is {step:.6g} in the model's units"
    )
    return step
