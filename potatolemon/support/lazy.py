"""Attributes that are worked out when first read."""

from collections.abc import Callable
from typing import Any


class lazy:
    """`functools.cached_property`, without the lock that makes threads queue in Python 3.11."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute, self.name = compute, compute.__name__

    def __get__(self, owner: Any, _: Any = None) -> Any:
        if owner is None:
            return self
        value = owner.__dict__[self.name] = self.compute(owner)
        return value
