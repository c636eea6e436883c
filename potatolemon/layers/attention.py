"""Attention: each step asks a question, and takes a mean of the steps whose keys answer it."""

import functools
import math
from typing import Any

import numpy as np

from potatolemon import activations, initializers, regularizers
from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.several import record_several
from potatolemon.autodiff.thread import this_thread
from potatolemon.layers.base import Layer
from potatolemon.layers.dropout import survivors, times
from potatolemon.layers.masking import require_sequences
from potatolemon.neuron import input_gradient, weight_gradients, weighted_sum
from potatolemon.support.arguments import number, whole
from potatolemon.support.arrays import Array, Shape, as_matrix

_PARTS = "query", "key", "value", "output"
_FORBIDDEN = -1e30  # as a score. Unlike −∞, it leaves no NaN in a row where every key is forbidden


def attend(q: Array, k: Array, v: Array, allowed: Any, keep: Any) -> tuple[Array, Array, Any]:
    """softmax(q·kᵀ / √size)·v, for arrays of shape (rows, heads, steps, size).

    Return that, the softmax's weights, and `backward`. `keep` is dropout's factor for the weights.
    """
    scale = 1 / math.sqrt(q.shape[-1])
    q = q * scale
    scores = q @ k.mT
    if allowed is not None:
        scores += np.where(allowed, 0, np.asarray(_FORBIDDEN, q.dtype))
    weights = activations.softmax.forward(scores)
    used = weights if keep is None else weights * keep

    def backward(d_mean: Array, d_weights: Any) -> tuple[Array, Array, Array]:
        d_used = d_mean @ v.mT
        d_used = d_used if keep is None else d_used * keep
        d_used = d_used if d_weights is None else d_used + d_weights  # if the caller used them
        d_scores = activations.softmax.backward(weights, weights, d_used)
        return (d_scores @ k) * scale, d_scores.mT @ q, used.mT @ d_mean

    return used @ v, weights, backward


class _Flat(initializers.Initializer):
    """Draws a kernel with an axis of heads as the matrix that it is, which has other fans."""

    def __init__(self, inner: initializers.Initializer, rows: int) -> None:
        self.inner, self.rows = inner, rows

    def draw(self, shape: Shape, rng: Any) -> Array:
        if isinstance(self.inner, initializers.Constant):
            return self.inner(shape, np.float64, rng)
        matrix = self.inner((self.rows, math.prod(shape) // self.rows), np.float64, rng)
        return matrix.reshape(shape)


class MultiHeadAttention(Layer):
    """Call it as `layer(x, x)` for self-attention, or `layer(x, other)` to attend to `other`.

    Args:
        num_heads: How many questions each step asks side by side.
        key_dim: The size of each head's queries and keys.
        value_dim: The size of each head's values; `key_dim` by default.
        dropout: The share of the attention weights to drop.
        output_shape: The size of each step's output; that of the query by default.
    """

    heavy = handles_masks = True

    def __init__(
        self,
        num_heads: int,
        key_dim: int,
        value_dim: int | None = None,
        dropout: float = 0.0,
        use_bias: bool = True,
        output_shape: int | None = None,
        *,
        kernel_initializer: Any = "glorot_uniform",
        kernel_regularizer: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.num_heads, self.key_dim = whole("num_heads", num_heads), whole("key_dim", key_dim)
        self.value_size = whole("value_dim", key_dim if value_dim is None else value_dim)
        self.output_size = None if output_shape is None else whole("output_shape", output_shape)
        self.dropout, self.use_bias = number("dropout", dropout, 0, 1), use_bias
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.kernel_regularizer = regularizers.get(kernel_regularizer)

    @property
    def differs_in_training(self) -> bool:  # type: ignore[override]
        return self.dropout > 0

    def build(self, query_shape: Shape, value_shape: Any = None, key_shape: Any = None) -> None:
        if value_shape is None:
            raise TypeError(f"{self} takes a query and a value. For self-attention: layer(x, x).")
        key_shape, heads = key_shape or value_shape, self.num_heads
        for shape in query_shape, key_shape, value_shape:
            require_sequences(self, shape)
        kernels = (
            (query_shape[-1], heads, self.key_dim),
            (key_shape[-1], heads, self.key_dim),
            (value_shape[-1], heads, self.value_size),
            (heads, self.value_size, self.output_size or query_shape[-1]),
        )
        for part, shape, inner in zip(_PARTS, kernels, (1, 1, 1, 2)):
            start = _Flat(self.kernel_initializer, math.prod(n or 1 for n in shape[:inner]))
            self.add_weight(f"{part}_kernel", shape, start, self.kernel_regularizer)
            if self.use_bias:
                self.add_weight(f"{part}_bias", shape[inner:], "zeros")

    def call(  # type: ignore[override]
        self,
        query: Any,
        value: Any,
        key: Any = None,
        *,
        attention_mask: Any = None,
        use_causal_mask: bool = False,
        return_attention_scores: bool = False,
    ) -> Any:
        """`attention_mask` (rows, queries, keys) is True where a query may see a key."""
        context, heads = this_thread.context, self.num_heads
        given = [self.adjusted(x, context) for x in (query, value if key is None else key, value)]
        for x, part in zip(given, _PARTS):
            require_sequences(self, x.shape, self.declared[f"{part}_kernel"].shape[0])
        batches = {len(x) for x in given if type(x.shape[0]) is int}  # an export's may be free
        if len(batches) > 1 or given[1].shape[1] != value.shape[1]:
            raise ValueError(
                f"{self} needs one batch, and a key for each value; received "
                f"{[x.shape for x in given]}."
            )
        (rows, queries, _), keys = query.shape, value.shape[1]
        allowed = self._allowed(given, value_of(attention_mask), use_causal_mask)
        # A query that may see no key gives 0. A causal mask alone always leaves it the first.
        sees = sees_any = None
        if allowed is not None and (attention_mask is not None or allowed.ndim > 2):
            sees = np.max(allowed.astype(context.dtype), axis=-1, keepdims=True)
            sees_any = np.max(sees, axis=1)  # in any head

        def by_head(x: Array, steps: Any) -> Array:
            return x.reshape(rows, steps, heads, -1).swapaxes(1, 2)

        def by_step(x: Array) -> Array:
            return x.swapaxes(1, 2).reshape(-1, heads * x.shape[-1])

        sums, backwards = zip(*(self._project(p, x.value) for p, x in zip(_PARTS, given)))
        q, k, v = map(by_head, sums, (queries, keys, keys))
        keep = survivors(context, (rows, heads, queries, keys), self.dropout)
        means, weights, attention_backward = attend(q, k, v, allowed, keep)
        output, output_backward = self._project("output", by_step(times(means, sees)))
        output = times(output.reshape(rows, queries, output.shape[-1]), sees_any)

        def backward(d_results: list[Any]) -> list[Any]:
            d_output, d_weights = d_results
            d_output = np.zeros_like(output) if d_output is None else times(d_output, sees_any)
            d_weights = None if d_weights is None else times(d_weights, sees)
            found: dict[str, Array] = {}
            d_means = times(by_head(output_backward(as_matrix(d_output), found), queries), sees)
            d_sums = map(by_step, attention_backward(d_means, d_weights))
            dxs = [back(d, found).reshape(x.shape) for back, d, x in zip(backwards, d_sums, given)]
            return dxs + [found[name].reshape(one.shape) for name, one in self.declared.items()]

        sources = [*given, *self.declared.values()]
        results = record_several([output, times(weights, sees)], sources, backward)
        results[0].mask = query.mask
        return results if return_attention_scores else results[0]

    def _project(self, part: str, x: Array) -> tuple[Array, Any]:
        """One of the four dense layers inside."""
        x = as_matrix(x)
        w = self.declared[f"{part}_kernel"].value.reshape(x.shape[-1], -1)
        b = self.declared[f"{part}_bias"].value.reshape(-1) if self.use_bias else None

        def backward(dz: Array, found: dict[str, Array]) -> Any:
            found[f"{part}_kernel"], found[f"{part}_bias"] = weight_gradients(x, dz)
            return input_gradient(dz, w)

        return weighted_sum(x, w, b), backward

    def _allowed(self, given: list[Any], explicit: Any, causal: bool) -> Any:
        """Join all the masks into one that broadcasts to (rows, heads, queries, keys)."""
        (rows, queries, _), keys = given[0].shape, given[1].shape[1]
        masks = [x.mask[:, None, None] for x in given[1:] if x.mask is not None]
        if causal:
            masks.append(np.tril(np.ones_like(given[0].value, bool, shape=(queries, keys))))
        if explicit is not None:
            explicit = explicit if hasattr(explicit, "dtype") else np.asarray(explicit)
            if type(explicit) is np.ndarray and ((explicit != 0) & (explicit != 1)).any():
                raise ValueError(
                    "attention_mask must be True or 1 where a query may see a key, and False or 0 "
                    "elsewhere. For a mask that is added to the scores, pass mask == 0."
                )
            full = explicit[None] if explicit.ndim == 2 else explicit  # the same for each row
            full = full[:, None] if full.ndim == 3 else full  # and for each head
            wanted = rows, self.num_heads, queries, keys
            fits = full.ndim == 4 and all(n == 1 or n == m for n, m in zip(full.shape, wanted))
            if not fits or (explicit.ndim == 2 and explicit.shape[0] != queries):
                raise ValueError(
                    f"attention_mask has shape {explicit.shape}, but needs (rows, queries, keys): "
                    f"{rows, queries, keys}. For a flag for each key, pass mask[:, None]."
                )
            masks.append(full != 0)
        return functools.reduce(np.logical_and, masks) if masks else None
