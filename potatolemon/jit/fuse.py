"""Neighbouring elementwise operations of one shape become one loop.

Each element then goes through all of them while it sits in a register, and an array that only
carried values from one operation to the next is never written at all.
"""

import itertools
import operator
from collections import defaultdict

import numpy as np

from potatolemon.jit.recording import REDUCTIONS, Operation, owner, place, view_at
from potatolemon.support.arrays import Array, Shape

_ALONE = "dot", "take", "add_at"  # operations that share no loop
_LOOK_BACK = 12  # how many earlier loops an operation may try to join


class Group:
    """Operations that run as one loop over `shape`, with all their arrays in that shape."""

    def __init__(self, operation: Operation) -> None:
        self.operations, self.lane = [operation], operation.lane
        self.alone = operation.name in _ALONE
        self.shape = operation.out.shape
        self.uses: defaultdict[int, list[tuple[Array, bool]]] = defaultdict(list)
        self.note(operation)

    def note(self, operation: Operation) -> None:
        for array, written in _uses(operation):
            self.uses[owner(array)].append((array, written))

    def hazards(self, new: Operation) -> list[tuple[Array, Array]]:
        """List the pairs of overlapping arrays of which one, the first, is written."""
        return [
            (array, old) if written else (old, array)
            for array, written in _uses(new)
            for old, was_written in self.uses.get(owner(array), ())
            if (written or was_written) and np.may_share_memory(old, array, max_work=500)  # type: ignore[arg-type]
        ]

    def join(self, new: Operation, hazards: list[tuple[Array, Array]]) -> bool:
        """Take an operation into this loop if that is safe, and say if it was.

        In one loop, element i is finished before i + 1 begins. So the operations may meet only at
        the same element: `a[1:]` must not be read while `a[:-1]` is being written, nor a sum while
        it is still growing.
        """
        shape = None if self.alone else _finer(self.shape, new.out.shape)
        if shape is None or any(
            0 in a.strides or place(_split(a, shape)) != place(_split(b, shape)) for a, b in hazards
        ):
            return False
        if shape != self.shape:
            self.shape, self.operations = shape, [_reshaped(one, shape) for one in self.operations]
        self.operations.append(_reshaped(new, shape))
        self.note(new)
        return True


def fuse(operations: list[Operation]) -> list[Group]:
    groups: list[Group] = []
    for operation in operations:
        if operation.name in _ALONE:
            groups.append(Group(operation))
        else:
            _add(groups, stretched(operation))
    return groups


def _add(groups: list[Group], new: Operation) -> None:
    """Look back for a loop to join, as far as the operation may move without changing a result."""
    position = len(groups)
    for group in groups[: -_LOOK_BACK - 1 : -1]:
        if group.lane != new.lane:
            break
        hazards = group.hazards(new)
        # Far from where it is used, a result would have to be stored.
        if (hazards or position == len(groups) or not new.out.shape) and group.join(new, hazards):
            return
        if hazards:
            break
        position -= 1
    # Arithmetic on single numbers goes early, where it won't cut a long loop in two.
    groups.insert(position if new.out.shape == () else len(groups), Group(new))


def _uses(operation: Operation) -> list[tuple[Array, bool]]:
    return [(operation.out, True), *((array, False) for array in operation.inputs)]


def stretched(operation: Operation) -> Operation:
    """Broadcast all arrays to one shape, and drop axes of length 1, which need no loop."""
    shape = (operation.inputs[0] if operation.name in REDUCTIONS else operation.out).shape
    out, *inputs = (stretch(array, shape) for array in (operation.out, *operation.inputs))
    return operation._replace(out=out, inputs=tuple(inputs))


def stretch(array: Array, shape: Shape) -> Array:
    if array.shape != shape:
        strides = [0 if n == 1 else stride for n, stride in zip(array.shape, array.strides)]
        array = view_at(array, shape, [0] * (len(shape) - array.ndim) + strides)
    return array.squeeze() if 1 in shape else array


def _finer(one: Shape, other: Shape) -> Shape | None:
    """Return whichever shape comes from splitting the other's axes, as (2, 3, 4) from (6, 4)."""
    if one == other:
        return one
    coarse, fine = sorted((one, other), key=len)
    coarse_ends, fine_ends = ([1, *itertools.accumulate(s, operator.mul)] for s in (coarse, fine))
    return fine if coarse_ends[-1] == fine_ends[-1] and {*coarse_ends} <= {*fine_ends} else None


def _split(array: Array, shape: Shape) -> Array:
    return array if array.shape == shape else array.reshape(shape)  # which is always a view


def _reshaped(operation: Operation, shape: Shape) -> Operation:
    inputs = tuple([_split(array, shape) for array in operation.inputs])
    return operation._replace(out=_split(operation.out, shape), inputs=inputs)
