"""No output takes the place of an input, of another output, or of a user's file in a folder."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import neurogate
from neurogate import InputError
from neurogate.common.folders import RECORD, atomic_folder
from tests.export.designs import network, run_bench
from tests.onnx_models import chain

rng = np.random.default_rng(0)
X, W = rng.normal(size=(60, 5)), rng.normal(size=(5, 3))
TABLE = "a,b,c,d,e,y\n" + "".join(f"{','.join(map(str, x))},{int(x[0] > 0)}\n" for x in X)
BOARD = 'device = "iCE40UP5K"\npackage = "sg48"\nclock_mhz = 12\npins = {clock=35, rx=6, tx=9}\n'


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name in ("d.data", "other.data", "d.csv", "results.csv", "table.png"):
        (folder / name).write_text(TABLE)
    (folder / "link.ng").symlink_to("d.data")
    (folder / "link.svg").symlink_to("net.ng")
    (folder / "here").symlink_to(".")
    for name in ("graph.0", "graph.svg"):
        (folder / name).write_text("3 2\n1 2 1\n2 3 1\n")
    for name in ("board.cfg", "board.svg", "report.html"):
        (folder / name).write_text(BOARD)
    for name in ("net.ng", "net.csv", "net.svg", "neurogate_top.md"):
        network().save(folder / name)
    (folder / "yosys.log").write_text("library (cells) {}")
    (folder / "images").mkdir()
    for name, pixels in zip("ab", (np.eye(4), np.tri(4)), strict=True):
        Image.fromarray(pixels.astype(bool)).save(folder / "images" / f"{name}.png")
    neurogate.store(folder / "images").save(folder / "memory.ng")
    apart = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    onnx.save(chain(["N", 5], ("MatMul", W)), folder / "model.onnx", **apart)
    shutil.copy(folder / "model.onnx", folder / "model.graph")
    return folder


@pytest.fixture
def work(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work", symlinks=True))
    os.link("d.data", "hard.ng")
    os.link("d.data", "hard.csv")
    os.mkfifo("pipe")
    return Path.cwd()


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


REFUSED = {
    "is an input": [
        "train d.data -o d.data",
        "train d.data -o link.ng",
        "train link.ng -o hard.ng",
        "train d.data -o here/images/../d.data",
        "train d.data --test other.data -o other.data",
        "import model.graph --calibrate d.data -o model.graph",
        "import model.onnx --calibrate d.data -o d.data",
        "import model.onnx --calibrate d.data -o weights.bin",
        "learn d.data --rule delta -o hard.ng",
        "learn d.data --rule delta --test table.png --picture table.png -o new.ng",
        "learn d.data --rule delta --start net.ng -o net.ng",
        "learn d.data --rule delta --start net.ng --picture link.svg -o new.ng",
        "learn d.data --rule delta --board board.cfg -o board.cfg",
        "store images -o images/a.png",
        "store images --picture images/b.png -o new.ng",
        "solve graph.0 -o graph.0",
        "solve graph.svg --picture graph.svg",
        "info net.svg --draw net.svg",
        "info net.ng --board board.svg --draw board.svg",
        "run net.ng d.data -o hard.csv",
        "run memory.ng images --picture images/a.png",
        "verify net.ng d.data --vcd d.data",
        "verify net.ng --vcd link.svg",
        "verify net.ng --board board.cfg --vcd board.cfg",
        "faults net.ng table.png -o table.png",
    ],
    "two outputs": [
        "solve graph.0 -o new.png --picture here/new.png",
        "learn d.data --rule delta -o new --picture new/curve.png",
    ],
    "did not write it": [
        "explore results.csv --board icebreaker -o .",
        "verilog neurogate_top.md --lanes 1 -o .",
        "build net.ng --board report.html --lanes 1 -o here",
        "build net.ng --liberty yosys.log --lanes 1 -o .",
    ],
    "is a file": ["train d.data -o d.data/net.ng", "verilog net.ng -o d.data/verilog"],
    "device or a pipe": ["verify net.ng --vcd pipe"],
}


@pytest.mark.parametrize(
    ("line", "cause"), [(line, cause) for cause, lines in REFUSED.items() for line in lines]
)
def test_a_clash_is_refused_before_the_work(cli, work, line, cause):
    before = contents(work)
    done = cli(*line.split())
    assert done.status == 2 and cause in done.err
    assert "...\n" not in done.err, "a long task began"
    assert contents(work) == before


@pytest.mark.parametrize(
    "call",
    [
        lambda: neurogate.train("d.data", hidden=0, bits=8).save("link.ng"),
        lambda: neurogate.solve("graph.0", reads=1).design.save("graph.0"),
        lambda: neurogate.store("images").save("images/a.png"),
        lambda: neurogate.load("net.csv").run(X, output="net.csv"),
        lambda: neurogate.load("net.ng").run(Path("d.csv"), output="./d.csv"),
        lambda: neurogate.load("net.ng").verify(vcd="net.ng"),
        lambda: neurogate.load("net.ng").info(draw="link.svg"),
        lambda: neurogate.learn(
            "d.data", rule="delta", start=neurogate.load("net.svg"), picture="net.svg"
        ),
    ],
)
def test_python_refuses_alike(work, call):
    before = contents(work)
    with pytest.raises(InputError, match="is an input"):
        call()
    assert contents(work) == before


def test_an_input_of_one_command_may_be_the_output_of_the_next(cli, work):
    design = neurogate.load("net.ng")
    design.run("d.csv")
    design.run(X, output="d.csv")
    design.save("net.ng")
    for line in (
        "learn d.data --rule delta --epochs 1 -o learner.ng",
        "learn d.data --rule delta --epochs 1 --start learner.ng -o learner.ng",
        "store images -o images/memory.ng",
        "store images -o images/memory.ng",
    ):
        assert cli(*line.split()).status == 0, line
    assert Path("d.csv").read_text() != TABLE


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("verilog net.ng --name top", "top.v"),
        ("verilog net.ng --name top", "top_tb.v"),
        ("verilog net.ng", "expected.hex"),
        ("build net.ng --board icebreaker", "icebreaker.bin"),
        ("build net.ng --board icebreaker", "failed/yosys.log"),
        ("explore d.data --board icebreaker", "results.png"),
        ("explore d.data --board icebreaker --hidden 2 --bits 4", "best/hidden2-4bit.ng"),
        ("demo", "digits.csv"),
        ("demo", "verilog/neurogate_top.v"),
        ("demo", "icebreaker/report.html"),
    ],
)
def test_a_users_file_in_an_output_folder_stays(cli, work, line, name):
    own = Path("project", name)
    own.parent.mkdir(parents=True)
    own.write_text("the user's own")
    done = cli(*line.split(), "-o", "project")
    assert done.status == 2 and str(own) in done.err
    assert contents("project") == {own: b"the user's own"}


ACTIONS = st.tuples(st.sampled_from(["write", "edit", "remove"]), st.sets(st.sampled_from("abc")))


@settings(max_examples=25)
@given(st.lists(ACTIONS, max_size=8))
def test_a_folder_is_refused_just_when_a_users_text_would_be_lost(tmp_path_factory, actions):
    folder, texts = tmp_path_factory.mktemp("folder"), {}
    for step, (action, names) in enumerate(actions):
        if action == "write":
            at_risk = any(texts.get(name, "").startswith("edit") for name in names)
            try:
                with atomic_folder(folder) as scratch:
                    for name in names:
                        (scratch / name).write_text(f"write {step}")
            except InputError:
                assert at_risk
                names = ()
            else:
                assert not at_risk
        for name in names:
            texts[name] = f"{action} {step}"
            if action == "edit":
                (folder / name).write_text(texts[name])
            elif action == "remove":
                (folder / name).unlink(missing_ok=True)
                del texts[name]
        assert {p.name: p.read_text() for p in folder.iterdir() if p.name != RECORD} == texts


def test_exports_share_a_folder_and_can_be_made_anew_wherever_it_moves(tmp_path):
    first = network(seed=1).verilog(tmp_path / "old", name="a", lanes=1)
    (tmp_path / "old").rename(folder := tmp_path / "new")
    second = network((4, 3, 2), seed=2).verilog(folder, name="a_tb", lanes=1)
    first = network((3, 3, 2), seed=3).verilog(folder, name="a", lanes=1)
    assert run_bench(first) == run_bench(second) == (0, "PASS")
    with first.verilog.open("a") as file:
        file.write("// mine\n")
    before = contents(folder)
    with pytest.raises(InputError, match="changed since"):
        network().verilog(folder, name="a")
    assert contents(folder) == before


@pytest.mark.parametrize("edited", [None, "top.v", "top_tb.v", "samples.hex"])
def test_an_export_with_no_record_is_ours_if_its_files_are_of_one_moment(tmp_path, edited):
    names = "top.v", "top.md", "samples.hex", "expected.hex", "top_tb.v"
    for name in names:
        (tmp_path / name).write_text("// Checks top against the golden model's results.")
        os.utime(tmp_path / name, (0, 1000 + (name == edited)))
    if edited:
        with pytest.raises(InputError, match="changed since"):
            network().verilog(tmp_path, name="top")
    else:
        assert run_bench(network().verilog(tmp_path, name="top", lanes=1)) == (0, "PASS")


def test_a_users_files_of_one_moment_are_not_taken_for_ours(tmp_path):
    for name in ("top.v", "top_tb.v"):
        (tmp_path / name).write_text("// the user's own")
        os.utime(tmp_path / name, (0, 1000))
    with pytest.raises(InputError, match="did not write it"):
        network().verilog(tmp_path, name="top")


def test_explore_spares_a_best_design_that_the_user_has_changed(tmp_path):
    options = {"board": "icebreaker", "calibrate": X, "jobs": 1}
    (kept,) = neurogate.explore(W, tmp_path, bits=[4], **options).designs
    network().save(kept)
    before = kept.read_bytes()
    neurogate.explore(W, tmp_path, bits=[6], **options)
    assert kept.read_bytes() == before


@pytest.mark.parametrize("umask", [0o022, 0o027, 0o002])
def test_modes_follow_the_umask_or_the_file_that_is_replaced(tmp_path, umask):
    def write():
        network().save(tmp_path / "out" / "net.ng")
        with atomic_folder(tmp_path / "out" / "folder") as scratch:
            (scratch / "file").write_text("ours")

    paths = [tmp_path / "out" / name for name in ("net.ng", "folder/file", "folder")]
    earlier = os.umask(umask)
    try:
        write()
        assert list(map(mode, paths)) == [0o666 & ~umask, 0o666 & ~umask, 0o777 & ~umask]
        for path, own in zip(paths, (0o400, 0o755, 0o711), strict=True):
            path.chmod(own)
        write()
        assert list(map(mode, paths)) == [0o400, 0o755, 0o711]
    finally:
        os.umask(earlier)
