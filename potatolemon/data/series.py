"""Cutting a series into windows. Its rows must be even steps in time, with none left out."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

from potatolemon.data.cells import cell_name, some
from potatolemon.data.containers import column_names, unpacked
from potatolemon.data.order import index_of
from potatolemon.data.table import Table
from potatolemon.support.arguments import hint, strict, whole
from potatolemon.support.arrays import Array, all_finite

_UNEVEN = 1.5  # times the usual step, which allows for short months and for summer time


@strict
def timeseries_windows(
    series: Any, length: int, horizon: int = 1, *, targets: Any = None
) -> tuple[Array, Array]:
    """Return `x`, every run of `length` rows, and `y`, the row `horizon` steps after each run.

    `x` is a read-only view, so the windows take no more memory than the series does.

    Args:
        series: An array or a frame with a row for each step, oldest first. A column of dates, or
            else a pandas index, is checked for order and for missing steps, and is left out.
        length: The steps in a window.
        horizon: How far a target lies beyond its window's last step.
        targets: The column to forecast, or a list of them: names for a frame, and positions for
            an array. By default, all.
    """
    length, horizon = whole("length", length), whole("horizon", horizon)
    values, columns = _read(series)
    if len(values) < length + horizon:
        raise ValueError(
            f"series is too short: it has {len(values)} rows, but length={length} and "
            f"horizon={horizon} need at least {length + horizon}. Its rows must be the steps."
        )
    windows = np.lib.stride_tricks.sliding_window_view(values[:-horizon], length, axis=0)
    y = values[length + horizon - 1 :]
    if targets is not None:
        names: Sequence[Any] = columns or range(values.shape[1] if values.ndim > 1 else 0)
        positions = [_position(one, names) for one in np.ravel(np.array(targets, object))]
        if not positions:
            raise ValueError("targets lists no column. Leave it out to forecast them all.")
        y = y[:, positions if np.ndim(targets) else positions[0]]
    y.flags.writeable = False  # a change to it might change the windows too
    return np.moveaxis(windows, -1, 1), y


def _read(series: Any) -> tuple[Array, list[str] | None]:
    data = unpacked(series, "series")
    names = column_names(data) or []
    dated = [name for name in names if _as_times(data[name]).dtype.kind == "M"]
    if len(dated) > 1 or len(dated) == len(names) > 0:
        raise ValueError(
            f"series has dates in {some(dated)}. It needs numbers, and one such column at most."
        )
    table = Table(data, "series", np.float64, [str(name) for name in names if name not in dated])
    values = np.stack(table.source, axis=1) if isinstance(table.source, list) else table.source
    values = np.ascontiguousarray(values) if names else values  # so that a window is one block
    if not all_finite(values):
        index = tuple(np.argwhere(~np.isfinite(values))[0])
        where = cell_name(index, table.columns[index[-1]] if table.columns else None)
        raise ValueError(
            f"series has a gap ({values[index]}) in {where}, counting from 0. Fill it in (with a "
            "frame: interpolate). Dropping the row would leave out a step."
        )
    if dated:
        _require_even_steps(_as_times(data[dated[0]]), f"The column {dated[0]!r} of series")
    elif (index := index_of(series)) is not None:  # even a count of rows shows a dropna or shuffle
        _require_even_steps(_as_times(index), "The index of series")
    return values, table.columns


def _as_times(column: Any) -> Array:
    """Return a column or an index as an array, with any dates in NumPy's own type."""
    if hasattr(column, "asi8") and hasattr(column, "to_timestamp"):  # pandas's periods
        column = column.to_timestamp()
    zoned = hasattr(getattr(column, "dtype", None), "tz")
    times = np.asarray(column, column.dtype.base if zoned else None)  # which is in UTC
    return times.astype("M8[D]") if times.size and type(times.flat[0]) is datetime.date else times


def _require_even_steps(times: Array, what: str) -> None:
    def refuse(fault: str, remedy: str) -> None:
        raise ValueError(
            f"{what} {fault}. {remedy}. To take the rows as they stand, pass only their numbers, "
            "with to_numpy()."
        )

    def between(wrong: Array) -> str:
        row = int(wrong.argmax())
        return f"rows {row} and {row + 1}, counting from 0, are {times[row]} and {times[row + 1]}"

    if times.dtype.kind not in "iufmM":
        refuse(f"holds {times[0]!r}, which is no time", "Give it one date or number for each row")
    if (missing := np.isnan(times)).any():
        refuse(f"has no time in row {missing.argmax()}, counting from 0", "Fill that in")
    steps: Array = np.diff(times if times.dtype.kind == "f" else times.astype(np.int64))
    if (steps < 0).any():
        fault = "is not sorted" if (steps > 0).any() else "is reversed"
        refuse(f"{fault}: {between(steps < 0)}", "Sort the rows by time, oldest first")
    if not steps.all():
        refuse(f"repeats a time: {between(steps == 0)}", "Keep one series, with one row a step")
    ratios = steps / np.quantile(steps, 0.5, method="lower") if len(steps) else steps
    if (uneven := np.maximum(ratios, 1 / ratios) >= _UNEVEN).any():
        fault = "has missing steps" if ratios[uneven][0] > 1 else "has uneven steps"
        remedy = "Give every step a row (with pandas: asfreq, then interpolate)"
        refuse(f"{fault}: {between(uneven)}", remedy)


def _position(target: Any, columns: Sequence[Any]) -> int:
    """Find a frame's column by its name, which a `Table` keeps as text, or an array's by number."""
    if not columns:
        raise ValueError("series has one value a step, so there are no targets to choose from.")
    if isinstance(columns[0], str):
        if str(target) not in columns:
            raise ValueError(f"series has no column {target!r}. {hint(target, columns)}")
        return columns.index(str(target))
    if type(target) is bool or target not in range(-len(columns), len(columns)):
        raise ValueError(
            f"An array's targets are positions from 0 to {columns[-1]}; received {target!r}."
        )
    return int(target)
