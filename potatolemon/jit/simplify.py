"""Rewriting a recording so that it moves less data. Each pass may be left out."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np

from potatolemon.jit.recording import Operation, Recording, address, owner, place, view_at
from potatolemon.support.arrays import Array

SHARED_FROM = 14_000  # elements of an array. With fewer, a second core costs more than it saves
_TWO_CACHES = 400_000  # elements that the caches of two cores can hold


def simplified(recording: Recording) -> list[Operation]:
    operations = recording.operations
    for rewrite in (
        read_through_copies,
        without_unused,
        turn_narrow_products,
        add_in_products,
        halve_long_products,
        compute_in_place,
    ):
        operations = rewrite(operations, recording)
    return operations


def fills(array: Array, recording: Recording) -> bool:
    """Say if an array is the whole of a temporary, in its own order."""
    whole = recording.temporaries.get(owner(array))
    return whole is not None and array.size == whole.size and array.flags.c_contiguous


def read_through_copies(operations: list[Operation], recording: Recording) -> list[Operation]:
    """A product can read its left side wherever it lies, so a copy into a matrix is wasted."""
    last_write = {owner(one.out): i for i, one in enumerate(operations)}
    originals: dict[int, Array] = {}
    rewritten = []
    for i, operation in enumerate(operations):
        name, out, (first, *others), _ = operation
        if name == "copy" and fills(out, recording) and last_write[owner(out)] == i:
            alike = (first.shape, first.dtype) == (out.shape, out.dtype)
            if alike and last_write.get(owner(first), -1) < i:  # so both stay as they are
                originals[owner(out)] = first
        elif name == "dot" and first.ndim == 2 and owner(first) in originals:
            first = _as_rows_then_columns(originals[owner(first)], first, recording)
        rewritten.append(operation._replace(inputs=(first, *others)))
    return rewritten


def _as_rows_then_columns(original: Array, matrix: Array, recording: Recording) -> Array:
    """View `original` with the axes of its copy `matrix`'s rows first, or else return the copy."""
    sizes = [math.prod(original.shape[:axes]) for axes in range(original.ndim + 1)]
    if fills(matrix, recording) and len(matrix) in sizes:
        view = original
    elif fills(matrix.T, recording) and len(matrix.T) in sizes:
        view = original.transpose(np.roll(range(original.ndim), -sizes.index(len(matrix.T))))
    else:
        return matrix
    return view if view.ndim > 2 else view.reshape(matrix.shape)  # which only moves axes of 1


class Readers:
    """The arrays that are read later on, for a pass that goes backwards."""

    def __init__(self, recording: Recording) -> None:
        self.temporaries = recording.temporaries
        self.arrays: defaultdict[int, list[Array]] = defaultdict(list)

    def add(self, operation: Operation) -> None:
        for array in operation.inputs:
            self.arrays[owner(array)].append(array)

    def need(self, array: Array) -> bool:
        later = reversed(self.arrays[owner(array)])
        return owner(array) not in self.temporaries or any(
            np.may_share_memory(array, one) for one in later
        )


def without_unused(operations: list[Operation], recording: Recording) -> list[Operation]:
    readers, kept = Readers(recording), []
    for operation in reversed(operations):
        if operation.out.size and readers.need(operation.out):
            readers.add(operation)
            kept.append(operation)
    return kept[::-1]


def turn_narrow_products(operations: list[Operation], recording: Recording) -> list[Operation]:
    """A result of two or three columns leaves most of each vector empty, unlike its transpose."""
    rewritten = []
    for operation in operations:
        name, out, inputs, lane = operation
        if name == "dot" and out.shape[-1] <= 3 and inputs[0].ndim == 2:
            turned = recording.temporary(out.shape[::-1], out.dtype)
            rewritten.append(Operation(name, turned, (inputs[1].T, inputs[0].T), lane))
            operation = Operation("copy", out, (turned.T,), lane)
        rewritten.append(operation)
    return rewritten


def halve_long_products(operations: list[Operation], recording: Recording) -> list[Operation]:
    """With few rows in `a`, the time goes to fetching `b`. Other work on `b` is cut between its
    rows, so this is too: each half then stays in one core's cache, from step to step.
    """
    rewritten = []
    for operation in operations:
        name, out, (a, *others), lane = operation
        if name != "dot" or lane or out.ndim != 2 or not _is_long(a, others[0]):
            rewritten.append(operation)
            continue
        b = others[0]
        half, fork = len(b) // 2, -len(rewritten) - 1  # the recording's own forks are positive
        first, second = (recording.temporary(out.shape, out.dtype) for _ in range(2))
        rewritten += [
            Operation(name, first, (a[:, :half], b[:half], *others[1:]), (fork, 0)),
            Operation(name, second, (a[:, half:], b[half:]), (fork, 1)),
            Operation("add", out, (first, second)),
        ]
    return rewritten


def _is_long(a: Array, b: Array) -> bool:
    few_rows = a.ndim == 2 and 2 < len(a) <= 64 and len(b) > b.shape[1]
    return few_rows and b.flags.c_contiguous and SHARED_FROM <= b.size < _TWO_CACHES


def add_in_products(operations: list[Operation], recording: Recording) -> list[Operation]:
    """For `a @ b + c`, the product's sums may as well start from c as from 0."""
    reads = Counter(owner(array) for one in operations for array in one.inputs)
    rewritten = operations[:1]
    for product, operation in itertools.pairwise(operations):
        rewritten.append(operation)
        names = product.name, operation.name
        if names != ("dot", "add") or product.lane != operation.lane:
            continue
        (a, b), out = product.inputs, operation.out
        result, start = sorted(operation.inputs, key=lambda x: owner(x) != owner(product.out))
        if owner(result) != owner(product.out) or not (fills(result, recording) and out.ndim):
            continue
        start = np.broadcast_to(start, out.shape)
        same_rows = (out.shape[: b.ndim - 2], out.shape[-1]) == (b.shape[:-2], b.shape[-1])
        in_rows = out.strides[-1] == start.strides[-1] == out.itemsize
        only_use = reads[owner(result)] == 1 or place(out) == place(result)
        apart = owner(out) not in (owner(a), owner(b)) and owner(start) != owner(result)
        if same_rows and in_rows and only_use and apart and result.shape == out.shape:
            rewritten[-2:] = [product._replace(out=out, inputs=(a, b, start))]
    return rewritten


def compute_in_place(operations: list[Operation], recording: Recording) -> list[Operation]:
    """A temporary that ends by being copied to fresh memory can live there from the start."""
    last_use = {owner(a): i for i, one in enumerate(operations) for a in (one.out, *one.inputs)}
    ours = {*recording.temporaries, *map(owner, recording.outputs)}
    touched: defaultdict[int, list[Array]] = defaultdict(list)
    homes: dict[int, Array] = {}
    kept = []
    for i, operation in enumerate(operations):
        name, out, (source, *_), _ = operation
        alike = name == "copy" and (out.size, out.dtype) == (source.size, source.dtype)
        moves = alike and fills(source, recording) and last_use[owner(source)] == i
        moves = moves and out.flags.c_contiguous and owner(out) in ours
        if moves and not any(np.may_share_memory(out, one) for one in touched[owner(out)]):
            homes[owner(source)] = out
        else:
            kept.append(operation)
        for array in out, *operation.inputs:
            touched[owner(array)].append(array)

    def moved(array: Array) -> Array:
        while (key := owner(array)) in homes:
            offset = address(array) - address(recording.temporaries[key])
            array = view_at(homes[key], array.shape, array.strides, offset)
        return array

    return [one._replace(out=moved(one.out), inputs=(*map(moved, one.inputs),)) for one in kept]
