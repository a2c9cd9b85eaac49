"""A flat netlist as the tables that `gates.h` runs: LUTs, registers, memories and products."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from neurogate.common.errors import CheckFailed
from neurogate.common.yowasp import run_yosys

Bit = int | str
"""A net's number in yosys's JSON, or a constant's text."""

_WORD_BITS = 64
_GATES = {
    "$_NOT_": ("A", 0b01),
    "$_AND_": ("AB", 0b1000),
    "$_OR_": ("AB", 0b1110),
    "$_XOR_": ("AB", 0b0110),
    "$_XNOR_": ("AB", 0b1001),
    "$_MUX_": ("ABS", 0b11001010),
}
_LOWER = """
opt_expr -mux_undef
opt_reduce
opt_clean -purge
memory_collect
memory_nordff
opt_dff -nodffe -nosdff
async2sync
techmap t:* t:$lut %d t:$mul %d
dffunmap
opt_expr -fine
opt_merge
opt_clean -purge
rename -hide
write_json flat.json
"""


@dataclass(frozen=True, eq=False)
class _Node:
    """A LUT if it has a `table`; else a `Block`, of which `fields` are the kind and the memory."""

    inputs: Sequence[Sequence[Bit]]
    outputs: Sequence[Bit]
    table: int | None = None
    fields: tuple[str, int, int] = ("MULTIPLY", 0, 0)


def gate_sources(sources: Mapping[str, str], script: str) -> dict[str, str]:
    """Sources for `compile_simulator`. `script` leaves `top` flat, with the one clock `clk`."""
    with tempfile.TemporaryDirectory() as name:
        for file, text in sources.items():
            Path(name, file).write_text(text)
        run_yosys(script + _LOWER, Path(name))
        top = json.loads(Path(name, "flat.json").read_text())["modules"]["top"]
    runner = Path(__file__).with_name("gates.h").read_text()
    return {"design.cc": runner, "tables.h": _Tables(top).text()}


class _Tables:
    def __init__(self, top: Mapping[str, Any]) -> None:
        self._top = top
        self._nodes: list[_Node] = []
        self._registers: dict[Bit, Bit] = {}
        self._writes: list[tuple[list[Sequence[Bit]], int, int]] = []
        self._words: list[int] = []
        self._buses: list[int] = []
        self._nets: dict[Bit, int] = {}
        for cell in top["cells"].values():
            self._add(cell["type"], cell["connections"], cell["parameters"])

    def _add(self, kind: str, pins: Mapping[str, list[Bit]], parameters: Mapping[str, str]) -> None:
        if kind in _GATES:
            names, table = _GATES[kind]
            self._nodes.append(_Node([[pins[name][0] for name in names]], pins["Y"], table))
        elif kind == "$lut":
            self._nodes.append(_Node([pins["A"]], pins["Y"], _number(parameters["LUT"])))
        elif kind == "$_DFF_P_" and self._on_clock(pins["C"]):
            self._registers[pins["Q"][0]] = pins["D"][0]
        elif kind == "$mul" and len(pins["Y"]) <= _WORD_BITS:
            signed = _number(parameters["A_SIGNED"])
            padded = [pins[x] + [pins[x][-1] if signed else "0"] * _WORD_BITS for x in "AB"]
            self._nodes.append(_Node([bus[: len(pins["Y"])] for bus in padded], pins["Y"]))
        elif kind == "$mem_v2" and (_is_rom(pins) or self._on_clock(pins["WR_CLK"])):
            self._add_memory(
                pins, {name: parameters[name] for name in parameters if name != "MEMID"}
            )
        elif kind != "$scopeinfo":
            raise CheckFailed(f"the netlist holds a {kind} that cannot be simulated on one clock")

    def _on_clock(self, bits: Sequence[Bit]) -> bool:
        return set(bits) <= set(self._top["ports"]["clk"]["bits"])

    def _add_memory(self, pins: Mapping[str, list[Bit]], parameters: Mapping[str, str]) -> None:
        """A memory wider than a word becomes several, side by side."""
        width, size, address = (_number(parameters[name]) for name in ("WIDTH", "SIZE", "ABITS"))
        contents = parameters["INIT"][::-1].ljust(width * size, "0")
        for low in range(0, width, _WORD_BITS):
            first, part = len(self._words), slice(low, low + _WORD_BITS)
            self._words += [_number(row[part][::-1]) for row in _cut(contents, width)]
            for row, data in zip(
                _cut(pins["RD_ADDR"], address), _cut(pins["RD_DATA"], width), strict=True
            ):
                self._nodes.append(_Node([row, []], data[part], fields=("READ", first, size)))
            writes = (_cut(pins[name], width) for name in ("WR_DATA", "WR_EN"))
            for row, data, enables in zip(_cut(pins["WR_ADDR"], address), *writes, strict=True):
                self._writes.append(([row, data[part], enables[part]], first, size))

    def text(self) -> str:
        ones = {"1"} | {
            bit
            for net in self._top["netnames"].values()
            for bit, value in zip(
                net["bits"], net["attributes"].get("init", "")[::-1], strict=False
            )
            if value == "1" and bit in self._registers
        }
        initial = [*self._registers, "1"]
        self._net_list(initial)
        inputs, outputs = [], []
        for name, port in self._top["ports"].items():
            if port["direction"] == "input":
                inputs.append(f"X({name}, {len(port['bits'])}, {self._net_list(port['bits'])[0]})")
        luts, blocks = self._logic()
        for name, port in self._top["ports"].items():
            if port["direction"] == "output":
                outputs.append(f"X({name}, {len(port['bits'])}, {len(self._buses)})")
                self._bus(port["bits"])
        writes = [_braces([*map(self._bus, buses), *memory]) for buses, *memory in self._writes]
        tables = {
            "Lut> LUTS": luts,
            "Block> BLOCKS": blocks,
            "Write> WRITES": writes,
            "Net> D": self._net_list(self._registers.values()),
            "uint8_t> INITIAL": [int(bit in ones) for bit in initial],
            "uint64_t> WORDS": [f"{word}u" for word in self._words],
            "Net> BUSES": self._buses,
        }
        lines = [f"const std::initializer_list<{k} = {_braces(v)};" for k, v in tables.items()]
        lines += [f"const size_t NETS = {len(self._nets)};"]
        lines += [
            f"#define INPUTS(X) {' '.join(inputs)}",
            f"#define OUTPUTS(X) {' '.join(outputs)}",
        ]
        return "\n".join(lines) + "\n"

    def _logic(self) -> tuple[list[str], list[str]]:
        drivers = {bit: node for node in self._nodes for bit in node.outputs}
        needs = {
            node: [drivers[bit] for bus in node.inputs for bit in bus if bit in drivers]
            for node in self._nodes
        }
        luts, blocks = [], []
        for node in TopologicalSorter(needs).static_order():
            if node.table is None:
                kind, *memory = node.fields
                buses = map(self._bus, [*node.inputs, node.outputs])
                blocks.append(_braces([len(luts), f"Block::{kind}", *buses, *memory]))
            else:
                inputs = self._net_list([*node.inputs[0], *"0000"][:4])
                luts.append(_braces([_braces(inputs), *self._net_list(node.outputs), node.table]))
        return luts, blocks

    def _net_list(self, bits: Iterable[Bit]) -> list[int]:
        """Nets are numbered as they are first met. One with no driver stays 0."""
        return [self._nets.setdefault(bit, len(self._nets)) for bit in bits]

    def _bus(self, bits: Sequence[Bit]) -> str:
        self._buses += self._net_list(bits)
        return _braces([len(self._buses) - len(bits), len(bits)])


def _is_rom(pins: Mapping[str, list[Bit]]) -> bool:
    return set(pins["WR_EN"]) <= {"0"}


def _number(bits: str) -> int:
    return int(bits.replace("x", "0"), 2)


def _cut(bits: Any, size: int) -> Iterator[Any]:
    return (bits[start : start + size] for start in range(0, len(bits), size))


def _braces(items: Iterable[object]) -> str:
    return "{" + ",".join(map(str, items)) + "}"
