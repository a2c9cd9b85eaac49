"""Plant faults in each engine's hardware, one at a time, and count those that `verify` catches.

A fault that `verify` misses is then run against 10 times as many samples of other seeds. If that
shows no difference either, it counts as not changing this design's behaviour.
"""

import tempfile
from pathlib import Path

import numpy as np

import neurogate
from benchmarks.common import parser, report
from neurogate.boards.chip import Chip
from neurogate.common.errors import CheckFailed
from neurogate.common.yowasp import run_yosys
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Constraints, Plan
from neurogate.plan.target import PORTABLE
from neurogate.rtl.ports import make_engine
from neurogate.sim import harness
from neurogate.sim.compiled import CompiledPort
from neurogate.sim.verify import verify_chip
from tests.hopfields import random_hopfield
from tests.learners import CASES, random_learner
from tests.networks import random_network

LONG_RUNS = 10
_PREPARE = "read_rtlil top.il\nhierarchy -top top\nproc -norom\nflatten\nopt -purge\nwreduce\nopt\n"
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


def plans() -> dict[str, Plan]:
    network = random_network((21, 9, 5, 4), activations=("relu", "tanh"), classifier=True)
    small = random_network((6, 5, 3), bits=6, activations=("relu",), classifier=True)
    circuit = Path(__file__).parents[1] / "examples" / "circuits" / "group_winners.toml"
    designs = {
        "folded": (network, Constraints("folded", lanes=4)),
        "learning": (random_learner(*CASES["deep"]), Constraints(lanes=2)),
        "unrolled": (small, Constraints("unrolled")),
        "circuit": (neurogate.import_model(circuit).model, Constraints()),
        "hopfield": (random_hopfield(12, sweeps=6), Constraints()),
    }
    return {
        name: make_plan(model, PORTABLE, constraints)
        for name, (model, constraints) in designs.items()
    }


def plant(plan: Plan, count: int) -> tuple[list[str], dict[str, str], str]:
    """The faults, and the sources and script of one simulator that holds them all."""
    sources = {"top.il": harness.engine_rtlil(make_engine(plan, preload=()))}
    with tempfile.TemporaryDirectory() as name:
        Path(name, "top.il").write_text(sources["top.il"])
        # Memories' own cells and the harness's cycle counter are no logic of the engine.
        logic = "top/* t:$mem* %d w:cycle %ci3 %d"
        run_yosys(f"{_PREPARE}mutate -list {2 * count} -seed 1 -o list {logic}", Path(name))
        listed = Path(name, "list").read_text().splitlines()
    faults = [line for line in listed if "-port CLK" not in line][:count]
    planted = [f"mutate -ctrl fault 16 {k}{line[6:]}" for k, line in enumerate(faults, 1)]
    widths = {"in_bits": plan.sample.beat_bits, "out_bits": plan.result.beat_bits}
    script = _PREPARE + "\n".join(planted) + "\nrename top faulty\nread_verilog wrapper.v\n"
    script += "hierarchy -top top\nproc\nflatten\nopt_clean -purge\nsplitnets -driver\nopt_clean"
    return faults, sources | {"wrapper.v": _WRAPPER.format(**widths)}, script


def fails(plan: Plan, sources: dict[str, str], script: str, fault: int, seed: int) -> bool:
    with Chip(plan, CompiledPort(plan, sources, script)) as chip:
        chip.port.write(_SELECT, np.array([fault], np.uint16))
        try:
            chip.load()
            return verify_chip(chip, seed=seed).mismatches > 0
        except CheckFailed:
            return True


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--faults", type=int, default=80, help="per design")
    count = arguments.parse_args().faults
    planted = caught = missed = 0
    for name, plan in plans().items():
        faults, sources, script = plant(plan, count)
        if fails(plan, sources, script, fault=0, seed=0):
            raise SystemExit(f"{name}: the hardware fails with no fault in it")
        for number, fault in enumerate(faults, 1):
            planted += 1
            if fails(plan, sources, script, number, seed=0):
                caught += 1
            elif any(
                fails(plan, sources, script, number, seed) for seed in range(1, LONG_RUNS + 1)
            ):
                missed += 1
                print(f"survivor in {name}: {fault}", flush=True)
        print(f"after {name}: {planted} planted, {caught} caught, {missed} missed", flush=True)
    report("faults planted", planted, "", "300")
    report("faults that change behaviour", caught + missed)
    report("caught by verify", 100 * caught / (caught + missed), "%", "95")


if __name__ == "__main__":
    main()
