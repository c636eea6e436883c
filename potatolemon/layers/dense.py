"""The dense layer: many neurons side by side, each of which sees every input."""

from typing import Any

from potatolemon import initializers, regularizers
from potatolemon.layers.activation import as_activation
from potatolemon.layers.base import Backward, Context, Gradients, Layer
from potatolemon.neuron import input_gradient, weight_gradients, weighted_sum
from potatolemon.support.arguments import whole
from potatolemon.support.arrays import Array, Shape


class Neurons(Layer):
    """The settings and weights of a layer of neurons, whether dense or convolutional."""

    kernel: Array
    bias: Array | None = None

    def __init__(
        self,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.activation, self.use_bias = as_activation(activation), use_bias
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.bias_initializer = initializers.get(bias_initializer)
        self.kernel_regularizer = regularizers.get(kernel_regularizer)
        self.bias_regularizer = regularizers.get(bias_regularizer)

    def add_kernel_and_bias(self, shape: Shape) -> None:
        self.add_weight("kernel", shape, self.kernel_initializer, self.kernel_regularizer)
        if self.use_bias:
            self.add_weight("bias", shape[-1:], self.bias_initializer, self.bias_regularizer)


class Dense(Neurons):
    """a = activation(x·kernel + bias), on the last axis.

    Also takes `kernel_initializer`, `bias_initializer`, `kernel_regularizer`, `bias_regularizer`.
    """

    def __init__(
        self, units: int, activation: Any = None, use_bias: bool = True, **options: Any
    ) -> None:
        super().__init__(activation, use_bias, **options)
        self.units = whole("units", units)

    def build(self, shape: Shape) -> Shape:
        self.add_kernel_and_bias((shape[-1], self.units))
        return (*shape[:-1], self.units)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        def backward(dz: Array, gradients: Gradients) -> Array | None:
            weight_gradients(x, dz, gradients["kernel"], gradients.get("bias"))
            return input_gradient(dz, self.kernel) if gradients.needs_dx else None

        return weighted_sum(x, self.kernel, self.bias), backward
