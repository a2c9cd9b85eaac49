"""What `train` and `import` share: their options, and their report on the chosen formats."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neurogate.cli import console
from neurogate.golden.errors import InputError

if TYPE_CHECKING:
    from neurogate.design import Design

Bits = Annotated[
    int | None, typer.Option(help="Set the width of weights and activations, from 2 to 16.")
]
Tolerance = Annotated[
    float | None,
    typer.Option(help="The largest error, as a share of each output's range. [default: 0.01]"),
]
Target = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column to predict, by name or number.")
]
Task = Annotated[
    str | None, typer.Option(help="classification or regression, if the data misleads.")
]

_SHARES = ("accuracy", "float_accuracy", "agreement", "tolerance", "error", "own_error")


def sizes(text: str, usage: str = "--hidden takes layer sizes such as 64,32") -> list[int]:
    try:
        return [int(size) for size in text.replace(",", " ").split()]
    except ValueError as error:
        raise InputError(f"{usage}, not '{text}'") from error


def in_percent(facts: dict[str, Any]) -> dict[str, Any]:
    return {key: f"{value * 100:.4g}%" if key in _SHARES else value for key, value in facts.items()}


def save_and_report(design: "Design", path: Path, *, as_json: bool) -> None:
    design.save(path)
    facts: dict[str, Any] = design.report | {"design": str(path)}
    if as_json:
        console.print_json(facts)
        return
    console.print_table(map(in_percent, facts.pop("layers", None) or design.model.describe()))
    console.print_facts(in_percent(facts))
