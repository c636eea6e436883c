"""Indexing by arrays, for stand-ins. Each index becomes a distance in bytes, known at run time."""

from typing import Any

import numpy as np

from potatolemon.jit.recording import Recording, view_at
from potatolemon.jit.standin import StandIn, assign, empty, operand, refuse, write
from potatolemon.support.composites import index_parts, is_basic


def reach(recording: Recording, a: StandIn, index: Any) -> tuple[StandIn, StandIn]:
    """Return a view of where `a[index]` would lie if all index arrays were 0, and the offsets."""
    parts = [one for part in index_parts(index) for one in _spelt(part)]
    is_array = [not is_basic(part) or isinstance(part, int | np.integer) for part in parts]
    view = a[(*(slice(None) if flag else part for part, flag in zip(parts, is_array)),)]
    # Of the view's axes, those that the arrays index.
    skipped = view.ndim - len(parts) + 1
    widths = [skipped if part is ... else 1 for part in parts]
    axes = [sum(widths[:i]) for i, flag in enumerate(is_array) if flag]
    offsets: Any = 0
    for axis, part in zip(axes, (part for part, flag in zip(parts, is_array) if flag)):
        numbers, length = operand(recording, part, np.int64), view.shape[axis]
        if not length:
            refuse("indexing an empty axis")
        # A wrong index is reported after the run. Meanwhile it must not lead outside the array.
        wrong = (numbers < -length) | (numbers >= length)
        recording.faults.append(np.any(wrong))
        numbers = np.where(wrong, 0, np.where(numbers < 0, numbers + length, numbers))  # type: ignore[assignment]
        offsets = offsets + numbers * view.array.strides[axis]
    # As in NumPy, the arrays' axes stand where the arrays did if those are neighbours, else first.
    places = np.flatnonzero(is_array)
    at = axes[0] if places[-1] - places[0] == len(axes) - 1 else 0
    others = [pair for i, pair in enumerate(zip(view.shape, view.array.strides)) if i not in axes]
    pairs = [*others[:at], *((n, 0) for n in offsets.shape), *others[at:]]
    unmoved = view.view_as(view_at(view.array, [n for n, _ in pairs], [s for _, s in pairs]))
    return unmoved, offsets.reshape(offsets.shape + (1,) * len(others[at:]))


def _spelt(part: Any) -> Any:
    """Return the slices, numbers or arrays of numbers that a part of an index stands for."""
    array: Any = part if is_basic(part) or isinstance(part, StandIn) else np.asarray(part)
    if is_basic(array) or array.dtype.kind in "iu":
        return [array]
    if isinstance(array, StandIn) or array.dtype != bool:
        refuse("indexing by an array of booleans, whose result has no fixed size", "Use np.where.")
    return array.nonzero()


def take(recording: Recording, a: StandIn, index: Any) -> StandIn:
    unmoved, offsets = reach(recording, a, index)
    return write("take", empty(recording, unmoved.shape, a.dtype), unmoved, offsets, a)


def add_at(recording: Recording, total: Any, index: Any, values: Any) -> None:
    assign(total, total)  # which refuses an array that is not the step's own
    unmoved, offsets = reach(recording, total, index)
    values = np.broadcast_to(operand(recording, values, total.dtype).copy(), unmoved.shape)
    if values.size:
        write("add_at", total, unmoved, offsets, values)
