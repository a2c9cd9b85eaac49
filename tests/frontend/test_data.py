import gzip
import re

import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurogate.common.errors import InputError
from neurogate.frontend.data import amounts, spelling
from neurogate.frontend.data.datasets import read_inputs, read_training
from neurogate.frontend.data.quality import accuracy, measure
from neurogate.frontend.data.results import write_answers
from neurogate.frontend.data.table import DataTable
from neurogate.frontend.hopfield.patterns import read_patterns
from neurogate.golden.design import Answers, Column

CLEAN = """id,length,colour,kind
1,5.5,red,cat
2,-4.25,green,dog
3,1200.5,red,cat
4,6.5,green,dog
5,0.125,red,dog
"""
X = [[5.5, 0, 1], [-4.25, 1, 0], [1200.5, 0, 1], [6.5, 1, 0], [0.125, 0, 1]]
COLUMNS = (Column("length"), Column("colour", "green"), Column("colour", "red"))
AS_SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "a byte order mark and mixed line ends": "\ufeff" + CLEAN.replace("\n", "\r\n", 3),
    "a title": "Pets\n\n" + CLEAN,
    "a padded title": "Pets,,,\n,,,\n" + CLEAN,
    "comments": "# Exported: 2024\n# By: a vet\n" + CLEAN,
    "export details": "2024\nMade by,a vet,today\nExported,2024,3,\n" + CLEAN,
    "groups above the names": "Pet,Size,,Sort\n" + CLEAN,
    "runs of spaces": CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "doubled tabs": CLEAN.replace(",", "\t").replace("red\t", "red\t\t", 1),
    "quotes with padding": CLEAN.replace("red", '"red" '),
    "single quotes": CLEAN.replace("red", "'red'"),
    "R's row names": re.sub(r"(?m)^(\d)", r'"\1"', CLEAN.removeprefix("id,")),
    "units": CLEAN.replace("kind\n", "kind\n,cm,,\n"),
    "empty rows": CLEAN.replace("dog\n", "dog\n\n  \n,,,\n"),
    "padding": CLEAN.replace(",", " , "),
    "a separator at the end": CLEAN.replace("\n", ",\n"),
    "letter case": CLEAN.replace("5.5,red", "5.5,RED").replace("green,dog", "green,Dog", 1),
    "a true minus sign": CLEAN.replace("-", "−"),
    "a row with no label": CLEAN + "6,1.5,red,\n",
    "a label that R left out": CLEAN + "6,1.5,red,NA\n",
    "a full stop": CLEAN.replace("0.125,red,dog", "0.125,red.,dog."),
    "totals": CLEAN + "Total,1208.375,,\nAverage,241.675,,\n",
    "a unit in each cell": re.sub(r"(\.\d+)", r"\1 m²", CLEAN),
    "money": re.sub(r"(\d+\.)", r"$\1", CLEAN),
    "an accountant's minus": CLEAN.replace("-4.25", "(4.25)"),
    "Markdown": re.sub(
        "(?m)^(.+)$", r"|\1|", CLEAN.replace("kind", "kind\n---,---,---,---")
    ).replace(",", "|"),
    "a code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="data.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_reads_the_same_however_it_was_saved(saved, form):
    data = read_training(saved(AS_SAVED[form]))
    assert data.x.tolist() == X
    assert data.y.tolist() == ["cat", "dog", "cat", "dog", "dog"]
    columns = tuple(Column(column.name, column.category, column.fill) for column in data.columns)
    assert (columns, data.target, data.labels) == (COLUMNS, "kind", ("cat", "dog"))


def test_points_group_thousands_where_commas_are_decimal(saved):
    assert read_inputs(saved("a;b\n1.200;1,5\n30;2,250\n"), 2).x.tolist() == [
        [1200, 1.5],
        [30, 2.25],
    ]
    with pytest.raises(InputError, match="decimal point or a thousands separator"):
        read_training(saved('a,b,c,y\n1.200,"1,2",0.5,u\n3.400,"2,3",1,v\n'))


def test_a_first_row_of_accountants_negatives_is_no_title(saved):
    assert read_inputs(saved("a,b\n(1),2-\n3,4\n5,6\n"), 2).x.tolist() == [[-1, -2], [3, 4], [5, 6]]


def test_prices_are_no_classes(saved):
    rows = "".join(f'{n},"${n},{n}00.50"\n' for n in range(1, 6))
    assert read_training(saved(f"a,price\n{rows}")).y[:2].tolist() == [[1100.5], [2200.5]]


def test_a_total_that_other_rows_have_too_is_a_label(saved):
    assert len(read_training(saved("kind,a\nTotal,1\npart,2\npart,4\nTotal,3\n"), "kind").x) == 4


def test_the_header_that_numpy_writes_is_heeded(tmp_path):
    np.savetxt(tmp_path / "x.csv", [[1, 2], [3, 5]], delimiter=",", header="b,a")
    samples = read_inputs(tmp_path / "x.csv", 2, (Column("a"), Column("b")))
    assert samples.x.tolist() == [[2, 1], [5, 3]]


@pytest.mark.parametrize("form", ["2024-03-0{}", "{}/3/24", "0{}.03.2024 12:00"])
def test_dates_are_left_out_even_if_few(saved, form):
    rows = "".join(f"{form.format(1 + n % 2)},{n},{n % 3}\n" for n in range(9))
    assert read_training(saved(f"day,a,y\n{rows}")).columns == (Column("a"),)


def test_a_spare_column_is_the_target_only_if_it_must_be(saved):
    for text in ("time,u\n0,0\n0.1,0\n0.2,1\n", "weight,u\n3,0.5\n1,0.7\n2,0.2\n"):
        with pytest.raises(InputError, match=r"takes 1 value per sample.*, u\); keep only"):
            read_inputs(saved(text), 1)
    assert read_inputs(saved("u,digit\n3,0\n1,1\n2,0\n"), 1).x.tolist() == [[3], [1], [2]]


@pytest.mark.parametrize("row", [{"colour": "red", "length": 2}, [2, "red"], (2, "red"), [2, 0, 1]])
def test_one_sample_may_stand_alone(row):
    assert read_inputs(row, 3, COLUMNS).x.tolist() == [[2, 0, 1]]


def test_arrays_may_have_gaps_and_come_as_to_scikit_learn():
    data = read_training(np.array([[1, 2], [np.nan, 4], [5, 6]]), np.array(["u", "v", "u"]))
    assert (data.x[:, 0].tolist(), data.labels) == ([1, 3, 5], ("u", "v"))
    assert read_inputs([np.nan, 0], 2, data.columns).x.tolist() == [[3, 0]]
    with pytest.raises(InputError, match="row 1 of column 'column2' is infinite"):
        read_inputs([0, np.inf], 2, data.columns)


def test_patterns_keep_their_names_beside_a_remark(saved):
    patterns = read_patterns(saved("id,name,a,b,remark\n1,up,1,0,checked\n2,down,0,1,checked\n"))
    assert (patterns.names, patterns.codes.tolist()) == (("up", "down"), [[1, 0], [0, 1]])


def test_parquet_gzip_and_odd_names(saved, tmp_path):
    duckdb.read_csv(saved(CLEAN)).write_parquet(str(tmp_path / "a[1].parquet"))
    assert read_training(tmp_path / "a[1].parquet").x.tolist() == X
    assert read_training(saved(gzip.compress(CLEAN.encode()), "a[1].csv.gz")).x.tolist() == X


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no samples"),
        (CLEAN.replace("6.5", "6.5 cm"), "'length'.*row 4 is '6.5 cm'"),
        (CLEAN.replace("6.5", "inf"), "row 4 of column 'length' is infinite"),
        (CLEAN.replace("6.5,", ""), "line 5"),
        ("1,2\n1,2\n3,4,5\n6,7,8\n7,8,9\n", "line 1"),
        ('a,b\n"1,234",x\n"2,500",y\n', "decimal comma or a thousands separator"),
        (CLEAN.replace("dog", "cat"), "always 'cat'"),
        (CLEAN.replace("red", "rød").encode("latin-1"), "UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_training(saved(text))


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}], object))
    with pytest.raises(InputError, match="Python objects"):
        read_training(tmp_path / "x.npy")


def test_an_empty_cell_takes_the_median_only_where_training_had_one(saved, caplog):
    data = read_training(saved(CLEAN.replace("1200.5", "NA")))
    assert data.columns[0].fill == data.x[2, 0] == (0.125 + 5.5) / 2
    with pytest.raises(InputError, match="row 3 of column 'length' is empty"):
        read_inputs(saved(CLEAN.replace("1200.5", "")), 3, COLUMNS)


def test_columns_are_matched_by_name(saved):
    samples = read_inputs(saved("Colour,note,ＬENGTH\ngreen,a,2\nblue,b,3\n"), 3, COLUMNS, "kind")
    assert (samples.x.tolist(), samples.y) == ([[2, 1, 0], [3, 0, 0]], None)
    assert read_inputs(saved("2,red\n3,green\n"), 3, COLUMNS).x.tolist() == [[2, 0, 1], [3, 1, 0]]
    assert read_inputs(saved("label,colour,length\ncat,red,2\n"), 3, COLUMNS).y.tolist() == ["cat"]
    with pytest.raises(InputError, match="needs the column length"):
        read_inputs(saved("colour,width\nred,1\n"), 3, COLUMNS)


def test_a_table_with_no_header_keeps_its_target_where_it_was(saved):
    path = saved("0,1.5,2\n1,2.5,3\n0,3.5,5\n")
    data = read_training(path, "1")
    again = read_inputs(path, 2, data.columns, data.target, data.labels)
    assert data.x.tolist() == again.x.tolist() == [[1.5, 2], [2.5, 3], [3.5, 5]]
    assert again.y.tolist() == ["0", "1", "0"]
    with pytest.raises(InputError, match="takes 7 values per sample"):
        read_inputs(path, 7)


def test_classes_and_regression_are_told_apart():
    x, numbers = np.zeros((60, 2, 2)), np.arange(60)
    assert read_training((x, numbers % 12 * 1.0)).labels == tuple(map(str, range(12)))
    assert read_training((x, np.eye(3)[numbers % 3])).classes.tolist() == (numbers % 3).tolist()
    assert read_training((x, numbers)).y.shape == (60, 1)
    assert read_training((x, numbers % 3), task="regression").labels == ()
    assert read_training({"a": numbers / 7, "b": numbers / 3, "c": numbers}, "a,b").y.shape == (
        60,
        2,
    )
    assert read_training(x, supervised=False).x.shape == (60, 4)


def test_a_split_keeps_each_class_in_proportion():
    kept, held = read_training((np.arange(100), np.arange(100) < 10)).split(0.2, seed=1)
    assert sorted([*kept.x[:, 0], *held.x[:, 0]]) == list(range(100))
    assert np.bincount(held.classes).tolist() == [18, 2]


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=6))
def test_numbers_survive_being_spelled(values):
    assert DataTable([amounts.join(spelling.spell(np.array(values)))]).numbers(0).tolist() == values


def test_accuracy_sees_through_spelling_and_skips_missing_labels():
    assert accuracy(["1", "2", "2"], np.array([1.0, 1.0, np.nan])) == 0.5
    y = read_inputs(
        (np.eye(4), ["cat", "DOG", "1.0", "Co"]), 4, labels=("1", "CO", "Cat", "Co", "dog")
    ).y
    assert accuracy(["Cat", "dog", "1", "CO"], y) == 0.75
    found = measure(Answers(np.array([[1.0], [2.0]]), ("y",)), np.array([[0.0], [2.0]]))
    assert found == {"r2": 0.5, "rmse": 0.5**0.5}


def test_answers_stay_text_in_a_spreadsheet(tmp_path):
    answers = Answers(np.array([[0.5], [-2]]), ("@y",), np.array(["=1+1", "-1"]))
    write_answers(tmp_path / "out.csv", answers)
    assert (tmp_path / "out.csv").read_text() == "'@y,label\n0.5,'=1+1\n-2.0,-1\n"
    write_answers(tmp_path / "out.npy", answers)
    assert np.load(tmp_path / "out.npy").tolist() == [[0.5], [-2]]
    with pytest.raises(InputError, match="csv"):
        write_answers(tmp_path / "out.xlsx", answers)
