"""Synthesis, and place and route, for a board's chip."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

from neurogate.boards.board import Board
from neurogate.boards.families import family_of
from neurogate.boards.host_timing import HostClock, HostTiming, time_host
from neurogate.boards.stalls import StallWatch
from neurogate.boards.timing import TimedPath, TimingGraph
from neurogate.common.errors import CheckFailed, DoesNotFit, missing_extra
from neurogate.common.yowasp import run_tool, run_yosys
from neurogate.plan.plan import Plan
from neurogate.plan.target import ROOMY_SHARE, Resources

NETLIST = "top.json"
LOGS = ("yosys.log", "nextpnr.log")
_KEPT_PATHS = 200
_LONGEST_CHAIN = 7
_FULL = 0.96
_UTILISATION = re.compile(r"Info: \t +(\w+): +(\d+)/ *\d+ +\d+%")
_FMAX = re.compile(r"Max frequency for clock +'(.*)': ([\d.]+) MHz")
_HOLD = re.compile(r"Hold/min time violation")
_PLACER_TRIES = 250_000
"""For one cell of a small chip: a few seconds' work."""


class HoldViolation(CheckFailed):
    """A placement that fails at any clock."""


class HostClockMissed(HoldViolation):
    """The engine's clock has no part in that either."""


class Unplaceable(DoesNotFit):
    """The tools' own verdict, which they would give again; not that of a tool that crashed."""


@dataclass(frozen=True)
class Sources:
    """All that synthesis and routing are given of a design."""

    files: dict[str, str]
    read: str
    crowded: bool


@dataclass(frozen=True)
class Netlist:
    """Facts about the file `NETLIST` in `folder`."""

    folder: Path
    cells: Counter[str]
    limit_mhz: float
    """What the data sheet allows the slowest kind of block in it."""
    clocks: int = 1
    """The nets that clock its registers."""
    crowded: bool = False
    host_clock: HostClock | None = None


@dataclass(frozen=True)
class Routed:
    folder: Path
    seed: int
    resources: Resources
    nextpnr_mhz: float
    fmax_mhz: float
    """With the delays that nextpnr leaves out, the family's margin and the blocks' limits."""
    paths: Sequence[TimedPath]
    """Slowest first."""
    host_mhz: float | None = None
    """What it allows a host's own clock, with the pads, the wires and the family's margin."""


def require_tools(board: Board) -> None:
    family = family_of(board.family)
    if family.extra and not all(map(find_spec, family.modules)):
        raise missing_extra(family.extra, f"building for {board.name}")


def read_script(plan: Plan | None) -> str:
    """Loads `top.il`. ABC's usual script takes minutes on long rows of unregistered adders."""
    deep = plan and plan.summary().get("chained_adders", 0) > _LONGEST_CHAIN
    return "read_rtlil top.il\n" + ("scratchpad -set abc9.script +&if,{W}\n" if deep else "")


def is_crowded(plan: Plan | None) -> bool:
    return plan is not None and plan.target.logic_share(plan.resources) > ROOMY_SHARE


def synthesise(
    read: str, board: Board, folder: Path, *, pads: bool, crowded: bool = False
) -> Netlist:
    """`read` is the yosys script that loads the module `top`; `yosys.log` stays in `folder`."""
    family = family_of(board.family)
    # ABC9 takes a wire named `a[4]`, as Amaranth names an array's element, for bit 4 of `a`.
    script = f"{read}\nrename -hide w:*]\n"
    script += f"{family.synthesis(board, pads=pads, crowded=crowded)} -top top -json {NETLIST}\n"
    run_yosys(script, folder, log="yosys.log")
    top = json.loads((folder / NETLIST).read_text())["modules"]["top"]
    cells = top["cells"] = {n: c for n, c in top["cells"].items() if c["type"] != "$scopeinfo"}
    for name, cell in cells.items():
        family.adjust(cell)
        if bypassed := family.registers_off(cell):
            raise CheckFailed(
                f"the DSP {name} bypasses {', '.join(bypassed)}, so its timing cannot be trusted"
            )
    (folder / NETLIST).write_text(json.dumps({"modules": {"top": top}}))
    limit = min(filter(None, map(family.limit_mhz, cells.values())), default=float("inf"))
    registers = (cell["connections"] for cell in cells.values() if "FF" in cell["type"])
    clocks = {net for pins in registers for net in pins.get("CLK", pins.get("C", ()))}
    kinds = Counter(cell["type"] for cell in cells.values())
    return Netlist(folder, kinds, limit, len(clocks), crowded)


def count_cells(netlist: Netlist, board: Board, arguments: Sequence[str]) -> Resources:
    """Pack without placing; the design need not fit."""
    (folder := netlist.folder / "packed").mkdir()
    arguments = [*arguments, "--json", f"../{NETLIST}", "--pack-only"]
    return _resources(run_tool(family_of(board.family).nextpnr, arguments, folder), netlist, board)


def route(netlist: Netlist, board: Board, seed: int, arguments: Sequence[str]) -> Routed:
    """Place, route and time in `seed_folder`, which keeps `nextpnr.log` whatever happens."""
    family, folder = family_of(board.family), seed_folder(netlist, seed)
    folder.mkdir()
    arguments = [*arguments, "--json", f"../{NETLIST}", "--seed", str(seed), "--sdf", "top.sdf"]
    arguments += ["--placer", family.placer(netlist.cells, seed, crowded=netlist.crowded)]
    arguments += [*_placer_limit(netlist), "--timing-allow-fail", "-l", "nextpnr.log"]
    check_progress, utilisation = StallWatch(netlist.cells.total()), list[str]()

    def watch(line: str) -> float | None:
        if _UTILISATION.match(line):
            utilisation.append(line)
        elif utilisation:
            _check_fit(_resources("".join(utilisation), netlist, board), board)
            utilisation.clear()
        return check_progress(line)

    run_tool(family.nextpnr, arguments, folder, watch)
    log = (folder / "nextpnr.log").read_text()
    # --timing-allow-fail makes these mere warnings too.
    if _HOLD.search(log):
        raise HoldViolation(
            "the routed design has a hold violation, which no slower clock cures, so there is no "
            "bitstream; try more --seeds"
        )
    graph, clock = (
        TimingGraph((folder / "top.sdf").read_text(), family.corrections),
        netlist.host_clock,
    )
    host = time_host(graph, clock, *family.pad_ns(board, clock.site)) if clock else None
    paths = graph.slowest(_KEPT_PATHS, apart=host.cells if host else ())
    reported = [mhz for net, mhz in _FMAX.findall(log) if not (clock and clock.name in net)]
    if not paths or not reported:
        raise CheckFailed("the routed design has no path from one register to another to time")
    nextpnr_mhz, slowest = float(reported[-1]), max(paths[0].ns, host.crossing_ns if host else 0)
    fmax = min(min(nextpnr_mhz, 1000 / slowest) * family.derating, netlist.limit_mhz)
    host_mhz = _host_mhz(host, clock, family.derating) if host and clock else None
    resources = _resources(log, netlist, board)
    return Routed(folder, seed, resources, nextpnr_mhz, fmax, paths, host_mhz)


def _check_fit(packed: Resources, board: Board) -> None:
    """An estimate can be low, and nextpnr would take hours to give up on a chip that is full."""
    used, have = asdict(packed), asdict(board.capacity)
    room = have | {name: int(_FULL * have[name]) for name in ("lut", "ff")}
    if over := [f"{used[k]:,} {k} of {have[k]:,}" for k in used if used[k] > room[k]]:
        raise Unplaceable(
            f"after synthesis the design needs {', '.join(over)}, more than can be placed on "
            f"{board.name}; use fewer --lanes, a smaller network or a larger board"
        )


def _host_mhz(host: HostTiming, clock: HostClock, derating: float) -> float:
    kind, ns = max(host.periods.items(), key=lambda item: item[1])
    if (mhz := 1000 / ns * derating) < clock.hz / 1e6:
        raise HostClockMissed(
            f"timing is missed, so there is no bitstream: a path {kind} allows {clock.name} "
            f"{mhz:.1f} MHz, short of {clock.hz / 1e6:g}; try more --seeds, or a board file with a "
            "lower spi.mhz"
        )
    return mhz


def _placer_limit(netlist: Netlist) -> list[str]:
    """The placer tries a cell cells² / divisor times: for minutes, by its own divisor of 8."""
    divisor = min(max(8, netlist.cells.total() ** 2 // _PLACER_TRIES), 100)
    return ["--placer-heap-cell-placement-timeout", str(divisor)]


def seed_folder(netlist: Netlist, seed: int) -> Path:
    return netlist.folder / f"seed{seed}"


def _resources(log: str, netlist: Netlist, board: Board) -> Resources:
    used = {site: int(count) for site, count in _UTILISATION.findall(log)}
    return family_of(board.family).resources(Counter(used), netlist.cells)
