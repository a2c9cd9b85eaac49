"""`design.verify`: hold the hardware against the golden model."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Unpack

from neurogate.golden import storage
from neurogate.golden.errors import CheckFailed
from neurogate.golden.files import PathLike, atomic_file
from neurogate.golden.formats import Codes
from neurogate.verbs.hardware import Hardware, read_options

if TYPE_CHECKING:
    from neurogate.design import Design
    from neurogate.frontend.sources import Data
    from neurogate.sim.verify import Verification

# Cycles of probes per pass, such that each back end spends a few seconds on them.
_BUDGETS = {"sim": 200_000, "board": 200_000, "netlist": 10_000, "virtual": 2_000, "amaranth": 500}
_WAVEFORM_BUDGET = 500


def verify(
    design: "Design",
    data: "Data | None" = None,
    *,
    on: str = "sim",
    port: str | None = None,
    vcd: PathLike | None = None,
    seed: int = 0,
    **hardware: Unpack[Hardware],
) -> "Verification":
    """Compare every output code and cycle count: on `data`, then on extreme and random inputs,
    with and without stalls. Check the result's `mismatches`. `vcd` records a waveform.
    """
    from neurogate.sim.backends import check_place, open_chip
    from neurogate.sim.compiler import find_compiler
    from neurogate.sim.verify import verify_chip

    board, wishes = read_options(**hardware)
    codes = None if data is None else _sample_codes(design, data)
    interpreted = check_place(on) == "sim" and find_compiler() is None
    budget = _WAVEFORM_BUDGET if vcd else _BUDGETS.get("amaranth" if interpreted else on.lower(), 0)
    with atomic_file(vcd) if vcd else nullcontext() as scratch:
        with open_chip(design.model, on, board, wishes, port=port, vcd=scratch) as chip:
            try:
                return verify_chip(chip, codes, budget_cycles=budget, seed=seed)
            except CheckFailed as error:
                failure = error  # raised once the waveform, which shows why, is in place
    raise failure


def _sample_codes(design: "Design", data: "Data") -> Codes:
    if storage.kind_of(design.model) == "hopfield":
        from neurogate.verbs.recall import read_probes

        return design.model.encode(read_probes(design, data))[0]
    from neurogate.frontend.data import read_samples

    return design.model.encode(read_samples(data, design.model, design.report.get("target")).x)[0]
