"""Hand a design over as Verilog."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from neurogate.boards.pacing import pace
from neurogate.boards.primitives import ChipPrimitives
from neurogate.common.errors import InputError
from neurogate.common.files import PathLike
from neurogate.common.progress import task
from neurogate.golden.learner import Learner
from neurogate.plan.leanest import Plans
from neurogate.plan.plan import Plan
from neurogate.plan.target import PORTABLE
from neurogate.rtl.export.bundle import DEFAULT_NAME, STREAMS, Bundle, shortest_period, step_mhz
from neurogate.rtl.export.tapeout.project import Project
from neurogate.rtl.export.tapeout.submission import read_submission
from neurogate.rtl.rtlil import collection_paused
from neurogate.sim.backends import plan_for
from neurogate.sim.export.check import check_export
from neurogate.verbs.guard import guarded
from neurogate.verbs.hardware import Hardware, read_options
from neurogate.verbs.record import DesignRecord

_TINY_TAPEOUT_MHZ, _FASTEST_MHZ = 50, 200


@dataclass(frozen=True)
class Export:
    """`gates` and `tiles` are estimates, for Tiny Tapeout only."""

    module: str
    verilog: Path
    testbench: Path
    datasheet: Path
    engine: str
    lanes: int | None
    clock_mhz: float | None
    """The slowest that keeps a `rate`, or the one that a Tiny Tapeout project asks for."""
    latency_cycles: int
    cycles_per_sample: float
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    """Each with its shape, format, scale and offset."""
    gates: int | None = None
    tiles: int | None = None
    driver: Path | None = None
    """The C header, for an interface with registers."""
    size: str | None = None
    """Those tiles as columns by rows, such as 2x2."""
    project: Path | None = None
    """The folder to hand to Tiny Tapeout."""


def for_a_chip(design: DesignRecord, hardware: Hardware, mhz: float | None = None) -> Hardware:
    """A chip has no RAM blocks, so unless told otherwise its weights become adders."""
    chosen: Hardware = {**hardware}
    if "unrolled" in design.model.engines and not (chosen.get("engine") or chosen.get("lanes")):
        chosen["engine"] = "unrolled"
    if chosen.get("engine") == "unrolled" and chosen.get("mhz") is None:
        chosen["mhz"] = mhz
    return chosen


def _for_a_tile(design: DesignRecord, hardware: Hardware, period: int | None) -> Hardware:
    """Each of a learner's lanes takes several tiles, so it gets one unless it must keep time."""
    if isinstance(design.model, Learner) and period is None and not hardware.get("lanes"):
        return {**hardware, "lanes": 1}
    mhz = step_mhz(design.model, period) or _TINY_TAPEOUT_MHZ
    return for_a_chip(design, hardware, min(max(mhz, 0), _FASTEST_MHZ))


def _for_period(plans: Plans, period: int, own_cells: bool) -> Plan:
    """Where none serves, it is the one whose refusal says the most."""

    def starts_full(plan: Plan) -> bool:
        return not (own_cells and any(region.volatile for region in plan.regions))

    found = plans.leanest(lambda plan: shortest_period(plan) <= period and starts_full(plan))
    return found or min(plans.extremes(), key=shortest_period)


@guarded
def verilog(
    design: DesignRecord,
    output: PathLike,
    *,
    name: str = DEFAULT_NAME,
    interface: str = STREAMS,
    bus: bool = False,
    tinytapeout: bool = False,
    period: int | None = None,
    rate: float | None = None,
    portable: bool = False,
    process: str | None = None,
    shuttle: str | None = None,
    tiles: str | None = None,
    title: str | None = None,
    author: str | None = None,
    description: str | None = None,
    **hardware: Unpack[Hardware],
) -> Export:
    """Write the module `name`, its data sheet and its self-checking testbench into `output`.

    The Verilog is first checked against the golden model.
    The ports are AXI4-Stream; `bus` adds the addressed port. `period` gives parallel ports
    instead, with a timer that takes a sample every so many cycles.
    An `interface` of "wishbone", "axi-lite" or "spi" gives registers instead, and a C driver.
    With a `board` it holds that chip's own DSPs and RAM blocks, unless it is to be `portable`.
    A `period`, or a `rate` of samples a second, gets the fewest lanes that keep it.
    `tinytapeout` writes a project for Tiny Tapeout, which `process` to `description` are for.
    """
    if hardware.get("general"):
        raise InputError("a general engine is loaded over a board's link: it is for `build`")
    about_project = process, shuttle, tiles, title, author, description
    submission, mhz = read_submission(*about_project), hardware.get("mhz")
    if tinytapeout:
        hardware = _for_a_tile(design, hardware, period)
    elif any(option is not None for option in about_project):
        raise InputError(
            "--process, --shuttle, --tiles, --title, --author and --description describe a "
            "project for Tiny Tapeout; add --tinytapeout"
        )
    board, constraints = read_options(**hardware)
    own_cells = board is not None and not (portable or tinytapeout)
    if rate is not None and (period is not None or tinytapeout):
        raise InputError("--rate is for stream and bus ports, not for --period or --tinytapeout")
    paced = None if rate is None else pace(design.model, board, constraints, rate)
    if period is None:
        plan = paced.plan if paced else plan_for(design.model, board, constraints)
    else:
        plans = Plans(design.model, board.target if board else PORTABLE, constraints)
        plan = _for_period(plans, period, own_cells)
    chip = ChipPrimitives(plan.target, marked=True) if own_cells else None
    interface = str(interface).lower().replace("_", "-")
    choices = plan, name, bus, period, mhz, chip, interface
    bundle = Project(*choices, submission) if tinytapeout else Bundle(*choices)
    bundle.check_folder(output)
    with task("Writing Verilog"), collection_paused():
        check_export(bundle)
        bundle.write(output)
    module = bundle.module
    export = Export(
        module,
        *(Path(output, f"{module}{ending}") for ending in (".v", "_tb.v", ".md")),
        engine=plan.engine,
        lanes=plan.lanes,
        clock_mhz=paced.clock_hz / 1e6 if paced else None,
        latency_cycles=plan.latency_cycles,
        cycles_per_sample=period or plan.cycles_per_sample,
        **design.model.describe_ports(),
        driver=Path(output, f"{module}.h") if bundle.has_registers else None,
    )
    if not isinstance(bundle, Project):
        return export
    return replace(
        export,
        clock_mhz=bundle.clock_hz / 1e6,
        gates=bundle.area.gates,
        tiles=bundle.size.tiles,
        size=str(bundle.size),
        project=Path(output, bundle.subfolder(output)),
    )
