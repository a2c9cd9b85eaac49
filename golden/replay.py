"""Count the states of a circuit that were held at their limits, wherever it runs."""

from array import array

import numpy as np

from neurogate.golden.design import Model
from neurogate.golden.formats import Codes


class Replay:
    """Hardware has no counter, so the golden model, which is exact, repeats its samples.

    It does so when it is asked for the count, or once `backlog` codes are waiting.
    """

    def __init__(self, circuit: Model, backlog: int) -> None:
        self._runner, self._size, self._backlog = circuit.start(), circuit.input.size, backlog
        self._waiting, self._saturated = array("q"), 0

    def add(self, sample: Codes, flags: int) -> None:
        self._waiting.frombytes(sample.tobytes())
        self._waiting.append(flags)
        if len(self._waiting) > self._backlog:
            self.saturated()

    def saturated(self) -> int:
        rows = np.array(self._waiting).reshape(-1, self._size + 1)
        self._saturated += self._runner.compute(rows[:, :-1], rows[:, -1]).saturated
        self._waiting = array("q")
        return self._saturated
