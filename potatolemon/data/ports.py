"""Several inputs, or several outputs: their names, and the list or dict that holds them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from potatolemon.data.containers import column_names, is_sparse
from potatolemon.support.arguments import hint


def is_several(x: Any) -> bool:
    """Tell a list or dict of arrays from a list of numbers."""
    if not isinstance(x, list | tuple | dict) or is_sparse(x) or not x:
        return False
    return all(getattr(item, "shape", ()) for item in (x.values() if isinstance(x, dict) else x))


@dataclass(frozen=True)
class Ports:
    names: tuple[str, ...] = ("",)
    form: str = "one"  # or "list" or "dict"

    @classmethod
    def like(cls, values: Any, names: Sequence[str] = (), stem: str = "input") -> "Ports":
        if isinstance(values, dict):
            return cls(tuple(values), "dict")
        if isinstance(values, list | tuple):
            return cls(tuple(names or (f"{stem}_{i}" for i in range(len(values)))), "list")
        return cls(tuple(names) or ("",))

    def join(self, values: Sequence[Any]) -> Any:
        if self.form == "one":
            return values[0]
        return list(values) if self.form == "list" else dict(zip(self.names, values))

    def split(self, given: Any, what: str, optional: Collection[str] = ()) -> list[Any]:
        """Return a value for each name. A dict or a frame pairs by name, and a list by position."""
        if self.form == "one":
            named = type(given) is dict and given.keys() == set(self.names)
            return [given[self.names[0]] if named else given]
        keys = column_names(given)
        if keys is not None and (len(self.names) > 1 or type(given) is dict):
            if unknown := [key for key in keys if key not in self.names]:
                raise ValueError(
                    f"In {what}, {unknown[0]!r} is not known. {hint(unknown[0], self.names)}"
                )
            if missing := [name for name in self.names if name not in (*keys, *optional)]:
                raise ValueError(f"In {what}, there is nothing for {missing[0]!r}.")
            return [given[name] if name in keys else None for name in self.names]
        listed = list(given) if isinstance(given, list | tuple) else [given]
        if len(listed) != len(self.names):
            raise ValueError(
                f"Expected {what} as a list of {len(self.names)}, or as a dict with the keys "
                f"{list(self.names)}; received {len(listed)}."
            )
        return listed

    def titles(self, what: str) -> list[str]:
        """What errors call each value."""
        return [what if self.form == "one" else f"{what}[{name!r}]" for name in self.names]
