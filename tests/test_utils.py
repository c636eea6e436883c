"""One-hot rows, padding and global seeds."""

import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from potatolemon import Input, Model, layers
from potatolemon.utils import pad_sequences, set_random_seed, to_categorical


@pytest.mark.parametrize(
    ("x", "count", "expected"),
    [
        ([0, 2], None, [[1, 0, 0], [0, 0, 1]]),
        ([[1.0], [0.0]], 3, [[0, 1, 0], [1, 0, 0]]),
        ([[0, 1]], None, [[[1, 0], [0, 1]]]),
        ([True, False], None, [[0, 1], [1, 0]]),
        (pd.Series([1, 0], index=[7, 3]), None, [[0, 1], [1, 0]]),
        (np.array([255], np.uint8), None, [[0] * 255 + [1]]),
        (1, 3, [0, 1, 0]),
    ],
)
def test_to_categorical(x, count, expected):
    assert_array_equal(to_categorical(x, count), np.array(expected, np.float64), strict=True)


@pytest.mark.parametrize("x", [[-1, 1], [0.5], ["cat"], []])
def test_to_categorical_takes_only_ids(x):
    with pytest.raises(ValueError, match="whole numbers from 0"):
        to_categorical(x)


def test_to_categorical_needs_room_for_every_id():
    with pytest.raises(ValueError, match=r"num_classes.*from 4"):
        to_categorical([3], 3)


def test_set_random_seed_repeats_python_numpy_and_models():
    def draws(seed):
        set_random_seed(seed)
        return random.random(), np.random.rand(), Model([Input((1,)), layers.Dense(1)])([1]).item()

    assert draws(1) == draws(1)
    assert all(a != b for a, b in zip(draws(1), draws(2)))


def test_pad_sequences_keeps_narrow_floats_and_wide_ids():
    assert pad_sequences([np.ones(2, np.float32), np.ones(1, np.float32)]).dtype == np.float32
    ids = np.array([2**53 + 1], np.uint64)
    assert pad_sequences([ids], 2, "uint64").tolist() == [[0, 2**53 + 1]]
    with pytest.raises(ValueError, match="int32 cannot hold"):
        pad_sequences([ids])


@pytest.mark.parametrize(("value", "dtype"), [(-1, np.int32), (300, np.int32), (0.1, np.float64)])
def test_pad_sequences_makes_room_for_the_filler(value, dtype):
    padded = pad_sequences([np.array([200], np.uint8)], 2, value=value)
    assert_array_equal(padded, np.array([[value, 200]], dtype), strict=True)
