"""The notes that recording leaves behind: a list of operations on arrays.

Operands are real NumPy arrays whose values nobody has computed yet. NumPy has already worked out
their views, so an address, a shape and strides are all that the later stages need.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.support.arrays import Array, Shape

CACHE_LINE = 64


class RecordingError(TypeError):
    """The code does something that a fixed list of operations cannot repeat."""


class FaultError(IndexError):
    """A run has met an index that is out of bounds, or another of its recording's `faults`."""


REDUCTIONS: dict[str, Any] = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def identity(name: str, dtype: np.dtype[Any]) -> Any:
    """The value that a reduction starts from."""
    if name in ("sum", "prod") or dtype.kind == "b":
        return name in ("prod", "min")
    if dtype.kind == "f":
        return -np.inf if name == "max" else np.inf
    return np.iinfo(dtype).min if name == "max" else np.iinfo(dtype).max


class Operation(NamedTuple):
    """`out[...] = name(*inputs)`. The name is a ufunc's, "where", or one of these:

    copy      which alone may change the dtype
    sum, ...  a reduction, over the axes on which `out` has length 1
    dot       `a @ b`, and perhaps `+ start`
    take      `a[index]`, from a view of `a`, the bytes to add to each of its addresses, and `a`
    add_at    `out[index] += values`, from such a view of `out`, such bytes, and the values
    """

    name: str
    out: Array
    inputs: tuple[Array, ...]
    lane: tuple[int, ...] = ()  # its call of `Recording.map`, and its piece of that


class Gather(NamedTuple):
    """An input that means `source[numbers].astype(dtype)`, left for the compiled code to fetch."""

    source: Array
    numbers: Array
    dtype: np.dtype[Any]


class Recording:
    """One run of a function that updates the arrays of `state` in place."""

    def __init__(self, state: Sequence[Array]) -> None:
        self.state = state
        self.failed = allocate((), bool)  # set by any step that meets a fault
        self.rewind([])

    def rewind(self, log: list[object]) -> None:
        """Forget the run, so that another can be recorded."""
        self.log = log  # equal for two runs that did the same to the same arrays and numbers
        self.operations: list[Operation] = []
        self.temporaries: dict[int, Array] = {}  # what the run made for itself, by `owner`
        # These hold the place of arrays that are different at each step.
        self.inputs: list[Array] = []
        self.draws: list[Array] = []
        self.outputs: list[Array] = []
        self.faults: list[Any] = []  # conditions that must not hold, such as a wrong index
        self.lane: tuple[int, ...] = ()
        self.sources: set[int] = set()  # by `owner`, the inputs that `Gather` are fetched from

    def note(self, *event: object) -> int:
        """Log an event, and return a number by which later events can refer to it."""
        self.log.append(event)
        return len(self.log)

    def map(self, work: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`list(map(work, *arguments))`, for pieces that are free to run side by side."""
        if self.lane:  # this is one such piece already
            return list(map(work, *arguments))
        fork, results = self.note("fork"), []
        for i, given in enumerate(zip(*arguments)):
            self.lane = fork, i
            results.append(work(*given))
        self.lane = ()
        return results

    def require_pure(self) -> None:
        """Refuse a function that does more than return its results."""
        state = set(map(owner, self.state))
        if self.draws or any(owner(one.out) in state for one in self.operations):
            raise RecordingError("The function draws random numbers, or changes its state.")

    def temporary(self, shape: Shape, dtype: DTypeLike) -> Array:
        array = allocate(shape, dtype)
        self.temporaries[owner(array)] = array
        return array


def allocate(shape: Shape, dtype: DTypeLike) -> Array:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    dtype = np.dtype(dtype)
    if not dtype.isnative or (dtype.kind not in "biu" and dtype.char not in "fd"):
        raise RecordingError(f"{dtype} can't be recorded; use float32, float64, integers or bool.")
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -address(memory) % CACHE_LINE if size > 256 else 0)


def view_at(array: Array, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Array:
    """View an array's memory with other steps between the elements, which may then overlap."""
    memory: Any = array if array.base is None else array.base
    return np.ndarray(
        shape, array.dtype, memory, address(array) - address(memory) + offset, strides
    )


def address(array: Array) -> int:
    """`array.ctypes.data`, five times sooner: it is the first field of NumPy's C structure."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


def owner(array: Array) -> int:
    """A number shared by all views of one allocation."""
    return id(array if array.base is None else array.base)


def place(array: Array) -> tuple[object, ...]:
    """Equal for two arrays that hold the same elements in the same order."""
    return address(array), array.shape, array.strides, array.dtype
