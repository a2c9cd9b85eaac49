"""A whole board: the engine and its link, behind a PLL and a reset."""

from amaranth.hdl import ClockDomain, ClockSignal, Module, ResetSignal, Signal

from neurogate.boards.board import Board
from neurogate.boards.families import family_of
from neurogate.boards.families.family import Clock, Patch
from neurogate.boards.link import protocol
from neurogate.boards.pins import idle_pins, pins_of
from neurogate.boards.primitives import primitives_for
from neurogate.boards.system import System
from neurogate.plan.flash import FLASH_OFFSET
from neurogate.plan.plan import Plan
from neurogate.rtl.pipeline import delay
from neurogate.rtl.rtlil import to_rtlil

RESET_CYCLES = 1024
"""An iCE40's block RAM reads zero for some 3 µs after configuration, even with the PLL locked."""


def boots_from_flash(plan: Plan, board: Board) -> bool:
    return board.flash and any(r.volatile and r.name in plan.contents() for r in plan.regions)


def top_pins(plan: Plan, board: Board) -> dict[str, str]:
    flash = boots_from_flash(plan, board)
    used = {role: pin for role, pin in pins_of(board).items() if flash or "flash" not in role}
    return used | idle_pins(board)


def top_rtlil(plan: Plan, board: Board, clock: Clock) -> str:
    """The module `top`, whose ports are `top_pins`. It runs once `patch_for` is applied."""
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
    ports |= {role: Signal(name=role) for role in idle_pins(board)}
    return to_rtlil(m, ports={role: (ports[role], None) for role in top_pins(plan, board)})


def patch_for(board: Board, clock: Clock) -> Patch:
    step = protocol.baud_step(clock.hz, board.baud)
    return Patch(clock, {f"baud{n}": bool(step >> n & 1) for n in range(protocol.STEP_BITS)})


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
