"""Training against Keras from copied weights, a setting at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from twins import assert_same_training, keras, twins

import potatolemon

rng = np.random.default_rng(0)
X, QUANTITIES = rng.normal(size=(20, 4)).astype("float32"), rng.normal(0, 2, (20, 3))
LABELS, TAGS, WEIGHTS = np.arange(20) % 3, rng.integers(2, size=(20, 3)), rng.uniform(0, 3, 20)
ONE_HOT = np.eye(3)[LABELS]


def compare(settings, y=QUANTITIES, last=None, units=3, hidden=None, **options):
    """Train for two epochs of two batches."""

    def network(layers):
        lib = keras if layers is keras.layers else potatolemon
        return [
            layers.Dense(5, "tanh", **(hidden(lib) if hidden else {})),
            layers.Dense(units, last),
        ]

    models = twins((4,), network)
    assert_same_training(models, settings, X, y, **{"epochs": 2, "batch_size": 10} | options)
    return models


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SGD", {}),
        ("SGD", {"momentum": 0.9, "weight_decay": 0.5}),
        ("SGD", {"momentum": 0.8, "nesterov": True, "clipvalue": 0.1}),
        ("SGD", {"learning_rate": 0.1, "clipnorm": 0.3}),
        ("SGD", {"learning_rate": 0.1, "global_clipnorm": 0.3}),
        ("RMSprop", {}),
        ("RMSprop", {"learning_rate": 0.01, "rho": 0.5, "momentum": 0.7, "epsilon": 0.1}),
        ("Adagrad", {}),
        ("Adagrad", {"learning_rate": 0.1, "initial_accumulator_value": 0.0, "epsilon": 0.1}),
        ("Adam", {}),
        ("Adam", {"learning_rate": 0.1, "beta_1": 0.5, "beta_2": 0.9, "epsilon": 0.1}),
        ("AdamW", {"learning_rate": 0.1}),
    ],
    ids=str,
)
def test_optimizers(name, settings):
    compare(lambda lib: {"optimizer": getattr(lib.optimizers, name)(**settings), "loss": "mse"})


def test_a_schedule_under_momentum_and_decay():
    def settings(lib):
        schedule = lib.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5)
        return {"optimizer": lib.optimizers.SGD(schedule, 0.9, weight_decay=0.5), "loss": "mse"}

    compare(settings)


@pytest.mark.parametrize(
    ("name", "options", "last", "y"),
    [
        ("MeanAbsoluteError", {}, None, QUANTITIES),
        ("Huber", {"delta": 1.5}, None, QUANTITIES),
        ("MeanSquaredError", {}, "softmax", ONE_HOT),
        ("BinaryCrossentropy", {}, "sigmoid", TAGS),
        ("BinaryCrossentropy", {"from_logits": True, "label_smoothing": 0.2}, None, TAGS),
        ("BinaryCrossentropy", {}, "softmax", ONE_HOT),
        ("CategoricalCrossentropy", {"label_smoothing": 0.2}, "softmax", ONE_HOT),
        ("SparseCategoricalCrossentropy", {"from_logits": True}, None, LABELS),
    ],
)
def test_losses_with_sample_weights(name, options, last, y):
    def settings(lib):
        return {"optimizer": lib.optimizers.SGD(0.2), "loss": getattr(lib.losses, name)(**options)}

    compare(settings, y, last, sample_weight=WEIGHTS)


def test_regularizers_count_in_the_loss_and_the_gradient_before_clipping():
    def hidden(lib):
        return {"kernel_regularizer": lib.regularizers.L1L2(0.1, 0.2), "bias_regularizer": "l1"}

    def settings(lib):
        return {"optimizer": lib.optimizers.SGD(0.1, clipnorm=1.0), "loss": "mse"}

    compare(settings, hidden=hidden, validation_data=(X[:10], QUANTITIES[:10], WEIGHTS[:10]))


def test_class_weights_a_short_batch_a_split_and_evaluate():
    def settings(lib):
        metrics = ["accuracy", lib.metrics.SparseTopKCategoricalAccuracy(2, name="top")]
        return {"loss": "sparse_categorical_crossentropy", "metrics": metrics}

    options = {"class_weight": {0: 3, 2: 0.5}, "validation_split": 0.25}
    models = compare(settings, LABELS, "softmax", **options)
    ours, theirs = (m.evaluate(X[:10], LABELS[:10], verbose=0) for m in models)
    assert_allclose(ours, theirs, rtol=1e-5)


def test_binary_metrics_ignore_sample_weights():
    def settings(lib):
        metrics = ["acc", "mae", lib.metrics.Precision(name="p"), lib.metrics.AUC(200, name="auc")]
        return {"optimizer": "adam", "loss": "binary_crossentropy", "metrics": metrics}

    compare(settings, TAGS[:, :1], "sigmoid", units=1, sample_weight=WEIGHTS, validation_split=0.5)


def test_nested_shared_and_frozen_layers():
    def network(layers):
        lib = keras if layers is keras.layers else potatolemon
        shared = layers.Dense(4, "tanh", kernel_regularizer="l2")
        frozen = lib.Sequential(
            [layers.Dense(4, kernel_regularizer="l2"), layers.BatchNormalization()]
        )
        frozen.trainable = False
        return [shared, frozen, lib.Sequential([shared, layers.Dense(3)])]

    models = twins((4,), network)
    assert_same_training(models, lambda lib: {"optimizer": "sgd", "loss": "mse"}, X, QUANTITIES)


@pytest.mark.parametrize("axis", [-1, None])
def test_weights_move_from_keras_too(axis):
    def network(layers):
        return [layers.Normalization(axis), layers.Dense(5), layers.BatchNormalization()]

    ours, theirs = twins((4,), network)
    for model in (ours, theirs):
        model.layers[0].adapt(3 * X + 7)
    for w, their_w in zip(ours.layers[0].get_weights(), theirs.layers[0].get_weights()):
        assert_allclose(w, their_w, rtol=1e-5)

    theirs(X, training=True)  # which moves its statistics away from ours
    fresh = potatolemon.Sequential([potatolemon.Input((4,)), *network(potatolemon.layers)])
    fresh.set_weights(theirs.get_weights())
    assert fresh.count_params() == theirs.count_params()
    assert_allclose(fresh.predict(X), theirs.predict_on_batch(X), atol=1e-5)
