"""Targets at padded steps are checked like any others, and the error says how to pad them."""

import numpy as np
import pytest

from potatolemon import Model, layers

X = np.array([[1, 2, 3], [0, 4, 5]])
LABELS = np.array([[0, 1, 2], [-1, 1, 0]])
SPARSE = "sparse_categorical_crossentropy"
ADVICE = "padded steps are not scored, but must be valid, so pad y with any real"


def tagger(loss=SPARSE, units=3, activation="softmax", mask_zero=True, return_sequences=True):
    embedding = layers.Embedding(6, 2, mask_zero=mask_zero)
    recurrent = layers.GRU(2, return_sequences=return_sequences)
    model = Model([embedding, recurrent, layers.Dense(units, activation)], seed=0)
    model.compile("adam", loss)
    return model


@pytest.mark.parametrize(
    ("settings", "y", "ending"),
    [
        ((), LABELS, "label"),
        (("categorical_crossentropy",), np.eye(3)[LABELS] * (X > 0)[..., None], "label"),
        (("binary_crossentropy", 1, "sigmoid"), np.minimum(LABELS, 1), "label"),
        (("mse", 1, None), np.where(X > 0, 0.5, np.nan), "value"),
    ],
)
def test_an_invalid_target_comes_with_advice_on_padding(settings, y, ending):
    with pytest.raises(ValueError, match=f"{ADVICE} {ending}"):
        tagger(*settings).fit(X, y, verbose=0)


def test_a_source_of_batches_gets_the_advice_too():
    with pytest.raises(ValueError, match=ADVICE):
        tagger().fit([(X, LABELS), (X, LABELS)], verbose=0)


def test_a_trained_model_gives_the_advice_and_following_it_works():
    model = tagger()
    model.fit(X, np.maximum(LABELS, 0), verbose=0)
    with pytest.raises(ValueError, match=f"the label -1.*{ADVICE}"):
        model.evaluate(X, LABELS, verbose=0)
    scores = {model.evaluate(X, np.where(X > 0, LABELS, pad), verbose=0) for pad in range(3)}
    assert len(scores) == 1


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
