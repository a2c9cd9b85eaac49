from pathlib import Path

import pytest

import neurogate
from neurogate.plan.choose import make_plan

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("name", "cycles", "cells"), [("products", 14, 1184), ("short-delay", 39, 5796)]
)
def test_a_circuit_of_format_1_is_no_slower_or_larger_than_when_it_was_saved(name, cycles, cells):
    plan = make_plan(neurogate.load(HERE / "stored" / f"{name}.ng").model)
    assert plan.cycles_per_sample <= cycles and plan.resources.lut <= cells


@pytest.mark.parametrize(("name", "latency", "cells"), [("latch", 4, 70), ("xor_skip", 6, 110)])
def test_a_threshold_with_no_range_spends_no_logic_on_limits(name, latency, cells):
    design = neurogate.import_model(HERE.parents[1] / "examples" / "circuits" / f"{name}.toml")
    plan = make_plan(design.model)
    assert plan.latency_cycles <= latency and plan.resources.lut <= cells
