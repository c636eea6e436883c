"""The cheapest way to compile: note NumPy's calls as they happen, and then make just those again.

On small arrays, most time goes to the Python between the calls. Each result keeps its memory, so a
view is made only once. The calls are the same, and so are the bits.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from potatolemon.jit.tape import Array, RecordingError, allocate
from potatolemon.support import nest
from potatolemon.support.lookalike import OPERATORS, Lookalike, Options, astype
from potatolemon.support.shortcuts import REAL

Calls = list[tuple[Callable[..., Any], list[Any]]]


class Noted(Lookalike):
    """An array that adds whatever is done with it to a list of calls."""

    level = 1

    def __init__(self, calls: Calls, array: Array) -> None:
        self.calls, self.array, self.shape, self.dtype = calls, array, array.shape, array.dtype
        self.nbytes = array.nbytes

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        given, named = nest.mapped(lambda a: a.array if type(a) is Noted else a, (args, options))
        result = function(*given, **named)
        target = nest.leaves(named.pop("out", None))[0]
        direct = isinstance(function, np.ufunc) or function is np.dot
        if direct:  # which may have been given `out` by position
            count = getattr(function, "nin", 2)
            given, target = given[:count], next((a for a in given[count:] if a is not None), target)
        call = _METHODS.get(function, function)
        call = functools.partial(call, **named) if named else call
        if result is None:
            self.calls.append((call, list(given)))
            return None
        results = [np.asarray(one) for one in nest.leaves(result)]
        inputs = [a for a in nest.leaves(given) if isinstance(a, np.ndarray)]
        if direct and (results[0].ndim or function is not np.dot):
            if target is None and results[0].flags.c_contiguous and results[0].nbytes > 1024:
                # On a cache line, where vectors load quickest.
                results[0], computed = allocate(results[0].shape, results[0].dtype), results[0]
                results[0][...] = computed
            self.calls.append(_quickest(call, given, results[0]))
        elif getattr(function, "__name__", "") == "reduce":
            axis, keepdims = (*given, named.get("axis", 0))[1], named.get("keepdims", False)
            self.calls.append((function, [given[0], axis, None, results[0], keepdims]))
        elif function is astype:
            self.calls.append((operator.setitem, [results[0], ..., given[0]]))
        elif function is np.full_like and not isinstance(given[1], np.ndarray):
            self.calls.append((results[0].fill, [given[1]]))
        elif target is not None or not any(np.may_share_memory(results[0], a) for a in inputs):
            self.calls.append((_store, [results, call, *given]))
        return nest.refilled(result, [Noted(self.calls, one) for one in results])

    def opaque(self, function: Callable[..., Any], *args: Any) -> Any:
        """Note a call of a user's code, which is to run each time, whatever it does inside."""
        given = [a.array if type(a) is Noted else a for a in args]
        result = function(*given)
        results = [] if result is None else [np.array(one) for one in nest.leaves(result)]
        self.calls.append((_store, [results, function, *given]))
        return (
            result
            if result is None
            else nest.refilled(result, [Noted(self.calls, one) for one in results])
        )

    def handle(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        """Call NumPy's own functions, and not our spellings of them, unless they only ask sizes."""
        asks_size = function in (np.shape, np.ndim, np.size)
        return (super().handle if asks_size else self.primitive)(function, args, options)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.primitive(operator.setitem, (self, index, value), {})

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise RecordingError("The values would be different the next time.")

    __bool__ = __float__ = __index__ = __array__


_METHODS: dict[Any, Any] = {
    np.dot: np.ndarray.dot,
    np.take: np.ndarray.take,
    np.copy: np.ndarray.copy,
}
REAL.add(Noted)


def _quickest(call: Any, given: Any, out: Array) -> tuple[Any, list[Any]]:
    """Choose a spelling that starts sooner. NumPy converts a Python number anew at each call."""
    if call is np.matmul and out.ndim == given[0].ndim == given[1].ndim == 2 and out.size < 32_000:
        call = np.ndarray.dot if np.array_equal(given[0].dot(given[1]), out) else call
    elif out.dtype.kind == "f" and call is not np.power:
        given = [np.array(a, out.dtype) if type(a) in (int, float) else a for a in given]
    if call in (np.maximum, np.minimum):  # which take `out` only by name
        return functools.partial(call, out=out), list(given)
    return call, [*given, out]


def _store(results: list[Array], call: Callable[..., Any], *args: Any) -> None:
    values = call(*args)
    for result, value in zip(results, values if len(results) > 1 else [values]):
        result[...] = value


def _in_place(ufunc: np.ufunc) -> Any:
    return lambda self, other: ufunc(self, other, out=self)


for _name, _ufunc in OPERATORS.items():
    setattr(Noted, f"__i{_name}__", _in_place(_ufunc))


def deliver(calls: Calls, source: Noted, target: Array) -> None:
    """Note `target[...] = source`. If nothing else reads `source`, it is computed there instead."""
    array = source.array

    def touches(argument: Any) -> bool:
        return isinstance(argument, np.ndarray) and np.may_share_memory(argument, array)

    users = [args for _, args in calls if any(map(touches, nest.leaves(args)))]
    alike = array.dtype == target.dtype and array.flags.c_contiguous
    if alike and len(users) == 1 and users[0][-1] is array:
        users[0][-1] = source.array = target
    else:
        calls.append((operator.setitem, [target, ..., array]))
