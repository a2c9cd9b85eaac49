"""The search for the narrowest formats that keep a network within its tolerance."""

import bisect
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.floats import FloatNetwork
from neurogate.frontend.precision.calibration import (
    FEWEST_TO_SPLIT,
    Calibration,
    Fidelity,
    Widths,
    split_samples,
)
from neurogate.frontend.precision.exact import common_step, weight_steps
from neurogate.frontend.precision.ranges import InputRanges
from neurogate.golden import progress
from neurogate.golden.errors import CheckFailed, InputError
from neurogate.golden.formats import MAX_BITS, Coding, Format, Reals
from neurogate.golden.network import Network

DEFAULT_TOLERANCE = 0.01
MOST_CHANGED = 0.005
"""The share of a classifier's winners that may differ, at the default tolerance or below."""
MIN_BITS = 2

_EXTRA_OUTPUT_BITS = 4
_PACKED_BITS = 8  # some DSPs do two such products at once, which is worth the last of the margin
# The search uses a share of the tolerance: the first whose result passes on the held-out samples.
_SHARES = (0.9, 0.6, 0.3)
_TRIMMING = 0.8  # single bits save less, and among so many trials some pass by luck
_log = logging.getLogger("neurogate")


def check_precision(bits: int | None, tolerance: float | None) -> None:
    if bits is not None and bits not in range(MIN_BITS, MAX_BITS + 1):
        raise InputError(f"--bits takes a whole number from {MIN_BITS} to {MAX_BITS}, not {bits}")
    if tolerance is not None and not 0 <= tolerance < 1:
        raise InputError(
            f"--tolerance is a share of each output's range, from 0 to below 1 (0.01 is 1%), "
            f"not {tolerance}"
        )


def choose_formats(
    network: FloatNetwork,
    x: NDArray,
    *,
    bits: int | None = None,
    tolerance: float | None = None,
    seed: int = 0,
) -> tuple[Network, dict[str, Any]]:
    """The design, and a report of its error on samples of `x` that were held out.

    A missed tolerance is a `CheckFailed`, unless `bits` sets the widths.
    """
    check_precision(bits, tolerance)
    limit = DEFAULT_TOLERANCE if tolerance is None else tolerance
    if len(x) < FEWEST_TO_SPLIT and limit > 0:
        _log.warning(f"{len(x)} samples are too few to hold some out; the error is on all of them")
    with progress.task("Choosing formats"):
        seen, held = split_samples(network, x, seed)
        input = _input_for(network, seen, held, bits, limit)
        calibration = Calibration(network, seen, held, input, lossless=limit == 0)
        widths = _uniform(network, bits) if bits else _search(calibration, limit)
        fidelity, layers = calibration.on_held(widths), calibration.errors_by_layer(widths)
    met = _meets(fidelity, limit)
    if not met and bits is None:
        raise CheckFailed(
            f"{MAX_BITS} bits are not enough: {_shortfall(fidelity, limit, layers)}. Raise "
            f"--tolerance, or accept the error with --bits {MAX_BITS}"
        )
    if not met:
        _log.warning(f"at {bits} bits, {_shortfall(fidelity, limit, layers)}")
    report = {"tolerance": limit, "error": fidelity.error, "within_tolerance": met}
    report |= {"agreement": 1 - fidelity.changed} if network.labels else {}
    return calibration.build(widths), report | {"layers": layers}


def _most_changed(limit: float) -> float:
    return MOST_CHANGED * max(1, limit / DEFAULT_TOLERANCE) if limit else 0


def _meets(fidelity: Fidelity, limit: float) -> bool:
    return fidelity.error <= limit and fidelity.changed <= _most_changed(limit)


def _likely_meets(fidelity: Fidelity, limit: float, share: float) -> bool:
    changed = max(fidelity.changed, 1.5 * fidelity.at_risk)
    return fidelity.likely_error <= limit * share and changed <= _most_changed(limit) * share


def _shortfall(fidelity: Fidelity, limit: float, layers: list[dict[str, Any]]) -> str:
    worst = max(layers, key=lambda row: row["own_error"])
    place = "the inputs" if worst is layers[0] else f"layer '{worst['name']}'"
    if fidelity.error > limit:
        miss = f"the error is {fidelity.error * 100:.3g}% of an output's range"
        return f"{miss}, over the limit of {limit * 100:g}%, and arises most in {place}"
    miss = f"{fidelity.changed:.2%} of the winners change"
    return f"{miss}, over the limit of {_most_changed(limit):.1%}; the error arises most in {place}"


def _uniform(network: FloatNetwork, bits: int) -> Widths:
    tabled = network.layers[-1].activation.smooth
    output = bits + _EXTRA_OUTPUT_BITS
    return (bits,) * (2 * len(network.layers)) + (min(output, MAX_BITS) if tabled else output,)


def _fewest_bits(enough: Callable[[int], bool], fewest: int = MIN_BITS) -> int:
    return fewest + bisect.bisect_left(range(fewest, MAX_BITS), True, key=enough)


def _search(calibration: Calibration, limit: float) -> Widths:
    widest = _uniform(calibration.network, MAX_BITS)
    if limit == 0:
        return widest
    if calibration.network.on_grid and calibration.on_seen(widest).error == 0:
        return widest  # a kept layer is as wide as its own grid, whatever is offered
    for share in _SHARES:
        common = _narrowest_common(calibration, limit, share)
        trimmed = _trimmed(calibration, common, limit, share)
        for widths, most in ((trimmed, limit * _TRIMMING), (common, limit / _SHARES[0])):
            held = calibration.on_held(widths)
            if _meets(held, limit) and held.likely_error <= most:
                return widths
    return widest


def _fewest_input_bits(calibration: Calibration) -> int:
    input = calibration.input
    return input.fewest_bits if isinstance(input, InputRanges) else MAX_BITS


def _narrowest_common(calibration: Calibration, limit: float, share: float) -> Widths:
    """One width for all, which sizes the multipliers; then one for all weights, for the memory."""

    def uniform(bits: int) -> Widths:
        return max(bits, _fewest_input_bits(calibration)), *_uniform(calibration.network, bits)[1:]

    def passes(widths: Widths, share: float = share) -> bool:
        return _likely_meets(calibration.on_seen(widths), limit, share)

    bits = _fewest_bits(lambda bits: passes(uniform(bits)))
    if bits > _PACKED_BITS and passes(uniform(_PACKED_BITS), share / _SHARES[0]):
        bits = _PACKED_BITS
    widths = uniform(bits)
    while widths[1] > MIN_BITS:
        narrower = tuple(bits - place % 2 for place, bits in enumerate(widths))
        if not passes(narrower):
            break
        widths = narrower
    return widths


def _trimmed(calibration: Calibration, widths: Widths, limit: float, share: float) -> Widths:
    """Take single bits off in turn. Weights go first, the largest layer's first."""
    sizes = [layer.weights.size for layer in calibration.network.layers]
    places = [2 * index + 1 for index in np.argsort(sizes)[::-1]] + [*range(0, len(widths), 2)]
    floors = [_fewest_input_bits(calibration), *[MIN_BITS] * (len(widths) - 2), max(widths[:-1])]
    start = calibration.on_seen(widths).likely_error
    while places:
        place = places.pop(0)
        if widths[place] <= floors[place]:
            continue
        narrower = (*widths[:place], widths[place] - 1, *widths[place + 1 :])
        fidelity = calibration.on_seen(narrower)
        free = fidelity.likely_error <= 1.02 * start
        if _likely_meets(fidelity, limit, share if free else share * _TRIMMING):
            widths = narrower
            places.append(place)
    return widths


def _input_for(
    network: FloatNetwork, seen: Reals, held: Reals, bits: int | None, limit: float
) -> Coding | InputRanges:
    """A fixed coding for a model that is to be kept on its grids, else the ranges for any."""
    if network.input:
        return network.input
    if limit == 0 and bits is None:
        return _lossless_input(np.vstack([seen, held]))
    first = network.layers[0]
    ranges = InputRanges(seen, held, first.weights)
    if not network.on_grid:
        return ranges
    units = weight_steps(first.weights)
    unit = 1 / float(units[0]) if first.rounding and units is not None else 1.0
    # Any change of input flips some roundings, so the width is judged without them.
    smooth = replace(network, layers=tuple(replace(one, rounding=None) for one in network.layers))
    wanted = smooth(seen)

    def enough(bits: int) -> bool:
        coding = ranges.uniform(bits, unit)
        errors = np.abs(smooth(coding.decode(coding.encode(seen)[0])) - wanted)
        return bool((errors <= limit * np.ptp(wanted, axis=0)).all())

    return ranges.uniform(bits or _fewest_bits(enough), unit)


def _lossless_input(x: Reals) -> Coding:
    step = common_step(x, 2**MAX_BITS)
    format = Format.holding(round(x.min() / step), round(x.max() / step), step) if step else None
    if not format or format.bits > MAX_BITS:
        raise CheckFailed(
            f"the inputs cannot be taken exactly: the calibration data lies on no grid of "
            f"{MAX_BITS} bits. Give whole numbers, or a --tolerance above 0"
        )
    return Coding.uniform(format, x.shape[1])
