"""Dropout: silencing random units while training, so that none can lean on another."""

from typing import Any

import numpy as np

from potatolemon.layers.base import Layer
from potatolemon.layers.context import Backward, Context
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array, Shape


class Dropout(Layer):
    """Zeroes a share `rate` of its inputs, and scales up the rest to keep the mean."""

    supports_masking = True

    def __init__(self, rate: float, **options: Any) -> None:
        super().__init__(**options)
        self.rate = number("rate", rate, 0, 1)

    @property
    def differs_in_training(self) -> bool:  # type: ignore[override]
        return self.rate > 0

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        keep = survivors(context, x.shape, self.rate)
        return times(x, keep), lambda dz, gradients: times(dz, keep)


def survivors(context: Context, shape: Shape, rate: float) -> Any:
    """Draw 0 for each value to drop and 1 / (1 − rate) for the rest, or `None` to drop none."""
    if not (context.training and rate):
        return None
    keep = (context.rng.random(shape, dtype=np.float32) >= rate).astype(context.dtype)
    keep *= 1 / (1 - rate)
    return keep


def times(values: Array, factor: Array | None) -> Array:
    """`values * factor`, where `None` stands for 1."""
    return values if factor is None else values * factor
