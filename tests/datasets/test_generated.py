import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from potatolemon.datasets import blobs, circles, moons, spirals, xor

every_shape = pytest.mark.parametrize("make", [xor, blobs, moons, circles, spirals])


def test_xor_is_the_truth_table():
    x, y = xor()
    assert x.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert y.tolist() == [0, 1, 1, 0]


@every_shape
def test_there_are_n_points_in_balanced_classes(make):
    x, y = make(101)
    assert x.shape == (101, 2)
    assert np.bincount(y).tolist() == [51, 50]


@every_shape
def test_the_seed_decides_the_points(make):
    first, again, other = (make(noise=0.1, seed=seed)[0] for seed in [0, 0, 1])
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_without_a_seed_numpys_global_one_decides():
    np.random.seed(0)
    first, second = moons()[0], moons()[0]
    np.random.seed(0)
    assert np.array_equal(moons()[0], first)
    assert not np.array_equal(first, second)


@every_shape
def test_noise_is_a_standard_deviation(make):
    jitter = make(2000, noise=0.3, seed=0)[0] - make(2000, noise=0, seed=0)[0]
    assert jitter.std() == pytest.approx(0.3, rel=0.05)


@every_shape
def test_the_classes_are_apart_but_a_line_only_separates_blobs(make):
    train, test = make(400, seed=0), make(400, seed=1)
    assert KNeighborsClassifier().fit(*train).score(*test) > 0.97
    assert (LogisticRegression().fit(*train).score(*test) > 0.95) == (make is blobs)


@pytest.mark.parametrize("make", [blobs, spirals])
def test_more_classes(make):
    train, test = (make(900, classes=3, seed=seed) for seed in [0, 1])
    assert np.bincount(train[1]).tolist() == [300, 300, 300]
    assert KNeighborsClassifier().fit(*train).score(*test) > 0.95


@pytest.mark.parametrize(
    ("name", "value"), [("n", 0), ("n", 2.5), ("classes", 0), ("noise", -1), ("noise", np.nan)]
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be .* received {value}"):
        blobs(**{name: value})
