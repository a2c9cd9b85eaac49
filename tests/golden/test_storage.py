import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogate.common.errors import InputError
from neurogate.common.files import atomic_file
from neurogate.common.folders import atomic_folder
from neurogate.golden import storage
from neurogate.plan.plan import digest
from tests.graphs import random_graph
from tests.networks import random_network

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    network = random_network((5, 4, 4, 3), activations=("tanh", "relu"), table_bits=12, gains=True)
    path = tmp_path_factory.mktemp("saved") / "net.ng"
    storage.save(path, network, {"accuracy": 0.5})
    return path, network


def test_a_design_comes_back_whole_and_saves_to_the_same_bytes(saved, tmp_path):
    path, network = saved
    model, report = storage.load(path)
    assert (digest(model), report) == (digest(network), {"accuracy": 0.5})
    storage.save(tmp_path / "again.ng", model, report)
    assert (tmp_path / "again.ng").read_bytes() == path.read_bytes()


@given(st.integers(0, 1000))
def test_any_graph_comes_back_whole(saved, seed):
    graph, path = random_graph(seed), saved[0].with_name("graph.ng")
    storage.save(path, graph, {})
    assert digest(storage.load(path)[0]) == digest(graph)


@pytest.mark.parametrize("path", sorted(STORED.glob("*.ng")), ids=lambda path: path.stem)
def test_stored_files_of_every_format_still_open_and_give_the_same_results(path, tmp_path):
    """These files and their results are never made anew: they stand for users' own."""
    known = json.loads(path.with_suffix(".json").read_text())
    storage.save(tmp_path / "again.ng", *storage.load(path))
    for model, _ in map(storage.load, (path, tmp_path / "again.ng")):
        outcome = model.start().compute(np.array(known["samples"]), np.array(known["flags"]))
        assert model.kind == path.stem.partition("-")[0]
        assert outcome.codes.tolist() == known["results"]


def edited(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["design.json"])
    change(header)
    copy = path.with_name("edited.ng")
    with zipfile.ZipFile(copy, "w") as archive:
        for name, content in (members | {"design.json": json.dumps(header)}).items():
            archive.writestr(name, content)
    return copy


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(version=99), "version 99.*upgrade"),
        (lambda header: header.update(kind="os:system"), "damaged"),
        (lambda header: header["model"]["nodes"][0]["biases"].update(dtype="object"), "damaged"),
        (lambda header: header["model"]["nodes"].pop(0), "does not exist yet"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(saved, change, message):
    with pytest.raises(InputError, match=message):
        storage.load(edited(saved[0], change))


@settings(max_examples=150)
@given(st.data())
def test_any_value_anywhere_in_the_header_loads_or_is_refused(saved, data):
    def change(node):
        while True:
            key = data.draw(
                st.sampled_from(list(node if isinstance(node, dict) else range(len(node))))
            )
            if not (
                isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5))
            ):
                node[key] = data.draw(st.sampled_from([None, -1, 0, 2**70, 1.5, "x", [], {}, True]))
                return
            node = node[key]

    try:
        model, _ = storage.load(edited(saved[0], change))
    except InputError:
        return
    outcome = model.start().compute(model.probes(np.random.default_rng(0), 4)[0])
    assert len(model.answers(outcome.codes).outputs) == 4


@given(st.floats(0, 0.999), st.booleans())
def test_a_cut_or_flipped_file_is_refused_or_unchanged(saved, place, cut):
    path, network = saved
    raw = bytearray(path.read_bytes())
    raw[int(place * len(raw))] ^= 0x10
    damaged = path.with_name("damaged.ng")
    damaged.write_bytes(raw[: int(place * len(raw))] if cut else raw)
    try:
        assert digest(storage.load(damaged)[0]) == digest(network)
    except InputError as error:
        assert "damaged.ng" in str(error)


def test_a_failed_write_leaves_the_earlier_output_and_no_scraps(tmp_path):
    (tmp_path / "old.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "old.txt") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(OSError, match="No space"), atomic_folder(tmp_path) as scratch:
        (scratch / "old.txt").write_text("half")
        raise OSError("No space left on device")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.txt": "old"}
