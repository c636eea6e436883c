"""A raw table to numbers: quantities, categories, dates and gaps."""

import itertools
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.data import columns
from potatolemon.data.features import require_all_used
from potatolemon.data.frames import positions_of
from potatolemon.data.prepared import Prepared
from potatolemon.data.raw import Cells, raw_columns
from potatolemon.layers.vectorization.base import Vectorization
from potatolemon.support.arguments import choice, hint, strict
from potatolemon.support.arrays import Array, Shape


class TableVectorization(Vectorization):
    """Starts a model that takes a raw table. `adapt` decides what to do with each column.

    Numbers are standardized, categories become one-hot, and dates a time and its cycles. A gap is
    filled with the mean, or with no category, and flagged. `summary` shows the decisions.

    Args:
        kinds: To overrule it: `{column: kind}`, with "number", "category", "date" or "drop".
        new_categories: For one that `adapt` did not see: "error"; "ignore", to count it as none of
            the known ones; or "warn", which also refuses a known one in another case or spacing.
        name: Shown by a model's `summary`.
    """

    def __init__(
        self,
        kinds: Mapping[str, str] | None = None,
        new_categories: str = "error",
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        if not isinstance(kinds, Mapping | None):
            raise TypeError("kinds must be a dict of column: kind. Give the table to adapt.")
        self._chosen = {
            str(column): choice(f"The kind of {column!r}", kind, tuple(columns.KINDS))
            for column, kind in (kinds or {}).items()
        }
        self.new_categories = choice("new_categories", new_categories, ("error", "warn", "ignore"))
        self._columns: list[columns.Column] = []

    @strict
    def adapt(self, data: Any) -> None:
        """Learn from the training rows: a pandas or polars frame, an Arrow table or a dict."""
        raw = raw_columns(data, "data", None)
        if unknown := [name for name in self._chosen if name not in raw]:
            raise ValueError(
                f"kinds names {unknown[0]!r}, but data lacks it. {hint(unknown[0], raw)}"
            )
        if not len(next(iter(raw.values()))):
            raise ValueError("data has no rows.")
        found = [
            columns.learn(Cells(raw[name], name, "data"), self._chosen.get(name)) for name in raw
        ]
        if not any(column.features() for column in found):
            raise ValueError("Every column of data is empty or dropped.")
        self.learn(_as_learned(found))

    @property
    def kinds(self) -> Mapping[str, str]:
        """What each column is taken as."""
        return MappingProxyType({one.name: one.kind for one in self._columns} or self._chosen)

    @strict
    def summary(self, *, print_fn: Callable[[str], object] = print) -> None:
        """Print each column's kind, its number of features, and what was learned about it."""
        self.require_ready()
        width = max(len("Column"), *map(len, self.kinds))
        print_fn(f"{'Column':{width}}  Kind      Features  Learned")
        for one in self._columns:
            told = one.describe() + "; has gaps" * one.has_gaps
            print_fn(f"{one.name:{width}}  {one.kind:8}  {len(one.features()):8}  {told}".rstrip())

    @property
    def learned(self) -> Any:
        return _as_learned(self._columns) or None

    def shape_for(self, learned: Any) -> Shape:
        return (sum(len(column.features()) for column in _columns_from(learned)),)

    def keep(self, learned: Any) -> None:
        self._columns = _columns_from(learned)
        self.columns = [feature for column in self._columns for feature in column.features()]

    def settings(self) -> dict[str, Any]:
        return {"kinds": self._chosen, "new_categories": self.new_categories}

    def require_ready(self) -> None:
        if not self._columns:
            super().require_ready()

    def read(self, data: Any, name: str, dtype: DTypeLike, complete: bool = False) -> Prepared:
        self.require_ready()
        used = [column for column in self._columns if column.kind != "drop"]
        wanted = [column.name for column in used]
        found = raw_columns(data, name, None if complete else wanted)
        raw = {key: found[key] for key in positions_of(list(found), wanted, name)}
        require_all_used(found, name, list(self.kinds))
        rows = len(raw[used[0].name])
        cells = (Cells(raw[column.name], column.name, name) for column in used)
        values = [one.read(own, self.new_categories) for one, own in zip(used, cells) if rows]
        edges = list(itertools.accumulate((len(one.features()) for one in used), initial=0))

        def spell_out(rows: Array) -> Array:
            out = np.zeros((len(rows), edges[-1]), dtype)
            for column, own, (start, end) in zip(used, values, itertools.pairwise(edges)):
                column.write(own[rows], out[:, start:end])
            return out

        table = Prepared(name, (rows, edges[-1]), dtype, spell_out, raw)
        table.columns = self.columns
        return table


def _as_learned(found: list[columns.Column]) -> list[dict[str, Any]]:
    return [{"kind": column.kind, **vars(column)} for column in found]


def _columns_from(learned: Any) -> list[columns.Column]:
    return [
        columns.KINDS[one["kind"]](**{key: one[key] for key in one.keys() - {"kind"}})
        for one in learned
    ]
