"""Opening any container without the losses of `np.asarray`, which drops names, masks and nulls.

Whatever is masked or null comes out as `None`. Whatever has names comes out as a frame.
"""

import itertools
import numbers
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from potatolemon.data.cells import some, unusable
from potatolemon.data.order import index_of, require_same_order
from potatolemon.support.arrays import Array

_SINGLE_VALUES = (numbers.Number, str, bytes, type(None), np.bool_, np.datetime64)
Names = list[Any] | None


class Frame:
    """Named values that came in no library's frame: one array, or one for each name.

    In a single array, the names are those of the last axis.
    """

    def __init__(self, columns: list[Any], cells: Array | list[Array]) -> None:
        self.columns, self.cells = columns, cells
        self._position = {column: i for i, column in enumerate(columns)}

    def __len__(self) -> int:
        return len(self.cells[0] if isinstance(self.cells, list) else self.cells)

    def __getitem__(self, column: Any) -> Array:
        i = self._position[column]
        return self.cells[i] if isinstance(self.cells, list) else self.cells[..., i]


def column_names(data: Any) -> Names:
    """Return the columns of a frame, a record array or a dict, else `None`."""
    if isinstance(data, np.ndarray):
        names: Any = data.dtype.names
    elif is_sparse(data):  # which may be a dict
        names = None
    elif hasattr(type(data), "column_names"):  # an Arrow table, whose `columns` are the values
        names = data.column_names
    elif isinstance(data, Mapping):
        names = data
    else:  # a lazy frame has no length, and is no table yet
        names = getattr(data, "columns", None) if hasattr(data, "__len__") else None
    if names is None:
        return None
    return list(names.tolist() if hasattr(names, "tolist") else names)


def unpacked(data: Any, name: str) -> Any:
    """Return a frame, which gives a column for each of its `column_names`, or else an array."""
    if type(data) is np.ndarray and data.ndim and data.dtype.kind != "O":
        return data
    if is_sparse(data):
        raise TypeError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if fields := _fields(data, name):
        return _from_columns(*fields, name)
    if _is_frame(data):
        return data
    cells, names = _opened(data, name)
    array = _stacked(cells, name)
    if array.ndim == 0:
        raise TypeError(
            f"{name} must be an array, a list or a data frame with one row for each example; "
            f"received {type(data).__name__}."
        )
    return array if names is None else Frame(names, array)


def is_sparse(data: Any) -> bool:
    return hasattr(type(data), "toarray")


def listed(column: Any) -> list[Any]:
    """Return a column's cells as Python values. An array of text would pad each to the longest."""
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(column, method):
            return list(getattr(column, method)())
    return list(column)


def named_values(row: Any, name: str) -> dict[Any, Any] | None:
    """Return a dict, a named tuple, a record or a row of a pandas frame as a dict."""
    if hasattr(row, "iloc"):
        return row.to_dict() if row.ndim == 1 and row.index.dtype.kind == "O" else None
    fields = None if is_sparse(row) else _fields(row, name)
    return fields and dict(zip(*fields))


def as_array(data: Any, name: str) -> Array:
    """Return the values alone."""
    data = unpacked(data, name)
    return data if type(data) is np.ndarray else _stacked(_opened(data, name)[0], name)


def is_named_row(data: Any, columns: list[str] | None) -> bool:
    """Tell one example with named values, such as a row of a frame, from a column or a table."""
    if hasattr(data, "iloc"):
        named = data.ndim == 1 and data.index.dtype.kind == "O"
        return bool(named and columns and columns[0] in data.index.tolist())
    fields = _fields(data, "x")
    return fields is not None and bool(fields[0]) and not any(map(is_column, fields[1]))


def is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not np.isscalar(value)


def single_row(name: str) -> ValueError:
    return ValueError(
        f"{name} is a single example, with a name for each value. Make it a batch of one: [{name}]."
    )


def _is_frame(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    kind = type(data)
    return kind is Frame or (hasattr(kind, "columns") and hasattr(kind, "__len__"))


def _fields(row: Any, name: str) -> tuple[list[Any], list[Any]] | None:
    """Return the names and values of a dict, named tuple, record or database row."""
    if isinstance(row, np.void | np.ma.mvoid) and row.dtype.names:
        return list(row.dtype.names), [row[field] for field in row.dtype.names]
    if hasattr(type(row), "_fields"):
        names, values = list(row._fields), list(row)
        if renamed := [field for field in names if field.startswith("_")]:
            raise ValueError(
                f"{name} has the fields {some(renamed)}, whose real names were lost, as happens in "
                "itertuples to a name with a space. Pass the frame itself."
            )
        start = int(names[:1] == ["Index"])  # where itertuples puts the row's label
        return names[start:], values[start:]
    if not hasattr(type(row), "keys") or hasattr(type(row), "iloc"):
        return None
    return list(row.keys()), [row[key] for key in row.keys()]  # noqa: SIM118  (may be no dict)


def _from_columns(names: list[Any], columns: list[Any], name: str) -> Frame:
    if not names:
        raise ValueError(f"{name} is empty: it has no columns.")
    if not any(map(is_column, columns)):
        raise single_row(name)
    titled = {f"{name}[{key!r}]": column for key, column in zip(names, columns)}
    arrays = {title: as_array(column, title) for title, column in titled.items()}
    indexed = [title for title, column in titled.items() if index_of(column) is not None]
    for title in indexed[1:]:
        require_same_order(**{indexed[0]: titled[indexed[0]], title: titled[title]})
    for (first, one), (second, other) in itertools.pairwise(arrays.items()):
        if len(one) != len(other):
            raise ValueError(
                f"{first} has {len(one)} rows, but {second} has {len(other)}. Every column needs "
                "one row for each example."
            )
    return Frame(names, list(arrays.values()))


def _opened(data: Any, name: str) -> tuple[Any, Names]:
    """Return values that NumPy reads faithfully, and the names along their last axis."""
    if isinstance(data, _SINGLE_VALUES):
        return data, None
    if fields := _fields(data, name):
        return _opened(fields[1], name)[0], fields[0]
    if isinstance(data, list | tuple | deque):
        return (data, None) if _is_plain(data) else _opened_rows(list(data), name)
    if type(getattr(data, "dtype", None)).__name__ == "Struct":  # a polars series of records
        data = data.struct.unnest()
    if _is_frame(data) and (names := column_names(data)):
        columns = [as_array(data[column], name) for column in names]
        if any(column.dtype.kind not in "biuf" for column in columns):
            columns = [_as_objects(column) for column in columns]
        return np.stack(columns, axis=-1), names
    if hasattr(data, "to_pylist") and getattr(data, "null_count", None):
        return _opened(data.to_pylist(), name)  # Arrow would give NumPy a category for each null
    if not (hasattr(data, "__array__") or hasattr(data, "__len__")):
        return None if type(data).__name__ == "NAType" else data, None
    array = np.asarray(data)
    if isinstance(data, np.ndarray) and np.any(hidden := getattr(data, "mask", False)):
        array = np.where(hidden, np.array(None), _as_objects(array))
    if array.ndim == 0:
        return array[()], None
    if array.dtype.kind != "O" or _are_single_values(set(map(type, array.flat))):
        return array, None
    if array.ndim == 1:
        return _opened_rows(array.tolist(), name)
    cells = (cell if isinstance(cell, Mapping) else _opened(cell, name)[0] for cell in array.flat)
    return np.fromiter(cells, object).reshape(array.shape), None


def _as_objects(array: Array) -> Array:
    """`array.astype(object)`, which would turn some times into plain integers."""
    return np.fromiter(array.flat, object).reshape(array.shape)


def _are_single_values(kinds: Iterable[type]) -> bool:
    return all(issubclass(kind, _SINGLE_VALUES) for kind in kinds)


def _is_plain(items: Any) -> bool:
    """Tell quickly whether nested lists hold nothing that could have a name or a mask."""
    kinds = set(map(type, items))
    while kinds and kinds <= {list, tuple}:
        items = list(itertools.chain.from_iterable(items))
        kinds = set(map(type, items))
    if kinds == {np.ndarray}:
        return all(item.dtype.kind not in "OV" for item in items)
    return _are_single_values(kinds)


def _opened_rows(rows: list[Any], name: str) -> tuple[list[Any], Names]:
    """Open each row, and put its values in the order of the first row's names."""
    if all(hasattr(row, "iloc") and row.ndim == 1 for row in rows) and _are_windows(rows):
        return [as_array(row, name) for row in rows], None
    opened = [_opened_row(row, name) for row in rows]
    first = next((i for i, (_, names) in enumerate(opened) if names is not None), 0)
    wanted, aligned = opened[first][1], []
    for i, (values, names) in enumerate(opened):
        if names != wanted:
            if values is None:
                raise unusable(name, f"row {i}")
            if not (names and wanted and Counter(names) == Counter(set(wanted))):
                raise ValueError(
                    f"Row {i} of {name} has {f'the names {some(names)}' if names else 'no names'}, "
                    f"but row {first} has {some(wanted)}. Give every row the same names, once each."
                )
            position = {key: j for j, key in enumerate(names)}
            values = _stacked(values, name)[..., [position[key] for key in wanted]]
        aligned.append(values)
    return aligned, wanted


def _opened_row(row: Any, name: str) -> tuple[Any, Names]:
    """A series is a column if it stands alone, but among rows its index names its values."""
    if hasattr(row, "iloc") and row.ndim == 1:
        return _opened(row, name)[0], row.index.tolist()
    return _opened(row, name)


def _are_windows(rows: list[Any]) -> bool:
    """Tell stretches of one series, whose index counts rows or time, from rows of a frame."""
    if any(row.index.dtype.kind not in "iufmM" and not hasattr(row.index, "freq") for row in rows):
        return False
    return len({frozenset(row.index.tolist()) for row in rows}) > 1


def _stacked(cells: Any, name: str) -> Array:
    try:
        array = np.asarray(cells)
    except ValueError as error:
        raise ValueError(
            f"The rows of {name} differ in length. Pad them, as utils.pad_sequences does."
        ) from error
    if array.dtype.kind == "U" and array.ndim and array is not cells:
        return np.array(cells, dtype=object)  # or numbers and NaN among the text would become text
    return array
