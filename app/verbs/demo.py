"""`neurogate.demo`: the main job, on scikit-learn's handwritten digits."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurogate.common.errors import CheckFailed
from neurogate.common.files import PathLike
from neurogate.common.folders import atomic_folder, check_folder
from neurogate.verbs.design import Design
from neurogate.verbs.guard import guarded
from neurogate.verbs.hardware import Hardware, read_options

if TYPE_CHECKING:
    from neurogate.sim.verify import Verification

_HARDWARE: Hardware = {"board": "icebreaker", "engine": "folded"}


@dataclass(frozen=True)
class Demo:
    design: Design
    folder: Path
    verification: "Verification"
    build: Any


@guarded
def demo(output: PathLike = "neurogate-demo") -> Demo:
    """Train a 64-32-10 network, verify it, and leave it as Verilog and an iCEBreaker bitstream."""
    from sklearn.datasets import load_digits

    from neurogate.boards.attempts import Attempts
    from neurogate.boards.uart_core import UartCore
    from neurogate.rtl.export.bundle import Bundle
    from neurogate.sim.compiler import find_compiler
    from neurogate.verbs.build import build_folder, check_build_folder
    from neurogate.verbs.train import train

    folder = Path(output)
    check_folder(folder, ("digits.csv", "digits.ng"))
    x, y = map(np.asarray, load_digits(return_X_y=True))
    design = train((x, y), hidden=(32,), bits=8)
    board, constraints = read_options(**_HARDWARE)
    assert board
    attempts = Attempts(design.model, board, constraints, UartCore, mhz=None, rate=None)
    Bundle(attempts.core.plan).check_folder(folder / "verilog")
    check_build_folder(folder / "icebreaker", board)
    with atomic_folder(folder) as scratch:
        header = ",".join([*(f"pixel{index}" for index in range(x.shape[1])), "label"])
        np.savetxt(
            scratch / "digits.csv", np.column_stack([x, y]), "%d", ",", header=header, comments=""
        )
        design.save(scratch / "digits.ng")

    @cache
    def verify_and_export() -> "Verification":
        verification = design.verify(x if find_compiler() else x[:10], **_HARDWARE)
        if verification.mismatches:
            raise CheckFailed(f"the hardware is wrong: {verification.first_mismatches[0]}")
        design.verilog(folder / "verilog", **_HARDWARE)
        return verification

    built = build_folder(design, attempts, folder / "icebreaker", meanwhile=verify_and_export)
    return Demo(design, folder, verify_and_export(), built)
