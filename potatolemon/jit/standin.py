"""Arrays that take notes instead of computing.

A stand-in answers each NumPy call by recording an operation and returning another stand-in
of the right shape and dtype, so unchanged NumPy code records itself.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from potatolemon.jit.recording import Operation, Recording, RecordingError, address, place, view_at
from potatolemon.support.arrays import Array, Shape
from potatolemon.support.composites import index_parts, is_basic
from potatolemon.support.lookalike import Lookalike, Options, add_in_place_operators

# `pow` is slow, so its usual cases are spelt out.
POWERS: dict[float, Any] = {0.5: np.sqrt, 2: lambda a: a * a, 3: lambda a: a * a * a}
FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # all but ufuncs; filled in by `functions.py`


class StandIn(Lookalike):
    """An array with a shape, a dtype and a place in memory, but no values yet."""

    level = 1
    scalar = False  # like a NumPy scalar, it never changes: `a += 1` makes a new one
    weak = False  # like a Python float, it takes the precision of the array that it meets

    def __init__(self, recording: Recording, array: Array, *origin: object) -> None:
        """`origin` is whatever tells this array from others, for comparing two recordings."""
        self.recording, self.array = recording, array
        self.shape, self.dtype = array.shape, array.dtype
        self.number = recording.note(self.shape, self.dtype, origin)

    def handle(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        out = options.pop("out", None)
        out = out[0] if isinstance(out, tuple) else out
        if isinstance(function, np.ufunc) and not function.signature:
            return self.primitive(function, args, options | {"out": out})
        result = call(super().handle, function, args, options)
        return result if out is None else deliver(result, out)

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        if function in FUNCTIONS:
            return FUNCTIONS[function](*args, **options)
        if not isinstance(function, np.ufunc):
            refuse(f"np.{function.__name__}")
        from_numpy = getattr(np, function.__name__, None) is function  # SciPy has ufuncs too
        if function.nout > 1 or not from_numpy:
            refuse(f"the function {function.__name__}")
        return call(elementwise, function, args, self.recording, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(f"An array that is being recorded has no .{name}.")
        refuse(f"an array's .{name}")

    # Python wants a value here, and whichever we gave would be compiled in for good.

    def __bool__(self) -> NoReturn:  # noqa: PLE0304
        refuse("a Python branch on values (if, and, or, min, max)", "Use np.where or np.maximum.")

    def __float__(self) -> NoReturn:
        refuse("turning an array into a Python number (float, int, math)", "Use NumPy functions.")

    __int__ = __index__ = __float__

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        refuse(
            "moving values into another array (np.array, np.asarray, np.vectorize)",
            "Work on the argument itself, or on np.zeros_like of it.",
        )

    # Views cost nothing at run time: NumPy works them out now.

    def view_as(self, array: Array) -> StandIn:
        offset = address(array) - address(self.array)
        return StandIn(self.recording, array, self.number, offset, array.strides)

    def __getitem__(self, index: Any) -> StandIn:
        parts = index_parts(index)
        if not all(map(is_basic, parts)):
            return self.primitive(operator.getitem, (self, index), {})  # type: ignore[no-any-return]
        if ... in parts:
            return self.view_as(self.array[parts])
        view = self.view_as(self.array[(*parts, ...)])
        return view if view.ndim else deliver(view.copy(), None)

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, StandIn) and index.shape == self.shape and np.ndim(value) == 0:
            index, value = ..., np.where(index.astype(bool), value, self)
        parts = index_parts(index)
        if not all(map(is_basic, parts)):
            refuse("assigning through an array of indices", "Use np.where or np.add.at.")
        assign(self[parts if any(p is ... for p in parts) else (*parts, ...)], value)

    def reshape(self, *shape: Any) -> StandIn:
        array = self.array.reshape(*shape)
        copied = self.size and not np.may_share_memory(array, self.array)
        return self.copy().reshape(*shape) if copied else self.view_as(array)

    @property
    def strides(self) -> Shape:
        return self.array.strides

    def restride(self, shape: Shape, strides: Shape) -> StandIn:
        return self.view_as(view_at(self.array, shape, strides))

    def ravel(self) -> StandIn:
        return (self if self.array.flags.c_contiguous else self.copy()).reshape(-1)

    def astype(self, dtype: Any, copy: bool = True) -> StandIn:
        if not copy and dtype == self.dtype:
            return self
        return assign(empty(self.recording, self.shape, dtype), self)

    def copy(self) -> StandIn:
        return self.astype(self.dtype)

    def fill(self, value: Any) -> None:
        assign(self, value)


add_in_place_operators(StandIn)


def refuse(cause: str, advice: str = "") -> NoReturn:
    raise RecordingError(f"Can't record {cause}. {advice}".strip())


def call(ours: Callable[..., Any], function: Any, /, *args: Any, **options: Any) -> Any:
    """Call our version of a NumPy function, which may lack some of its arguments."""
    try:
        return ours(function, *args, **options)
    except RecordingError:
        raise
    except TypeError as error:
        name = f"np.{function.__name__}"
        raise RecordingError(f"Can't record this call of {name}: {error}") from error


def empty(recording: Recording, shape: Shape, dtype: Any) -> StandIn:
    return StandIn(recording, recording.temporary(shape, dtype))


def operand(recording: Recording, value: Any, dtype: Any) -> StandIn:
    """`value` as a stand-in of the given dtype. Anything but a stand-in is a constant."""
    if isinstance(value, StandIn):
        return value.astype(dtype, copy=False)
    if isinstance(value, np.ndarray) and any(
        np.may_share_memory(value, a) for a in recording.state
    ):
        return operand(
            recording, StandIn(recording, value, place(value)), dtype
        )  # reached by a closure
    constant = np.array(value, dtype, order="C")
    return StandIn(recording, constant, constant.tobytes())


def write(name: str, out: StandIn, *inputs: StandIn) -> StandIn:
    out.recording.note(name, out.number, [value.number for value in inputs])
    arrays = tuple([value.array for value in inputs])
    out.recording.operations.append(Operation(name, out.array, arrays, out.recording.lane))
    return out


def assign(out: Any, value: Any) -> StandIn:
    """`out[...] = value`."""
    if not isinstance(out, StandIn) or not out.array.flags.writeable:
        refuse("writing to an array that is not the step's own", "Make it with np.zeros_like.")
    source = value if isinstance(value, StandIn) else operand(out.recording, value, out.dtype)
    if source.shape not in (out.shape, ()):
        while source.ndim > out.ndim and len(source) == 1:
            source = source[0, ...]
        np.broadcast_to(source.array, out.shape)  # for NumPy's own error if it does not fit
    if np.may_share_memory(out.array, source.array):
        if place(out.array) == place(source.array):
            return out
        source = source.copy()  # as in `a[1:] = a[:-1]`: read everything, then write
    return write("copy", out, source)


def deliver(result: StandIn, out: Any) -> StandIn:
    """Return a fresh result, or copy it to `out`. Fusing makes that copy free."""
    if out is None or getattr(out, "scalar", False):
        result.scalar = result.ndim == 0
        return result
    if result.dtype != out.dtype and not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(f"a result of dtype {result.dtype} does not fit in {out.dtype}")
    return assign(out, result)


def apply(recording: Recording, name: str, inputs: Any, dtypes: Any, out: Any = None) -> StandIn:
    """Record an elementwise operation. `dtypes` has one entry per input, then the result's.

    The result goes straight to `out` if that changes nothing, and otherwise to a new array.
    """
    values = [
        operand(recording, value, dtype) for value, dtype in zip(inputs, dtypes, strict=False)
    ]
    shapes = {value.shape for value in values if value.shape} or {()}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    fits = isinstance(out, StandIn) and (out.shape, out.dtype) == (shape, dtypes[-1])
    if fits and out.array.flags.writeable and not out.scalar:
        overlapping = (v.array for v in values if np.may_share_memory(v.array, out.array))
        if all(place(array) == place(out.array) for array in overlapping):
            return write(name, out, *values)
    return write(name, empty(recording, shape, dtypes[-1]), *values)


def kind(value: Any) -> Any:
    """What `value` brings to NumPy's promotion: a dtype, or for weak numbers a Python type."""
    if isinstance(value, StandIn):
        return float if value.weak else value.dtype
    return type(value) if type(value) in (int, float) else np.asarray(value).dtype


def elementwise(
    ufunc: np.ufunc,
    inputs: Any,
    recording: Recording,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
) -> StandIn:
    kinds = [kind(value) for value in inputs]
    dtypes = ufunc.resolve_dtypes((*kinds, None), signature=(None,) * ufunc.nin + (dtype,))
    if ufunc is np.power and isinstance(inputs[1], int | float) and inputs[1] in POWERS:
        result = POWERS[inputs[1]](operand(recording, inputs[0], dtypes[-1]))
    else:
        result = apply(recording, ufunc.__name__, inputs, dtypes, out if where is True else None)
    if result is out:
        return result  # type: ignore[no-any-return]
    result.weak = result.dtype == float and all(isinstance(k, type) for k in kinds)
    return deliver(result if where is True else np.where(where, result, out), out)
