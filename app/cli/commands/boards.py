from typing import Annotated

import typer

from neurogate.cli import console, options


def command(
    boards: Annotated[
        list[str] | None, typer.Argument(metavar="[BOARD]...", help="Names or board files.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List the boards and what their chips hold."""
    from neurogate.verbs.list_boards import list_boards

    rows = list_boards(*boards or ())
    if as_json:
        console.print_json({"boards": rows})
    else:
        console.print_table(rows)
