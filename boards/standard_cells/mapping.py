"""Map Verilog to the standard cells of a Liberty library."""

import json
from dataclasses import dataclass
from pathlib import Path

from neurogate.boards.standard_cells import liberty
from neurogate.boards.standard_cells.timing import critical_path
from neurogate.common.errors import CheckFailed, InputError
from neurogate.common.yowasp import run_yosys

LIBRARY = "cells.lib"
_ABC = "strash;&get,-n;&dch;&nf;&put;topo;buffer,-p;upsize;dnsize"

_PROBE = """
module nand2(input a, b, output y); assign y = ~(a & b); endmodule
module inverter(input a, output y); assign y = ~a; endmodule
module flop(input clk, d, output reg q); always @(posedge clk) q <= d; endmodule
"""


@dataclass(frozen=True)
class Mapped:
    area: float
    gate_equivalents: int
    cells: int
    period_ns: float
    path: tuple[str, ...]


def _probe(folder: Path) -> tuple[str, float]:
    """The name of the library's inverter and the area of its NAND; a quick trial of it too."""
    (folder / "probe.v").write_text(_PROBE)
    script = f"""
        read_verilog probe.v
        synth -noabc
        dfflibmap -liberty {LIBRARY}
        abc -liberty {LIBRARY} -script +strash;amap
        tee -q -o stat.json stat -json -liberty {LIBRARY} nand2 inverter
    """
    try:
        run_yosys(script, folder)
        modules = json.loads((folder / "stat.json").read_text())["modules"]
    except CheckFailed as error:
        raise InputError(f"yosys cannot map gates and flip-flops to it ({error})") from None
    if not (area := modules["\\nand2"].get("area")):
        raise InputError("it gives its cells no area")
    return next(iter(modules["\\inverter"]["num_cells_by_type"])), area


def map_to_cells(folder: Path, name: str) -> Mapped:
    """From `name`.v and `LIBRARY` in `folder`, make `name`_cells.v and yosys.log."""
    library = liberty.parse((folder / LIBRARY).read_text("utf-8"))
    if not library.all("cell") or not library.all("lu_table_template"):
        raise InputError("it has no cells with tables of delays")
    inverter, gate_area = _probe(folder)
    # ABC buffers the loads of a flip-flop only if it is told of a driver.
    (folder / "abc.constr").write_text(f"set_driving_cell {inverter}\nset_load 0\n")
    script = f"""
        read_verilog {name}.v
        synth -top {name} -noabc
        setattr -unset init
        dfflibmap -liberty {LIBRARY}
        abc -liberty {LIBRARY} -constr abc.constr -script +{_ABC}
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
    area = design["area"]
    return Mapped(
        area, round(area / gate_area), design["num_cells"], *critical_path(library, module)
    )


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
