"""After a few steps, a small model's NumPy calls are replayed. Nobody must be able to tell."""

import re
from pathlib import Path

import numpy as np
import pytest

from potatolemon import Input, Model, activations, callbacks, layers, optimizers, regularizers

RNG = np.random.default_rng(0)
X, IDS = RNG.normal(size=(45, 6)), np.arange(45) % 3


class Unnoted(Model):
    """A subclass is a user's code, so it always runs as it is written."""


class Noisy(layers.Layer):
    def build(self, shape):
        self.add_weight("gain", shape, "ones")
        return shape

    def forward(self, x, context):
        noise = context.rng.normal(1, 0.1, x.shape) if context.training else 1

        def backward(dz, gradients):
            gradients["gain"] = (dz * x * noise).sum(axis=0)
            return dz * self.gain * noise

        return x * self.gain * noise, backward


def chain(cls):
    hidden = [layers.Dense(8, "gelu", kernel_regularizer="l2"), layers.BatchNormalization()]
    hidden += [layers.Dropout(0.2), layers.Dense(7, lambda z: z * np.tanh(z)), layers.PReLU()]
    hidden += [Noisy(), layers.Activation(lambda z: 1 / (1 + np.exp(-90 * z)))]
    model = cls([Input((6,)), layers.Rescaling(2), *hidden, layers.Dense(3, "softmax")], seed=0)
    model.compile(optimizers.AdamW(clipnorm=1), "categorical_crossentropy", metrics=["accuracy"])
    return model, X, IDS


def branches(cls):
    a, b, shared = Input((6,)), Input((6,)), layers.Dense(5, "relu")
    both = layers.LayerNormalization()(layers.concatenate([shared(a) * shared(b), a]))
    model = cls([a, b], [layers.Dense(1, "sigmoid")(both), layers.Dense(2)(both)], seed=0)
    model.compile("rmsprop", ["binary_crossentropy", "huber"], loss_weights=[1, 0.3])
    return model, [X, X[::-1]], [IDS == 0, X[:, :2]]


def recurrent(cls):
    both_ways = layers.Bidirectional(layers.GRU(3, return_sequences=True, dropout=0.1))
    model = cls(
        [Input((3, 2)), layers.Masking(), both_ways, layers.LSTM(4), layers.Dense(1)], seed=0
    )
    model.compile("sgd", "mse")
    return model, X.reshape(-1, 3, 2) * (np.arange(3) <= IDS[:, None])[..., None], IDS


def transformer(cls):
    """Large enough to be cut into pieces for two cores."""
    ids = Input((24,), dtype="int32")
    x = layers.Embedding(9, 48, mask_zero=True)(ids)
    x = x + layers.MultiHeadAttention(4, 12, dropout=0.1)(x, x, use_causal_mask=True)
    x = layers.GlobalAveragePooling1D()(layers.Dense(3000, "relu")(layers.LayerNormalization()(x)))
    model = cls(ids, layers.Dense(3, "softmax")(layers.BatchNormalization()(x)), seed=0)
    model.compile("adam", "sparse_categorical_crossentropy")
    return model, np.random.default_rng(0).integers(9, size=(45, 24)), IDS


class Meddle(callbacks.Callback):
    def on_epoch_end(self, epoch, logs):
        if epoch == 8:
            for layer in self.model.layers:
                if isinstance(layer, layers.Dropout):
                    layer.rate = 0.5
            self.model.weights[0][...] *= 0.5
            self.model.optimizer.learning_rate = 0.02
        if epoch == 14:
            self.model.layers[2].trainable = False


@pytest.mark.parametrize("make", [chain, branches, recurrent, transformer])
@pytest.mark.parametrize("weight", [None, 1 + IDS], ids=["plain", "weighted"])
def test_the_bits_are_those_of_train_step(make, weight, monkeypatch):
    results, steps, train_step = [], [], Model.train_step

    def counted(self, data):
        steps.append(type(self))
        return train_step(self, data)

    counted.__module__ = train_step.__module__
    monkeypatch.setattr(Model, "train_step", counted)
    for cls in Model, Unnoted:
        model, x, y = make(cls)
        history = model.fit(x, y, 8, 22, 0, [Meddle()], sample_weight=weight).history
        results.append(([w.tobytes() for w in model.get_weights()], history))
    assert results[0] == results[1]
    assert steps.count(Model) < 0.7 * steps.count(Unnoted)


def test_a_change_in_what_an_activation_reads_takes_effect():
    slope = [1.0]

    class Annealed(activations.Activation):
        def forward(self, z):
            return slope[0] * z

    model = Model([Input((6,)), layers.Dense(1, Annealed())], seed=0)
    model.compile(optimizers.SGD(0), "mse")
    model.fit(X, np.zeros(45), 5, 10, 0)
    slope[0] = 2.0
    assert model.fit(X, np.zeros(45), 5, 1, 0).history["loss"] == pytest.approx(
        [model.evaluate(X, np.zeros(45))]
    )


def test_a_forward_of_your_own_runs_in_every_step():
    calls = []

    class Counting(layers.Layer):
        def forward(self, x, context):
            calls.append(x.sum())
            return x, lambda dz, gradients: dz

    model = Model([Input((6,)), Counting(), layers.Dense(1)], seed=0)
    model.compile("sgd", "mse")
    model.fit(X, IDS, 5, 10, 0)
    calls.clear()
    model.fit(X, IDS, 5, 2, 0, shuffle=False)
    assert calls == pytest.approx([*X.reshape(9, -1).sum(axis=1)] * 2, abs=1e-5)


def test_a_forward_without_weights_passes_its_gradient_on():
    class Squash(layers.Layer):
        def forward(self, x, context):
            a = np.tanh(x)
            return a, lambda dz, gradients: dz * (1 - a * a)

    histories = []
    for cls in Model, Unnoted:
        model = cls([Input((6,)), layers.Dense(4), Squash(), layers.Dense(1)], seed=0)
        model.compile("sgd", "mse")
        histories.append(model.fit(X, IDS, 5, 10, 0).history)
    assert histories[0] == histories[1]


def test_the_reading_path_is_short_and_has_the_formulas():
    root = Path(__file__).parents[1]
    section = (root / "docs/architecture.md").read_text("utf-8").split("## ")[1]
    sources = [
        (root / "potatolemon" / name).read_text("utf-8")
        for name in set(re.findall(r"`(\w+/\w+\.py)`", section))
    ]
    assert sum(source.count("\n") for source in sources) <= 1000
    for formula in "x @ w + b", "def train_step", "def backpropagate", "m += (1 - beta_1) * dw":
        assert any(formula in source for source in sources)


def test_a_method_that_is_replaced_on_the_instance_runs_in_every_step():
    model, calls = Model([Input((6,)), layers.Dense(1)]), []
    model.compile("sgd", "mse")
    apply = model.optimizer.apply
    model.optimizer.apply = lambda *given: calls.append(apply(*given))
    model.fit(X, IDS, 5, 10, 0)
    assert len(calls) == 90


@pytest.mark.parametrize(("old", "new"), [(None, 1.0), (0.01, 1.0), (1.0, None)])
def test_a_weights_regularizer_may_be_replaced(old, new):
    dense = layers.Dense(1, kernel_regularizer=old and regularizers.L2(old))
    model = Model([Input((6,)), dense], seed=0)
    model.compile(optimizers.SGD(0), "mse")
    model.fit(X, IDS, 5, 10, 0)
    dense.kernel.regularizer = new and regularizers.L2(new)
    penalty = (new or 0) * np.sum(dense.get_weights()[0] ** 2)
    expected = np.mean((model.predict(X)[:, 0] - IDS) ** 2) + penalty
    assert model.fit(X, IDS, 5, 1, 0).history["loss"] == pytest.approx([expected], rel=1e-5)
