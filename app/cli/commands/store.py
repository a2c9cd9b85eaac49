from pathlib import Path
from typing import Annotated

import typer

from neurogate.cli import console, options


def command(
    patterns: Annotated[
        Path,
        typer.Argument(
            metavar="PATTERNS",
            help="A table of ±1 or 0/1, a pattern per row; or a folder of images.",
        ),
    ],
    output: options.DesignOutput,
    rule: Annotated[
        str | None, typer.Option(help="hebb, storkey or projection (the default).")
    ] = None,
    bits: Annotated[int | None, typer.Option(help="Of a weight; by default, the fewest.")] = None,
    into: Annotated[
        Path | None, typer.Option(metavar="NET.ng", help="A memory whose patterns to keep.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Plot capacity against theory.")
    ] = None,
    on: options.Where = "golden",
    port: options.Port = None,
    board: options.Board = None,
    lanes: options.Lanes = None,
    as_json: options.Json = False,
) -> None:
    """Store patterns in a Hopfield memory, from which `run` recalls them."""
    from neurogate.design import load
    from neurogate.verbs.store import store

    design = store(
        patterns,
        rule=rule,
        bits=bits,
        into=load(into) if into else None,
        on=on,
        port=port,
        picture=picture,
        **options.hardware(board, None, lanes),
    )
    design.save(output)
    if as_json:
        console.print_json(design.report)
    else:
        console.print_facts(design.report | {"unstable": design.report["unstable"] or "none"})
