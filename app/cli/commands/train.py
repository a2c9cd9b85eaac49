from pathlib import Path
from typing import Annotated

import typer

import neurogate
from neurogate.cli import formats, options


def command(
    data: options.DataFile,
    output: options.DesignOutput,
    target: formats.Target = None,
    hidden: Annotated[
        str | None, typer.Option(metavar="64,32", help="The hidden layers' sizes; 0 for none.")
    ] = None,
    activation: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="relu, tanh, sigmoid, symmetric-sigmoid, gaussian, saturating, linear, "
            "threshold or bipolar.",
        ),
    ] = "relu",
    bits: formats.Bits = None,
    tolerance: formats.Tolerance = None,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Measure on this, not on a held-out fifth.")
    ] = None,
    task: formats.Task = None,
    lean: Annotated[bool, typer.Option("--lean", help="Train for small unrolled logic.")] = False,
    robust: Annotated[
        bool, typer.Option("--robust", help="Train to withstand dead neurons.")
    ] = False,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Train a network on a table or arrays, and choose its formats."""
    design = neurogate.train(
        data,
        target,
        hidden=None if hidden is None else formats.sizes(hidden),
        activation=activation,
        bits=bits,
        tolerance=tolerance,
        test=test,
        task=task,
        lean=lean,
        robust=robust,
        seed=seed,
    )
    formats.save_and_report(design, output, as_json=json)
