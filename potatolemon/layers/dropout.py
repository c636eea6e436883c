"""Dropout: silencing random units while training, so that none can lean on another."""

from typing import Any

import numpy as np

from potatolemon.layers.base import Layer
from potatolemon.layers.context import Backward, Context
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array


class Dropout(Layer):
    """Zeroes a share `rate` of its inputs, and scales up the rest to keep the mean."""

    def __init__(self, rate: float, **options: Any) -> None:
        super().__init__(**options)
        self.rate = number("rate", rate, 0, 1)

    @property
    def differs_in_training(self) -> bool:  # type: ignore[override]
        return self.rate > 0

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        if not (context.training and self.rate):
            return x, lambda dz, gradients: dz
        mask = (context.rng.random(x.shape, dtype=np.float32) >= self.rate).astype(x.dtype)
        mask *= 1 / (1 - self.rate)
        return x * mask, lambda dz, gradients: dz * mask
