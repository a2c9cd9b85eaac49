"""Tell from nextpnr's log when routing has stalled; its router would go on for ever."""

import math
import re

from neurogate.common.errors import CheckFailed

_ARCS = re.compile(r"Info: Routing (\d+) arcs")
_STEP = re.compile(r"Info: +(\d+) \|[ \d]+\|[ \d]+\| +(\d+)\|")
_LEAST_ARCS = 10_000
_PROGRESS = 0.95


class RoutingWatch:
    """Takes the log a line at a time. It counts steps and not seconds, so that builds repeat.

    A sound routing takes two or three steps for each arc in all. One that takes two for each and
    gains no twentieth of what is left has stalled.
    """

    def __init__(self) -> None:
        self._arcs, self._mark, self._marked_step = _LEAST_ARCS, math.inf, 0

    def __call__(self, line: str) -> None:
        if found := _ARCS.match(line):
            self._arcs, self._mark = max(_LEAST_ARCS, int(found[1])), math.inf
        elif found := _STEP.match(line):
            step, left = map(int, found.groups())
            if left <= _PROGRESS * self._mark:
                self._mark, self._marked_step = left, step
            elif step - self._marked_step > 2 * self._arcs:
                raise CheckFailed(f"routing has stalled with {left:,} connections unresolved")
