"""`predict` skips the reading for an array like one that it has seen, but none of the checks."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from potatolemon import Input, Model, layers

X = np.random.default_rng(0).normal(size=(3, 2))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_it_gives_the_same_outputs_and_follows_changes(dtype, shape):
    model, x = Model([Input(shape), layers.Dense(2, "tanh"), layers.Dropout(0.5)]), X.astype(dtype)
    assert_array_equal(model.predict(x), model.predict(x), strict=True)
    model.set_weights([np.zeros_like(w) for w in model.get_weights()])
    assert not model.predict(x).any()
    model.add(layers.Rescaling(1, 3))
    assert (model.predict(x) == 3).all()


def test_it_never_returns_a_view_of_its_input():
    model, x = Model([Input((2,)), layers.Flatten()]), X.astype("float32")
    assert not any(np.shares_memory(model.predict(x), x) for _ in range(2))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (X[:0], "empty"),
        (X - np.inf, "infinite"),
        (X * 1e300, "too large"),
        (X * 1e30, "not finite"),
        (1.7e9 + np.arange(120.0).reshape(60, 2), "float32"),
    ],
)
def test_it_refuses_what_the_first_would(x, message):
    model = Model([Input((2,)), layers.ReLU(), layers.Rescaling(1e20)])
    model.predict(X)
    with pytest.raises((ValueError, FloatingPointError), match=message):
        model.predict(x)
