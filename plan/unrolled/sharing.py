"""Find the sums that several neurons of a layer have in common.

Weights are written in signed digits, so a neuron is a sum of shifted inputs. The pair of terms
that saves most logic becomes a new input, again and again, until no pair occurs twice.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from neurogate.golden.formats import Codes

_TERM_CELLS = 10.0  # what one more term costs a neuron beyond its width; tuned on random matrices
_CHAIN_END_CELLS = 4.5
_RELATIVE_DIGITS = 6  # this many digits cost about as much as adding a whole sum
_MOST_COMPARISONS = 2**24
_BLOCK_TERMS = 256  # the search is quadratic in a neuron's terms, so long rows go in blocks


class Digit(NamedTuple):
    """`sign * (value << shift)`; `value` numbers the inputs, and then the shared sums."""

    shift: int
    value: int
    sign: int


class Pair(NamedTuple):
    """`first + sign * (second << shift)`."""

    first: int
    second: int
    shift: int
    sign: int


def signed_digits(weight: int) -> Iterator[tuple[int, int]]:
    """The shifts and signs of the fewest powers of two that sum to `weight`."""
    while weight:
        shift = (weight & -weight).bit_length() - 1
        sign = 2 - (weight >> shift & 3)
        yield shift, sign
        weight -= sign << shift


def digit_counts(weights: Codes) -> Codes:
    size = np.abs(weights)
    return np.bitwise_count((size + (size >> 1)) ^ (size >> 1)).astype(np.int64)


def relatives(weights: Codes) -> dict[int, tuple[int, int]]:
    """Rows that are cheaper as a difference from another: `{row: (other, sign)}`.

    The other is never a difference itself, so this deepens a layer by one adder at most.
    """
    if len(weights) * weights.size > _MOST_COMPARISONS:
        return {}
    counts, offers = digit_counts(weights).sum(axis=1), []
    for row, sign in product(np.flatnonzero(counts >= _RELATIVE_DIGITS).tolist(), (1, -1)):
        saved = counts[row] - digit_counts(weights[row] - sign * weights).sum(axis=1)
        others = np.flatnonzero(saved >= _RELATIVE_DIGITS).tolist()
        offers += [(-int(saved[other]), row, other, sign) for other in others if other != row]
    found: dict[int, tuple[int, int]] = {}
    taken = set()
    for _, row, other, sign in sorted(offers):
        if row not in taken and other not in found:
            found[row] = other, sign
            taken |= {row, other}
    return found


def share(weights: Codes, spans: Sequence[int]) -> tuple[list[Pair], list[list[Digit]]]:
    """The shared sums, and each row's remaining terms. Input `j` varies by `spans[j]`."""
    pairs: list[Pair] = []
    rows: list[list[Digit]] = [[] for _ in weights]
    widths = [float(np.log2(span + 1.0)) for span in spans]
    blocks = np.cumsum(digit_counts(weights).mean(axis=0)) // _BLOCK_TERMS
    for block in np.unique(blocks):
        search = _Search(np.where(blocks == block, weights, 0), widths)
        pairs += search.run()
        for row, found in zip(rows, search.rows, strict=True):
            row += sorted(found)
    return pairs, rows


def _pair(a: Digit, b: Digit) -> tuple[int, int, int, int]:
    if b < a:
        a, b = b, a
    return a[1], b[1], b[0] - a[0], a[2] * b[2]


class _Search:
    """Each value's uses are two bit masks, by sign, so counting a pair takes a few operations."""

    def __init__(self, weights: Codes, widths: list[float]) -> None:
        self.widths = widths
        self.stride = 2 * int(np.abs(weights).max()).bit_length() + 2
        self.rows: list[set[Digit]] = [set() for _ in weights]
        self.uses = {sign: [0] * len(widths) for sign in (1, -1)}
        self.queue: list[tuple[float, tuple[int, int, int, int]]] = []
        for row, value in np.argwhere(weights).tolist():
            for shift, sign in signed_digits(int(weights[row, value])):
                self.toggle(row, Digit(shift, value, sign))

    def toggle(self, row: int, digit: Digit) -> None:
        self.rows[row] ^= {digit}
        self.uses[digit.sign][digit.value] ^= 1 << (row * self.stride + digit.shift)

    def places(self, first: int, second: int, shift: int, sign: int) -> int:
        """A mask of where the pair's first term stands."""
        uses = self.uses
        found = uses[1][first] & uses[sign][second] >> shift
        found |= uses[-1][first] & uses[-sign][second] >> shift
        return found & ~(found << shift) if first == second else found

    def width(self, first: int, second: int, shift: int) -> float:
        a, b = self.widths[first], self.widths[second] + shift
        return max(a, b) + 0.5 ** abs(a - b)

    def saving(self, pair: tuple[int, int, int, int], count: int) -> float:
        first, second, shift, _ = pair
        width = self.width(first, second, shift)
        per_use = self.widths[first] + self.widths[second] - width + _TERM_CELLS
        return count * per_use - (width - shift + _CHAIN_END_CELLS)

    def offer(self, counts: Counter[tuple[int, int, int, int]]) -> None:
        for pair, count in counts.items():
            if count > 1:
                heapq.heappush(self.queue, (-self.saving(pair, count), pair))

    def run(self) -> Iterator[Pair]:
        ordered = (sorted(row) for row in self.rows)
        self.offer(
            Counter(_pair(a, b) for row in ordered for k, b in enumerate(row) for a in row[:k])
        )
        # Counts only ever fall, so an entry is brought up to date when it reaches the top.
        while self.queue:
            promised, pair = heapq.heappop(self.queue)
            places = self.places(*pair)
            saving = self.saving(pair, places.bit_count())
            if places.bit_count() < 2 or saving <= 0:
                continue
            if saving < -promised:
                heapq.heappush(self.queue, (-saving, pair))
                continue
            self.replace(Pair(*pair), places)
            yield Pair(*pair)

    def replace(self, pair: Pair, places: int) -> None:
        value = len(self.widths)
        self.widths.append(self.width(pair.first, pair.second, pair.shift))
        for masks in self.uses.values():
            masks.append(0)
        made = []
        while places:
            place = places.bit_length() - 1
            places ^= 1 << place
            row, shift = divmod(place, self.stride)
            sign = 1 if self.uses[1][pair.first] >> place & 1 else -1
            self.toggle(row, Digit(shift, pair.first, sign))
            self.toggle(row, Digit(shift + pair.shift, pair.second, sign * pair.sign))
            made.append((row, Digit(shift, value, sign)))
        counts = Counter[tuple[int, int, int, int]]()
        for row, digit in made:
            counts.update(_pair(digit, other) for other in self.rows[row])
            self.toggle(row, digit)
        self.offer(counts)
