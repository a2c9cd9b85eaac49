"""What a host runs on a board, to see that it computes as the golden model does."""

from dataclasses import dataclass, field
from typing import Any

from neurogate.golden.formats import Codes


@dataclass(frozen=True, eq=False)
class Trial:
    """Test vectors: samples, and the golden results for regions that begin with `contents`.

    A design's own weights may hide a bad lane, by being zero or by saturating, so a trial may bring
    its own. They differ from the design's in few rows, and only those are sent.
    """

    name: str
    contents: dict[str, Codes]
    codes: Codes
    results: Codes
    flags: Codes | None = None
    contents_after: dict[str, Codes] = field(default_factory=dict)
    """The regions that the samples change, as they must then stand."""
    plan: Any = None
    """That of the stand-in, if its samples and results differ in length from the design's."""
