"""A damaged or absurd `.tflite` file is refused with its cause, and crashes nothing."""

import numpy as np
import pytest

import neurogate
from neurogate.frontend.importers.model import read_model
from neurogate.frontend.importers.tflite import reference as tflite_reference
from tests.tflite_models import FIXTURES, edited

EXTREMES = np.array([0, 1, 2, 255, 2**16, 2**24, 2**31 - 1, -1, -(2**31)], "<i4")


def damaged(content, rng):
    """Cut short, with a few bytes flipped, or with a word such as a size or an offset replaced."""
    content, kind = bytearray(content), rng.integers(8)
    if kind == 0:
        return content[: rng.integers(len(content))]
    for place in rng.integers(len(content) - 4, size=rng.integers(1, 4)):
        if kind < 4:
            content[place] ^= 1 << rng.integers(8)
        else:
            content[place & ~3 : (place & ~3) + 4] = rng.choice(EXTREMES).tobytes()
    return content


@pytest.mark.parametrize(
    "name", ["conv2d.int8", "gru.float", "fused_lstm.int8", "gru_stateful.float"]
)
def test_random_damage_raises_nothing_but_a_refusal(name, tmp_path):
    rng, path, refused = np.random.default_rng(0), tmp_path / "model.tflite", 0
    for _ in range(50):
        path.write_bytes(damaged((FIXTURES / f"{name}.tflite").read_bytes(), rng))
        try:
            read_model(path)
        except neurogate.InputError:
            refused += 1
    assert refused >= 15


def while_of(model):
    operators = model.subgraphs[0].operators
    return next(
        o.builtinOptions for o in operators if hasattr(o.builtinOptions, "bodySubgraphIndex")
    )


def calls_itself(model):
    while_of(model).condSubgraphIndex = 0
    graph = model.subgraphs[0]
    (loop,) = (o for o in graph.operators if o.builtinOptions is while_of(model))
    graph.operators, loop.inputs = [loop], graph.inputs
    while_of(model).bodySubgraphIndex = 0


def never_ends(model):
    body = model.subgraphs[while_of(model).bodySubgraphIndex]
    body.operators, body.outputs = [], body.inputs


def huge_input(model):
    graph = model.subgraphs[0]
    graph.tensors[graph.inputs[0]].shape = [2**31 - 1] * 3


def missing_tensor(model):
    model.subgraphs[0].operators[0].inputs = [10**6, 1]


def missing_subgraph(model):
    while_of(model).bodySubgraphIndex = 77


def buffers_beyond_the_end(model):
    for buffer in model.buffers[1:]:
        buffer.data, buffer.offset, buffer.size = None, 2**40, 2**33


def shared_weights(model):
    tensors = model.subgraphs[0].tensors
    weights = next(tensor for tensor in tensors if model.buffers[tensor.buffer].data is not None)
    weights.shape, model.buffers[weights.buffer].data = [2**18], np.zeros(2**20, np.uint8)
    tensors += [weights] * 1000


def reversed_operators(model):
    model.subgraphs[0].operators.reverse()


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (calls_itself, "call each other"),
        (never_ends, "never ends"),
        (huge_input, "too large"),
        (missing_tensor, "a tensor that it does not have"),
        (missing_subgraph, "malformed"),
        (buffers_beyond_the_end, "damaged"),
        (shared_weights, "too large"),
        (reversed_operators, "nothing gives the tensor"),
    ],
)
def test_an_absurd_model_is_refused_with_its_cause(edit, cause, tmp_path):
    with pytest.raises(neurogate.InputError, match=cause):
        read_model(edited(FIXTURES / "rnn.float.tflite", edit, tmp_path))


def test_a_model_that_litert_refuses_is_refused_with_its_reason(tmp_path, cli):
    def from_the_future(model):
        model.operatorCodes[0].version = 99

    path = edited(FIXTURES / "dense.uint8.tflite", from_the_future, tmp_path)
    refused = cli("import", path, "-o", tmp_path / "net.ng")
    assert refused.status == 2
    assert "LiteRT cannot run the model" in refused.err
    assert "version '99'" in refused.err


def test_a_crash_of_litert_is_a_refusal(tmp_path, monkeypatch):
    (tmp_path / "crash.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setattr(tflite_reference, "_RUNNER", tmp_path / "crash.py")
    with pytest.raises(neurogate.InputError, match="crashed"):
        neurogate.import_model(FIXTURES / "dense.uint8.tflite")
