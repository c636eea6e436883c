"""Scores that are worked out only if somebody reads them.

A batch callback is handed the logs after every step. To score all the rows so far each time, for a
callback that looks only at the loss, would take quadratic time.
"""

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, NamedTuple


class Deferred(NamedTuple):
    compute: Callable[[], Any]


class DeferringDict(dict[str, Any]):
    """A dict that replaces a `Deferred` value with its result on first reading."""

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if isinstance(value, Deferred):
            value = self[key] = value.compute()
        return value

    def __iter__(self) -> Iterator[str]:
        # With this defined, `dict(logs)`, `**logs`, `|` and `copy` go through `__getitem__`.
        return super().__iter__()

    def popitem(self) -> tuple[str, Any]:
        key, value = super().popitem()
        return key, value.compute() if isinstance(value, Deferred) else value

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    # A dict's own versions of these would read the stored values directly.
    get: Any = MutableMapping.get
    items: Any = MutableMapping.items
    values: Any = MutableMapping.values
    pop: Any = MutableMapping.pop
    setdefault: Any = MutableMapping.setdefault
    __eq__: Any = MutableMapping.__eq__
    __hash__ = None
    __ne__: Any = object.__ne__
