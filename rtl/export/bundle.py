"""All the files of an export."""

from dataclasses import dataclass

from neurogate.golden.design import Flag
from neurogate.golden.errors import InputError
from neurogate.plan.plan import Plan
from neurogate.rtl.export import paperwork
from neurogate.rtl.export.names import legal
from neurogate.rtl.export.netlist import Netlist
from neurogate.rtl.export.tiles import Tiles, estimate_tiles, refuse_hopeless
from neurogate.rtl.export.tops import AxiStream, Timed, TinyTapeout, Top
from neurogate.rtl.export.writer import write_module
from neurogate.rtl.tools import collection_paused

LONGEST_PERIOD = 10**8


@dataclass(frozen=True)
class Bundle:
    module: str
    files: dict[str, str]
    tiles: Tiles | None


def learns(plan: Plan) -> bool:
    """Whether samples can change the contents, which must then be memory and not logic."""
    return bool((paperwork.trial_run(plan)[1] & Flag.LEARN).any())


def shortest_period(plan: Plan) -> int:
    """Each sample finds the engine idle, unless it takes one in every cycle anyway."""
    return 1 if plan.cycles_per_sample == 1 else plan.latency_cycles + plan.rest_cycles


@collection_paused()
def make_bundle(
    plan: Plan,
    name: str,
    *,
    bus: bool = False,
    tinytapeout: bool = False,
    period: int | None = None,
) -> Bundle:
    if bus + tinytapeout + (period is not None) > 1:
        raise InputError("--bus, --tinytapeout and --period each choose the ports; give one")
    steady = paperwork.is_steady(plan)
    top = _top(plan, bus, tinytapeout, period, steady)
    name = legal(f"tt_um_{name.removeprefix('tt_um_')}" if tinytapeout else name)
    if name in top.pins():
        name += "_top"

    netlist = Netlist(top, optional=("s_axis_tuser",))
    comment = f"Written by neurogate: the {plan.engine} engine. {name}.md describes the ports."
    verilog = write_module(netlist, name, comment)
    tiles = estimate_tiles(verilog) if tinytapeout else None
    ports = {"has_bus": bus, "tinytapeout": tinytapeout}
    if period is None:
        has_flags = tinytapeout or any(port.name == "s_axis_tuser" for port in netlist.ports)
        bench = paperwork.stream_bench(plan, name, has_flags=has_flags, **ports)
    else:
        bench = paperwork.timed_bench(plan, name, period)
    sheet = paperwork.datasheet(
        plan, name=name, ports=netlist.ports, period=period, steady=steady, tiles=tiles, **ports
    )
    files = {f"{name}.v": verilog, f"{name}.md": sheet, **bench}
    if tiles:
        files[f"{name}_info.yaml"] = paperwork.render("info.yaml", name=name, tiles=tiles)
    return Bundle(name, files, tiles)


def _top(plan: Plan, bus: bool, tinytapeout: bool, period: int | None, steady: bool) -> Top:
    if tinytapeout:
        if learns(plan):
            raise InputError(
                "a design that learns needs its first weights loaded, and Tiny Tapeout's ports "
                "cannot do that; export the network that it has learned"
            )
        refuse_hopeless(plan)
        return TinyTapeout(plan)
    if period is not None:
        if not steady:
            raise InputError(
                "this design's time depends on its samples, so no --period is safe; "
                "export it with stream ports"
            )
        if not shortest_period(plan) <= period <= LONGEST_PERIOD:
            raise InputError(
                f"this hardware takes a --period of {shortest_period(plan):,} to "
                f"{LONGEST_PERIOD:,} cycles, not {period:,}"
            )
        return Timed(plan, period=period)
    if bus and not plan.contents():
        raise InputError(
            f"the {plan.engine} engine holds nothing to load here, so it has no --bus; "
            "the folded engine's weights can be replaced"
        )
    return AxiStream(plan, bus=bus)
