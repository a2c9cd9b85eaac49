"""Which pin has which role."""

from importlib import import_module
from typing import Any

from neurogate.boards.board import FLASH_PINS, LINK_PINS, Board


def pins_of(board: Board) -> dict[str, str]:
    """The link's pins, and the flash's where the design can use it."""
    pins = dict(board.pins) if board.platform is None else _platform_pins(board.platform)
    return {role: pins[role] for role in LINK_PINS + FLASH_PINS * board.flash}


def _platform_pins(path: str) -> dict[str, str]:
    module, name = path.split(".")
    platform = getattr(import_module(f"amaranth_boards.{module}"), name)
    resources: dict[str, Any] = {resource.name: resource for resource in platform.resources}
    pins = {"clock": resources[platform.default_clk].ios[0].names[0]}
    for resource, prefix in (("uart", ""), ("spi_flash_1x", "flash_")):
        for signal in resources[resource].ios if resource in resources else ():
            pins[prefix + signal.name] = signal.ios[0].names[0]
    return pins
