from dataclasses import replace

import numpy as np
import pytest
from amaranth.sim import Simulator
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogate.frontend.circuits.description import describe_circuit
from neurogate.golden.activations import ACTIVATIONS, Activation
from neurogate.golden.formats import Coding, Format
from neurogate.golden.graph import Graph
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.nodes import Sum
from neurogate.golden.rounding import Rounding
from neurogate.golden.tables import Table
from neurogate.plan.choose import make_plan
from neurogate.plan.plan import Constraints
from neurogate.rtl.ports import make_engine
from neurogate.sim.backends import simulate
from neurogate.sim.verify import verify_chip
from tests.graphs import random_graph
from tests.networks import random_network


def check(model, codes=None, *, mhz=None, on="amaranth", cycles=40):
    plan = make_plan(model, constraints=Constraints("unrolled", mhz=mhz))
    with simulate(plan, on) as chip:
        found = verify_chip(chip, codes, budget_cycles=cycles * plan.cycles_per_sample)
    assert not found.mismatches, "\n".join(map(str, found.first_mismatches))
    return plan


def one_layer(weights, source, narrowing, *, biases=0, shift=0, table=None, **network):
    weights = np.array(weights)
    size = len(weights)
    fill = np.zeros(size, np.int64)
    layer = Sum.dense(
        0,
        weights,
        Format(16),
        biases=fill + biases,
        shifts=fill + shift,
        narrowing=narrowing,
        table=table,
    )
    inputs = Coding.uniform(source, weights.shape[1])
    return Graph(inputs, (layer,), Coding.uniform(layer.output, size), **network)


@settings(max_examples=15)
@given(
    sizes=st.lists(st.integers(1, 4), min_size=2, max_size=4),
    seed=st.integers(0, 1000),
    activation=st.sampled_from(ACTIVATIONS),
    bits=st.integers(2, 6),
    signed_input=st.booleans(),
    rounding=st.sampled_from(Rounding),
    gains=st.booleans(),
    classifier=st.booleans(),
    mhz=st.sampled_from([None, 0, 70]),
)
def test_random_networks_match_golden(sizes, activation, mhz, **options):
    check(random_network(sizes, activations=(activation,), table_bits=5, **options), mhz=mhz)


@settings(max_examples=30)
@given(seed=st.integers(0, 1000), mhz=st.sampled_from([None, 0, 70]))
def test_random_graphs_match_golden(seed, mhz):
    check(random_graph(seed), mhz=mhz, cycles=20)


@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize("limits", [(-8, 7), (-5, 6), (0, 7)])
def test_every_code_rounds_and_clips_as_golden(rounding, limits):
    source = Format(7)
    network = one_layer([[1], [-1]], source, Narrowing(Format(4), *limits, rounding), shift=2)
    check(network, source.codes()[:, np.newaxis], cycles=5)


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("tanh", Format(11, scale=2**-8)),
        ("tanh", Format(8, scale=2**-5)),
        ("gaussian", Format(9, scale=2**-7)),
        ("sigmoid", Format(10, False, 2**-7)),
    ],
)
def test_tables_match_on_every_code(kind, source):
    table = Table.of(Activation(kind), source, Format(11, scale=2**-10))
    network = one_layer([[1]], source, Narrowing.to(source), table=table)
    check(network, source.codes()[:, np.newaxis], mhz=0, cycles=5)


@pytest.mark.parametrize("engine", ["folded", "unrolled"])
def test_a_signed_table_with_no_symmetry_matches_on_every_code(engine):
    source, knots = Format(9), np.random.default_rng(0).integers(-1000, 1000, 257)
    network = one_layer([[1]], source, Narrowing.to(source), table=Table(source, Format(8), knots))
    with simulate(make_plan(network, constraints=Constraints(engine)), "amaranth") as chip:
        assert not verify_chip(chip, source.codes()[::3, np.newaxis], budget_cycles=0).mismatches


def test_awkward_weights_are_exact():
    weights = [[0, 0, 0], [-1, -4, -64], [-32768] * 3, [1, 256, 0], [1, 256, 0], [0, 0, 2]]
    for source in (Format(8), Format(8, signed=False), Format(1)):
        check(one_layer(weights, source, Narrowing.to(Format(30)), biases=[7, 0, 0, 0, -256, 1]))


def test_neurons_that_are_alike_are_built_on_one_another():
    row = np.array([85, -43, 107])
    weights = [row, row, -row, row + 1, -row - 2]
    plan = check(one_layer(weights, Format(4), Narrowing.to(Format(16)), biases=[3, 3, -3, 0, -3]))
    alone = check(one_layer([row], Format(4), Narrowing.to(Format(16)), biases=3))
    assert plan.summary()["adders"] <= alone.summary()["adders"] + 9


@pytest.mark.parametrize("classes", [3, 10, 17])
def test_the_first_of_equal_scores_wins(classes):
    bit, labels = Format(2), tuple(map(str, range(classes)))
    network = one_layer(np.eye(classes, dtype=np.int64), bit, Narrowing.to(bit), labels=labels)
    rng = np.random.default_rng(0)
    check(network, rng.choice([-2, -1, 0, 1], (100, classes), p=[0.6, 0.2, 0.1, 0.1]), cycles=5)


def test_a_layer_with_much_to_share_is_exact_at_one_result_per_clock():
    network = random_network((8, 6, 3), classifier=True)
    assert check(network, on="sim", cycles=255).cycles_per_sample == 1


def test_a_constant_network_needs_no_adder():
    network = random_network((3, 2, 2), classifier=True)
    first = network.layers[0].with_weights(np.zeros((2, 3), np.int64))
    plan = check(replace(network, nodes=(first, network.layers[1])))
    assert plan.summary()["adders"] == 0


@st.composite
def circuits(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    names = ["input", "a", "b", "c"][: draw(st.integers(2, 4))]
    sizes = {name: draw(st.integers(1, 2)) for name in names}
    kinds = ["none", "integrator", {"kind": "lag", "time": 0.3}]
    kinds += [{"kind": "delay", "time": time} for time in (0.1, 0.3, 1.9)]
    layers = []
    for name in names[1:]:
        sources = draw(st.sets(st.sampled_from(names), max_size=2)) | {names[names.index(name) - 1]}
        factors = draw(st.lists(st.sampled_from(names), max_size=3))
        product = {"of": [f"{f}[0]" for f in factors], "weights": rng.normal(size=sizes[name])}
        activation = draw(st.sampled_from([*ACTIVATIONS, {"kind": "linear", "alpha": -0.3}]))
        layers.append(
            {
                "name": name,
                "size": sizes[name],
                "range": draw(st.sampled_from([[-2, 2], [-0.7, 1.3], [0.2, 3]])),
                "dynamics": draw(st.sampled_from(kinds)),
                "activation": activation,
                "stochastic": activation == "sigmoid" and draw(st.booleans()),
                "bias": rng.normal(size=sizes[name]) / 4,
                "weights": {s: rng.normal(size=(sizes[name], sizes[s])) for s in sorted(sources)},
                "products": [product] * (len(factors) > 1),
            }
        )
    inputs = {"size": sizes["input"], "range": [-1, 1]}
    description = {"step": 0.1, "bits": 4, "input": inputs, "layer": layers, "output": names[1:]}
    return describe_circuit(description)[0]


@settings(max_examples=20)
@given(circuit=circuits(), mhz=st.sampled_from([None, 0, 40]))
def test_random_circuits_match_golden(circuit, mhz):
    check(circuit, mhz=mhz, cycles=25)


@pytest.mark.parametrize("steps", [1, 2, 16, 17, 33])
def test_a_delay_takes_a_sample_every_clock(steps):
    delay = {"kind": "delay", "time": steps}
    layers = [
        {"name": "a", "size": 1, "dynamics": delay, "weights": {"input": [[0.7]]}},
        {"name": "b", "size": 1, "weights": {"a": [[0.7]]}},
    ]
    inputs = {"size": 1, "range": [-1, 1]}
    circuit, _ = describe_circuit({"step": 1, "bits": 6, "input": inputs, "layer": layers})
    assert check(circuit, cycles=150).cycles_per_sample == 1


@pytest.mark.parametrize("mhz", [None, 0])
def test_back_pressure_is_registered_unless_there_is_one_stage(mhz):
    engine = make_engine(
        make_plan(random_network((2, 2)), constraints=Constraints("unrolled", mhz=mhz))
    )
    seen = []

    async def bench(ctx):
        ctx.set(engine.i.valid, 1)
        await ctx.tick().repeat(engine.plan.latency_cycles + 1)
        seen.append(ctx.get(engine.i.ready))
        ctx.set(engine.o.ready, 1)
        seen.append(ctx.get(engine.i.ready))
        await ctx.tick()
        seen.append(ctx.get(engine.i.ready))

    simulator = Simulator(engine)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    assert seen == [0, mhz == 0, 1]


def test_stochastic_neurons_fire_as_golden_under_stalls():
    layer = {"size": 2, "stochastic": True, "weights": {"input": [[1], [-2]]}}
    description = {"bits": 6, "input": {"size": 1, "range": [-1, 1]}, "layer": [layer]}
    check(describe_circuit(description)[0])
