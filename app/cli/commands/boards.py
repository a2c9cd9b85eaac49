import click

import neurogate
from neurogate.cli import console, options


@click.command()
@click.argument("boards", nargs=-1, metavar="[BOARD]...", help="Names or board files.")
@options.as_json
def command(boards: tuple[str, ...], as_json: bool) -> None:
    """List the boards and what their chips hold."""
    rows = neurogate.list_boards(*boards)
    if as_json:
        console.print_json({"boards": rows})
    else:
        console.print_table(rows)
