from pathlib import Path
from typing import Annotated

import typer

from neurogate.cli import console, options
from neurogate.words import text

_SHOWN_ROWS = 10


def command(
    design: options.DesignFile,
    data: options.DataFile,
    on: options.Where = "golden",
    port: options.Port = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Write the answers: .csv, .tsv or .npy.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(help="For a memory: draw probes, steps and results.")
    ] = None,
    synchronous: Annotated[
        bool, typer.Option("--synchronous", help="For a memory: update all neurons at once.")
    ] = False,
    board: options.Board = None,
    engine: options.Engine = None,
    lanes: options.Lanes = None,
    mhz: options.Mhz = None,
    as_json: options.Json = False,
) -> None:
    """Run a design on data."""
    from neurogate.design import load

    hardware = options.hardware(board, engine, lanes, mhz)
    run = load(design).run(
        data, on=on, port=port, output=output, picture=picture, synchronous=synchronous, **hardware
    )
    if as_json:
        console.print_json(run.facts())
        return
    if output is None:
        for index, row in enumerate(run.outputs[:_SHOWN_ROWS].tolist()):
            more = ", ..." * (len(row) > _SHOWN_ROWS)
            label = "" if run.labels is None else f"{run.labels[index]}: "
            print(f"{label}{text(row[:_SHOWN_ROWS])}{more}")
        print("... -o writes them all\n" if run.samples > _SHOWN_ROWS else "")
    console.print_facts(run.facts())
