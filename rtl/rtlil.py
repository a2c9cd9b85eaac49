"""Amaranth into yosys's own language."""

import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amaranth.back import rtlil  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.hdl import UnusedElaboratable

# A refused design is dropped half built; that is no news to the user.
warnings.filterwarnings("ignore", category=UnusedElaboratable, module=r"neurogate\..*")


@contextmanager
def collection_paused() -> Iterator[None]:
    """A netlist keeps nearly all that is allocated for it, and collecting adds half the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@collection_paused()
def to_rtlil(component: Any, *, name: str = "top", **options: Any) -> str:
    return rtlil.convert(component, name=name, emit_src=False, **options)
