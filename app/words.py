"""Facts as people read them."""

from collections.abc import Mapping
from typing import Any

_LISTED = 10


def text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(text, value[:_LISTED])) + ", ..." * (len(value) > _LISTED)
    return "-" if value is None else str(value)
