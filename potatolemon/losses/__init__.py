"""Losses. An instance gives the mean over a batch, and a function one value for each example."""

from potatolemon.losses.base import Loss
from potatolemon.losses.crossentropy import (
    BinaryCrossentropy,
    CategoricalCrossentropy,
    Crossentropy,
    SparseCategoricalCrossentropy,
)
from potatolemon.losses.distances import Huber, MeanAbsoluteError, MeanSquaredError
from potatolemon.losses.divergence import KLDivergence
from potatolemon.losses.focal import BinaryFocalCrossentropy, CategoricalFocalCrossentropy
from potatolemon.losses.functions import PerExample, get, register

__all__ = [
    "BinaryCrossentropy",
    "BinaryFocalCrossentropy",
    "CategoricalCrossentropy",
    "CategoricalFocalCrossentropy",
    "Crossentropy",
    "Huber",
    "KLDivergence",
    "Loss",
    "MeanAbsoluteError",
    "MeanSquaredError",
    "SparseCategoricalCrossentropy",
    "binary_crossentropy",
    "binary_focal_crossentropy",
    "categorical_crossentropy",
    "categorical_focal_crossentropy",
    "get",
    "huber",
    "kl_divergence",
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
binary_focal_crossentropy = PerExample(BinaryFocalCrossentropy)
categorical_focal_crossentropy = PerExample(CategoricalFocalCrossentropy)
kl_divergence = PerExample(KLDivergence)
