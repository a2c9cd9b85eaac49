"""Map Verilog to the standard cells of a Liberty library."""

import json
from dataclasses import dataclass
from pathlib import Path

from neurogate.golden.errors import CheckFailed, InputError
from neurogate.rtl.export import liberty
from neurogate.rtl.export.timing import critical_path
from neurogate.rtl.tools import run_yosys

LIBRARY = "cells.lib"
_ABC = "strash;&get,-n;&dch;&nf;&put;topo;buffer,-p;upsize;dnsize"

_PROBE = """
module nand2(input a, b, output y); assign y = ~(a & b); endmodule
module flop(input clk, d, output reg q); always @(posedge clk) q <= d; endmodule
"""


@dataclass(frozen=True)
class Mapped:
    area: float
    cells: int
    period_ns: float
    path: tuple[str, ...]


def nand_area(folder: Path) -> float:
    """The area of a gate equivalent. It also tries the library, ahead of a long job."""
    (folder / "probe.v").write_text(_PROBE)
    script = f"""
        read_verilog probe.v
        synth -noabc
        dfflibmap -liberty {LIBRARY}
        abc -liberty {LIBRARY} -script +strash;amap
        tee -q -o stat.json stat -json -liberty {LIBRARY} nand2
    """
    try:
        run_yosys(script, folder)
        area = json.loads((folder / "stat.json").read_text())["modules"]["\\nand2"].get("area")
    except CheckFailed as error:
        raise InputError(f"yosys cannot map gates and flip-flops to it ({error})") from None
    if not area:
        raise InputError("it gives its cells no area")
    return area


def map_to_cells(folder: Path, name: str) -> Mapped:
    """From `name`.v and `LIBRARY` in `folder`, make `name`_cells.v and yosys.log."""
    script = f"""
        read_verilog {name}.v
        synth -top {name} -noabc
        setattr -unset init
        dfflibmap -liberty {LIBRARY}
        abc -liberty {LIBRARY} -script +{_ABC}
        setundef -zero
        splitnets
        opt_clean -purge
        tee -q -o stat.json stat -json -liberty {LIBRARY}
        write_json cells.json
        write_verilog -noattr -simple-lhs {name}_cells.v
    """
    run_yosys(script, folder, log="yosys.log")
    design = json.loads((folder / "stat.json").read_text())["design"]
    module = json.loads((folder / "cells.json").read_text())["modules"][name]
    library = liberty.parse((folder / LIBRARY).read_text("utf-8"))
    return Mapped(design["area"], design["num_cells"], *critical_path(library, module))


def as_and_gates(folder: Path, name: str) -> str:
    """`name`_cells.v, by the library's own functions, as ASCII AIGER with the ports' names."""
    script = f"""
        read_liberty -ignore_miss_func -ignore_miss_dir -ignore_miss_data_latch {LIBRARY}
        read_verilog {name}_cells.v
        hierarchy -check -top {name}
        flatten -noscopeinfo
        opt_expr -keepdc
        opt_dff -keepdc -nodffe -nosdff
        dffunmap
        aigmap
        opt_clean -purge
        write_aiger -ascii -symbols gates.aag
    """
    run_yosys(script, folder)
    return (folder / "gates.aag").read_text()
