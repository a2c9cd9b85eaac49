"""The critical path of a netlist of standard cells: an ideal clock, and no wires.

YoWASP's ABC would time it, but what it prints is lost.
"""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from neurogate.boards.standard_cells.liberty import DelayTable, Group
from neurogate.common.errors import InputError

Net = int | str | None
"""As yosys writes it. `None` stands for the clock."""

_EDGES = ("rise", "fall")
_KINDS = ("combinational", "rising_edge", "falling_edge", "setup")
_TABLES = {name.format(e) for name in ("cell_{}", "{}_transition", "{}_constraint") for e in _EDGES}
_CAUSES = {"positive_unate": {"rise": ("rise",), "fall": ("fall",)}}
_CAUSES["negative_unate"] = {"rise": ("fall",), "fall": ("rise",)}


@dataclass(frozen=True)
class _Arc:
    source: str
    target: str
    kind: str
    sense: str
    tables: dict[str, DelayTable]


@dataclass(frozen=True)
class _Edge:
    """The latest time at which a net rises or falls, by which `cells`, and its slowest slope."""

    time: float = 0.0
    slew: float = 0.0
    cells: tuple[str, ...] = ()


class _Cell:
    """A type of cell: its pins, and the arcs that have a part in the clock period."""

    def __init__(self, name: str, cell: Group, templates: dict[str, Group]) -> None:
        self.name, self._pins = name, cell.all("pin")
        try:
            self.arcs = [
                _arc(source, target, timing, templates)
                for target, pin in self._pins.items()
                for timing in pin.groups
                if timing.kind == "timing"
                for source in timing.values.get("related_pin", "").split()
            ]
        except InputError as error:
            raise InputError(f"in its cell {name}, {error}") from None
        timed = any(f"cell_{edge}" in arc.tables for arc in self.arcs for edge in _EDGES)
        if not timed and any(pin.values.get("direction") == "input" for pin in self._pins.values()):
            raise InputError(f"its cell {name} has no table of delays")

    def capacitance(self, name: str, edge: str) -> float:
        if (pin := self._pins.get(name)) is None:
            raise InputError(f"its cell {self.name} does not describe the pin {name}")
        return sum(pin.numbers(f"{edge}_capacitance") or pin.numbers("capacitance"))


def _arc(source: str, target: str, timing: Group, templates: dict[str, Group]) -> _Arc:
    kind = timing.values.get("timing_type", "combinational")
    wanted = [t for t in timing.groups if t.kind in _TABLES and kind.startswith(_KINDS)]
    tables = {t.kind: DelayTable(t, templates.get(t.name, Group())) for t in wanted}
    return _Arc(source, target, kind, timing.values.get("timing_sense", ""), tables)


class _Circuit:
    """The arcs of a netlist's cells, by the net that each ends on."""

    def __init__(self, library: Group, module: dict[str, Any]) -> None:
        groups, templates = library.all("cell"), library.all("lu_table_template")
        used = sorted({cell["type"] for cell in module["cells"].values()})
        kinds = {name: _Cell(name, groups.get(name, Group()), templates) for name in used}
        self.load: dict[tuple[Net, str], float] = defaultdict(float)
        self.drivers: dict[Net, list[tuple[Net, _Arc, str]]] = defaultdict(list)
        self.setups: list[tuple[Net, _Arc, str]] = []
        for cell in module["cells"].values():
            nets = {pin: bits[0] for pin, bits in cell["connections"].items() if bits}
            self._add(kinds[cell["type"]], nets)

    def _add(self, cell: _Cell, nets: dict[str, Net]) -> None:
        for pin, net in nets.items():
            for edge in _EDGES:
                self.load[net, edge] += cell.capacitance(pin, edge)
        for arc in (arc for arc in cell.arcs if arc.target in nets and arc.tables):
            if arc.kind.startswith("setup"):
                self.setups.append((nets[arc.target], arc, cell.name))
            else:
                source = None if arc.kind.endswith("_edge") else nets.get(arc.source)
                self.drivers[nets[arc.target]].append((source, arc, cell.name))

    def edges(self) -> dict[tuple[Net, str], _Edge]:
        edges: dict[tuple[Net, str], _Edge] = defaultdict(_Edge)
        causes = {net: [source for source, _, _ in some] for net, some in self.drivers.items()}
        try:
            order = list(TopologicalSorter(causes).static_order())
        except CycleError:
            raise InputError("its flip-flops have delays that start at no clock edge") from None
        for net in order:
            for source, arc, kind in self.drivers[net]:
                for edge in (edge for edge in _EDGES if f"cell_{edge}" in arc.tables):
                    for cause in _CAUSES.get(arc.sense, {}).get(edge, _EDGES):
                        step = _through(edges[source, cause], arc, edge, self.load[net, edge], kind)
                        late = max(step, edges[net, edge], key=lambda one: one.time)
                        slew = max(step.slew, edges[net, edge].slew)
                        edges[net, edge] = _Edge(late.time, slew, late.cells)
        return edges


def critical_path(library: Group, module: dict[str, Any]) -> tuple[float, tuple[str, ...]]:
    """The shortest clock period in ns, and the cells on its path; `module` is yosys's JSON."""
    circuit = _Circuit(library, module)
    edges = circuit.edges()
    outputs = [b for p in module["ports"].values() if p["direction"] == "output" for b in p["bits"]]
    ends = [(edges[net, edge].time, edges[net, edge].cells) for net in outputs for edge in _EDGES]
    for net, arc, kind in circuit.setups:
        for edge in _EDGES:
            if table := arc.tables.get(f"{edge}_constraint"):
                data = edges[net, edge]
                setup = table(constrained_pin_transition=data.slew)
                ends.append((data.time + setup, (*data.cells, kind)))
    time, path = max(ends)
    unit = 0.001 if library.values.get("time_unit", "").lower().endswith("ps") else 1.0
    return time * unit * (library.numbers("time_unit") or [1])[0], path


def _through(cause: _Edge, arc: _Arc, edge: str, load: float, kind: str) -> _Edge:
    at = {"input_net_transition": cause.slew, "total_output_net_capacitance": load}
    slew = arc.tables.get(f"{edge}_transition")
    time = cause.time + arc.tables[f"cell_{edge}"](**at)
    return _Edge(time, slew(**at) if slew else 0.0, (*cause.cells, kind))
