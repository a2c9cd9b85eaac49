"""What neurogate's figures are measured with. `python -m benchmarks DATA_FOLDER` runs them all."""

import os

# Processor time would count the spinning of BLAS's idle threads, ours and the peers' alike.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
