"""Getting the numbers out of a frame: quickly if it is wide, and without a copy if it is long."""

import re
from collections import Counter
from typing import Any

import numpy as np

from potatolemon.data.cells import as_numbers, some
from potatolemon.data.containers import Frame, as_array
from potatolemon.support.arrays import Array

_FEW_ROWS = 256  # below which asking for a column takes longer than copying it
# How pandas, polars and Arrow spell the types that they turn into floats with nothing lost.
_PLAIN_TYPE = re.compile(r"((u?int|float)(8|16|32|64)?|double|bool(ean)?)(\[pyarrow\])?", re.I)


def positions_of(labels: list[Any], wanted: list[str] | None, name: str) -> dict[str, int]:
    """Find the `wanted` columns, or all, among a frame's labels."""
    found = dict(zip(map(str, labels), range(len(labels))))
    if len(found) < len(labels):
        twice = Counter(map(str, labels)).most_common(1)[0][0]
        raise ValueError(f"{name} has two columns named {twice!r}. Rename or drop one.")
    if missing := [column for column in wanted or () if column not in found]:
        raise ValueError(
            f"{name} lacks the columns {some(missing)} that the model was fitted on. "
            f"It has {some(found)}."
        )
    return {column: found[column] for column in wanted} if wanted else found


def read_columns(
    frame: Any, labels: list[Any], wanted: list[str] | None, name: str
) -> tuple[list[str], Array | list[Array]]:
    """Return the names and numbers of the `wanted` columns, or of all: as one array, or a list."""
    found = positions_of(labels, wanted, name)
    wanted, positions = list(found), list(found.values())
    if not (wanted and len(frame)):
        return wanted, np.empty((len(frame), len(wanted)))
    if (block := _at_once(frame, labels, positions)) is not None:
        return wanted, block
    columns = [
        as_numbers(as_array(frame[labels[i]], name), name, column)
        for i, column in zip(positions, wanted)
    ]
    if isinstance(frame, Frame) and not isinstance(frame.cells, list):
        return wanted, np.stack(columns, axis=-1)
    for column, values in zip(wanted, columns):
        if values.ndim != 1:
            raise ValueError(f"Column {column!r} of {name} must hold one number in each row.")
    return wanted, _side_by_side(columns)


def _at_once(frame: Any, labels: list[Any], positions: list[int]) -> Array | None:
    """Have a short frame convert itself, if the columns at these positions are plain numbers."""
    block: Array | None = None
    if isinstance(frame, Frame):
        if not isinstance(frame.cells, list) and frame.cells.dtype.kind in "biuf":
            block = frame.cells[..., positions]
    elif len(frame) > _FEW_ROWS:
        return None
    elif hasattr(type(frame), "iloc"):  # pandas
        part = frame.iloc[:, positions]
        if _are_plain(part.dtypes.tolist()):
            block = part.to_numpy(np.float64, na_value=np.nan)
    elif hasattr(type(frame), "get_columns"):  # polars
        part = frame[[labels[i] for i in positions]]
        if _are_plain(part.dtypes):
            block = part.to_numpy()
    elif hasattr(type(frame), "to_batches"):  # Arrow, whose tensors hold no booleans
        part = frame.select(positions)
        if _are_plain(types := set(part.schema.types)) and "bool" not in map(str, types):
            batches = [batch for batch in part.to_batches() if len(batch)]
            block = np.concatenate([b.to_tensor(null_to_nan=True).to_numpy() for b in batches])
    return block if block is not None and block.dtype.kind in "biuf" else None


def _are_plain(types: Any) -> bool:
    return all(_PLAIN_TYPE.fullmatch(str(kind)) for kind in set(types))


def _side_by_side(columns: list[Array]) -> Array | list[Array]:
    """View columns as one array, which is quicker to read, if a frame keeps them in one."""
    if len({(id(column.base), column.dtype, column.strides) for column in columns}) != 1:
        return columns
    first, gaps = columns[0], set(np.diff([column.ctypes.data for column in columns]).tolist())
    if first.base is None or len(gaps) != 1:
        return columns
    shape, strides = (len(first), len(columns)), (first.strides[0], gaps.pop())
    return np.lib.stride_tricks.as_strided(first, shape, strides, writeable=False)
