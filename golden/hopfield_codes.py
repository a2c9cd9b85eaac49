"""The columns of a Hopfield network's samples and results.

A sample is a read's number, how many reads follow it on the chip, and the state that they start
from. A result is the energy, sweeps and `Ending` of the best of those reads, and its state. In
both, a state has a code per neuron in update order: 1 for +1 and 0 for −1.
"""

from enum import IntEnum

READ_BITS = 16
MAX_READS = 1 << READ_BITS
READ, REPEATS = range(2)
"""The columns of a sample before its state."""
ENERGY, SWEEPS, ENDING = range(3)
"""The columns of a result before its state."""
SAMPLE_STATE, RESULT_STATE = slice(2, None), slice(3, None)


class Ending(IntEnum):
    CONVERGED = 0
    CYCLE = 1
    """Synchronous updates came back to the state of two sweeps before."""
    LIMIT = 2
