"""A design remembers what its data was like, and reads later data by that."""

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

import neurogate
from tests.onnx_models import chain

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2)) + np.repeat([[-4], [4]], 30, axis=0)
SIDE = np.repeat([0, 1], 30)
SIGNALS = RNG.normal(size=(200, 3, 4))
MAKERS = {
    "learned": lambda x, y: neurogate.learn((x, y), rule="delta", epochs=3),
    "trained": lambda x, y: neurogate.train((x[::4], y[::4]), hidden=0, bits=8),
    "scikit": lambda x, y: neurogate.import_model(
        MLPClassifier((4,), solver="lbfgs", random_state=0).fit(x, y), x, bits=8
    ),
    "weights": lambda x, y: neurogate.import_model(np.array([[-1.0, 1], [-1, 1]]), (x, y), bits=8),
}


@pytest.mark.parametrize(
    ("maker", "labels"),
    [
        *(("learned", two) for two in ([-1, 10], [0.0, 1.0], [0.5, 2.0], [False, True])),
        *((maker, two) for maker in MAKERS for two in ([3, 7], ["0", "1"])),
    ],
)
def test_labels_keep_their_type(maker, labels, tmp_path):
    y = np.array(labels)[SIDE]
    MAKERS[maker](X, y).save(tmp_path / "net.ng")
    design = neurogate.load(tmp_path / "net.ng")
    found = design.run(X).labels
    assert (found.tolist(), found.dtype.kind) == (y.tolist(), y.dtype.kind)
    with design.open() as chip:
        chip.step(X[-1])
    assert (chip.label, type(chip.label)) == (labels[1], type(labels[1]))


@pytest.mark.parametrize(("spelled", "labels"), [("1 2", [1, 2]), ("01 02", ["01", "02"])])
def test_a_files_labels_are_numbers_if_spelled_so(tmp_path, spelled, labels):
    rows = (f"{a},{b},{spelled.split()[side]}\n" for (a, b), side in zip(X, SIDE, strict=True))
    (tmp_path / "a.csv").write_text("".join(rows))
    design = neurogate.learn(tmp_path / "a.csv", rule="delta", epochs=3)
    assert design.run(X[[0, -1]]).labels.tolist() == labels


def import_signals(data):
    model = chain([1, 3, 4], ("Flatten",), ("MatMul", SIGNALS[:2].reshape(2, 12).T))
    return neurogate.import_model(model, data, bits=8)


def learn_signals(test=None):
    return neurogate.learn((SIGNALS, SIGNALS[:, 0, 0] > 0), rule="delta", epochs=1, test=test)


@pytest.mark.parametrize("make", [lambda: import_signals(SIGNALS), learn_signals])
def test_samples_have_the_designs_axes_or_are_flat(make, tmp_path):
    make().save(tmp_path / "net.ng")
    design = neurogate.load(tmp_path / "net.ng")
    wanted = design.run(SIGNALS).outputs.tolist()
    for same in (SIGNALS.reshape(-1, 12), SIGNALS[:, None], SIGNALS[..., None]):
        assert design.run(same).outputs.tolist() == wanted
    assert design.run(SIGNALS[0]).outputs.tolist() == wanted[:1]
    with design.open() as chip:
        assert chip.step(SIGNALS[0]).tolist() == chip.step(SIGNALS[0].ravel()).tolist() == wanted[0]
        for use in (design.run, design.verify, chip.step):
            for swapped in (SIGNALS.transpose(0, 2, 1), SIGNALS[0].T, SIGNALS.reshape(-1, 2, 6)):
                with pytest.raises(neurogate.InputError, match=r"shape \(3, 4\)"):
                    use(swapped)


def test_calibration_and_test_data_have_the_designs_axes():
    swapped = SIGNALS.transpose(0, 2, 1)
    for use, data in ((import_signals, swapped), (learn_signals, (swapped, np.ones(200)))):
        with pytest.raises(neurogate.InputError, match=r"\(3, 4\), but .* \(200, 4, 3\)"):
            use(data)


def test_an_imported_design_remembers_where_the_target_stood(tmp_path):
    np.savetxt(tmp_path / "a.csv", np.column_stack([SIDE, X]), delimiter=",")
    weights = np.array([[-1.0, 1], [-1, 1]])
    design = neurogate.import_model(weights, tmp_path / "a.csv", target="1", bits=8)
    assert design.run(tmp_path / "a.csv").outputs.tolist() == design.run(X).outputs.tolist()
