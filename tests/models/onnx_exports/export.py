"""Writes the models in this folder, and the frameworks' own outputs for a few rows of each.

    python export.py torch    # needs torch and onnxscript
    python export.py keras    # needs tensorflow, keras and tf2onnx

The weights are random. Rows hold a model's inputs end to end, and likewise its outputs.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

FOLDER = Path(__file__).parent
ROWS = 4


def torch_modules():
    """Each with the shapes of its inputs."""
    import torch
    from torch import nn

    class Wired(nn.Module):
        def __init__(self, wiring, *layers):
            super().__init__()
            self.wiring, self.layers = wiring, nn.ModuleList(layers)

        def forward(self, *inputs):
            return self.wiring(*self.layers, *inputs)

    def norm(kind, channels):
        layer = kind(channels)
        for values in (layer.running_var, layer.weight):
            nn.init.uniform_(values, 0.5, 2)
        for values in (layer.running_mean, layer.bias):
            nn.init.normal_(values, std=0.3)
        return layer

    def last_step(layer, width):
        return Wired(lambda f, head, x: head(f(x)[0][:, -1]), layer, nn.Linear(width, 2))

    def policy(activation, end):
        layers = nn.Linear(5, 8), activation(), nn.Linear(8, 8), activation(), nn.Linear(8, 2)
        nn.init.normal_(layers[-1].weight)
        nn.init.zeros_(layers[-1].bias)
        return Wired(lambda f, x: end(f(x)), nn.Sequential(*layers)), [(5,)]

    def stepped(cell, head, x, h):
        h = cell(x, h)
        return head(h), h

    def stepped_pair(cell, head, x, h, c):
        h, c = cell(x, (h, c))
        return head(h), h, c

    chain, limits = nn.Sequential, torch.tensor([0.7, 1.0])
    return {
        "cnn": (
            chain(
                *(nn.Conv2d(1, 3, 3, padding=1), norm(nn.BatchNorm2d, 3), nn.ReLU()),
                *(nn.MaxPool2d(2, ceil_mode=True), nn.Conv2d(3, 4, 3, stride=2), nn.LeakyReLU(0.1)),
                *(nn.Flatten(), nn.Dropout(), nn.Linear(16, 3), nn.LogSoftmax(1)),
            ),
            [(1, 9, 9)],
        ),
        "cnn_1d": (
            chain(
                *(nn.ConstantPad1d((4, 0), 0.0), nn.Conv1d(3, 4, 3, dilation=2), nn.PReLU(4)),
                *(nn.AvgPool1d(2), nn.Conv1d(4, 4, 2, padding="same"), nn.ReLU6()),
                *(nn.AdaptiveMaxPool1d(1), nn.Flatten(), norm(nn.BatchNorm1d, 4), nn.Linear(4, 2)),
            ),
            [(3, 12)],
        ),
        "residual": (
            Wired(
                lambda stem, block, head, x: head((block(y := stem(x)) + y).relu().mean((2, 3))),
                chain(nn.Conv2d(2, 3, 3, padding=1), nn.ReLU()),
                chain(nn.Conv2d(3, 3, 3, padding=1), norm(nn.BatchNorm2d, 3)),
                nn.Linear(3, 2),
            ),
            [(2, 5, 5)],
        ),
        "separable": (
            Wired(
                lambda body, excite, head, x: head((y := body(x)) * excite(y)),
                chain(nn.Conv2d(2, 4, 3, 2, 1, groups=2), nn.Hardswish(), nn.Conv2d(4, 4, 1)),
                chain(nn.AdaptiveAvgPool2d(1), nn.Conv2d(4, 4, 1), nn.Hardsigmoid()),
                chain(nn.Flatten(), nn.Linear(36, 3), nn.Softmax(1)),
            ),
            [(2, 6, 6)],
        ),
        "autoencoder": (
            chain(nn.Conv1d(1, 3, 3, 2, 1), nn.Tanh(), nn.ConvTranspose1d(3, 1, 4, 2, 1)),
            [(1, 8)],
        ),
        "rnn": (last_step(nn.RNN(2, 4, nonlinearity="relu", batch_first=True), 4), [(4, 2)]),
        "gru": (last_step(nn.GRU(2, 4, 2, batch_first=True), 4), [(4, 2)]),
        "lstm": (last_step(nn.LSTM(2, 3, batch_first=True, bidirectional=True), 6), [(4, 2)]),
        "gru_cell": (Wired(stepped, nn.GRUCell(2, 4), nn.Linear(4, 1)), [(2,), (4,)]),
        "lstm_cell": (Wired(stepped_pair, nn.LSTMCell(2, 3), nn.Linear(3, 1)), [(2,), (3,), (3,)]),
        "towers": (
            Wired(
                lambda f, g, head, a, b: head(torch.cat([f(a).relu(), g(b).tanh()], 1)).chunk(2, 1),
                *(nn.Linear(3, 4), nn.Linear(2, 4), nn.Linear(8, 4)),
            ),
            [(3,), (2,)],
        ),
        "policy_elu": policy(nn.ELU, lambda y: 2 * y.tanh()),
        "policy_silu": policy(nn.SiLU, lambda y: y.clamp(-limits, limits)),
        "policy_gelu": policy(nn.GELU, lambda y: nn.functional.softplus(y).clamp(max=1.5)),
    }


def from_torch():
    import torch

    torch.manual_seed(0)
    for name, (module, shapes) in torch_modules().items():
        inputs = tuple(torch.randn(ROWS, *shape) for shape in shapes)
        with torch.no_grad():
            outputs = module.eval()(*inputs)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        names = {
            "input_names": ["x", "h", "c"][: len(inputs)],
            "output_names": ["y", "next_h", "next_c"][: len(outputs)],
        }
        one = tuple(each[:1] for each in inputs)
        program = torch.onnx.export(module, one, dynamo=True, verbose=False, **names)
        yield f"torch_{name}", program.model_proto, inputs, outputs
        with tempfile.NamedTemporaryFile() as file:
            batch = {port: {0: "batch"} for ports in names.values() for port in ports}
            torch.onnx.export(module, one, file.name, dynamo=False, dynamic_axes=batch, **names)
            yield f"torchscript_{name}", onnx.load(file.name), inputs, outputs


def keras_layers():
    """Each with the shape of its input."""
    from keras import layers

    return {
        "conv_1d": (
            (12, 3),
            layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="relu"),
            layers.MaxPooling1D(2),
            layers.SeparableConv1D(4, 3, padding="same", activation="elu"),
            layers.GlobalAveragePooling1D(),
            layers.Dense(3, activation="softmax"),
        ),
        "conv_2d": (
            (8, 8, 2),
            layers.Rescaling(0.5, -1),
            layers.Conv2D(3, 3, strides=2, padding="same"),
            layers.BatchNormalization(),
            layers.ReLU(6),
            layers.DepthwiseConv2D(3, padding="same", activation="silu"),
            layers.AveragePooling2D(3, 2, padding="same"),
            layers.Flatten(),
            layers.Dense(1, activation="sigmoid"),
        ),
        "activations": (
            (4,),
            *(layers.Dense(6, activation=name) for name in ("gelu", "selu", "hard_silu", "mish")),
            layers.LeakyReLU(0.2),
            layers.Dense(2, activation="softplus"),
        ),
        "rnn": ((4, 2), layers.SimpleRNN(4), layers.Dense(2)),
        "gru": ((4, 2), layers.GRU(3, return_sequences=True), layers.GRU(3), layers.Dense(2)),
        "lstm": ((4, 2), layers.LSTM(3), layers.Dense(2)),
        "bidirectional": (
            (4, 2),
            layers.Bidirectional(layers.LSTM(2, return_sequences=True)),
            layers.Dense(1),
        ),
        "normalization": (
            (3,),
            layers.Normalization(mean=[1.0, -1.0, 0.5], variance=[4.0, 0.25, 1.0]),
            layers.Dense(2),
        ),
    }


def from_keras():
    import keras

    keras.utils.set_random_seed(0)
    for name, (shape, *layers) in keras_layers().items():
        model = keras.Sequential([keras.Input(shape), *layers])
        x = np.random.default_rng(0).normal(size=(ROWS, *shape)).astype(np.float32)
        y = model(x)
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            model.export(file.name, format="onnx", verbose=False)
            yield f"keras_{name}", onnx.load(file.name), [x], [y]


def strip(message):
    """Exporters note source paths and stack traces."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props", "value_info"):
            message.ClearField(field.name)
        elif field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                strip(part)


def main(framework):
    rows = {}
    for name, model, inputs, outputs in {"torch": from_torch, "keras": from_keras}[framework]():
        strip(model)
        onnx.save(model, FOLDER / f"{name}.onnx")
        for side, tensors in (("x", inputs), ("y", outputs)):
            rows[f"{name}.{side}"] = np.hstack([np.reshape(t, (ROWS, -1)) for t in tensors])
    np.savez_compressed(FOLDER / f"{framework}_rows.npz", **rows)


if __name__ == "__main__":
    main(sys.argv[1])
