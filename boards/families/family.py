"""What the primitives and the build flow need to know of a chip family."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from amaranth.hdl import Cat, Const, Instance, IOBufferInstance, IOPort, Module, Value
from amaranth.hdl._ast import Concat, Slice
from numpy.typing import NDArray

from neurogate.boards.board import Board
from neurogate.boards.pin_names import Pull
from neurogate.boards.pins import volts_at
from neurogate.boards.timing import Corrections
from neurogate.plan.target import BlockShape, DspMode, Resources

Bits = NDArray[np.uint8]
Cell = dict[str, Any]
"""A cell of a JSON netlist, as yosys and nextpnr write it."""
PRESET = "preset"
"""The attribute that marks a `Family.preset`."""


@dataclass(frozen=True, eq=False)
class Block:
    """One RAM block and its pins. Addresses count rows, and `w_en` has a bit per grain."""

    shape: BlockShape
    r_addr: Value
    r_data: Value
    w_addr: Value
    w_data: Value
    w_en: Value
    init: Bits
    """Of shape (depth, width)."""


@dataclass(frozen=True, eq=False)
class Pad:
    """A pin of the chip, and the signals behind it. With neither `i` nor `o` it is only pulled.

    `i` is the pin's level, which is asynchronous. `o` drives the pin; with an `oe`, only while
    that is high. So an open drain has `o=Const(0)`, and its `oe` pulls the line low.
    """

    name: str
    """The top module's port."""
    site: str
    i: Value | None = None
    o: Value | None = None
    oe: Value | None = None
    pull: Pull = None
    registered: bool = False
    """The pad has a register of its own on each of the three, and a pull-up."""
    clock: bool = False
    """`i` clocks registers."""


@dataclass(frozen=True, eq=False)
class Clock:
    """A frequency that the PLL can make, with its parameters; or the oscillator's, with none."""

    hz: float
    parameters: dict[str, int]


@dataclass(frozen=True, eq=False)
class Patch:
    """What is set only after routing, so that one routed design serves any clock."""

    clock: Clock
    constants: Mapping[str, bool]
    """The value of each `Family.constant`, by its name in the top module."""


class Family(ABC):
    nextpnr: ClassVar[str]
    extra: ClassVar[str | None] = None
    """The extra of this package that installs the tools."""
    modules: ClassVar[tuple[str, ...]] = ()
    """What that extra makes importable."""
    derating: ClassVar[float] = 1.0
    """The share of nextpnr's Fmax that silicon can be trusted with."""
    corrections: ClassVar[Corrections] = {}
    pulls: ClassVar[tuple[Pull, ...]] = (None, "up", "down")
    constraints_file: ClassVar[str]
    route_outputs: ClassVar[tuple[str, ...]] = ("--write", "routed.json")
    """What nextpnr leaves for `configure`."""
    bitstream_suffix: ClassVar[str]
    constant_cell: ClassVar[tuple[str, str, str]]
    """A LUT's type, its output and the parameter that holds its table."""
    lut_inputs: ClassVar[tuple[str, ...]] = ("I0", "I1", "I2", "I3")
    ram_cells: ClassVar[tuple[str, ...]]
    """The types of cell whose parameters `INIT...` can still be set in the routed design."""
    registered: ClassVar[Mapping[str, Sequence[str]]]
    """By DSP type, the parameters that switch on its input and output registers."""

    @abstractmethod
    def dsp(self, m: Module, mode: DspMode, a: Value, b: Value, p: Value) -> None:
        """Multiply `mode.products` pairs, laid side by side, through two registers."""

    @abstractmethod
    def block_ram(self, block: Block) -> Instance:
        """A RAM whose data follow their address by one cycle."""

    def bulk_ram(self, block: Block) -> Instance:
        """Likewise, with `r_addr` as its one address, and no initial contents."""
        raise NotImplementedError("this family has no bulk memory")

    def registered_pad(self, pin: IOPort, o: Value, oe: Value, i: Value) -> Instance:
        """A pad that is pulled up, with a register of its own on each of `o`, `oe` and `i`."""
        raise NotImplementedError("this family does not stream from flash")

    def pad_ns(self, board: Board, clock_site: str) -> tuple[float, float]:
        """What nextpnr leaves out of a clock's way in from a pin, and of data's way out to one.

        These are generous guesses, which allow for a clock tree that it gives no delay.
        """
        return 5.0, 5.0

    def clock_pad(self, board: Board, site: str, pin: IOPort, i: Value) -> Module:
        """A pad whose level goes on the clock network, by the shortest way that the site has."""
        m = Module()
        m.submodules.buffer = IOBufferInstance(pin, i=i)
        return m

    @abstractmethod
    def tristate_pad(self, pin: IOPort, o: Value, oe: Value, i: Value, pull: Pull) -> Instance: ...

    def lut_ram(self, block: Block) -> Instance:
        """A RAM in LUTs, whose data follow their address at once."""
        raise NotImplementedError("this family has no LUT RAM that can be trusted")

    @abstractmethod
    def clocks(self, board: Board) -> Iterator[Clock]:
        """All that the PLL can make. Of equal frequencies, the first is the best."""

    @abstractmethod
    def pll(
        self, board: Board, clock: Clock, pin: Value, out: Value, locked: Value
    ) -> Instance: ...

    @abstractmethod
    def synthesis(self, board: Board, *, pads: bool, crowded: bool) -> str:
        """yosys commands, of which the last is the family's `synth` and takes further options.

        They infer no DSP: one without its registers would be mistimed. A `crowded` design nearly
        fills the chip.
        """

    @abstractmethod
    def constraints(self, board: Board, pads: Sequence[Pad]) -> str: ...

    @abstractmethod
    def device_arguments(self, board: Board, *, pads: bool) -> list[str]:
        """nextpnr's arguments for the chip; with `pads`, for the constraints one folder up."""

    @abstractmethod
    def resources(self, used: Mapping[str, int], netlist: Mapping[str, int]) -> Resources:
        """From nextpnr's count of each kind of site, and yosys's of each type of cell."""

    @abstractmethod
    def configure(self, board: Board, patch: Patch, folder: Path) -> str:
        """The routed design in `folder`, patched, as the text that `pack` takes."""

    @abstractmethod
    def ram_text(self, parameters: Mapping[str, Const]) -> str:
        """How a configuration spells the contents of a RAM cell with these parameters."""

    @abstractmethod
    def rewrite_rams(self, configuration: str, rewrite: Callable[[str], str]) -> str:
        """Pass the `ram_text` of each RAM in the configuration through `rewrite`."""

    @abstractmethod
    def rewrite_luts(
        self, configuration: str, sites: Collection[str], rewrite: Callable[[str], str]
    ) -> str:
        """Pass the table of the LUT at each of nextpnr's `sites` through `rewrite`, in binary."""

    @abstractmethod
    def pack(self, board: Board, configuration: str, folder: Path) -> str:
        """Write the file `bitstream` in `folder`, and return the tool's log."""

    def placer(self, cells: Counter[str], seed: int, *, crowded: bool) -> str:
        """That of nextpnr's placers which suits a netlist of these cells."""
        return "heap"

    def adjust(self, cell: Cell) -> None:  # noqa: B027
        """Mend a cell of yosys's netlist for nextpnr."""

    def limit_mhz(self, cell: Cell) -> float | None:
        """The data sheet's limit for the inside of a block, which nextpnr does not time."""
        return None

    def registers_off(self, cell: Cell) -> list[str]:
        """The registers of a DSP that are bypassed."""
        values = {name: cell["parameters"].get(name, "0") for name in self.needed_registers(cell)}
        return [name for name, value in values.items() if value.strip("0 ") in ("", "NONE")]

    def needed_registers(self, cell: Cell) -> Sequence[str]:
        return self.registered.get(cell["type"], ())

    def constant(self, out: Value) -> Instance:
        """A LUT with no inputs, whose value can still be set in the routed design."""
        kind, output, table = self.constant_cell
        return Instance(kind, ("o", output, out), ("p", table, Const(0, 16)), ("a", "keep", 1))

    def preset(self, out: Value, started: Value, data: Value, value: int) -> Instance:
        """A LUT that gives `value`, and `data` once `started`."""
        kind, output, table = self.constant_cell
        inputs = zip(self.lut_inputs, (started, data, Const(0, 1), Const(0, 1)), strict=True)
        return Instance(
            kind,
            ("o", output, out),
            ("p", table, Const(preset_table(value), 16)),
            ("a", "keep", 1),
            ("a", PRESET, 1),
            *(("i", pin, signal) for pin, signal in inputs),
        )


def io_standard(board: Board, pad: Pad) -> str:
    return f"LVCMOS{10 * volts_at(board, pad.site):.0f}"


def preset_table(value: int, started: int = 0, data: int = 1) -> int:
    """Of `Family.preset`, with its two signals on those of the LUT's inputs."""
    return sum((n >> data & 1 if n >> started & 1 else value) << n for n in range(16))


def integer(bits: Bits) -> int:
    """The first bit is the lowest."""
    return int.from_bytes(np.packbits(bits, axis=None, bitorder="little").tobytes(), "little")


def init_parameters(pattern: str, bits: Bits, count: int) -> dict[str, Const]:
    """Cut a block's contents into `count` parameters."""
    rows = bits.reshape(count, -1)
    return {f"p_{pattern.format(n)}": Const(integer(row), len(row)) for n, row in enumerate(rows)}


def single_pins(prefix: str, value: Value) -> dict[str, Value]:
    """For cells that name each bit of a bus."""
    return {f"{prefix}{index}": _bit(value, index) for index in range(len(value))}


def _bit(value: Any, index: int) -> Value:
    """`value[index]`, taken from its source: Amaranth would walk all of `value` for each pin."""
    if isinstance(value, Slice):
        return _bit(value.value, value.start + index)
    if isinstance(value, Concat):
        for part in value.parts:
            if index < len(part):
                return _bit(part, index)
            index -= len(part)
    return Const(value.value >> index & 1, 1) if isinstance(value, Const) else value[index]


def widen(value: Value, bits: int) -> Value:
    return Cat(value, Const(0, bits - len(value)))


def address_18k(shape: BlockShape, row: Value, enables: Value | None = None) -> Value:
    """An 18-kbit block's 14 address pins: the row on top, and any byte enables at the bottom."""
    low = 14 - len(row)
    if enables is None or shape.width <= 9:
        return Cat(Const(0, low), row)
    return Cat(widen(enables, low), row)
