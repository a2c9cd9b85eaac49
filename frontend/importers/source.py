"""A model as import has read it, with the means to ask the model itself."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.float_graph import FloatGraph, Truth

States = str | Mapping[str, str] | Iterable[str | tuple[str, str]] | None
"""`INPUT:OUTPUT` for each output that is an input on the next step, or such pairs."""
SINGLE_PRECISION = 8 * float(np.finfo(np.float32).eps)
"""The noise of a runtime that computes in it, as a share of its largest output."""
_LISTED = 40


@dataclass(frozen=True, eq=False)
class Source:
    graph: FloatGraph
    run: Callable[[NDArray], Truth] | None = None
    """By the model's own runtime, from its initial state. Plain weights have none."""
    runtime: str = ""
    step_noise: float = 1e-4
    """How near to a step a value must be, in steps, for that runtime to round it either way."""
    noisy_run: Callable[[NDArray], Truth] | None = None
    """The runtime as users have it, where `run` leaves out rounding that no design can follow."""

    def on_counts(self, unit: float, zero: float) -> Self:
        """With a runtime whose inputs count in that unit, from that zero."""

        def counting(run: Callable[[NDArray], Truth] | None) -> Callable[[NDArray], Truth] | None:
            return run and (lambda x: run(x * unit + zero))

        return replace(self, run=counting(self.run), noisy_run=counting(self.noisy_run))


def pair_states(
    states: States, inputs: Mapping[str, int], outputs: Mapping[str, int]
) -> dict[int, int]:
    """The output of each input that is a state, as their numbers under these names."""
    given = [states] if isinstance(states, str) else states or ()
    pairs: dict[int, int] = {}
    for state in given.items() if isinstance(given, Mapping) else given:
        # Names may hold colons themselves, as TensorFlow's do.
        cuts = [k for k, letter in enumerate(state) if letter == ":"]
        splits = [(state[:k], state[k + 1 :]) for k in cuts] if isinstance(state, str) else [state]
        found = [(inputs[a], outputs[b]) for a, b in splits if a in inputs and b in outputs]  # pyright: ignore[reportArgumentType]
        if len(found) != 1 or found[0][0] in pairs:
            raise InputError(
                f"--state takes INPUT:OUTPUT, once for each state, not '{state}'. The model's "
                f"inputs are {', '.join(inputs)}, and its outputs {', '.join(outputs)}"
            )
        pairs |= found
    if len(pairs) == len(set(inputs.values())):
        raise InputError("the model needs an input that is no state")
    return pairs


def refusal(problems: Sequence[str]) -> InputError:
    """All nodes that cannot be taken, at once."""
    advice = "Replace {} in the model, or export only the part that goes into hardware"
    if len(problems) == 1:
        return InputError(f"{problems[0]}. {advice.format('it')}")
    rest = [f"and {len(problems) - _LISTED} more"] * (len(problems) > _LISTED)
    listed = "".join(f"\n  {problem}" for problem in (*problems[:_LISTED], *rest))
    return InputError(f"{len(problems)} nodes cannot be taken. {advice.format('them')}:{listed}")


def split_rows(x: NDArray, sizes: Sequence[int]) -> list[NDArray]:
    """The part of each row that belongs to each of a model's inputs."""
    return np.split(x, np.cumsum(sizes)[:-1], axis=1)
