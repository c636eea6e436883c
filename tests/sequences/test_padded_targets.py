"""Targets at padded steps are ignored, whatever they are."""

import numpy as np
import pytest

from potatolemon import Model, layers, losses

X = np.array([[1, 2, 3], [0, 4, 5]])
LABELS = np.array([[0, 1, 2], [-1, 1, 0]])
WORDS = np.array(["b", "c", "d"])[LABELS]
SPARSE = "sparse_categorical_crossentropy"


def tagger(loss=SPARSE, units=3, activation="softmax", mask_zero=True, return_sequences=True):
    embedding = layers.Embedding(6, 2, mask_zero=mask_zero)
    recurrent = layers.GRU(2, return_sequences=return_sequences)
    model = Model([embedding, recurrent, layers.Dense(units, activation)], seed=0)
    model.compile("adam", loss)
    return model


@pytest.mark.parametrize(
    ("settings", "y", "filler"),
    [
        ((), LABELS % 3, -1),
        ((SPARSE, 4), LABELS % 3, -1),  # with an output to spare, it could pass for a class
        ((SPARSE, 4), WORDS, "a"),
        (("categorical_crossentropy",), np.eye(3)[LABELS], 0),
        (("binary_crossentropy", 1, "sigmoid"), LABELS % 2, -1),
        (("mse", 1, None), LABELS / 2, np.nan),
    ],
)
def test_the_filler_changes_nothing(settings, y, filler):
    filled, results = y.copy(), []
    filled[X == 0] = filler
    for targets in y, filled:
        model, before = tagger(*settings), targets.copy()
        history = model.fit(X, targets, epochs=2, verbose=0, validation_data=(X, targets)).history
        scores = history, model.evaluate(X, targets, verbose=0)
        results.append((scores, repr(model.schema.tasks), model.predict(X).tolist()))
        np.testing.assert_array_equal(targets, before)
    assert results[0] == results[1]


def test_a_source_of_batches_may_have_a_filler():
    histories = [
        tagger(units=4).fit([(X, y), (X, y)], epochs=15, verbose=0).history
        for y in (LABELS, LABELS % 3)
    ]
    assert histories[0] == histories[1]


def test_a_loss_on_its_own_ignores_the_filler():
    a, loss = tagger()(X), losses.SparseCategoricalCrossentropy()
    assert loss(LABELS, a) == loss(LABELS % 3, a)


def test_a_bad_target_at_a_real_step_is_refused_before_the_model_is_built():
    model = tagger()
    with pytest.raises(ValueError, match="4 classes"):
        model.fit(X, [[0, 1, 2], [0, -1, 0]], verbose=0)
    assert not model.built


@pytest.mark.parametrize(
    ("settings", "x", "y", "message"),
    [
        ({"mask_zero": False}, X, LABELS, "4 classes"),
        ({"return_sequences": False}, np.tile(X, (2, 1)), [-1, 0, 1, 2], "4 classes"),
        ({}, X, [0, 1], "y has shape"),
    ],
)
def test_padding_is_not_blamed_where_it_cannot_be_the_cause(settings, x, y, message):
    with pytest.raises(ValueError, match=message) as caught:
        tagger(**settings).fit(x, y, verbose=0)
    assert "pad" not in str(caught.value)
