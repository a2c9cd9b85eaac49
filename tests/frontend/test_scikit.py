import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

import neurogate
from neurogate.common.errors import InputError
from tests.onnx_models import error_share, scores

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = load_wine(return_X_y=True)
QUICK = {"hidden_layer_sizes": (8,), "max_iter": 60, "learning_rate_init": 0.02, "random_state": 0}
ROUTES = {
    "direct": lambda fitted: fitted,
    "onnx": lambda fitted: to_onnx(fitted, X[:1].astype(np.float32)),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("names", [["red", "rosé", "white"], [7, 3, 3]])
@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
def test_a_classifier_keeps_its_labels_and_probabilities(route, names, scaler):
    fitted = make_pipeline(scaler(), MLPClassifier(**QUICK)).fit(X, np.array(names)[Y])
    model = neurogate.import_model(ROUTES[route](fitted), X).model
    answers = model.answers(model.compute(model.encode(X)[0]).codes)
    assert answers.labels.tolist() == fitted.predict(X).astype(str).tolist()
    assert np.allclose(answers.outputs, fitted.predict_proba(X)[:, -model.output.size :], atol=0.05)


@pytest.mark.parametrize("route", ROUTES)
def test_a_regressor_behind_a_projection(route):
    mlp = MLPRegressor(activation="logistic", **QUICK)
    fitted = make_pipeline(StandardScaler(), PCA(5), mlp).fit(X, X[:, 0] - 13)
    design = neurogate.import_model(ROUTES[route](fitted), X)
    assert error_share(scores(design, X), fitted.predict(X)[:, None]) <= 0.01


def test_a_scaled_target():
    inner = make_pipeline(StandardScaler(), MLPRegressor(**QUICK))
    fitted = TransformedTargetRegressor(inner, transformer=StandardScaler()).fit(X, X[:, [0, 12]])
    assert error_share(scores(neurogate.import_model(fitted, X), X), fitted.predict(X)) <= 0.01


def test_refusals():
    with pytest.raises(InputError, match="'normalizer' is not linear"):
        neurogate.import_model(make_pipeline(Normalizer(), MLPClassifier(**QUICK)).fit(X, Y), X)
    with pytest.raises(InputError, match="no fitted"):
        neurogate.import_model(MLPClassifier(), X)
