import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurogate.boards.board import find_board
from neurogate.common.errors import DoesNotFit, InputError
from neurogate.golden.formats import Format
from neurogate.plan.choose import make_plan
from neurogate.plan.layout import Field, Layout, Region
from neurogate.plan.plan import Constraints
from neurogate.plan.target import PORTABLE
from tests.networks import random_network

UP5K = find_board("icebreaker").target


def test_fields_pack_from_the_lowest_bit_up():
    layout = Layout((Field("a", Format(3), 2), Field("b", Format(5, False))), beat_bits=9)
    codes = np.array([[-1, 2, 0b11001]])
    assert layout.integers(codes) == [0b11001_010_111]
    assert layout.pack(codes).tolist() == [[[0b01_010_111, 0], [0b11, 0]]]


formats = st.builds(Format, st.integers(1, 62), st.booleans())
fields = st.lists(
    st.builds(Field, st.just("f"), formats, st.integers(1, 5)), min_size=1, max_size=3
)


@given(fields, st.integers(1, 80), st.integers(0, 3))
def test_any_row_survives_beats_and_words(fields, beat_bits, rows):
    rng = np.random.default_rng(0)
    codes = np.hstack(
        [rng.integers(f.format.low, f.format.high + 1, (rows, f.count)) for f in fields]
    )
    layout, region = Layout(tuple(fields), beat_bits), Region("r", tuple(fields), rows)
    assert np.array_equal(layout.unpack(layout.pack(codes)), codes)
    assert np.array_equal(region.codes(region.words(codes)), codes)


def test_mnist_takes_the_up5ks_tuned_path():
    plan = make_plan(random_network((784, 64, 10), classifier=True), UP5K, Constraints(lanes="max"))
    assert (plan.summary()["lanes"], plan.resources.dsp, plan.resources.spram) == (16, 8, 4)
    assert plan.cycles_per_sample < 50_816 / 16 * 1.005


def test_narrow_weights_take_less_memory():
    target = find_board("ulx3s-85f").target
    networks = [random_network((512, 256, 10), weight_bits=bits) for bits in (4, 8, 16)]
    small, medium, large = (
        make_plan(n, target, Constraints(lanes=32)).resources.bram for n in networks
    )
    assert small < 0.65 * medium < 0.65 * 0.65 * large


@pytest.mark.parametrize(
    ("sizes", "lanes", "way_out"),
    [
        ((784, 64, 10), 64, "32 dsp of 8.*fits with --lanes 16"),
        ((784, 256, 10), None, "would fit with --bits [45]"),
        ((2000, 1000, 10), None, "room for about 131,000 weights"),
    ],
)
def test_a_misfit_says_what_would_fit(sizes, lanes, way_out):
    with pytest.raises(DoesNotFit, match=way_out):
        make_plan(random_network(sizes), UP5K, Constraints("folded", lanes))


def test_lanes_past_the_limit_are_refused():
    with pytest.raises(InputError, match="up to 512 lanes"):
        make_plan(random_network(), PORTABLE, Constraints(lanes=10_000))
