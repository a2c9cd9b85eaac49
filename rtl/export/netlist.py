"""A design as one flat module of word-wide cells, with a name for each."""

import json
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurogate.common.errors import InputError
from neurogate.common.yowasp import run_yosys
from neurogate.rtl import deferred_rams, stand_ins
from neurogate.rtl.export.operators import Bits, Cell, parameter
from neurogate.rtl.rtlil import to_rtlil

# Enough to remove what a tied-off port leaves constant, so that unwritten memories become tables.
# Finding enables and resets would cut registers into pieces, and is left to the user's tools.
# Amaranth gives each alias of a register its initial value, which trips `opt` until it is cleaned.
_SIMPLIFY = """
read_rtlil top.il
hierarchy -top top
proc -norom -noopt
delete t:$print t:$check
setattr -set is_port 1 x:*
flatten -noscopeinfo
opt_clean
{optimise}
wreduce
opt_clean
memory_collect
"""
_WITH_REGIONS = "opt -nodffe -nosdff; opt_mem; memory_nordff; opt -nodffe -nosdff"
_LOGIC_ALONE = "opt_expr; opt_merge; opt_dff -nodffe -nosdff; memory_nordff"
"""An engine with nothing to load has no port to tie off, and may be thousands of adders."""


@dataclass(frozen=True)
class Port:
    name: str
    is_input: bool
    bits: Bits


class Netlist:
    """An input in `optional` is left out if nothing reads it. `passes` are more for yosys.

    `chip_cells` are a chip's own, and `marks` say what they do; `cells` are all the others.
    """

    def __init__(self, top: Any, optional: tuple[str, ...] = (), passes: str = "") -> None:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "top.il").write_text(to_rtlil(top, ports=top.pins()))
            optimise = _LOGIC_ALONE if top.plan and not top.plan.regions else _WITH_REGIONS
            run_yosys(_SIMPLIFY.format(optimise=optimise) + passes + "write_json top.json", folder)
            module = json.loads((folder / "top.json").read_text())["modules"]["top"]
        self.cells: dict[str, Cell] = dict(sorted(module["cells"].items(), key=_natural))
        self._contents = top.deferred.contents
        self.for_chip = top.chip is not None
        for cell in self.cells.values():
            if cell["type"] == deferred_rams.CELL:
                cell["type"] = "$mem_v2"
                if set(cell["connections"]["WR_EN"]) == {"0"}:
                    cell["parameters"]["WR_PORTS"] = "0"
        ports = [
            Port(name, module["ports"][name]["direction"] == "input", module["ports"][name]["bits"])
            for name in top.pins()
        ]
        read = {bit for cell in self.cells.values() for bit in _connected(cell)}
        read |= {bit for port in ports if not port.is_input for bit in port.bits}
        self.ports = [p for p in ports if p.name not in optional or not read.isdisjoint(p.bits)]

        self.marks = self._take(lambda cell: cell["type"] in stand_ins.KINDS)
        marked = {bit for mark in self.marks.values() for bit in mark["connections"]["output"]}
        self.chip_cells = self._take(
            lambda cell: (
                not cell["type"].startswith("$") and not marked.isdisjoint(_connected(cell))
            )
        )
        self._check_timing(top.host_clock)

        self._initial: dict[int | str, str] = {}
        self._names: dict[int | str, list[tuple[str, dict[str, Any], int]]] = defaultdict(list)
        for name, wire in module["netnames"].items():
            values = wire["attributes"].get("init", "")[::-1]
            self._initial |= {b: v for b, v in zip(wire["bits"], values, strict=False) if v != "x"}
            if not re.search(r"(^|\.)\\?\$", name):
                for place, bit in enumerate(wire["bits"]):
                    self._names[bit].append((name, wire, place))

    def _take(self, wanted: Callable[[Cell], bool]) -> dict[str, Cell]:
        return {name: self.cells.pop(name) for name, cell in [*self.cells.items()] if wanted(cell)}

    def _check_timing(self, host_clock: str | None) -> None:
        """All storage follows the rising edge of `clk`, but for registers on a host's own clock."""
        bits = {port.name: port.bits for port in self.ports}
        (clock,) = bits["clk"]
        for name, cell in (self.cells | self.marks).items():
            pins, place = cell["connections"], scope_of(name) or "the top"
            if host_clock and pins.get("CLK") == bits[host_clock]:
                continue
            clocks = [bit for pin in ("CLK", "WR_CLK", "clk") for bit in pins.get(pin, ())]
            edges = (
                cell["parameters"].get(key, "1") for key in ("CLK_POLARITY", "WR_CLK_POLARITY")
            )
            if any(bit != clock for bit in clocks):
                problem = "a second clock"
            elif clocks and "0" in "".join(edge[-len(clocks) :] for edge in edges):
                problem = "a falling edge"
            elif pins.keys() & {"ARST", "ALOAD", "SET"}:
                problem = "an asynchronous reset"
            else:
                continue
            raise InputError(
                f"{place} has {problem}; Verilog is written only for logic on the rising edge of "
                "clk, with synchronous resets"
            )

    @property
    def chip_cell_counts(self) -> Counter[str]:
        return Counter(sorted(cell["type"] for cell in self.chip_cells.values()))

    def initial(self, bits: Bits) -> Bits | None:
        """A register's value at power-up, if it has one."""
        if self._initial.keys().isdisjoint(bits):
            return None
        return [self._initial.get(bit, "0") for bit in bits]

    def rows(self, memory: Cell) -> Sequence[int]:
        """A memory's first rows at power-up; any others are zero."""
        if "contents" in memory["attributes"]:
            return self._contents[int(memory["attributes"]["contents"], 2)]
        bits, width = memory["parameters"]["INIT"].replace("x", "0"), parameter(memory, "WIDTH")
        return [int(bits[max(0, end - width) : end], 2) for end in range(len(bits), 0, -width)]

    def name_of(self, bits: Bits, scope: str) -> str | None:
        """The best of the names that the design gave these bits, with its path of dots."""

        def merit(choice: tuple[str, dict[str, Any], int]) -> tuple[Any, ...]:
            name, wire, _ = choice
            foreign = name.rpartition(".")[0] != scope
            return foreign, "is_port" in wire["attributes"], wire["bits"] != bits, len(name), name

        if not self._names[bits[0]]:
            return None
        name, _, place = min(self._names[bits[0]], key=merit)
        return re.sub(r"\$\d+", "", name) + (f"_bit{place}" if place else "")


def scope_of(cell_name: str) -> str:
    """The path of the submodule that a cell came from."""
    return cell_name.removeprefix("$flatten").replace("\\", "").rpartition(".$")[0]


def _connected(cell: Cell) -> Bits:
    return [bit for bits in cell["connections"].values() for bit in bits]


def _natural(item: tuple[str, Cell]) -> list[str]:
    return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", item[0])]
