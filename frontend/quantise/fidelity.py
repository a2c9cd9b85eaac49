"""How far a design's answers lie from those of its source."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.float_graph import Truth
from neurogate.frontend.quantise.quantiser import Quantised
from neurogate.frontend.quantise.steps import Shown, Steps, following
from neurogate.frontend.quantise.yardstick import Yardstick
from neurogate.golden.evaluator import Kernel
from neurogate.golden.formats import Reals
from neurogate.golden.layers import layer_tensors
from neurogate.golden.nodes import Sum

_TAIL = 20
_USUAL = 0.99
_STREAM = 256  # steps; a trial runs a long sequence as many of these side by side
_BLAMED_ROWS, _BLAME_WORK = 32, 2**33

KernelsFor = Callable[[Shown], Mapping[int, Kernel]]
"""Kernels for the float graph that look at a design's tensors for the same rows."""


def most_changed(tolerance: float) -> float:
    """The share of a classifier's winners that may differ."""
    return max(0.005, tolerance / 2) if tolerance else 0


@dataclass(frozen=True)
class Fidelity:
    """Errors are shares of each output's range."""

    error: float
    """The largest; but a step that fell the other way right beside its threshold is none."""
    likely_error: float
    """What many more rows may reach, judging by how the largest errors fall off."""
    rms_error: float
    largest_error: float
    """With those steps."""
    usual_error: float
    """What 99 rows in 100 stay within, with those steps."""
    flipped: float
    """The share of rows that such a step takes beyond the tolerance."""
    changed: float = 0.0
    """The share of a classifier's winners that differ."""
    overturned: float = 0.0
    """Those of them that led clearly, and that no such step explains."""
    likely_changed: float = 0.0
    """Also judged by the errors and the leads, which is steadier on few rows."""

    def holds(self, tolerance: float) -> bool:
        return self.error <= tolerance and self.overturned <= most_changed(tolerance)


class RowErrors(NamedTuple):
    scores: Reals
    wanted: Reals
    """The float graph's scores, had its steps fallen as the design's did."""
    misses: Reals
    """Of each output, against the truth."""
    errors: Reals
    """Of each row."""


class Judge:
    """Rates designs on the rows `x`: against the `truth`, or else against the float graph.

    With `quick`, a long sequence is cut into short ones that run side by side.
    """

    def __init__(
        self,
        yardstick: Yardstick,
        x: NDArray,
        truth: Truth | None = None,
        *,
        noise: float = 0.0,
        quick: bool = False,
    ) -> None:
        graph = yardstick.graph
        self.yardstick, self.graph, self._noise = yardstick, graph, noise
        self._last: tuple[Quantised, RowErrors] | None = None
        self._streams = max(1, len(x) // _STREAM) if quick and graph.has_state else 1
        self.x = x[: len(x) - len(x) % self._streams]
        self.steps, evaluator = Steps(graph, self.x), graph.evaluator()
        with np.errstate(all="ignore"):
            last = [evaluator.step(graph.first_tensor(block))[-1] for block in self._blocks()]
        self.scores = graph.scores(self._by_row(last))
        self.truth = truth or Truth(yardstick.outputs(self.scores))

    def _blocks(self) -> Iterator[NDArray]:
        if self._streams > 1:
            return iter(self.x.reshape(self._streams, -1, self.x.shape[1]).transpose(1, 0, 2))
        return (self.x[rows] for rows in self.graph.blocks(len(self.x)))

    def _by_row(self, blocks: list[NDArray]) -> NDArray:
        whole = np.stack(blocks, axis=1) if self._streams > 1 else np.concatenate(blocks)
        return whole.reshape(len(self.x), -1)

    @cached_property
    def unsure(self) -> NDArray[np.bool_]:
        """The rows in which the source's own noise may turn a step."""
        return self.steps.near(self.x, self._noise) if self._noise else np.zeros(len(self.x), bool)

    def _run(
        self, design: Quantised, kernels: KernelsFor | None, *, on_its_inputs: bool = False
    ) -> tuple[Reals, Reals]:
        """The design's scores, and those of the float graph with these kernels."""
        model, own, theirs, shown = design.model, [], [], {}
        runner, evaluator = model.start(), kernels and self.graph.evaluator(kernels(shown))
        for block in self._blocks():
            codes = runner.step(model.encode(block)[0])
            own.append(model.output.decode(codes[-1]))
            if evaluator:
                shown |= following(self.graph, design, codes)
                first = next(shown[0]) if on_its_inputs else self.graph.first_tensor(block)
                with np.errstate(all="ignore"):
                    theirs.append(self.graph.scores(evaluator.step(first)[-1]))
        return self._by_row(own), self._by_row(theirs) if evaluator else self.scores

    def row_errors(self, design: Quantised) -> RowErrors:
        """The last are kept: the search, the report and its layers all ask of the same design."""
        if self._last is None or self._last[0] is not design:
            self._last = design, self._row_errors(design)
        return self._last[1]

    def _row_errors(self, design: Quantised) -> RowErrors:
        yardstick, truth = self.yardstick, self.truth
        guide = partial(self.steps.guided, tolerance=yardstick.tolerance) if self.steps else None
        scores, wanted = self._run(design, guide)
        outputs = yardstick.outputs(scores)
        misses = yardstick.misses(outputs, truth.outputs, truth.precision)
        errors = misses.max(axis=1)
        if self.steps:
            excused = self.unsure | (wanted != self.scores).any(axis=1)
            steady = yardstick.misses(outputs, yardstick.outputs(wanted)).max(axis=1)
            errors = np.where(excused, np.minimum(errors, steady), errors)
        return RowErrors(scores, wanted, misses, errors)

    def __call__(self, design: Quantised) -> Fidelity:
        scores, wanted, misses, errors = self.row_errors(design)
        yardstick, largest = self.yardstick, misses.max(axis=1)
        likely, winners = errors, {}
        if self.graph.labels:
            slips, winners = self._winners(scores, wanted)
            if yardstick.softmax and self.graph.softmax:
                # Few rows lie between two classes, where the same slip would move most.
                likely = np.maximum(errors, slips / 4 / np.median(yardstick.spans))
        worst = np.sort(likely)[::-1][:_TAIL]
        return Fidelity(
            error=float(errors.max()),
            likely_error=float(worst[0] * min(3, worst[:3].mean() / max(worst[-1], 1e-300))),
            rms_error=float(np.sqrt(np.square(misses).mean())),
            largest_error=float(largest.max()),
            usual_error=float(np.quantile(largest, _USUAL, method="inverted_cdf")),
            flipped=float(
                ((largest > yardstick.tolerance) & (errors <= yardstick.tolerance)).mean()
            ),
            **winners,
        )

    def _changed(self, winners: NDArray) -> NDArray[np.bool_]:
        """Among scores that tie in the truth, any may win."""
        truth = self.truth
        if truth.winners is not None:
            return winners != truth.winners
        if truth.outputs.shape[1] > 1:
            return truth.outputs[np.arange(len(winners)), winners] < truth.outputs.max(axis=1)
        bar = self.yardstick.outputs(np.array([[self.graph.threshold]])).item()
        return winners != (truth.outputs[:, 0] > bar)

    def _winners(self, scores: Reals, wanted: Reals) -> tuple[Reals, dict[str, float]]:
        """By how much the lead of each row's winner slips, and the shares that change."""
        graph, yardstick = self.graph, self.yardstick
        changed = self._changed(winners := graph.winners(scores))
        scores, wanted = graph.rivals(scores), graph.rivals(wanted)
        top = np.argsort(wanted, axis=1)[:, -2:]
        leads = np.diff(np.take_along_axis(wanted, top, axis=1))[:, 0]
        slips = np.abs(np.diff(np.take_along_axis(scores - wanted, top, axis=1)))[:, 0]
        close = np.sort(leads[leads > 0])[: max(8, len(leads) // 50)]
        crowding = len(close) / len(leads) / close[-1] if len(close) else 0.0
        lost = wanted.max(axis=1) - wanted[np.arange(len(winners)), winners]
        # A probability moves by up to a quarter of what its score does.
        span = yardstick.spans.max() * (4 if yardstick.softmax and graph.softmax else 1)
        return slips, {
            "changed": float(changed.mean()),
            "overturned": float((changed & (lost > yardstick.tolerance * span / 8)).mean()),
            "likely_changed": float(max(changed.mean(), 0.75 * slips.mean() * crowding)),
        }

    def errors_by_layer(self, design: Quantised) -> list[dict[str, Any]]:
        """At the outputs, on the worst rows: what each layer adds, and the error so far."""
        graph, model, yardstick = self.graph, design.model, self.yardstick
        layers = {"inputs": [0]} | layer_tensors(graph.topology)
        count = int(np.clip(_BLAME_WORK // (graph.work * len(layers)), 1, _BLAMED_ROWS))
        rows = np.arange(min(len(self.x), _BLAMED_ROWS))
        rows = rows if graph.has_state else np.argsort(self.row_errors(design).errors)[-count:]
        judge, truth = Judge(yardstick, self.x[rows]), self.truth

        def up_to(last: int, shown: Shown) -> dict[int, Kernel]:
            own = {k: lambda *_, k=k: next(shown[k]) for k in graph.sums if k <= last}
            return self.steps.guided(shown, yardstick.tolerance) | own

        before, report = judge.truth.outputs, []
        for name, (tensor, *_) in layers.items():
            scores = judge._run(design, partial(up_to, tensor), on_its_inputs=True)[1]
            outputs, node = yardstick.outputs(scores), model.topology.node(tensor)
            so_far = yardstick.misses(outputs, truth.outputs[rows], truth.precision)
            report.append(
                {
                    "name": name,
                    "weight_format": str(node.weight_format) if isinstance(node, Sum) else None,
                    "output_format": str(model.formats[tensor]),
                    "own_error": float(yardstick.misses(outputs, before).max()),
                    "error": float(so_far.max()),
                }
            )
            before = outputs
        return report
