"""TFLite models for tests, and what LiteRT gives for them, by none of the importer's code."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from sklearn.datasets import load_sample_images

FIXTURES = Path(__file__).parent / "models" / "tflite"
RNNOISE_STATES = (
    ("vad_gru_prev_state_int8", "Identity_3_int8"),
    ("noise_gru_prev_state_int8", "Identity_2_int8"),
    ("denoise_gru_prev_state_int8", "Identity_int8"),
)


def edited(path, edit, folder):
    """A copy, after `edit` has changed its unpacked model."""
    model, builder = schema.ModelT.InitFromPackedBuf(path.read_bytes()), flatbuffers.Builder()
    edit(model)
    builder.Finish(model.Pack(builder), b"TFL3")
    (folder / path.name).write_bytes(builder.Output())
    return folder / path.name


def shared_inputs(path, folder, count, seed):
    """Flat rows for a public model: its own kind of data where there is any, else noise."""
    rng, name = np.random.default_rng(seed), path.stem
    if name.startswith(("ic_", "vww_")):
        return (
            photo_crops(count, 32, rng)
            if name.startswith("ic_")
            else photo_crops(count, 96, rng) / 255
        )
    if name.startswith(("kws_int8", "mnist")):
        digits = name.startswith("mnist")
        x = np.load(folder / ("mnist/test.npz" if digits else "signals/kws01.npz"))["x"]
        return x[rng.permutation(len(x))[:count]].reshape(-1, x[0].size) / (255 if digits else 1)
    if name.startswith("ad_"):
        return rng.normal(-30, 8, (count, 640))
    ports = interpreter_for(path).get_input_details()
    (port,) = (port for port in ports if port["name"] not in dict(RNNOISE_STATES))
    codes = rng.normal(0, 32, (count, port["shape"].prod())).clip(-128, 127)
    return _reals(codes, port).reshape(count, -1)


def photo_crops(count, size, rng):
    """Of scikit-learn's sample photographs, at several scales, with channels last."""
    photos, crops = load_sample_images().images, []
    for _ in range(count):
        photo, step = photos[rng.integers(len(photos))], rng.integers(1, 400 // size + 1)
        top, left = rng.integers(np.array(photo.shape[:2]) - size * step + 1)
        crops.append(photo[top::step, left::step][:size, :size].ravel())
    return np.array(crops, float)


def interpreter_for(path):
    interpreter = Interpreter(
        str(path), num_threads=1, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    return interpreter


def run_litert(path, x, *, states=(), carries=False):
    """Real outputs for flat rows. `states` pairs the names of an input and an output."""
    interpreter = interpreter_for(path)
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    states = [(_place(inputs, a, interpreter), _place(outputs, b, interpreter)) for a, b in states]
    held = {k: np.zeros(inputs[k]["shape"]) for k, _ in states}
    free = [k for k in range(len(inputs)) if k not in held]
    ends = np.cumsum([inputs[k]["shape"].prod() for k in free])
    rows = []
    for row in np.reshape(x, (len(x), -1)):
        if not carries:
            interpreter.reset_all_variables()
        for k, values in (*zip(free, np.split(row, ends[:-1]), strict=True), *held.items()):
            interpreter.set_tensor(inputs[k]["index"], _codes(values, inputs[k]))
        interpreter.invoke()
        results = [_reals(interpreter.get_tensor(port["index"]), port) for port in outputs]
        held = {k: results[place] for k, place in states}
        rows.append(np.hstack([r for k, r in enumerate(results) if k not in dict(states).values()]))
    return np.array(rows)


def _place(ports, name, interpreter):
    """By the name of its tensor, or that in the model's signature."""
    if interpreter.get_signature_list():
        runner = interpreter.get_signature_runner()
        name = (runner.get_input_details() | runner.get_output_details())[name]["name"]
    return [port["name"] for port in ports].index(name)


def _codes(values, port):
    scale, zero_point = port["quantization"]
    if scale:
        limits = np.iinfo(port["dtype"])
        values = np.clip(np.rint(values / scale) + zero_point, limits.min, limits.max)
    return values.astype(port["dtype"]).reshape(port["shape"])


def _reals(codes, port):
    scale, zero_point = port["quantization"]
    return (codes.ravel().astype(float) - zero_point) * (scale or 1)
