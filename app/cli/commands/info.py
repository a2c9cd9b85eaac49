from pathlib import Path
from typing import Annotated, Any

import typer

from neurogate.cli import console, options

_TABLES = ("layers", "report", "boards")
_BOARD_COLUMNS = ("board", "fits", "engine", "lanes", "cycles_per_sample", "latency_cycles")


def command(
    design: options.DesignFile,
    draw: Annotated[Path | None, typer.Option(help="Draw the network as an SVG file.")] = None,
    board: options.Board = None,
    engine: options.Engine = None,
    lanes: options.Lanes = None,
    mhz: options.Mhz = None,
    as_json: options.Json = False,
) -> None:
    """Show a design's layers, formats and cycles, and whether it fits."""
    from neurogate.design import load

    facts = load(design).info(draw=draw, **options.hardware(board, engine, lanes, mhz))
    if as_json:
        console.print_json(facts)
    else:
        _show(facts)
    if not facts["fits"]:
        console.report_error(facts["problem"], as_json=False)
        raise typer.Exit(1)


def _show(facts: dict[str, Any]) -> None:
    console.print_table(facts["layers"])
    report = {key: item for key, item in facts["report"].items() if not isinstance(item, list)}
    console.print_facts(
        report | {key: item for key, item in facts.items() if key not in (*_TABLES, "problem")}
    )
    if "boards" in facts:
        console.print_table(
            {key: fit.get(key) for key in _BOARD_COLUMNS} | fit.get("resources", {})
            for fit in facts["boards"]
        )
        print("Logic is an estimate. `--board NAME` gives the details, or what would fit.")
