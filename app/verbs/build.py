"""A design becomes a verified bitstream, or standard cells."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from neurogate.boards import flow
from neurogate.boards.attempts import Attempts
from neurogate.boards.bitstream import Bitstream, make_bitstream
from neurogate.boards.board import BOARDS, Board
from neurogate.boards.families import family_of
from neurogate.boards.own_core import OwnCore
from neurogate.boards.own_pins import PinNames
from neurogate.boards.program import check_programmed, loader_command, program_board
from neurogate.boards.spi_link.core import DRIVER_FILE, SpiCore, link_driver
from neurogate.boards.top import Core, MakeCore
from neurogate.boards.uart_core import UartCore
from neurogate.boards.wired.attempts import WiredAttempts
from neurogate.boards.wired.core import WiredCore
from neurogate.boards.wired.wiring import WiringFile
from neurogate.common import progress
from neurogate.common.errors import CheckFailed, InputError
from neurogate.common.files import PathLike
from neurogate.common.folders import atomic_folder, check_folder
from neurogate.reports.page import build_page
from neurogate.sim import bitstream as bitstream_sim
from neurogate.sim.backends import simulate
from neurogate.sim.verify import PROBE_SAMPLES, Verification, probe_budget, verify_chip
from neurogate.sim.wired.board import VirtualBoard
from neurogate.sim.wired.verify import verify_board
from neurogate.verbs.guard import guarded
from neurogate.verbs.hardware import Hardware, read_options
from neurogate.verbs.own_top import own_top
from neurogate.verbs.record import DesignRecord

MAX_SEEDS = 64
PAGE = "report.html"
_SEEDS_FOR_MAX = 4
"""For `lanes="max"` on an iCE40, where a placement takes seconds and their speeds differ by 10%."""


@dataclass(frozen=True)
class Build:
    """The rates are simulated cycles at `clock_mhz`."""

    board: str
    engine: str
    lanes: int | None
    """Those that were built, which are fewer than planned if the plan could not be placed."""
    bitstream: Path
    report: Path
    clock_mhz: float
    pll: bool
    """A PLL makes that clock. With none it is the oscillator's."""
    fmax_mhz: float
    """What the routed design allows, with all margins."""
    cycles_per_sample: float
    latency_cycles: int
    samples_per_second: float
    link: str | None
    """How a host reaches the board, if one can."""
    baud: int | None
    link_samples_per_second: float | None
    resources: dict[str, int]
    seed: int
    verified: dict[str, int]
    """Samples that matched the golden model, by where they ran."""
    programmed: bool = False
    reused: bool = False
    """An earlier build had routed this hardware, and only the memories' contents were set anew."""
    spi_fmax_mhz: float | None = None
    """What the routed design allows the SPI link's clock, with all margins."""
    driver: Path | None = None
    """The C header for a host on that link."""
    rate: float | None = None
    """The samples a second that a wired board takes."""
    response_seconds: float | None = None
    """The most from the tick of such a sample until the sinks have its result."""


@guarded
def build(
    design: DesignRecord,
    output: PathLike,
    *,
    liberty: PathLike | None = None,
    clock: float | None = None,
    rate: float | None = None,
    baud: int | None = None,
    io: WiringFile | None = None,
    top: Any = None,
    pins: Mapping[str, PinNames] | None = None,
    seeds: int | None = None,
    check_bitstream: bool = False,
    program: bool = False,
    port: str | None = None,
    **hardware: Unpack[Hardware],
) -> Any:
    """Verify the hardware for a `board`, then write its bitstream, a report and the tools' logs.

    The PLL makes the fastest clock that the best of `seeds` placements meets, or the one nearest
    to `clock`, in MHz, which must then be met. With a `rate`, it is the fewest lanes and the
    slowest clock that give so many samples a second. The link runs at `baud`, or else as fast as
    the board and the clock allow. `check_bitstream` also simulates the bitstream itself. `program`
    writes it to the board, and tests that on its serial `port`. With `liberty` in place of a
    board, the design is mapped to that library's cells. With `link="spi"` the host is a
    microcontroller or a Raspberry Pi, and a C driver is written too.

    `top` is your own Amaranth design around a `component()`, or a function that makes one of the
    engine. It takes the link's place, and runs on the oscillator unless there is a `clock` or a
    `rate`. `pins` puts its ports on the board's pins, by their names.

    With the wiring `io` the board works alone, between its sensors and actuators. `link="uart"`
    then keeps a link beside them, to watch and to record.

    Hardware that an earlier build has routed is not routed again.
    """
    if port and not program:
        raise InputError("--port is for testing the board after --program")
    if top is None and pins:
        raise InputError("--pin is for the ports of a --top")
    if top is not None and (liberty or baud or check_bitstream or port):
        raise InputError("a --top takes no --baud, --check-bitstream, --port or --liberty")
    if io is not None and (top is not None or liberty or baud or check_bitstream or port):
        raise InputError("--io takes no --top, --baud, --check-bitstream, --port or --liberty")
    if (liberty is None) == (hardware.get("board") is None):
        raise InputError(
            f"give either --board (a board file, or one of {', '.join(BOARDS)}) or --liberty"
        )
    if liberty is not None:
        if (
            program
            or check_bitstream
            or (clock, rate, baud, seeds, hardware.get("link")) != (None,) * 5
        ):
            raise InputError(
                "--program, --clock, --rate, --baud, --link, --seeds and --check-bitstream need "
                "a --board"
            )
        from neurogate.verbs.standard_cells import build_cells

        return build_cells(design, liberty, output, **hardware)

    wiring = None
    if io is not None:
        from neurogate.verbs.wired import read_wiring

        wiring, constraints = read_wiring(design.model, io, hardware, rate)
        board = wiring.board
    else:
        if str(hardware.get("link") or "").lower() == "none":
            if top is None:
                raise InputError(
                    "with --link none nothing could reach the design; give it --io or a --top"
                )
            hardware["link"] = None
        board, constraints = read_options(**hardware)
    assert board
    if top is not None and constraints.link:
        raise InputError("a --top takes the link's place, so its --link is none")
    if seeds is None:
        seeds = _SEEDS_FOR_MAX if hardware.get("lanes") == "max" and board.family == "ice40" else 1
    if not (isinstance(seeds, int) and 1 <= seeds <= MAX_SEEDS):
        raise InputError(f"seeds is a whole number from 1 to {MAX_SEEDS}, not {seeds!r}")
    # Whatever can be refused is refused before the long wait.
    if over_spi := constraints.link == "spi":
        if baud or check_bitstream:
            raise InputError("--link spi takes no --baud or --check-bitstream")
        check_folder(output, [DRIVER_FILE])
    check_build_folder(output, board)
    flow.require_tools(board)
    make_core: MakeCore = partial(UartCore, baud=baud)
    if over_spi:
        make_core = SpiCore
    if top is not None:
        own = {"top": own_top(top, design), "pins": pins or {}, "constraints": constraints}
        make_core = partial(OwnCore, **own, rate=rate)
        clock = board.clock_hz / 1e6 if clock is None and rate is None else clock
    attempts = (
        WiredAttempts(wiring, constraints, clock)
        if wiring
        else Attempts(design.model, board, constraints, make_core, mhz=clock, rate=rate)
    )
    if program:
        loader_command(board)
    if check_bitstream:
        bitstream_sim.require_tools(board)

    result = build_folder(design, attempts, Path(output), seeds, check_bitstream=check_bitstream)
    if rate and (carried := result.link_samples_per_second or rate) < rate:
        logging.getLogger("neurogate").warning(
            "the engine keeps that rate, but its link carries %.4g samples a second", carried
        )
    if program:
        program_board(board, result.bitstream)
    # The machine that programs a board need not be its SPI host.
    if program and not wiring and (result.baud or (over_spi and port)):
        check_programmed(attempts.core.plan, board, port, constraints.link)
    return replace(result, programmed=program)


def build_folder(
    design: DesignRecord,
    attempts: Attempts | WiredAttempts,
    output: Path,
    seeds: int = 1,
    *,
    check_bitstream: bool = False,
    meanwhile: Callable[[], object] = lambda: None,
) -> Build:
    """`meanwhile` runs beside the tools, and there is no bitstream if it fails."""
    with _scratch(output) as scratch, atomic_folder(output) as folder:
        made, checks = _first_that_builds(attempts, scratch, seeds, meanwhile)
        core, plan = attempts.core, attempts.core.plan
        if check_bitstream:
            with bitstream_sim.bitstream_chip(core, made) as chip:
                checks["bitstream"] = _passed(verify_chip(chip, budget_cycles=0), "the bitstream")
        result = _result(core, made, output, checks)
        (folder / result.bitstream.name).write_bytes(made.data)
        wired = core.describe() if isinstance(core, WiredCore) else None
        facts = asdict(result)
        page = build_page(design.report, plan, core.board, made.routed, facts, checks, wired)
        (folder / PAGE).write_text(page, "utf-8")
        if result.driver:
            (folder / result.driver.name).write_text(link_driver(plan), "utf-8", newline="\n")
        _copy_logs(scratch, folder)
    return result


def _first_that_builds(
    attempts: Attempts | WiredAttempts, scratch: Path, seeds: int, meanwhile: Callable[[], object]
) -> tuple[Bitstream, dict[str, Verification]]:
    """The bitstream and the verification of the core at which `attempts` is left."""
    checks: dict[str, Verification] = {}

    def check_engine() -> None:
        for plan in sorted(attempts.core.plans, key=lambda plan: plan is attempts.core.plan):
            with progress.task("Verifying"), simulate(plan, "sim", samples=PROBE_SAMPLES) as chip:
                checked = verify_chip(chip, budget_cycles=probe_budget("sim"))
            checks["sim"] = _passed(checked, "simulation")
        if isinstance(attempts.core, WiredCore):
            with VirtualBoard(attempts.core) as board:
                checks["virtual"] = _passed(verify_board(board), "the virtual board")
        meanwhile()

    while True:
        try:
            clocks = attempts.clocks
            return make_bitstream(attempts.core, scratch, clocks, seeds, check_engine), checks
        except CheckFailed as failure:
            attempts.advance(failure)
        shutil.rmtree(scratch)
        scratch.mkdir(0o700)


def check_build_folder(output: PathLike, board: Board) -> None:
    check_folder(output, (_bitstream_name(board), PAGE, *flow.LOGS))
    check_folder(Path(output, "failed"), flow.LOGS)


def _bitstream_name(board: Board) -> str:
    return f"{board.name}{family_of(board.family).bitstream_suffix}"


@contextmanager
def _scratch(output: Path) -> Iterator[Path]:
    """A failed build's logs go into a folder of their own, apart from an earlier build's."""
    with tempfile.TemporaryDirectory(prefix="neurogate-") as name:
        try:
            yield Path(name)
        except CheckFailed as failure:
            with atomic_folder(output / "failed") as folder:
                _copy_logs(Path(name), folder)
            raise type(failure)(f"{failure}. The logs are in {output / 'failed'}") from None


def _copy_logs(source: Path, folder: Path) -> None:
    for log in flow.LOGS:
        if (source / log).exists():
            (folder / log).write_bytes((source / log).read_bytes())


def _passed(verification: Verification, where: str) -> Verification:
    if verification.mismatches:
        raise CheckFailed(
            f"{where} differs from the golden model in {verification.mismatches:,} places, so "
            f"there is no bitstream. The first is {verification.first_mismatches[0]}"
        )
    return verification


def _result(core: Core, made: Bitstream, output: Path, checks: dict[str, Verification]) -> Build:
    plan, board, link = core.plan, core.board, core.link(made.clock_hz)
    return Build(
        board=board.name,
        engine=plan.engine,
        lanes=plan.lanes,
        bitstream=output / _bitstream_name(board),
        report=output / PAGE,
        clock_mhz=made.clock_hz / 1e6,
        pll=made.clock_hz != board.clock_hz,
        fmax_mhz=made.routed.fmax_mhz,
        cycles_per_sample=plan.cycles_per_sample,
        latency_cycles=plan.latency_cycles,
        samples_per_second=made.clock_hz / plan.cycles_per_sample,
        link=link.description if link else None,
        baud=link.baud if link else None,
        link_samples_per_second=link.samples_per_second if link else None,
        resources=asdict(made.routed.resources),
        seed=made.routed.seed,
        verified={where: sum(check.passes.values()) for where, check in checks.items()},
        reused=made.reused,
        spi_fmax_mhz=made.routed.host_mhz,
        driver=output / DRIVER_FILE if isinstance(core, SpiCore) else None,
        **(core.timing if isinstance(core, WiredCore) else {}),
    )
