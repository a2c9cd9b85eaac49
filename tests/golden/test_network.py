from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurogate.common.errors import InputError
from neurogate.golden.design import Port
from neurogate.golden.formats import Coding, Format
from neurogate.golden.graph import Graph
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import Sum, saturating_ends
from neurogate.golden.runner import winner
from tests.networks import random_network


def layer(source, weights, biases, shift, format, kind="linear", bits=8):
    return Sum.dense(
        source,
        np.array(weights),
        Format(bits),
        biases=np.array(biases),
        shifts=np.full(len(biases), shift),
        narrowing=Narrowing.to(format),
        saturates=saturating_ends(kind),
    )


def test_two_layers_as_worked_out_on_paper():
    hidden = layer(0, [[3, -2], [-5, 1], [100, 100]], [1, 0, 0], 1, Format(4, False), "relu")
    output = layer(1, [[1, 1, 1], [2, 0, -1]], [0, 7], 0, Format(12))
    codings = Coding.uniform(Format(8), 2), Coding.uniform(Format(12), 2)
    network = Graph(codings[0], (hidden, output), codings[1], labels=("a", "b"))
    outcome = network.compute(np.array([[4, 1], [0, 0]]))
    # Hidden: 11/2 -> 6, -19/2 -> 0, 250 -> 15 (saturated); and 1/2 -> 1, 0, 0.
    assert outcome.codes.tolist() == [[21, 4, 0], [1, 9, 1]]
    assert outcome.saturated == 1
    assert network.answers(outcome.codes).labels.tolist() == ["a", "b"]


@given(st.sampled_from([4, 8, 9, 16]), st.sampled_from([1, 1023, 1025, 5000]), st.integers(0, 9))
def test_sums_are_exact_whichever_type_computes_them(bits, fan_in, seed):
    format, rng = Format(bits), np.random.default_rng(seed)
    weights, x = rng.choice([format.low, format.low + 1], (2, 1, fan_in))
    wide = layer(0, weights, [1], 0, Format(60), bits=bits)
    sums = (
        Graph(Coding.uniform(format, fan_in), (wide,), Coding.uniform(Format(60), 1))
        .compute(x)
        .codes
    )
    assert sums[0, 0] == 1 + sum(w * v for w, v in zip(*weights.tolist(), *x.tolist(), strict=True))


def test_the_winner_is_the_first_largest_score_or_a_threshold():
    assert winner(np.array([[5, 6, 6], [-2, -3, -2]])).tolist() == [1, 0]
    assert winner(np.array([[3], [4]]), threshold=3).tolist() == [0, 1]


def test_softmax_keeps_the_winner_of_close_scores():
    network = replace(random_network((2, 3), classifier=True), outputs=(Port("y", (3,), True),))
    answers = network.answers(np.array([[2000, 2001, 2000, 1]]))
    assert answers.outputs.argmax() == 1
    assert answers.outputs.sum() == pytest.approx(1)


def test_parts_that_do_not_match_are_refused():
    network = random_network((5, 4, 3))
    with pytest.raises(InputError, match=r"'dense1' does not fit.*\[5\]"):
        replace(network, nodes=(network.layers[1].rewired(lambda _: 0),))
    with pytest.raises(InputError, match="weights within their format"):
        network.layers[0].with_weights(network.layers[0].weights * 2)
    with pytest.raises(InputError, match="takes 5 values per sample"):
        network.encode(np.zeros((1, 4)))
