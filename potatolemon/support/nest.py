"""Values that come alone, or in lists, tuples and dicts."""

from collections.abc import Callable, Iterable
from typing import Any

_CONTAINERS = list, tuple, dict


def leaves(nest: Any) -> list[Any]:
    """List the values, in order."""
    if not isinstance(nest, _CONTAINERS):
        return [nest]
    return [
        leaf
        for item in (nest.values() if isinstance(nest, dict) else nest)
        for leaf in leaves(item)
    ]


def mapped(function: Callable[[Any], Any], nest: Any) -> Any:
    """Return the same containers, with `function` applied to each value."""
    if not isinstance(nest, _CONTAINERS):
        return function(nest)
    if isinstance(nest, dict):
        return {key: mapped(function, item) for key, item in nest.items()}
    items = [mapped(function, item) for item in nest]
    return items if isinstance(nest, list) else getattr(nest, "_make", tuple)(items)


def refilled(nest: Any, values: Iterable[Any]) -> Any:
    """Return the same containers, holding other values."""
    remaining = iter(values)
    return mapped(lambda _: next(remaining), nest)
