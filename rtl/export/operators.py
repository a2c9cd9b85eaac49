"""Yosys's combinational cells as Verilog expressions in which no width is left to context."""

from dataclasses import dataclass
from typing import Any

from neurogate.common.errors import InputError

Bits = list[int | str]
"""As yosys writes them, lowest first: the number of a net, or "0", "1" or "x"."""
Cell = dict[str, Any]

_ARITHMETIC = {"$add": "+", "$sub": "-", "$and": "&", "$or": "|", "$xor": "^", "$xnor": "~^"}
_UNARY = {"$not": "~", "$neg": "-", "$pos": ""}
_ORDER = {"$lt": "<", "$le": "<=", "$gt": ">", "$ge": ">="}
_EQUALITY = {"$eq": "==", "$ne": "!="}
_LOGIC = {"$logic_and": "&&", "$logic_or": "||"}
_SHIFTS = {"$shl": "<<", "$sshl": "<<", "$shr": ">>", "$shift": ">>", "$shiftx": ">>"}
_REDUCTIONS = {"$reduce_and": "&", "$reduce_or": "|", "$reduce_bool": "|", "$logic_not": "~|"}
_REDUCTIONS |= {"$reduce_xor": "^", "$reduce_xnor": "~^"}


@dataclass(frozen=True)
class Expression:
    """`template` with a `{}` for each operand. Its `width` may exceed the bits that are used."""

    template: str
    operands: list[Bits]
    width: int
    nests: bool = True
    """It means the same inside another expression. One that relies on signs does not."""


def parameter(cell: Cell, name: str) -> int:
    return int(cell["parameters"].get(name, "0"), 2)


def expression(cell: Cell) -> Expression:
    kind, pins = cell["type"], cell["connections"]
    if not kind.startswith("$") or "Y" not in pins:
        raise _no_form(kind)
    width = len(pins["Y"])
    if kind in ("$mux", "$pmux"):
        arms = [([s], pins["B"][k * width : (k + 1) * width]) for k, s in enumerate(pins["S"])]
        operands = [operand for arm in arms for operand in arm]
        return Expression("{} ? {} : " * len(arms) + "{}", [*operands, pins["A"]], width)

    def sized(pin: str, size: int) -> Bits:
        bits = pins[pin]
        fill = bits[-1] if bits and parameter(cell, f"{pin}_SIGNED") else "0"
        return (bits + [fill] * size)[:size]

    signed, a_width = parameter(cell, "A_SIGNED"), max(1, len(pins["A"]))
    if kind in _UNARY:
        return Expression(_UNARY[kind] + "{}", [sized("A", width)], width)
    if kind in _ARITHMETIC or kind == "$mul":
        operands = [sized("A", width), sized("B", width)]
        if kind == "$mul":
            return Expression(_binary("*", signed), operands, width, nests=False)
        return Expression(_binary(_ARITHMETIC[kind]), operands, width)
    if kind in _SHIFTS or kind == "$sshr":
        width = max(width, a_width)
        operands = [sized("A", width), pins["B"] or ["0"]]
        if kind == "$sshr" and signed:
            return Expression("$signed({}) >>> {}", operands, width, nests=False)
        return Expression(_binary(_SHIFTS.get(kind, ">>")), operands, width)

    if kind in _REDUCTIONS:
        template, operands = _REDUCTIONS[kind] + "{}", [sized("A", a_width)]
    elif kind in _LOGIC:
        template, operands = f"(|{{}}) {_LOGIC[kind]} (|{{}})", [pins["A"], pins["B"]]
    elif kind in _EQUALITY or kind in _ORDER:
        size = max(a_width, len(pins["B"]))
        ends = ["0"] * size, ["1"] * size
        if kind in _ORDER and not signed and (sized("A", size) in ends or sized("B", size) in ends):
            # A linter may find this comparison constant; between signed numbers it does not look.
            signed, size = 1, size + 1
        template = _binary(_ORDER[kind], signed) if kind in _ORDER else _binary(_EQUALITY[kind])
        operands = [sized("A", size), sized("B", size)]
    else:
        raise _no_form(kind)
    padded = template if width == 1 else f"{{{{{width - 1}'d0, {template}}}}}"
    return Expression(padded, operands, width)


def _no_form(kind: str) -> InputError:
    return InputError(f"the cell {kind} has no form in our Verilog")


def _binary(operator: str, signed: int = 0) -> str:
    return f"$signed({{}}) {operator} $signed({{}})" if signed else f"{{}} {operator} {{}}"
