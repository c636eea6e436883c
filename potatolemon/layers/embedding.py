"""Embedding: a learned vector for each word, or for any other id."""

from typing import Any

import numpy as np

from potatolemon import initializers, regularizers
from potatolemon.layers.base import Backward, Context, Gradients, Layer
from potatolemon.support.arguments import number, whole
from potatolemon.support.arrays import Array, Shape


class Embedding(Layer):
    """Replaces each id from 0 to `input_dim` − 1 by a row of `output_dim` weights."""

    compiles = False
    embeddings: Array

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: Any = "uniform",
        embeddings_regularizer: Any = None,
        *,
        input_length: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(input_dim=input_length, **options)  # there, it is an example's length
        self.input_dim, self.output_dim = (
            whole("input_dim", input_dim),
            whole("output_dim", output_dim),
        )
        number("input_dim", input_dim, 1, 2**24)  # ids travel as float32, which counts no further
        self.embeddings_initializer = initializers.get(embeddings_initializer)
        self.embeddings_regularizer = regularizers.get(embeddings_regularizer)

    def build(self, shape: Shape) -> Shape:
        table = self.input_dim, self.output_dim
        self.add_weight(
            "embeddings", table, self.embeddings_initializer, self.embeddings_regularizer
        )
        return (*shape, self.output_dim)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        ids = x.astype(np.intp)
        wrong = (ids != x) | (ids < 0) | (ids >= self.input_dim)
        if wrong.any():
            raise ValueError(
                f"{self} takes whole numbers from 0 to {self.input_dim - 1}; received "
                f"{x[wrong][0]:g}. Its input_dim must be one more than the largest id."
            )

        def backward(dz: Array, gradients: Gradients) -> Array:
            gradients["embeddings"].fill(0)
            cells = ids.reshape(-1, 1) * self.output_dim + np.arange(self.output_dim)
            np.add.at(gradients["embeddings"].ravel(), cells.ravel(), dz.ravel())  # ids may repeat
            return np.zeros_like(x)

        return self.embeddings.take(ids, axis=0), backward
