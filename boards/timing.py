"""Static timing of a routed design, from the delays that nextpnr writes as SDF.

nextpnr gives some blocks next to no delay. Here they get their real ones, which slows only the
paths that pass through them.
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
class TimedPath:
    """From one register to the next: each cell's output on the way and its time, then the end."""

    steps: tuple[tuple[Pin, float], ...]

    @property
    def ns(self) -> float:
        return self.steps[-1][1]


def slowest_paths(
    sdf: str, block_delays: Mapping[str, tuple[float, float]], count: int = 1
) -> list[TimedPath]:
    """The slowest path into each of the `count` latest register inputs; there is one clock."""
    sources: dict[Pin, list[tuple[Pin, float]]] = defaultdict(list)
    arrivals: dict[Pin, float] = {}
    setups: dict[Pin, float] = {}
    for start, end, *times in _WIRE.findall(sdf):
        sources[_pin(end)].append((_pin(start), _ns(*times)))
    outputs = {source for wires in sources.values() for source, _ in wires}
    for text in sdf.split("(CELL\n")[1:]:
        kind, cell = map(_plain, _CELL.findall(text)[0])
        least_setup, least_output = block_delays.get(kind, (0, 0))
        for start, end, *times in _ARC.findall(text):
            if _CLOCK_PORT.search(start):
                arrivals[cell, _plain(end)] = max(_ns(*times), least_output)
            else:
                sources[cell, _plain(end)].append(((cell, _plain(start)), _ns(*times)))
        for port, _, time in _CHECK.findall(text):
            setups[cell, _plain(port)] = max(_ns(time), least_setup)

    previous: dict[Pin, Pin] = {}
    order = TopologicalSorter({pin: [source for source, _ in arcs] for pin, arcs in sources.items()})
    for pin in order.static_order():
        for source, delay in sources.get(pin, ()):
            if source in arrivals and arrivals[source] + delay > arrivals.get(pin, -1):
                arrivals[pin], previous[pin] = arrivals[source] + delay, source

    def trace(pin: Pin, total: float) -> TimedPath:
        steps = [(pin, total)]
        while pin in previous:
            pin = previous[pin]
            if pin in outputs:
                steps.append((pin, arrivals[pin]))
        return TimedPath(tuple(reversed(steps)))

    ends = [(arrivals[pin] + setup, pin) for pin, setup in setups.items() if pin in arrivals]
    return [trace(pin, total) for total, pin in sorted(ends, reverse=True)[:count]]


def _ns(*picoseconds: str) -> float:
    return max(map(float, picoseconds)) / 1000


def _plain(name: str) -> str:
    return name.replace("\\", "")


def _pin(name: str) -> Pin:
    cell, _, port = _plain(name).rpartition("/")
    return cell, port
