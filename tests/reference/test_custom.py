"""One source for a layer, a loss, a penalty and a model, run by potatolemon and by Keras."""

import numpy as np
import pytest
from twins import assert_same_training, keras

import potatolemon

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(2, 20, 4)).astype("float32")


def make(lib):
    ops, layers = lib.ops, lib.layers

    class Gate(layers.Layer):
        def __init__(self):
            super().__init__()
            self.parts = [layers.Dense(3, "tanh"), layers.Dense(4)]
            self.by_name = {"norm": layers.BatchNormalization(momentum=0.5)}

        def build(self, input_shape):
            self.gain = self.add_weight(
                shape=input_shape[-1:],
                initializer="ones",
                regularizer=lambda w: 0.1 * ops.sum(ops.abs(w) ** 3),
            )

        def call(self, x, training=False):
            self.add_loss(0.1 * ops.mean(ops.square(x)))
            inner = self.parts[1](self.by_name["norm"](self.parts[0](x), training=training))
            return x + ops.sigmoid(self.gain * x) * inner

    class Gated(lib.Model):
        def __init__(self):
            super().__init__()
            self.first = layers.Dense(4, lambda z: z * ops.tanh(z))
            self.gate = Gate()

        def call(self, x, training=False):
            return self.gate(self.gate(self.first(x), training=training), training=training)

    model = Gated()
    model(X)
    return model


@pytest.mark.parametrize("weights", [None, rng.uniform(0, 2, 20)], ids=["plain", "weighted"])
def test_a_subclass_with_layers_of_its_own(weights):
    def settings(lib):
        def log_square(y_true, y_pred):
            return lib.ops.mean(lib.ops.log(1 + (y_true - y_pred) ** 2), axis=-1)

        return {"optimizer": lib.optimizers.SGD(0.05, 0.5), "loss": log_square, "metrics": ["mae"]}

    potatolemon.utils.set_random_seed(0)
    ours, theirs = make(potatolemon), make(keras)
    for model in (ours, theirs):  # moving averages that were set go on as Keras's do
        model.set_weights(ours.get_weights())
    options = {"batch_size": 8, "epochs": 2, "sample_weight": weights, "validation_data": (Y, X)}
    assert_same_training((ours, theirs), settings, X, Y, 1e-4, **options)
