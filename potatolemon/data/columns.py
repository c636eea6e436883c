"""The kinds of column in a raw table: what is learned about each, and its features."""

import re
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from potatolemon.data import precision, slips
from potatolemon.data.cells import some
from potatolemon.data.raw import Cells
from potatolemon.support.arrays import Array

_DAY = 86_400
_CYCLES = {"year": 365.2425 * _DAY, "week": 7 * _DAY, "day": _DAY}
_GAPS = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}  # as pandas reads them
_MOST_CATEGORIES = 1000
# What pandas and polars call a column that has no heading.
_UNNAMED = re.compile(r"Unnamed: \d+|_duplicated_\d+|\s*")


@dataclass
class Column:
    """One that is left out. The others are read to a float for each row, with NaN for a gap."""

    kind: ClassVar[str] = "drop"
    name: str
    has_gaps: bool = False

    @classmethod
    def learn(cls, cells: Cells, chosen: bool) -> Self:
        """`chosen` says that the user named this kind, which then needs no second thoughts."""
        return cls(cells.name)

    def read(self, cells: Cells, new_categories: str) -> Array:
        raise NotImplementedError

    def own_features(self) -> list[str]:
        return []

    def write_own(self, values: Array, out: Array) -> None:
        raise NotImplementedError

    def describe(self) -> str:
        return ""

    def features(self) -> list[str]:
        return self.own_features() + [f"{self.name} is missing"] * self.has_gaps

    def write(self, values: Array, out: Array) -> None:
        """Fill in `out`, which is zeros. A gap leaves them: the mean, or no category."""
        self.write_own(values, out)
        if self.has_gaps:
            out[:, -1] = np.isnan(values)


def _spread(cells: Cells, values: Array) -> tuple[bool, float, float]:
    known = values[~np.isnan(values)]
    if not len(known):
        raise ValueError(f"Column {cells.name!r} of {cells.table} has nothing but gaps. Drop it.")
    mean, deviation = float(known.mean()), float(known.std())
    return len(known) < len(values), mean, deviation * precision.varies(mean, deviation)


@dataclass
class Numbers(Column):
    kind = "number"
    mean: float = 0.0
    deviation: float = 0.0
    plausible: tuple[float, float] | None = None

    @classmethod
    def learn(cls, cells: Cells, chosen: bool, surely_up_to: float = 0) -> Self:
        values = cells.numbers()
        column = cls(cells.name, *_spread(cells, values))
        if not chosen:
            slips.require_quantities(cells, values)
            column.plausible = slips.plausible_range(values, surely_up_to)
            column.require_no_code(cells, values)
        return column

    def require_no_code(self, cells: Cells, values: Array) -> None:
        if self.plausible:
            slips.require_no_code(cells, values, *self.plausible)

    def read(self, cells: Cells, new_categories: str) -> Array:
        values = cells.numbers()
        self.require_no_code(cells, values)
        return values

    def own_features(self) -> list[str]:
        return [self.name]

    def write_own(self, values: Array, out: Array) -> None:
        if self.deviation:  # a constant taught the model nothing about other values
            out[:, 0] = np.where(np.isnan(values), 0, (values - self.mean) / self.deviation)

    def describe(self) -> str:
        return f"mean {self.mean:.4g}, deviation {self.deviation:.4g}"


@dataclass
class Dates(Numbers):
    """Time as a number, and as a point on the circles of the year, the week and the day."""

    kind = "date"
    cycles: tuple[str, ...] = ()
    zoned: bool = False

    @classmethod
    def learn(cls, cells: Cells, chosen: bool, surely_up_to: float = 0) -> Self:
        seconds, zoned = cells.seconds()
        spread, real = _spread(cells, seconds), ~np.isnan(seconds)
        known = seconds[real]
        # A cycle counts if the dates go round it, and do not all fall on one point of it.
        cycles = [n for n, p in _CYCLES.items() if np.ptp(known) > p / 2 and np.ptp(known % p)]
        column = cls(cells.name, *spread, cycles=tuple(cycles), zoned=bool(zoned[real][0]))
        column._require_same_clock(cells, seconds, zoned)
        return column

    def _require_same_clock(self, cells: Cells, seconds: Array, zoned: Array) -> None:
        if (odd := (zoned != self.zoned) & ~np.isnan(seconds)).any():
            has = "have a" if self.zoned else "have no"
            raise cells.error(
                int(np.argmax(odd)), f"The column's other dates {has} time zone. Make them alike."
            )

    def read(self, cells: Cells, new_categories: str) -> Array:
        seconds, zoned = cells.seconds()
        self._require_same_clock(cells, seconds, zoned)
        return seconds

    def own_features(self) -> list[str]:
        return [self.name, *(f"{self.name} {n} {f}" for n in self.cycles for f in ("sin", "cos"))]

    def write_own(self, values: Array, out: Array) -> None:
        super().write_own(values, out)
        for i, cycle in enumerate(self.cycles):
            turns = values / _CYCLES[cycle]
            angle = (2 * np.pi * (turns - np.floor(turns))).astype(out.dtype)
            out[:, 2 * i + 1 : 2 * i + 3] = np.nan_to_num([np.sin(angle), np.cos(angle)]).T

    def describe(self) -> str:
        return ", ".join(["time", *(f"place in the {cycle}" for cycle in self.cycles)])


@dataclass
class Categories(Column):
    kind = "category"
    categories: tuple[str, ...] = ()

    @classmethod
    def learn(cls, cells: Cells, chosen: bool) -> Self:
        names = set(cells.labels)
        # NA may be North America. If it is the only kind of gap, its flag loses nothing.
        gaps = names & _GAPS if len(names & _GAPS) == 1 else names & {""}
        column = cls(cells.name, bool(gaps), tuple(sorted(names - gaps)))
        if not chosen:
            column._require_few(cells)
            slips.require_one_spelling(cells)
        return column

    def _require_few(self, cells: Cells) -> None:
        count = len(self.categories)
        filled = np.array(list(map(bool, cells.labels)))[cells.distinct[1]].sum()
        if count > _MOST_CATEGORIES or (count >= slips.FEWEST_ROWS and count > 0.9 * filled):
            raise ValueError(
                f"Column {self.name!r} of {cells.table} has {count:,} different texts in "
                f"{filled:,} rows, such as {self.categories[0][:80]!r}. If they are names or ids, "
                f"drop it, or {cells.overruled_by('drop')} For sentences use TextVectorization. "
                "To keep them all, give the kind 'category'."
            )

    def read(self, cells: Cells, new_categories: str) -> Array:
        positions = dict.fromkeys(_GAPS if self.has_gaps else [""], np.nan)
        positions |= {name: i for i, name in enumerate(self.categories)}
        new = [i for i, name in enumerate(cells.labels) if name not in positions]
        if new and new_categories != "ignore":
            self._object_to(cells, new, new_categories)
        found: Array = np.array([positions.get(name, -1.0) for name in cells.labels], float)
        return found[cells.distinct[1]]

    def _object_to(self, cells: Cells, new: list[int], new_categories: str) -> None:
        import difflib

        known = {slips.loosely(name): name for name in self.categories}
        respelt = [i for i in new if slips.loosely(cells.labels[i]) in known]
        culprit = (respelt or new)[0]
        nearest = difflib.get_close_matches(slips.loosely(cells.labels[culprit]), known, 1, 0)
        guess = f" The nearest is {known[nearest[0]]!r}." if nearest else ""
        error = cells.error(
            cells.row_of(culprit),
            f"That is not among the categories {some(self.categories)}.{guess} With "
            "TableVectorization's new_categories='ignore', a new one counts as none of them.",
        )
        if respelt or new_categories == "error":
            raise error
        warnings.warn(f"{error} So it does here.", stacklevel=2)

    def own_features(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories]

    def write_own(self, values: Array, out: Array) -> None:
        rows = np.flatnonzero(values >= 0)
        out[rows, values[rows].astype(np.intp)] = 1

    def describe(self) -> str:
        more = len(self.categories) - 5
        return ", ".join(self.categories[:5]) + f" and {more:,} more" * (more > 0)


KINDS: dict[str, Any] = {one.kind: one for one in (Numbers, Categories, Dates, Column)}


def learn(cells: Cells, chosen: str | None) -> Column:
    kind = chosen or cells.guess()
    if not chosen and kind != "drop" and _UNNAMED.fullmatch(cells.name):
        raise ValueError(
            f"Column {cells.name!r} of {cells.table} has no heading. If it is a saved index, which "
            "would give away the rows' order, drop it. Or is there a title above the headings?"
        )
    column: Column = KINDS[kind].learn(cells, bool(chosen))
    return column
