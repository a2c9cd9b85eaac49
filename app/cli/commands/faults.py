from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import neurogate
from neurogate.cli import console, options

_BAR = 30


@click.command()
@options.design
@options.data
@options.side_output("-o", "--plot", metavar="PICTURE", help="Draw the curves: png, svg or pdf.")
@options.whole("--trials", default=20, help="Trials at each level of damage.")
@options.seed
@click.option(
    "--on", metavar="WHERE", default="sim", help="Where to replay some faults; golden skips that."
)
@options.hardware
@options.as_json
def command(design: Path, as_json: bool, **given: Any) -> None:
    """Damage a design in many trials, and show what that costs."""
    report = neurogate.load(design).faults(**given)
    facts: dict[str, Any] = asdict(report) | {"plot": given["plot"]}
    if as_json:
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
