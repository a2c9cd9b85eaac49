"""The search for the narrowest formats that keep a network within its tolerance."""

import bisect
from functools import cached_property

from neurogate.frontend.quantise.calibration import Judges
from neurogate.frontend.quantise.fidelity import Fidelity, most_changed
from neurogate.frontend.quantise.quantiser import INPUT, Quantised, Width, Widths
from neurogate.golden.formats import MAX_BITS

MIN_BITS = 2
_EXTRA_OUTPUT_BITS = 4
_PACKED_BITS = 8  # some DSPs do two such products at once, which is worth the last of the margin
# The search uses a share of the tolerance: the first whose result passes on all rows.
_SHARES = (0.9, 0.6, 0.3)
_TRIMMING = 0.8  # single bits save less, and among so many trials some pass by luck
_TRIMMING_WORK, _NODE_WORK = 2**36, 2**22  # in products
_MOST_UNUSUAL_MISSES = 0.001
_MOST_FLIPPED = 0.0005


class Search:
    def __init__(self, judges: Judges) -> None:
        self.judges, self.calibration = judges, judges.calibration
        self.quantise, self.graph = self.calibration.quantiser, self.calibration.graph
        self.limit = judges.yardstick.tolerance

    def uniform(self, bits: int, weight_bits: int | None = None) -> dict[Width, int]:
        """Results get a few bits more, which cost no multiplier."""
        tensors = range(len(self.graph.nodes) + 1)
        widths = {("values", tensor): bits for tensor in tensors}
        for tensor in self.quantise.results - self.quantise.pinned - {0}:
            widths["values", tensor] += _EXTRA_OUTPUT_BITS
        return widths | {("weights", tensor): weight_bits or bits for tensor in tensors}

    def at(self, bits: int) -> Quantised:
        """Weights that lie on the model's own grid are left on it."""
        return self.quantise(self._where_free(self.uniform(bits)))

    def _where_free(self, widths: Widths) -> dict[Width, int]:
        widest = self.uniform(MAX_BITS)
        free = self._widest.free if self.graph.on_grid else widest
        return widest | {width: widths[width] for width in free}

    @cached_property
    def _widest(self) -> Quantised:
        return self.quantise(self.uniform(MAX_BITS))

    @cached_property
    def _best(self) -> Fidelity:
        """Where the widest formats miss an aim too, coming near to them will do."""
        return self.judges.seen(self._widest)

    def narrowest(self) -> Quantised:
        limit = self.limit
        if limit == 0 or not self._widest.free or not self.calibration.goal.measured:
            return self._widest
        # Neighbouring steps of a sequence err alike, so they show less than as many rows would.
        for share in _SHARES[self.graph.has_state :]:
            common = self._narrowest_common(share)
            trimmed = self._trimmed(common, share)
            for widths, most in ((trimmed, limit * _TRIMMING), (common, limit / _SHARES[0])):
                rated = self.judges.all(design := self.quantise(widths))
                changed = 0 if self.judges.all.steps else rated.changed
                if (
                    rated.holds(limit)
                    and rated.likely_error <= most
                    and changed <= max(most_changed(limit), 2 * self._best.changed)
                ):
                    return design
        return self._widest

    def unusual_misses(self, design: Quantised) -> float:
        """The share of the unusual rows that miss the tolerance."""
        judge = self.judges.unusual
        return float((judge.row_errors(design).errors > self.limit).mean()) if judge else 0.0

    def _passes(self, widths: Widths, share: float, free_up_to: float = 0.0) -> bool:
        """A design whose error is no more than `free_up_to` may use all of the margin."""
        rated, best = self.judges.seen(design := self.quantise(widths)), self._best
        share = _SHARES[0] if rated.likely_error <= free_up_to else share
        return (
            rated.likely_error <= self.limit * share
            and rated.likely_changed
            <= max(most_changed(self.limit) * share, 2 * best.likely_changed)
            and rated.flipped <= max(_MOST_FLIPPED, best.flipped)
            and self.unusual_misses(design) <= _MOST_UNUSUAL_MISSES
        )

    @cached_property
    def _last_coarse_step(self) -> int:
        """The last node of which one step the other way can take an output past the tolerance."""
        judge, yardstick = self.judges.seen, self.judges.yardstick
        rounding = {tensor: node for tensor, node in self.graph.sums.items() if node.rounding}
        if rounding and not any(node.is_threshold or node.is_sign for node in rounding.values()):
            turned = yardstick.outputs(self.graph(judge.x, judge.steps.nudged(0.5)))
            if yardstick.misses(turned, judge.truth.outputs).max() <= self.limit * _TRIMMING:
                return -1
        return max(rounding, default=-1)

    def _floor(self, width: Width) -> int:
        """Few rows cannot show how rarely a step flips, so all that comes before one stays wide."""
        kind, tensor = width
        if tensor < self._last_coarse_step + (kind == "weights"):
            return MAX_BITS
        ranges = self.calibration.ranges
        return ranges.fewest_bits if width == INPUT and ranges else MIN_BITS

    def _narrowest_common(self, share: float) -> Widths:
        """One width for all, which sizes the multipliers; then one for the weights' memory."""

        def uniform(bits: int, weight_bits: int | None = None) -> Widths:
            widths = self._where_free(self.uniform(bits, weight_bits))
            return {width: max(own, self._floor(width)) for width, own in widths.items()}

        choices = range(MIN_BITS, MAX_BITS)
        bits = MIN_BITS + bisect.bisect_left(
            choices, True, key=lambda b: self._passes(uniform(b), share)
        )
        if bits > _PACKED_BITS and self._passes(uniform(_PACKED_BITS), share / _SHARES[0]):
            bits = _PACKED_BITS
        weight_bits = bits
        while weight_bits > MIN_BITS and self._passes(uniform(bits, weight_bits - 1), share):
            weight_bits -= 1
        return uniform(bits, weight_bits)

    def _trimmed(self, widths: Widths, share: float) -> Widths:
        """Take single bits off in turn, while that is quick. The largest weights go first."""
        graph, free, results = self.graph, self._widest.free, self.quantise.results
        counts = {
            k: sum(term.weights.size for term in node.terms) for k, node in graph.sums.items()
        }
        places = sorted((w for w in free if w[0] == "weights"), key=lambda w: (-counts[w[1]], w))
        places += sorted(free.difference(places))
        outputs = {("values", tensor) for tensor in results}
        inner = max((widths[width] for width in free - outputs), default=MIN_BITS)
        no_worse = min(
            1.02 * self.judges.seen(self.quantise(widths)).likely_error, self.limit * share
        )

        rows = len(self.judges.seen.x) + len(self.calibration.unusual)
        looped = 8 if graph.topology.loops or graph.has_state else 1
        for _ in range(
            _TRIMMING_WORK // (rows * graph.work + _NODE_WORK * len(graph.nodes) * looped)
        ):
            if not places:
                break
            place = places.pop(0)
            narrower = {**widths, place: widths[place] - 1}
            floor = max(self._floor(place), inner * (place in outputs))
            if narrower[place] >= floor and self._passes(narrower, share * _TRIMMING, no_worse):
                widths = narrower
                places.append(place)
        return widths
