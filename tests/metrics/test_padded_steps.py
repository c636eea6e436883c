"""A metric in a loop of one's own leaves out padded steps, as `fit` and `evaluate` do."""

import numpy as np
import pytest

from potatolemon import GradientTape, Input, Model, layers, losses, metrics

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


@pytest.mark.parametrize("weight", [None, np.array([1.0, 3.0, 2.0])])
def test_a_running_mean_leaves_out_the_padding(weight):
    first = outputs(X)[..., 0]
    weights = None if weight is None else np.broadcast_to(weight[:, None], X.shape)[X != 0]
    expected = np.average(first.value[X != 0], weights=weights)
    assert metrics.Mean()(first, weight) == pytest.approx(expected)


def test_the_losses_of_single_steps_keep_their_mask():
    a = outputs(X)
    each = losses.categorical_crossentropy(Y, a)
    assert metrics.Mean()(each) == pytest.approx(losses.CategoricalCrossentropy()(Y, a))
    with pytest.raises(TypeError, match="padding"):
        np.mean(each)


@pytest.mark.parametrize("jit", [False, True])
def test_a_function_of_such_losses_trains_like_the_loss(jit):
    if jit:
        pytest.importorskip("llvmlite")
    curves = []
    for loss in "mse", lambda y, a: 1 * losses.mse(y, a):
        stack = [Input((4,)), layers.Embedding(7, 3, mask_zero=True), layers.Dense(1)]
        model = Model(stack, seed=0)
        model.compile("adam", loss, jit_compile=jit)
        curves.append(model.fit(X, Y[..., None] / 3, epochs=3, verbose=0).history["loss"])
    np.testing.assert_allclose(*curves, rtol=1e-5)


def test_weights_that_are_refused_leave_a_running_mean_as_it_was():
    mean = metrics.Mean()
    mean.update_state([1.0, 2.0, 3.0])
    with pytest.raises(ValueError, match=r"dimensions|broadcast"):
        mean.update_state([1.0, 2.0, 3.0], np.ones((3, 1)))
    assert mean.result() == 2
