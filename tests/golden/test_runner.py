import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.networks import random_network


@settings(max_examples=40)
@given(
    seed=st.integers(0, 999),
    inputs=st.sampled_from([3, 200]),
    bits=st.sampled_from([3, 8, 16]),
    kind=st.sampled_from(["relu", "linear", "tanh"]),
    gains=st.booleans(),
)
def test_single_samples_give_the_codes_and_saturations_of_a_block(seed, inputs, bits, kind, gains):
    network = random_network((inputs, 8, 3), seed=seed, activations=(kind,), bits=bits, gains=gains)
    codes, _ = network.probes(np.random.default_rng(seed), 24)
    whole, steps = network.compute(codes), [network.compute(row[None]) for row in codes]
    assert np.array_equal(whole.codes, np.vstack([step.codes for step in steps]))
    assert whole.saturated == sum(step.saturated for step in steps)
