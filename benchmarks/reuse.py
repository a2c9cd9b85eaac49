"""How long `neurogate build` takes when an earlier build has routed the same hardware."""

import tempfile
import time
from pathlib import Path

import neurogate
from benchmarks.common import empty_cache, parser, run_command
from benchmarks.page import Table, figure
from tests.networks import random_network

CASES = {
    "icebreaker": ((784, 64, 10), 8),
    "hx8k-evn": ((64, 32, 10), 8),
    "tangnano9k": ((784, 32, 10), 16),
    "ulx3s-12f": ((784, 96, 10), 16),
    "ulx3s-85f": ((784, 256, 256, 10), 32),
}
"""By board, the sizes of a random 8-bit network and its lanes."""
BUILDS = Table(
    "Waits: new weights for a routed design",
    """
    A random 8-bit network is built with an empty cache, and then another of the same shape. The
    times are those of the whole command, by the clock.
    """,
    ["Board", "Network", "Lanes", "First build", "Later build"],
)


def two_builds(board: str, folder: Path) -> None:
    sizes, lanes = CASES[board]
    waits = []
    for seed in range(2):
        neurogate.Design(random_network(sizes, seed=seed)).save(design := folder / f"{seed}.ng")
        started = time.perf_counter()
        run_command("build", design, "--board", board, "--lanes", lanes, "-o", folder / str(seed))
        waits.append(figure(time.perf_counter() - started, "s"))
    BUILDS.put(f"`{board}`", "-".join(map(str, sizes)), lanes, *waits)


if __name__ == "__main__":
    for board in parser(__doc__, CASES).parse_args().only:
        with empty_cache(), tempfile.TemporaryDirectory() as folder:
            two_builds(board, Path(folder))
