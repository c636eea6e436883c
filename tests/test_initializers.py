"""Starting weights follow the distributions that their names promise."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from parts import built_in, names_of
from scipy import stats

from potatolemon import initializers


def uniform(variance):
    return stats.uniform(-((3 * variance) ** 0.5), 2 * (3 * variance) ** 0.5)


def truncated(variance):
    return stats.truncnorm(-2, 2, scale=variance**0.5 / stats.truncnorm(-2, 2).std())


RANDOM = [  # each with its distribution, from the fan in and the fan out
    ("glorot_uniform", lambda n, m: uniform(2 / (n + m))),
    ("glorot_normal", lambda n, m: truncated(2 / (n + m))),
    ("he_uniform", lambda n, m: uniform(2 / n)),
    ("he_normal", lambda n, m: truncated(2 / n)),
    ("lecun_uniform", lambda n, m: uniform(1 / n)),
    ("lecun_normal", lambda n, m: truncated(1 / n)),
    ("normal", lambda n, m: stats.norm(0, 0.05)),
    ("uniform", lambda n, m: stats.uniform(-0.05, 0.1)),
    (initializers.RandomNormal(2, 3), lambda n, m: stats.norm(2, 3)),
    (initializers.RandomUniform(2, 3), lambda n, m: stats.uniform(2, 1)),
]
FIXED = [("zeros", 0), ("ones", 1), (initializers.Constant([1, 2]), [1, 2])]


def test_the_tables_have_every_initializer():
    listed = names_of(initializers.get(spec) for spec, _ in RANDOM + FIXED)
    assert listed | {"Orthogonal"} == built_in(initializers.Initializer)  # see the sequence tests


@pytest.mark.parametrize(("spec", "distribution"), RANDOM)
@pytest.mark.parametrize(
    ("shape", "fans"),
    [((400, 100), (400, 100)), ((3, 5, 20, 120), (300, 1800)), ((40_000,), (40_000, 40_000))],
)
def test_draws_follow_their_distribution(spec, distribution, shape, fans):
    w = initializers.get(spec)(shape, rng=np.random.default_rng(0))
    assert (w.shape, w.dtype) == (shape, np.float32)
    assert stats.kstest(w.ravel(), distribution(*fans).cdf).pvalue > 0.01
    assert w.std() == pytest.approx(distribution(*fans).std(), rel=0.01)


@pytest.mark.parametrize(("spec", "value"), FIXED)
def test_fixed_values(spec, value):
    w = initializers.get(spec)((3, 2), "float64")
    assert_array_equal(w, np.full((3, 2), value, float), strict=True)
    assert w.flags.writeable


def test_a_seed_of_its_own_outranks_the_models():
    seeded, unseeded = initializers.HeNormal(seed=1), initializers.HeNormal()
    assert_array_equal(seeded((4, 4)), seeded((4, 4), rng=np.random.default_rng(5)))
    assert (unseeded((4, 4)) != unseeded((4, 4))).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: initializers.Constant(np.nan)((2,)), "finite"),
        (lambda: initializers.Constant([1, 2])((3,)), r"shape \(2,\).*shape \(3,\)"),
        (lambda: initializers.RandomNormal(stddev=-1), "stddev"),
        (lambda: initializers.RandomUniform(1, 0), "maxval"),
        (lambda: initializers.HeNormal(seed=0.5), "seed"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
