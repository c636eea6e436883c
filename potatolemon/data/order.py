"""Rows pair by position. A pandas index can show that this would pair the wrong ones."""

import itertools
from typing import Any


def index_of(data: Any) -> Any:
    """Return the pandas index of `data`, or of the first of its columns to have one."""
    for part in data.values() if isinstance(data, dict) else [data]:
        if hasattr(index := getattr(part, "index", None), "isin"):
            return index
    return None


def require_same_order(**tables: Any) -> None:
    """Refuse pandas objects of which one was shuffled or sorted without the others."""
    indexed = [(name, i) for name, data in tables.items() if (i := index_of(data)) is not None]
    for (first, one), (second, other) in itertools.combinations(indexed, 2):
        if one.equals(other) or one.nlevels != other.nlevels:
            continue
        if one.isin(other).all() and other.isin(one).all():
            raise ValueError(
                f"{first} and {second} have the same index in different orders. To pair their rows "
                f"by index, pass {second}.loc[{first}.index]; by position, {second}.to_numpy()."
            )
