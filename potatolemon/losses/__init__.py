"""Losses. An instance gives the mean over a batch, and a function one value for each example."""

from potatolemon.losses.base import Loss
from potatolemon.losses.crossentropy import (
    BinaryCrossentropy,
    CategoricalCrossentropy,
    Crossentropy,
    SparseCategoricalCrossentropy,
)
from potatolemon.losses.distances import Huber, MeanAbsoluteError, MeanSquaredError
from potatolemon.losses.functions import PerExample, get, register

__all__ = [
    "BinaryCrossentropy",
    "CategoricalCrossentropy",
    "Crossentropy",
    "Huber",
    "Loss",
    "MeanAbsoluteError",
    "MeanSquaredError",
    "SparseCategoricalCrossentropy",
    "binary_crossentropy",
    "categorical_crossentropy",
    "get",
    "huber",
    "mae",
    "mean_absolute_error",
    "mean_squared_error",
    "mse",
    "register",
    "sparse_categorical_crossentropy",
]

mean_squared_error = mse = PerExample(MeanSquaredError)
mean_absolute_error = mae = PerExample(MeanAbsoluteError)
huber = PerExample(Huber)
binary_crossentropy = PerExample(BinaryCrossentropy)
categorical_crossentropy = PerExample(CategoricalCrossentropy)
sparse_categorical_crossentropy = PerExample(SparseCategoricalCrossentropy)
