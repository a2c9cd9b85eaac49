"""Map a design to standard cells, and check the gates against the golden model."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from neurogate.boards.standard_cells import mapping
from neurogate.common.errors import DoesNotFit, InputError
from neurogate.common.files import PathLike, reading
from neurogate.common.progress import task
from neurogate.plan.plan import Plan
from neurogate.rtl.export.bundle import Bundle
from neurogate.rtl.export.testbench import learns, trial_run
from neurogate.sim.power_up import POWER_UP_STATES, check_gates
from neurogate.verbs.hardware import Hardware, plan_hardware
from neurogate.verbs.record import DesignRecord
from neurogate.verbs.verilog import for_a_chip

MOST_LOGIC_CELLS, MOST_STORED_BITS = 100_000, 500_000
MOST_LIBRARY_BYTES = 200 << 20
_CHECK_CYCLES = 3000


@dataclass(frozen=True)
class CellsBuild:
    netlist: Path
    engine: str
    area: float
    """In the library's unit, which is usually µm²."""
    gate_equivalents: int
    cells: int
    critical_path_ns: float
    """From clock edge to clock edge, before layout: the clock is ideal, and wires are free."""
    critical_path: tuple[str, ...]
    cycles_per_sample: float
    latency_cycles: int
    samples_checked: int
    power_up_states: int


def build_cells(
    design: DesignRecord, liberty: PathLike, output: PathLike, **hardware: Unpack[Hardware]
) -> CellsBuild:
    """Write the Verilog export, its gate-level netlist and yosys.log into `output`.

    A design that learns keeps its addressed port, through which it is loaded after power-up.
    """
    if not reading(liberty).is_file():
        raise InputError(f"there is no file {liberty}; give a cell library in Liberty format")
    if Path(liberty).stat().st_size > MOST_LIBRARY_BYTES:
        raise InputError(
            f"{liberty} is over {MOST_LIBRARY_BYTES >> 20} MiB; give the library's NLDM version"
        )
    plan, _ = plan_hardware(design.model, **for_a_chip(design, hardware))
    _refuse_huge(plan)
    bundle = Bundle(plan, bus=learns(plan))
    name = bundle.module
    made = f"{name}_cells.v", "yosys.log"
    bundle.check_folder(output, made)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (work / mapping.LIBRARY).write_text(
            Path(liberty).read_text("utf-8-sig", "replace"), "utf-8"
        )
        with task("Mapping to standard cells"):
            (work / f"{name}.v").write_text(bundle.verilog, "utf-8")
            try:
                mapped = mapping.map_to_cells(work, name)
            except InputError as error:
                raise InputError(f"{liberty} is no use as a Liberty library: {error}") from None
        codes, flags, _ = trial_run(plan, _CHECK_CYCLES)
        check_gates(mapping.as_and_gates(work, name), plan, codes, flags, load=bundle.bus)
        bundle.write(output, {file: (work / file).read_text("utf-8") for file in made})
    return CellsBuild(
        netlist=Path(output, f"{name}_cells.v"),
        engine=plan.engine,
        area=mapped.area,
        gate_equivalents=mapped.gate_equivalents,
        cells=mapped.cells,
        critical_path_ns=mapped.period_ns,
        critical_path=mapped.path,
        cycles_per_sample=plan.cycles_per_sample,
        latency_cycles=plan.latency_cycles,
        samples_checked=len(codes),
        power_up_states=POWER_UP_STATES,
    )


def _refuse_huge(plan: Plan) -> None:
    bits = plan.stored_bits
    if plan.resources.lut > MOST_LOGIC_CELLS or bits > MOST_STORED_BITS:
        raise DoesNotFit(
            f"the design has about {plan.resources.lut:,} logic cells and {bits:,} stored bits, "
            f"and up to {MOST_LOGIC_CELLS:,} and {MOST_STORED_BITS:,} are mapped to standard "
            "cells; use a smaller network, or take `neurogate verilog` to a flow with RAM macros"
        )
