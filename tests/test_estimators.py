import copy
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn import datasets
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from potatolemon import activations, layers, losses, models, optimizers
from potatolemon.estimators import NetworkClassifier, NetworkRegressor

WINE = datasets.load_wine(return_X_y=True)
LINE = np.linspace(-2, 2, 200)[:, None]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On a busy machine, BLAS's threads wait on each other for longer than these fits take."""
    with threadpool_limits(1):
        yield


def expected_failures(estimator):
    reason = "A weight of 2 equals a repeated row only on average: the batches differ."
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


@parametrize_with_checks(
    [NetworkClassifier(), NetworkRegressor()], expected_failed_checks=expected_failures
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits", "diabetes"])
def test_the_defaults_are_within_a_point_of_scikit_learns_scaled_mlp(name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    if name == "diabetes":
        ours, folds = NetworkRegressor(random_state=0), KFold
        mlp = TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
    else:
        ours, folds = NetworkClassifier(random_state=0), StratifiedKFold
        mlp = MLPClassifier(random_state=0)
    our_score, their_score = (
        cross_val_score(estimator, x, y, cv=folds(5, shuffle=True, random_state=1)).mean()
        for estimator in (ours, make_pipeline(StandardScaler(), mlp))
    )
    assert our_score > their_score - 0.01


def test_each_layer_may_have_its_own_activation_and_dropout():
    estimator = NetworkClassifier(
        (8, 7, 6), ["tanh", np.sin, activations.LeakyReLU(0.1)], dropout=[0.2, 0, 0.1], epochs=1
    )
    stack = estimator.fit(*WINE).model_.layers
    assert [(x.units, x.activation.label) for x in stack if isinstance(x, layers.Dense)] == [
        (8, "tanh"),
        (7, "sin"),
        (6, "leaky_relu"),
        (3, "softmax"),
    ]
    assert [x.rate for x in stack if isinstance(x, layers.Dropout)] == [0.2, 0.1]


def test_class_weights_move_the_decision():
    x = np.random.default_rng(0).normal(size=(400, 1))
    y = np.where(np.arange(400) < 40, "rare", "common")  # and x says nothing about it

    def chance_of_rare(class_weight):
        estimator = NetworkClassifier(4, class_weight=class_weight, random_state=0).fit(x, y)
        return estimator.predict_proba(x)[:, 1].mean()

    assert chance_of_rare(None) == pytest.approx(0.1, abs=0.03)
    assert chance_of_rare("balanced") == pytest.approx(0.5, abs=0.05)
    assert chance_of_rare({"rare": 27}) == pytest.approx(0.75, abs=0.05)


def test_rows_of_zero_weight_are_ignored_and_only_ratios_matter():
    y, weight = LINE[:, 0].copy(), np.arange(200) % 2
    y[weight == 0] = 1000
    first, second = (NetworkRegressor(random_state=0).fit(LINE, y, weight * k) for k in (1, 64))
    assert first.score(LINE, LINE[:, 0]) > 0.99
    np.testing.assert_array_equal(first.predict(LINE), second.predict(LINE))


def test_the_choice_of_loss_matters_with_outliers():
    y = LINE[:, 0] + 20 * (np.arange(200) % 10 == 0)
    scores = {
        name: NetworkRegressor(loss=loss, random_state=0).fit(LINE, y).score(LINE, LINE[:, 0])
        for name, loss in {"mse": None, "mae": "mae", "huber": losses.Huber(0.2)}.items()
    }
    assert scores["mse"] < 0 < 0.9 < min(scores["mae"], scores["huber"])


@pytest.mark.parametrize(
    "loss", ["mse", "binary_crossentropy", losses.CategoricalCrossentropy(label_smoothing=0.1)]
)
def test_other_losses_classify(loss):
    assert NetworkClassifier(loss=loss, random_state=0).fit(*WINE).score(*WINE) > 0.97


def test_validation_curve_and_patience():
    noise = np.random.default_rng(0).normal(size=(100, 21))
    x, y = noise[:, 1:], noise[:, 0]
    estimator = NetworkRegressor(validation_split=0.3, epochs=30, random_state=0)
    assert len(estimator.fit(x, y).validation_curve_) == len(estimator.loss_curve_) == 30
    curve = estimator.set_params(patience=3).fit(x, y).validation_curve_
    assert len(curve) == np.argmin(curve) + 4 < 30
    assert NetworkRegressor(epochs=1).fit(x, y).validation_curve_ is None


def test_raw_units_beyond_float32_are_learned():
    x, y = 1.7e9 + LINE, 5e8 + np.hstack([LINE, -LINE])
    predicted = NetworkRegressor(random_state=0).fit(x, y).predict(x)
    np.testing.assert_allclose(predicted, y, atol=0.2, rtol=0)


def test_standardizing_can_be_turned_off():
    estimator = NetworkRegressor((), standardize=False, alpha=0, learning_rate=0.1, random_state=0)
    kernel, bias = estimator.fit(LINE, 3 * LINE[:, 0] + 1).model_.get_weights()
    assert (kernel.item(), bias.item()) == pytest.approx((3, 1), abs=0.01)


def test_alpha_is_the_penalty_of_ridge_regression():
    from sklearn.linear_model import Ridge

    estimator = NetworkRegressor((), standardize=False, alpha=400, learning_rate=0.1, batch_size=50)
    kernel, _ = estimator.set_params(random_state=0).fit(LINE, LINE[:, 0]).model_.get_weights()
    assert kernel.item() == pytest.approx(Ridge(200).fit(LINE, LINE[:, 0]).coef_[0], abs=0.01)


def test_an_optimizer_instance_keeps_its_rate_and_is_left_untouched():
    optimizer = optimizers.SGD(0.05, momentum=0.5)
    own = NetworkClassifier(optimizer=optimizer, epochs=2, random_state=0).fit(*WINE)
    assert own.loss_curve_ == clone(own).set_params(learning_rate=0.05).fit(*WINE).loss_curve_
    assert own.loss_curve_ != clone(own).set_params(learning_rate=0.01).fit(*WINE).loss_curve_
    assert (optimizer.iterations, optimizer.learning_rate) == (0, 0.05)


def test_the_fitted_model_stands_alone_with_labels_and_columns(tmp_path):
    pytest.importorskip("pandas")
    wine = datasets.load_wine(as_frame=True)
    x, y = wine.data, wine.target_names[wine.target]
    estimator = NetworkClassifier(dropout=0.1, epochs=5, random_state=0).fit(x, y)
    estimator.model_.save(tmp_path / "wine.npz")
    model = models.load_model(tmp_path / "wine.npz")
    np.testing.assert_array_equal(model.predict_classes(x[x.columns[::-1]]), estimator.predict(x))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"activation": ["relu", "tanh"]}, "2 entries for 1 hidden"),
        ({"activation": "rleu"}, "Did you mean 'relu'"),
        ({"hidden_layer_sizes": (4, 0)}, "hidden layer size"),
        ({"dropout": 1.0}, "dropout"),
        ({"patience": 3}, "validation_split"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"epochs": 0}, "epochs"),
        ({"alpha": -1}, "alpha"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        NetworkClassifier(**settings).fit(*WINE)


def test_a_copy_follows_a_redefined_name_and_an_unpicklable_one_does_no_harm():
    lock = threading.Lock()

    @activations.register
    def estimator_curve(z):
        with lock:
            return np.tanh(z)

    pickle.dumps(NetworkRegressor())

    @activations.register
    def estimator_curve(z):  # noqa: F811
        return np.cos(z)

    twin = copy.deepcopy(NetworkRegressor(2, "estimator_curve", epochs=1))

    @activations.register
    def estimator_curve(z):  # noqa: F811
        return np.sin(z)

    assert twin.fit(LINE, LINE[:, 0]).model_.layers[1].activation(1.0) == np.sin(1.0)


def test_the_missing_extra_is_named():
    program = "import sys; sys.modules['sklearn'] = None; import potatolemon.estimators"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert b".[sklearn]" in run.stderr
