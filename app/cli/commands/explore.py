from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import neurogate
from neurogate.cli import console, formats, options


def command(
    source: Annotated[
        Path, typer.Argument(metavar="DATA|MODEL.onnx", help="Data to train on, or a model.")
    ],
    board: Annotated[str, typer.Option(help="A name from `neurogate boards`, or a board file.")],
    output: options.Folder,
    calibrate: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Typical inputs of the model.")
    ] = None,
    target: formats.Target = None,
    task: formats.Task = None,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Measure on this, not on a held-out fifth.")
    ] = None,
    hidden: Annotated[
        list[str] | None,
        typer.Option(metavar="64,32", help="Hidden layers to try; give it once for each network."),
    ] = None,
    bits: Annotated[str | None, typer.Option(metavar="4,8", help="The widths to try.")] = None,
    activation: Annotated[str, typer.Option(metavar="NAME", help="As for train.")] = "relu",
    seed: options.Seed = 0,
    jobs: Annotated[int | None, typer.Option(help="Local cores to use. [default: all]")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Try many sizes, widths, engines and lanes for a board, and keep the best designs."""
    found = neurogate.explore(
        source,
        output,
        board=board,
        target=target,
        task=task,
        test=test,
        calibrate=calibrate,
        hidden=hidden and [formats.sizes(text) for text in hidden],
        bits=None if bits is None else formats.sizes(bits, "--bits takes widths such as 4,8"),
        activation=activation.lower(),
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
    )
    facts = asdict(found)
    if json:
        console.print_json(facts)
        return
    console.print_table(facts.pop("best"))
    console.print_facts(facts | {"choices": len(found.choices), "designs": found.designs or None})
