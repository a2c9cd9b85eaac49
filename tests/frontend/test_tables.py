"""Every row is read as it was meant, by what training saw, or the table is refused."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from neurogate.common.errors import InputError
from neurogate.frontend.data import spelling
from neurogate.frontend.data.datasets import read_inputs, read_training
from neurogate.frontend.hopfield.patterns import read_patterns

GRADES = "grade,a,b,target\n" + "Good,1.5,2,u\nAverage,2.5,1,v\nPoor,0.5,7,u\n" * 3
WITH_ID = "id,a,b,target\n" + "".join(f"{n},{n % 4}.5,{n % 3}.25,{n % 2}\n" for n in range(12))
TARGET_FIRST = "target,a,b\n" + "".join(f"{n % 2},{n % 4}.5,{n % 3}.25\n" for n in range(12))
PRICES = WITH_ID.replace(",0\n", ",0.75\n").replace(",1\n", ",1.75\n").replace("0.75", "9.1", 1)
KILOS = "w,b,target\n5 kg,1,u\n6 kg,2,v\n"
SPECTRA = "".join(f"0.{n},0.5,0.{9 - n},0.25,{'uv'[n % 2]}\n" for n in range(8))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data.csv"

    def save(text):
        path.write_text(text, encoding="utf-8")
        return path

    return save


@pytest.mark.parametrize(
    ("training", "later", "x"),
    [
        (GRADES, "grade,a,b\nGood,1,2\nAverage,1,2\n", [[0, 1, 0, 1, 2], [1, 0, 0, 1, 2]]),
        (GRADES, "Poor,1,2\nAverage,3,4\n", [[0, 0, 1, 1, 2], [1, 0, 0, 3, 4]]),
        (GRADES, "grade,a,b\nGood,1,2\nTotal,7,9\n", [[0, 1, 0, 1, 2], [0, 0, 0, 7, 9]]),
        (GRADES, "grade,a,b\nGood,1,2\nTotal,1,2\nMean,1,2\n", [[0, 1, 0, 1, 2]]),
        ("a,b,c,d,y\n1,5,2,7,u\n2,2,2,2,v\n", "a,b,c,d\n0,1,2,3\n", [[0, 1, 2, 3]]),
        (WITH_ID, "id,a,b\n# 1,1,2\n# so far, so good\n# a, b, c\n# 2,3,4\n", [[1, 2], [3, 4]]),
        (WITH_ID, "7,0.5,1.5\n9,2.5,3.5\n", [[0.5, 1.5], [2.5, 3.5]]),
        (WITH_ID, "0.5,1.5,1\n2.5,3.5,0\n", [[0.5, 1.5], [2.5, 3.5]]),
        (WITH_ID, "7,0.5,1.5,1\n", [[0.5, 1.5]]),
        (PRICES, "0.5,1.5,1.1\n4.5,3.5,2.2\n2.5,1,1\n", [[0.5, 1.5], [4.5, 3.5], [2.5, 1]]),
        (TARGET_FIRST, "1,0.5,1.5\n0,2.5,3.5\n", [[0.5, 1.5], [2.5, 3.5]]),
        (TARGET_FIRST, "0.5,1.5,1\n2.5,3.5,0\n", [[0.5, 1.5], [2.5, 3.5]]),
        ("w (kg),b,y\n1,1,u\n2,2,v\n", "w (kg),b\n7 kg,1\n", [[7, 1]]),
        (KILOS, "w,b\n7KG,1\n", [[7, 1]]),
        (KILOS, "w,b\nkg,\n7,1\n", [[7, 1]]),
        ("u,y\n1,u\n2,v\n", "u\n1,5\n2,5\n", [[1.5], [2.5]]),
        ("u,y\n1,u\n2,v\n", "u\n1.200\n2\n2,5\n", [[1200], [2], [2.5]]),
        ("u,y\n1,u\n?,v\n3,v\n", 'u\n5\n""\n\n7\n', [[5], [2], [7]]),
        ("u;y\n1.200;u\n2,5;v\n", "u\n1.300\n", [[1300]]),
        ("a,b,y\nred,big,u\nblue,small,v\n", "red,big\n", [[0, 1, 1, 0]]),
    ],
)
def test_later_data_is_read_by_the_training_table(saved, training, later, x):
    assert read_training(saved(training)).read_alike(saved(later)).x.tolist() == x


@pytest.mark.parametrize(
    ("training", "later", "cause"),
    [
        (GRADES, "grade,a,b\nGood,5,#DIV/0!\nPoor,1,2\nGood,1,2\n", "row 1 is '#DIV/0!'"),
        (GRADES, "Good,5,#DIV/0!\nPoor,1,2\nGood,1,2\n", "row 1 is '#DIV/0!'"),
        (GRADES, "grade,a,b\nNew,offline,offline\nPoor,1,2\nGood,1,2\n", "row 1 is 'offline'"),
        (GRADES, "grade,a,b\nNew,n/d,n/d\nPoor,1,2\nGood,1,2\n", "row 1 is 'n/d'"),
        (WITH_ID, "id,a,b\n--,--,--\n1,1,2\n2,1,2\n", "row 1 is '--'"),
        (PRICES, "1,,2.5,7.5\n", "row 1 of column 'a' is empty"),
        (GRADES, "Good,,\nPoor,1,2\nGood,1,2\n", "row 1 of column 'a' is empty"),
        (GRADES, "a,b,grade\n1,2,Good\n# 1,2,Poor\n", "row 2 is '# 1'"),
        (GRADES, 'grade,a,b\n"Good,1,2\n"Poor,1,2\n', "quotes"),
        (WITH_ID, "7,2,1\n9,3,0\n", r"may be \(id, a, b\) or \(a, b, target\)"),
        (TARGET_FIRST, "5,0.5,1.5\n6,2.5,3.5\n", r"takes 2 values per sample \(a, b\)"),
        ("u;y\n1,5;u\n2,5;v\n", "u\n1.300\n", "decimal point or a thousands separator"),
        (GRADES, "Good,1,2\ngrade,a,b\nPoor,1,2\nGood,1,2\n", "row 2 is 'a'"),
        (KILOS, "w,b\n5,1.5k\n", "in k, but the design was made from bare numbers"),
        ("u,y\n1,u\n2,v\n", "u\n1 500\n2 500\n", "has 1 names, but the rows have 2"),
        (KILOS, "w,b\n5 lb,1\n", "is in lb, but the design takes it in kg"),
        (KILOS, "w,b\n[lb],\n5,1\n", r"is in \[lb\]"),
        (KILOS.replace("kg", "mW"), "w,b\n5 MW,1\n", "is in MW"),
        ("u,y\n1,0.5\n2,1.5\n3,2.7\n", "1,5\n2,5\n", "decimal comma, or an input and its target"),
    ],
)
def test_later_data_that_cannot_be_answered_is_refused(saved, training, later, cause):
    data = read_training(saved(training))
    with pytest.raises(InputError, match=cause):
        data.read_alike(saved(later))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("p,y\n5 mW,u\n5 MW,v\n", "mixes units: '5 mW' and '5 MW'"),
        ("p,y\n5 kg,u\n7 lb,v\n$3,v\n", "mixes units"),
        ("p;y\n1.5;u\n2,5;v\n", "mixes decimal commas and points"),
        ("class,age,survived\n1,20,0\n2,30,1\n3,40,1\n", "may be 'class' or 'survived'"),
        ("label,a,target\n1,20,0\n2,30,1\n", "may be 'label' or 'target'"),
        ("400,417,420,445,sort\n" + SPECTRA, "may be a header or a sample"),
        ("450.5,630,512,7,sort\n" + SPECTRA * 2, "may be a header or a sample"),
        ("label,a,outcome\n1,20,0\n2,30,1\n", "may be 'label' or 'outcome'"),
        ("0,1,2,3\n4,1,1,0\n5,2,0,1\n", "may be a header or a sample"),
        ("a,b\n0.5,1,2\n0.7,3,4\n", "has 2 names, but the rows have 3 cells"),
    ],
)
def test_two_readings_are_refused_and_named(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_training(saved(text))


@pytest.mark.parametrize(
    "header",
    ["400,410,420,430,label", "400,410,420,430,sort", "4nm,5nm,6nm,9nm,sort", "0,1,2,3,sort"],
)
def test_numbers_may_name_columns(saved, header):
    data = read_training(saved(f"{header}\n{SPECTRA}"))
    assert (data.header, len(data.x), data.labels) == (tuple(header.split(",")), 8, ("u", "v"))


def test_years_may_name_columns_beside_row_names(saved):
    rows = "".join(f"land {n},{n},{n * n},{n}.5\n" for n in range(8))
    assert read_training(saved(f"land,2019,2020,2021\n{rows}")).target == "2021"


def test_a_last_category_named_like_a_total_is_kept(saved):
    assert len(read_training(saved("kind,a\n" + "Poor,2\n" + "Average,1\n" * 2000)).x) == 2001


def test_a_table_of_words_needs_no_header(saved):
    assert len(read_training(saved("red,big,u\nred,small,v\nblue,big,u\n")).x) == 3


def test_a_number_format_is_decided_from_the_whole_column(saved):
    rows = "".join(f"1.200;1.300 €;{'uv'[n % 2]}\n" for n in range(600))
    data = read_training(saved(f"a;b;y\n{rows}2,5;7 €;u\n"))
    assert data.x[[0, -1]].tolist() == [[1200, 1300], [2.5, 7]]


@settings(max_examples=60)
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=8),
    st.sampled_from([";", "\t", "|", ","]),
    st.sampled_from([",.", ".,"]),
    st.sampled_from(["{:.2f}", "{:,.2f}", "{:,.2f} €", "{:,.2f}kg"]),
    st.booleans(),
)
def test_every_row_of_any_dialect_is_read(saved, cents, separator, marks, form, named):
    words = [form.format(n / 100).translate(str.maketrans(",.", marks)) for n in cents]
    rows = [("a", "b")] * named + [(f'"{word}"', "3") for word in words]
    data = read_inputs(saved("".join(separator.join(row) + "\n" for row in rows)), 2)
    assert data.x.tolist() == [[n / 100, 3] for n in cents]


@pytest.mark.parametrize(
    ("counts", "labels"),
    [
        ({"AA": 81, "Aa": 18, "aa": 1}, ("AA", "Aa", "aa")),
        ({"CO": 30, "Co": 10, "Fe": 9}, ("CO", "Co", "Fe")),
        ({"cat": 50, "Cat": 2, "CAT": 1, "cat.": 20, "dog": 5}, ("cat", "dog")),
        ({"a": 50, "A": 1, "1": 3, "1.0": 2}, ("1", "A", "a")),
    ],
)
def test_letter_case_tells_labels_apart_unless_it_is_a_rare_slip(counts, labels):
    y = np.repeat(list(counts), list(counts.values()))
    data = read_training(({"gene": y}, y))
    assert data.labels == tuple(column.category for column in data.columns) == labels
    assert (data.x.argmax(axis=1) == data.classes).all() and data.x.sum() == len(y)
    assert spelling.label_indices(np.array(["aA"]), ["AA", "Aa"]).tolist() == [-1]


@pytest.mark.parametrize("name", ["sample", "timestamp", "Time (s)", "time_ms", "Sample No"])
def test_a_clock_or_counter_is_no_input(name):
    rising, y = np.arange(30) * 3 + 100, np.arange(30) // 15
    assert read_training({name: rising, "a": rising % 7, "y": y}).x.shape == (30, 1)
    assert read_training({name: rising % 11, "a": rising, "y": y}).x.shape == (30, 2)


def test_time_alone_is_an_input():
    assert read_training({"time": np.arange(30), "y": np.arange(30) / 7}).x.shape == (30, 1)


@pytest.mark.parametrize(
    ("name", "shape", "first", "target"),
    [
        ("housing.data", (506, 13), 0.00632, "column14"),
        ("seeds_dataset.txt", (210, 7), 15.26, "column8"),
        ("glass.data", (214, 9), 1.52101, "column11"),
        ("occupancy.txt", (None, 5), 23.7, "Occupancy"),
    ],
)
def test_public_tables(shared_data, name, shape, first, target):
    path = shared_data / "tables" / name
    data = read_training(path)
    rows = shape[0] or len(path.read_text().splitlines()) - 1
    assert (data.x.shape, data.x[0, 0], data.target) == ((rows, shape[1]), first, target)
    again = data.read_alike(path)
    assert np.array_equal(again.x, data.x) and np.array_equal(again.y, data.y)


def test_a_very_wide_table_is_read(saved):
    rows = [[f"g{n}" for n in range(15_000)], ["0.5"] * 15_000, ["2"] * 15_000]
    assert read_training(saved("\n".join(map(",".join, rows)))).x.shape == (2, 14_999)


def test_one_long_cell_does_not_widen_the_others(saved):
    path = saved("a,b,y\n" + "1,p,u\n2,q,v\n" * 10_000 + f"3,{'r' * 200},{'w' * 200}\n")
    tracemalloc.start()
    data = read_training(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.x.shape == (20_001, 4) and peak < 20_000 * 200 * 4 / 2


def test_drawings_on_transparency_stay_distinct(tmp_path):
    shapes = np.array([np.eye(3), np.tri(3)], np.uint8)

    def draw(ink):
        for name, shape in zip("ab", shapes, strict=True):
            pixels = np.dstack([np.broadcast_to(ink, (3, 3)), 255 * shape]).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / f"{name}.png")
        return read_patterns(tmp_path).codes.reshape(2, 3, 3).tolist()

    assert (draw(255), draw(0)) == (shapes.tolist(), (1 - shapes).tolist())
    with pytest.raises(InputError, match="differ only in what is transparent"):
        draw(255 - 255 * np.eye(3))
