"""The sparse Hopfield engine beside dwave-samplers, on large graphs.

The builds take half an hour. A later run finds them in the cache of routed designs.
"""

import math
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

import neurogate
from benchmarks.common import build, parser, timed
from benchmarks.hopfield import LARGE, our_schedule, peer_cuts
from benchmarks.page import Table, figure, megahertz
from neurogate.boards.board import Board, find_board
from neurogate.boards.host import link_samples_per_second, load_seconds
from neurogate.frontend.hopfield.problem_files import read_problem
from neurogate.frontend.problems import Problem
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Constraints

READS, SWEEPS = 10, 10_000
BUILDS = {"G22": LARGE, "G55": LARGE, "G81": LARGE, "regular": "icebreaker"}
"""The graphs that get a bitstream of their own, and its board."""
CASES = {
    "G22": ("G22", "G81"),
    "G55": ("G55", "G81"),
    "G81": ("G81",),
    "G14": ("G22",),
    "power-law": ("G81",),
    "gaussian": (),
    "regular": ("G81", "regular"),
}
"""The bitstreams that each graph is timed on."""
BITSTREAMS = Table(
    "Hopfield: bitstreams of the sparse engine",
    "Each is a default build for one graph, and takes any other within its limits.",
    ["Built for", "Board", "Lanes", "Cells", "Block RAMs", "Clock", "Most neurons", "Most steps"],
)
CUTS = Table(
    "Hopfield: large graphs on the host",
    """
    Each solver makes 10 reads of 10,000 sweeps, in one run. The table gives the mean cut and the
    time. Ours is the golden model, whose reads are the engine's. The peer is the simulated annealer
    of dwave-samplers 1.8 on one core. It runs with its own schedule, and again with our
    temperatures and five cold sweeps at the end.

    The graphs with a G are from the Gset. `power-law` is a Barabási–Albert graph, `gaussian` a
    three-dimensional torus with Gaussian weights, and `regular` a random graph of degree 4.
    """,
    ["Graph", "Nodes", "Our cut", "Time", "Peer's cut", "Time", "With our schedule", "Time"],
)
TIMES = Table(
    "Hopfield: large graphs on the sparse engine",
    """
    These are the reads of the table above, each on the bitstream that was built for the graph
    named. The cycles are worked out from the golden model's run. The link's time is worked out from
    the framed bytes of loading and read-out, at 3 Mbaud on the `ulx3s-85f` and 12 Mbaud on the
    `icebreaker`. A ratio is the peer's time over ours, first with its schedule and then with ours.
    """,
    ["Graph", "Bitstream", "Cycles a sweep", "Engine", "Ratios", "With the link", "Ratios"],
    keys=2,
)


@dataclass(frozen=True)
class Bitstream:
    board: Board
    settings: tuple[int, ...]
    mhz: float

    def plan(self, solution: Any) -> Any:
        constraints = Constraints(settings=self.settings)
        return make_plan(solution.design.model, self.board.target, constraints)

    def seconds(self, solution: Any) -> float:
        """Of a solution that was planned for the large board; all passes are equally long."""
        own: Any = make_plan(solution.design.model, find_board(LARGE).target)
        cycles = solution.cycles * self.plan(solution).sweep_cycles / own.sweep_cycles
        return cycles / self.mhz / 1e6

    def link_seconds(self, solution: Any) -> float:
        """As if a start, its read and its result never overlapped."""
        plan, baud = self.plan(solution), self.board.baud
        return load_seconds(plan, baud) + 2 * READS / link_samples_per_second(plan, math.inf, baud)


def graph(data: Path, name: str) -> Problem:
    if name == "power-law":
        return Problem.maxcut(nx.barabasi_albert_graph(5000, 3, seed=0))
    if name == "regular":
        return Problem.maxcut(nx.random_regular_graph(4, 2000, seed=0))
    if name == "gaussian":
        made, rng = nx.grid_graph((16, 16, 16), periodic=True), np.random.default_rng(0)
        nx.set_edge_attributes(made, {edge: rng.normal() for edge in made.edges}, "weight")
        return Problem.maxcut(made)
    return read_problem(data / "maxcut" / f"{name}.txt")


def bitstream(data: Path, name: str) -> Bitstream:
    design = neurogate.solve(graph(data, name), reads=1, sweeps=20).design
    board = find_board(BUILDS[name])
    built, facts = build(design, board=board.name), design.info(board=board.name)
    BITSTREAMS.put(
        name,
        f"`{board.name}`",
        built.lanes,
        built.resources["lut"],
        built.resources["bram"],
        megahertz(built.clock_mhz),
        facts["max_neurons"],
        facts["max_steps"],
    )
    return Bitstream(board, make_plan(design.model, board.target).settings, built.clock_mhz)


def side_by_side(problem: Problem, name: str, bitstreams: dict[str, Bitstream]) -> None:
    ours, golden = timed(lambda: neurogate.solve(problem, reads=READS, sweeps=SWEEPS, board=LARGE))
    schedules = {"num_sweeps": SWEEPS}, our_schedule(ours.design)
    peers = [peer_cuts(problem, READS, seed=1, **schedule) for schedule in schedules]
    cells = []
    for cuts, seconds in [(ours.values, golden), *peers]:
        cells += [f"{cuts.mean():,.1f}", figure(seconds, "s")]
    CUTS.put(name, problem.size, *cells)
    for key, built in bitstreams.items():
        cells, engine = [], built.seconds(ours)
        for time in (engine, engine + built.link_seconds(ours)):
            cells += [figure(time, "s"), " and ".join(figure(peer / time) for _, peer in peers)]
        TIMES.put(name, key, built.plan(ours).sweep_cycles, *cells)


def main() -> None:
    given = parser(__doc__, CASES).parse_args()
    built = cache(partial(bitstream, given.data))
    for name in given.only:
        side_by_side(graph(given.data, name), name, {key: built(key) for key in CASES[name]})


if __name__ == "__main__":
    main()
