"""Penalties, by hand and by finite differences."""

import numpy as np
import pytest
from parts import built_in, names_of, read_only

from potatolemon import Input, Model, layers, regularizers, testing

W = np.array([[1, -2], [0.5, 3]], np.float32)  # Σ|w| = 6.5 and Σw² = 14.25
CASES = [
    ("l1", 0.065),
    ("l2", 0.1425),
    (regularizers.l1(2), 13),
    (regularizers.l2(2), 28.5),
    (regularizers.l1_l2(1, 2), 35),
    (regularizers.L1L2(), 0),
]


def test_the_table_has_every_regularizer():
    listed = names_of(regularizers.get(spec) for spec, _ in CASES)
    assert listed == built_in(regularizers.Regularizer) - {"FunctionRegularizer"}


@pytest.mark.parametrize(("spec", "penalty"), CASES)
def test_value_and_gradient(spec, penalty):
    assert regularizers.get(spec)(W) == pytest.approx(penalty)
    dw = regularizers.get(spec).forward(read_only(W))[1]
    assert (dw.shape, dw.dtype) == (W.shape, W.dtype)

    model = Model([Input((2,)), layers.Dense(2, use_bias=False, kernel_regularizer=spec)])
    model.set_weights([W])
    model.compile("sgd", "mse")
    testing.check_model(model, np.eye(2), np.ones((2, 2)))
    assert model.evaluate(np.eye(2), W, verbose=0) == pytest.approx(penalty)
    model.trainable = False
    assert model.evaluate(np.eye(2), W, verbose=0) == 0


def test_a_name_that_would_penalize_nothing_is_refused():
    with pytest.raises(ValueError, match="strengths"):
        regularizers.get("l1_l2")
