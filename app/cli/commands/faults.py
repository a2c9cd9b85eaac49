from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import neurogate
from neurogate.cli import console, options

_BAR = 30


def command(
    design: options.DesignFile,
    data: options.DataFile,
    plot: Annotated[
        Path | None,
        typer.Option("-o", "--plot", metavar="PICTURE", help="Draw the curves: png, svg or pdf."),
    ] = None,
    trials: Annotated[int, typer.Option(help="Trials at each level of damage.")] = 20,
    seed: options.Seed = 0,
    on: Annotated[
        str,
        typer.Option(
            metavar="WHERE", help="Where some faults are replayed; golden skips the replay."
        ),
    ] = "sim",
    board: options.Board = None,
    engine: options.Engine = None,
    lanes: options.Lanes = None,
    json: options.Json = False,
) -> None:
    """Kill neurons, cut connections and flip weight bits, and show what that costs."""
    hardware = options.hardware(board, engine, lanes)
    report = neurogate.load(design).faults(
        data, trials=trials, seed=seed, on=on, plot=plot, **hardware
    )
    facts: dict[str, Any] = asdict(report) | {"plot": plot}
    if json:
        console.print_json(facts)
        return
    console.print_table(
        row | {"share": f"{row['share'] * 100:g}%", report.measure: "#" * round(_BAR * row["mean"])}
        for row in facts.pop("curves")
    )
    if critical := facts.pop("critical"):
        print("The most critical neurons, each dead alone:")
        console.print_table(critical)
    console.print_facts(facts)
