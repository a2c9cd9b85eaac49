"""An ONNX model's outputs: which of them a design gives, and how its runtime is asked for them."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.importers.classifier import Probabilities, Winner, scores_of
from neurogate.frontend.importers.onnx import quantised as onnx_quantised
from neurogate.frontend.importers.onnx.classifier import shape_of, with_two_classes
from neurogate.frontend.importers.onnx.inputs import has_integer_weights
from neurogate.frontend.importers.onnx.walk import Walk
from neurogate.frontend.importers.recurrent import State
from neurogate.frontend.importers.values import Operand, Value, constant


@dataclass(frozen=True, eq=False)
class Fetch:
    """A tensor to ask for, and how its values become those that `run` gives."""

    name: str
    shape: tuple[int, ...]
    """For one sample."""
    grid: tuple[Any, Any] = (1.0, 0.0)
    constant: bool = False
    logarithms: bool = False
    second_of_two: bool = False

    def rows(self, tensor: NDArray, count: int) -> NDArray:
        size = math.prod(self.shape)
        if self.constant and tensor.size == size:
            return np.tile(tensor.astype(np.float64).ravel(), (count, 1))
        if tensor.size != count * size:
            raise InputError(
                f"for {count} samples the model's '{self.name}' has the shape {tensor.shape}: it "
                "mixes the samples of a batch, and a design takes each alone"
            )
        values = (tensor.astype(np.float64) - self.grid[1]) * self.grid[0]
        if count > 1 and tensor.ndim == len(self.shape):  # the batch is the axis that has grown
            values = np.stack(
                np.split(values, count, np.not_equal(tensor.shape, self.shape).argmax())
            )
        values = (np.exp(values) if self.logarithms else values).reshape(count, -1)
        return values[:, 1:] if self.second_of_two else values


Result = tuple[Operand | Probabilities, Fetch]


@dataclass(frozen=True, eq=False)
class Outputs:
    results: list[Result]
    label: str | None = None
    """The tensor that names the winner."""
    classes: tuple[Any, ...] = ()


def outputs_of(walk: Walk, model: onnx.ModelProto, states: Mapping[str, State]) -> Outputs:
    """Closes the states. Their outputs are no results, unless the model has no others."""
    names = [output.name for output in model.graph.output]
    taken = Value | np.ndarray | Probabilities | Winner
    if absent := [name for name in names if not isinstance(walk.values.get(name), taken)]:
        raise InputError(f"nothing in the model gives its output '{absent[0]}'; export it again")
    unzipped = {n.output[0]: n.input[0] for n in model.graph.node if n.op_type == "ZipMap"}
    results, winners = [], {}
    for name in names:
        result, grid = walk.values[name], (1.0, 0.0)
        if isinstance(result, Value) and name in walk.made_by and has_integer_weights(model):
            op = walk.made_by[name]
            place = onnx_quantised.OUTPUT_GRIDS[op.kind]
            grid = onnx_quantised.linear_grid(op, place, result.shape)
            result = (result - grid[1]) * grid[0]
        if name in states:
            _close(states[name], result, name)
        if isinstance(result, Winner):
            winners[name] = result
        elif name not in states or states.keys() >= set(names):
            results.append((result, _fetch(result, unzipped.get(name, name), grid)))
    return _with_winner(results, winners) if winners else _without_winner(results)


def _close(state: State, result: Any, name: str) -> None:
    if not isinstance(result, Value | np.ndarray) or result.size != state.value.size:
        raise InputError(f"the output '{name}' does not have the size of its state")
    state.close(result if isinstance(result, Value) else constant(state.value, result))


def _fetch(result: Operand | Probabilities, name: str, grid: Any = (1.0, 0.0)) -> Fetch:
    if isinstance(result, np.ndarray) and (result.dtype.kind in "OSU" or not result.size):
        raise InputError(f"the output '{name}' holds no numbers")
    if not isinstance(result, Probabilities):
        return Fetch(name, result.shape, grid, constant=not isinstance(result, Value))
    if result.logarithms:
        logging.getLogger("neurogate").info(
            "the model ends in LogSoftmax; the design gives the probabilities themselves"
        )
    return Fetch(
        str(result.tensor or name),
        shape_of(result),
        result.grid,
        logarithms=result.logarithms,
        second_of_two=result.scores.size == 1,
    )


def _without_winner(results: list[Result]) -> Outputs:
    """Probabilities and the scores that they come from are one result."""
    for result, fetch in results:
        if isinstance(result, Probabilities) and all(_same_scores(r, result) for r, _ in results):
            return Outputs([(result, fetch)], classes=result.labels)
    return Outputs(results)


def _with_winner(results: list[Result], winners: Mapping[str, Winner]) -> Outputs:
    """So are those and their winner. A model's only other output may also be any function of the
    scores that has the same winner, which the check against its runtime will show."""
    (label, winner), *more = winners.items()
    own: Result = winner.of, _fetch(winner.of, str(winner.tensor))
    others = [fetch.name for result, fetch in results if not _same_scores(result, winner.of)]
    if len(results) == len(others) == 1 and _class_count(results[0][0]) == _class_count(winner.of):
        own, others = results[0], []
    if others or more:
        raise InputError(
            f"the model has the output '{(others or more[0])[0]}' beside its winner, and a design "
            "picks a winner only among all of its outputs; export it without one of the two"
        )
    likeliest = next((pair for pair in results if isinstance(pair[0], Probabilities)), own)
    return Outputs([likeliest], label, winner.labels or getattr(likeliest[0], "labels", ()))


def _class_count(result: Operand | Probabilities) -> int:
    return max(2, scores_of(result).size) if not isinstance(result, np.ndarray) else 0


def _same_scores(one: Operand | Probabilities, other: Operand | Probabilities) -> bool:
    one, other = with_two_classes(one), with_two_classes(other)
    a, b = scores_of(one), scores_of(other)
    if not (isinstance(a, Value) and isinstance(b, Value)):
        return False
    if (
        a.size == b.size == 1
        and isinstance(one, Probabilities)
        and isinstance(other, Probabilities)
    ):
        return _origin(a) == _origin(b)
    parts = ("atoms", "scale", "offset")
    return all(np.array_equal(getattr(a, part).ravel(), getattr(b, part).ravel()) for part in parts)


def _origin(score: Value) -> object:
    """Each reading of two classes makes a copy of their node, which shares its terms."""
    tensor = score.draft.owners(score.atoms).item()
    terms = getattr(score.draft.nodes[tensor - 1], "terms", None) if tensor else None
    return terms, score.atoms.item() - score.draft.starts[tensor]
