"""Checks on what callers type. A wrong name or setting is an error, and is never ignored."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def hint(wrong: object, known: Iterable[str]) -> str:
    """Say which known name was probably meant, or list them if none is near."""
    import difflib

    names = sorted(known)
    by_initials = [name for name in names if "".join(w[:1] for w in name.split("_")) == wrong]
    nearest = by_initials or difflib.get_close_matches(str(wrong), names, n=1, cutoff=0.7)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"The choices are: {', '.join(names) or 'none'}."


def reject_unknown(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise TypeError(f"{owner} does not support the argument {name!r}. {hint(name, known)}")


def reject_words(parameters: Iterable[inspect.Parameter], given: Mapping[str, object]) -> None:
    """Refuse text for a switch, where even "False" would count as true."""
    for p in parameters:
        if isinstance(p.default, bool) and isinstance(given.get(p.name), str):
            raise ValueError(f"{p.name} must be True or False; received {given[p.name]!r}.")


def strict(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function answer an unknown keyword with the nearest right one."""
    parameters = inspect.signature(function).parameters
    known = set(parameters) - {"self"}
    switches = [p for p in parameters.values() if isinstance(p.default, bool)]
    owner = "The constructor" if function.__name__ == "__init__" else function.__name__

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs:
            reject_unknown(owner, kwargs, known)
            if switches:
                reject_words(switches, kwargs)
        return function(*args, **kwargs)

    return checked


def explain_missing_names(module: ModuleType) -> None:
    """Make a module answer a name that it lacks with the nearest one that it has."""

    def own(value: object) -> bool:
        return getattr(value, "__module__", None) == module.__name__

    def missing(name: str) -> None:
        defined = (n for n, value in vars(module).items() if n[0] != "_" and own(value))
        known = vars(module).get("__all__") or defined
        nearest = "" if name[0] == "_" else hint(name, known)
        raise AttributeError(f"{module.__name__}.{name} is not supported. {nearest}")

    vars(module).setdefault("__getattr__", missing)


def whole(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number from {least} up; received {value!r}.")
    return int(value)


def number(
    name: str, value: Any, least: float = -math.inf, below: float = math.inf, *, zero: bool = True
) -> float:
    """Return a Python float, which unlike a NumPy one never widens a float32 array."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (real and least <= value < below and (zero or value != 0)):
        interval = f"{'[' if zero and math.isfinite(least) else '('}{least:g}, {below:g})"
        raise ValueError(f"{name} must be a finite number in {interval}; received {value!r}.")
    return float(value)


def choice(name: str, value: R, choices: Collection[object]) -> R:
    if value not in choices:
        raise ValueError(f"{name}={value!r} is not supported. {hint(value, map(str, choices))}")
    return value
