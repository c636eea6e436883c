"""Embedding: a learned vector for each word, or for any other id."""

from typing import Any

import numpy as np

from potatolemon import initializers, regularizers
from potatolemon.autodiff.rules import add_at
from potatolemon.autodiff.variable import Variable
from potatolemon.layers.base import Layer
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.support.arguments import number, whole
from potatolemon.support.arrays import Array, Shape


class Embedding(Layer):
    """Replaces each id from 0 to `input_dim` − 1 by a row of `output_dim` weights."""

    compiles = False
    takes_ids = True
    embeddings: Variable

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
        super().__init__(
            input_dim=input_length, **options
        )  # a layer's input_dim is the length of an example
        self.input_dim, self.output_dim = (
            whole("input_dim", input_dim),
            whole("output_dim", output_dim),
        )
        number("input_dim", input_dim, 1, 2**24)  # ids may come as float32, which counts no further
        self.embeddings_initializer = initializers.get(embeddings_initializer)
        self.embeddings_regularizer = regularizers.get(embeddings_regularizer)

    def build(self, shape: Shape) -> Shape:
        table = self.input_dim, self.output_dim
        self.add_weight(
            "embeddings", table, self.embeddings_initializer, self.embeddings_regularizer
        )
        return (*shape, self.output_dim)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        table, ids = self.embeddings.value, x.astype(np.intp, copy=False)
        # NumPy would count a negative id from the end, and has cut 2.5 to 2. Beyond the table, both fail.
        ids = np.where((ids == x) & (ids >= 0), ids, self.input_dim)
        try:
            z = np.take(table, ids, axis=0)
        except IndexError:
            raise ValueError(
                f"{self} takes whole numbers from 0 to {self.input_dim - 1}; received "
                f"{x[ids >= self.input_dim][0]:g}. Its input_dim must be one more than the largest id."
            ) from None

        def backward(dz: Array, gradients: Gradients) -> Array | None:
            gradients["embeddings"] = np.zeros_like(table)
            add_at(gradients["embeddings"], ids, dz)
            return np.zeros_like(x) if gradients.needs_dx else None

        return z, backward
