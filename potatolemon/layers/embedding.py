"""Embedding: a learned vector for each word, or for any other id."""

from typing import Any

import numpy as np

from potatolemon import initializers, regularizers
from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.rules import add_at
from potatolemon.autodiff.variable import Variable
from potatolemon.layers.base import Layer
from potatolemon.layers.calling import with_mask
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.masking import require_sequences
from potatolemon.layers.symbols import Symbol
from potatolemon.support.arguments import number, whole
from potatolemon.support.arrays import Array, Shape, as_matrix


class Embedding(Layer):
    """Replaces each id from 0 to `input_dim` − 1 by a row of `output_dim` weights.

    With `mask_zero`, the id 0 is padding, which later layers, losses and metrics leave out.
    """

    takes_ids = by_hand = handles_masks = True
    embeddings: Variable

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: Any = "uniform",
        embeddings_regularizer: Any = None,
        *,
        mask_zero: bool = False,
        input_length: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(input_shape=options.pop("input_shape", input_length), **options)
        self.input_dim = whole("input_dim", input_dim)
        self.output_dim = whole("output_dim", output_dim)
        number("input_dim", input_dim, 1, 2**24)  # ids may come as float32, which counts no further
        self.mask_zero = mask_zero
        self.embeddings_initializer = initializers.get(embeddings_initializer)
        self.embeddings_regularizer = regularizers.get(embeddings_regularizer)

    def build(self, shape: Shape) -> Shape:
        table = self.input_dim, self.output_dim
        self.add_weight(
            "embeddings", table, self.embeddings_initializer, self.embeddings_regularizer
        )
        return (*shape, self.output_dim)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        """Say which ids are not padding, or `None` if there is no padding."""
        return value_of(inputs) != 0 if self.mask_zero else mask

    def masked_axes(self, x: Symbol, output: Symbol) -> int:
        return x.ndim if self.mask_zero else x.masked_axes

    def call(self, x: Any) -> Any:
        return with_mask(super().call(with_mask(x, None)), self.compute_mask(x, x.mask))

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        table, ids = self.embeddings.value, x.astype(np.intp, copy=False)
        # NumPy would count a negative id from the end, and has cut 2.5 to 2. Make both fail.
        ids = np.where((ids == x) & (ids >= 0), ids, self.input_dim)
        try:
            z = np.take(table, ids, axis=0)
        except IndexError:
            wrong = f"{x[ids >= self.input_dim][0]:g}" if type(x) is np.ndarray else "others"
            raise ValueError(
                f"{self} takes whole numbers from 0 to {self.input_dim - 1}; received {wrong}. Its "
                "input_dim must be one more than the largest id."
            ) from None

        def backward(dz: Array, gradients: Gradients) -> Array | None:
            gradients["embeddings"] = np.zeros_like(table)
            add_at(gradients["embeddings"], ids, dz)
            return np.zeros_like(x) if gradients.needs_dx else None

        return z, backward


class ReversibleEmbedding(Embedding):
    """An embedding whose table also scores the ids: `layer(x, reverse=True)` is x·tableᵀ.

    A language model so ties its last layer to its first.
    """

    def __init__(self, input_dim: int, output_dim: int, **options: Any) -> None:
        super().__init__(input_dim, output_dim, **options)

    def call(self, x: Any, reverse: bool = False) -> Any:
        if not reverse:
            return super().call(x)
        scores = as_matrix(with_mask(x, None)) @ self.embeddings.T
        return with_mask(scores.reshape(*x.shape[:-1], self.input_dim), x.mask)


class PositionEmbedding(Layer):
    """A learned vector for each step's position, to add to a sequence. Padding is not counted."""

    handles_masks = True
    embeddings: Variable

    def __init__(self, sequence_length: int, initializer: Any = "uniform", **options: Any) -> None:
        super().__init__(**options)
        self.sequence_length = whole("sequence_length", sequence_length, 2)
        self.initializer = initializers.get(initializer)

    def build(self, input_shape: Shape) -> None:
        require_sequences(self, input_shape)
        self.add_weight("embeddings", (self.sequence_length, input_shape[-1]), self.initializer)

    def call(self, x: Any) -> Any:
        require_sequences(self, x.shape, self.embeddings.shape[-1])
        try:
            if x.mask is None:
                return np.broadcast_to(self.embeddings[: x.shape[1]], x.shape)
            positions = np.maximum(np.cumsum(x.mask.astype(np.intp), axis=1) - 1, 0)
            return with_mask(self.embeddings[positions], x.mask)
        except (IndexError, ValueError):
            raise ValueError(
                f"{self} knows {self.sequence_length} positions, but a sequence is longer. Cut it, "
                "or raise sequence_length."
            ) from None
