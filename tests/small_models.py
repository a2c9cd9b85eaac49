"""Three small ONNX models that are no chains of dense layers, and inputs for them."""

import numpy as np
import onnx
from onnx import numpy_helper

_BODIES = {
    "convolutional": (
        (1, 5, 5),
        {"k": (2, 1, 3, 3), "b": (2,), "w": (8, 3)},
        """c = Conv <pads = [1, 1, 0, 0]> (x, k, b)
        r = Relu(c)
        p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)
        f = Flatten(p)
        s = MatMul(f, w)
        y = Softmax(s)""",
    ),
    "residual": (
        (2, 4),
        {"k": (2, 1, 3), "m": (2, 2, 1), "w": (2, 2)},
        """d = Conv <group = 2, pads = [1, 1]> (x, k)
        r = Relu(d)
        c = Conv(r, m)
        a = Add(c, x)
        g = GlobalAveragePool(a)
        f = Flatten(g)
        y = MatMul(f, w)""",
    ),
    "gru": (
        (3, 1),
        {"w": (1, 6, 1), "r": (1, 6, 2), "b": (1, 12)},
        """t = Transpose <perm = [1, 0, 2]> (x)
        all, h = GRU <hidden_size = 2, linear_before_reset = 1> (t, w, r, b)
        u = Transpose <perm = [1, 0, 2]> (h)
        y = Flatten(u)""",
    ),
}
NAMES = tuple(_BODIES)


def small_model(name):
    shape, weights, body = _BODIES[name]
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["" : 17]>
        small (float[N, {", ".join(map(str, shape))}] x) => (float[N, M] y) {{ {body} }}"""
    )
    rng = np.random.default_rng(0)
    model.graph.initializer.extend(
        numpy_helper.from_array(rng.normal(0, 0.6, size).astype(np.float32), key)
        for key, size in weights.items()
    )
    return model


def small_inputs(name, count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, *_BODIES[name][0])).astype("f")
