"""Every release must open files of version 1. `version_1.npz` is therefore never written again.

It holds `every_part()` after a step of each inner model and two epochs of the whole.
`version_1.json` has the `results` that it then gave.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_models import output_of

from potatolemon import Input, Model, activations, initializers, losses, metrics, optimizers
from potatolemon import layers as L
from potatolemon.models import load_model
from potatolemon.optimizers.schedules import CosineDecay, ExponentialDecay
from potatolemon.regularizers import L1L2

FILE = Path(__file__).with_name("version_1.npz")
X = pd.DataFrame(np.arange(12 * 4).reshape(12, 4) ** 2 % 7, columns=["a", "b", "c", "größe"])
Y = ["ant", "bee", "猫"] * 4


@activations.register
def softer_sign(z):
    return z / (2 + np.abs(z))


def every_part():
    def compiled(layers, optimizer, loss, metrics=None):
        model = Model(layers, seed=1)
        model.compile(optimizer, loss, metrics=metrics)
        return model

    scaler, shared = L.Normalization(), L.Dense(4, "softer_sign", name="shared")
    scaler.adapt([[0, 1, -1, 2], [1, 0, 0, -1]])
    images = [
        L.Reshape((4, 4, 1)),
        L.Conv2D(8, (2, 3), padding="same", activation="gelu", kernel_initializer="he_normal"),
        L.MaxPooling2D(2, 1),
        L.AveragePooling2D(2, padding="same"),
        L.BatchNormalization(momentum=0.9),
        L.GlobalAveragePooling2D(),
        L.Reshape((1, 2, 4)),
        L.GlobalMaxPooling2D(),
    ]
    signals = [
        L.Reshape((4, 1)),
        L.Conv1D(8, 2, padding="same", activation=activations.ELU(0.5), bias_regularizer="l1"),
        L.MaxPooling1D(2, 1),
        L.AveragePooling1D(2, 1),
        L.GlobalAveragePooling1D(),
        L.Reshape((2, 4)),
        L.GlobalMaxPooling1D(),
    ]
    slopes = L.PReLU(initializers.Constant([0.1, 0.2, 0.3, 0.4]), L1L2(0.01, 0.02))
    layers = [
        Input((4,)),
        compiled([L.Embedding(7, 4), L.Rescaling(20, [0, 1, 0, 1]), scaler], "adagrad", "mae"),
        compiled(images, optimizers.SGD(ExponentialDecay(0.1, 9, 0.5), 0.9), losses.Huber(2)),
        compiled(signals, optimizers.RMSprop(clipvalue=1), "mse", ["r2_score", "mae"]),
        compiled([shared, slopes, shared], "adamw", losses.BinaryCrossentropy(True), ["auc"]),
        L.LayerNormalization(),
        L.LeakyReLU(0.1),
        L.Dense(5, "selu", False, kernel_regularizer="l2", trainable=False),
        L.Normalization(mean=-1, variance=2),
        L.ReLU(),
        L.Dropout(0.25, name="dropout"),
        L.Activation("tanh"),
        L.Flatten(),
        L.Dense(3),
        L.Softmax(),
    ]
    optimizer = optimizers.Adam(CosineDecay(0.01, 20), clipnorm=2)
    loss = losses.SparseCategoricalCrossentropy(label_smoothing=0.1)
    return compiled(layers, optimizer, loss, ["acc", metrics.Recall(class_id=1, name="bees")])


def results(model):
    """Predict, and train on. Without chance, whose stream NumPy is free to change."""
    found = {"draws": model.rng.bit_generator.state, "before": model.predict(X).tolist()}
    model.get_layer("dropout").rate = 0
    history = model.fit(X, Y, 6, epochs=2, shuffle=False, verbose=0)
    return found | {"loss": history.history["loss"], "after": model.predict(X).tolist()}


def test_it_predicts_and_trains_on_as_it_did():
    expected, model = json.loads(FILE.with_suffix(".json").read_text()), load_model(FILE)
    assert (model.classes.tolist(), model.columns) == (Y[:3], list(X))
    assert model.metrics_names == ["loss", "acc", "bees"]
    assert model.get_layer("dropout").rate == 0.25
    found = results(model)
    assert found["draws"] == expected["draws"]
    for name in "before", "loss", "after":
        assert np.array(found[name]) == pytest.approx(np.array(expected[name]), abs=1e-4)


def test_its_weights_fit_the_same_layers_built_today():
    model = every_part()
    model.load_weights(FILE)
    assert np.array_equal(model.predict(X), load_model(FILE).predict(X))


def test_adams_state_frozen_parts_and_a_users_layer_whose_name_we_have_since_taken():
    file = FILE.with_name("version_1_own_add.npz")
    code = (
        f"import runpy; runpy.run_path({str(FILE.with_name('own_add.py'))!r}, run_name='__main__')"
    )
    expected = json.loads(file.with_suffix(".json").read_text())
    assert json.loads(output_of(code, file)) == pytest.approx(expected, abs=1e-4)
