"""What the verbs that act on a design know of it."""

from dataclasses import dataclass, field
from typing import Any

from neurogate.common import files
from neurogate.golden.design import Model


@dataclass(frozen=True, eq=False, repr=False)
class DesignRecord:
    """`model` is the integers and formats; `report` is plain data on how they were found."""

    model: Model
    report: dict[str, Any] = field(default_factory=dict)
    sources: tuple[files.UsedFile, ...] = field(default_factory=files.inputs_so_far)
    """The files that it was read or made from, which none of its outputs replaces."""
