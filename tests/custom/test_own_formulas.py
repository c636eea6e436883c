"""Losses, regularizers and activations that come without a gradient."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from potatolemon import (
    Activation,
    Input,
    Model,
    activations,
    losses,
    models,
    ops,
    regularizers,
    testing,
)
from potatolemon.layers import Dense
from potatolemon.optimizers import SGD

rng = np.random.default_rng(0)
X = rng.normal(size=(24, 4)).astype("float32")
Y, LABELS, WEIGHTS = np.sin(X[:, :3]), X[:, :3].argmax(axis=1), rng.uniform(0, 2, 24)


def trained(loss="mse", y=Y, last=None, hidden="tanh", penalty=None, jit=False, **options):
    first = Dense(5, hidden, kernel_regularizer=penalty)
    model = Model([Input((4,)), first, Dense(3, last)], seed=0)
    model.compile(SGD(0.1), loss, jit_compile=jit)
    model.fit(X, y, 8, 3, verbose=0, validation_data=(X, y), **options)
    return model


def assert_same(one, other):
    for name, values in one.history.history.items():
        assert_allclose(values, other.history.history[name], rtol=1e-5)
    for w, twin in zip(one.get_weights(), other.get_weights(), strict=True):
        assert_allclose(w, twin, atol=1e-5)


@losses.register
def squared_miss(y_true, y_pred):
    return ops.mean(ops.square(y_true - y_pred), axis=-1)


class ScaledMiss(losses.Loss):
    def __init__(self, scale=0.5, name="scaled_miss"):
        super().__init__(name=name)
        self.scale = scale

    def call(self, y_true, y_pred):
        return self.scale * losses.mean_squared_error(y_true, y_pred)


class DoubledHalves(losses.MeanSquaredError):
    def call(self, y_true, y_pred):
        return 2 * super().call(y_true, y_pred) - squared_miss(y_true, y_pred)


@regularizers.register
def sum_of_squares(w):
    return 0.01 * np.sum(w**2)


class Shrink(regularizers.Regularizer):
    def __init__(self, strength):
        self.strength = strength

    def __call__(self, w):
        return self.strength * ops.sum(ops.square(w))


class Hyperbolic(Activation):
    def forward(self, z):
        return 2 / (1 + np.exp(-2 * z)) - 1


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "loss", [squared_miss, ScaledMiss(1.0), DoubledHalves, lambda y, a: (y - a) ** 2]
)
def test_a_loss_without_a_gradient_trains_as_the_built_in_one_does(loss, weights):
    own, ours = trained(loss, sample_weight=weights), trained(sample_weight=weights)
    assert_same(own, ours)
    assert_allclose(own.row_losses(X, Y), ours.row_losses(X, Y), rtol=1e-4)
    assert losses.get(loss)(Y, 2 * Y) == pytest.approx(np.mean(Y**2))
    testing.check_loss(loss)


def test_a_loss_may_be_one_number_for_a_batch_unless_rows_have_weights():
    def whole_batch(y, a):
        return np.mean((y - a) ** 2)

    model = trained(whole_batch)
    assert_same(model, trained())
    with pytest.raises(ValueError, match="one value for each example"):
        model.fit(X, Y, sample_weight=WEIGHTS, verbose=0)
    with pytest.raises(ValueError, match="none for a row"):
        model.row_losses(X, Y)


def test_flat_targets_never_broadcast_against_a_column():
    model = Model([Input((4,)), Dense(1)], seed=0)
    model.compile("sgd", squared_miss)
    expected = np.mean((model.predict(X)[:, 0] - Y[:, 0]) ** 2)
    assert model.evaluate(X, Y[:, 0], verbose=0) == pytest.approx(expected)


@pytest.mark.parametrize("y", [LABELS, np.array(list("abc"))[LABELS], np.eye(3)[LABELS]])
@pytest.mark.parametrize(
    "loss",
    [
        lambda y, a: -np.sum(y * np.log(a), axis=-1),
        lambda y, a: -np.sum(y * ops.log_softmax(a.logits), axis=-1),
        lambda y, a: losses.categorical_crossentropy(y_true=y, y_pred=a),
        lambda y, a: losses.CategoricalCrossentropy()(y, a, sample_weight=None),
    ],
)
def test_a_loss_after_a_softmax_gets_one_hot_rows(loss, y):
    assert_same(trained(loss, y, "softmax"), trained("categorical_crossentropy", y, "softmax"))


def focal(y, a):
    return -np.sum(y * (1 - a) ** 2 * np.log(a), axis=-1)


def binary_focal(y, a):
    log_a, log_rest = -ops.softplus(-a.logits), -ops.softplus(a.logits)
    return -np.mean(y * (1 - a) ** 2 * log_a + (1 - y) * a**2 * log_rest, axis=-1)


@pytest.mark.parametrize(("loss", "last"), [(focal, "softmax"), (binary_focal, "sigmoid")])
def test_a_focal_loss_learns_from_saturated_outputs(loss, last):
    model, y = Model([Input((3,)), Dense(3, last)], seed=0), np.eye(3)
    model.set_weights([200 - 400 * np.eye(3), np.zeros(3)])
    assert (model.predict(y) * y).max() == 0
    model.compile(SGD(30), loss)
    model.fit(y, y, epochs=100, verbose=0)
    assert_array_equal(model.predict(y).argmax(axis=1), [0, 1, 2])


@pytest.mark.parametrize("penalty", [sum_of_squares, Shrink(0.01), lambda w: 0.01 * w**2])
def test_a_penalty_without_a_gradient_trains_as_the_built_in_one_does(penalty):
    assert_same(trained(penalty=penalty), trained(penalty="l2"))


def test_a_penalty_may_build_on_ours():
    halves = trained(penalty=lambda w: regularizers.L2(0.005)(w) + regularizers.L2(0.02)(w / 2))
    assert_same(halves, trained(penalty="l2"))


@pytest.mark.parametrize("hidden", [Hyperbolic, lambda z: 2 * activations.sigmoid(2 * z) - 1])
def test_an_activation_needs_only_forward(hidden):
    assert_same(trained(hidden=hidden), trained())


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (lambda z: np.sin(1000 * z), lambda z: 1000 * np.cos(1000 * z)),
        (lambda z: np.where(z > 0, z, 0.1 * z), lambda z: np.where(z > 0, 1, 0.1)),
        (lambda z: np.clip(z, 0, 2) ** 2, lambda z: 2 * z * (z > 0) * (z < 2)),
        (lambda z: np.where(z < 0, np.exp(z), 1 + z), lambda z: np.exp(np.minimum(z, 0))),
        (lambda z: z * activations.relu(z), lambda z: 2 * np.maximum(z, 0)),
    ],
)
def test_the_slope_of_a_function_is_exact_even_beside_a_corner(function, slope):
    z = np.array([-3, -1e-9, 1e-9, 0.7, 1000])
    assert_allclose(activations.get(function).gradient(z), slope(z), rtol=1e-14)


def through_an_array(z):
    return np.tanh(np.asarray(z))


def half_through_an_array(z):
    return (np.tanh(z) + through_an_array(z)) / 2


@pytest.mark.parametrize("function", [through_an_array, half_through_an_array])
def test_a_function_that_the_tape_cannot_follow_gets_finite_differences(function):
    z = np.linspace(-3, 3, 7)
    assert_allclose(activations.get(function).gradient(z), 1 - np.tanh(z) ** 2, atol=1e-6)
    assert_same(trained(hidden=function), trained())


OWN = [
    {"loss": squared_miss, "penalty": sum_of_squares, "hidden": Hyperbolic},
    {"loss": ScaledMiss(2.0), "penalty": Shrink(0.1), "hidden": Hyperbolic()},
]


@pytest.mark.parametrize("parts", OWN)
def test_they_are_saved(parts, tmp_path):
    model = trained(**parts)
    model.save(tmp_path / "model.lemon")
    loaded = models.load_model(tmp_path / "model.lemon")
    assert loaded.fit(X, Y, 8, verbose=0).history == model.fit(X, Y, 8, verbose=0).history


@pytest.mark.parametrize("parts", [*OWN, {"loss": focal, "y": LABELS, "last": "softmax"}])
def test_they_compile(parts):
    pytest.importorskip("llvmlite")
    assert_same(trained(**parts, jit=True), trained(**parts))


def test_a_loss_whose_dunder_call_would_be_ignored_is_refused():
    with pytest.raises(TypeError, match="Write call"):
        type("Ignored", (losses.MeanSquaredError,), {"__call__": lambda self, y, a: 0})
