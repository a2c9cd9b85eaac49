"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurogate.golden.errors import InputError

if TYPE_CHECKING:
    from neurogate.verbs.hardware import Hardware

DesignFile = Annotated[Path, typer.Argument(metavar="NET.ng", help="A design.")]
DataFile = Annotated[Path, typer.Argument(metavar="DATA", help="CSV, TSV, Parquet, npy or npz.")]
DesignOutput = Annotated[
    Path, typer.Option("-o", "--output", metavar="NET.ng", help="The design to write.")
]
Folder = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to fill.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed, the same result.")]
Board = Annotated[str | None, typer.Option(help="A name from `neurogate boards`, or a board file.")]
Engine = Annotated[str | None, typer.Option(help="folded or unrolled.")]
Lanes = Annotated[
    str | None, typer.Option(metavar="N|max", help="Multipliers that work side by side.")
]
Mhz = Annotated[
    float | None,
    typer.Option(help="The clock to pipeline an unrolled design for; 0 for no pipelining."),
]
Where = Annotated[
    str,
    typer.Option("--on", metavar="WHERE", help="golden, sim, amaranth, netlist, virtual or board."),
]
Port = Annotated[str | None, typer.Option(help="The board's serial port, with `--on board`.")]


def hardware(
    board: str | None, engine: str | None, lanes: str | None, mhz: float | None = None
) -> "Hardware":
    options: Hardware = {"board": board, "engine": engine and engine.lower(), "mhz": mhz}
    if lanes is not None and lanes.isdecimal():
        options["lanes"] = int(lanes)
    elif lanes is not None and lanes.lower() == "max":
        options["lanes"] = "max"
    elif lanes is not None:
        raise InputError(f"--lanes takes a positive whole number or 'max', not '{lanes}'")
    return options
