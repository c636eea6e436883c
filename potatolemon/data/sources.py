"""Sources of batches: what counts as one, and what each batch must be."""

import reprlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np
from numpy.random import Generator

from potatolemon.data.containers import Frame
from potatolemon.data.ports import is_several


class PyDataset(ABC):
    """Subclass this to make batches on demand. `fit` asks for them in a new order each epoch."""

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of batches."""

    @abstractmethod
    def __getitem__(self, index: int) -> Any:
        """Return a batch: `(x, y)` or `(x, y, sample_weight)`."""

    def on_epoch_begin(self) -> None:  # noqa: B027
        """Called before each pass over the batches."""

    def on_epoch_end(self) -> None:  # noqa: B027
        """Called after each pass. This is the place to deal the rows into new batches."""


def is_source(x: Any) -> bool:
    """Tell a source from an array, a frame, a list or a dict."""
    if isinstance(x, np.ndarray | tuple | list | deque | range | str | Set | Mapping | Frame):
        return False
    if hasattr(x, "shape") or hasattr(type(x), "__array__") or hasattr(type(x), "columns"):
        return False
    return isinstance(x, Iterable) or hasattr(x, "__getitem__")


def is_list_of_batches(data: Any) -> bool:
    """Tell `[(x, y), (x, y)]` from `([x1, x2], [y1, y2])`, one batch with several inputs."""
    if not (isinstance(data, tuple | list) and all(map(_is_batch, data))):
        return False
    return isinstance(data, list) or not all(isinstance(item, list) for item in data)


def _is_batch(item: Any) -> bool:
    if not (isinstance(item, tuple | list) and len(item) in (2, 3)):
        return False
    x = item[0]
    raw = isinstance(x, list) and bool(x) and isinstance(x[0], str | dict)
    return bool(getattr(x, "shape", ())) or isinstance(x, Mapping) or is_several(x) or raw


def require_source(x: Any) -> None:
    if isinstance(x, Iterator):
        raise TypeError(
            "A generator or iterator would be used up after one pass. Pass a list of batches, "
            "or an object whose __iter__ method yields them."
        )
    if not (is_source(x) or isinstance(x, tuple | list)):
        raise TypeError("y is missing. Pass x and y, or one source of (x, y) batches.")


def peek(source: Any, rng: Generator | None = None) -> Iterator[Any]:
    """Go through the batches without telling the source that an epoch is under way."""
    if isinstance(source, Iterable) or not hasattr(source, "__len__"):
        batches: Iterator[Any] = iter(source)
        return batches
    # Its `__getitem__` need not raise IndexError at the end, so we count.
    order = list(range(len(source)))
    if rng is not None and isinstance(source, PyDataset):
        rng.shuffle(order)
    return (source[i] for i in order)


def one_pass(source: Any, rng: Generator | None = None) -> Iterator[Any]:
    """Go through the batches once, between the source's own calls for an epoch."""
    if hasattr(source, "on_epoch_begin"):
        source.on_epoch_begin()
    yield from peek(source, rng)
    if hasattr(source, "on_epoch_end"):
        source.on_epoch_end()


def unpack(batch: Any, needs_y: bool = True) -> tuple[Any, Any, Any]:
    if not (needs_y or (isinstance(batch, tuple) and len(batch) > 1)):
        return batch[0] if isinstance(batch, tuple) else batch, None, None
    if not isinstance(batch, tuple | list) or len(batch) not in (2, 3) or np.isscalar(batch[0]):
        shape = getattr(batch, "shape", None)
        found = f"one array of shape {shape}" if shape else reprlib.repr(batch)
        raise ValueError(f"Expected (x, y) or (x, y, sample_weight), not {found}. Is y missing?")
    return batch[0], batch[1], batch[2] if len(batch) == 3 else None
