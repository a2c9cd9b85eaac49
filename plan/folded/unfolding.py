"""Convolutions of few channels, as first layers have: the window's last axis becomes channels."""

import math
from dataclasses import replace

import numpy as np

from neurogate.golden.formats import Format
from neurogate.golden.nodes import Term
from neurogate.golden.windows import Window
from neurogate.plan.folded.buffers import Frame, Stored
from neurogate.plan.folded.datapath import Datapath
from neurogate.plan.folded.workspace import Workspace
from neurogate.plan.layout import ceil_div

_MUST_GAIN = 1.1


def unfolded(work: Workspace, term: Term, source: Stored) -> tuple[Term, Stored]:
    """The same sums from a copy whose rows fill the lanes, if that pays."""
    window = term.window
    if not (work.unfolds and window and term.groups == 1 and _pays(term, source, work.datapath)):
        return term, source
    work.unfolded = True
    (along, across), channels = _factors(window), term.fan_in // window.taps
    fill = np.zeros(channels, np.int64) if term.fill is None else term.fill
    format = Format.holding(min(source.format.low, fill.min()), max(source.format.high, fill.max()))
    # A tap in the padding takes the address of one that is not, and no weight.
    taps, outside = along.index, np.repeat(along.index.ravel() < 0, channels)
    taps = np.where(taps < 0, taps.max(axis=1, keepdims=True).clip(0), taps)
    patches = source[(taps[:, :, np.newaxis] * channels + np.arange(channels)).ravel()]
    offsets = np.where(outside, np.tile(fill, taps.size), patches.offsets)
    sink = work.buffer(Frame.around([across]), along.taps * channels, format)
    work.copy(replace(patches, offsets=offsets), sink, constants=outside)
    return replace(term, window=across, fill=np.tile(fill, along.taps)), sink.stored


def _factors(window: Window) -> tuple[Window, Window]:
    """One window along the last axis, and then one across the others."""
    others = len(window.shape) - 1
    sizes = window.kernel, window.strides, window.dilations
    kernel, strides, dilations = ((1,) * others + each[-1:] for each in sizes)
    along = Window(
        window.shape, kernel, strides, dilations, ((0, 0),) * others + window.padding[-1:]
    )
    kernel, strides, dilations = ((*each[:-1], 1) for each in sizes)
    return along, Window(
        along.output_shape, kernel, strides, dilations, (*window.padding[:-1], (0, 0))
    )


def _pays(term: Term, source: Stored, datapath: Datapath) -> bool:
    assert term.window
    window, channels, outputs = term.window, term.fan_in // term.window.taps, len(term.weights)
    if window.kernel[-1] == 1 or channels >= datapath.width:
        return False

    def cycles(positions: int, taps: int, outputs: int) -> int:
        group = max(taps + datapath.bulk_values, datapath.drain_cycles)
        return positions * ceil_div(outputs, datapath.outputs) * group

    direct = cycles(window.positions, window.taps, outputs)
    if window.pads and not (source.buffer and source.buffer.frame):  # it must be copied anyway
        direct += cycles(math.prod(window.shape), channels, channels)
    along, across = _factors(window)
    run = along.taps * channels
    copying = cycles(along.positions, min(along.taps, datapath.outputs), run)
    summing = cycles(across.positions, across.taps * ceil_div(run, datapath.width), outputs)
    return (copying + summing) * _MUST_GAIN <= direct
