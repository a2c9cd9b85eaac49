"""Tell our own files in an output folder with no record of them, as the first release left it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class _Batch(NamedTuple):
    """Files written in one go. One is known by its text; an edit would part it from the others."""

    pattern: str
    telltale: bytes
    companions: str
    seconds: float
    """How far their times may lie from its own."""


_BATCHES = (
    _Batch(
        "*_tb.v",
        rb"^// Checks \w+ against the golden model's results",
        r"{module}(\.v|\.md|_info\.yaml|_cells\.v)|(samples|expected|flags|contents)\.hex|yosys\.log",
        seconds=0.1,
    ),
    _Batch(
        "yosys.log",
        rb"(?s)`script\.ys'.*top\.il",
        r"report\.html|nextpnr\.log|.*\.(bin|bit|fs)",
        seconds=0.5,
    ),
    _Batch("results.csv", rb"^design,engine,lanes,measure,quality,", r"results\.png", seconds=10),
    _Batch("digits.csv", rb"^pixel0,pixel1,", r"digits\.ng", seconds=0.1),
)


def our_files(folder: Path) -> Iterator[Path]:
    entries = sorted(filter(Path.is_file, folder.glob("*")))
    for batch in _BATCHES:
        for first in (file for file in entries if file.match(batch.pattern)):
            names = batch.companions.format(module=re.escape(first.name.removesuffix("_tb.v")))
            others = [
                file
                for file in entries
                if re.fullmatch(names, file.name)
                and abs(file.stat().st_mtime - first.stat().st_mtime) <= batch.seconds
            ]
            if others and re.search(batch.telltale, first.read_bytes()):
                yield from (first, *others)
    for trial in folder.glob("trials/*/*.ng"):
        best = folder / "best" / trial.name
        if best.is_file() and best.read_bytes() == trial.read_bytes():
            yield best
