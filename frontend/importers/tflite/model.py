"""A TFLite model as a float graph, with its inputs, outputs and states."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurogate.common.errors import InputError
from neurogate.frontend.importers.assemble import assemble
from neurogate.frontend.importers.classifier import (
    Probabilities,
    Winner,
    has_one_winner,
    port_of,
    scores_of,
    with_classes,
)
from neurogate.frontend.importers.source import Source, States, pair_states, refusal
from neurogate.frontend.importers.tflite.file import Tensor, TfliteFile, load_tflite
from neurogate.frontend.importers.tflite.reference import Reference, hybrid_weights
from neurogate.frontend.importers.tflite.rounding import on_grid
from neurogate.frontend.importers.tflite.walk import Walk
from neurogate.frontend.importers.values import Draft, Unsupported, Value
from neurogate.golden.rounding import Rounding

# Its integer kernels round twice, the first time to a hundredth of a step or so.
_STEP_NOISE = 0.03
_log = logging.getLogger("neurogate")


def read_tflite(path: Path, states: States = None) -> Source:
    file = load_tflite(path)
    try:
        with np.errstate(all="ignore"):
            return _source(file, states)
    except InputError:
        raise
    except Unsupported as problem:
        raise InputError(f"{path}: an input or output {problem}") from None
    except Exception as error:  # tensors' grids are read as they are needed, and may be damaged
        raise InputError(f"{path} is malformed ({error}); export it again") from error


def _source(file: TfliteFile, states: States) -> Source:
    main = file.subgraphs[0]
    tensors = main.tensors
    names = (
        {tensors[k].name: k for k in ports} | {n: k for n, k in file.aliases.items() if k in ports}
        for ports in (main.inputs, main.outputs)
    )
    pairs = pair_states(states, *names)
    inputs = [k for k in main.inputs if k not in pairs]
    draft = Draft(sum(tensors[k].size for k in inputs))
    walk = Walk(file, draft)
    results = _walked(file, walk, _inputs(draft, tensors, inputs), pairs)

    picks_winner = any(isinstance(result, Winner) for result in results.values())
    results = dict(
        (int(result.tensor), result.of) if isinstance(result, Winner) else (k, result)
        for k, result in results.items()
    )
    if picks_winner and len(results) > 1:
        raise InputError(
            "a design picks a winner only among all of its outputs; export it with one"
        )
    named = {k: tensors[k].name for k in (*inputs, *results)} | {
        k: n for n, k in file.aliases.items()
    }
    outputs = tuple(port_of(result, named[k]) for k, result in results.items())
    classifies = picks_winner or has_one_winner(outputs)
    graph = assemble(
        draft,
        list(map(scores_of, results.values())),
        on_grid=walk.has_integer_weights,
        compared=classifies,
        inputs=tuple(port_of(np.empty(tensors[k].shape, bool), named[k]) for k in inputs),
        outputs=outputs,
    )
    if classifies:
        graph = with_classes(graph, np.arange(graph.output_size))

    logarithms = {
        k: int(result.tensor)
        for k, result in results.items()
        if isinstance(result, Probabilities) and result.logarithms
    }
    if logarithms:
        _log.info("the model ends in a log-softmax; the design gives the probabilities themselves")
    fetched = [logarithms.get(k, k) for k in results]
    reference = Reference(file, inputs, fetched, pairs, bool(walk.carried), logarithms.values())
    if hybrid := hybrid_weights(file):
        return Source(graph, replace(reference, dequantised=hybrid), "LiteRT", noisy_run=reference)
    written = (g.tensors[k] for g in file.subgraphs for o in g.operators for k in o.outputs)
    if any(tensor.type in ("INT8", "UINT8", "INT16") for tensor in written):
        return Source(graph, reference, "LiteRT", _STEP_NOISE)
    return Source(graph, reference, "LiteRT")


def _inputs(draft: Draft, tensors: list[Tensor], inputs: list[int]) -> dict[int, Value]:
    """A row holds them end to end. The host rounds those of an integer type."""
    row, start, values = draft.value(0, (draft.starts[1],)), 0, {}
    for k in inputs:
        tensor = tensors[k]
        value = row[start : start + tensor.size].reshape(tensor.shape)
        if tensor.dtype.kind in "iu" and not tensor.grid and tensor.dtype.itemsize <= 2:
            value = value.round(Rounding.HALF_EVEN, *tensor.limits)
        values[k], start = on_grid(value, tensor, Rounding.HALF_EVEN), start + tensor.size
    return values


def _walked(
    file: TfliteFile, walk: Walk, inputs: dict[int, Value], pairs: dict[int, int]
) -> dict[int, Any]:
    """The outputs that are no states, or else those that are."""
    main = file.subgraphs[0]
    states = {k: walk.state(main.tensors[k]) for k in pairs}
    given = [states[k].value if k in states else inputs[k] for k in main.inputs]
    results = dict(zip(main.outputs, walk.run(main, given), strict=True))
    if walk.problems:
        raise refusal(list(walk.problems))
    for k, state in states.items():
        result = results[pairs[k]]
        if not isinstance(result, Value) or result.size != state.value.size:
            raise InputError(f"'{main.tensors[pairs[k]].name}' does not have the size of its state")
        state.close(on_grid(result, main.tensors[k]))
    walk.close_variables()
    return {k: result for k, result in results.items() if k not in pairs.values()} or results
