"""The settings and weights of a layer of neurons, whether dense or convolutional."""

from typing import Any

from potatolemon import initializers, regularizers
from potatolemon.autodiff.variable import Variable
from potatolemon.layers.activation import as_activation
from potatolemon.layers.base import Layer
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.support.arrays import Array, Shape, as_matrix


class Neurons(Layer):
    unlisted = True
    kernel: Variable
    bias: Any = None  # a variable, if `use_bias`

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

    def add_kernel_and_bias(self, shape: Shape, outputs_axis: int = -1) -> None:
        self.add_weight("kernel", shape, self.kernel_initializer, self.kernel_regularizer)
        if self.use_bias:
            outputs = shape[outputs_axis]
            self.add_weight("bias", (outputs,), self.bias_initializer, self.bias_regularizer)


def row_by_row(forward: Any, layer: Layer, x: Array, context: Context) -> tuple[Array, Backward]:
    """Apply a `forward` for matrices to the last axis of `x`, as one large product."""
    z, backward = forward(layer, as_matrix(x), context)

    def reshaped(dz: Array, gradients: Gradients) -> Array | None:
        dx = backward(as_matrix(dz), gradients)
        return None if dx is None else dx.reshape(x.shape)

    return z.reshape(*x.shape[:-1], z.shape[-1]), reshaped
