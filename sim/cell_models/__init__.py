"""Simulation models of the chips' cells: yosys's own, and ours where its are empty."""

from pathlib import Path
from string import Template

_LIBRARIES = {
    "ice40": "+/ice40/cells_sim.v",
    "ecp5": "+/lattice/cells_sim_ecp5.v",
    "gowin": "+/gowin/cells_sim.v",
}


def expand_cells(family: str, *more: str) -> tuple[dict[str, str], str]:
    """Files, and the yosys script that puts their models in place of the cells of `top`.

    `more` names further files of this folder.
    """
    files = "ram18k.v", "multiplier.v", f"{family}.v", *more
    texts = [Path(__file__).with_name(name).read_text() for name in files]
    models = Template("\n".join(texts)).safe_substitute(_Lists())
    script = (
        f"read_verilog -defer {_LIBRARIES[family]}\n"
        "read_verilog -defer -icells -overwrite models.v\n"
        "hierarchy -check -top top\nproc -norom\nflatten -wb -noscopeinfo\n"
    )
    return {"models.v": models}, script


class _Lists(dict[str, str]):
    """These cells name every pin and every row of contents, so the models use shorthands.

    `${list_DIA_18}` is `DIA17, ..., DIA0`. `${hex_ROW_}` is `ROW_3F, ..., ROW_00`, and
    `${zeros_ROW_}` gives each of those the value 0.
    """

    def __missing__(self, key: str) -> str:
        kind, _, name = key.partition("_")
        if kind == "list":
            name, _, count = name.rpartition("_")
            return ", ".join(f"{name}{index}" for index in reversed(range(int(count))))
        value = {"hex": "", "zeros": " = 0"}[kind]
        return ", ".join(f"{name}{index:02X}{value}" for index in reversed(range(64)))
