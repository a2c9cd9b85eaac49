"""The operations that an unrolled design is made of. Each knows the exact range of its value."""

from collections.abc import Iterable
from itertools import count

from neurogate.golden.formats import Codes, Format

_serials = count()


class Op:
    """An integer from `low` to `high`. `level` counts the operations on the longest path to it."""

    def __init__(self, low: int, high: int, *operands: "Op") -> None:
        self.low, self.high, self.operands = int(low), int(high), operands
        self.format = Format.holding(low, high)
        self.level = max((op.level for op in operands), default=0) + (not self.is_wiring)
        self.serial = next(_serials)

    @property
    def bits(self) -> int:
        return self.format.bits

    @property
    def is_wiring(self) -> bool:
        return not self.operands


class Constant(Op):
    def __init__(self, value: int) -> None:
        super().__init__(value, value)


class Input(Op):
    """Code `index` of the sample."""

    def __init__(self, index: int, format: Format) -> None:
        self.index = index
        super().__init__(format.low, format.high)


class ResetFlag(Op):
    """1 if the sample asks for the state to be cleared first."""

    def __init__(self) -> None:
        super().__init__(0, 1)


class State(Op):
    """What `next` was `depth` samples ago.

    At depth 1 it is `initial` after reset. A deeper one is undefined until it has filled.
    """

    next: Op

    def __init__(self, low: int, high: int, *, initial: int = 0, depth: int = 1) -> None:
        self.initial, self.depth = initial, depth
        super().__init__(min(low, initial), max(high, initial))


class Elapsed(Op):
    """1 once `steps` samples have gone before this one, since reset or a sample with `reset`."""

    def __init__(self, reset: Op, steps: int) -> None:
        self.steps = steps
        super().__init__(0, 1, reset)


class Shift(Op):
    """`x * 2**places`, rounded down."""

    def __init__(self, x: Op, places: int) -> None:
        self.places = places
        ends = (end << places if places > 0 else end >> -places for end in (x.low, x.high))
        super().__init__(next(ends), next(ends), x)

    @property
    def is_wiring(self) -> bool:
        return True


class Field(Op):
    """`bits` bits of `x` from `start` up, as an unsigned number."""

    def __init__(self, x: Op, start: int, bits: int) -> None:
        self.start = start
        super().__init__(0, (1 << bits) - 1, x)

    @property
    def is_wiring(self) -> bool:
        return True


class Known(Op):
    """`x`, which is known to lie in a narrower range than its operands show."""

    def __init__(self, x: Op, low: int, high: int) -> None:
        super().__init__(low, high, x)

    @property
    def is_wiring(self) -> bool:
        return True


class Add(Op):
    """`a ± (b << shift)`. The low `shift` bits of `a` need no adder."""

    def __init__(self, low: int, high: int, a: Op, b: Op, shift: int, subtract: bool) -> None:
        self.shift, self.subtract = shift, subtract
        self.joins = not subtract and a.low >= 0 and a.high >> shift == 0
        super().__init__(low, high, a, b)

    @property
    def is_wiring(self) -> bool:
        return self.joins

    @property
    def chain(self) -> int:
        """The length of the carry chain."""
        return 0 if self.joins else max(0, self.bits - self.shift)


class Less(Op):
    """1 if `a < b`: the sign of their difference."""

    def __init__(self, a: Op, b: Op) -> None:
        self.chain = Format.holding(a.low - b.high, a.high - b.low).bits
        super().__init__(0, 1, a, b)


class Select(Op):
    """`a` if `condition` else `b`."""

    def __init__(self, low: int, high: int, condition: Op, a: Op, b: Op) -> None:
        super().__init__(low, high, condition, a, b)


class Saturate(Op):
    """`x` clipped to all the codes of `limits`."""

    def __init__(self, x: Op, limits: Format) -> None:
        self.limits = limits
        super().__init__(max(x.low, limits.low), min(x.high, limits.high), x)


class EvenTie(Op):
    """`x >> shift`, made even where nothing is dropped. After adding a half, ties go to even."""

    def __init__(self, x: Op, shift: int) -> None:
        self.shift = shift
        super().__init__((x.low >> shift) & ~1, x.high >> shift, x)


class Lookup(Op):
    """`entries[x]`."""

    def __init__(self, x: Op, entries: Codes) -> None:
        self.entries = entries
        super().__init__(entries.min(), entries.max(), x)


class Scramble(Op):
    """The word that follows `x` in the random sequence of `golden.noise.xorshift`."""

    def __init__(self, x: Op) -> None:
        super().__init__(0, 2**32 - 1, x)


def needed_by(results: Iterable[Op]) -> list[Op]:
    """Every operation that the results depend on, operands first."""
    seen, waiting = set(), list(results)
    while waiting:
        op = waiting.pop()
        if op not in seen:
            seen.add(op)
            waiting += [op.next] if isinstance(op, State) else op.operands
    return sorted(seen, key=lambda op: op.serial)
