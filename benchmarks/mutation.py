"""Plant faults in each engine's hardware, one at a time, and count those that `verify` catches.

Each fault that it misses goes to ABC, which proves that the fault changes nothing or finds inputs
that show it. That needs Debian's berkeley-abc.
"""

import itertools
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np

import neurogate
from benchmarks.common import parser
from benchmarks.equivalence import FAULT_BITS, Miter, Verdict
from benchmarks.page import Table
from neurogate.boards.chip import Chip
from neurogate.common.errors import CheckFailed
from neurogate.common.yowasp import run_yosys
from neurogate.golden.graph import Graph
from neurogate.golden.learning_rules import Rule
from neurogate.plan.choose import make_plan
from neurogate.plan.folded.datapath import Home, Products
from neurogate.plan.plan import Constraints, Plan
from neurogate.plan.target import PORTABLE
from neurogate.rtl.ports import make_engine
from neurogate.sim import harness, verify
from neurogate.sim.compiled import CompiledPort
from tests.datapaths import stored_plan
from tests.graphs import random_graph
from tests.hopfields import random_hopfield
from tests.learners import random_learner
from tests.networks import random_network

SCORES = Table(
    "Checks: planted faults",
    """
    yosys's `mutate` plants faults in a small design of each kind, one at a time, and `verify` gets
    no data. Each fault that it misses goes to ABC, which compares the faulty engine with the sound
    one under any legal traffic. It tries a proof of equivalence, and 3,200 runs at once that it
    steers towards the registers' rarest values. So it proves the fault *harmless*, finds inputs
    that show it to be *harmful*, or runs out of time and leaves it *open*. The *score* is the share
    that `verify` catches of the faults that are known to change anything. *At worst* also counts
    every open fault against it. As a control, ABC gets four caught faults of each design. It must
    prove none of them harmless, and the last column says how many it shows to be harmful. `verify`
    was tuned on other faults than these.
    """,
    ["Design", "Planted", "Caught", "Harmless", "Harmful", "Open", "Score", "At worst", "Controls"],
)
_SPARSE = (4, 1, 4, 1, 3, 5, 8, 0)
"""Window, slots, windows, steps / 64, bits of a weight, a threshold and a field, SPRAM."""
_PREPARE = "read_rtlil top.il\nhierarchy -top top\nproc -norom\nflatten\nopt -purge\nwreduce\nopt\n"
_WRAP = "read_verilog wrapper.v\nhierarchy -top top\nproc\nflatten\nopt_clean -purge\n"
_WRAP += "splitnets -driver\nopt_clean"
_CONTROLS = 4
_SELECT = 1 << 31
# A write to the address `_SELECT` picks the fault and resets the engine.
_WRAPPER = """
module top(input clk, rst, ivalid, oready, bvalid, bwrite, input [1:0] iflags,
           input [{in_bits}-1:0] idata, input [31:0] baddress, input [15:0] bwdata,
           output iready, ovalid, bready, output [{out_bits}-1:0] odata, output [15:0] brdata);
  reg [15:0] fault = 0;
  reg chosen = 0;
  wire choosing = bvalid & baddress[31];
  wire ready;
  always @(posedge clk) begin
    chosen <= choosing & ~chosen;
    if (choosing) fault <= bwdata;
  end
  assign bready = choosing ? chosen : ready;
  faulty engine(.clk(clk), .rst(rst | chosen), .ivalid(ivalid), .oready(oready), .iflags(iflags),
    .bvalid(bvalid & ~choosing), .bwrite(bwrite), .idata(idata), .baddress(baddress),
    .bwdata(bwdata), .iready(iready), .ovalid(ovalid), .bready(ready), .odata(odata),
    .brdata(brdata), .fault(fault));
endmodule
"""


def _lively_graph(*kinds: str) -> Graph:
    """Many random graphs give nearly constant results, which no fault inside them can change."""
    for seed in itertools.count():
        graph = random_graph(seed, kinds, bits=6)
        codes, flags = graph.probes(np.random.default_rng(0), 200)
        if len(np.unique(graph.compute(codes, flags).codes, axis=0)) >= 100:
            break
    return graph


def plans() -> dict[str, Plan]:
    network = random_network((21, 9, 5, 4), activations=("relu", "tanh"), classifier=True)
    small = random_network((6, 5, 3), bits=6, activations=("relu",), classifier=True)
    circuit = Path(__file__).parents[1] / "examples" / "circuits" / "group_winners.toml"
    # As gates, a learner's tables would take most of ABC's time.
    learner = random_learner(Rule.BACKPROP, (5, 4, 3, 2), ("relu", "relu", "linear"))
    designs = {
        "folded": (network, Constraints("folded", lanes=4)),
        "learning": (learner, Constraints(lanes=2)),
        "unrolled": (small, Constraints("unrolled")),
        "circuit": (neurogate.import_model(circuit).model, Constraints()),
        "hopfield": (random_hopfield(12, sweeps=6), Constraints()),
        "sparse": (random_hopfield(14, density=0.25, sweeps=4), Constraints(settings=_SPARSE)),
    }
    convolutional = _lively_graph("convolution", "residual", "pool", "dense")
    # As gates, a SPRAM is too much for ABC.
    shared = {"width": 2, "home": Home.BLOCK_RAM, "bulk_values": False}
    recurrent = _lively_graph("loop", "state")
    return {
        name: make_plan(model, PORTABLE, constraints)
        for name, (model, constraints) in designs.items()
    } | {
        "convolution": stored_plan(
            convolutional, 0, outputs=2, products=Products.WINOGRAD, **shared
        ),
        "recurrent": stored_plan(recurrent, 1, outputs=1, products=Products.PLAIN, **shared),
    }


class Mutants:
    """An engine with a list of faults, of which a port picks one."""

    def __init__(self, plan: Plan, count: int, seed: int) -> None:
        self._plan = plan
        self._sources = {"top.il": harness.engine_rtlil(make_engine(plan, preload=()))}
        with tempfile.TemporaryDirectory() as name:
            Path(name, "top.il").write_text(self._sources["top.il"])
            # Memories' own cells and the harness's cycle counter are no logic of the engine.
            logic = "top/* t:$mem* %d w:cycle %ci3 %d"
            run_yosys(
                f"{_PREPARE}mutate -list {2 * count} -seed {seed} -o list {logic}", Path(name)
            )
            listed = Path(name, "list").read_text().splitlines()
        self.faults = [line for line in listed if "-port CLK" not in line][:count]
        planted = (
            f"mutate -ctrl fault {FAULT_BITS} {k}{line[6:]}\n"
            for k, line in enumerate(self.faults, 1)
        )
        self._script = f"{_PREPARE}{''.join(planted)}rename top faulty\n"

    def caught(self, fault: int) -> bool:
        """It ends at the first mismatch, since a faulty engine can be very slow."""
        plan = self._plan
        wrapper = _WRAPPER.format(in_bits=plan.sample.beat_bits, out_bits=plan.result.beat_bits)
        port = CompiledPort(plan, self._sources | {"wrapper.v": wrapper}, self._script + _WRAP)
        with Chip(plan, port) as chip:
            port.write(_SELECT, np.array([fault], np.uint16))
            try:
                chip.load()
                with mock.patch.object(verify, "Mismatch", side_effect=CheckFailed):
                    return verify.verify_chip(chip).mismatches > 0
            except CheckFailed:
                return True

    def miter(self) -> Miter:
        return Miter(self._plan, self._sources, self._script)


def trial(name: str, plan: Plan, count: int, seed: int, seconds: int) -> Counter[Verdict | str]:
    mutants = Mutants(plan, count, seed)
    if mutants.caught(0):
        raise SystemExit(f"{name}: the hardware fails with no fault in it")
    caught = [mutants.caught(k) for k in range(1, len(mutants.faults) + 1)]
    tally, miter = Counter[Verdict | str](planted=len(caught), caught=sum(caught)), mutants.miter()
    if miter.judge(0, seconds) == Verdict.HARMFUL:
        raise SystemExit(f"{name}: ABC tells the sound engine from itself")
    for number, (fault, found) in enumerate(zip(mutants.faults, caught, strict=True), 1):
        if not found:
            tally[verdict := miter.judge(number, seconds)] += 1
            print(f"  {name} {number}, {verdict.value}: {fault}", flush=True)
    # A judge that calls a caught fault harmless would flatter the score.
    for number in np.flatnonzero(caught)[:_CONTROLS] + 1:
        if (verdict := miter.judge(int(number), seconds)) == Verdict.HARMLESS:
            raise SystemExit(f"{name}: ABC calls fault {number} harmless, which verify caught")
        tally.update(controls=1, shown=int(verdict == Verdict.HARMFUL))
    return tally


def put_score(name: str, tally: Counter[Verdict | str]) -> None:
    planted, caught = tally["planted"], tally["caught"]
    harmless, harmful, open = (tally[v] for v in (Verdict.HARMLESS, Verdict.HARMFUL, Verdict.OPEN))
    scores = (f"{caught / (caught + missed):.1%}" for missed in (harmful, harmful + open))
    controls = f"{tally['shown']} of {tally['controls']}"
    SCORES.put(name, planted, caught, harmless, harmful, open, *scores, controls)


def main() -> None:
    designs = plans()
    arguments = parser(__doc__, designs)
    arguments.add_argument("--faults", type=int, default=64, help="per design")
    arguments.add_argument("--seed", type=int, default=2, help="of the faults")
    arguments.add_argument("--seconds", type=int, default=10, help="for each of ABC's methods")
    options, total = arguments.parse_args(), Counter[Verdict | str]()
    for name in options.only:
        tally = trial(name, designs[name], options.faults, options.seed, options.seconds)
        put_score(name, tally)
        total += tally
    if len(options.only) == len(designs):
        put_score("**all**", total)


if __name__ == "__main__":
    main()
