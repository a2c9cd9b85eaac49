"""The grids of QONNX's `Quant`, `IntQuant` and `BipolarQuant` nodes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.floats import round_reals
from neurogate.golden.formats import MAX_SUM_BITS, Format, Reals
from neurogate.golden.narrowing import Rounding

OPERATORS = ("Quant", "IntQuant", "BipolarQuant")

_ROUNDINGS = {
    "ROUND": Rounding.HALF_EVEN,
    "HALF_EVEN": Rounding.HALF_EVEN,
    "HALF_UP": Rounding.HALF_AWAY,
    "HALF_DOWN": Rounding.HALF_TOWARD,
    "FLOOR": Rounding.FLOOR,
    "CEIL": Rounding.CEILING,
    "UP": Rounding.AWAY,
    "DOWN": Rounding.TOWARD,
}


@dataclass(frozen=True, eq=False)
class Quantizer:
    """`(clip(round(x / scale + zero), low, high) - zero) * scale`."""

    scale: Reals
    zero: Reals
    low: int
    high: int
    rounding: Rounding

    @classmethod
    def of(cls, parameters: list[NDArray], attributes: dict[str, Any]) -> Self:
        scale, *rest = (np.asarray(value, np.float64) for value in parameters)
        zero, width = rest or (np.zeros(()), np.ones(()))
        bits, signed = width.item(), bool(attributes.get("signed", 1))
        if bits == 1 and signed:  # -1 and +1, as the codes 0 and 1
            return cls(2 * scale, (zero + 1) / 2, 0, 1, Rounding.HALF_UP)
        if bits not in range(1, MAX_SUM_BITS // 2 + 2):
            raise ValueError(f"its bit width is {bits:g}")
        format, narrow = Format(int(bits), signed), bool(attributes.get("narrow", 0))
        low, high = format.low + (narrow and signed), format.high - (narrow and not signed)
        mode = attributes.get("rounding_mode", b"ROUND").decode().upper()
        return cls(scale, zero, low, high, _ROUNDINGS[mode])

    def __call__(self, values: NDArray) -> Reals:
        """For constants. The division is in their own precision, which settles near ties."""
        precision = np.result_type(values.dtype, np.float32)
        places = values / self.scale.astype(precision) + self.zero.astype(precision)
        codes = np.clip(round_reals(places.astype(np.float64), self.rounding), self.low, self.high)
        if (self.low, self.high, self.rounding) == (0, 1, Rounding.HALF_UP):
            codes = values / self.scale + self.zero >= 0.5
        return (codes - self.zero) * self.scale
