from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from neurogate.cli import console, options


def command(
    design: options.DesignFile,
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="Your samples, to check first.")
    ] = None,
    on: options.Where = "sim",
    port: options.Port = None,
    vcd: Annotated[Path | None, typer.Option(help="Write a waveform.")] = None,
    seed: options.Seed = 0,
    board: options.Board = None,
    engine: options.Engine = None,
    lanes: options.Lanes = None,
    mhz: options.Mhz = None,
    as_json: options.Json = False,
) -> None:
    """Check the hardware against the golden model, code for code and cycle for cycle."""
    from neurogate.design import load

    hardware = options.hardware(board, engine, lanes, mhz)
    result = load(design).verify(data, on=on, port=port, vcd=vcd, seed=seed, **hardware)
    facts = asdict(result)
    if as_json:
        console.print_json(facts)
    else:
        console.print_facts(facts | {"first_mismatches": None})
    for mismatch in result.first_mismatches:
        console.report_error(str(mismatch), as_json=False)
    if result.mismatches:
        raise typer.Exit(1)
