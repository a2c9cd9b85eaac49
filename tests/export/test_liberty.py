"""The Liberty reader, on a library small enough to time on paper."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogate.boards.standard_cells.liberty import parse
from neurogate.boards.standard_cells.timing import critical_path
from neurogate.common.errors import InputError

LIBRARY = r"""/* A comment { with : marks ; */
library ("small") {
  time_unit : "100ps";
  lu_table_template (by_load) { variable_1 : total_output_net_capacitance; index_1 ("0, 1"); }
  lu_table_template (cube) {
    variable_1 : "input_net_transition"; index_1 ("0, 2");
    variable_2 : "total_output_net_capacitance"; index_2 ("7, 8");
    variable_3 : "related_out_total_output_net_capacitance"; index_3 ("0, 1");
  }
  cell (INV) {
    pin (A) { direction : input; capacitance : 2/* no space */; }
    pin (Y) { timing () {
      related_pin : "A"; timing_sense : negative_unate // no semicolon
      cell_fall (cube) { index_2 ("0, 1e0"); values ("1, 90", "2., 90", \
                                                     "5, 90", "6, 90"); }
    } }
  }
  cell ("FF") {
    pin ("C", "D") { capacitance : .5; timing () {
      related_pin : "C"; timing_type : setup_rising; fall_constraint (scalar) { values ("4"); }
    } }
    pin (Q) { timing () {
      related_pin : "C"; timing_type : rising_edge;
      cell_rise (by_load) { values ("10, 13"); }
      rise_transition (scalar) { values ("1"); }
    } }
  }
}
"""
TOGGLE = {
    "ports": {"q": {"direction": "output", "bits": [3]}},
    "cells": {
        "ff": {"type": "FF", "connections": {"C": [2], "D": [4], "Q": [3]}},
        "not": {"type": "INV", "connections": {"A": [3], "Y": [4]}},
    },
}
PIECES = re.findall(r"\w+|\s+|.", LIBRARY)


def test_a_path_worked_out_on_paper():
    """Q rises at 10 + 3 * 2 with a slope of 1; Y falls 1 + 2 + 0.5 later; the setup is 4."""
    assert critical_path(parse(LIBRARY), TOGGLE) == (pytest.approx(2.35), ("FF", "INV", "FF"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"10, 13"', '"10"', "cell FF, a cell_rise table has 1 values, not 2"),
        ('"0, 2"', '"2, 2"', "cell INV, an index of a cell_fall table does not rise"),
        ("cell_rise (by_load)", "cell_rise (absent)", "has 2 values, not 1"),
        ("cell_fall", "intrinsic", "cell INV has no table of delays"),
    ],
)
def test_a_damaged_table_is_named(old, new, message):
    with pytest.raises(InputError, match=message):
        critical_path(parse(LIBRARY.replace(old, new)), TOGGLE)


@settings(max_examples=150)
@given(
    st.dictionaries(
        st.integers(0, len(PIECES) - 1),
        st.sampled_from(["", "/*", "combinational", *sorted(set(PIECES))]) | st.text(max_size=3),
        max_size=4,
    )
)
def test_any_damage_gives_a_time_or_a_clear_error(changes):
    text = "".join(changes.get(place, piece) for place, piece in enumerate(PIECES))
    try:
        time, path = critical_path(parse(text), TOGGLE)
    except InputError as error:
        assert re.match("its |in its ", str(error))
    else:
        assert isinstance(time, float) and set(path) <= {"FF", "INV"}
