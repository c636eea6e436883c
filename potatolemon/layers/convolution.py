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


class Convolution(Neurons):
    rank: ClassVar[int]
    heavy = unlisted = True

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
            gradients["kernel"] = kernel_gradient(patches, dz).reshape(kernel.shape)
            gradients["bias"] = column_sums(dz)
            return input_gradient(self.windows, dz, kernel, x) if gradients.needs_dx else None

        z = convolve(patches, kernel)
        if self.use_bias:
            z += spread(self.bias.value, z)
        return z.reshape(len(x), *self.windows.positions(x.shape[1:-1]), -1), backward


def convolve(patches: Array, kernel: Array) -> Array:
    """The weighted sum of each window, added up over the parts in which the windows come."""
    weights = kernel.reshape(len(patches), -1, kernel.shape[-1])
    z = _product(patches[0], weights[0])
    for part, w in zip(patches[1:], weights[1:]):
        z += _product(part, w)
    return z


def kernel_gradient(patches: Array, dz: Array) -> Array:
    """As in a dense layer, for which each window is an example."""
    rows = dz.reshape(len(dz), -1, dz.shape[-1])
    return np.stack([_blame(part, rows) for part in patches])


def input_gradient(windows: Windows, dz: Array, kernel: Array, like: Array) -> Array:
    """Pass each output's blame back to the cells of its window, in an array shaped `like` x."""
    channels, filters = kernel.shape[-2:]
    if channels <= 4 and 2 * channels < filters:
        # Few channels make narrow products and short runs. As images of their own, they do not.
        planes = np.empty_like(like, shape=(channels * len(like), *like.shape[1:-1], 1))
        d_cells = (as_matrix(kernel) @ as_matrix(dz).T).reshape(-1, channels * dz.size // filters)
        dx = windows.scatter(d_cells, planes).reshape(channels, *like.shape[:-1])
        return np.moveaxis(dx, 0, -1).copy()
    if windows.symmetric:
        # Each input then reaches the same window of outputs, through the mirrored kernel.
        mirrored = np.flip(kernel, tuple(range(kernel.ndim - 2))).swapaxes(-1, -2)
        return convolve(windows.patches(dz), mirrored).reshape(like.shape)
    rows = dz.reshape(len(dz), -1, filters)
    return windows.scatter((_product(rows, kernel[at].T) for at in windows.offsets()), like)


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


class Conv1D(Convolution):
    """For examples of shape (steps, channels). Also takes `Dense`'s keywords.

    With `padding="causal"`, no step sees a later one. `dilation_rate` spreads a window's cells out.
    """

    rank = 1


class Conv2D(Convolution):
    """For examples of shape (height, width, channels). Takes the same settings as `Conv1D`."""

    rank = 2
