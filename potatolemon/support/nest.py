"""Values that come alone, or in lists, tuples and dicts."""

from collections.abc import Callable, Iterable
from typing import Any


def leaves(nest: Any) -> list[Any]:
    """List the values, in order."""
    if isinstance(nest, dict):
        nest = list(nest.values())
    if isinstance(nest, list | tuple):
        return [leaf for item in nest for leaf in leaves(item)]
    return [nest]


def mapped(function: Callable[[Any], Any], nest: Any) -> Any:
    """Return the same containers, with `function` applied to each value."""
    if isinstance(nest, dict):
        return {key: mapped(function, item) for key, item in nest.items()}
    if isinstance(nest, list | tuple):
        items = [mapped(function, item) for item in nest]
        return items if isinstance(nest, list) else getattr(nest, "_make", tuple)(items)
    return function(nest)


def refilled(nest: Any, values: Iterable[Any]) -> Any:
    """Return the same containers, holding other values."""
    remaining = iter(values)
    return mapped(lambda _: next(remaining), nest)
