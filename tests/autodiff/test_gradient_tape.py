"""Tapes and variables: what they give, and the wrong gradients that they refuse to give."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from potatolemon import GradientTape, Variable, layers, ops, optimizers


def gradient(function, x):
    with GradientTape() as tape, np.errstate(all="ignore"):
        x = tape.watch(np.array(x, np.float32))
        y = function(x)
    return tape.gradient(y, x)


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (lambda x: np.where(x <= 0, np.exp(x), 1 + x), [100], [1]),
        (lambda x: np.where(x > 0, np.log(x), x), [0, -1, 2], [1, 1, 0.5]),
        (lambda x: 1 / (1 + np.exp(-x)), [-100], [0]),
        (lambda x: x[[0, 0]].sum(), [1, 1], [2, 0]),
        (lambda x: x[[0, 0, 1], [1, 1, -1]].sum() + x.sum(), [[1, 1], [1, 1]], [[1, 3], [1, 2]]),
        (lambda x: sum(row * i for i, row in enumerate(x)), [5, 5, 5], [0, 1, 2]),
        (lambda x: x * ops.stop_gradient(x), [3], [3]),
        (lambda x: x * np.ones((2, 1), np.float64), [3], [2]),
        (lambda x: ops.array([x[0], x[0] * x[1]]), [2, 3], [4, 2]),
    ],
)
def test_known_gradients(function, x, expected):
    assert_allclose(gradient(function, x), np.float32(expected), atol=1e-30, strict=True)


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (np.asarray, "np.asarray"),
        (lambda x: np.array([x[0], x[1]]), "np.array"),
        (lambda x: float(x[0, 0]), "float"),
        (lambda x: math.exp(x[0, 0]), "math"),
        (lambda x: x[0, 0].item(), "item"),
        (lambda x: x.tolist(), "list"),
        (lambda x: pytest.importorskip("scipy.special").erf(x), "erf"),
        (lambda x: pytest.importorskip("scipy.linalg").expm(x), "SciPy"),
        (np.linalg.inv, "inv"),
        (np.median, "median"),
        (lambda x: np.abs(np.fft.fft(x)), "complex"),
        (lambda x: np.abs(x * 1j), "complex"),
        (lambda x: np.sum(x, where=x > 1), "sum"),
        (lambda x: np.sum(a=x), "sum"),
        (lambda x: np.reshape(x, 4, "F"), "reshape"),
        (lambda x: np.linalg.norm(x[0], -np.inf), "norm"),
        (lambda x: np.full_like(x, x[0, 0]), "full_like"),
        (lambda x: np.pad(x, 1, constant_values=x[0, 0]), "full_like"),
        (lambda x: x @ [x[0, 0], x[0, 1]], "np.array"),
        (lambda x: np.concatenate([x[0], [x[1, 1]]]), "np.array"),
    ],
)
def test_leaving_the_tape_is_refused_with_a_way_out(function, named):
    with pytest.raises(TypeError, match=f"{named}.*ops.stop_gradient.*forward"):
        gradient(function, [[1, 2], [3, 5]])


@pytest.mark.parametrize(
    ("write", "advice"),
    [
        (lambda x: x.__setitem__(x > 1, 0), "np.where"),
        (lambda x: np.zeros((2, 2)).__iadd__(x), "existing array"),
        (lambda x: np.exp(x, out=x), "existing array"),
        (lambda x: np.fill_diagonal(x, 0), "existing array"),
        (lambda x: np.putmask(np.zeros((2, 2)), x > 1, x), "existing array"),
    ],
)
def test_writing_in_place_is_refused(write, advice):
    with pytest.raises(TypeError, match=advice):
        gradient(write, [[1, 2], [3, 5]])


def test_augmented_assignment_in_call_changes_nobodys_array():
    class Shift(layers.Layer):
        def call(self, x):
            before = x
            x -= 1
            x *= before
            return x

    x = np.float32([[3, 4]])
    assert_array_equal(Shift()(x), [[6, 12]])
    assert_array_equal(x, [[3, 4]])
    assert_array_equal(gradient(Shift(), x), [[5, 7]])


@pytest.mark.parametrize(
    "constant",
    [np.array, lambda a: Variable(a, trainable=False)],
    ids=["array", "frozen variable"],
)
def test_a_constant_that_changes_later_counts_as_it_was(constant):
    w, c = Variable([1.0]), constant([2.0])
    with GradientTape() as tape:
        y = w * c + w @ c[:]
        c[...] = 100
    assert tape.gradient(y, w) == [4]


def test_stop_gradient_of_a_variable_is_a_snapshot():
    w = Variable([1.0])
    with GradientTape():
        inside = ops.stop_gradient(w)
    outside = ops.stop_gradient(w)
    w.assign([5])
    assert inside == outside == [1]


@pytest.mark.parametrize("source", [np.ones(2), 1.0, ops.convert_to_tensor([1.0])])
def test_a_source_that_was_never_tracked_is_an_error(source):
    w = Variable([1.0, 2.0])
    with GradientTape() as tape:
        y = w * source
    with pytest.raises(TypeError, match=r"never tracked.*tape.watch"):
        tape.gradient(y, [w, source])


def test_a_frozen_source_and_a_target_from_outside_are_errors():
    w, frozen = Variable(1.0), Variable(1.0, trainable=False, name="frozen")
    with GradientTape() as tape:
        y = w * frozen
    with pytest.raises(TypeError, match="'frozen' is not trainable"):
        tape.gradient(y, frozen)
    with pytest.raises(TypeError, match="inside the with block"):
        tape.gradient(y * 2, w)


def test_gradients_come_in_the_containers_of_the_sources_and_share_no_memory():
    a, b, unused = (Variable([1.0, 2.0]) for _ in range(3))
    with GradientTape(persistent=True) as tape:
        y = a + b
        total = y.sum()
    for target in (y, total):
        da, db = tape.gradient(target, [a, b])
        da *= 3
        assert_array_equal(db, [1, 1])
    found = tape.gradient(total, [y, {"a": a, "rest": (unused,)}])
    assert found[1]["rest"] == (None,)
    assert_array_equal([found[0], found[1]["a"]], np.ones((2, 2)))


def test_a_tensor_is_watched_in_place():
    x = ops.convert_to_tensor([3.0])
    with GradientTape() as tape:
        tape.watch(x)
        y = x * x
    assert tape.gradient(y, x) == [6]
    with pytest.raises(TypeError, match="persistent=True"):
        tape.gradient(y, x)


def test_nested_tapes_each_see_their_own_block():
    w = Variable(3.0)
    with GradientTape() as outer:
        square = w * w
        with GradientTape() as inner:
            y = square * w
    assert (inner.gradient(y, w), outer.gradient(y, w)) == (9, 27)


@pytest.mark.parametrize("same", [False, True])
def test_a_gradient_of_a_gradient_is_refused(same):
    w = Variable(3.0)
    with GradientTape(persistent=True) as outer:
        with GradientTape() as inner:
            y = w**3
        slope = (outer if same else inner).gradient(y, w)
        penalized, scaled = y + slope**2, w * ops.stop_gradient(slope)
    with pytest.raises(TypeError, match="gradients of gradients"):
        outer.gradient(penalized, w)
    assert outer.gradient(scaled, w) == 27


def test_a_variable_may_not_change_between_use_and_gradient():
    w = Variable([3.0], name="w")
    with GradientTape() as tape:
        y = w * w
        with pytest.raises(TypeError, match="while a tape records"):
            w -= 1
    w.assign_sub([1])
    with pytest.raises(TypeError, match="'w' has changed"):
        tape.gradient(y, w)


def test_a_variable_reads_as_an_array_and_owns_its_values():
    values = np.array([1.0, 2.0])
    w = same = Variable(values)
    w += 1
    w.assign_add([1, 1])
    assert w is same
    assert_array_equal(w * 2, [6.0, 8.0], strict=True)
    assert_array_equal(values, [1, 2])
    assert Variable([1, 2]).dtype == np.float32
    assert w not in [Variable(w.numpy())]
    for bad, message in [([1], "shape"), ([1, np.nan], "NaN")]:
        with pytest.raises(ValueError, match=message):
            w.assign(bad)
    assert_array_equal(w, [3, 4])


@pytest.mark.parametrize("in_pairs", [False, True])
def test_a_loop_of_ones_own_fits_a_line(in_pairs):
    x = np.random.default_rng(0).normal(size=(20, 2))
    variables = w, b = Variable([0, 0]), Variable(0)
    optimizer = optimizers.SGD(0.1, momentum=0.5)
    for _ in range(150):
        with GradientTape() as tape:
            loss = np.mean((x @ w + b - (x @ [2, -1] + 3)) ** 2)
        gradients = tape.gradient(loss, variables)
        if in_pairs:
            optimizer.apply_gradients(zip(gradients, variables))
        else:
            optimizer.apply(gradients, variables)
    assert_allclose([*w, float(b)], [2, -1, 3], atol=1e-4)
