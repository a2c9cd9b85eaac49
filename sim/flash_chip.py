"""The simulated flash chip of `flash_chip.h`, on a compiled design's pins."""

import ctypes
from ctypes import c_char_p, c_double, c_uint64, c_void_p
from pathlib import Path

from amaranth.hdl import Signal

from neurogate.common.errors import CheckFailed
from neurogate.plan.flash import FLASH_MAX_MHZ
from neurogate.rtl.flash import FlashPins

WAKE_SECONDS = 3e-6
"""The W25Q128JV's tRES1."""


def flash_sources() -> dict[str, str]:
    return {"flash_chip.h": Path(__file__).with_name("flash_chip.h").read_text()}


def flash_outputs(pins: FlashPins) -> dict[str, Signal]:
    """By the names that the chip expects of a top's ports. Its input is `fi`."""
    return {"csn": pins.cs_n, "sck": pins.clk, "fo": pins.o, "foe": pins.oe}


class FlashChip:
    """The chip in the simulation `handle`. It must not be used once that is closed."""

    def __init__(self, library: ctypes.CDLL, handle: int | c_void_p) -> None:
        library.flash_fill.argtypes = [c_void_p, c_uint64, c_char_p, c_uint64, c_double, c_double]
        library.flash_fault.argtypes, library.flash_fault.restype = [c_void_p], c_char_p
        self._library, self._handle = library, handle

    def fill(self, offset: int, data: bytes, wake_seconds: float = WAKE_SECONDS) -> None:
        """Its times are counted at the fastest clock of a board that streams."""
        self._library.flash_fill(
            self._handle, offset, data, len(data), 1e6 * FLASH_MAX_MHZ, wake_seconds
        )

    def check(self) -> None:
        if fault := self._library.flash_fault(self._handle):
            raise CheckFailed(f"the hardware misused the simulated flash: {fault.decode()}")
