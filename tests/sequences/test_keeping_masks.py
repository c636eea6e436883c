"""A mask reaches every value that it is meant for, and `Masking` stands where it can find one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from potatolemon import Input, Model, Variable, layers, ops

REAL = np.array([[1, 1, 0, 0], [1, 1, 1, 0]], bool)
X = np.random.default_rng(0).normal(size=(2, 4, 3)).astype("f")
PADDED = X * REAL[..., None]


@pytest.mark.parametrize(
    "call",
    [
        lambda layer, x, real: layer(x, x, mask=real),
        lambda layer, x, real: layer(x, value=x, key=x, mask=real),
    ],
)
def test_the_mask_option_hides_the_keys_of_self_attention(call):
    layer, inputs = layers.MultiHeadAttention(1, 2), [Input((4, 3)), Input((4,))]
    model = Model(inputs, call(layer, *inputs))
    expected = layer(X[:1, :2], X[:1, :2])
    assert_allclose(call(layer, X, REAL).numpy()[:1, :2], expected, atol=1e-6)
    assert_allclose(model.predict([X, REAL])[:1, :2], expected, atol=1e-6)


def test_the_mask_option_leaves_another_sequence_alone():
    layer, other = layers.MultiHeadAttention(1, 2), X[::-1]
    assert_allclose(layer(X, other, mask=REAL).numpy()[REAL], layer(X, other)[REAL], atol=1e-6)


def test_the_mask_option_covers_a_list_of_inputs():
    total = layers.Add()([X, X], mask=REAL)
    assert_array_equal(total.mask, REAL)
    assert_array_equal(total.numpy(), 2 * X)
    with pytest.raises(TypeError, match="one array"):
        layers.Add()([X, X], mask=[REAL, REAL])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 1,
        lambda x: np.ones(3, "f") + np.tanh(x),
        lambda x: x - x.mean(axis=-1, keepdims=True),
        lambda x: np.concatenate([x[..., :1], x[..., 1:] + 1], axis=-1),
        lambda x: np.einsum("bti,ij->btj", x, np.ones((3, 3), "f")),
        ops.sigmoid,
        ops.gelu,
        lambda x: np.log(ops.softmax(x)),
        lambda x: ops.stop_gradient(x).astype("d"),
    ],
)
def test_functions_keep_the_mask_outside_a_model(function):
    gru, x = layers.GRU(2), Input((4, 3))
    model = Model(x, gru(function(layers.Masking()(x))))
    assert_allclose(gru(function(layers.Masking()(PADDED))), model.predict(PADDED), atol=1e-6)


def test_outside_a_model_too_the_steps_cannot_be_mixed():
    x = layers.Masking()(PADDED)
    assert_array_equal((Variable(np.ones(3, "f")) * x).mask, REAL)
    for function in np.mean, lambda x: x[:, -1]:
        with pytest.raises(TypeError, match=r"would count.*x\.numpy\(\)"):
            function(x)
    assert type(ops.unmask(x + 1)) is np.ndarray


@pytest.mark.parametrize(
    ("before", "filler"),
    [
        (lambda x: x + 1, 0),
        (lambda x: layers.Dropout(0.1)(layers.Dense(3)(x)), 0),
        (lambda x: layers.Reshape((6, 2))(ops.sigmoid(x)) * 2, 0),
        (lambda x: layers.concatenate([x, layers.Dense(1)(x)]), 0),
        (lambda x: x - x.mean(axis=1, keepdims=True), 0),
        (layers.Lambda(np.exp), 0),
        (layers.Rescaling(2), -1),
        (layers.Dropout(0.1), -1),
        (ops.relu, -1),
    ],
)
def test_masking_is_refused_once_the_padding_has_changed(before, filler):
    x = before(Input((4, 3)))
    with pytest.raises(ValueError, match=f"no longer equals {filler}"):
        layers.Masking(filler)(x)


@pytest.mark.parametrize(
    ("before", "filler"),
    [
        (lambda x: layers.Reshape((4, 3))(layers.Flatten()(x)), -1),
        (lambda x: layers.concatenate([x[..., :1], x]), 0.1),
        (lambda x: np.swapaxes(np.swapaxes(x, 1, 2), 1, 2), -1),
        (lambda x: layers.Dropout(0.1)(layers.Rescaling(2)(x)), 0),
        (lambda x: x * layers.Dense(1, "sigmoid")(x), 0),
        (lambda x: x + 1 - 1, 0),
        (lambda x: layers.Dense(2)(layers.Masking()(x)), 0),
        (lambda x: ops.unmask(layers.Dense(2)(layers.Masking()(x))), 0),
    ],
)
def test_masking_may_follow_what_keeps_the_padding(before, filler):
    x = Input((4, 3))
    model = Model(x, layers.Masking(filler)(before(x)))
    assert_array_equal(model(np.where(REAL[..., None], X, filler)).mask, REAL)


def test_masking_may_follow_a_reshape_of_any_length():
    model = Model([Input((None,)), layers.Reshape((-1, 7)), layers.Masking()])
    assert model(np.repeat([[1, 0]], 7, axis=1)).mask.tolist() == [[True, False]]


class Subclassed(Model):
    def __init__(self, before):
        super().__init__()
        self.before, self.masking = before, layers.Masking()

    def call(self, x):
        return self.masking(self.before(x))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Model([layers.Dense(3), layers.Dropout(0.1), layers.Masking()]),
        lambda: Model([Input((4, 3)), layers.Dense(3), Model([Input((4, 3)), layers.Masking()])]),
        lambda: Subclassed(layers.Dense(3)),
        lambda: Subclassed(layers.Rescaling(1, 1)),
    ],
)
def test_masking_is_checked_however_the_model_is_made(make):
    with pytest.raises(ValueError, match="no longer equals 0"):  # noqa: PT012
        model = make()
        model(PADDED)
