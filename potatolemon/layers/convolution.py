"""Convolution: one small dense layer, applied to every window of a signal or an image."""

from typing import Any, ClassVar

import numpy as np

from potatolemon.layers.base import Backward, Context, Gradients
from potatolemon.layers.dense import Neurons
from potatolemon.layers.windows import AXES, Windows, per_axis
from potatolemon.neuron import input_gradient, weight_gradients, weighted_sum
from potatolemon.support.arguments import whole
from potatolemon.support.arrays import Array, Shape


class _Convolution(Neurons):
    rank: ClassVar[int]
    compiles = False

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.filters = whole("filters", filters)
        size = per_axis("kernel_size", kernel_size, self.rank)
        self.windows = Windows(size, per_axis("strides", strides, self.rank), padding)

    def build(self, shape: Shape) -> Shape:
        self.require_rank(shape, AXES[self.rank])
        self.add_kernel_and_bias((*self.windows.size, shape[-1], self.filters))
        return (*self.windows.positions(shape[:-1]), self.filters)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        patches = self.windows.patches(x)

        def backward(dz: Array, gradients: Gradients) -> Array | None:
            rows = dz.reshape(len(x), -1, self.filters)
            db = gradients.get("bias")
            for part, dw in zip(patches, _in_parts(gradients["kernel"], patches)):
                weight_gradients(part, rows, dw, db)
                db = None  # the bias was added once
            if not gradients.needs_dx:
                return None
            if self.windows.symmetric:
                # Each input then reaches the same window of outputs, through the mirrored kernel.
                mirrored = np.flip(self.kernel, tuple(range(self.rank))).swapaxes(-1, -2)
                return _convolve(self.windows.patches(dz), mirrored, None).reshape(x.shape)
            d_cells = (input_gradient(rows, self.kernel[at]) for at in self.windows.offsets())
            return self.windows.scatter(d_cells, x)

        z = _convolve(patches, self.kernel, self.bias)
        return z.reshape(len(x), *self.windows.positions(x.shape[1:-1]), -1), backward


def _in_parts(kernel: Array, patches: Array) -> Array:
    return kernel.reshape(len(patches), -1, kernel.shape[-1])


def _convolve(patches: Array, kernel: Array, bias: Array | None) -> Array:
    """The weighted sum of each window, added up over the parts in which the windows come."""
    weights = _in_parts(kernel, patches)
    z = weighted_sum(patches[0], weights[0], bias)
    for part, w in zip(patches[1:], weights[1:]):
        z += weighted_sum(part, w, None)
    return z


class Conv1D(_Convolution):
    """For examples of shape (steps, channels). Also takes `Dense`'s keywords."""

    rank = 1


class Conv2D(_Convolution):
    """For examples of shape (height, width, channels). Takes the same settings as `Conv1D`."""

    rank = 2
