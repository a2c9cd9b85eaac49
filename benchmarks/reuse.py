"""How long `neurogate build` takes when an earlier build has routed the same hardware."""

import tempfile
import time
from pathlib import Path

import neurogate
from benchmarks.common import empty_cache, parser, report, run_command
from tests.networks import random_network

CASES = {
    "icebreaker": ((784, 64, 10), 8),
    "hx8k-evn": ((64, 32, 10), 8),
    "tangnano9k": ((784, 32, 10), 16),
    "ulx3s-12f": ((784, 96, 10), 16),
    "ulx3s-85f": ((784, 256, 256, 10), 32),
}
"""By board, the sizes of a random 8-bit network and its lanes."""


def two_builds(board: str, folder: Path) -> None:
    sizes, lanes = CASES[board]
    for seed, (name, target) in enumerate((("first", ""), ("later", "under 15"))):
        neurogate.Design(random_network(sizes, seed=seed)).save(design := folder / f"{name}.ng")
        started = time.perf_counter()
        options = "--board", board, "--lanes", lanes, "-o", folder / name
        seconds, _ = run_command("build", design, *options)
        report(f"{board}: {name} build", seconds, "CPU s")
        report("  by the clock", time.perf_counter() - started, "s", target)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--boards", nargs="+", choices=CASES, default=list(CASES))
    for board in arguments.parse_args().boards:
        with empty_cache(), tempfile.TemporaryDirectory() as folder:
            two_builds(board, Path(folder))
