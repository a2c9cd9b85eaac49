"""Make CXXRTL's output quick on wide signals, such as a row of all lanes' weights.

It shifts a whole signal to reach each slice, and copies all that it has joined so far to join the
next part. Both take time, to compile and to run, that grows with the square of the lanes.
"""

import re

_CHUNK_BITS = 32
_SLICE = re.compile(r"(?<![\w.])(\w+(?:\.curr|\.next)?)\.slice<(\d+)(?:,(\d+))?>\(\)")
_WIDE = re.compile(r"\b(?:value|wire)<(?:6[5-9]|[7-9]\d|\d{3,})> (\w+)")
_JOIN = ".concat("
_BRACKET = re.compile(r"[()]")
_LONG_CHAIN = 6


def narrowed(source: str) -> str:
    """The same program, which touches only the words that it needs."""
    wide = set(_WIDE.findall(source))

    def in_window(match: re.Match[str]) -> str:
        signal, high, low = match[1], int(match[2]), int(match[3] or match[2])
        if signal.partition(".")[0] not in wide:
            return match[0]
        first, last = low // _CHUNK_BITS, high // _CHUNK_BITS
        start, bits = first * _CHUNK_BITS, (last - first + 1) * _CHUNK_BITS
        window = f"reinterpret_cast<value<{bits}> &>({signal}.data[{first}])"
        return f"{window}.slice<{high - start},{low - start}>()"

    lines = _SLICE.sub(in_window, source).split("\n")
    return "\n".join(map(_rebalanced, lines))


def _rebalanced(text: str) -> str:
    """Turn each long chain `a.concat(b).concat(c)...` into a tree."""
    if text.count(_JOIN) < _LONG_CHAIN:
        return text
    done, place = [], 0
    while (start := text.find(_JOIN, place)) >= 0:
        done.append(text[place:start])
        parts, place = [], start
        while text.startswith(_JOIN, place):
            opened, place = place + len(_JOIN), _closed(text, place + len(_JOIN))
            parts.append(_rebalanced(text[opened : place - 1]))
        joined = [_tree(parts)] if len(parts) >= _LONG_CHAIN else parts
        done += [f"{_JOIN}{part})" for part in joined]
    return "".join([*done, text[place:]])


def _closed(text: str, inside: int) -> int:
    """The place just past the bracket that closes the one before `inside`."""
    depth = 1
    for bracket in _BRACKET.finditer(text, inside):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            return bracket.end()
    raise ValueError("yosys wrote a line with an open bracket")


def _tree(parts: list[str]) -> str:
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return f"{_tree(parts[:half])}{_JOIN}{_tree(parts[half:])})"
