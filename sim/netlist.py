"""Simulation of what synthesis made: the chip's own cells, with their initial contents."""

import tempfile
from pathlib import Path

from neurogate.boards import flow
from neurogate.boards.board import Board
from neurogate.boards.primitives import primitives_for
from neurogate.golden import progress
from neurogate.plan.plan import Plan
from neurogate.rtl.ports import make_engine
from neurogate.sim import harness
from neurogate.sim.cells import expand_cells, tidy
from neurogate.sim.compiled import CompiledPort

_READ = "read_rtlil top.il"
# Memories stay whole: as flip-flops they would take minutes to compile.
_GENERIC = f"{_READ}\nsynth -top top -flatten -run :fine\ntechmap\nopt -fast\nabc9 -lut 4\n"


def netlist_port(plan: Plan, board: Board | None, vcd: Path | None = None) -> CompiledPort:
    """The engine after the build's synthesis, or a generic one. Volatile regions start empty."""
    preload = [region.name for region in plan.regions if not region.volatile]
    primitives = primitives_for(board.target) if board else None
    source = harness.engine_rtlil(make_engine(plan, primitives=primitives, preload=preload))
    return CompiledPort(plan, *synthesised(source, board, names=bool(vcd)), vcd)


def synthesised(
    rtlil: str, board: Board | None, *, names: bool = False
) -> tuple[dict[str, str], str]:
    """The files and the yosys script that give the netlist of the module `top`, ready to run."""
    if board is None:
        return {"top.il": rtlil}, _GENERIC + tidy(names=names)
    with progress.task("Synthesising"), tempfile.TemporaryDirectory() as name:
        Path(name, "top.il").write_text(rtlil)
        flow.synthesise(_READ, board, Path(name), pads=False)
        netlist = Path(name, flow.NETLIST).read_text()
    models, script = expand_cells(board.family, names=names)
    return {flow.NETLIST: netlist, **models}, f"read_json {flow.NETLIST}\n{script}"
