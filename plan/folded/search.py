"""Choose the lanes: the fastest that fit, or those that the user asked for."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from neurogate.common.errors import DoesNotFit, InputError
from neurogate.plan.folded.geometry import Sizing
from neurogate.plan.folded.network_plan import FoldedPlan
from neurogate.plan.layout import ceil_div
from neurogate.plan.plan import Constraints
from neurogate.plan.target import ROOMY_SHARE, Target

MAX_LANES = 512
MAX_WEIGHTS = 2**24
MAX_LAYERS = 256

# A second slot doubles the latency and the output logic, and more lanes lower the clock.
_SECOND_SLOT_MUST_GAIN = 1.2
_AS_GOOD = 1.03

Make = Callable[[Sizing], FoldedPlan]


def search(
    make: Make, narrowest: Sizing, target: Target, constraints: Constraints, *, learns: bool = False
) -> FoldedPlan:
    """`make` plans one sizing; `narrowest` has the design's own widths, on one lane."""
    max_slots = 1 if learns else 2  # each sample must meet the weights that the last one left
    if constraints.settings is not None:
        return make(_read_settings(constraints.settings, narrowest, max_slots))
    single = make(narrowest)
    sizes = single.geometry.sizes
    if single.geometry.weight_ram.depth > MAX_WEIGHTS or len(sizes) > MAX_LAYERS + 1:
        raise DoesNotFit(
            f"the folded engine takes up to {MAX_WEIGHTS:,} weights in {MAX_LAYERS} layers"
        )
    if isinstance(constraints.lanes, int) and constraints.lanes > MAX_LANES:
        raise InputError(f"the folded engine has up to {MAX_LANES} lanes, not {constraints.lanes}")

    def sizings(base: Sizing, lanes: int, exactly: bool = False) -> Iterator[Sizing]:
        for slots in range(1, max_slots + 1):
            widths = _useful_widths(sizes, lanes // slots)
            if exactly:
                widths = [] if lanes % slots else [min(lanes // slots, max(sizes[:-1]))]
            for width in widths:
                for bulk in (False, True)[: 1 + bool(target.capacity and target.capacity.spram)]:
                    yield replace(base, width=width, slots=slots, bulk=bulk)

    def best(base: Sizing, lanes: int, exactly: bool = False) -> FoldedPlan | None:
        plans = map(make, sizings(base, lanes, exactly))
        fitting = [plan for plan in plans if not target.shortfall(plan.resources)]
        return _fastest(fitting if constraints.lanes else _roomy(fitting))

    if isinstance(constraints.lanes, int):
        plan = best(narrowest, constraints.lanes, exactly=True)
    else:
        plan = best(narrowest, MAX_LANES if constraints.lanes else target.default_lanes)
    plan = plan or (None if constraints.lanes else best(narrowest, MAX_LANES))
    if plan:
        wider = _widened(plan, make)
        return wider if constraints.lanes or wider in _roomy([plan, wider]) else plan

    asked = constraints.lanes if isinstance(constraints.lanes, int) else target.default_lanes
    misfits = [target.shortfall(make(each).resources) for each in sizings(narrowest, asked, True)]
    problem = f"the design does not fit {target.name}: it needs {', '.join(min(misfits, key=len))}"
    if fewer := best(narrowest, MAX_LANES):
        raise DoesNotFit(f"{problem}. It fits with --lanes {fewer.geometry.lanes}")
    for bits in () if learns else range(narrowest.weight_bits - 1, 1, -1):
        narrower = replace(narrowest, weight_bits=bits, data_bits=min(bits, narrowest.data_bits))
        if best(narrower, 2 * target.default_lanes):
            raise DoesNotFit(f"{problem}. It would fit with --bits {bits}, or on a larger board")
    raise DoesNotFit(f"{problem}. {_room(target, narrowest.weight_bits)}")


def _useful_widths(sizes: tuple[int, ...], most: int) -> list[int]:
    """Widths at which some layer needs a chunk less than at the width before."""
    return [
        width
        for width in range(1, most + 1)
        if width == 1 or any(ceil_div(n, width) < ceil_div(n, width - 1) for n in sizes[:-1])
    ]


def _roomy(plans: list[FoldedPlan]) -> list[FoldedPlan]:
    """Those that leave the placer room; if none does, the smallest."""
    shares = [plan.target.logic_share(plan.resources) for plan in plans]
    most = max(ROOMY_SHARE, min(shares, default=0))
    return [plan for plan, share in zip(plans, shares, strict=True) if share <= most]


def _fastest(plans: list[FoldedPlan]) -> FoldedPlan | None:
    def cycles(plan: FoldedPlan) -> float:
        return plan.cycles_per_sample * _SECOND_SLOT_MUST_GAIN ** (plan.geometry.sizing.slots - 1)

    limit = min(map(cycles, plans), default=0) * _AS_GOOD
    as_good = [plan for plan in plans if cycles(plan) <= limit]
    # Block RAM before SPRAM: the bitstream fills it.
    return min(as_good, key=lambda p: (p.geometry.sizing.bulk, p.geometry.lanes), default=None)


def _widened(plan: FoldedPlan, make: Make) -> FoldedPlan:
    """Go up to 8 bits where that takes no more blocks, so that more designs load unrebuilt."""
    if not (plan.target.capacity and plan.target.capacity.dsp):
        return plan
    sizing = plan.geometry.sizing
    weight_bits, data_bits = max(8, sizing.weight_bits), max(8, sizing.data_bits)
    extra = weight_bits + data_bits - sizing.weight_bits - sizing.data_bits
    wider = make(
        replace(
            sizing, weight_bits=weight_bits, data_bits=data_bits, bias_bits=sizing.bias_bits + extra
        )
    )
    free = replace(wider.resources, lut=0, ff=0) == replace(plan.resources, lut=0, ff=0)
    return wider if free and not plan.target.shortfall(wider.resources) else plan


def _room(target: Target, weight_bits: int) -> str:
    assert target.capacity
    block = max(shape.depth * shape.width for shape in target.block_shapes)
    bits = max(target.capacity.spram * 2**18, target.capacity.bram * block * 2 // 3)
    return (
        f"This chip has room for about {round(bits // weight_bits, -3):,} weights of "
        f"{weight_bits} bits: use smaller layers or a larger board"
    )


def _read_settings(settings: tuple[int, ...], narrowest: Sizing, max_slots: int) -> Sizing:
    width, slots, weight_bits, data_bits, bias_bits, result_bits, bulk, *_ = *settings, *[0] * 7
    sizing = Sizing(width, slots, weight_bits, data_bits, bias_bits, result_bits, bool(bulk))
    if not (1 <= slots <= max_slots and 1 <= width <= MAX_LANES):
        raise DoesNotFit("the hardware was built for another kind of design")
    for name in ("weight_bits", "data_bits", "bias_bits", "result_bits"):
        have, need = getattr(sizing, name), getattr(narrowest, name)
        if have < need:
            raise DoesNotFit(
                f"the hardware has {have} {name.replace('_', ' ')}, and this design needs {need}"
            )
    return sizing
