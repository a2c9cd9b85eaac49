"""Kinds of ONNX graph: each design answers new rows as onnxruntime does."""

import numpy as np
import pytest

import neurogate
from neurogate.common.errors import InputError
from neurogate.frontend.importers.model import read_model
from tests.onnx_models import error_share
from tests.onnx_text import assert_follows, input_size, onnxruntime_rows, parsed

normal = np.random.default_rng(1).normal
VECTOR, IMAGE = "float[N,4] x", "float[N,4,7,6] x"
DENSE = {"A": (4, 6), "B": (6, 3), "b": (6,)}
NUMBERS = {"zero": 0.0, "tenth": 0.1, "half": 0.5, "one": 1.0, "three": 3.0, "six": 6.0}
RISING = np.linspace(0.1, 1, 6)


def between_layers(steps, opset=17, **constants):
    """The steps make `a` of `h`."""
    body = f"h = Gemm(x, A, b) {steps} y = MatMul(a, B)"
    return parsed(VECTOR, body, opset=opset, **DENSE, **NUMBERS, **constants)


@pytest.mark.parametrize(
    ("steps", "opset"),
    [
        ("a = Elu(h)", 9),
        ("a = Clip<min=-1.0, max=0.5>(h)", 10),
        ("a = Selu(h)", 11),
        ("a = HardSwish(h)", 14),
        ("a = Gelu(h)", 20),
        ("a = Softplus(h)", 22),
        ("a = LeakyRelu(h)", 23),
        ("a = com.microsoft.QuickGelu(h)", 17),
        ("a = Max(zero, h)", 17),
        ("s = Sigmoid(h) a = Mul(h, s)", 17),
        ("s = Mul(h, tenth) a = Max(h, s)", 17),
        ("s = Mul(h, tenth) c = LessOrEqual(h, zero) a = Where(c, s, h)", 17),
        ("e = Exp(h) s = Sub(e, one) c = Greater(h, zero) a = Where(c, h, s)", 17),
        ("e = Erf(h) p = Add(e, one) m = Mul(h, p) a = Mul(m, half)", 17),
        ("p = Add(h, three) c = Clip(p, zero, six) m = Mul(h, c) a = Div(m, six)", 17),
    ],
)
def test_a_function_of_one_value_adds_no_neuron(steps, opset):
    design = assert_follows(between_layers(steps, opset))
    assert [node.size for node in design.model.nodes] == [6, 3]


def with_outputs(body, outputs="float[] y", **constants):
    return parsed(VECTOR, body, outputs, **DENSE, **constants)


def on_image(body, **constants):
    return parsed(IMAGE, body, **constants)


MODELS = {
    "a jump": between_layers("c = Greater(h, half) a = Where(c, h, zero)"),
    "a slope for each": between_layers("a = PRelu(h, s)", s=RISING),
    "bounds for each": between_layers("m = Max(h, l) a = Min(m, u)", l=-RISING, u=RISING[::-1]),
    "slices clipped apart": between_layers(
        "p, q = Split<axis=1>(h) c = Clip(p, zero, half) t = Tanh(q) a = Concat<axis=1>(t, c)"
    ),
    "a softmax inside": between_layers("a = Softmax(h)"),
    "a running sum": between_layers("a = CumSum(h, axis)", axis=1),
    "one class's probability": with_outputs(
        "h = MatMul(x, A) p = Softmax(h) y = Gather<axis=1>(p, k)", k=1
    ),
    "a policy and its value": with_outputs(
        "h = MatMul(x, A) y = Softmax(h) r = Relu(h) z = MatMul(r, B)", "float[] y, float[] z"
    ),
    "a branch on a shape": with_outputs(
        "s = Shape(x) g = Gather(s, k) c = Equal(g, four) y = If(c) <then_branch = t() => "
        "(float[] a) { a = MatMul(x, A) }, else_branch = e() => (float[] z) { z = Neg(x) }>",
        k=1,
        four=4,
    ),
    "constant outputs": with_outputs(
        "y = MatMul(x, A) z = Identity(c)", "float[] z, float[] y, float[] d", c=(1, 3), d=2.0
    ),
    "two towers": parsed(
        "float[N,4] x, float[N,2] u",
        "h = MatMul(x, A) g = MatMul(u, C) s = Add(h, g) a = Tanh(s) y = MatMul(a, B) z = Relu(g)",
        "float[] y, float[] z",
        **DENSE,
        C=(2, 6),
    ),
    "float64": parsed(
        "double[N,4] x", "h = MatMul(x, A) a = Relu(h) y = MatMul(a, B)", "double[] y", **DENSE
    ),
    "uneven padding": on_image(
        "s = Sub(x, m) y = Conv<dilations=[2,1], strides=[1,2], pads=[0,1,2,0], group=2>(s, w)",
        w=(2, 2, 3, 2),
        m=(4, 1, 1),
    ),
    "towers of convolutions": on_image(
        'a = Conv(x, w) r = Relu(a) b = Conv<auto_pad="SAME_LOWER">(x, v) c = Concat<axis=1>(r, b)'
        "y = MaxPool<kernel_shape=[2,3], strides=[2,2], ceil_mode=1>(c)",
        w=(2, 4, 1, 1),
        v=(1, 4, 2, 2),
    ),
    "probabilities, transposed": parsed(
        "float[N,3,4] x", "h = MatMul(x, A) p = Softmax(h) y = Transpose<perm=[0,2,1]>(p)", **DENSE
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_design_follows_its_model(name):
    assert_follows(MODELS[name])


@pytest.mark.parametrize("test", ["Greater", "Less", "GreaterOrEqual", "LessOrEqual", "Equal"])
def test_a_comparison_of_bytes(test):
    body = f"g = {test}(x, k) c = Cast<to=1>(g) y = MatMul(c, A)"
    model = parsed("uint8[N,4] x", body, k=np.uint8(127), **DENSE)
    assert_follows(model, np.random.default_rng(0).integers(124, 131, (600, 4)))


def test_an_embedding():
    body = "e = Gather(E, x) f = Flatten(e) y = MatMul(f, B)"
    model = parsed("int64[N,2] x", body, E=(5, 3), **DENSE)
    assert_follows(model, np.random.default_rng(0).integers(0, 5, (600, 2)))


@pytest.mark.parametrize(("format", "low", "high"), [("u12", 0, 4096), ("s16", -3000, 3000)])
def test_a_sensors_integers_go_in_as_they_are(format, low, high):
    body = "s = Sub(x, m) d = Div(s, k) h = MatMul(d, A) a = Tanh(h) y = MatMul(a, B)"
    x = np.random.default_rng(0).integers(low, high, (600, 4))
    design = assert_follows(with_outputs(body, m=2048.0, k=900.0), x, input=format)
    assert str(design.model.input.format) == format
    assert np.array_equal(design.model.encode(x)[0], x)


def test_half_precision_does_not_hide_the_error():
    model = parsed("float16[N,4] x", "c = Cast<to=1>(x) y = MatMul(c, A)", **DENSE)
    x = normal(size=(300, 4)).astype(np.float16).astype(float)
    design = neurogate.import_model(model, x)
    error = error_share(design.run(x).outputs, onnxruntime_rows(model, x))
    assert design.report["error"] == pytest.approx(error, rel=0.01)


def lstm(x, outputs="float[] y", states="", result="h"):
    given = ", , h0, c0" if states else ""
    body = f"s, h, c = LSTM<hidden_size=3>(x, W, R, b{given}) y = MatMul({result}, B)"
    return parsed(
        f"float[{x}] x{states}", body, outputs, W=(1, 12, 2), R=(1, 12, 3), b=(1, 24), B=(3, 2)
    )


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("5,1,2", "5,1,1,2"),
        ("5,size,2", "5,1,size,2"),
        ("steps,size,2", ""),
        ("steps,1,2", ""),
        ("5,4,2", "5,1,4,2"),
    ],
)
def test_the_steps_of_a_sequence_are_no_batch(x, y):
    source = read_model(lstm(x, f"float[{y}] y", result="s"), sample=lambda: (5, 2))
    rows = normal(size=(9, 10))
    wanted = onnxruntime_rows(lstm("5,1,2", result="s"), rows)
    assert np.allclose(source.graph(rows), wanted, atol=1e-5)
    assert np.allclose(source.run(rows).outputs, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("x", "batch"), [("1,N,2", "N"), ("3,1,2", 1), ("T,N,2", "N"), ("1,4,2", 4)]
)
def test_states_carry_over_from_row_to_row(x, batch):
    def stepped(x, batch):
        ports = f", float[1,{batch},3] h0, float[1,{batch},3] c0"
        return lstm(x, "float[] y, float[] h, float[] c", ports, "s")

    states, one = {"h0": "h", "c0": "c"}, stepped(x.replace("4", "1"), 1)
    source = read_model(stepped(x, batch), states=["h0:h", "c0:c"])
    rows = normal(size=(20, input_size(one, states)))
    wanted = onnxruntime_rows(one, rows, states)
    assert np.allclose(source.graph(rows), wanted, atol=1e-5)
    assert np.allclose(source.run(rows).outputs, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("h = MatMul(x, A) y = Relu(h)", 4),
        ("r = Reshape(x, shape) f = Flatten(r) y = MatMul(f, A)", 4),
        ("m = ReduceMean<axes=[0]>(x) y = Sub(x, m)", 12),
        ("y = Add(x, rows)", 12),
    ],
)
def test_a_fixed_first_axis_is_a_batch_if_its_rows_go_their_own_ways(body, size):
    model = parsed("float[3,4] x", body, shape=[3, 2, 2], rows=(3, 4), **DENSE)
    graph, x = read_model(model).graph, normal(size=(5, 12))
    assert graph.input_size == size
    assert np.allclose(
        graph(x.reshape(-1, size)).reshape(5, -1), onnxruntime_rows(model, x), atol=1e-5
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("m = Mul(x, big) g = Cast<to=3>(m) y = Cast<to=1>(g)", "wrap around"),
        ("m = ReduceMean<axes=[0]>(x) d = Sub(x, m) y = Add(d, x)", "samples of a batch"),
        ("y = ReduceMean<axes=[0]>(x)", "mixes the samples"),
        ("y = ArgMax<axis=1, select_last_index=1>(x)", "last of equal scores"),
    ],
)
def test_what_a_design_cannot_follow_is_refused(body, message):
    model = with_outputs(body, "int64[] y" if "ArgMax" in body else "float[] y", big=300.0)
    with pytest.raises(InputError, match=message):
        neurogate.import_model(model, normal(size=(99, 4)))


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[N,100000,100000] x", "y = Relu(x)"),
        ("float[100000,100000] x", "y = Relu(x)"),
        (VECTOR, "c = ConstantOfShape(huge) y = Add(x, c)"),
        (VECTOR, "y = Expand(x, huge)"),
        (VECTOR, "y = Tile(x, huge)"),
        (VECTOR, "a = ConstantOfShape(tall) b = Transpose(a) c = Mul(a, b) y = Add(x, c)"),
    ],
)
def test_a_huge_model_is_refused_before_it_takes_memory(inputs, body):
    with pytest.raises(InputError, match=r"too large|larger than"):
        read_model(parsed(inputs, body, huge=[10**5, 10**5], tall=[10**6, 1]))


def test_a_loop_that_is_no_recurrent_cell_is_refused():
    body = (
        "y = Loop(count, , x) <body = b(int64 i, bool go, float[] v) => (bool on, float[] w) "
        "{ on = Identity(go) w = Tanh(v) }>"
    )
    with pytest.raises(InputError, match="only as a recurrent cell"):
        read_model(with_outputs(body, count=10**12))
