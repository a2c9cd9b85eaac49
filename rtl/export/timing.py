"""The critical path of a netlist of standard cells: an ideal clock, and no wires.

YoWASP's ABC would time it, but what it prints is lost.
"""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from neurogate.rtl.export.liberty import Group, Table

_EDGES = ("rise", "fall")
_CAUSES = {"positive_unate": {"rise": ("rise",), "fall": ("fall",)}}
_CAUSES["negative_unate"] = {"rise": ("fall",), "fall": ("rise",)}


@dataclass(frozen=True)
class _Arc:
    source: str
    target: str
    kind: str
    sense: str
    tables: dict[str, Table]


@dataclass(frozen=True)
class _Edge:
    """The latest time at which a net rises or falls, by which `cells`, and its slowest slope."""

    time: float = 0.0
    slew: float = 0.0
    cells: tuple[str, ...] = ()


def _arcs(cell: Group, templates: dict[str, Group]) -> list[_Arc]:
    return [
        _Arc(
            source,
            target,
            timing.values.get("timing_type", "combinational"),
            timing.values.get("timing_sense", ""),
            {t.kind: Table(t, templates.get(t.name, Group())) for t in timing.groups},
        )
        for target, pin in cell.all("pin").items()
        for timing in pin.groups
        if timing.kind == "timing"
        for source in timing.values.get("related_pin", "").split()
    ]


def critical_path(library: Group, module: dict[str, Any]) -> tuple[float, tuple[str, ...]]:
    """The shortest clock period in ns, and the cells on its path; `module` is yosys's JSON."""
    cells, templates = library.all("cell"), library.all("lu_table_template")
    used = {cell["type"] for cell in module["cells"].values()}
    arcs = {kind: _arcs(cells[kind], templates) for kind in used}
    pins = {kind: cells[kind].all("pin") for kind in used}

    load: dict[tuple[Any, str], float] = defaultdict(float)
    drivers, setups = defaultdict(list), []
    for cell in module["cells"].values():
        kind, nets = (
            cell["type"],
            {pin: bits[0] for pin, bits in cell["connections"].items() if bits},
        )
        for name, net in nets.items():
            pin = pins[kind][name]
            for edge in _EDGES:
                load[net, edge] += sum(
                    pin.numbers(f"{edge}_capacitance") or pin.numbers("capacitance")
                )
        for arc in (arc for arc in arcs[kind] if arc.target in nets):
            if arc.kind.startswith("setup"):
                setups.append((nets[arc.target], arc, kind))
            elif arc.kind.endswith("_edge"):
                drivers[nets[arc.target]].append((None, arc, kind))
            elif arc.kind.startswith("combinational"):
                drivers[nets[arc.target]].append((nets.get(arc.source), arc, kind))

    edges: dict[tuple[Any, str], _Edge] = defaultdict(_Edge)
    causes = {net: [source for source, _, _ in some] for net, some in drivers.items()}
    for net in TopologicalSorter(causes).static_order():
        for source, arc, kind in drivers[net]:
            for edge in (edge for edge in _EDGES if f"cell_{edge}" in arc.tables):
                for cause in _CAUSES.get(arc.sense, {}).get(edge, _EDGES):
                    step = _through(edges[source, cause], arc, edge, load[net, edge], kind)
                    late = max(step, edges[net, edge], key=lambda one: one.time)
                    edges[net, edge] = _Edge(
                        late.time, max(step.slew, edges[net, edge].slew), late.cells
                    )

    outputs = [b for p in module["ports"].values() if p["direction"] == "output" for b in p["bits"]]
    ends = [(edges[net, edge].time, edges[net, edge].cells) for net in outputs for edge in _EDGES]
    for net, arc, kind in setups:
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
