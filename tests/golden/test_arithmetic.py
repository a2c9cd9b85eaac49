import decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurogate.common.errors import InputError
from neurogate.golden.activations import SMOOTH, Activation
from neurogate.golden.formats import Coding, Format
from neurogate.golden.narrowing import Narrowing
from neurogate.golden.rounding import Rounding, round_shift
from neurogate.golden.sums import sum_format
from neurogate.golden.tables import Table

# In sixteenths: -3.2 is nearest to -51.
HALVES = np.array([8, -8, 24, -24, 40, -40, -51])


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        (Rounding.HALF_UP, [1, 0, 2, -1, 3, -2, -3]),
        (Rounding.HALF_EVEN, [0, 0, 2, -2, 2, -2, -3]),
        (Rounding.HALF_AWAY, [1, -1, 2, -2, 3, -3, -3]),
        (Rounding.HALF_TOWARD, [0, 0, 1, -1, 2, -2, -3]),
        (Rounding.FLOOR, [0, -1, 1, -2, 2, -3, -4]),
        (Rounding.CEILING, [1, 0, 2, -1, 3, -2, -3]),
        (Rounding.TOWARD, [0, 0, 1, -1, 2, -2, -3]),
        (Rounding.AWAY, [1, -1, 2, -2, 3, -3, -4]),
    ],
)
def test_ties_round_as_worked_out_on_paper(rounding, expected):
    assert round_shift(HALVES, 4, rounding).tolist() == expected


@given(st.integers(-(2**60), 2**60), st.integers(0, 61))
def test_rounding_agrees_with_the_decimal_module(code, shift):
    modes = {
        Rounding.HALF_EVEN: decimal.ROUND_HALF_EVEN,
        Rounding.HALF_AWAY: decimal.ROUND_HALF_UP,
        Rounding.HALF_TOWARD: decimal.ROUND_HALF_DOWN,
        Rounding.FLOOR: decimal.ROUND_FLOOR,
        Rounding.CEILING: decimal.ROUND_CEILING,
        Rounding.TOWARD: decimal.ROUND_DOWN,
        Rounding.AWAY: decimal.ROUND_UP,
    }
    with decimal.localcontext(prec=100):
        exact = decimal.Decimal(code) / 2**shift
        for rounding, mode in modes.items():
            assert round_shift(np.array([code]), shift, rounding) == int(exact.quantize(1, mode))
    assert round_shift(np.array([code]), shift) == (Fraction(code, 2**shift) + Fraction(1, 2)) // 1


def test_a_value_past_the_end_saturates_and_is_counted():
    coding = Coding.uniform(Format(10, scale=1 / 64), 2)
    codes, saturated = coding.encode(np.array([[8.99, 1.0], [-9.0, 7.98]]))
    assert coding.decode(codes).round(2).tolist() == [[7.98, 1.0], [-8.0, 7.98]]
    assert saturated == 2
    assert Narrowing.to(Format(4))(np.array([100, -100]), 2).tolist() == [7, -8]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_no_number_is_named(bad):
    with pytest.raises(InputError, match="row 2, column 1"):
        Coding.uniform(Format(8), 1).encode(np.array([[0.0], [bad]]))


def test_a_bound_of_exactly_a_power_of_two_takes_one_more_bit():
    assert (Format.holding(-128, 127).bits, Format.holding(-128, 128).bits) == (8, 9)
    assert sum_format(1, Format(8), Format(8)).bits == 16
    assert sum_format(2, Format(8), Format(8)).bits == 17  # 2 * (-128) * (-128) = 2**15


def test_the_nine_activations_as_worked_out_on_paper():
    x = np.array([-2.0, 0.0, 1.0])
    expected = {
        Activation("linear", 0.5): [-1, 0, 0.5],
        Activation("saturating", 1.5): [-1.5, 0, 1],
        Activation("threshold"): [0, 0, 1],
        Activation("bipolar"): [-1, -1, 1],
        Activation("sigmoid"): [0.1192, 0.5, 0.7311],
        Activation("tanh"): [-0.9640, 0, 0.7616],
        Activation("symmetric-sigmoid"): [-0.7616, 0, 0.4621],
        Activation("gaussian", 2): [0.3679, 1, 0.7788],
        Activation("relu"): [0, 0, 1],
    }
    for activation, values in expected.items():
        assert activation(x) == pytest.approx(values, abs=1e-4)


def table_error(table, activation):
    codes = table.input.codes()
    return np.abs(table(codes) * table.output.scale - activation(codes * table.input.scale)).max()


@pytest.mark.parametrize("kind", SMOOTH)
@pytest.mark.parametrize("bits", [2, 8, 16])
@pytest.mark.parametrize("input_bits", range(1, 9))
def test_narrow_tables_are_correctly_rounded_at_every_code(kind, bits, input_bits):
    table = Table.for_activation(Activation(kind), bits, input_bits)
    assert table_error(table, Activation(kind)) <= table.output.scale * 0.500001


@pytest.mark.parametrize("kind", SMOOTH)
@pytest.mark.parametrize("input_bits", range(9, 17))
def test_wide_tables_are_right_at_every_code(kind, input_bits):
    table = Table.for_activation(Activation(kind), 8, input_bits)
    assert table_error(table, Activation(kind)) <= table.output.scale * 0.65


def test_a_16_bit_sigmoid_is_within_1e_4_from_8_kbit():
    sigmoid = Activation("sigmoid")
    table = Table.for_activation(sigmoid, 16, 16)
    x = np.linspace(-40, 40, 400_001)
    assert np.abs(table(table.input.encode(x)) * table.output.scale - sigmoid(x)).max() < 1e-4
    assert table.storage_bits <= 8000
