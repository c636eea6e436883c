"""The dense layer: many neurons side by side, each of which sees every input."""

from typing import Any

from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.neurons import Neurons, row_by_row
from potatolemon.neuron import input_gradient, weight_gradients, weighted_sum
from potatolemon.support.arguments import whole
from potatolemon.support.arrays import Array, Shape


class Dense(Neurons):
    """a = activation(x·kernel + bias), on the last axis.

    Also takes `kernel_initializer`, `bias_initializer`, `kernel_regularizer`, `bias_regularizer`.
    """

    supports_masking = True

    def __init__(
        self, units: int, activation: Any = None, use_bias: bool = True, **options: Any
    ) -> None:
        super().__init__(activation, use_bias, **options)
        self.units = whole("units", units)

    def build(self, shape: Shape) -> Shape:
        self.add_kernel_and_bias((shape[-1], self.units))
        return (*shape[:-1], self.units)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        if x.ndim > 2:  # each step of a sequence, or pixel of an image, is a row of its own
            return row_by_row(Dense.forward, self, x, context)
        w, b = self.kernel.value, self.bias.value if self.use_bias else None

        def backward(dz: Array, gradients: Gradients) -> Array | None:
            gradients["kernel"], gradients["bias"] = weight_gradients(x, dz)
            return input_gradient(dz, w) if gradients.needs_dx else None

        return weighted_sum(x, w, b), backward
