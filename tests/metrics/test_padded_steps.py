"""A metric in a loop of one's own leaves out padded steps, as `fit` and `evaluate` do."""

import numpy as np
import pytest

from potatolemon import GradientTape, Input, Model, layers, metrics

X = np.array([[3, 1, 0, 0], [2, 4, 5, 0], [0, 0, 0, 0]])
Y = np.array([[1, 2, 0, 0], [0, 1, 2, 0], [0, 0, 0, 0]])


def outputs(x):
    stack = [Input((None,)), layers.Embedding(7, 3, mask_zero=True), layers.Dense(3, "softmax")]
    with GradientTape():
        return Model(stack, seed=0)(x)


@pytest.mark.parametrize("make", [metrics.CategoricalAccuracy, metrics.CategoricalCrossentropy])
@pytest.mark.parametrize("y", [Y, np.eye(3)[Y]], ids=["labels", "one-hot"])
def test_only_real_steps_are_scored(make, y):
    a, metric = outputs(X), make()
    metric.update_state(y, a)
    metric.update_state(y[2:], outputs(X[2:]))  # nothing but padding
    assert metric.result() == pytest.approx(make()(y[X != 0], a.value[X != 0]))


def test_targets_of_another_length_are_refused():
    with pytest.raises(ValueError, match="y_true has shape"):
        metrics.CategoricalAccuracy().update_state(Y[:, :2], outputs(X))
