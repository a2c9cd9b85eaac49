"""docs/figures.md, into which each benchmark writes its rows as it measures them."""

import re
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from filelock import FileLock

from neurogate.common.cache import cache_folder
from neurogate.common.files import atomic_file

PAGE = Path(__file__).parents[1] / "docs" / "figures.md"
_HEAD = """\
# Figures

The benchmarks write this page. `python -m benchmarks DATA_FOLDER` runs them all, which takes
several hours. `DATA_FOLDER` holds the public models and data sets, and the peers need the
`benchmarks` extra.

**Nothing here ran on silicon.** A time or a rate on a chip is a count of simulated cycles, at a
clock that the routed design meets, with yosys 0.71 and nextpnr 0.11.1. A time on the host is
processor time on a two-core AMD EPYC with one BLAS thread, unless it is said to be by the clock.
Most were taken while the other core was busy, on a shared machine whose speed varies by a factor of
two or three.
"""
# Found once, since some benchmarks go on to use a cache of their own.
_LOCK = cache_folder("locks") / "figures"


@dataclass(frozen=True)
class Table:
    title: str
    method: str
    columns: Sequence[str]
    keys: int = 1
    """So many cells name a row."""

    def put(self, *cells: object) -> None:
        """Add a row, or replace the one of that name. Sections stand in alphabetical order."""
        assert len(cells) == len(self.columns), (self.columns, cells)
        row = _line(cells)
        print(f"{self.title} {row}", flush=True)
        with FileLock(_LOCK), atomic_file(PAGE) as page:
            parts = re.split(r"^## (.*)\n", PAGE.read_text("utf-8"), flags=re.M)
            sections = dict(zip(parts[1::2], parts[2::2], strict=True))
            sections[self.title] = self._section(sections.get(self.title, ""), row)
            body = (f"## {title}\n\n{sections[title].strip()}\n" for title in sorted(sections))
            page.write_text("\n".join([_HEAD, *body]), "utf-8")

    def _section(self, old: str, row: str) -> str:
        header, lines = _line(self.columns), re.findall(r"^\|.*", old, re.M)
        kept = lines[2:] if lines[:1] == [header] else []
        rows = {tuple(line.split(" | ")[: self.keys]): line for line in [*kept, row]}
        command = f"Measured by `python -m benchmarks.{Path(sys.argv[0]).stem} DATA_FOLDER`."
        table = "\n".join([header, "|---" * len(self.columns) + "|", *rows.values()])
        return f"{textwrap.dedent(self.method).strip()}\n\n{table}\n\n{command}"


def figure(value: float, unit: str = "") -> str:
    """Three significant digits, but no fewer than the whole part has."""
    digits = f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"
    return f"{digits.replace('-', '−') if value < 0 else digits} {unit}".strip()


def megahertz(clock: float) -> str:
    return f"{clock:.4g} MHz"


def _line(cells: Sequence[object]) -> str:
    shown = (figure(float(cell)) if isinstance(cell, Real) else str(cell) for cell in cells)
    return f"| {' | '.join(shown)} |"
