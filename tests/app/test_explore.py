import csv
import os

import numpy as np
import onnx
import pytest

import neurogate
from neurogate.common.errors import InputError
from neurogate.verbs.exploring import workers
from neurogate.verbs.exploring.folder import Folder
from tests.onnx_models import chain

rng = np.random.default_rng(0)
X, W = rng.normal(size=(300, 4)), rng.normal(size=(4, 3))
DATA = X, (X @ W).argmax(axis=1)
MODEL = {"board": "icebreaker", "calibrate": DATA, "bits": [2, 4, 6, 8]}


def test_the_best_designs_are_saved_and_cost_what_the_table_says(cli, tmp_path):
    np.savez(tmp_path / "d.npz", x=DATA[0], y=DATA[1])
    options = "--hidden", 2, "--hidden", "6,4", "--bits", "8", "--board", "icebreaker"
    found = cli("explore", tmp_path / "d.npz", *options, "-o", tmp_path / "out", "--json").json
    with (tmp_path / "out" / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["design"] for row in rows} == {"hidden2-8bit", "hidden6x4-8bit"}
    assert {row["engine"] for row in rows} == {"folded", "unrolled"}
    assert 0 < sum(row["best"] == "True" for row in rows) == len(found["best"]) < len(rows)
    assert found["best"][0]["quality"] == max(float(row["quality"]) for row in rows)
    assert min(one["lut"] for one in found["best"]) == min(int(row["lut"]) for row in rows)
    for one in found["best"]:
        design = neurogate.load(tmp_path / "out" / "best" / f"{one['design']}.ng")
        facts = design.info(board="icebreaker", engine=one["engine"], lanes=one["lanes"])
        assert facts["resources"]["lut"] == one["lut"]
        assert design.report["accuracy"] == one["quality"]
    assert (tmp_path / "out" / "results.png").stat().st_size > 5000


def test_a_run_goes_on_after_an_interruption(tmp_path, monkeypatch):
    record, allowed = Folder.record, iter(range(2))

    def interrupted(*arguments):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        record(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Folder, "record", interrupted)
        neurogate.explore(W, tmp_path, jobs=1, **MODEL)
    resumed = neurogate.explore(W, tmp_path, jobs=1, **MODEL)
    assert (resumed.resumed, resumed.trials) == (2, 4)
    assert resumed.choices == neurogate.explore(W, tmp_path / "fresh", jobs=1, **MODEL).choices

    (tmp_path / "best" / "mine.ng").write_text("the user's own")
    other = neurogate.explore(-W, tmp_path, jobs=1, **MODEL | {"bits": [8]})
    assert other.resumed == 0
    assert {path.stem for path in (tmp_path / "best").iterdir()} == {"8bit", "mine"}


def test_a_model_with_no_data_gives_costs_but_no_designs(cli, tmp_path):
    onnx.save(chain(["N", 4], ("MatMul", W)), tmp_path / "m.onnx")
    options = "--board", "hx8k-evn", "--bits", 6, "-o", tmp_path
    done = cli("explore", tmp_path / "m.onnx", *options)
    assert done.status == 0 and "random inputs" in done.err and "unrolled" in done.out
    assert not (tmp_path / "best").exists()


def test_a_cluster_that_loses_a_worker_gives_the_same_choices(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    run_trial, lost = workers.run_trial, tmp_path / "lost"

    def fatal_once(study, trial):
        if trial.bits == 6 and not lost.exists():
            lost.touch()
            os._exit(1)
        return run_trial(study, trial)

    local = neurogate.explore(W, tmp_path / "local", jobs=1, **MODEL)
    monkeypatch.setattr(workers, "run_trial", fatal_once)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        address = cluster.scheduler_address
        remote = neurogate.explore(W, tmp_path / "remote", scheduler=address, **MODEL)
    assert lost.exists() and remote.choices == local.choices

    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0.5)
    with pytest.raises(InputError, match="no Dask scheduler"):
        neurogate.explore(W, tmp_path / "gone", scheduler=address, **MODEL)
