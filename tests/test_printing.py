"""Parts and histories print as something short and true, whatever they hold."""

import numpy as np
import pytest

from potatolemon import GradientTape, Input, Model, Variable, layers, losses, metrics, optimizers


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


class Keeper(layers.Layer):
    def __init__(self, held):
        super().__init__()
        self.held = held


class Unprintable:
    def __repr__(self):
        raise RuntimeError


def test_whatever_a_part_holds_it_stays_short():
    assert repr(Keeper(np.zeros((500, 9)))) == "Keeper(held=<ndarray (500, 9)>)"
    circle = Keeper(None)
    circle.held = circle
    held = list(range(10**5)), "x" * 10**5, [["word" * 9] * 9] * 9, Unprintable(), 10**5000, circle
    for text in map(repr, [*map(Keeper, held), Keeper.__new__(Keeper)]):
        assert text.startswith("Keeper(")
        assert len(text) <= 200


def test_a_history_shows_its_last_epoch():
    model = Model([Input((1,)), layers.Dense(1, kernel_initializer="zeros")])
    model.compile(optimizers.SGD(0), "mse", metrics=["mae"])
    history = model.fit([1], [1 / 3], epochs=3, verbose=0)
    assert repr(history) == "<History of 3 epochs; the last has loss=0.1111, mae=0.3333>"
    history.record(3, {"map": np.zeros((99, 99))} | dict.fromkeys(map(str, range(99)), 0))
    assert "map=<ndarray (99, 99)>" in repr(history)
    assert len(repr(history)) < 200


def test_a_model_shows_its_layers():
    model = Model([layers.Dense(2)], seed=0)
    assert repr(model) == "Model(seed=0, layers=[Dense(units=2, name='dense')])"


def test_parts_that_print_alike_are_not_mistaken_for_each_other():
    class Apply(layers.Layer):
        def call(self, x, part):
            return part(x)

    x, apply = Input((3,)), Apply()
    parts = layers.Lambda(lambda x: x[:, :1]), layers.Lambda(lambda x: x[:, :2])
    assert [apply(x, part=part).shape for part in parts] == [(None, 1), (None, 2)]


def test_a_notebooks_table_keeps_names_as_text():
    model = Model([Input((2,)), layers.Dense(3, name="<img src=x>")], name="a & <b>")
    page = model._repr_html_()
    assert "<td>&lt;img src=x&gt;</td>" in page
    assert "<caption>a &amp; &lt;b&gt;</caption>" in page
    assert "<td>9</td>" in page


def test_variables_and_tracked_values_show_their_numbers():
    w = Variable(1.5, name="w")
    assert repr(w) == "Variable(array(1.5, dtype=float32), name='w')"
    with GradientTape():
        assert f"{w * 2:.2f}" == "3.00"
