from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from neurogate.cli import console, options

Liberty = Annotated[
    Path | None, typer.Option(metavar="CELLS.lib", help="Map to standard cells, not to a board.")
]
Clock = Annotated[
    float | None,
    typer.Option(metavar="MHZ", help="Demand this clock, not the fastest that is met."),
]
Seeds = Annotated[int | None, typer.Option(metavar="N", help="Keep the fastest of N placements.")]
CheckBitstream = Annotated[
    bool, typer.Option("--check-bitstream", help="Simulate the bitstream itself (iCE40 HX and LP).")
]
Program = Annotated[bool, typer.Option("--program", help="Write it to the board's flash.")]


def command(
    design: options.DesignFile,
    output: options.Folder,
    board: options.Board = None,
    liberty: Liberty = None,
    engine: options.Engine = None,
    lanes: options.Lanes = None,
    mhz: options.Mhz = None,
    clock: Clock = None,
    seeds: Seeds = None,
    check_bitstream: CheckBitstream = False,
    program: Program = False,
    as_json: options.Json = False,
) -> None:
    """Verify a design, and build its bitstream for a board."""
    from neurogate.design import load

    result = load(design).build(
        output,
        liberty=liberty,
        clock=clock,
        seeds=seeds,
        check_bitstream=check_bitstream,
        program=program,
        **options.hardware(board, engine, lanes, mhz),
    )
    (console.print_json if as_json else console.print_facts)(asdict(result))
