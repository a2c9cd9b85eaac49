from xml.etree import ElementTree

import numpy as np
import pytest

import neurogate
from tests.networks import random_network


def drawn(design, folder):
    design.info(draw=folder / "net.svg", board="ulx3s-85f")
    svg = ElementTree.parse(folder / "net.svg")
    return {tag: svg.findall(f"{{*}}{tag}") for tag in ("circle", "path", "text")}


def test_a_network_has_a_circle_per_neuron_and_a_line_per_weight(tmp_path):
    network = random_network((3, 4, 2))
    parts = drawn(neurogate.Design(network), tmp_path)
    assert len(parts["circle"]) == 9
    assert len(parts["path"]) == sum(np.count_nonzero(layer.weights) for layer in network.layers)


def test_feedback_is_dashed_and_names_stay_text(tmp_path):
    name = "<script>&\x01"
    layer = {"name": name, "size": 1, "range": [-1, 1], "weights": {"input": [[1]], name: [[0.5]]}}
    parts = drawn(neurogate.circuit(input={"size": 1, "range": [0, 1]}, layers=[layer]), tmp_path)
    assert [path.get("stroke-dasharray") != "none" for path in parts["path"]] == [False, True]
    assert "<script>&" in [text.text for text in parts["text"]]


def test_a_large_memory_is_drawn_in_part(tmp_path):
    patterns = np.random.default_rng(0).choice([-1, 1], (3, 64))
    assert "size 64 (12 shown)" in [
        t.text for t in drawn(neurogate.store(patterns), tmp_path)["text"]
    ]


def test_another_kind_of_picture_is_refused(tmp_path):
    with pytest.raises(neurogate.InputError, match=r"\.svg"):
        neurogate.Design(random_network()).info(draw=tmp_path / "net.png")
