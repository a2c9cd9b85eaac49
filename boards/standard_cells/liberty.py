"""Just enough of the Liberty format to time a netlist."""

import math
import re
from bisect import bisect
from dataclasses import dataclass, field
from itertools import pairwise

from neurogate.common.errors import InputError

_TOKENS = re.compile(
    r'/\*.*?(?:\*/|\Z)|//[^\n]*|("[^"]*"|[{}():;]|(?:[^\s{}():;,"\\/]++|/(?![*/]))++)', re.DOTALL
)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


@dataclass
class Group:
    """`kind (name) { ... }`"""

    kind: str = ""
    name: str = ""
    values: dict[str, str] = field(default_factory=dict)
    groups: list["Group"] = field(default_factory=list)

    def all(self, kind: str) -> dict[str, "Group"]:
        return {name: g for g in self.groups if g.kind == kind for name in g.name.split()}

    def numbers(self, key: str) -> list[float]:
        return [float(number) for number in _NUMBER.findall(self.values.get(key, ""))]


def parse(text: str) -> Group:
    """The `library` group, which is empty if there is none. Yosys judges the syntax."""
    stack, key, words = [Group()], "", []
    tokens = iter(filter(None, _TOKENS.findall(text)))
    for token in tokens:
        if token == ":":
            stack[-1].values[key] = next(tokens, "").strip('"')
        elif token == "(":
            words = [word.strip('"') for word in iter(lambda: next(tokens, ")"), ")")]
            stack[-1].values[key] = " ".join(words)
        elif token == "{":
            stack[-1].groups.append(Group(key, " ".join(words)))
            stack.append(stack[-1].groups[-1])
        elif token == "}" and len(stack) > 1:
            stack.pop()
        else:
            key = token
    return next((group for group in stack[0].groups if group.kind == "library"), Group())


class DelayTable:
    """Values over up to three variables, linear between its points and beyond them."""

    def __init__(self, table: Group, template: Group) -> None:
        self._values = table.numbers("values")
        self._axes = [
            (variable, table.numbers(f"index_{k}") or template.numbers(f"index_{k}"))
            for k in (1, 2, 3)
            if (variable := template.values.get(f"variable_{k}"))
        ]
        size = math.prod(len(points) for _, points in self._axes)
        if not self._values or len(self._values) != size:
            raise InputError(f"a {table.kind} table has {len(self._values)} values, not {size}")
        if any(a >= b for _, points in self._axes for a, b in pairwise(points)):
            raise InputError(f"an index of a {table.kind} table does not rise")

    def __call__(self, **at: float) -> float:
        """A variable that is not given is 0."""
        corners = [(0, 1.0)]
        for variable, points in self._axes:
            if len(points) > 1:
                x = at.get(variable, 0.0)
                low = bisect(points, x, 1, len(points) - 1) - 1
                share = (x - points[low]) / (points[low + 1] - points[low])
                corners = [
                    (place * len(points) + low + side, weight * (share if side else 1 - share))
                    for place, weight in corners
                    for side in (0, 1)
                ]
        return sum(self._values[place] * weight for place, weight in corners)
