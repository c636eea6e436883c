"""Sliding windows, in any number of dimensions: the geometry of convolution and of pooling.

Arrays are laid out as (examples, *positions, channels).
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from potatolemon.support.arguments import choice, whole
from potatolemon.support.arrays import Array, Shape

AXES = {1: "steps, channels", 2: "height, width, channels"}


def per_axis(name: str, value: Any, rank: int, least: int = 1) -> Shape:
    values = value if isinstance(value, tuple | list) else (value,) * rank
    if len(values) != rank:
        raise ValueError(f"{name} must be one number, or {rank} of them; received {value!r}.")
    return tuple(whole(name, v, least) for v in values)


class Windows:
    def __init__(self, size: Shape, strides: Shape, padding: str, dilation: Shape = ()) -> None:
        self.size, self.strides, self.dilation = size, strides, dilation or (1,) * len(size)
        self.span = tuple((n - 1) * gap + 1 for n, gap in zip(size, self.dilation))
        paddings = ("valid", "same", "causal")[: 3 if len(dilation) == 1 else 2]
        padding = choice("padding", str(padding).lower(), paddings)
        self.same, self.causal = padding != "valid", padding == "causal"
        # Whether there is one window centred on each cell.
        self.symmetric = padding == "same" and set(strides) == {1} and all(n % 2 for n in size)

    def positions(self, sizes: Shape) -> Shape:
        """Count the windows along each axis."""
        counts = []
        for n, size, stride in zip(sizes, self.span, self.strides):
            if n is not None and n < size and not self.same:
                raise ValueError(
                    f"A window of {self.span} does not fit in an input of {sizes}. Use "
                    "padding='same', or fewer layers that shrink the input."
                )
            counts.append(n and (n - (1 if self.same else size)) // stride + 1)
        return tuple(counts)

    def reach(self, positions: Shape) -> Shape:
        """The reverse of `positions`: the cells that so many windows cover, padding included."""
        axes = zip(positions, self.span, self.strides)
        return tuple((count - 1) * stride + size for count, size, stride in axes)

    def margins(self, sizes: Shape) -> list[tuple[int, int]]:
        """Return the padding before and after each axis. An odd cell goes after, as in Keras."""
        if self.causal:  # each window ends on its own step
            return [(self.span[0] - 1, 0)]
        totals = [max(0, far - n) for n, far in zip(sizes, self.reach(self.positions(sizes)))]
        return [(total // 2, total - total // 2) for total in totals]

    def offsets(self) -> Iterator[Shape]:
        """Go through the cells of one window."""
        return itertools.product(*map(range, self.size))

    def _canvas(self, like: Array, fill: float | None) -> tuple[Array, Array]:
        """Make a padded array, and return it with the view of its unpadded part."""
        sizes, margins = like.shape[1:-1], self.margins(like.shape[1:-1])
        padded = [n + before + after for n, (before, after) in zip(sizes, margins)]
        canvas = np.empty_like(like, order="C", shape=(len(like), *padded, like.shape[-1]))
        if fill is not None:
            canvas.fill(fill)
        return canvas, canvas[:, *(slice(m, m + n) for n, (m, _) in zip(sizes, margins))]

    def _padded(self, x: Array, fill: float = 0.0) -> Array:
        if not self.same:
            return np.ascontiguousarray(x) if type(x) is np.ndarray else x
        padded, inside = self._canvas(x, fill)
        inside[...] = x
        return padded

    def _view(self, padded: Array, like: Array) -> Array:
        example, *spatial, channel = padded.strides
        hops = [step * stride for step, stride in zip(spatial, self.strides)]
        shape = (*self.size, len(like), *self.positions(like.shape[1:-1]), like.shape[-1])
        gaps = [step * gap for step, gap in zip(spatial, self.dilation)]
        return _restride(padded, shape, (*gaps, example, *hops, channel))

    def cells(self, x: Array, fill: float = 0.0) -> Array:
        """View `x` as (*offset, examples, *positions, channels): that cell of every window."""
        return self._view(self._padded(x, fill), x)

    def stack(self, x: Array, fill: float) -> Sequence[Array]:
        """List `cells` by offset. For NumPy they are copied out, so that it runs in long lines."""
        cells = self.cells(x, fill)
        if type(x) is np.ndarray:
            cells = _whole_cells(cells).copy().view(x.dtype)
        return [cells[offset] for offset in self.offsets()]

    def scatter(self, d_cells: Iterable[Array], like: Array) -> Array:
        """The reverse of `cells`: send each offset's gradient back to where it was read from."""
        apart = all(size <= stride for size, stride in zip(self.span, self.strides))
        sizes = like.shape[1:-1]
        covered = self.size == self.strides and self.reach(self.positions(sizes)) == sizes
        padded, inside = self._canvas(like, None if apart and covered else 0)
        cells = self._view(padded, like)
        for offset, gradient in zip(self.offsets(), d_cells):
            place, values = cells[offset], gradient.reshape(cells.shape[len(offset) :])
            if apart:
                _whole_cells(place)[...] = _whole_cells(values)
            else:
                place += values
        return inside

    def patches(self, x: Array) -> Array:
        """Lay each window out as a row, as (parts, examples, windows, values in a part).

        The parts of a window, end to end, are its cells in the kernel's order. There is one part,
        unless the rows of an image's windows can be shared, which saves copying them many times.
        """
        rank, channels = len(self.size), x.shape[-1]
        window, where = list(range(rank)), list(range(rank, 2 * rank + 1))
        positions = self.positions(x.shape[1:-1])
        shape = (1, len(x), math.prod(positions), math.prod(self.size) * channels)
        if type(x) is not np.ndarray:  # compiled products read the windows where they lie
            return self.cells(x).transpose(*where, *window, -1).reshape(shape)
        if self.size[-1] * channels < positions[-1]:
            # With few channels, the longer and so quicker runs to copy are along the image.
            runs = self.cells(x).transpose(rank, *window, -1, *where[1:])
            return runs.reshape(1, len(x), shape[3], shape[2]).swapaxes(2, 3)
        if rank == 1 or self.strides[0] > 1 or self.span != self.size:
            return np.ascontiguousarray(self.cells(x).transpose(*where, *window, -1)).reshape(shape)
        # The second row of one window is the first row of the window below it.
        one_row = Windows((1, self.size[1]), self.strides, "valid")
        rows = one_row.cells(self._padded(x))[0].transpose(1, 2, 3, 0, 4).copy()
        example, down, across, _, value = rows.strides
        shared = (self.size[0], *shape[1:3], self.size[1] * channels)
        return _restride(rows, shared, (down, example, across, value))


def _whole_cells(array: Array) -> Array:
    """View the channels of each cell as one lump, which NumPy copies faster than a short row."""
    if type(array) is not np.ndarray:
        return array
    array = array if array.strides[-1] == array.itemsize else np.ascontiguousarray(array)
    return array.view(f"V{array.shape[-1] * array.itemsize}")


def _restride(array: Array, shape: Shape, strides: Shape) -> Array:
    """View the same memory with other steps between its elements, which may then overlap."""
    if type(array) is not np.ndarray:
        return array.restride(shape, strides)  # type: ignore[attr-defined, no-any-return]
    return np.ndarray(shape, array.dtype, array.data, 0, strides)
