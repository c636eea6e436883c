"""Convolution: one small dense layer, applied to every window of a signal or an image."""

from typing import Any, ClassVar

import numpy as np

from potatolemon.layers.calling import with_mask
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.neurons import Neurons
from potatolemon.layers.windows import AXES, Windows, per_axis
from potatolemon.neuron import weighted_sum
from potatolemon.support.arguments import whole
from potatolemon.support.arrays import Array, Shape, as_matrix, spread
from potatolemon.support.shortcuts import column_sums


class _Convolution(Neurons):
    rank: ClassVar[int]
    heavy = True

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        *,
        dilation_rate: Any = 1,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.filters = whole("filters", filters)
        size = per_axis("kernel_size", kernel_size, self.rank)
        dilation = per_axis("dilation_rate", dilation_rate, self.rank)
        self.windows = Windows(size, per_axis("strides", strides, self.rank), padding, dilation)

    def call_on_padded(self, x: Any) -> Any:
        """With zeros for the padding, the real steps see what they would at a sequence's end."""
        if not (
            self.windows.same and set(self.windows.strides) == {1} and x.mask.ndim == x.ndim - 1
        ):
            self.refuse_mask()
        return with_mask(self.call(np.where(x.mask[..., None], with_mask(x, None), 0)), x.mask)

    def build(self, shape: Shape) -> Shape:
        self.require_rank(shape, AXES[self.rank])
        self.add_kernel_and_bias((*self.windows.size, shape[-1], self.filters))
        return (*self.windows.positions(shape[:-1]), self.filters)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        patches, kernel = self.windows.patches(x), self.kernel.value

        def backward(dz: Array, gradients: Gradients) -> Array | None:
            rows = dz.reshape(len(x), -1, self.filters)
            gradients["kernel"] = np.stack([_blame(part, rows) for part in patches]).reshape(
                kernel.shape
            )
            gradients["bias"] = column_sums(rows)
            if not gradients.needs_dx:
                return None
            if self.windows.symmetric:
                # Each input then reaches the same window of outputs, through the mirrored kernel.
                mirrored = np.flip(kernel, tuple(range(self.rank))).swapaxes(-1, -2)
                return _convolve(self.windows.patches(dz), mirrored).reshape(x.shape)
            d_cells = (_product(rows, kernel[at].T) for at in self.windows.offsets())
            return self.windows.scatter(d_cells, x)

        z = _convolve(patches, kernel)
        if self.use_bias:
            z += spread(self.bias.value, z)
        return z.reshape(len(x), *self.windows.positions(x.shape[1:-1]), -1), backward


def _product(x: Array, w: Array) -> Array:
    """`x @ w`. BLAS is quickest on small matrices, so large images go one at a time."""
    if type(x) is np.ndarray and x.shape[1] >= w.shape[1]:
        return weighted_sum(x, np.ascontiguousarray(w), None)  # type: ignore[no-any-return]
    return weighted_sum(as_matrix(x), w, None).reshape(*x.shape[:-1], -1)  # type: ignore[no-any-return]


def _blame(x: Array, dz: Array) -> Any:
    """xᵀ·dz, over all the windows of all the examples."""
    if type(x) is np.ndarray and x.shape[1] >= dz.shape[-1]:
        return column_sums((x.mT @ dz).reshape(len(x), -1))
    return (as_matrix(x).T @ as_matrix(dz)).ravel()


def _convolve(patches: Array, kernel: Array) -> Array:
    """The weighted sum of each window, added up over the parts in which the windows come."""
    weights = kernel.reshape(len(patches), -1, kernel.shape[-1])
    z = _product(patches[0], weights[0])
    for part, w in zip(patches[1:], weights[1:]):
        z += _product(part, w)
    return z


class Conv1D(_Convolution):
    """For examples of shape (steps, channels). Also takes `Dense`'s keywords.

    With `padding="causal"`, no step sees a later one. `dilation_rate` spreads a window's cells out.
    """

    rank = 1


class Conv2D(_Convolution):
    """For examples of shape (height, width, channels). Takes the same settings as `Conv1D`."""

    rank = 2
