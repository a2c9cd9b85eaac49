"""Choose the datapath: the fastest that fits, or the best of the lanes that the user asked for."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from neurogate.plan.folded.datapath import Datapath, Home, Products, UnsuitedError
from neurogate.plan.folded.network_plan import FoldedPlan
from neurogate.plan.memory import SPRAM
from neurogate.plan.target import ROOMY_SHARE, Target

_AS_GOOD = 1.03
_ENOUGH = 10
"""Plans that fit. The bounds are near enough that the best is among the first so many."""
_MISSES_PER_ARRAY, _MISSES_PER_SIZE = 2, 10
_QUICK_CELLS = 15_000
"""LUTs and registers together. A larger engine with a stored program takes over five minutes to
build for an ECP5."""

Make = Callable[[Datapath], Iterable[FoldedPlan]]
"""The plans for a datapath, the fastest first. It raises `UnsuitedError`."""


class Search:
    """With `roomy`, a plan that builds soon goes before a faster one that does not."""

    def __init__(self, make: Make, target: Target, *, roomy: bool) -> None:
        self._make, self._target, self._roomy = make, target, roomy
        self._spram_bits = target.capacity.spram * SPRAM.bits if target.capacity else 0
        self.misfits: list[FoldedPlan] = []
        self.refusal: UnsuitedError | None = None

    def best(self, candidates: Iterable[tuple[float, Datapath]]) -> FoldedPlan | None:
        """Each candidate comes with the least cycles that a sample can take on it."""
        fitting: list[FoldedPlan] = []
        crowded: list[FoldedPlan] = []
        misses = Counter[tuple[object, ...]]()
        for cycles, datapath in sorted(
            candidates, key=lambda each: each[0] * self._handicap(each[1])
        ):
            limit = _AS_GOOD * min(map(self._cost, fitting), default=float("inf"))
            if cycles * self._handicap(datapath) > limit or (
                len(fitting) >= _ENOUGH and not datapath.wired
            ):
                break
            size = datapath.lanes, datapath.home, datapath.bulk_values, datapath.wired
            array = *size, datapath.width, datapath.slots, datapath.data_bits, datapath.requantisers
            if misses[size] >= _MISSES_PER_SIZE or misses[array] >= _MISSES_PER_ARRAY:
                continue
            plan = self._fitting(datapath, limit / self._handicap(datapath))
            if plan and (not self._roomy or _builds_soon(plan)):
                fitting.append(plan)
            else:
                crowded += [plan] if plan else []
                misses.update([size, array])
        if not fitting:
            return min(crowded, key=lambda plan: plan.resources.lut, default=None)
        limit = _AS_GOOD * min(map(self._cost, fitting))
        return min((plan for plan in fitting if self._cost(plan) <= limit), key=_size)

    def _fitting(self, datapath: Datapath, most_cycles: float) -> FoldedPlan | None:
        try:
            for plan in self._make(datapath):
                # A stream is slow to work out, and can only add cycles and memory.
                if datapath.cached and plan.least_cycles > most_cycles:
                    return None
                if datapath.home == Home.CACHED_SPRAM and plan.least_stream_bits > self._spram_bits:
                    continue
                plan = plan if self.shortfall(plan) else plan.streamed()
                if not self.shortfall(plan):
                    return plan
                self.misfits.append(plan)
        except UnsuitedError as refusal:
            self.refusal = refusal
        return None

    def shortfall(self, plan: FoldedPlan) -> list[str]:
        words, room = (
            plan.geometry.sizes.stream_rows * plan.streams_from_flash,
            self._target.flash_words,
        )
        return self._target.shortfall(plan.resources) + [
            f"{2 * words:,} bytes of flash of {2 * room:,}"
        ] * (words > room)

    def _cost(self, plan: FoldedPlan) -> float:
        return plan.cycles_per_sample * self._handicap(plan.datapath)

    def _handicap(self, datapath: Datapath) -> float:
        """What a datapath must gain in cycles to be worth its other costs."""
        count, *bits = datapath.multipliers
        target = self._target
        too_wide = target.capacity and target.capacity.dsp and count and not target.dsp_mode(*bits)
        handicaps = (
            (too_wide, 3),  # for the DSPs: in logic they are huge, and their clock is slow
            (datapath.slots > 1, 1.2),  # twice the latency and the output logic
            (datapath.wired and datapath.outputs > 1, 1.1),  # wider beats
            (datapath.products == Products.LOGIC, 1.1),  # a slower clock
            (datapath.products == Products.WINOGRAD, 1.27),  # and several times as long to route
            (datapath.dsp_gains, 1.2),  # a UP5K's wide products are slow
            # The link cannot load other weights.
            (datapath.home == Home.FLASH, 1000 if self._roomy else 1.3),
        )
        # A larger design routes to a slower clock.
        total = (1 + datapath.requantisers / 80) * datapath.weight_bits**0.15
        for applies, factor in handicaps:
            total *= factor if applies else 1
        return total


def _builds_soon(plan: FoldedPlan) -> bool:
    target, need = plan.target, plan.resources
    large = target.capacity and not plan.datapath.wired and need.lut + need.ff > _QUICK_CELLS
    return not large and target.logic_share(need) <= ROOMY_SHARE


def _size(plan: FoldedPlan) -> tuple[int, ...]:
    """Block RAM goes before SPRAM: the bitstream fills it."""
    datapath, resources = plan.datapath, plan.resources
    return (
        datapath.home,
        datapath.lanes,
        datapath.requantisers,
        resources.spram,
        resources.bram,
        resources.lut,
    )


def widened(plan: FoldedPlan, search: Search) -> FoldedPlan:
    """Go up to 8 bits where that takes no more blocks, so that more designs load unrebuilt."""
    datapath, capacity = plan.datapath, plan.target.capacity
    if not (
        capacity and capacity.dsp and datapath.products == Products.PLAIN and datapath.splits == 1
    ):
        return plan
    weight_bits, data_bits = max(8, datapath.weight_bits), max(8, datapath.data_bits)
    if (weight_bits, data_bits) == (datapath.weight_bits, datapath.data_bits):
        return plan
    radix_bits = data_bits if datapath.radix_bits == datapath.data_bits else weight_bits
    wider = search.best(
        [
            (
                0,
                replace(
                    datapath, weight_bits=weight_bits, data_bits=data_bits, radix_bits=radix_bits
                ),
            )
        ]
    )
    if wider is None or replace(wider.resources, lut=0, ff=0) != replace(
        plan.resources, lut=0, ff=0
    ):
        return plan
    roomy = plan.target.logic_share(wider.resources) <= ROOMY_SHARE
    return wider if roomy and wider.cycles_per_sample <= _AS_GOOD * plan.cycles_per_sample else plan
