"""Exact weighted sums."""

import numpy as np

from neurogate.golden.formats import Codes, Format


def product_range(a: Format, b: Format) -> tuple[int, int]:
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return min(corners), max(corners)


def sum_format(fan_in: int, inputs: Format, weights: Format, bias: Format | None = None) -> Format:
    """The signed format of a sum whose weights and bias may be anything in their formats."""
    low, high = (fan_in * product for product in product_range(inputs, weights))
    if bias:
        low, high = low + bias.low, high + bias.high
    return Format.holding(min(low, -1), high)


def sum_ranges(weights: Codes, low: int, high: int) -> tuple[Codes, Codes]:
    """Each row's least and greatest weighted sum of inputs from `low` to `high`."""
    positive, negative = np.maximum(weights, 0).sum(axis=1), np.minimum(weights, 0).sum(axis=1)
    return positive * low + negative * high, positive * high + negative * low


def exact_dtype(bound: float) -> type[np.number]:
    """The fastest type whose matrix product is exact while no partial sum passes `bound`."""
    if bound <= 2**24:
        return np.float32
    return np.float64 if bound < 2**53 else np.int64


def neuron(inputs: Codes, weights: Codes, bias: int | Codes = 0) -> Codes:
    """The weighted sum along the last axis."""
    return (inputs * weights).sum(axis=-1) + bias


def adder_tree(terms: Codes) -> Codes:
    return terms.sum(axis=-1)
