"""A whole board: the engine and its link, behind a PLL and a reset."""

from amaranth.hdl import ClockDomain, ClockSignal, Const, IOPort, Module, ResetSignal, Signal

from neurogate.boards.board import FLASH_PINS, LINK_PINS, QUAD_PINS, Board
from neurogate.boards.contents import Contents
from neurogate.boards.families import family_of
from neurogate.boards.families.family import Clock, Family, Patch
from neurogate.boards.link import protocol
from neurogate.boards.link.image import flash_image
from neurogate.boards.pins import idle_pins, pins_of
from neurogate.boards.primitives import primitives_for
from neurogate.boards.system import System
from neurogate.plan.flash import FLASH_OFFSET, flash_bytes
from neurogate.plan.plan import Plan
from neurogate.rtl.flash import FlashPins
from neurogate.rtl.pipeline import delay
from neurogate.rtl.rtlil import to_rtlil

RESET_CYCLES = 1024
"""An iCE40's block RAM reads zero for some 3 µs after configuration, even with the PLL locked."""


def boots_from_flash(plan: Plan, board: Board) -> bool:
    return board.flash and any(r.volatile and r.name in plan.contents() for r in plan.regions)


def flash_contents(plan: Plan, board: Board, configuration: bytes) -> bytes:
    """The chip's configuration, and then the weights that the design reads from the flash."""
    if plan.streams_from_flash:
        weights = flash_bytes(plan.flash_words())
    elif boots_from_flash(plan, board):
        weights = flash_image(plan)
    else:
        return configuration
    return configuration.ljust(FLASH_OFFSET, b"\xff") + weights


def top_pins(plan: Plan, board: Board) -> dict[str, str]:
    flash = FLASH_PINS * boots_from_flash(plan, board)
    roles = LINK_PINS + (FLASH_PINS + QUAD_PINS if plan.streams_from_flash else flash)
    return {role: pins_of(board)[role] for role in roles} | idle_pins(board)


def top_rtlil(plan: Plan, board: Board, clock: Clock, contents: Contents | None = None) -> str:
    """The module `top`, whose ports are `top_pins`. It runs once `patch_for` is applied.

    Given `contents`, what its RAMs and loadable registers start with is left there.
    """
    m, family = Module(), family_of(board.family)
    m.domains.sync = ClockDomain()
    m.domains.boot = ClockDomain(reset_less=True)
    pin, locked = Signal(name="clock"), Signal()
    m.submodules.pll = family.pll(board, clock, pin, ClockSignal(), locked)
    m.d.comb += [ClockSignal("boot").eq(ClockSignal()), ResetSignal().eq(_reset(m, locked))]

    offset = FLASH_OFFSET if boots_from_flash(plan, board) else None
    system = System(plan, primitives=primitives_for(board.target), flash_offset=offset)
    m.submodules.system = system
    step = Signal(protocol.STEP_BITS)
    for bit in range(len(step)):
        m.submodules[f"baud{bit}"] = family.constant(step[bit])
    # The register keeps nextpnr from merging these LUTs into the adders that they feed.
    m.d.comb += system.baud_step.eq(delay(m, step, name="baud_step"))

    ports = {"clock": pin, "rx": system.rx, "tx": system.tx}
    ports |= {"flash_cs": system.flash_cs_n, "flash_clk": system.flash_clk}
    ports |= {"flash_copi": system.flash_copi, "flash_cipo": system.flash_cipo}
    if plan.streams_from_flash:
        ports |= _flash_pads(m, family, system.flash)
    ports |= {role: Signal(name=role) for role in idle_pins(board)}
    design = contents.set_aside(m) if contents else m
    return to_rtlil(design, ports={role: (ports[role], None) for role in top_pins(plan, board)})


def patch_for(board: Board, clock: Clock) -> Patch:
    step = protocol.baud_step(clock.hz, board.baud)
    return Patch(clock, {f"baud{n}": bool(step >> n & 1) for n in range(protocol.STEP_BITS)})


def _flash_pads(m: Module, family: Family, pins: FlashPins) -> dict[str, IOPort]:
    outputs = [(pin, Const(1), Signal()) for pin in (pins.cs_n, pins.clk)]
    wires = [*outputs, *zip(pins.o, pins.oe, pins.i, strict=True)]
    ports = {role: IOPort(1, name=role) for role in FLASH_PINS + QUAD_PINS}
    for (role, port), (o, oe, i) in zip(ports.items(), wires, strict=True):
        m.submodules[f"{role}_pad"] = family.registered_pad(port, o, oe, i)
    return ports


def _reset(m: Module, locked: Signal) -> Signal:
    """High until `locked`, which is asynchronous, has been high for `RESET_CYCLES`."""
    sampled, steady, held = Signal(), Signal(), Signal(init=1)
    waited = Signal(range(RESET_CYCLES + 1))
    m.d.boot += [sampled.eq(locked), steady.eq(sampled), held.eq(~waited[-1])]
    with m.If(~steady):
        m.d.boot += waited.eq(0)
    with m.Elif(~waited[-1]):
        m.d.boot += waited.eq(waited + 1)
    return held
