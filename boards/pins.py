"""Which pin has which role."""

from importlib import import_module
from typing import Any

from neurogate.boards.board import FLASH_PINS, LINK_PINS, QUAD_PINS, Board

_ESP32_PINS = {"esp32_old_gpio0": "L2", "esp32_gpio0": "F1"}
"""A ULX3S's ESP32 reprograms the FPGA if its GPIO0 stays low, and an ECP5 pulls unused pins low.

That is the first pin up to board v3.0 and the second from v3.1; a pull-up harms neither on either.
"""
PULLED_UP = ("rx", "flash_cipo", *_ESP32_PINS)


def pins_of(board: Board) -> dict[str, str]:
    """The link's pins, and the flash's where the design can use it."""
    pins = dict(board.pins) if board.platform is None else _platform_pins(board.platform)
    roles = LINK_PINS + FLASH_PINS * board.flash + QUAD_PINS * bool(board.quad_flash_mib)
    return {role: pins[role] for role in roles}


def idle_pins(board: Board) -> dict[str, str]:
    """Inputs that are there only to be pulled up."""
    spare = _ESP32_PINS if (board.programmer or "").startswith("ulx3s") else {}
    return {role: pin for role, pin in spare.items() if pin not in pins_of(board).values()}


def _platform_pins(path: str) -> dict[str, str]:
    module, name = path.split(".")
    platform = getattr(import_module(f"amaranth_boards.{module}"), name)
    resources: dict[str, Any] = {resource.name: resource for resource in platform.resources}
    pins = {"clock": resources[platform.default_clk].ios[0].names[0]}
    for resource, prefix in (("uart", ""), ("spi_flash_1x", "flash_")):
        for signal in resources[resource].ios if resource in resources else ():
            pins[prefix + signal.name] = signal.ios[0].names[0]
    return pins
