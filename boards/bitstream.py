"""From a plan to a bitstream whose clock the routed design meets."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from neurogate.boards import flow, routed_cache, top
from neurogate.boards.board import Board
from neurogate.boards.contents import Contents, preset_sites
from neurogate.boards.families import family_of
from neurogate.boards.families.family import Clock
from neurogate.boards.routed_cache import RoutedDesign
from neurogate.boards.top import Core
from neurogate.common import progress
from neurogate.common.errors import CheckFailed, DoesNotFit, InputError
from neurogate.common.programs import Background
from neurogate.plan.flash import FLASH_OFFSET

SPARE_SEEDS = 3
"""Seeds to go on with, where those asked for fail to route or miss the clock."""
MAX_CLOCK_HZ = 200e6
_CLOCK_TOLERANCE = 0.03
_GAVE_UP = re.compile(
    r"(unable|failed) to (find|place|route|expand)|routing design failed|has stalled", re.I
)
"""The placer's and the router's words for that."""


class TimingMissed(CheckFailed):
    fmax_mhz: float


@dataclass(frozen=True)
class Bitstream:
    data: bytes
    """For the flash: the chip's configuration, then any weights that it reads from there."""
    clock_hz: float
    routed: flow.Routed
    reused: bool
    """An earlier build routed it."""


def suitable_clocks(core: Core) -> list[Clock]:
    """The oscillator's and the PLL's that the core runs at, slowest first."""
    if clocks := [clock for clock in board_clocks(core.board) if core.runs_at(clock.hz)]:
        return clocks
    raise InputError(f"no clock of {core.board.name} suits this design and its link")


@cache
def board_clocks(board: Board) -> list[Clock]:
    made: dict[int, Clock] = {}
    for clock in (Clock(board.clock_hz, {}), *family_of(board.family).clocks(board)):
        made.setdefault(round(clock.hz), clock)
    return [made[hz] for hz in sorted(made) if hz <= MAX_CLOCK_HZ]


def usable_clocks(core: Core, mhz: float | None = None) -> list[Clock]:
    """Those that one routed design may be set to; with `mhz`, only the one nearest to that.

    The oscillator's own is among them only as the sole one, since a PLL is not added afterwards.
    """
    board, clocks = core.board, suitable_clocks(core)
    if mhz is None:
        return [clock for clock in clocks if clock.parameters] or clocks
    nearest = min(clocks, key=lambda clock: abs(clock.hz - 1e6 * mhz))
    if not abs(nearest.hz / 1e6 - mhz) <= _CLOCK_TOLERANCE * nearest.hz / 1e6:
        raise InputError(
            f"{board.name} cannot be clocked at {mhz:g} MHz: its PLL and link run from "
            f"{clocks[0].hz / 1e6:.4g} to {clocks[-1].hz / 1e6:.4g} MHz"
            + (
                f", and the nearest is {nearest.hz / 1e6:.4g}"
                if clocks[0].hz < 1e6 * mhz < clocks[-1].hz
                else ""
            )
        )
    return [nearest]


def make_bitstream(
    core: Core,
    folder: Path,
    clocks: Sequence[Clock],
    seeds: int,
    meanwhile: Callable[[], None],
) -> Bitstream:
    """Take the best of `seeds` placements, at the fastest of `clocks` that it meets.

    If an earlier build has routed the same hardware, only the contents are set anew.
    `meanwhile` is called once, beside the tools. `folder` is scratch space. `flow.LOGS` are left
    there even on failure.
    """
    contents = Contents(family_of(core.board.family))
    with progress.task("Elaborating"):
        sources = top_sources(core, clocks[0], contents)
    with Background() as tools:
        made = tools.submit(_run_tools, core, sources, contents, folder, clocks, seeds)
        meanwhile()
        return made.result()


def _run_tools(
    core: Core,
    sources: flow.Sources,
    contents: Contents,
    folder: Path,
    clocks: Sequence[Clock],
    seeds: int,
) -> Bitstream:
    board, family = core.board, family_of(core.board.family)
    key = routed_cache.routing_key(sources, core, clocks, seeds)
    design = routed_cache.recall(key, folder)
    if reused := design is not None:
        _log(folder, "\nneurogate: the above is an earlier build's; its routed design is reused.\n")
    else:
        try:
            design = _route(synthesise_top(sources, board, folder), core, clocks, seeds)
        except flow.Unplaceable as failure:
            routed_cache.remember(key, failure, folder)
            raise
        routed_cache.remember(key, design, folder)

    with progress.task("Writing the bitstream"):
        configuration = contents.fill(design.configuration, design.presets)
        _log(folder, family.pack(board, configuration, folder))
    data = (folder / "bitstream").read_bytes()
    if weights := core.flash_data():
        data = data.ljust(FLASH_OFFSET, b"\xff") + weights
    return Bitstream(data, design.clock_hz, design.routed, reused)


def top_sources(core: Core, clock: Clock, contents: Contents | None = None) -> flow.Sources:
    """The whole board's logic and its pin constraints."""
    files = top.top_files(core, clock, contents)
    return flow.Sources(files, flow.read_script(core.plan), flow.is_crowded(core.plan))


def synthesise_top(sources: flow.Sources, board: Board, folder: Path) -> flow.Netlist:
    for name, text in sources.files.items():
        (folder / name).write_text(text)
    with progress.task("Synthesising"):
        return flow.synthesise(sources.read, board, folder, pads=True, crowded=sources.crowded)


def _route(netlist: flow.Netlist, core: Core, clocks: Sequence[Clock], seeds: int) -> RoutedDesign:
    board = core.board
    netlist = replace(netlist, host_clock=core.host_clock)
    if netlist.clocks > 1 + bool(core.host_clock):
        raise InputError(
            f"the top has {netlist.clocks} clocks, and only one can be timed; keep to the domain "
            "`sync`, and slow its parts with enables"
        )
    if netlist.limit_mhz < clocks[0].hz / 1e6:
        raise _too_slow("the chip's blocks allow this design", netlist.limit_mhz, clocks)
    routed = best_placement(netlist, board, clocks, seeds)
    clock = max((c for c in clocks if c.hz <= 1e6 * routed.fmax_mhz), key=lambda c: c.hz)
    with progress.task("Setting the clock"):
        patch = top.patch_for(core, clock)
        configuration = family_of(board.family).configure(board, patch, routed.folder)
    _log(
        netlist.folder,
        f"\nneurogate: seed {routed.seed} reaches {routed.fmax_mhz:.2f} MHz with the margins; "
        f"it is now set for {clock.hz / 1e6:.3f} MHz.\n\n",
    )
    return RoutedDesign(configuration, preset_sites(routed.folder), clock.hz, routed)


def _log(folder: Path, text: str) -> None:
    with (folder / "nextpnr.log").open("a") as file:
        file.write(text)


def best_placement(
    netlist: flow.Netlist, board: Board, clocks: Sequence[Clock], seeds: int
) -> flow.Routed:
    """The result depends on the seeds alone, not on how many run side by side."""
    family, least = family_of(board.family), clocks[0].hz / 1e6
    arguments = [*family.device_arguments(board, pads=True), *family.route_outputs]
    arguments += ["--freq", f"{least:.6f}"]

    def attempt(seed: int) -> flow.Routed | CheckFailed:
        try:
            return flow.route(netlist, board, seed, arguments)
        except flow.Unplaceable:
            raise
        except CheckFailed as failure:
            return failure

    def speed(result: flow.Routed | CheckFailed) -> float:
        return result.fmax_mhz if isinstance(result, flow.Routed) else 0

    with progress.task("Placing and routing"), Background(os.cpu_count()) as pool:
        results = list(pool.map(attempt, range(1, seeds + 1)))
        while max(map(speed, results)) < least and len(results) < seeds + SPARE_SEEDS:
            if 0 < max(map(speed, results)) < 0.8 * least:
                break  # No seed gains that much.
            if len(results) > 1 and all(map(_unplaceable, results)):
                break
            logging.getLogger("neurogate").info("no placement is good enough yet; trying another")
            results.append(attempt(len(results) + 1))

    best = max(results, key=lambda result: (speed(result), not _unplaceable(result)))
    log = flow.seed_folder(netlist, results.index(best) + 1) / "nextpnr.log"
    (netlist.folder / "nextpnr.log").write_text(log.read_text() if log.exists() else "")
    if all(map(_unplaceable, results)):
        gave_up = all(_GAVE_UP.search(str(result)) for result in results)
        raise (flow.Unplaceable if gave_up else DoesNotFit)(
            f"the design could not be placed and routed on {board.name}; use fewer --lanes, more "
            f"--seeds or a larger board ({best})"
        )
    if isinstance(best, CheckFailed):
        raise best
    if best.fmax_mhz < least:
        raise _too_slow("the routed design reaches", best.fmax_mhz, clocks)
    return best


def _unplaceable(result: flow.Routed | CheckFailed) -> bool:
    return not isinstance(result, flow.Routed | flow.HoldViolation)


def _too_slow(finding: str, mhz: float, clocks: Sequence[Clock]) -> TimingMissed:
    cure = (
        "lower --clock, or leave it out for the fastest clock that is met"
        if len(clocks) == 1
        else "that is the least that the PLL and the link allow, so lower any --baud, or pipeline "
        "it with a higher --mhz"
    )
    failure = TimingMissed(
        f"timing is missed, so there is no bitstream: {finding} {mhz:.1f} MHz, short of "
        f"{clocks[0].hz / 1e6:.4g} MHz; {cure}"
    )
    failure.fmax_mhz = mhz
    return failure
