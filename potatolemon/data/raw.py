"""A raw table's columns, as people have them: what each one holds, and its cells as such."""

import datetime
import functools
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from potatolemon.data.cells import cell_name, is_missing, is_number, some
from potatolemon.data.containers import as_array, column_names, is_column, listed, named_values
from potatolemon.data.frames import positions_of
from potatolemon.data.order import index_of, require_same_order
from potatolemon.support.arrays import Array

# How people mark a gap among numbers or dates.
_GAPS = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "-"}
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.I)
_LIKE_A_NUMBER = re.compile(
    r"(\W*|[A-Za-z]{1,3}[$.]\s?|[A-Z]{3}\s|kr\s|about\s|approx\S*\s)"  # a sign or a currency
    r"\d[\d.,'’_\s]*([eE][-+]?\d+)?(?!st$|nd$|rd$|th$)\D{0,12}[23]?"  # and perhaps a unit
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LIKE_A_DATE = re.compile(
    rf"([a-z]+,?\s)?(\d+[-/.]\s?\d+[-/.]\s?\d+|\d{{4}}[-/](0\d|1[012])$|\d\d?/\d{{4}}$|\d\d?:\d\d|"
    rf"\d+\w{{0,2}}\W{{0,2}}{_MONTH}\b|{_MONTH}\W{{1,2}}\d)",
    re.I,
)
_TYPED = re.compile(r"u?int\d|float|double|date|time(stamp|delta)|duration", re.I)
_DECLARED = re.compile(r"categor|enum|dictionary", re.I)
_EPOCHS = datetime.datetime(1970, 1, 1), datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_SAMPLE = 1000  # cells that are enough to tell what a column is meant to hold


def raw_columns(data: Any, name: str, wanted: list[str] | None) -> dict[str, Any]:
    """Return the `wanted` columns, or all, of a frame, a dict, one named row or a list of them."""
    row = named_values(data, name)
    if row is not None and not any(map(is_column, row.values())):
        data = [row]
    if isinstance(data, list | tuple) and data:
        rows = [named_values(row, name) or {} for row in data]
        data = {key: [] for row in rows for key in row}
        for key, cells in data.items():
            if wanted is None or str(key) in wanted:
                if lacking := [i for i, row in enumerate(rows) if key not in row]:
                    raise ValueError(f"Row {lacking[0]} of {name} lacks {key!r}. A gap is None.")
                cells += [row[key] for row in rows]
    if not (labels := column_names(data)):
        raise TypeError(
            f"{name} must have named columns: a data frame, a dict or a list of dicts. Received "
            f"{type(data).__name__}."
        )
    found = {key: data[labels[i]] for key, i in positions_of(labels, wanted, name).items()}
    if isinstance(data, Mapping):
        sizes = {key: len(one) if is_column(one) else "no" for key, one in found.items()}
        if len(set(sizes.values())) > 1 or "no" in sizes.values():
            told = some(f"{key}: {size} rows" for key, size in sizes.items())
            raise ValueError(f"The columns of {name} differ in length: {told}.")
        indexed = {key: one for key, one in found.items() if index_of(one) is not None}
        require_same_order(**indexed)
    return found


def label(value: Any) -> str:
    """Spell a cell in one way, whichever library read it. A gap is the empty text."""
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value).strip()
        return text.capitalize() if text.lower() in ("true", "false") else text
    if is_missing(value):
        return ""
    whole = is_number(value) and not isinstance(value, bool | np.bool_) and value == int(value)
    return str(int(value) if whole else value)


def _number(value: Any) -> float:
    if is_number(value):
        return float(value)
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCHS[0], value, None) - _EPOCHS[0]
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if (text := label(value)).lower() in _GAPS:
        return np.nan
    if not _NUMBER.fullmatch(text):  # Python would take "1_0" and "inf", and "007" may be a code
        raise ValueError
    return float(text)


def _moment(value: Any) -> tuple[float, bool]:
    """Return the seconds since 1970, and whether the value has a time zone."""
    if (text := label(value)).lower() in _GAPS:
        return np.nan, False
    if text[4:5] != "-":  # only with the year first is there no doubt about the order
        raise ValueError
    moment = datetime.datetime.fromisoformat(text)
    zoned = moment.tzinfo is not None
    return (moment - _EPOCHS[zoned]).total_seconds(), zoned


def _like_a_number(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_LIKE_A_NUMBER.fullmatch(value.strip()))
    times = datetime.time | datetime.timedelta | np.timedelta64
    return (is_number(value) and not isinstance(value, bool | np.bool_)) or isinstance(value, times)


def _like_a_date(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_LIKE_A_DATE.match(value.strip()))
    return isinstance(value, datetime.date | np.datetime64) or hasattr(value, "to_timestamp")


class Cells:
    """One column. Unless it is an array of numbers or times, each distinct value is read once."""

    def __init__(self, column: Any, name: str, table: str) -> None:
        self.column, self.name, self.table = column, name, table
        dtype = getattr(column, "dtype", getattr(column, "type", None))
        self.declared = bool(_DECLARED.match(str(dtype)))  # as categories
        self.zoned = bool(getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None))
        self.typed: Array | None = None
        if _TYPED.match(str(dtype)):
            if self.zoned and hasattr(column, "iloc"):  # pandas would make an object of each
                column = column.dt.tz_convert(None)
            array = as_array(column, table) if np.ma.isMA(column) else np.asarray(column)
            self.typed = array if array.dtype.kind in "iufmM" and array.ndim == 1 else None

    @functools.cached_property
    def distinct(self) -> tuple[list[Any], Array]:
        """The different values, and for each row the position of its value among them."""
        try:
            if self.typed is not None:
                values, codes = np.unique(self.typed, return_inverse=True)
                return list(values), codes
            if hasattr(self.column, "factorize"):  # pandas, which is quicker at it
                codes, values = self.column.factorize(use_na_sentinel=False)
                return values.tolist(), codes
            cells = listed(self.column)
            positions = {cell: i for i, cell in enumerate(dict.fromkeys(cells))}
        except (TypeError, NotImplementedError):
            raise ValueError(
                f"Column {self.name!r} of {self.table} must hold one value in each row."
            ) from None
        return list(positions), np.fromiter(map(positions.get, cells), np.intp, len(cells))

    @functools.cached_property
    def labels(self) -> list[str]:
        return list(map(label, self.distinct[0]))

    def row_of(self, position: int) -> int:
        return int(np.argmax(self.distinct[1] == position))

    def error(self, row: int, complaint: str) -> ValueError:
        value = self.distinct[0][self.distinct[1][row]]
        shown = repr(str(value)[:80]) if isinstance(value, str) else value
        where = cell_name((row,), self.name)
        return ValueError(f"{self.table} has {shown} in {where}, counting from 0. {complaint}")

    def overruled_by(self, kind: str) -> str:
        """End an error with the setting that says what the column is."""
        return f"give TableVectorization kinds={{{self.name!r}: {kind!r}}}."

    def guess(self) -> str:
        """Say what the column is meant to hold. A few bad cells must not change the answer."""
        if self.typed is not None:
            filled = not np.isnan(self.typed).all()
            return "drop" if not filled else "date" if self.typed.dtype.kind == "M" else "number"
        values, codes = self.distinct
        real = np.array([text.lower() not in _GAPS for text in self.labels])
        if not real.any():
            return "drop" if len(set(self.labels)) == 1 else "category"
        if self.declared and not any(isinstance(value, str) for value in values):
            return "category"
        for kind, resembles in ("date", _like_a_date), ("number", _like_a_number):
            for among, share in (np.flatnonzero(real), 0.34), (codes[real[codes]], 0.5):
                sample = among[:: 1 + len(among) // _SAMPLE]
                if np.mean([resembles(values[i]) for i in sample]) >= share:
                    clean = self.declared and all(map(_NUMBER.fullmatch, filter(None, self.labels)))
                    return "category" if clean else kind
        return "category"

    def _converted(self, convert: Callable[[Any], Any], complaint: str) -> Array:
        values, codes = self.distinct
        results: list[Any] = []
        try:
            results.extend(map(convert, values))
        except (ValueError, OverflowError):
            raise self.error(self.row_of(len(results)), complaint) from None
        return np.array(results, np.float64)[codes]

    def numbers(self) -> Array:
        """Return a float for each row, with NaN for a gap. A duration is in seconds."""
        if self.typed is None or self.typed.dtype.kind == "M":
            values = self._converted(
                _number,
                "The column is taken as numbers, and that is not a plain one. Mend such cells (a "
                "reader's decimal= and thousands= may do it), or if they are names, "
                + self.overruled_by("category"),
            )
        elif self.typed.dtype.kind == "m":
            values = self.typed / np.timedelta64(1, "s")
        else:
            values = self.typed.astype(np.float64, copy=False)
        if (huge := np.abs(values) > 1e150).any():  # whose square would overflow
            raise self.error(int(np.argmax(huge)), "Mend it, or leave a gap.")
        return values

    def seconds(self) -> tuple[Array, Any]:
        """Return each row's seconds since 1970, and whether it has a time zone (so is in UTC)."""
        if self.typed is not None and self.typed.dtype.kind == "M":
            since = self.typed.astype("M8[us]") - np.datetime64(0, "us")
            return since / np.timedelta64(1, "s"), np.full(len(since), self.zoned)
        both = self._converted(
            _moment,
            "The column is taken as dates, which as text must be like 2024-12-31 or 2024-12-31 "
            "23:59. Convert it, as with pd.to_datetime(column, format=…), or "
            + self.overruled_by("category"),
        )
        return both[:, 0], both[:, 1] == 1
