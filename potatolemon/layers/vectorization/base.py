"""What the two share. Their work is done where the data enters a model, once for a whole `fit`.

So by the time a batch reaches such a layer, it is numbers already, and only passes through.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.data.features import shape_fits
from potatolemon.data.prepared import Prepared
from potatolemon.layers.base import Layer
from potatolemon.layers.context import Backward, Context
from potatolemon.layers.symbols import symbols_in
from potatolemon.support.arrays import Array, Shape
from potatolemon.support.lookalike import Options


class Vectorization(Layer):
    unlisted = encodes = True
    relied_on = False  # True once a model has been trained on its numbers

    @property
    def learned(self) -> Any:
        """What `adapt` found, as plain values that can be saved, or `None` before that."""
        raise NotImplementedError

    def shape_for(self, learned: Any) -> Shape:
        raise NotImplementedError

    def keep(self, learned: Any) -> None:
        raise NotImplementedError

    def read(self, data: Any, name: str, dtype: DTypeLike, complete: bool = False) -> Prepared:
        """Check and encode raw data. `complete` says that it is the whole training set."""
        raise NotImplementedError

    def restore(self, learned: Any) -> None:
        """Take over what `adapt` found, here or in a twin."""
        if learned is None:
            return
        shape = self.shape_for(learned)
        if self.built and not shape_fits(built := self.built_for[0][0].shape[1:], shape):
            raise ValueError(
                f"{self} would now give {shape[-1]} features, but its model was made for "
                f"{built[-1]}. Adapt a new layer first, and then make a model with it."
            )
        self.keep(learned)
        self.input_shape = shape

    def learn(self, learned: Any) -> None:
        if self.relied_on and learned != self.learned:
            raise ValueError(
                f"A model has been trained with {self}, and its weights would mean nothing with "
                "other features. Adapt a new layer, for a new model."
            )
        self.restore(learned)

    def require_ready(self) -> None:
        raise ValueError(f"{self} knows nothing of the data yet. Call its adapt on training data.")

    def build(self, shape: Shape) -> Shape:
        if self.input_shape and not shape_fits(shape, self.input_shape):
            raise ValueError(
                f"{self} gives features of shape {self.input_shape}, where {shape} are expected. "
                "It takes raw data: start a chain with it, or call it on Input(dtype='string') or "
                "Input(dtype='table')."
            )
        return shape

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        return x, lambda dz, gradients: dz

    def call_from_outside(self, inputs: Any, training: bool | None, options: Options) -> Any:
        # Raw data is not searched for symbols, as it may be a long list.
        if symbols_in([one for one in inputs if not isinstance(one, list | dict)]):
            return super().call_from_outside(inputs, training, options)
        if len(inputs) != 1 or options:
            raise TypeError(f"{self} takes one argument, the raw data.")
        return self.read(inputs[0], "x", np.float32).whole()
