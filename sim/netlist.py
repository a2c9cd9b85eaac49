"""Simulation of what synthesis made: the chip's own cells, with their initial contents."""

import tempfile
from pathlib import Path

from neurogate.boards import flow
from neurogate.boards.board import Board
from neurogate.boards.primitives import primitives_for
from neurogate.common import progress
from neurogate.common.errors import DoesNotFit
from neurogate.plan.plan import Plan
from neurogate.rtl.ports import make_engine
from neurogate.sim import harness
from neurogate.sim.cell_models import expand_cells
from neurogate.sim.compiled import CompiledPort
from neurogate.sim.gates import gate_sources

MOST_STORED_BITS = 2**23
"""Twice the RAM of the largest board. Synthesis needs over a hundred bytes for each."""
# Memories and products stay whole, as they would in a chip's blocks.
_GENERIC = """
synth -top top -flatten -noalumacc -run :fine
techmap t:* t:$mul %d
opt -fast
abc -lut 4 -script +strash;if
"""


def netlist_port(plan: Plan, board: Board | None, vcd: Path | None = None) -> CompiledPort:
    """The engine after the build's synthesis, or a generic one. Volatile regions start empty."""
    if plan.stored_bits > MOST_STORED_BITS:
        raise DoesNotFit(
            f"the design stores {plan.stored_bits:,} bits, and a netlist is simulated with up to "
            f"{MOST_STORED_BITS:,}; use --on sim"
        )
    preload = [region.name for region in plan.regions if not region.volatile]
    engine = make_engine(plan, primitives=primitives_for(plan.target), preload=preload)
    return CompiledPort(plan, netlist_sources(harness.engine_rtlil(engine), board, plan), "", vcd)


def netlist_sources(rtlil: str, board: Board | None, plan: Plan | None = None) -> dict[str, str]:
    """Synthesise the module `top`, and give what `compile_simulator` needs to run the result."""
    read = flow.read_script(plan)
    with progress.task("Synthesising"), tempfile.TemporaryDirectory() as name:
        if board is None:
            return gate_sources({"top.il": rtlil}, read + _GENERIC)
        Path(name, "top.il").write_text(rtlil)
        flow.synthesise(read, board, Path(name), pads=False, crowded=flow.is_crowded(plan))
        models, script = expand_cells(board.family)
        sources = {flow.NETLIST: Path(name, flow.NETLIST).read_text(), **models}
        return gate_sources(sources, f"read_json {flow.NETLIST}\n{script}")
