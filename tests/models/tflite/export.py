"""Makes the TFLite models beside it, with TensorFlow and Keras 3. Only Keras 2 gives the fused
LSTM: for those, install tf_keras and run it again with TF_USE_LEGACY_KERAS=1.

Weights are random. Inputs are standard normal, which the quantised forms are calibrated on.
"""

import os
from pathlib import Path

import numpy as np
import tensorflow as tf

keras, L = tf.keras, tf.keras.layers


def chain(shape, *layers, batch=1):
    return keras.Sequential([keras.Input(shape, batch_size=batch, name="x"), *layers])


def inputs(**shapes):
    return [keras.Input(shape, batch_size=1, name=name) for name, shape in shapes.items()]


def dense():
    hidden = L.Dense(48, "relu"), L.BatchNormalization(), L.Dense(24, "tanh")
    return chain((24,), *hidden, L.Dense(4, "softmax"), batch=None)


def conv1d():
    return chain(
        (32, 3),
        L.Conv1D(8, 3, padding="causal", dilation_rate=2, activation="relu"),
        L.MaxPooling1D(2),
        L.Conv1D(8, 4, strides=2, padding="same", groups=2, activation="relu"),
        L.SeparableConv1D(6, 3, depth_multiplier=2),
        L.AveragePooling1D(2, padding="same"),
        L.GlobalMaxPooling1D(),
        L.Dense(3),
    )


def conv2d():
    return chain(
        (12, 11, 2),
        L.Conv2D(12, (3, 2), strides=(2, 1), padding="same"),
        L.BatchNormalization(),
        L.ReLU(6),
        L.Conv2D(12, 3, dilation_rate=2, padding="same", activation="relu"),
        L.MaxPooling2D(3, 2, "same"),
        L.DepthwiseConv2D(2, depth_multiplier=2, padding="same"),
        L.AveragePooling2D(2, padding="same"),
        L.Flatten(),
        L.Dense(5, "softmax"),
        batch=None,
    )


def mobile():
    (x,) = inputs(x=(8, 8, 3))
    a = L.Conv2D(8, 3, strides=2, activation="hard_swish")(L.ZeroPadding2D(((0, 1), (0, 1)))(x))
    b = L.ReLU()(L.BatchNormalization()(L.DepthwiseConv2D(3, padding="same")(a)))
    squeezed = L.Conv2D(4, 1, activation="relu")(L.GlobalAveragePooling2D(keepdims=True)(b))
    b = L.Conv2D(8, 1)(b * L.Conv2D(8, 1, activation="hard_sigmoid")(squeezed))
    joined = L.Concatenate()([L.ReLU()(a + b), L.SeparableConv2D(4, 3, padding="same")(a)])
    return keras.Model(x, L.Dense(4, "softmax")(L.GlobalAveragePooling2D()(joined)))


def activations():
    (x,) = inputs(x=(6,))
    names = "elu selu gelu silu softplus softsign sigmoid leaky_relu relu6 hard_sigmoid mish"
    parts = [L.Dense(2, name)(x) for name in names.split()] + [L.PReLU()(L.Dense(3)(x))]
    return keras.Model(x, L.Concatenate()(parts))


def towers():
    signal, extra = inputs(signal=(10, 2), extra=(3,))
    a = L.GlobalAveragePooling1D()(L.Conv1D(6, 3, activation="relu")(signal))
    b = L.Dense(6, "sigmoid")(extra)
    h = L.Concatenate()([a * b, a - b, L.Maximum()([a, b])])
    return keras.Model([signal, extra], [L.Dense(3, "softmax")(h), L.Dense(2)(h)])


def attention():
    (x,) = inputs(x=(8, 4))
    h = L.Conv1D(6, 3, activation="relu")(x)
    weights = L.Softmax(axis=1)(L.Dense(1)(h))
    return keras.Model(x, L.Dense(2)(L.Dot(1)([weights, h])))


def decoder():
    return chain(
        (4, 4, 2),
        L.Conv2DTranspose(4, 3, strides=2, padding="same", activation="relu"),
        L.UpSampling2D(),
        L.Cropping2D(5),
        L.Conv2D(1, 3, activation="sigmoid"),
    )


def rnn():
    return chain((6, 3), L.SimpleRNN(5, return_sequences=True), L.Dense(2))


def gru():
    return chain((6, 3), L.GRU(6, return_sequences=True), L.GRU(4), L.Dense(3, "softmax"))


def lstm():
    return chain((6, 3), L.Bidirectional(L.LSTM(4)), L.Dense(2))


def gru_unrolled():
    return chain((4, 3), L.GRU(5, unroll=True), L.Dense(2))


def fused_lstm():
    return chain((6, 3), L.Bidirectional(L.LSTM(4, return_sequences=True)), L.Flatten(), L.Dense(2))


def fused_stateful():
    return chain((1, 3), L.LSTM(4), L.Dense(2))


def lstm_step():
    x, h, c = inputs(x=(3,), h=(4,), c=(4,))
    y, (h_next, c_next) = L.LSTMCell(4)(x, [h, c])
    return keras.Model([x, h, c], {"y": L.Dense(2)(y), "h_next": h_next, "c_next": c_next})


def gru_stateful():
    return chain((2, 3), L.GRU(4, stateful=True), L.Dense(2))


FIXTURES = {
    dense: "float16 dynamic uint8",
    conv1d: "float int8",
    conv2d: "dynamic int8 int16",
    mobile: "float int8",
    activations: "float",
    towers: "float integer_inside",
    attention: "float",
    decoder: "int8",
    rnn: "float",
    gru: "float",
    lstm: "float",
    gru_unrolled: "int8",
    lstm_step: "int8",
    gru_stateful: "float",
}
KERAS_2_FIXTURES = {fused_lstm: "float int8", fused_stateful: "int8"}


def randomised(model, rng):
    for weight in model.weights:
        name = weight.name.rpartition("/")[2].partition(":")[0]
        if name in ("bias", "beta", "moving_mean", "alpha"):
            weight.assign(rng.normal(0, 0.2, weight.shape))
        elif name in ("gamma", "moving_variance"):
            weight.assign(rng.uniform(0.5, 1.5, weight.shape))
    return model


def convert(model, form):
    rng = np.random.default_rng(0)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if form != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if form in ("int8", "uint8", "int16", "integer_inside"):
        converter.representative_dataset = lambda: (
            {x.name: rng.normal(size=(1, *x.shape[1:])).astype(np.float32) for x in model.inputs}
            for _ in range(200)
        )
    if form in ("int8", "uint8", "int16"):
        ops = tf.lite.OpsSet
        wide = ops.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [
            wide if form == "int16" else ops.TFLITE_BUILTINS_INT8
        ]
        converter.inference_input_type = converter.inference_output_type = getattr(tf, form)
    return converter.convert()


def main():
    fixtures = KERAS_2_FIXTURES if os.environ.get("TF_USE_LEGACY_KERAS") else FIXTURES
    for make, forms in fixtures.items():
        for form in forms.split():
            keras.backend.clear_session()
            keras.utils.set_random_seed(0)
            content = convert(randomised(make(), np.random.default_rng(0)), form)
            Path(__file__).with_name(f"{make.__name__}.{form}.tflite").write_bytes(content)


if __name__ == "__main__":
    main()
