"""A chip's own DSPs and RAM blocks in Verilog: instances to synthesise, and logic to simulate."""

from collections.abc import Callable
from itertools import groupby

from neurogate.rtl import stand_ins
from neurogate.rtl.export.operators import Bits, Cell, parameter

Operand = Callable[[Bits], str]
"""Spells bits as a Verilog expression."""


def instance(cell: Cell, name: str, operand: Operand) -> list[str]:
    settings = [f"    .{key}({_literal(value)})" for key, value in cell["parameters"].items()]
    pins = ", ".join(f".{pin}({operand(bits)})" for pin, bits in cell["connections"].items())
    head = f"{cell['type']} #(\n" + ",\n".join(settings) + "\n  )" if settings else cell["type"]
    return [f"  (* keep *) {head} {name} (", f"    {pins}", "  );"]


def _literal(value: str) -> str:
    """Yosys writes a number as its bits, and ends a text that looks like one with a space."""
    if value.strip("01"):
        return f'"{value.removesuffix(" ")}"'
    return f"{len(value)}'d{int(value, 2)}" if len(value) <= 32 else _wide(value)


def _wide(bits: str) -> str:
    return f"{len(bits)}'h{int(bits, 2):x}"


def stand_in(mark: Cell, name: str, operand: Operand) -> list[str]:
    """Logic that drives what the marked cell would. Its signals begin with `name`."""
    body = _multiplier if mark["type"] == stand_ins.MULTIPLIER else _ram
    return [f"  {line}" for line in body(mark, name, operand)]


def _multiplier(mark: Cell, name: str, operand: Operand) -> list[str]:
    pins, lines = mark["connections"], []
    bits = len(pins["a"]) // parameter(mark, "products")
    for low in range(0, len(pins["a"]), bits):
        a, b, p = (f"{name}_{letter}{low // bits}" for letter in "abp")
        lines += [
            f"reg signed [{bits - 1}:0] {a} = 0, {b} = 0;",
            f"reg signed [{2 * bits - 1}:0] {p} = 0;",
            f"always @(posedge clk) {a} <= {operand(pins['a'][low : low + bits])};",
            f"always @(posedge clk) {b} <= {operand(pins['b'][low : low + bits])};",
            f"always @(posedge clk) {p} <= {a} * {b};",
            f"assign {operand(pins['output'][2 * low : 2 * (low + bits)])} = {p};",
        ]
    return lines


def _ram(mark: Cell, name: str, operand: Operand) -> list[str]:
    pins = mark["connections"]
    width, depth = len(pins["output"]), 1 << len(pins["r_addr"])
    rows, row, read, first = (f"{name}_{word}" for word in ("rows", "row", "read", "contents"))
    lines = [f"reg [{width - 1}:0] {rows} [0:{depth - 1}];", f"reg [{width - 1}:0] {read} = 0;"]
    contents = mark["parameters"].get("contents")
    if contents is None:
        value = f"~{row}[{width - 1}:0]"  # anything but the zeros that would hide a missed load
    elif "1" in contents:
        lines.append(f"reg [{len(contents) - 1}:0] {first} = {_wide(contents)};")
        value = f"{first}[{width} * {row} +: {width}]"
    else:
        value = "0"
    lines += [
        f"integer {row};",
        f"initial for ({row} = 0; {row} < {depth}; {row} = {row} + 1) {rows}[{row}] = {value};",
        "always @(posedge clk) begin",
        f"  {read} <= {rows}[{operand(pins['r_addr'])}];",
    ]
    low, address = 0, operand(pins["w_addr"])
    for enable, grains in groupby(pins["w_en"]):
        high = low + len(list(grains)) * width // len(pins["w_en"])
        part, data = f"{rows}[{address}][{high - 1}:{low}]", operand(pins["w_data"][low:high])
        lines.append(f"  if ({operand([enable])}) {part} <= {data};")
        low = high
    return [*lines, "end", f"assign {operand(pins['output'])} = {read};"]
