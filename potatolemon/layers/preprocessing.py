"""Layers that bring inputs to a modest scale, inside the model, so that it is never forgotten."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, DTypeLike

from potatolemon import initializers
from potatolemon.autodiff.following import value_of
from potatolemon.data import precision
from potatolemon.data.features import conform
from potatolemon.data.table import Table
from potatolemon.layers.base import Layer
from potatolemon.layers.calling import with_mask
from potatolemon.layers.context import Backward, Context
from potatolemon.support.arguments import choice
from potatolemon.support.arrays import Array, Shape, as_float


def _constant(name: str, values: ArrayLike) -> Array:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has a masked value. Fill it in.")
    array = np.array(as_float(values), np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite; received {values!r}.")
    return array


def _columns(*constants: Any) -> list[str] | None:
    """Name the features, if a constant is a pandas series such as `frame.mean()`."""
    named = [list(map(str, values.index)) for values in constants if hasattr(values, "iloc")]
    if named and named[0] != named[-1]:
        raise ValueError(f"The two series differ in their index: {named[0]} and {named[-1]}.")
    return named[0] if named else None


def _require_broadcast(layer: Layer, shape: Shape, *constants: Array) -> None:
    for constant in constants:
        pairs = zip(constant.shape[::-1], shape[::-1])
        if constant.ndim > len(shape) or any(size not in (1, full) for size, full in pairs):
            raise ValueError(f"{layer} has values of shape {constant.shape} for inputs of {shape}.")


def _require_digits(mean: Any, deviation: Any, dtype: DTypeLike, columns: list[str] | None) -> None:
    """Refuse a feature, such as a timestamp, whose differences the model would round away."""
    lost = (deviation > 0) & precision.too_coarse(dtype, mean, spread=4 * deviation)
    if lost.any():
        feature = int(np.argmax(lost))
        name = columns[feature] if columns else feature
        raise ValueError(f"Feature {name!r} {precision.complaint(dtype)}")


class Rescaling(Layer):
    """x·scale + offset."""

    supports_masking = True

    def __init__(self, scale: ArrayLike, offset: ArrayLike = 0.0, **options: Any) -> None:
        super().__init__(**options)
        self.scale, self.offset = _constant("scale", scale), _constant("offset", offset)
        self.columns = _columns(scale, offset)

    def build(self, shape: Shape) -> Shape:
        _require_broadcast(self, shape, self.scale, self.offset)
        return shape

    def initialize(self, rng: Generator, dtype: DTypeLike) -> None:
        # Beside the offset, values vary by about 1 if the layer brings inputs down to a modest
        # scale, and by `scale` if it brings outputs up from one.
        _require_digits(self.offset, np.maximum(abs(self.scale), 1), dtype, self.columns)
        super().initialize(rng, dtype)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        scale = self.scale.astype(x.dtype)
        return x * scale + self.offset.astype(x.dtype), lambda dz, gradients: dz * scale


class Normalization(Layer):
    """(x − mean) / √variance, for each feature, or with `axis=None` for all of them together.

    Call `adapt` on the training data first, or give `mean` and `variance`. A constant feature is
    only shifted, so that a new value in it stays moderate.
    """

    mean: Any  # variables, unless they were given
    variance: Any
    adapted: Any

    def __init__(
        self,
        axis: int | None = -1,
        mean: ArrayLike | None = None,
        variance: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.axis = choice("axis", axis, (-1, None))
        self.fixed = mean is not None or variance is not None
        if self.fixed:
            if mean is None or variance is None or np.min(variance) < 0:
                raise ValueError("Give both a mean and a variance of 0 or more, or neither.")
            self.mean, self.variance = _constant("mean", mean), _constant("variance", variance)
            self.columns = _columns(mean, variance)

    def build(self, shape: Shape) -> Shape:
        if self.fixed:
            _require_broadcast(self, shape, self.mean, self.variance)
            return shape
        features = () if self.axis is None else shape[-1:]
        self.add_weight("mean", features, "zeros", trainable=False)
        self.add_weight("variance", features, "ones", trainable=False)
        self.add_weight("count", (), "zeros", trainable=False)  # unused, but Keras lists one
        self.add_weight("adapted", (), "zeros", trainable=False, listed=False)
        return shape

    def adapt(self, data: ArrayLike) -> None:
        """Measure the mean and variance of `data`."""
        if self.fixed:
            raise ValueError(f"{self} was given its mean and variance, so it cannot adapt.")
        table = Table(data, "data", np.float64, self.columns)
        table = conform(table, self.input_shape or table.shape[1:] or (1,))
        features = 1 if self.axis is None else table.shape[-1]
        count = math.prod(table.shape) // features
        # Measured from the first row, a constant column's variance is exactly 0.
        origin = next(table.blocks()).reshape(-1, features)[0]
        offsets = (block.reshape(-1, features) - origin for block in table.blocks())
        mean = origin + sum(offset.sum(axis=0) for offset in offsets) / count
        offsets = (block.reshape(-1, features) - mean for block in table.blocks())
        variance = sum(np.square(offset).sum(axis=0) for offset in offsets) / count
        variance *= precision.varies(mean, np.sqrt(variance))

        self.connect(table.shape[1:])
        if not self.mean.drawn:
            self.initialize(initializers.generator(0), np.float64)  # a model narrows it if need be
        _require_digits(mean, np.sqrt(variance), self.mean.dtype, table.columns)
        self.set_weights([*np.reshape([mean, variance], (2, *self.mean.shape)), 0])
        self.columns = self.columns or table.columns
        if self.axis is not None and len(table.shape) == 2:
            self.input_shape = table.shape[1:]

    def initialize(self, rng: Generator, dtype: DTypeLike) -> None:
        if (self.fixed or self.mean.drawn) and self.mean.dtype != dtype:
            mean, variance = value_of(self.mean), value_of(self.variance)
            _require_digits(mean, np.sqrt(variance), dtype, self.columns)
        super().initialize(rng, dtype)

    def call_on_padded(self, x: Any) -> Any:
        if not self.fixed:
            raise ValueError(
                f"{self} is given padded sequences, and adapt would count their padding. Give it "
                "the mean and the variance of the real steps instead."
            )
        return with_mask(self.call(with_mask(x, None)), x.mask)

    def weights_were_set(self) -> None:
        self.adapted[...] = 1

    def require_ready(self) -> None:
        if not (self.fixed or (self.built and self.adapted.drawn and self.adapted)):
            raise ValueError(f"{self} has no statistics yet. Call its adapt(x) on training data.")

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({} if self.fixed else {"mean": None, "variance": None})

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        mean, variance = (value_of(one).astype(x.dtype) for one in (self.mean, self.variance))
        deviation = np.sqrt(variance + (variance == 0))
        return (x - mean) / deviation, lambda dz, gradients: dz / deviation
