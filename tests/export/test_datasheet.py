"""A reader who follows the data sheet alone must get the design's own numbers."""

import re
from dataclasses import replace

import numpy as np
import pytest

import neurogate
from neurogate import Design
from neurogate.golden.design import Column
from tests.export.designs import controller, memory, network

rng = np.random.default_rng(0)
X = rng.uniform(0, 1, (60, 3)) * [1, 100, 5] + [0, 1000, -20]
Y = 70 + X[:, 0] * 10


def sheet_of(design, folder):
    return design.verilog(folder).datasheet.read_text("utf-8")


def codes_in(sheet, title):
    """Each code's name or its run's, its step and its offset."""
    table = sheet.split(f"## {title}")[1].split("##")[0]
    rows = re.findall(r"^\| (.*) \| \d+:\d+ \| (?:(\d+) × )?\w+ \| (\S+) \| (\S+) \|$", table, re.M)
    rows = [row for row in rows for _ in range(int(row[1] or 1))]
    names, _, steps, offsets = zip(*rows, strict=True)
    return names, np.array(steps, float), np.array(offsets, float)


def regressor():
    return neurogate.learn((X, Y), rule="delta", epochs=1)


def hebbian():
    return neurogate.learn(X, rule="hebb", epochs=1)


@pytest.mark.parametrize("make", [regressor, hebbian, controller, memory])
def test_results_decode_as_the_design_answers(make, tmp_path):
    design = make()
    _, steps, offsets = codes_in(sheet_of(design, tmp_path), "Result")
    results = design.model.start().compute(design.model.probes(rng, 8)[0]).codes
    wanted = design.model.answers(results).outputs
    np.testing.assert_allclose((results * steps + offsets)[:, -wanted.shape[1] :], wanted)


def test_a_learners_sample_has_the_scaling_of_its_inputs_and_its_target(tmp_path):
    design = regressor()
    _, steps, offsets = codes_in(sheet_of(design, tmp_path), "Sample")
    codes = np.floor((np.column_stack([X, Y]) - offsets) / steps + 0.5).astype(np.int64)
    runner = design.model.start()
    runner.compute(codes, np.ones(len(codes), np.int64))
    with design.open() as chip:
        for x, y in zip(X, Y, strict=True):
            chip.learn(x, y)
        wanted = chip.step(X[0])
    assert design.model.answers(runner.compute(codes[:1]).codes).outputs[0] == wanted


def test_a_learner_of_classes_says_which_targets_teach_one(tmp_path):
    design = neurogate.learn((X, np.where(Y > 75, "high", "low")), rule="delta", epochs=1)
    assert "its target the code 4096 and the others 0" in sheet_of(design, tmp_path)


def test_a_memorys_neurons_are_named_in_their_order_after_the_header(tmp_path):
    columns = tuple(map(Column, "abcdef"))
    model = replace(memory().model, order=np.array([2, 0, 1, 5, 4, 3]), columns=columns)
    names, steps, _ = codes_in(sheet_of(Design(model), tmp_path), "Sample")
    assert names == ("read", "repeats", *"cabfed")
    assert steps.tolist() == [1, 1, *[2] * 6]


def test_equal_rows_are_one_row_and_others_are_not(tmp_path):
    model = network((784, 2, 2)).model
    assert "| x\\[0\\] to x\\[783\\] | 6271:0 | 784 × s8 |" in sheet_of(Design(model), tmp_path)
    steps = np.where(np.arange(784) == 100, 0.5, 1.0)
    columns = tuple(Column(f"pixel{k + 1}") for k in range(784))
    model = replace(model, input=replace(model.input, steps=steps), columns=columns)
    names, stated, _ = codes_in(sheet_of(Design(model), tmp_path), "Sample")
    assert [*dict.fromkeys(names)] == ["pixel1 to pixel100", "pixel101", "pixel102 to pixel784"]
    assert stated.tolist() == steps.tolist()
