import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from neurogate.boards.board import BOARDS, find_board
from neurogate.boards.measure import measure
from neurogate.common.errors import DoesNotFit, InputError
from neurogate.golden.formats import Format
from neurogate.plan.choose import choose_engine, make_plan
from neurogate.plan.plan import Constraints
from neurogate.plan.target import PORTABLE
from neurogate.plan.unrolled.ops import Input
from neurogate.plan.unrolled.sharing import digit_counts, share, signed_digits
from neurogate.plan.unrolled.sums import weighted_sums
from neurogate.rtl.ports import make_engine
from tests.networks import random_network

TARGETS = [PORTABLE, *(board.target for board in BOARDS.values())]
MATRICES = arrays(np.int64, st.tuples(*[st.integers(1, 6)] * 2), elements=st.integers(-999, 999))


def rebuilt(weights):
    pairs, rows = share(weights, [255] * weights.shape[1])
    values = list(np.eye(weights.shape[1], dtype=np.int64))
    for first, second, shift, sign in pairs:
        values.append(values[first] + sign * (values[second] << shift))
    sums = [
        sum((d.sign * (values[d.value] << d.shift) for d in row), 0 * values[0]) for row in rows
    ]
    return np.array(sums), len(pairs) + sum(len(row) - 1 for row in rows)


def test_signed_digits_are_the_fewest():
    assert list(signed_digits(119)) == [(0, -1), (3, -1), (7, 1)]
    weights = np.arange(-300, 300)
    assert digit_counts(weights).tolist() == [len([*signed_digits(w)]) for w in weights.tolist()]


@given(MATRICES)
def test_shared_sums_make_up_the_matrix(weights):
    assert np.array_equal(rebuilt(weights)[0], weights)


def test_long_rows_are_shared_in_blocks():
    weights = np.random.default_rng(0).integers(-128, 128, (2, 200))
    assert np.array_equal(rebuilt(weights)[0], weights)


def test_sharing_saves_nearly_half_of_the_adders():
    weights = np.random.default_rng(0).integers(-128, 128, (16, 16))
    assert rebuilt(weights)[1] < 0.56 * (digit_counts(weights).sum() - 16)


@given(MATRICES)
def test_each_sum_has_exactly_its_range(weights):
    inputs = [Input(k, Format(4)) for k in range(weights.shape[1])]
    corners = np.stack([weights * -8, weights * 7])
    sums = weighted_sums(inputs, weights, [5] * len(weights))
    assert [op.low for op in sums] == (corners.min(axis=0).sum(axis=1) + 5).tolist()
    assert [op.high for op in sums] == (corners.max(axis=0).sum(axis=1) + 5).tolist()


def test_a_faster_clock_takes_more_stages_and_the_settings_find_it_again():
    network = random_network()
    plans = [make_plan(network, constraints=Constraints(mhz=mhz)) for mhz in (0, 50, 100, 170)]
    latencies = [plan.latency_cycles for plan in plans]
    assert latencies[0] == 2
    assert latencies == sorted(set(latencies))
    for plan in plans:
        again = make_plan(network, constraints=Constraints("unrolled", settings=plan.settings))
        assert again.hardware_id == plan.hardware_id
    assert make_plan(random_network(seed=1)).hardware_id != make_plan(network).hardware_id


@pytest.mark.parametrize(("board", "mhz"), [("ulx3s-85f", None), ("hx8k-evn", 0)])
def test_the_estimate_is_within_a_fifth_of_the_packed_cells(board, mhz):
    board = find_board(board)
    plan = make_plan(random_network((6, 3), classifier=True), board.target, Constraints(mhz=mhz))
    packed = measure(make_engine(plan), board).resources.lut
    assert plan.resources.lut == pytest.approx(packed, rel=0.2)


@pytest.mark.parametrize(
    ("sizes", "board"),
    [((784, 64, 10), None), ((64, 32, 10), "icebreaker"), ((12, 16), "icebreaker")],
)
def test_too_large_is_refused_with_the_estimate_and_the_way_out(sizes, board):
    target = find_board(board).target if board else PORTABLE
    with pytest.raises(DoesNotFit, match=r"about [\d,]+ logic cells of .*--engine folded"):
        make_plan(random_network(sizes), target, Constraints("unrolled"))


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_small_networks_are_unrolled_and_dense_ones_folded(target):
    assert make_plan(random_network((4, 4, 3)), target).engine == "unrolled"
    engine, reason = choose_engine(random_network((64, 32, 10)), target, Constraints())
    assert engine == "folded"
    assert "logic cells" in reason


def test_lanes_and_a_clock_imply_their_engines():
    assert choose_engine(random_network(), PORTABLE, Constraints(lanes=2))[0] == "folded"
    assert (
        choose_engine(random_network((64, 32, 10)), PORTABLE, Constraints(mhz=0))[0] == "unrolled"
    )
    for constraints in (Constraints(lanes=2, mhz=100), Constraints("unrolled", lanes=2)):
        with pytest.raises(InputError, match="lanes"):
            make_plan(random_network(), constraints=constraints)
