"""States and masks that pass through wrappers, and through a user's own layers."""

import numpy as np
import pytest

from potatolemon import GradientTape, Input, Model, layers

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4, 5, 3)).astype("float32")


def test_bidirectional_gives_each_direction_its_own_states():
    states = list(RNG.normal(size=(4, 4, 2)).astype("float32"))
    both = layers.Bidirectional(layers.LSTM(2))
    joined = both(X, initial_state=states)
    onward = both.forward_layer(X, initial_state=states[:2])
    back = both.backward_layer(X, initial_state=states[2:])
    np.testing.assert_allclose(joined, np.hstack([onward, back]), 1e-6)
    assert not np.allclose(joined, both(X))


@pytest.mark.parametrize("pools_inside", [True, False])
def test_padding_of_words_and_of_whole_sentences_changes_nothing(pools_inside):
    pool = layers.GlobalAveragePooling1D
    inner = [] if pools_inside else [layers.TimeDistributed(layers.Dense(2))]
    embedding = layers.Embedding(9, 3, mask_zero=True)
    stack = [embedding, *inner, layers.TimeDistributed(pool()), pool()]
    model = Model([Input((None, None), dtype="int32"), *stack], seed=0)
    ids = RNG.integers(1, 9, (4, 2, 3))
    padded = np.pad(ids, [(0, 0), (0, 2), (1, 1)])
    np.testing.assert_allclose(model.predict(padded), model.predict(ids), atol=1e-7)


class EverySecond(layers.Layer):
    def call(self, x, mask=None):
        return x[:, ::2]

    def compute_mask(self, x, mask=None):
        return None if mask is None else mask[:, ::2]


def test_a_layers_own_compute_mask_says_what_is_padding():
    model = Model([layers.Masking(), EverySecond(), layers.GlobalAveragePooling1D()])
    padded = np.pad(X, [(0, 0), (0, 4), (0, 0)])
    np.testing.assert_allclose(model(padded), X[:, ::2].mean(axis=1), atol=1e-6)


def test_predict_refuses_a_mask_that_it_would_lose():
    with pytest.raises(TypeError, match="lose this value's mask"):
        Model([Input((5, 3)), layers.GRU(2)]).predict(layers.Masking()(X))


def test_a_lambda_beside_attention_sees_the_whole_batch():
    x = RNG.normal(size=(256, 64, 32)).astype("float32")
    steps = Input((64, 32))
    looked = layers.MultiHeadAttention(2, 16)(steps, steps)
    model = Model(steps, layers.Lambda(lambda a: a - a.mean(axis=0))(looked), seed=0)
    with GradientTape():
        centred = model(x, training=True).value
    uncentred = Model(steps, looked).predict(x)
    np.testing.assert_allclose(centred, uncentred - uncentred.mean(axis=0), atol=1e-5)


def test_a_wrong_id_is_named_also_after_many_right_steps():
    model = Model([layers.Embedding(9, 3), layers.GlobalAveragePooling1D(), layers.Dense(1)])
    model.compile("sgd", "mse", jit_compile=False)
    ids, y = RNG.integers(9, size=(64, 4)), RNG.normal(size=64)
    model.fit(ids, y, batch_size=2, epochs=3, verbose=0)
    ids[40, 1] = 12
    with pytest.raises(ValueError, match="from 0 to 8; received 12"):
        model.fit(ids, y, batch_size=2, verbose=0)
