"""However a file is damaged, it is read or refused with a message: nothing else may escape."""

import io
import os
from contextlib import suppress

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurogate
from neurogate.frontend import table
from neurogate.frontend.data import read_inputs, read_training
from neurogate.golden.errors import InputError, NeurogateError
from tests.onnx_models import chain

EXAMPLES = settings(max_examples=int(os.environ.get("NEUROGATE_FUZZ", "40")))
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 1), st.binary(max_size=1)), max_size=3)
WORDS = [
    "",
    "1",
    "2.5",
    "-3",
    "1,5",
    "1e999",
    "nan",
    "true",
    "a",
    "A",
    "id",
    "label",
    '"',
    " ",
    "é",
]
X = np.random.default_rng(0).normal(size=(40, 2))


def damaged(content, edits):
    for share, dropped, added in edits:
        place = int(share * len(content))
        content = content[:place] + added + content[place + (len(added) or dropped) :]
    return content


def read_both_ways(path):
    with suppress(InputError):
        data = read_training(path)
        assert np.isfinite(data.x).all() and len(data.x) == len(data.y)
    with suppress(InputError):
        assert read_inputs(path, 2).x.shape[1] == 2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@EXAMPLES
@given(st.integers(1, 4), st.lists(st.sampled_from(WORDS), max_size=20), st.sampled_from(",;\t"))
def test_text(folder, width, words, separator):
    rows = (separator.join(words[start : start + width]) for start in range(0, len(words), width))
    (folder / "x.csv").write_text("\n".join(rows), encoding="utf-8")
    read_both_ways(folder / "x.csv")


@pytest.mark.parametrize("suffix", ["npy", "npz", "parquet"])
@EXAMPLES
@given(edits=EDITS)
def test_arrays_and_parquet(folder, suffix, edits):
    path, buffer = folder / f"x.{suffix}", io.BytesIO()
    if suffix == "parquet":
        duckdb.sql("SELECT range / 3 a, 'k' || range % 2 b FROM range(5)").write_parquet(str(path))
        buffer.write(path.read_bytes())
    elif suffix == "npy":
        np.save(buffer, X[:3])
    else:
        np.savez_compressed(buffer, x=X[:3], y=[0, 1, 0])
    path.write_bytes(damaged(buffer.getvalue(), edits))
    read_both_ways(path)


@EXAMPLES
@given(EDITS)
def test_onnx(folder, edits):
    quant = "Quant", 0.25, 0.0, 4.0, {"signed": 0}
    steps = ("Reshape", [-1, 2]), ("Gemm", X[:2], X[2]), ("Relu",), quant, ("MatMul", X[3:5])
    content = chain(["N", 2], *steps, ("Softmax",)).SerializeToString()
    (folder / "m.onnx").write_bytes(damaged(content, edits))
    with suppress(NeurogateError):
        neurogate.import_model(folder / "m.onnx", X, bits=8)


def test_files_past_the_limits_are_refused(folder, monkeypatch):
    (folder / "wide.csv").write_text(",".join("1" * (table.MAX_COLUMNS + 1)))
    np.savez_compressed(folder / "packed.npz", x=np.zeros(2**18))
    monkeypatch.setattr(table, "MAX_BYTES", 2**20)
    for name in ("wide.csv", "packed.npz"):
        with pytest.raises(InputError, match="too large"):
            read_training(folder / name)
    with pytest.raises(InputError, match="larger than any layer"):
        neurogate.import_model(chain([1, 2], ("Expand", [2**40, 2])), X)
