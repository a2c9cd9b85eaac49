"""A network of any topology, described in Python."""

from collections.abc import Mapping, Sequence
from typing import Any

from neurogate.verbs.design import Design


def circuit(
    *,
    input: Mapping[str, Any],
    layers: Sequence[Mapping[str, Any]],
    step: float | None = None,
    output: Sequence[str] | None = None,
    seed: int | None = None,
    bits: int | None = None,
) -> Design:
    """The arguments are the keys of a TOML description, with a dict for each `[[layer]]`."""
    from neurogate.frontend.circuits.description import describe_circuit

    top = {"step": step, "output": output, "seed": seed, "bits": bits}
    return Design(*describe_circuit({"input": input, "layer": layers, **top}))
