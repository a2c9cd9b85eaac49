"""Tell from nextpnr's log when it has stalled; its static placer and router would never stop."""

import math
import re

from neurogate.common.errors import CheckFailed

_ITERATION = re.compile(r"Info: iter=(\d+) ")
_MOST_ITERATIONS = 1500
"""A placement that settles takes 400 to 1,000."""
_LEGALISING = "Info: Strict legalising"
_ARCS = re.compile(r"Info: Routing (\d+) arcs")
_STEP = re.compile(r"Info: +(\d+) \|[ \d]+\|[ \d]+\| +(\d+)\|")
_LEAST_ARCS = 10_000
_PROGRESS = 0.95


class StallWatch:
    """Takes the log a line at a time. Where it can, it counts steps, so that builds repeat.

    A sound routing takes two or three steps for each arc in all. One that takes two for each and
    gains no twentieth of what is left has stalled. The legaliser and the router can also fall
    silent in a search that has no end, and each gets many times its usual seconds for a line.
    """

    def __init__(self, cells: int) -> None:
        self._arcs, self._mark, self._marked_step = _LEAST_ARCS, math.inf, 0
        self._patience = 20 + cells / 100

    def __call__(self, line: str) -> float | None:
        """The seconds within which the next line must come, if there is a limit."""
        if (found := _ITERATION.match(line)) and int(found[1]) > _MOST_ITERATIONS:
            raise CheckFailed("placing has stalled with cells that still overlap")
        if found := _ARCS.match(line):
            self._arcs, self._mark = max(_LEAST_ARCS, int(found[1])), math.inf
        elif found := _STEP.match(line):
            step, left = map(int, found.groups())
            if left <= _PROGRESS * self._mark:
                self._mark, self._marked_step = left, step
            elif step - self._marked_step > 2 * self._arcs:
                raise CheckFailed(f"routing has stalled with {left:,} connections unresolved")
        return self._patience if line.startswith(_LEGALISING) or _STEP.match(line) else None
