"""How much of a Tiny Tapeout chip a module takes."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from neurogate.common.errors import DoesNotFit
from neurogate.common.yowasp import run_yosys
from neurogate.plan.layout import ceil_div
from neurogate.plan.plan import Plan

GATES_PER_TILE = 1000
SIZES = {"1x1": 1, "1x2": 2, "2x2": 4, "3x2": 6, "4x2": 8, "6x2": 12, "8x2": 16}
_MOST_GATES = GATES_PER_TILE * max(SIZES.values())


@dataclass(frozen=True)
class Tiles:
    gates: int
    """Two-input gates, multiplexers and flip-flops."""
    count: int
    size: str


def refuse_hopeless(plan: Plan) -> None:
    """A logic cell is a gate or more, so the estimate spares a long synthesis."""
    if plan.resources.lut > 2 * _MOST_GATES:
        raise _too_large(plan.resources.lut)


def estimate_tiles(verilog: str) -> Tiles:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "top.v").write_text(verilog)
        run_yosys("read_verilog top.v\nsynth -auto-top\ntee -q -o stat.json stat -json", folder)
        gates = json.loads((folder / "stat.json").read_text())["design"]["num_cells"]
    if gates > _MOST_GATES:
        raise _too_large(gates)
    count = max(1, ceil_div(gates, GATES_PER_TILE))
    return Tiles(gates, count, next(size for size, tiles in SIZES.items() if tiles >= count))


def _too_large(gates: int) -> DoesNotFit:
    return DoesNotFit(
        f"the design takes {gates:,} gates or so, and Tiny Tapeout's largest size holds about "
        f"{_MOST_GATES:,}; train a smaller network, with fewer --bits or with --lean"
    )
