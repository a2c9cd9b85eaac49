from pathlib import Path
from typing import Annotated

import typer

import neurogate
from neurogate.cli import formats, options


def command(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="An ONNX model or a TOML description.")
    ],
    output: options.DesignOutput,
    calibrate: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Typical inputs, to choose formats from.")
    ] = None,
    bits: formats.Bits = None,
    tolerance: formats.Tolerance = None,
    target: formats.Target = None,
    task: formats.Task = None,
    json: options.Json = False,
) -> None:
    """Take a model that was trained elsewhere, and choose its formats."""
    design = neurogate.import_model(
        model, calibrate, bits=bits, tolerance=tolerance, target=target, task=task
    )
    formats.save_and_report(design, output, as_json=json)
