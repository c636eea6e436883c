"""Transposed convolution: each input paints a whole window, so that strides enlarge the image.

That is what a convolution does with its gradient, so its way forward and its way back swap places.
"""

from typing import Any

import numpy as np

from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.convolution import Convolution, convolve, input_gradient, kernel_gradient
from potatolemon.layers.windows import AXES, per_axis
from potatolemon.support.arguments import choice
from potatolemon.support.arrays import Array, Shape, spread
from potatolemon.support.shortcuts import column_sums


class Transposed(Convolution):
    unlisted = True

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        output_padding: Any = None,
        **options: Any,
    ) -> None:
        padding = choice("padding", str(padding).lower(), ("valid", "same"))
        super().__init__(filters, kernel_size, strides, padding, **options)
        spans, strides, same = self.windows.span, self.windows.strides, self.windows.same
        # The output's sizes for an input of one cell. Each further cell adds a stride.
        self.smallest = strides if same else tuple(map(max, spans, strides))
        if output_padding is not None:
            extras = per_axis("output_padding", output_padding, self.rank, least=0)
            self.smallest = tuple((n % 2 if same else n) + more for n, more in zip(spans, extras))
            if 0 in self.smallest or any(more >= n for more, n in zip(extras, strides)):
                raise ValueError(
                    f"output_padding must be less than the strides {strides}, and above 0 for an "
                    f"even window with padding='same'; received {output_padding!r}."
                )

    def enlarged(self, sizes: Shape) -> Shape:
        axes = zip(sizes, self.windows.strides, self.smallest)
        return tuple(n and (n - 1) * stride + smallest for n, stride, smallest in axes)

    def build(self, shape: Shape) -> Shape:
        self.require_rank(shape, AXES[self.rank])
        self.add_kernel_and_bias((*self.windows.size, self.filters, shape[-1]), outputs_axis=-2)
        return (*self.enlarged(shape[:-1]), self.filters)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        kernel = self.kernel.value

        def backward(dz: Array, gradients: Gradients) -> Array | None:
            patches = self.windows.patches(dz)
            gradients["kernel"] = kernel_gradient(patches, x).reshape(kernel.shape)
            gradients["bias"] = column_sums(dz)
            return convolve(patches, kernel).reshape(x.shape) if gradients.needs_dx else None

        like = np.empty_like(x, shape=(len(x), *self.enlarged(x.shape[1:-1]), self.filters))
        z = input_gradient(self.windows, x, kernel, like)
        return z + spread(self.bias.value, z) if self.use_bias else z, backward


class Conv1DTranspose(Transposed):
    """For examples of shape (steps, channels). Also takes `dilation_rate` and `Dense`'s keywords.

    With `padding="same"`, the output is `strides` times as long. A convolution with strides maps
    several lengths to one, and `output_padding` chooses which of them to return to.
    """

    rank = 1


class Conv2DTranspose(Transposed):
    """For examples of shape (height, width, channels), with the settings of `Conv1DTranspose`."""

    rank = 2
