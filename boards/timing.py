"""Static timing of a routed design, from the delays that nextpnr writes as SDF.

nextpnr gives some cells next to no delay, or leaves them out. Here they get their real ones,
which slows only the paths that pass through them.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

Pin = tuple[str, str]
"""A cell and one of its ports."""

_SLOWEST = r"\([^:()]*:[^:()]*:([^:()]*)\)"
_NAME = r"((?:\\.|[^\s\\])+)"
_WIRE = re.compile(rf"\(INTERCONNECT {_NAME} {_NAME} {_SLOWEST} {_SLOWEST}")
_CELL = re.compile(r'\(CELLTYPE "([^"]*)"\)\s*\(INSTANCE (.*)\)')
_ARC = re.compile(rf"\(IOPATH {_NAME} {_NAME} {_SLOWEST} {_SLOWEST}")
_CHECK = re.compile(rf"\(SETUPHOLD \(\w+ {_NAME}\) \(\w+ {_NAME}\) {_SLOWEST}")
_CLOCK_PORT = re.compile(r"CLK|CLOCK")


@dataclass(frozen=True)
class Registered:
    """The times, in ns, of a block with a register at each port."""

    setup: float
    output: float


Corrections = Mapping[str, Registered | float]
"""By cell type. A number is the delay through a cell, where nextpnr gives it none."""


@dataclass(frozen=True)
class TimedPath:
    """From one register to the next: each cell's output on the way and its time, then the end."""

    steps: tuple[tuple[Pin, float], ...]

    @property
    def ns(self) -> float:
        return self.steps[-1][1]


class TimingGraph:
    """Arrival times in a design that has one clock."""

    def __init__(self, sdf: str, corrections: Corrections) -> None:
        self._arcs: dict[Pin, list[tuple[Pin, float]]] = defaultdict(list)
        self._inputs: dict[str, set[Pin]] = defaultdict(set)
        self._outputs: dict[str, set[Pin]] = defaultdict(set)
        self._arrivals: dict[Pin, float] = {}
        self._setups: dict[Pin, float] = {}
        self._previous: dict[Pin, Pin] = {}
        for start, end, *times in _WIRE.findall(sdf):
            source, sink = _pin(start), _pin(end)
            self._arcs[sink].append((source, _ns(*times)))
            self._outputs[source[0]].add(source)
            self._inputs[sink[0]].add(sink)
        for text in sdf.split("(CELL\n")[1:]:
            kind, cell = map(_plain, _CELL.findall(text)[0])
            self._add_cell(cell, text, corrections.get(kind))
        self._propagate()

    def slowest(self, count: int) -> list[TimedPath]:
        """The slowest path into each of the `count` latest register inputs."""
        reached = self._setups.keys() & self._arrivals.keys()
        ends = sorted((-self._arrivals[pin] - self._setups[pin], pin) for pin in reached)
        return [self._trace(pin, -time) for time, pin in ends[:count]]

    def _add_cell(self, cell: str, text: str, correction: Registered | float | None) -> None:
        if isinstance(correction, Registered):
            self._setups |= dict.fromkeys(self._inputs[cell], correction.setup)
            self._arrivals |= dict.fromkeys(self._outputs[cell], correction.output)
            return
        arcs = _ARC.findall(text)
        for start, end, *times in arcs:
            if _CLOCK_PORT.search(start):
                self._arrivals[cell, _plain(end)] = _ns(*times)
            else:
                self._arcs[cell, _plain(end)].append(((cell, _plain(start)), _ns(*times)))
        for port, _, time in _CHECK.findall(text):
            self._setups[cell, _plain(port)] = _ns(time)
        if correction is not None and not arcs:
            for output in self._outputs[cell]:
                self._arcs[output] += [(pin, correction) for pin in sorted(self._inputs[cell])]

    def _propagate(self) -> None:
        arrivals = self._arrivals
        needs = {pin: [source for source, _ in arcs] for pin, arcs in self._arcs.items()}
        for pin in TopologicalSorter(needs).static_order():
            for source, delay in self._arcs.get(pin, ()):
                if source in arrivals and arrivals[source] + delay > arrivals.get(pin, -1):
                    arrivals[pin], self._previous[pin] = arrivals[source] + delay, source

    def _trace(self, pin: Pin, total: float) -> TimedPath:
        steps = [(pin, total)]
        while pin in self._previous:
            pin = self._previous[pin]
            if pin in self._outputs[pin[0]]:
                steps.append((pin, self._arrivals[pin]))
        return TimedPath(tuple(reversed(steps)))


def _ns(*picoseconds: str) -> float:
    return max(map(float, picoseconds)) / 1000


def _plain(name: str) -> str:
    return name.replace("\\", "")


def _pin(name: str) -> Pin:
    cell, _, port = _plain(name).rpartition("/")
    return cell, port
