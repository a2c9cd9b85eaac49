from pathlib import Path
from typing import Any

import click

import neurogate
from neurogate.cli import console, options


@click.command()
@options.data
@options.design_output
@options.target
@options.task
@options.test
@options.hidden(help="The hidden layers' sizes; 0 for none.")
@options.activation
@options.bits
@options.tolerance
@options.to_fit
@options.sensor
@options.flag("--lean", help="Train for small unrolled logic.")
@options.flag("--robust", help="Train to withstand dead neurons.")
@options.seed
@options.as_json
def command(output: Path, as_json: bool, **given: Any) -> None:
    """Train a network on data, and choose its formats."""
    design = neurogate.train(**given)
    design.save(output)
    console.print_design(design, output, as_json=as_json)
