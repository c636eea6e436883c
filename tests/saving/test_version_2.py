"""Every release must open files of version 2. `version_2.npz` is therefore never written again.

It holds `every_part()` after two epochs. `version_2.json` has the `results` that it then gave.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from potatolemon import Input, Model, losses, ops, optimizers
from potatolemon import layers as L
from potatolemon.models import load_model

FILE = Path(__file__).with_name("version_2.npz")
NUMBERS = np.arange(12 * 3).reshape(12, 3) ** 2 % 7
X = {"table": pd.DataFrame(NUMBERS / 7, columns=["a", "b", "größe"]), "ids": NUMBERS}
Y = {"size": NUMBERS[:, 0] / 7, "kind": np.array(["ant", "bee", "猫"] * 4)}


class KeptGate(L.Layer):
    def __init__(self, inner):
        super().__init__()
        self.parts = {"given": inner, "own": [L.Dense(3, "sigmoid")]}

    def build(self, input_shape):
        self.gain = self.add_weight(shape=input_shape[-1:], initializer="ones")

    def call(self, x, shift=0.0):
        return self.gain * self.parts["given"](x) * self.parts["own"][0](x) + shift


class KeptResidual(Model):
    def __init__(self, units):
        super().__init__()
        self.dense = L.Dense(units, L.PReLU())

    def call(self, x):
        return x + self.dense(x)


@L.register
def kept_power(x, exponent):
    return x**exponent


@losses.register
def kept_distance(y, a):
    return np.sqrt(1 + (y - a) ** 2).mean(axis=-1)


def every_part():
    table, ids = Input((3,)), Input((None,), dtype="int32")
    shared = L.Dense(3, "tanh", kernel_regularizer="l2")
    a = KeptGate(shared)(table, shift=0.5)
    b = KeptResidual(3)(ops.mean(L.Embedding(7, 3)(ids), axis=1))
    c = L.average([L.add([a, b]), L.subtract([a, b]), L.multiply([shared(b), a])])
    c = L.BatchNormalization()(c[..., ::-1] * np.float32([1, 2, 3]), training=False)
    d = L.Lambda(kept_power, arguments={"exponent": 2})(L.dot([a, c], axes=1, normalize=True))
    hidden = Model([L.Dense(4, trainable=False)], seed=1)(L.concatenate([c, 1 - d]))
    outputs = {"size": L.Dense(1)(hidden), "kind": L.Dense(3, "softmax")(hidden)}
    model = Model({"table": table, "ids": ids}, outputs, seed=0)
    model.compile(
        optimizers.AdamW(0.02),
        {"size": kept_distance, "kind": "sparse_categorical_crossentropy"},
        loss_weights={"size": 0.5},
        metrics={"kind": ["accuracy"]},
    )
    return model


def results(model):
    """Predict, and train on. Without chance, whose stream NumPy is free to change."""
    before = np.hstack(list(model.predict(X).values())).tolist()
    history = model.fit(X, Y, 6, epochs=2, shuffle=False, verbose=0).history
    return {
        "before": before,
        "after": np.hstack(list(model.predict(X).values())).tolist(),
        **history,
    }


def test_it_predicts_and_trains_on_as_it_did():
    expected, model = json.loads(FILE.with_suffix(".json").read_text()), load_model(FILE)
    assert model.classes["kind"].tolist() == ["ant", "bee", "猫"]
    assert model.columns == {"table": ["a", "b", "größe"], "ids": None}
    found = results(model)
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert np.array(found[name]) == pytest.approx(np.array(values), abs=1e-4)


def test_its_weights_fit_the_same_layers_built_today():
    model = every_part()
    model.load_weights(FILE)
    assert np.array_equal(model.predict(X)["kind"], load_model(FILE).predict(X)["kind"])
