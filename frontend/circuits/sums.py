"""A layer's weights as integers. A sum too wide for one accumulator is made in parts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from neurogate.common.errors import InputError
from neurogate.frontend.circuits.ranges import grid
from neurogate.frontend.circuits.real import RealLayer
from neurogate.golden.formats import MAX_BITS, MAX_SUM_BITS, Format, Reals
from neurogate.golden.groups import Group, ProductTerm
from neurogate.golden.narrowing import Narrowing

BIT = Format(1, signed=False)
_GUARD_BITS = 2  # of a part, below the step of the state that it is added to
_MOST_PARTS = 8


@dataclass(frozen=True, eq=False)
class Placed:
    """A group, and the numbers by which others read its outputs."""

    group: Group
    signals: tuple[int, ...]


def too_wide(name: str) -> InputError:
    return InputError(
        f"layer '{name}', key 'range': it needs numbers wider than {MAX_SUM_BITS} bits; "
        "bring its range, weights and time closer together, or lower `bits`"
    )


def dyadic(value: float, share: float) -> tuple[int, int]:
    """The shortest `code / 2**shift` within `share` of `value`."""
    shift = 0
    while abs(round(value * 2**shift) - value * 2**shift) > abs(value) * 2**shift * share:
        shift += 1
    return round(value * 2**shift), shift


def connect(
    shell: Placed, layer: RealLayer, tolerance: float, formats: list[Format], spare: Iterator[int]
) -> list[Placed]:
    """Fold the dynamics into the weights, each rounded as coarsely as the tolerance allows.

    The layer's own group comes last. Those that help it take their numbers from `spare`.
    """
    used = np.flatnonzero(layer.weights.any(axis=0)).tolist()
    terms = [layer.terms[column] for column in used]
    reads = tuple(term[0] for term in terms if len(term) == 1)
    products = [_product(term, formats) for term in terms if len(term) > 1]
    group = replace(
        shell.group,
        reads=reads,
        products=tuple(product for product, _ in products),
        weights=np.zeros((layer.size, len(terms)), np.int64),
    )
    sources = [formats[signal] for signal in reads] + [format for _, format in products]
    sources.append(BIT)  # the bias is the weight of a constant one
    peaks = np.array([_peak(source) for source in sources])

    pace, state = layer.pace, group.state
    unit = state.format.scale
    if layer.dynamics.kind == "lag":
        # The weights use the rounded pace too, so the final value stays exact.
        code, shift = dyadic(pace, tolerance / ((state.high - state.low + 1) * unit) / 2)
        pace = code / 2**shift
    exact = np.column_stack([layer.weights[:, used], layer.biases])
    exact *= [pace * source.scale / unit for source in sources]
    allowed = tolerance * pace / unit / math.sqrt(len(sources))
    grids = np.array([grid(allowed / peak) for peak in peaks])
    weights = np.rint(exact / grids) * grids
    if not np.isfinite(weights).all():
        raise too_wide(layer.name)

    leak = pace if layer.dynamics.kind == "lag" else float(not layer.keep)
    if _fraction_bits(np.array(leak)) < _room(weights, peaks, _peak(state.format)) or leak == 1:
        return _in_parts(Placed(group, shell.signals), weights, peaks, leak, spare)
    # A very slow leak is too fine for `keep`. It becomes a weight on the state, which is then
    # the output of a group of its own.
    states, identity = tuple(islice(spare, layer.size)), np.eye(layer.size, dtype=np.int64)
    holder = _plain(group, f"{group.name} (state)", state, layer.size, states)
    weights = np.hstack([-leak * np.eye(layer.size), weights])
    peaks = np.concatenate([np.full(layer.size, _peak(state.format)), peaks])
    parts = _in_parts(Placed(holder, states), weights, peaks, 0.0, spare)
    return [*parts, Placed(replace(shell.group, reads=states, weights=identity), shell.signals)]


def _in_parts(
    whole: Placed, weights: Reals, peaks: Reals, leak: float, spare: Iterator[int]
) -> list[Placed]:
    """The group takes the weights' leading bits, and adds the outputs of groups for the rest.

    Those come just before it, so they see the same signals. `weights` end with the biases.
    """
    group = whole.group
    room = _room(weights, peaks, _peak(group.state.format) * (leak < 1))
    shift = max(_fraction_bits(weights), _fraction_bits(np.array(leak)))
    shift = shift if shift <= room else room - 1
    if shift < 0:
        raise too_wide(group.name)
    codes = np.rint(weights * 2.0**shift)
    guard = min(_GUARD_BITS, shift)
    rest = (weights - codes / 2.0**shift) * 2**guard
    parts, links = [], []
    while rest.any():
        rows = np.flatnonzero(rest.any(axis=1))
        part_shift = min(_fraction_bits(rest), _room(rest, peaks) - 1)
        if part_shift < 0 or len(parts) == _MOST_PARTS:
            raise too_wide(group.name)
        leading = np.rint(rest * 2.0**part_shift)
        rest = rest - leading / 2.0**part_shift
        reach = math.ceil((np.abs(leading) @ peaks).max() / 2.0**part_shift) + 1
        limits = Narrowing.to(Format.holding(-reach, reach, group.state.format.scale / 2**guard))
        part = _plain(group, f"{group.name} (part {len(parts) + 1})", limits, len(rows))
        part = _weighted(part, leading[rows], shift=part_shift)
        parts.append(Placed(part, tuple(islice(spare, len(rows)))))
        links.append(np.eye(group.size)[:, rows] * 2.0 ** (shift - guard))
    group = _weighted(
        group,
        np.hstack([*links, codes]),
        reads=(*(signal for part in parts for signal in part.signals), *group.reads),
        shift=shift,
        keep=(1 << shift) - round(leak * 2**shift),
    )
    return [*parts, Placed(group, whole.signals)]


def _plain(
    like: Group, name: str, limits: Narrowing, size: int, also_reads: tuple[int, ...] = ()
) -> Group:
    """A group that gives its state as it is. It has the terms of `like`, and no weights yet."""
    reads = (*also_reads, *like.reads)
    weights = np.zeros((size, len(reads) + len(like.products)), np.int64)
    return Group(
        name, reads, weights, np.zeros(size, np.int64), 0, limits, limits, products=like.products
    )


def _weighted(group: Group, codes: Reals, **fields: object) -> Group:
    weights, biases = codes[:, :-1].astype(np.int64), codes[:, -1].astype(np.int64)
    return replace(group, weights=weights, biases=biases, **fields)


def _peak(format: Format) -> float:
    return float(max(format.high, -format.low))


def _fraction_bits(values: Reals) -> int:
    bits = 0
    while bits <= MAX_SUM_BITS and (values * 2.0**bits % 1).any():
        bits += 1
    return bits


def _room(weights: Reals, peaks: Reals, kept: float = 0.0) -> int:
    """The most fraction bits that the sums can have."""
    reach = float((np.abs(weights) @ peaks).max()) + kept + 1
    return MAX_SUM_BITS - 1 - math.frexp(reach)[1]


def _product(term: tuple[int, ...], formats: list[Format]) -> tuple[ProductTerm, Format]:
    """A product is kept a little wider than its widest factor."""
    kept = max(formats[signal].bits for signal in term) + 3
    value, shifts = formats[term[0]], []
    for factor in (formats[signal] for signal in term[1:]):
        # Small whole numbers, such as those of threshold neurons, multiply exactly.
        shifts.append(max(0, value.bits + factor.bits - max(kept, 2 * MAX_BITS * (kept < 6))))
        scale = value.scale * factor.scale * 2 ** shifts[-1]
        value = Format(value.bits + factor.bits - shifts[-1], scale=scale)
    return ProductTerm(term, tuple(shifts)), value
