"""One set of properties that every loss has, and values worked out by hand."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose
from parts import built_in, names_of, read_only

from potatolemon import GradientTape, activations, losses, testing

ALL = [
    losses.MeanSquaredError(),
    losses.MeanAbsoluteError(),
    losses.Huber(),
    losses.Huber(0.2),
    losses.BinaryCrossentropy(from_logits=True),
    losses.BinaryCrossentropy(from_logits=True, label_smoothing=0.2),
    losses.CategoricalCrossentropy(from_logits=True),
    losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.2),
    losses.SparseCategoricalCrossentropy(from_logits=True),
    losses.BinaryFocalCrossentropy(from_logits=True),
    losses.BinaryFocalCrossentropy(gamma=0, from_logits=True),
    losses.BinaryFocalCrossentropy(True, 0.8, 0.5, from_logits=True, label_smoothing=0.2),
    losses.CategoricalFocalCrossentropy(from_logits=True),
    losses.CategoricalFocalCrossentropy(gamma=0, from_logits=True),
    losses.CategoricalFocalCrossentropy(2, 0.5, from_logits=True, label_smoothing=0.2),
    losses.KLDivergence(from_logits=True),
]
every_loss = pytest.mark.parametrize("loss", ALL, ids=lambda loss: type(loss).__name__)


def test_the_table_has_every_loss():
    assert names_of(ALL) == built_in(losses.Loss) - {"FunctionLoss"}  # see tests/custom


@every_loss
@pytest.mark.parametrize("shape", [(1,), (3,), (2, 4)])
def test_the_gradient_equals_finite_differences(loss, shape):
    testing.check_loss(loss, shape)


@every_loss
@given(
    shape=arrays.array_shapes(min_dims=2, max_dims=4), dtype=st.sampled_from(["float32", "float64"])
)
def test_shape_dtype_and_inputs_are_kept(loss, shape, dtype):
    y, a = np.random.default_rng(0).normal(size=(2, *shape)).astype(dtype)
    values, da = loss.forward(read_only(activations.softmax(y)), read_only(a))
    assert (values.shape, values.dtype, da.shape, da.dtype) == (shape[:-1], dtype, shape, dtype)
    assert (values >= 0).all()


@every_loss
@pytest.mark.parametrize(("dtype", "huge"), [("float32", 1e18), ("float64", 1e150)])
def test_extremes_stay_finite(loss, dtype, huge):
    y, a = np.eye(3, dtype=dtype), np.tile(np.array([-huge, 0, huge], dtype), (3, 1))
    assert math.isfinite(loss(y, a))
    with np.errstate(over="ignore"):
        assert np.isfinite(loss.forward(y, a)[1]).all()


@pytest.mark.parametrize(
    ("function", "y", "a", "each"),
    [
        (losses.mse, [[0, 0], [1, 1]], [[1, 3], [1, 1]], [5, 0]),
        (losses.mae, [[0, 0], [1, 1]], [[1, -3], [1, 1]], [2, 0]),
        (losses.huber, [0, 0], [0.5, -3], [0.125, 2.5]),
        (losses.binary_crossentropy, [1, 0], [0.5, 0.75], np.log([2, 4])),
        (losses.categorical_crossentropy, np.eye(2), [[0.2, 0.8]] * 2, np.log([5, 1.25])),
        (losses.sparse_categorical_crossentropy, [0, 1], [[0.2, 0.8]] * 2, np.log([5, 1.25])),
    ],
)
def test_functions_give_each_example_and_classes_give_the_mean(function, y, a, each):
    assert_allclose(function(y, a), each)
    assert_allclose(losses.get(function)(y, a), np.mean(each))
    weighted = (3 * each[0] + 2 * each[1]) / 2  # divided by the rows, not by the weights
    assert_allclose(losses.get(function)(y, a, sample_weight=[3, 2]), weighted)


@pytest.mark.parametrize(
    ("name", "y", "z", "dz"),
    [
        ("binary_crossentropy", [1], [-200], [-1]),
        ("categorical_crossentropy", [1, 0], [0, 200], [-1, 1]),
    ],
)
def test_a_confidently_wrong_answer_keeps_its_loss_and_its_gradient(name, y, z, dz):
    values, gradient = losses.get(name).forward(np.array([y], float), np.array([z], float))
    assert (values.tolist(), gradient.tolist()) == ([200], [dz])


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
@pytest.mark.parametrize(
    ("make", "y", "z", "dz"),
    [
        (losses.BinaryFocalCrossentropy, [[1.0], [1]], [[-200], [200]], [[-1], [0]]),
        (
            partial(losses.CategoricalFocalCrossentropy, 1),
            [0, 1],
            [[0, 200]] * 2,
            [[-1, 1], [0, 0]],
        ),
        (
            partial(losses.CategoricalFocalCrossentropy, [1, 1]),
            [0, 1],
            [[0, 200]] * 2,
            [[-1, 1], [0, 0]],
        ),
    ],
)
def test_a_focal_loss_keeps_a_sure_mistake_and_drops_a_sure_success(make, y, z, dz, gamma):
    with np.errstate(over="ignore"):
        values, gradient = make(gamma=gamma).forward(np.array(y), np.array(z, "float32"))
    assert_allclose(values, [200, 0], atol=1e-6)
    assert_allclose(gradient, dz, atol=1e-6)


@pytest.mark.parametrize("loss", [one for one in ALL if one.takes_ids], ids=repr)
def test_class_ids_count_as_their_one_hot_rows(loss):
    ids, z = np.array([[0, 2], [1, 1]]), np.random.default_rng(0).normal(size=(2, 2, 3))
    for got, expected in zip(loss.forward(ids, z), loss.forward(np.eye(3)[ids], z)):
        assert_allclose(got, expected)


def test_a_divergence_gives_a_gradient_to_a_teacher_that_learns_too():
    teacher, student = np.random.default_rng(0).normal(size=(2, 1, 4))
    with GradientTape() as tape:
        both = [tape.watch(teacher), tape.watch(student)]
        loss = losses.KLDivergence()(*map(activations.softmax, both))
    y, a = activations.softmax(teacher), activations.softmax(student)
    divergence = np.sum(y * np.log(y / a))
    assert_allclose(loss.value, divergence)
    assert_allclose(tape.gradient(loss, both), [y * (np.log(y / a) - divergence), a - y])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: losses.BinaryFocalCrossentropy(alpha=0.9), "without apply_class_balancing"),
        (lambda: losses.BinaryFocalCrossentropy(gamma=-1), "gamma"),
        (lambda: losses.CategoricalFocalCrossentropy({0: 1, 1: 9}), "alpha"),
        (lambda: losses.CategoricalFocalCrossentropy([1])([0], [[0.5, 0.5]]), "for 2 outputs"),
        (lambda: losses.KLDivergence()([[1, 1]], [[0.5, 0.5]]), "add up to 1"),
    ],
)
def test_settings_that_would_mislead_are_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
