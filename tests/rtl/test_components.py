# amaranth: UnusedElaboratable=no

import numpy as np
import pytest
from amaranth.hdl import Shape, signed

from neurogate.golden import sums
from neurogate.golden.activations import SMOOTH, Activation
from neurogate.golden.formats import Format
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.rounding import Rounding
from neurogate.golden.tables import Table
from neurogate.rtl.adder_tree import AdderTree
from neurogate.rtl.narrow import Narrow
from neurogate.rtl.neuron import Neuron
from neurogate.rtl.table import TableActivation
from neurogate.rtl.variable_narrow import VariableNarrow
from tests.streams import run_stream

STALLS = pytest.mark.parametrize("stall", [0.0, 0.5])


@STALLS
@pytest.mark.parametrize(("count", "latency"), [(1, 0), (2, 1), (5, 3), (8, 3)])
@pytest.mark.parametrize("is_signed", [False, True])
def test_adder_tree_is_exact(count, latency, is_signed, stall):
    format = Format(6, is_signed)
    terms = np.random.default_rng(0).integers(format.low, format.high + 1, (30, count))
    terms[0], terms[1] = format.low, format.high
    dut = AdderTree(count=count, shape=Shape(6, is_signed))
    assert dut.latency == latency
    assert run_stream(dut, terms.tolist(), stall=stall) == sums.adder_tree(terms).tolist()


@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize(
    ("source", "shift", "target", "limits", "stall", "pipelined"),
    [
        (Format(7), 2, Format(4), (-8, 7), 0.0, True),
        (Format(7), 1, Format(5, False), (0, 31), 0.5, True),
        (Format(6, False), 3, Format(4), (-3, 5), 0.0, False),
        (Format(4), 6, Format(2), (-1, 1), 0.0, True),
        (Format(4), 0, Format(9), (-256, 255), 0.0, True),
        (Format(5), 0, Format(1, False), (0, 1), 0.5, False),
    ],
)
def test_narrow_matches_its_twin_on_every_code(
    source, shift, target, limits, stall, pipelined, rounding
):
    narrowing = Narrowing(target, *limits, rounding)
    shape = Shape(source.bits, source.signed)
    dut = Narrow(i_shape=shape, shift=shift, narrowing=narrowing, pipelined=pipelined)
    assert dut.latency == 2 * pipelined
    got = run_stream(dut, source.codes().tolist(), stall=stall)
    assert got == narrowing(source.codes(), shift).tolist()


@pytest.mark.parametrize("rounding", Rounding)
def test_variable_narrow_matches_its_twin_at_every_code_and_shift(rounding):
    narrowing, codes = Narrowing(Format(5), -11, 9, rounding), Format(6).codes()
    dut = VariableNarrow(bits=6, shift_bits=3, o_bits=5, roundings=list(Rounding))
    words = [{"value": code, "shift": shift} for shift in range(8) for code in codes.tolist()]
    settings = [(dut.mode, list(Rounding).index(rounding)), (dut.not_low, 10), (dut.not_high, -10)]
    expected = np.concatenate([narrowing(codes, shift) for shift in range(8)])
    assert run_stream(dut, words, settings=settings) == expected.tolist()


@pytest.mark.parametrize("kind", SMOOTH)
@pytest.mark.parametrize(
    ("input_bits", "stall", "options"),
    [
        (3, 0.0, {}),
        (8, 0.5, {}),
        (9, 0.0, {"in_logic": True}),
        (11, 0.0, {"pipelined": False}),
        (16, 0.0, {}),
        (16, 0.5, {}),
    ],
)
def test_table_matches_its_twin(kind, input_bits, stall, options):
    table = Table.for_activation(Activation(kind), min(16, input_bits + 2), input_bits)
    codes = np.random.default_rng(0).permutation(table.input.codes())[:256]
    codes = np.concatenate([[table.input.low, table.input.high, -1, 0], codes])
    got = run_stream(TableActivation(table=table, **options), codes.tolist(), stall=stall)
    assert got == table(codes).tolist()


def test_wide_unsigned_table_uses_no_symmetry():
    table = Table.of(Activation("tanh"), Format(10, False, 1 / 256), Format(12, False, 2**-12))
    codes = table.input.codes()
    assert run_stream(TableActivation(table=table), codes.tolist()) == table(codes).tolist()


@STALLS
@pytest.mark.parametrize(("lanes", "latency"), [(1, 5), (3, 7), (4, 7)])
def test_neuron_sums_exactly_even_at_the_extremes(lanes, latency, stall):
    fan_in, bias = 12, 2**17 - 1
    inputs, weights = np.random.default_rng(0).integers(-128, 128, (2, 10, fan_in))
    inputs[:2], weights[0], weights[1] = -128, -128, 127
    dut = Neuron(lanes=lanes, fan_in=fan_in, input_bits=8, weight_bits=8, bias_bits=18)
    words = [
        {"inputs": x[k : k + lanes], "weights": w[k : k + lanes], "last": k + lanes == fan_in}
        for x, w in zip(inputs.tolist(), weights.tolist(), strict=True)
        for k in range(0, fan_in, lanes)
    ]
    got = run_stream(dut, words, stall=stall, results=10, settings=[(dut.bias, bias)])
    assert dut.latency == latency
    assert got == sums.neuron(inputs, weights, bias).tolist()
    assert got[0] == 12 * 16384 + bias


def test_parameters_are_checked_at_construction():
    with pytest.raises(ValueError, match="at least one term"):
        AdderTree(count=0, shape=signed(4))
    with pytest.raises(ValueError, match="shift"):
        Narrow(i_shape=signed(4), shift=-1, narrowing=Narrowing.to(Format(4)))
