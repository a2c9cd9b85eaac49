"""The only places where precision is lost: round, then saturate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurogate.common.errors import InputError
from neurogate.golden.formats import Codes, Format
from neurogate.golden.rounding import Rounding, round_shift


@dataclass(frozen=True)
class Narrowing:
    """A narrowing point: shift right with `rounding`, then clip to `low..high` in `format`."""

    format: Format
    low: int
    high: int
    rounding: Rounding = Rounding.HALF_UP

    def __post_init__(self) -> None:
        if not self.format.low <= self.low <= self.high <= self.format.high:
            raise InputError(f"the limits {self.low}..{self.high} do not lie in {self.format}")

    @classmethod
    def to(cls, format: Format, rounding: Rounding = Rounding.HALF_UP) -> Self:
        """Saturate at the ends of `format`."""
        return cls(format, format.low, format.high, rounding)

    def __call__(self, codes: Codes, shift: int | Codes = 0) -> Codes:
        return np.clip(round_shift(codes, shift, self.rounding), self.low, self.high)
