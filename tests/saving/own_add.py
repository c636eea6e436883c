"""A program from before the library had an `Add`. It runs alone, as its own `Add` hides ours.

`version_1_own_add.npz` holds `trained()`, and the JSON file beside it the `results` that it gave.
"""

import json
import sys

import numpy as np

from potatolemon import Input, Model, layers, models, optimizers

X = np.arange(36).reshape(12, 3) ** 2 % 7 / 7


class Add(layers.Layer):
    def build(self, shape):
        self.add_weight("shift", shape[-1:], "ones")
        return shape

    def forward(self, x, context):
        def backward(dz, gradients):
            gradients["shift"][...] = dz.sum(axis=0)
            return dz

        return x + self.shift, backward


def train(model):
    return model.fit(X, X[::-1], batch_size=5, epochs=3, shuffle=False, verbose=0).history["loss"]


def trained():
    shared = layers.Dense(3, "tanh")
    inner = Model([Input((3,)), layers.Dense(3, trainable=False), shared, Add()], seed=0)
    inner.compile(optimizers.AdamW(0.05, weight_decay=0.1, beta_1=0.8), "mse")
    frozen = Model([layers.Dense(3, "tanh"), layers.BatchNormalization()], seed=1)
    model = Model([inner, frozen, layers.BatchNormalization(), shared, layers.Dense(3)], seed=2)
    frozen.trainable = False
    model.compile(optimizers.Adam(0.05, beta_2=0.9), "mse")
    train(inner)
    train(model)
    return model


def results(model):
    losses = train(model) + train(model.layers[0])
    return losses + np.concatenate([w.ravel() for w in model.get_weights()]).tolist()


if __name__ == "__main__":
    print(json.dumps(results(models.load_model(sys.argv[1]))))
