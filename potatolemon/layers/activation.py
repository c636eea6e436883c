"""Activations as layers of their own."""

from typing import Any

from potatolemon import activations, initializers, regularizers
from potatolemon.activations.others import leak, leak_derivative
from potatolemon.autodiff.variable import Variable
from potatolemon.layers.base import Layer
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.symbols import Ending
from potatolemon.support import registry
from potatolemon.support.arguments import choice, whole
from potatolemon.support.arrays import Array, Shape
from potatolemon.support.shortcuts import positive_part


class _OnlyActivation(Layer):
    """Every layer's activation follows its `forward`, so these have nothing to do there."""

    supports_masking = True

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        return x, lambda dz, gradients: dz

    def ending(self, before: Ending | None) -> Ending | None:
        own = super().ending(before)
        return own and own._replace(before=before and before.activation)


def as_activation(spec: Any) -> Any:
    """`activations.get`, which also takes a layer, such as `LeakyReLU(0.1)` or `PReLU()`."""
    if isinstance(spec, type) and issubclass(spec, Layer):
        spec = spec()
    if isinstance(spec, _OnlyActivation) and registry.is_built_in(spec):
        return spec.activation
    return spec if isinstance(spec, Layer) else activations.get(spec)


class Activation(_OnlyActivation):
    """Applies an activation, given by name, function or instance."""

    def __init__(self, activation: Any, **options: Any) -> None:
        super().__init__(**options)
        self.activation = as_activation(activation)


class ReLU(_OnlyActivation):
    activation = activations.relu


class Softmax(_OnlyActivation):
    activation = activations.softmax

    def __init__(self, axis: int = -1, **options: Any) -> None:
        super().__init__(**options)
        choice("axis", axis, (-1,))


class LeakyReLU(_OnlyActivation):
    """As in Keras, the layer's default slope is 0.3, and that of "leaky_relu" is 0.2."""

    def __init__(self, negative_slope: float = 0.3, **options: Any) -> None:
        super().__init__(**options)
        self.activation = activations.LeakyReLU(negative_slope)


class PReLU(Layer):
    """A leaky ReLU that learns its slopes: one a unit, or one along each of `shared_axes`."""

    supports_masking = True
    alpha: Variable

    def __init__(
        self,
        alpha_initializer: Any = "zeros",
        alpha_regularizer: Any = None,
        *,
        shared_axes: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.alpha_initializer = initializers.get(alpha_initializer)
        self.alpha_regularizer = regularizers.get(alpha_regularizer)
        axes = [shared_axes] if isinstance(shared_axes, int) else shared_axes or []
        self.shared_axes = [whole("Each of shared_axes", axis) for axis in axes]

    def build(self, shape: Shape) -> Shape:
        last_shared = max(self.shared_axes, default=1)
        whole("The number of axes, given shared_axes,", len(shape), last_shared)
        slopes = [1 if axis in self.shared_axes else n for axis, n in enumerate(shape, start=1)]
        self.add_weight("alpha", tuple(slopes), self.alpha_initializer, self.alpha_regularizer)
        return shape

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        def backward(dz: Array, gradients: Gradients) -> Array:
            blame = dz * (x - positive_part(x))
            gradients["alpha"] = blame.sum(axis=(0, *self.shared_axes), keepdims=True)[0]
            return dz * leak_derivative(x, self.alpha.value)

        return leak(x, self.alpha.value), backward
