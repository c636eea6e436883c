"""Single values: which are numbers, which are missing, and how an error points to one."""

import math
import numbers
import reprlib
from decimal import Decimal
from typing import Any

import numpy as np

from potatolemon.support.arrays import Array


def _is_number_type(kind: type) -> bool:
    # NumPy counts a duration as an integer, and would read a missing one as −9e18.
    return kind is not np.timedelta64 and issubclass(kind, (numbers.Real, np.bool_, Decimal))


def is_number(value: object) -> bool:
    return _is_number_type(type(value))


def _is_missing_time(value: object) -> bool:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    return type(value).__name__ == "NaTType"


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating | Decimal):
        return not math.isfinite(value)
    return value is None or type(value).__name__ == "NAType" or _is_missing_time(value)


def cell_name(index: tuple[Any, ...], column: str | None = None) -> str:
    if column is not None:
        return f"row {index[0]}, column {column!r}"
    return f"row {index[0]}, column {index[1]}" if len(index) == 2 else f"row {index[0]}"


def some(names: Any) -> str:
    """List names for an error, which stays readable if there are thousands."""
    short = reprlib.Repr()
    short.maxlist, short.maxstring = 30, 80
    return short.repr(list(names))


def _is_x(name: str) -> bool:
    return name.partition("[")[0] in ("x", "X", "data")


def unusable(name: str, where: str, what: str = "a missing value (NaN)") -> ValueError:
    advice = " Or start the model with layers.TableVectorization, which fills gaps."
    return ValueError(
        f"{name} has {what} in {where}, counting from 0. Drop such rows or fill them in (with a "
        f"frame: dropna or fillna).{advice * (_is_x(name) and 'missing' in what)}"
    )


def _reads_as_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def as_numbers(array: Array, name: str, column: str | None = None) -> Array:
    """Return an array of numbers, with NaN for what is missing, or name what is not a number."""
    if array.dtype.kind in "biuf":
        return array
    cells = list(array.flat) if array.dtype.kind in "mM" else array.ravel().tolist()
    if all(map(_is_number_type, set(map(type, cells)))):
        return array.astype(np.float64)
    strays = [i for i, cell in enumerate(cells) if not (is_number(cell) or is_missing(cell))]
    if not strays:
        return np.array([np.nan if is_missing(c) else float(c) for c in cells]).reshape(array.shape)
    if gaps := [i for i, cell in enumerate(cells) if _is_missing_time(cell)]:
        # Said first, since converting the times to numbers would hide it.
        where = cell_name(np.unravel_index(gaps[0], array.shape), column)
        raise unusable(name, where, "a missing value (NaT)")
    # In a column of numbers that was read as text, the culprit is the cell that does not parse.
    stray = next((i for i in strays if not _reads_as_number(cells[i])), strays[0])
    value = str(cells[stray]) if isinstance(cells[stray], str | np.generic) else cells[stray]
    advice = (
        " For a raw table, with categories and dates, start the model with "
        "layers.TableVectorization; for sentences, with layers.TextVectorization."
    )
    where = cell_name(np.unravel_index(stray, array.shape), column)
    raise ValueError(
        f"{name} must hold numbers, but has {value!r} in {where}. Convert that column to numbers, "
        f"or leave it out.{advice * _is_x(name)}"
    )
