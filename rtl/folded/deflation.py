"""Sanger's rule: each unit learns from what it and the units before it leave of the sample."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed

from neurogate.golden.learning_rules import WORD
from neurogate.plan.folded.learning_geometry import LearningGeometry
from neurogate.plan.memory import RAM_LATENCY
from neurogate.rtl.folded.steps import row_number, saturated
from neurogate.rtl.folded.tags import Stage
from neurogate.rtl.pipeline import broadcast, delay, wire
from neurogate.rtl.primitives import Primitives


def deflated_products(
    m: Module,
    stage: Stage,
    geometry: LearningGeometry,
    primitives: Primitives,
    explained: Any,
    sample: list[Value],
    step: Value,
) -> Any:
    """Each lane's step times its residual, `DEFLATION_LATENCY` cycles after `explained`.

    `explained` is the lanes' weights times their unit's output, at `stage`. `sample` is the lanes'
    inputs as they leave their memory, and `step` comes a cycle before those.
    """
    width, shift = geometry.datapath.width, geometry.weight_fraction
    since_read = stage.depth - geometry.read_depth - RAM_LATENCY
    first_row = row_number(m, stage, geometry.layer_sizes[-1], lambda sweep: 0) == 0
    firsts = broadcast(m, first_row, width, name="first_row")
    steps = broadcast(m, delay(m, step, since_read + 3), width, name="step")
    m.submodules.times_residual = times = primitives.multipliers(
        count=width, a_bits=WORD.bits, b_bits=WORD.bits
    )

    shape = signed(geometry.residual_bits)
    residuals = [Signal(shape, name="residual", reset_less=True) for _ in range(width)]
    earlier = _row_before(m, primitives, geometry, Cat(residuals))
    for lane, residual in enumerate(residuals):
        share = delay(m, (explained[lane] + (1 << shift - 1)).shift_right(shift), name="share")
        x = delay(m, sample[lane], since_read + 1, name="x").as_signed()
        left = wire(m, earlier.word_select(lane, shape.width), name="left", shape=shape)
        m.d.sync += residual.eq(Mux(firsts[lane], x, left) - share)
        word = delay(m, saturated(m, f"residual{lane}", residual), name="residual")
        m.d.comb += [times.a[lane].eq(word), times.b[lane].eq(steps[lane])]
    return times.p


def _row_before(
    m: Module, primitives: Primitives, geometry: LearningGeometry, value: Value
) -> Value:
    """`value`, `residual_wait` cycles later: a sweep never stalls, so a delay line will do."""
    if (shape := geometry.residual_ram) is None:
        return delay(m, value, geometry.residual_wait, name="earlier")
    m.submodules.residuals = ram = primitives.ram(shape)
    written = Signal(range(shape.depth), init=geometry.residual_wait - RAM_LATENCY)
    read = Signal(range(shape.depth))
    m.d.sync += [written.eq(written + 1), read.eq(read + 1)]
    m.d.comb += [ram.w_en.eq(1), ram.w_addr.eq(written), ram.w_data.eq(value), ram.r_addr.eq(read)]
    return ram.r_data
