"""Running a model forward on any amount of data, in pieces that fit the processor's cache."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from potatolemon.autodiff.thread import this_thread
from potatolemon.layers.calling import as_symbols
from potatolemon.layers.context import Context
from potatolemon.support import nest, parallel

if TYPE_CHECKING:
    from potatolemon.models import Model

R = TypeVar("R")
Work = Callable[["Model", Any], Any]  # from a batch to arrays, in any lists or dicts
_PIECE = 1 << 19  # values that the layers hold, all told, for one piece


def rows_of(data: Any, rows: slice) -> Any:
    return nest.mapped(lambda part: None if part is None else part[rows], data)


def as_batch(data: tuple[Any, ...]) -> Any:
    """Return what Keras hands to a step: a tuple, or `x` alone if there is nothing else."""
    return data if len(data) > 1 else data[0]


def width(model: "Model", x: Any) -> int:
    """Count the values that one row takes up, for inputs like `x`: any with shapes and dtypes."""
    leaves, notes = nest.leaves(x), model.inventory.notes
    key = "width", *(one.shape[1:] for one in leaves)
    if key not in notes:
        zeros = nest.mapped(lambda one: np.broadcast_to(one.dtype.type(0), one.shape), x)
        _, inside = model.survey((as_symbols(zeros),), {})
        notes[key] = inside + sum(math.prod(one.shape[1:]) for one in leaves)
    return int(notes[key])


def piece_rows(model: "Model", x: Any) -> int:
    return max(1, _PIECE // width(model, x))


def in_pieces(
    model: "Model", work: Callable[[slice], R], count: int, rows: int, share: bool = True
) -> list[R]:
    """Return `work` for each slice of so many rows. Layers that it calls are not training."""
    context = Context(False, model.own_rng, model.dtype)

    def piece(start: int) -> R:
        before = this_thread.context, this_thread.tapes  # as `thread_state` does, but sooner
        try:
            this_thread.context, this_thread.tapes, this_thread.added = context, (), ()
            return work(slice(start, start + rows))
        finally:
            this_thread.context, this_thread.tapes = before

    if not share or (count <= rows and not any(one.heavy for one in model.inventory.layers)):
        with np.errstate(all="ignore"):
            return [*map(piece, range(0, count, rows))]
    with parallel.team() as team:
        return team.map(piece, range(0, count, rows))
