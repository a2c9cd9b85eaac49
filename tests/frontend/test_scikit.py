import numpy as np
import pandas
import pytest
from skl2onnx import to_onnx
from sklearn import linear_model, preprocessing
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler
from sklearn.svm import SVC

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


def follows(fitted, x, model=None):
    """Whether the design for the even rows predicts the odd ones."""
    outputs = neurogate.import_model(model or fitted, x[::2]).run(x[1::2]).outputs
    return error_share(outputs, fitted.predict(x[1::2]).reshape(outputs.shape)) <= 0.01


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0),
        OneVsRestClassifier(linear_model.LogisticRegression()),
    ],
)
def test_a_linear_classifier(route, classes, model):
    fitted = make_pipeline(StandardScaler(), model).fit(X, 7 - Y % classes)
    run = neurogate.import_model(ROUTES[route](fitted), X).run(X)
    assert np.mean(run.labels == fitted.predict(X)) >= 0.99
    if hasattr(fitted, "predict_proba"):
        assert np.allclose(run.outputs[:, -1], fitted.predict_proba(X)[:, -1], atol=0.01)


rng = np.random.default_rng(0)
ROWS = rng.uniform(1, 9, (600, 3))
TARGET = ROWS @ [1, -2, 3] + ROWS[:, 0] * ROWS[:, 1]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "step",
    [
        preprocessing.Binarizer(threshold=4),
        preprocessing.PolynomialFeatures(3),
        make_union(MinMaxScaler(clip=True), PCA(1)),
        make_column_transformer((StandardScaler(), [2]), remainder="passthrough"),
    ],
)
def test_a_step_before_a_linear_regression(route, step):
    fitted = make_pipeline(step, linear_model.Ridge()).fit(ROWS, TARGET)
    exported = to_onnx(fitted, ROWS[:1].astype(np.float32)) if route == "onnx" else None
    assert follows(fitted, ROWS, exported)


def test_logarithms_of_inputs_and_targets():
    logarithms = preprocessing.FunctionTransformer(np.log1p)
    inner = make_pipeline(logarithms, MultiOutputRegressor(linear_model.Ridge()))
    fitted = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp)
    assert follows(fitted.fit(ROWS, ROWS[:, :2] * ROWS[:, 1:]), ROWS)


def test_time_stamps_keep_their_precision():
    x = ROWS * [8e7, 1, 1] + [1.7e12, 0, 0]
    assert follows(make_pipeline(StandardScaler(), MLPRegressor(**QUICK)).fit(x, TARGET), x)


def table():
    """With gaps in `b` and `colour`."""
    colours = np.array(["red", "green", "blue", np.nan], object)[(ROWS[:, 2] // 2 % 4).astype(int)]
    frame = pandas.DataFrame({"a": ROWS[:, 0], "note": "any text", "b": ROWS[:, 1]})
    frame.loc[::7, "b"] = np.nan
    return frame.assign(colour=colours, gear=ROWS[:, 1] // 3 * 10)


@pytest.mark.parametrize(
    "encoder",
    [
        preprocessing.OneHotEncoder(),
        make_pipeline(SimpleImputer(strategy="most_frequent"), preprocessing.OrdinalEncoder()),
        make_pipeline(
            SimpleImputer(strategy="most_frequent"), preprocessing.OneHotEncoder(drop="first")
        ),
    ],
)
def test_named_columns_of_numbers_and_texts(encoder):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, ["b", "a"]), (encoder, ["colour", "gear"]))
    assert follows(make_pipeline(columns, linear_model.Ridge()).fit(table(), TARGET), table())


def test_named_columns_through_onnx():
    frame = table().fillna({"colour": "white"}).astype({"gear": int})
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encoders = [(preprocessing.OneHotEncoder(), [name]) for name in ("colour", "gear")]
    columns = make_column_transformer((numbers, ["b", "a"]), *encoders)
    fitted = make_pipeline(columns, linear_model.Ridge()).fit(frame, TARGET)
    assert follows(fitted, frame, to_onnx(fitted, frame.astype({"a": "f", "b": "f"})))


def test_refusals():
    imputer = SimpleImputer(missing_values=-200)
    with pytest.raises(InputError, match="takes -200 for a missing value"):
        neurogate.import_model(make_pipeline(imputer, linear_model.Ridge()).fit(X, Y), X)
    with pytest.raises(InputError, match="pairs of classes"):
        neurogate.import_model(SVC(kernel="linear").fit(X[:, :2], Y), X[:, :2])
    with pytest.raises(InputError, match="'normalizer' is not linear"):
        neurogate.import_model(make_pipeline(Normalizer(), MLPClassifier(**QUICK)).fit(X, Y), X)
    with pytest.raises(InputError, match="no fitted"):
        neurogate.import_model(MLPClassifier(), X)
