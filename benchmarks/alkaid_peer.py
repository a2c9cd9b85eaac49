"""Write alkaid's Verilog for integer layers. It runs under alkaid's own Python.

Usage: `python alkaid_peer.py JOB.json FOLDER`. `benchmarks/unrolled.py` writes the job.
"""

import json
import sys
from pathlib import Path

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace import FVArray, trace

_ROUNDING = {"floor": "TRN", "half-up": "RND", "half-even": "RND_CONV"}


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    ones = np.ones(len(job["samples"][0]))
    x = inputs = FVArray.from_lhs(ones * job["low"], ones * job["high"], ones)
    for layer in job["layers"]:
        x = x @ np.array(layer["weights"], np.float32).T + np.array(layer["biases"])
        if any(layer["shifts"]):
            x = x * 2.0 ** -np.array(layer["shifts"])
            whole_bits = x.kif[1] + 1
            x = x.quantize(1, whole_bits, 0, "WRAP", _ROUNDING[layer["rounding"]])
        if layer["low"] == 0:
            x = x.relu()
        if x.lhs[1].max() > layer["high"]:
            x = np.minimum(x, layer["high"])
        if x.lhs[0].min() < layer["low"]:
            x = np.maximum(x, layer["low"])
    logic = trace(inputs, x, keep_dead_inputs=True)
    if not np.array_equal(logic.predict(np.array(job["samples"], float)), job["outputs"]):
        sys.exit("alkaid's outputs differ from the golden model's")
    RTLModel(logic, sys.argv[2], "top", n_stages=job["stages"], ternary_fuse=False).write()


if __name__ == "__main__":
    main()
