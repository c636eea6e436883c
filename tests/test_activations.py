"""One set of properties that every activation has."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose
from parts import built_in, names_of, read_only

from potatolemon import Activation, GradientTape, activations, testing


def elu(z, alpha):
    return z if z > 0 else alpha * math.expm1(z)


DEFINITIONS = [  # each with its textbook formula, for one number
    ("sigmoid", lambda z: 1 / (1 + math.exp(-z))),
    ("step", lambda z: z > 0),
    ("linear", lambda z: z),
    ("tanh", math.tanh),
    ("relu", lambda z: max(z, 0)),
    ("leaky_relu", lambda z: max(z, 0.2 * z)),
    (activations.LeakyReLU(3), lambda z: min(z, 3 * z)),
    ("elu", lambda z: elu(z, 1)),
    (activations.ELU(0.5), lambda z: elu(z, 0.5)),
    ("selu", lambda z: 1.0507009873554805 * elu(z, 1.6732632423543772)),
    ("gelu", lambda z: z * float(mpmath.ncdf(z))),
    ("silu", lambda z: z / (1 + math.exp(-z))),
    ("swish", lambda z: z / (1 + math.exp(-z))),
    ("mish", lambda z: z * math.tanh(math.log1p(math.exp(z)))),
    ("softplus", lambda z: math.log1p(math.exp(z))),
    (np.arctan, math.atan),
]
ALL = [activations.get(spec) for spec, _ in DEFINITIONS] + [activations.softmax]
every_activation = pytest.mark.parametrize("activation", ALL, ids=lambda one: one.label)


def test_the_table_has_every_activation():
    assert names_of(ALL) == built_in(Activation)


@pytest.mark.parametrize(("spec", "formula"), DEFINITIONS)
@pytest.mark.parametrize(
    ("dtype", "rtol", "limit"), [("float32", 1e-5, 10), ("float64", 1e-11, 30)]
)
def test_values_match_the_definition_far_into_the_tails(spec, formula, dtype, rtol, limit):
    z = np.linspace(-limit, limit, 241).astype(dtype)
    assert_allclose(activations.get(spec)(z), [float(formula(v)) for v in z.tolist()], rtol=rtol)


@every_activation
def test_the_gradient_equals_finite_differences(activation):
    testing.check_activation(activation)


@every_activation
@given(shape=arrays.array_shapes(max_dims=4), dtype=st.sampled_from(["float32", "float64"]))
def test_shape_dtype_and_inputs_are_kept(activation, shape, dtype):
    z, da = map(read_only, np.random.default_rng(0).normal(size=(2, *shape)).astype(dtype))
    a = read_only(activation(z))
    for result in (a, activation.backward(z, a, da)):
        assert (result.shape, result.dtype) == (shape, dtype)


@every_activation
@pytest.mark.parametrize(("dtype", "huge"), [("float32", 1e37), ("float64", 1e300)])
def test_extremes_stay_finite(activation, dtype, huge):
    z = np.array([[-huge, -1e4, -100, -1 / huge, 0, 1 / huge, 100, 1e4, huge]], dtype)
    a = activation(z)
    with np.errstate(over="ignore"):
        dz = activation.backward(z, a, np.ones_like(z))
    assert np.isfinite(a).all()
    assert (np.abs(dz) <= 3).all()


@every_activation
def test_nan_is_never_hidden(activation):
    assert np.isnan(activation([np.nan, 1.0])[0])


@pytest.mark.parametrize("shape", [(4,), (2, 5), (9, 2), (2, 3, 4)])
def test_softmax_gives_shares_of_the_last_axis_whatever_the_offset(shape):
    z = np.random.default_rng(0).normal(size=shape)
    shares = np.exp(z) / np.exp(z).sum(axis=-1, keepdims=True)
    assert_allclose(activations.softmax(z + 1000), shares)


def test_softmax_has_no_single_slope():
    with pytest.raises(TypeError, match="every input"):
        activations.softmax.gradient([1, 2])


@pytest.mark.parametrize(
    ("name", "low", "high"), [("sigmoid", 0, 1), ("tanh", -1, 1), ("softmax", 0, 1), ("step", 0, 1)]
)
def test_bounds(name, low, high):
    assert activations.get(name).bounds() == (low, high)


@pytest.mark.parametrize(
    "function",
    [
        lambda z: activations.softmax(z / 2),
        lambda z: z - z.mean(axis=0),
        lambda z: np.asarray(z) / np.linalg.norm(np.asarray(z)),  # which no tape can follow
    ],
)
def test_a_function_that_mixes_its_inputs_is_refused_in_a_loop_of_ones_own(function):
    activation = activations.get(function)
    with GradientTape() as tape, pytest.raises(ValueError, match="not elementwise"):
        activation(tape.watch(np.ones((2, 3))))


def test_a_function_may_have_a_constant_for_each_unit():
    activation = activations.get(lambda z: z * np.array([1.0, 2.0, 3.0]))
    with GradientTape() as tape:
        z = tape.watch(np.array([[0.0, np.inf, -np.inf], [1.0, np.inf, -np.inf]]))
        a = activation(z)
    assert_allclose(tape.gradient(a, z), [[1, 2, 3]] * 2)


def test_an_attribute_named_terms_does_not_make_it_a_softmax():
    class Series(Activation):
        terms = 3

        def forward(self, z):
            return sum(z**n for n in range(self.terms))

    assert_allclose(Series().gradient([2.0]), [5])


def test_a_frame_may_have_a_column_named_level():
    frame = pytest.importorskip("pandas").DataFrame({"level": [1.0, -1.0]})
    assert_allclose(activations.relu(frame), [[1], [0]])


def test_log_softmax_does_not_wrap_unsigned_integers():
    expected = np.log(activations.softmax([1.0, 2.0]))
    assert_allclose(activations.log_softmax(np.array([1, 2], np.uint8)), expected)


def test_a_function_that_gives_booleans_is_flat():
    assert activations.get(lambda z: z > 0).gradient([-1.0, 2.0]).tolist() == [0, 0]
