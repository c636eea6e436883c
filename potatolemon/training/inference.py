"""Running a model forward on any amount of data, in pieces that fit the processor's cache."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from potatolemon.layers import (
    Activation,
    BatchNormalization,
    Context,
    Dense,
    Dropout,
    Normalization,
    Rescaling,
    chain,
)
from potatolemon.layers.chain import Stage
from potatolemon.layers.windows import Windows
from potatolemon.support import parallel
from potatolemon.support.arrays import Array, Shape, as_matrix
from potatolemon.support.registry import is_built_in

PIECE = 1 << 19  # values that the layers hold, all told, for one piece
_TABLE, _NARROW = 128, 512
_FLAT = (Activation, BatchNormalization, Dense, Dropout, Normalization, Rescaling)
_NOT_TRAINING = Context()


def width(stages: Sequence[Stage], shape: Shape) -> int:
    """Count the values that one example takes up on its way through."""
    total = math.prod(shape)
    for layer, _ in stages:
        shape = layer.connect(shape)
        total += math.prod(shape)
    return int(total)


def has_windows(stages: Sequence[Stage]) -> bool:
    return any(hasattr(layer, "windows") for layer, _ in stages)


def used_part(stages: Sequence[Stage], shape: Shape) -> tuple[slice, ...]:
    """Index the part of a batch that can reach the output.

    Windows without padding drop the rows and columns left over at the far edges, and so there is
    no need to compute whatever leads only to those.
    """
    leading: list[Windows] = []
    for layer, _ in stages:
        windows = getattr(layer, "windows", None)
        if not (isinstance(windows, Windows) and not windows.same and is_built_in(layer)):
            break
        leading.append(windows)
    sizes = shape[:-1]
    for windows in leading:
        sizes = windows.positions(sizes)
    for windows in reversed(leading):
        sizes = windows.reach(sizes)
    return slice(None), *map(slice, sizes)


@np.errstate(all="ignore")
def run(
    stages: Sequence[Stage],
    take: Callable[[slice], Array],
    shape: Shape,
    most_rows: int | None = None,
    finish: Callable[[Array, int], Array] = lambda outputs, first_row: outputs,
) -> Array:
    """Return the outputs for data of this `shape`, whose rows `take` reads.

    Each piece's outputs go through `finish`, which may boil them down before they are kept.
    """
    count, values = shape[0], width(stages, shape[1:])
    rows = min(max(1, PIECE // values), most_rows or count)
    if count <= rows and not has_windows(stages):
        output = finish(chain.forward(stages, take(slice(0, count)), _NOT_TRAINING), 0)
        return output if output.base is None else output.copy()  # never a view of the user's data

    used = used_part(stages, shape[1:])
    # Narrow dense layers act on the last axis alone, and run quicker on a stack of short tables.
    stackable = len(shape) == 2 and values <= _NARROW and all(type(s[0]) in _FLAT for s in stages)
    if stackable and not most_rows:
        rows = 2 * rows // _TABLE * _TABLE

    def piece(start: int) -> Array:
        x = take(slice(start, start + rows))[used]
        stacked = stackable and len(x) % _TABLE == 0
        a = chain.forward(
            stages, x.reshape(-1, _TABLE, x.shape[1]) if stacked else x, _NOT_TRAINING
        )
        return finish(as_matrix(a) if stacked else a, start)

    whole: dict[str, Array] = {}

    def fill(start: int) -> None:
        part = piece(start)
        if not whole:  # the first piece to finish shows the shape
            whole.setdefault("outputs", np.empty((count, *part.shape[1:]), part.dtype))
        whole["outputs"][start : start + rows] = part

    with parallel.team() as team:
        team.map(fill, range(0, count, rows))
    return whole["outputs"]
