"""A floating-point network with its calibration samples: builds it at any widths and rates that."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.cells import label_type
from neurogate.frontend.floats import FloatNetwork
from neurogate.frontend.jitter import jittered
from neurogate.frontend.precision.approximate import Profile, round_layer
from neurogate.frontend.precision.exact import keep_layer
from neurogate.frontend.precision.ranges import InputRanges
from neurogate.frontend.precision.stage import Stage
from neurogate.golden.formats import Coding, Reals
from neurogate.golden.network import Network

Widths = tuple[int, ...]
"""The bits of the inputs, then of each layer's weights and outputs."""

MAX_SAMPLES = 6000
FEWEST_TO_SPLIT = 30
_TAIL = 20
_SEARCHED, _SENSITIVE = 20_000, 48
_SEARCH_PRODUCTS = 2**31


@dataclass(frozen=True)
class Fidelity:
    error: float
    """The largest error of any output, as a share of that output's range."""
    likely_error: float
    """What many more samples may reach, judging by how the largest errors fall off."""
    changed: float = 0.0
    """The share of a classifier's winners that differ."""
    at_risk: float = 0.0
    """The share expected to differ, from the errors and the leads: steadier on few samples."""


def split_samples(network: FloatNetwork, x: NDArray, seed: int) -> tuple[Reals, Reals]:
    """(seen, held out). Of many samples, a random part and those at any neuron's extremes."""
    if len(x) < FEWEST_TO_SPLIT:
        return x.astype(np.float64), x.astype(np.float64)
    order = np.random.default_rng(seed).permutation(len(x))
    held, seen = np.split(order[:MAX_SAMPLES], [min(len(x), MAX_SAMPLES) // 3])
    if len(x) > MAX_SAMPLES:
        seen = np.concatenate([seen, _extreme_rows(network, x, order[MAX_SAMPLES:])])
    return x[seen].astype(np.float64), x[held].astype(np.float64)


def _extreme_rows(network: FloatNetwork, x: NDArray, rows: NDArray) -> NDArray:
    kept = rows[:0]
    for start in range(0, len(rows), 8192):
        block = np.concatenate([kept, rows[start : start + 8192]])
        values = x[block]
        found = [values.argmin(axis=0), values.argmax(axis=0)]
        for layer in network.layers:
            sums = layer.sums(values)
            found += [sums.argmin(axis=0), sums.argmax(axis=0)]
            values = layer.activate(sums)
        kept = block[np.unique(np.concatenate(found))]
    return kept


def _sensitive_samples(network: FloatNetwork, seen: Reals, whole: NDArray) -> Reals:
    """Points among the samples where the outputs are steepest, which few samples would miss."""
    rng = np.random.default_rng(0)
    weights = sum(layer.weights.size for layer in network.layers)
    x = jittered(seen, min(_SEARCHED, _SEARCH_PRODUCTS // (weights + 256 * seen.shape[1])), rng)
    x[:, whole] = np.rint(x[:, whole])
    outputs = network(x)
    nudged = network(x + rng.choice([-1e-3, 1e-3], x.shape) * np.ptp(seen, axis=0))
    slopes = np.abs(nudged - outputs) / np.maximum(np.ptp(outputs, axis=0), 1e-300)
    return x[np.argsort(slopes.max(axis=1))[-_SENSITIVE:]]


class Calibration:
    """With an `input` coding, the samples are put on that grid and the model's own are kept."""

    def __init__(
        self,
        network: FloatNetwork,
        seen: Reals,
        held: Reals,
        input: Coding | InputRanges,
        *,
        lossless: bool = False,
    ) -> None:
        if isinstance(input, Coding):
            seen, held = (input.decode(input.encode(x)[0]) for x in (seen, held))
        self._given = len(seen)
        if isinstance(input, InputRanges) and not input.pixels:
            seen = np.vstack([seen, _sensitive_samples(network, seen, input.whole)])
        self.network, self.seen, self.held = network, seen, held
        self.input, self.lossless = input, lossless
        self.profiles: list[Profile] = []
        for index, layer in enumerate(network.layers):
            following = next((after.weights for after in network.layers[index + 1 :]), None)
            seen, held = layer.sums(seen), layer.sums(held)
            compared = following is None and bool(network.labels)
            self.profiles.append(Profile.of(seen, held, following, compared))
            seen, held = layer.activate(seen), layer.activate(held)
        self._seen_outputs, self._held_outputs = (self._onward(v) for v in (seen, held))
        outputs = np.vstack([self._seen_outputs[: self._given], self._held_outputs])
        spans, sizes = np.ptp(outputs, axis=0), np.abs(outputs).max(axis=0)
        varies = spans > 1e-9 * sizes
        self._spans = np.where(varies, spans, spans[varies].max(initial=0) or sizes.max() or 1.0)
        # Trials differ in one width, so they share the layers before it.
        self._stage = lru_cache(maxsize=3 * len(network.layers) + 3)(self._make_stage)

    def _onward(self, values: Reals, layer: int | None = None) -> Reals:
        return self.network(values, len(self.network.layers) if layer is None else layer)

    def _make_stage(self, widths: Widths) -> Stage:
        if len(widths) == 1:
            input = self.input if isinstance(self.input, Coding) else self.input.coding(widths[0])
            return Stage.first(input, self.seen)
        index, (weight_bits, bits) = len(widths) // 2 - 1, widths[-2:]
        layer, profile = self.network.layers[index], self.profiles[index]
        source = self._stage(widths[:-2])
        keeps = self.lossless or layer.rounding or layer.binary or profile.following is None
        on_grid = keeps and isinstance(self.input, Coding)
        kept = keep_layer(layer, source, profile, weight_bits) if on_grid else None
        return kept or round_layer(layer, source, profile, weight_bits, bits)

    def build(self, widths: Widths) -> Network:
        stage, network = self._stage(widths), self.network
        steps = stage.coding.steps * network.output_scale
        output = Coding(stage.coding.format, steps, self._onward(stage.coding.offsets))
        threshold = (network.threshold - output.offsets[0]) / steps[0] if network.labels else 0
        return Network(
            stage.input,
            stage.layers,
            output,
            network.columns,
            network.output_names,
            network.labels,
            int(np.clip(np.floor(threshold), output.format.low, output.format.high)),
            network.softmax,
            label_type(network.labels, network.label_type),
            network.input_shape,
            network.header,
        )

    def on_seen(self, widths: Widths) -> Fidelity:
        stage = self._stage(widths)
        return self._rate(self._onward(stage.coding.decode(stage.codes)), self._seen_outputs)

    def on_held(self, widths: Widths) -> Fidelity:
        model = self.build(widths)
        codes = model.compute(model.encode(self.held)[0]).codes
        return self._rate(model.output.decode(codes[:, : model.output.size]), self._held_outputs)

    def _error(self, outputs: Reals, wanted: Reals) -> float:
        error = float((np.abs(outputs - wanted) / self._spans).max())
        return error if error > 1e-10 else 0.0  # the noise of floating point itself

    def _rate(self, outputs: Reals, wanted: Reals) -> Fidelity:
        error = self._error(outputs, wanted)
        worst = np.sort((np.abs(outputs - wanted) / self._spans).max(axis=1))[::-1][:_TAIL]
        likely = error * min(3, worst[:3].mean() / max(worst[-1], 1e-300)) if error else 0.0
        if not self.network.labels or error == 0:
            return Fidelity(error, likely)
        outputs, wanted = outputs[: self._given], wanted[: self._given]
        if wanted.shape[1] == 1:  # a lone score competes with the threshold
            bar = np.full_like(wanted, self.network.threshold)
            outputs, wanted = np.hstack([bar, outputs]), np.hstack([bar, wanted])
        changed = wanted[np.arange(len(wanted)), outputs.argmax(axis=1)] < wanted.max(axis=1)
        top = np.argsort(wanted, axis=1)[:, -2:]
        leads = np.diff(np.take_along_axis(wanted, top, axis=1))
        slip = np.abs(np.diff(np.take_along_axis(outputs - wanted, top, axis=1))).mean()
        close = np.sort(leads[leads > 0])[: max(8, len(leads) // 50)]
        crowding = len(close) / len(leads) / close[-1] if len(close) else 0.0
        return Fidelity(error, likely, float(changed.mean()), float(slip * crowding / 2))

    def errors_by_layer(self, widths: Widths) -> list[dict[str, Any]]:
        """At the outputs, on the held-out samples: what each layer adds, and the error so far."""
        stages = [self._stage(widths[:end]) for end in range(1, len(widths) + 1, 2)]
        codes, before, rows = stages[0].input.encode(self.held)[0], self._held_outputs, []
        for index, stage in enumerate(stages):
            row: dict[str, Any] = {"name": "inputs", "weight_format": None}
            if index:
                layer = stage.layers[-1]
                codes, _ = layer.activate(layer.sums(codes, stages[index - 1].coding.format))
                row = {"name": layer.name, "weight_format": str(layer.weight_format)}
            outputs = self._onward(stage.coding.decode(codes), index)
            row["output_format"] = str(stage.coding.format)
            row["own_error"] = self._error(outputs, before)
            row["error"] = self._error(outputs, self._held_outputs)
            rows.append(row)
            before = outputs
        return rows
