"""A group of operations becomes a `Loop`, and the calls that run it.

A loop knows its operations and how each array is walked. Constants, lengths and strides are
arguments, so a new setting, another batch size or a second layer finds its loop already compiled.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from potatolemon.jit.code import Call, walking
from potatolemon.jit.emit import Line, Loop, Walk
from potatolemon.jit.fuse import stretch, stretched
from potatolemon.jit.machine import VECTOR_BYTES
from potatolemon.jit.recording import REDUCTIONS, Operation, identity, place
from potatolemon.jit.transpose import transposing
from potatolemon.support.arrays import Array
from potatolemon.support.parallel import cut

Needed = Callable[[Array], bool]


def fused(operations: list[Operation], is_needed: Needed, pieces: int) -> list[list[Call]]:
    """Return a list of calls for each piece. A result is stored only if it `is_needed` later."""
    arrays: list[Array] = []
    lines: list[Line] = []
    values: dict[object, int] = {}  # the line that holds each array's current element
    positions: dict[object, int] = {}

    def position(array: Array, key: object) -> int:
        if key not in positions:
            positions[key] = len(arrays)
            arrays.append(array)
        return positions[key]

    def value(array: Array) -> int:
        if (key := place(array)) not in values:
            values[key] = len(lines)
            lines.append(Line("load", array.dtype, (), position(array, key)))
        return values[key]

    results, totals = {}, []
    for name, out, inputs, _ in operations:
        given, key = tuple(map(value, inputs)), place(out)
        if name in REDUCTIONS:
            lines.append(Line(name, out.dtype, given, position(out, key)))
            totals.append((name, out))
            continue
        if name != "copy" or out.dtype != inputs[0].dtype:
            lines.append(Line(name, out.dtype, given))
            given = (len(lines) - 1,)
        values[key], results[key] = given[0], out
    written = [out for _, out in totals]
    for key, out in results.items():
        if is_needed(out):
            lines.append(Line("store", out.dtype, (values[key],), position(out, key)))
            written.append(out)
    if not written:
        return [[]]
    only_copies = len(lines) == len(arrays) == 2 and lines[1].name == "store"
    if only_copies and (call := transposing(arrays[1], arrays[0])):
        return [[call]]

    def calls(part: Any) -> list[Call]:
        own = [array[part] for array in arrays]
        return [*(_start(name, out[part]) for name, out in totals), _call(lines, own)]

    # Pieces share no element that is written, so that the number of pieces changes no bit.
    shape = written[0].shape
    if pieces == 1 or not all(out.strides[0] for out in written):
        return [calls(...)]
    return [calls(rows) for rows in cut(shape[0], pieces, unit=1 if shape[1:] else 64)]


def copying(out: Array, source: Array) -> list[Call]:
    return fused([stretched(Operation("copy", out, (source,)))], lambda _: True, 1)[0]


def _start(name: str, total: Array) -> Call:
    """Return the call that sets a reduction's result to its starting value."""
    once = total[(*(slice(None) if stride else 0 for stride in total.strides), ...)]
    return copying(once, np.array(identity(name, total.dtype), total.dtype))[0]


def indexed(operation: Operation, pieces: int) -> list[list[Call]]:
    """Return the calls for a "take" or an "add_at", which reach as far as their offsets say."""
    name, out, (view, offsets, *_), _ = operation
    in_order = out if name == "take" else operation.inputs[2]  # the side that needs no offsets
    arrays = [stretch(array, in_order.shape) for array in (offsets, view, in_order)]
    lines = [Line("load", offsets.dtype, (), 0)]
    if name == "add_at":
        lines += [Line("load", out.dtype, (), 2), Line(name, out.dtype, (0, 1), 1)]
        return [[_call(lines, arrays)]]
    lines += [Line(name, view.dtype, (0,), 1), Line("copy", out.dtype, (1,))]
    lines.append(Line("store", out.dtype, (2,), 2))
    parts: Sequence[Any] = cut(len(arrays[0]), pieces) if pieces > 1 else [...]
    return [[_call(lines, [array[part] for array in arrays])] for part in parts]


def _call(lines: list[Line], arrays: list[Array]) -> Call:
    (*outer, length), strides = _merged(arrays)
    walks = tuple(map(_walk, arrays, strides))
    widest = max([4, *(line.dtype.itemsize for line in lines if line.dtype.kind == "f")])
    lanes = VECTOR_BYTES // widest
    if lines[-1].name in ("store", "add_at") and any(x.name in ("take", "add_at") for x in lines):
        lanes = lanes if walks[0] in (Walk.FIXED, Walk.BY_ROW) else 1  # one offset for a vector
    whole, rest = divmod(length, lanes)
    loop = Loop(tuple(lines), walks, len(outer), lanes, whole > 0, rest)
    gaps = [own[-1] for own, walk in zip(strides, walks) if walk is Walk.SPREAD]
    moving = [own for own, walk in zip(strides, walks) if walk is not Walk.FIXED]
    return Call(loop, arrays, [whole * lanes, *gaps, *walking(outer, moving)])


def _walk(array: Array, strides: list[int]) -> Walk:
    if strides[-1]:
        return Walk.ADJACENT if strides[-1] == array.itemsize else Walk.SPREAD
    return Walk.BY_ROW if any(strides) else Walk.FIXED


def _merged(arrays: list[Array]) -> tuple[list[int], list[list[int]]]:
    """Join neighbouring axes that every array walks evenly: one long loop beats many short ones."""
    if not arrays[0].ndim:
        return [1], [[array.itemsize] for array in arrays]
    shape, strides = list(arrays[0].shape), [list(array.strides) for array in arrays]
    for axis in reversed(range(1, len(shape))):
        if all(own[axis - 1] == own[axis] * shape[axis] for own in strides):
            shape[axis - 1] *= shape.pop(axis)
            for own in strides:
                del own[axis - 1]
    return shape, strides
