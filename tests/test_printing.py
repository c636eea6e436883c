"""Parts and histories print as something short and true, whatever they hold."""

import numpy as np
import pytest

from potatolemon import Input, Model, layers, losses, metrics, optimizers


@pytest.mark.parametrize(
    ("part", "text"),
    [
        (layers.Dense(3, "relu"), "Dense(units=3, activation=ReLU())"),
        (layers.Lambda(np.sin), "Lambda(function=sin)"),
        (layers.TimeDistributed(layers.Dense(2)), "TimeDistributed(layer=Dense(units=2))"),
        (optimizers.Adam(), "Adam(learning_rate=0.001)"),
        (optimizers.AdamW(clipnorm=1), "AdamW(learning_rate=0.001, clipnorm=1.0)"),
        (
            optimizers.SGD(optimizers.schedules.CosineDecay(0.1, 5)),
            "SGD(learning_rate=CosineDecay(initial_learning_rate=0.1, decay_steps=5.0))",
        ),
        (losses.Huber(2), "Huber(delta=2.0)"),
        (metrics.F1Score("macro"), "F1Score(average='macro', name='f1_score')"),
    ],
)
def test_a_part_shows_how_it_was_made(part, text):
    assert repr(part) == text


def test_a_part_shows_what_has_changed_since():
    layer, optimizer = layers.Dropout(0.5), optimizers.SGD(0.1)
    Model([Input((2,)), layer])
    layer.rate, layer.trainable, optimizer.learning_rate = 0.2, False, 0.01
    assert repr(layer) == "Dropout(rate=0.2, name='dropout', trainable=False)"
    assert str(layer) == "Dropout 'dropout'"  # as errors call it
    assert str(optimizer) == "SGD(learning_rate=0.01)"


class Holder(layers.Layer):
    def __init__(self, held):
        super().__init__()
        self.held = held


class Unprintable:
    def __repr__(self):
        raise RuntimeError


def test_whatever_a_part_holds_it_stays_short():
    assert repr(Holder(np.zeros((500, 9)))) == "Holder(held=<ndarray (500, 9)>)"
    circle = Holder(None)
    circle.held = circle
    held = list(range(10**5)), "x" * 10**5, [["word" * 9] * 9] * 9, Unprintable(), 10**5000, circle
    for text in map(repr, [*map(Holder, held), Holder.__new__(Holder)]):
        assert text.startswith("Holder(")
        assert len(text) <= 200


def test_a_history_shows_its_last_epoch():
    model = Model([Input((1,)), layers.Dense(1, kernel_initializer="zeros")])
    model.compile(optimizers.SGD(0), "mse", metrics=["mae"])
    history = model.fit([1], [1 / 3], epochs=3, verbose=0)
    assert repr(history) == "<History of 3 epochs; the last has loss=0.1111, mae=0.3333>"
    history.record(3, {"map": np.zeros((99, 99))} | dict.fromkeys(map(str, range(99)), 0))
    assert "map=<ndarray (99, 99)>" in repr(history)
    assert len(repr(history)) < 200
