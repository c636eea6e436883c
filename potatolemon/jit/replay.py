"""The cheapest way to compile: note NumPy's calls as they happen, and then make just those again.

On small arrays, most time goes to the Python between the calls. Each result keeps its memory, so a
view is made only once. The calls are the same, and so are the bits.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from potatolemon.jit.recording import RecordingError, allocate
from potatolemon.support import nest, parallel
from potatolemon.support.arrays import Array
from potatolemon.support.lookalike import Lookalike, Options, add_in_place_operators, astype
from potatolemon.support.shortcuts import REAL

NumPyCall = tuple[Callable[..., Any], list[Any]]
_METHODS: dict[Any, Any] = {np.dot: np.ndarray.dot, np.take: np.ndarray.take}  # quicker to call


class Notes:
    def __init__(self) -> None:
        self.calls: list[NumPyCall] = []
        self.spare: defaultdict[Any, list[Array]] = defaultdict(list)  # memory that is free again
        self.spare_by_lane: defaultdict[int, Any] = defaultdict(lambda: defaultdict(list))
        self.lent: list[Any] = []  # arrays that a user's code may keep, so they are never spare

    def home_for(self, result: Array) -> "Noted":
        """Move a new result to memory that was in use a moment ago, and so is still in cache."""
        if not (result.flags.c_contiguous and result.dtype.kind == "f" and result.ndim):
            return Noted(self, result)
        spare = self.spare[result.shape, result.dtype]
        array = spare.pop() if spare else allocate(result.shape, result.dtype)
        array[...] = result
        return Noted(self, array, _Lease(spare, array))

    def map(self, work: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`list(map(work, *arguments))`, whose pieces are to be replayed side by side."""
        if any(self.spare is one for one in self.spare_by_lane.values()):  # inside such a piece
            return list(map(work, *arguments))
        before, lanes, results = (self.calls, self.spare), [], []
        for i, given in enumerate(zip(*arguments)):
            self.calls, self.spare = [], self.spare_by_lane[i]  # so that threads share no memory
            results.append(work(*given))
            lanes.append(self.calls)
        self.calls, self.spare = before
        self.calls.append((_side_by_side, [lanes]))
        return results

    def deliver(self, source: "Noted", target: Array) -> None:
        """Note `target[...] = source`. If nothing else reads `source`, it is computed there."""
        array = source.array

        def touching(arguments: list[Any]) -> list[Array]:
            arrays = (one for one in nest.leaves(arguments) if isinstance(one, np.ndarray))
            return [one for one in arrays if np.may_share_memory(one, array)]

        last: list[Any]
        call, last = next((one for one in self.calls[::-1] if touching(one[1])), (None, [None]))
        computes = isinstance(call, np.ufunc) or call is np.ndarray.dot
        alike = array.dtype == target.dtype and array.flags.c_contiguous
        if computes and alike and last[-1] is array and len(touching(last)) == 1:
            last[-1] = source.array = target
        else:
            self.calls.append((operator.setitem, [target, ..., array]))


class _Lease:
    """Held by an array and its views. When the last of them is gone, their memory is free."""

    def __init__(self, spare: list[Array], array: Array) -> None:
        self.spare, self.array = spare, array

    def __del__(self) -> None:
        self.spare.append(self.array)


class Noted(Lookalike):
    """An array that adds whatever is done with it to the notes."""

    level = 1

    def __init__(self, notes: Notes, array: Array, lease: _Lease | None = None) -> None:
        self.notes, self.array, self.lease = notes, array, lease
        self.shape, self.dtype = array.shape, array.dtype
        self.nbytes, self.flags = array.nbytes, array.flags

    def handle(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        """Call NumPy's own functions, and not our spellings of them, unless they only ask sizes."""
        asks_size = function in (np.shape, np.ndim, np.size)
        return (super().handle if asks_size else self.primitive)(function, args, options)

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        """Make the call, and note one that writes the same result to the same memory again."""
        given, named = nest.mapped(_array_of, (args, options))
        values = function(*given, **named)
        call, calls = _METHODS.get(function, function), self.notes.calls
        has_target = nest.leaves(named.pop("out", None))[0] is not None
        call = functools.partial(call, **named) if named else call
        if values is None:
            calls.append((call, list(given)))
            return None
        if isinstance(values, list | tuple):
            raise RecordingError("The function gives several arrays.")
        values = np.asarray(values)
        sources = [one for one in nest.leaves((args, options)) if type(one) is Noted]
        shared = next((one for one in sources if np.may_share_memory(values, one.array)), None)
        if shared is None:
            result = self.notes.home_for(values)
        else:
            result = Noted(self.notes, values, shared.lease)
        is_view = shared is not None and not has_target
        out = result.array
        if isinstance(function, np.ufunc) or (function is np.dot and out.ndim):
            calls.append(_quickest(call, given[: getattr(function, "nin", 2)], out))
        elif getattr(function, "__name__", "") == "reduce":
            axis, keepdims = (*given, named.get("axis", 0))[1], named.get("keepdims", False)
            calls.append((function, [given[0], axis, None, out, keepdims]))
        elif function in (astype, np.copy, np.ndarray.copy):
            calls.append((operator.setitem, [out, ..., given[0]]))
        elif function in (np.zeros_like, np.ones_like):
            calls.append((out.fill, [function is np.ones_like]))
        elif not (is_view or function is np.empty_like):  # which need no call
            calls.append((_store, [[out], call, *given]))
        return result

    def opaque(self, function: Callable[..., Any], *args: Any) -> Any:
        """Note a call of a user's code, which is to run each time, whatever it does inside."""
        self.notes.lent += args
        given = [*map(_array_of, args)]
        values = function(*given)
        arrays = [] if values is None else [np.array(one) for one in nest.leaves(values)]
        self.notes.calls.append((_store, [arrays, function, *given]))
        if values is None:
            return None
        return nest.refilled(values, [Noted(self.notes, array) for array in arrays])

    def copy(self) -> Any:
        return self.primitive(np.ndarray.copy, (self,), {})  # in C order, unlike `np.copy`

    def __setitem__(self, index: Any, value: Any) -> None:
        self.primitive(operator.setitem, (self, index, value), {})

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise RecordingError("The values would be different the next time.")

    __bool__ = __float__ = __index__ = __array__


REAL.add(Noted)
add_in_place_operators(Noted)


def run(calls: list[NumPyCall]) -> None:
    for function, arguments in calls:
        function(*arguments)


def _side_by_side(lanes: list[list[NumPyCall]]) -> None:
    with parallel.team() as team:
        team.map(run, lanes)


def _array_of(value: Any) -> Any:
    return value.array if type(value) is Noted else value


def _quickest(call: Any, given: Any, out: Array) -> NumPyCall:
    """Choose the spelling with least overhead. NumPy converts a Python number anew at each call."""
    if call is np.matmul and out.ndim == given[0].ndim == given[1].ndim == 2 and out.size < 32_000:
        call = np.ndarray.dot if np.array_equal(given[0].dot(given[1]), out) else call
    elif out.dtype.kind == "f" and call is not np.power:
        given = [np.array(a, out.dtype) if type(a) in (int, float) else a for a in given]
    if call in (np.maximum, np.minimum):  # which take `out` only by name
        return _by_name, [call, *given, out]
    return call, [*given, out]


def _by_name(ufunc: np.ufunc, a: Any, b: Any, out: Array) -> None:
    ufunc(a, b, out=out)


def _store(arrays: list[Array], call: Callable[..., Any], *args: Any) -> None:
    for array, value in zip(arrays, nest.leaves(call(*args))):
        array[...] = value
