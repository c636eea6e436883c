"""Layers that keep hidden values at mean 0 and variance 1, and then learn a scale and a shift."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.thread import this_thread
from potatolemon.autodiff.variable import Variable
from potatolemon.layers.base import Layer
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.support.arguments import choice, number
from potatolemon.support.arrays import Array, Shape, spread
from potatolemon.support.shortcuts import column_sums, row_sums

_WARM = 1e9  # as a count of batches: so many that only the momentum matters


class _Standardizing(Layer):
    """γ·(x − mean) / √(variance + ε) + β. The two layers differ in what they average over."""

    gamma: Any = 1.0  # unless `scale`
    beta: Any = 0.0  # unless `center`

    def __init__(
        self, axis: int, epsilon: float, center: bool, scale: bool, **options: Any
    ) -> None:
        super().__init__(**options)
        choice("axis", axis, (-1,))
        self.epsilon = number("epsilon", epsilon, 0, zero=False)
        self.center, self.scale = center, scale

    def build(self, shape: Shape) -> Shape:
        if self.scale:
            self.add_weight("gamma", shape[-1:], "ones")
        if self.center:
            self.add_weight("beta", shape[-1:], "zeros")
        return shape

    def inverse_deviation(self, variance: Array) -> Array:
        root: Array = np.sqrt(variance + self.epsilon)
        return 1 / root


def _through_statistics(d: Array, centred: Array, mean_d: Array, covariance: Array) -> Array:
    """Correct a gradient for the way that each input also moved the mean and the variance.

    `covariance` is the mean of d·centred, divided by the variance.
    """
    corrected = centred * -covariance
    corrected += d
    corrected -= mean_d
    return corrected


def _total(arrays: Iterable[Array]) -> Array:
    return functools.reduce(np.add, arrays)


class LayerNormalization(_Standardizing):
    """Standardizes each example over its last axis."""

    supports_masking = True

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(axis, epsilon, center, scale, **options)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        def average(values: Array) -> Any:
            return row_sums(values) / x.shape[-1]

        standard, gamma = x - average(x), value_of(self.gamma)
        inverse = self.inverse_deviation(average(np.square(standard)))
        standard *= inverse

        def backward(dz: Array, gradients: Gradients) -> Array:
            if self.scale:
                gradients["gamma"] = column_sums(dz * standard)
            if self.center:
                gradients["beta"] = column_sums(dz)
            d = dz * gamma
            return _through_statistics(d, standard, average(d), average(d * standard)) * inverse

        return standard * gamma + value_of(self.beta), backward


class BatchNormalization(_Standardizing):
    """Standardizes each channel over the batch in training, and by moving statistics otherwise.

    Those are a plain average of the batches so far until `momentum` takes over, so predictions are
    sound from the first steps.
    """

    moving_mean: Variable
    moving_variance: Variable
    batches: Variable

    def __init__(
        self,
        axis: int = -1,
        momentum: float = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(axis, epsilon, center, scale, **options)
        self.momentum = number("momentum", momentum, 0, 1)

    def build(self, shape: Shape) -> Shape:
        super().build(shape)
        self.add_weight("moving_mean", shape[-1:], "zeros", trainable=False)
        self.add_weight("moving_variance", shape[-1:], "ones", trainable=False)
        self.add_weight("batches", (1,), "zeros", trainable=False, listed=False)
        return shape

    @property
    def differs_in_training(self) -> bool:  # type: ignore[override]
        return self.trainable

    def weights_were_set(self) -> None:
        self.batches[...] = _WARM

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        [z], backward = self.forward_in_pieces([x], context, map)
        return z, lambda dz, gradients: backward([dz], gradients, map)[0]

    def forward_in_pieces(
        self, pieces: list[Array], context: Context, each: Callable[..., Iterable[Any]]
    ) -> tuple[list[Array], Callable[..., list[Array]]]:
        """`forward` for a batch that is cut into pieces. `each` is `map`, perhaps on all cores."""
        count = sum(x.size for x in pieces) // pieces[0].shape[-1]
        from_batch = context.training and self.trainable and count > 1  # one value has no spread
        mean, variance = self.moving_mean.value, self.moving_variance.value
        if from_batch:
            mean = _total(each(column_sums, pieces)) / count

        def centre(x: Array) -> tuple[Array, Any]:
            x = x - spread(mean, x)
            return x, column_sums(np.square(x)) if from_batch else None

        centred, squares = zip(*each(centre, pieces))
        if from_batch:
            variance = _total(squares) / count
            self._remember(mean, variance)
        inverse = self.inverse_deviation(variance)
        gain = spread(value_of(self.gamma) * inverse, pieces[0])

        def scale_and_shift(centred: Array) -> Array:
            z = centred * gain
            if self.center:
                z += spread(self.beta.value, z)
            return z

        def backward(dzs: list[Array], gradients: Gradients, each: Any) -> list[Array]:
            sums = each(lambda dz, c: (column_sums(dz), column_sums(dz * c)), dzs, centred)
            total, along = map(_total, zip(*sums))
            if self.scale:
                gradients["gamma"] = along * inverse
            if self.center:
                gradients["beta"] = total
            if not from_batch:
                return [dz * gain for dz in dzs]
            means = [spread(s / count, dzs[0]) for s in (total, along * inverse * inverse)]

            def input_gradient(dz: Array, centred: Array) -> Array:
                dx = _through_statistics(dz, centred, *means)
                dx *= gain
                return dx

            return list(each(input_gradient, dzs, centred))

        return list(each(scale_and_shift, centred)), backward

    def _remember(self, mean: Array, variance: Array) -> None:
        if this_thread.tracing:  # the batch is made up
            return
        self.batches.value += 1
        share = np.maximum(1 / self.batches.value, 1 - self.momentum)
        self.moving_mean.value += share * (mean - self.moving_mean.value)
        self.moving_variance.value += share * (variance - self.moving_variance.value)
