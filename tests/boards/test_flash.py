"""Engines that stream from the board's flash, in each place where they run."""

from dataclasses import replace

import numpy as np
import pytest

from neurogate.boards.chip import Stalls
from neurogate.sim.backends import simulate
from tests.boards.streamer import PATTERN_BITS, PATTERNS, StreamerPlan, as_engine

PLAN = StreamerPlan()


@pytest.fixture(autouse=True)
def streamer():
    with as_engine():
        yield


def test_each_word_comes_in_the_promised_cycle_however_run_stalls():
    codes = np.vstack([PATTERNS, np.random.default_rng(0).integers(1, 2**PATTERN_BITS, (60, 1))])
    for plan in (PLAN, replace(PLAN, seed=1)):
        with simulate(plan, "sim", samples=1) as chip:
            got = chip.compute(codes, stalls=Stalls(0.7, 0.7)).codes
        np.testing.assert_array_equal(got, plan.golden(codes))
