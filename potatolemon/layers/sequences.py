"""Layers that arrange other layers, or values, along the steps of a sequence."""

from typing import Any

import numpy as np

from potatolemon.layers.base import Layer
from potatolemon.layers.calling import with_mask
from potatolemon.layers.normalization import BatchNormalization
from potatolemon.layers.recurrent import Recurrent
from potatolemon.support import nest
from potatolemon.support.arguments import choice, whole

_MERGES: dict[str, Any] = {
    "concat": lambda a, b: np.concatenate([a, b], axis=-1),
    "sum": np.add,
    "mul": np.multiply,
    "ave": lambda a, b: (a + b) / 2,
}


class Bidirectional(Layer):
    """Runs two copies of a recurrent layer, one in each direction, and merges their outputs.

    `merge_mode` is "concat", "sum", "mul", "ave", or `None` for a list of both.
    """

    handles_masks = True

    def __init__(self, layer: Recurrent, merge_mode: str | None = "concat", **options: Any) -> None:
        options.setdefault("input_shape", getattr(layer, "input_shape", None))
        super().__init__(**options)
        if not isinstance(layer, Recurrent) or layer.go_backwards or layer.built:
            raise ValueError(
                f"Bidirectional takes a new recurrent layer that reads forwards; received {layer}."
            )
        self.merge_mode = choice("merge_mode", merge_mode, (*_MERGES, None))
        self.forward_layer, self.backward_layer = (
            type(layer)(**layer.settings() | {"go_backwards": backwards})
            for backwards in (False, True)
        )
        layer.copied = True

    def call(self, sequences: Any, initial_state: Any = None) -> Any:
        halves: Any = None, None
        if initial_state is not None:
            states = nest.leaves(initial_state)
            halves = states[: len(states) // 2], states[len(states) // 2 :]
        onward, *states = nest.leaves(self.forward_layer(sequences, initial_state=halves[0]))
        back, *back_states = nest.leaves(self.backward_layer(sequences, initial_state=halves[1]))
        mask = onward.mask
        if self.forward_layer.return_sequences:
            onward, back = with_mask(onward, None), with_mask(back, None)[:, ::-1]
        outputs = [_MERGES[self.merge_mode](onward, back)] if self.merge_mode else [onward, back]
        results = [*(with_mask(one, mask) for one in outputs), *states, *back_states]
        return results if len(results) > 1 else results[0]


class TimeDistributed(Layer):
    """Applies one layer, or a model, to each step on its own."""

    handles_masks = True

    def __init__(self, layer: Layer, **options: Any) -> None:
        super().__init__(**options)
        if not isinstance(layer, Layer):
            raise TypeError(f"TimeDistributed takes a layer; received {layer!r}.")
        self.layer = layer

    def call(self, sequences: Any) -> Any:
        if sequences.ndim < 3:
            raise ValueError(
                f"{self} takes examples of shape (steps, …), but is given {sequences.shape[1:]}."
            )
        mask, (rows, steps) = sequences.mask, sequences.shape[:2]
        if mask is not None and any(type(x) is BatchNormalization for x in self.inventory.layers):
            self.refuse_mask()
        each = with_mask(sequences, None).reshape(-1, *sequences.shape[2:])
        inner = None if mask is None or mask.ndim < 3 else mask.reshape(-1, *mask.shape[2:])
        a = self.layer(with_mask(each, inner))
        z = a.logits if a.activation else a  # which a loss will want
        if a.mask is not None:
            mask = a.mask.reshape(rows, steps, *a.mask.shape[1:])
        elif inner is not None:
            mask = np.any(mask.reshape(rows, steps, -1), axis=-1)
        z = with_mask(with_mask(z, None).reshape(rows, steps, *z.shape[1:]), mask)
        return a.activation(z) if a.activation else z


class RepeatVector(Layer):
    """Turns a vector into a sequence of `n` copies of it."""

    def __init__(self, n: int, **options: Any) -> None:
        super().__init__(**options)
        self.n = whole("n", n)

    def call(self, x: Any) -> Any:
        self.require_rank(x.shape[1:], "features")
        return np.repeat(x[:, None], self.n, axis=1)
