"""Sequence models train as Keras's do, from the same weights."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from twins import assert_same_training, keras

import potatolemon


def encoder_and_decoder(layers, x):
    _, h, c = layers.LSTM(3, return_state=True, go_backwards=True)(x)
    return layers.LSTM(3, return_sequences=True, unit_forget_bias=False)(x, initial_state=[h, c])


def cross_attention(layers, x):
    other = layers.Conv1D(2, 2)(x)
    attention = layers.MultiHeadAttention(2, 3, 2, output_shape=4)
    return attention(x, other, layers.Dense(5)(other), return_attention_scores=True)[0]


BLOCKS = {
    "rnn": lambda layers, x: layers.SimpleRNN(3, return_sequences=True, go_backwards=True)(x),
    "lstm": lambda layers, x: layers.LSTM(4, return_sequences=True, recurrent_regularizer="l2")(x),
    "gru": lambda layers, x: layers.GRU(3, "softplus", return_sequences=True)(x),
    "gru without bias": lambda layers, x: layers.GRU(2, use_bias=False, return_sequences=True)(x),
    "both ways": lambda layers, x: layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x),
    "repeated": lambda layers, x: layers.RepeatVector(4)(
        layers.Bidirectional(layers.GRU(3), "ave")(x)
    ),
    "each step": lambda layers, x: layers.TimeDistributed(layers.Dense(3, "tanh"))(x),
    "dilated": lambda layers, x: layers.Conv1D(3, 3, padding="causal", dilation_rate=2)(x),
    "causal attention": lambda layers, x: layers.MultiHeadAttention(2, 2)(
        x, x, use_causal_mask=True
    ),
    "cross attention": cross_attention,
    "states": encoder_and_decoder,
}


def compare(names):
    models, rng = [], np.random.default_rng(0)
    for library in potatolemon, keras:
        x = given = library.Input((4, 3))
        for name in names:
            x = BLOCKS[name](library.layers, x)
        models.append(library.Model(given, library.layers.Dense(3, "softmax")(x)))
    models[0].set_weights([rng.uniform(-0.6, 0.6, w.shape) for w in models[0].weights])
    models[1].set_weights(models[0].get_weights())

    def compiled(library):
        rate = library.optimizers.schedules.CosineDecay(
            0.05, 3, 0.1, warmup_target=0.3, warmup_steps=2
        )
        optimizer = library.optimizers.SGD(rate, weight_decay=0.1)
        optimizer.exclude_from_weight_decay(var_names=["bias"])
        return {"optimizer": optimizer, "loss": "sparse_categorical_crossentropy"}

    x, y, weight = rng.normal(size=(12, 4, 3)), rng.integers(3, size=(12, 4)), rng.random((12, 4))
    assert_same_training(models, compiled, x, y, 5e-5, batch_size=4, epochs=2, sample_weight=weight)


@pytest.mark.parametrize("start", range(3))
def test_every_block(start):
    compare(list(BLOCKS)[start::3])


@settings(max_examples=4, phases=[Phase.generate])
@given(st.lists(st.sampled_from(sorted(BLOCKS)), min_size=1, max_size=3))
def test_random_sequence_models(names):
    compare(names)


def test_dilated_images_and_attention_scores():
    rng = np.random.default_rng(0)
    images, x, mask = (
        rng.normal(size=(2, 7, 6, 3)),
        rng.normal(size=(2, 3, 4)),
        rng.random((2, 3, 3)) > 0.5,
    )
    options = {"attention_mask": mask | np.eye(3, dtype=bool), "return_attention_scores": True}
    for make, inputs, named in (
        (
            lambda layers: layers.Conv2D(2, (2, 3), padding="same", dilation_rate=(3, 2)),
            [images],
            {},
        ),
        (lambda layers: layers.MultiHeadAttention(2, 3), [x, x], options),
    ):
        ours, theirs = make(potatolemon.layers), make(keras.layers)
        ours(*inputs, **named), theirs(*inputs, **named)
        theirs.set_weights(ours.get_weights())
        for found, expected in zip(ours(*inputs, **named), theirs(*inputs, **named), strict=True):
            assert_allclose(found, expected, atol=1e-5)


def test_first_weights_have_the_spread_of_kerass():
    x = np.zeros((1, 2, 48))
    for make, inputs in (
        (lambda k: k.LSTM(40), [x]),
        (lambda k: k.MultiHeadAttention(4, 16), [x, x]),
    ):
        ours, theirs = make(potatolemon.layers), make(keras.layers)
        ours(*inputs), theirs(*inputs)
        for w, their_w in zip(ours.get_weights(), theirs.get_weights(), strict=True):
            assert (w.shape, w.std()) == (their_w.shape, pytest.approx(their_w.std(), rel=0.06))
