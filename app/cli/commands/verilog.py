from dataclasses import asdict
from typing import Annotated

import typer

import neurogate
from neurogate.cli import console, options


def command(
    design: options.DesignFile,
    output: options.Folder,
    name: Annotated[
        str, typer.Option(metavar="MODULE", help="The module's name.")
    ] = "neurogate_top",
    bus: Annotated[
        bool, typer.Option("--bus", help="Add the port that writes and reads the weights.")
    ] = False,
    tinytapeout: Annotated[
        bool, typer.Option("--tinytapeout", help="Use Tiny Tapeout's ports, a byte at a time.")
    ] = False,
    period: Annotated[
        int | None,
        typer.Option(metavar="CYCLES", help="Use parallel ports, and a timer that takes samples."),
    ] = None,
    board: options.Board = None,
    engine: options.Engine = None,
    lanes: options.Lanes = None,
    mhz: options.Mhz = None,
    as_json: options.Json = False,
) -> None:
    """Write vendor-neutral Verilog, a data sheet and a self-checking testbench."""
    ports = {"bus": bus, "tinytapeout": tinytapeout, "period": period}
    hardware = options.hardware(board, engine, lanes, mhz)
    export = neurogate.load(design).verilog(output, name=name, **ports, **hardware)
    (console.print_json if as_json else console.print_facts)(asdict(export))
