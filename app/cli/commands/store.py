from pathlib import Path
from typing import Any

import click

import neurogate
from neurogate.cli import console, options, values


@click.command()
@click.argument("patterns", help="A table of ±1 or 0/1, a pattern per row; or a folder of images.")
@options.design_output
@click.option("--rule", metavar="NAME", help="hebb, storkey or projection (the default).")
@options.whole("--bits", help="Of a weight; by default, the fewest.")
@click.option(
    "--into", type=values.design_file, metavar="NET.ng", help="A memory whose patterns to keep."
)
@options.side_output("--picture", metavar="FILE.png", help="Plot capacity against theory.")
@options.where("golden")
@options.board
@options.lanes
@options.as_json
def command(patterns: str, output: Path, into: Path | None, as_json: bool, **given: Any) -> None:
    """Store patterns in a Hopfield memory, for `run` to recall."""
    design = neurogate.store(patterns, into=into and neurogate.load(into), **given)
    design.save(output)
    facts = design.report | {"design": str(output)}
    if as_json:
        console.print_json(facts)
    else:
        console.print_facts(facts | {"unstable": facts["unstable"] or "none"})
