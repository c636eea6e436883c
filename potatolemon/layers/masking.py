"""Sequences of different lengths, padded to one. A mask says which steps are real."""

from typing import Any

import numpy as np

from potatolemon.autodiff.following import value_of
from potatolemon.layers.base import Layer
from potatolemon.layers.calling import with_mask
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Shape
from potatolemon.support.lookalike import Options


def require_sequences(layer: Layer, shape: Shape, features: int | None = None) -> None:
    """Refuse a batch that is not (rows, steps, features), and say what to reshape."""
    example = tuple(shape[1:])
    if len(example) == 2 and (features is None or example[1] == features):
        return
    advice = f"It has weights for {features} features."
    if len(example) < 2:
        advice = (
            "If these are steps with one value each, add Reshape((-1, 1)) or pass x[..., None]; if "
            "they are ids, add an Embedding. A table's columns are no sequence: use Dense."
        )
    elif len(example) > 2:
        advice = (
            "To read an image row by row, add Reshape((height, -1)). For the frames of a film, use "
            "TimeDistributed."
        )
    raise ValueError(
        f"{layer} takes examples of shape (steps, features), but is given {example}. {advice}"
    )


class Masking(Layer):
    """Marks as padding each step whose features all equal `mask_value`."""

    handles_masks = True

    def __init__(self, mask_value: float = 0.0, **options: Any) -> None:
        super().__init__(**options)
        self.mask_value = number("mask_value", mask_value)

    def survey(self, inputs: tuple[Any, ...], options: Options) -> tuple[Any, int]:
        source = inputs[0].ending.layer if inputs and getattr(inputs[0], "ending", None) else None
        if source and (
            source.declared or np.any(getattr(source, "offset", getattr(source, "mean", 0)))
        ):
            raise ValueError(
                f"After {source}, the padding no longer equals {self.mask_value:g}. Put {self} "
                "first, or give an Embedding mask_zero=True."
            )
        return super().survey(inputs, options)

    def call(self, x: Any) -> Any:
        if x.ndim < 3:
            require_sequences(self, x.shape)
        real = np.sum((x.value != self.mask_value).astype(np.float32), axis=-1) > 0
        real = real if x.mask is None else real & x.mask
        return with_mask(with_mask(x, None) * real[..., None], real)


class WithMask(Layer):
    """What `layer(x, mask=real)` puts before the layer."""

    handles_masks = True

    def call(self, x: Any, real: Any) -> Any:  # type: ignore[override]
        if not 1 < np.ndim(real) <= x.ndim or real.shape != x.shape[: real.ndim]:
            raise ValueError(
                f"The mask for shape {x.shape} must be {x.shape[:2]}; received {np.shape(real)}."
            )
        return with_mask(x, value_of(real) != 0)
