from pathlib import Path
from typing import Annotated

import typer

from neurogate.cli import console, options


def command(
    problem: Annotated[
        Path,
        typer.Argument(metavar="PROBLEM", help="A weighted edge list, or a qbsolv .qubo file."),
    ],
    reads: Annotated[int | None, typer.Option(help="Independent tries; by default 100.")] = None,
    sweeps: Annotated[
        int | None, typer.Option(help="Of each read; by default 200 to 1,000, by size.")
    ] = None,
    seed: options.Seed = 0,
    temperatures: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="HOT COLD", help="In the objective's units; by default, measured."),
    ] = None,
    bits: Annotated[
        int | None, typer.Option(help="Of a weight; by default, the fewest that are exact.")
    ] = None,
    best_only: Annotated[
        bool, typer.Option("--best-only", help="The chip runs all reads and returns just the best.")
    ] = False,
    on: options.Where = "golden",
    port: options.Port = None,
    board: options.Board = None,
    lanes: options.Lanes = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="NET.ng", help="Keep the design, to build it."),
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Plot one read, and where all ended.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find a graph's largest cut, or a QUBO's lowest value, by annealing."""
    from neurogate.verbs.solve import solve

    solution = solve(
        problem,
        reads=reads,
        sweeps=sweeps,
        seed=seed,
        temperatures=temperatures,
        bits=bits,
        best_only=best_only,
        on=on,
        port=port,
        picture=picture,
        **options.hardware(board, None, lanes),
    )
    if output:
        solution.design.save(output)
    facts = solution.facts()
    if as_json:
        console.print_json(facts)
    else:
        state = "".join(map(str, solution.state))
        console.print_facts(
            facts | {"value": f"{solution.value:.12g}", "state": state, "values": None}
        )
