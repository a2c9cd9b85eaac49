import math
from pathlib import Path
from typing import Annotated

import typer

from neurogate.cli import console, formats, options

_CURVE_ROWS = 12
_BAR = 40
_SHOWN_WEIGHTS = 32


def command(
    data: options.DataFile,
    output: options.DesignOutput,
    rule: Annotated[
        str | None, typer.Option(help="backprop, delta, perceptron, hebb or competitive.")
    ] = None,
    target: formats.Target = None,
    hidden: Annotated[
        str | None, typer.Option(metavar="32", help="For backprop: the hidden layers' sizes.")
    ] = None,
    units: Annotated[int | None, typer.Option(help="For hebb and competitive: neurons.")] = None,
    activation: Annotated[
        str | None,
        typer.Option(help="Of hidden neurons, or delta's: tanh, sigmoid, relu or linear."),
    ] = None,
    output_activation: Annotated[
        str | None, typer.Option(help="By default sigmoid for classes and linear for numbers.")
    ] = None,
    decay: Annotated[bool, typer.Option("--decay", help="For hebb: Oja's decay.")] = False,
    start: Annotated[
        Path | None, typer.Option(metavar="NET.ng", help="Go on from this design.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the data, at most.")] = None,
    until_error: Annotated[
        float | None, typer.Option(help="Stop at this mean squared error.")
    ] = None,
    rate: Annotated[float | None, typer.Option(help="η; by default it suits the data.")] = None,
    final_rate: Annotated[float | None, typer.Option(help="Let the rate glide to this.")] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Measure on this, not on a held-out fifth.")
    ] = None,
    task: formats.Task = None,
    picture: Annotated[Path | None, typer.Option(help="Draw the learning curve.")] = None,
    seed: options.Seed = 0,
    on: options.Where = "golden",
    port: options.Port = None,
    board: options.Board = None,
    engine: options.Engine = None,
    lanes: options.Lanes = None,
    as_json: options.Json = False,
) -> None:
    """Let the hardware learn, one sample at a time."""
    from neurogate.verbs.learn import learn

    design = learn(
        data,
        target,
        rule=rule,
        hidden=None if hidden is None else formats.sizes(hidden),
        units=units,
        activation=activation,
        output_activation=output_activation,
        decay=decay,
        start=start,
        epochs=epochs,
        until_error=until_error,
        rate=rate,
        final_rate=final_rate,
        test=test,
        task=task,
        seed=seed,
        on=on,
        port=port,
        picture=picture,
        **options.hardware(board, engine, lanes),
    )
    design.save(output)
    facts = design.report | {"design": str(output)}
    if as_json:
        console.print_json(facts)
        return
    _print_curve(design.report["curve"])
    del facts["curve"]
    if sum(map(len, facts.get("weights", ()))) > _SHOWN_WEIGHTS:
        del facts["weights"], facts["biases"]
    console.print_facts(formats.in_percent({k: v for k, v in facts.items() if v is not None}))


def _print_curve(curve: list[float]) -> None:
    print("epoch  mean squared error")
    every, worst = max(1, math.ceil(len(curve) / _CURVE_ROWS)), max(curve, default=0) or 1
    for epoch, error in enumerate(curve, 1):
        if epoch in (1, len(curve)) or epoch % every == 0:
            print(f"{epoch:5}  {error:<10.4g} {'#' * round(_BAR * error / worst)}")
    print()
