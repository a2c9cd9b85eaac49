"""A design as a part of someone's own Amaranth design."""

from typing import Unpack

from neurogate.rtl.ports import EngineBase, make_engine
from neurogate.verbs.hardware import Hardware, plan_hardware
from neurogate.verbs.record import DesignRecord


def component(design: DesignRecord, **hardware: Unpack[Hardware]) -> EngineBase:
    """The engine, portable and preloaded: samples go in on `i`, and results come out on `o`.

    Its `plan.sample` and `plan.result` say how codes lie in the beats. Leave `bus` unconnected
    unless you replace weights. If `plan.streams_from_flash`, connect `flash` through
    `rtl.flash.registered_pins` to a flash that holds `plan.flash_words()`.
    """
    return make_engine(plan_hardware(design.model, **hardware)[0])
