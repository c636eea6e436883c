"""Plain NumPy on tracked values: compute the result, and note the function's rule on the tape."""

import contextlib
import operator
import threading
from collections.abc import Iterator
from typing import Any, ClassVar, NoReturn

import numpy as np

from potatolemon.autodiff import rules
from potatolemon.support import nest
from potatolemon.support.arrays import all_finite
from potatolemon.support.lookalike import Lookalike, Options

_WAYS_OUT = (
    "Write it with NumPy's other functions, pass ops.stop_gradient(x) if no gradient should flow, "
    "or give the gradient yourself in a layer's forward."
)


class TrackingError(TypeError):
    """Something was done to a tracked value that would lose its gradient."""


class _ThisThread(threading.local):
    tapes: tuple[Any, ...] = ()  # those that are recording
    context: Any = None  # while layers are running
    added: tuple[Any, ...] = ()  # pairs of a layer and what it gave to `add_loss`
    tracing = False  # while they run on made-up values, only to show their shapes


this_thread = _ThisThread()


@contextlib.contextmanager
def thread_state(**settings: Any) -> Iterator[None]:
    """Change attributes of `this_thread` for the length of a block."""
    before = {name: getattr(this_thread, name) for name in settings}
    try:
        vars(this_thread).update(settings)
        yield
    finally:
        vars(this_thread).update(before)


def untracked() -> contextlib.AbstractContextManager[None]:
    """In this block, variables are read as ordinary arrays."""
    return thread_state(tapes=(), context=None)


def value_of(x: Any) -> Any:
    return x.value if isinstance(x, Follower) else x


class Slices:
    """A gradient for some parts of a value. A loop over its rows so needs no full array for each."""

    __array_ufunc__ = None  # so that `array + slices` comes here

    def __init__(self, like: Any, index: Any, gradient: Any) -> None:
        self.like, self.parts = like, [(index, gradient)]

    def __add__(self, other: Any) -> "Slices":
        self.parts += other.parts if type(other) is Slices else [(..., other)]
        return self

    __radd__ = __add__

    def total(self) -> Any:
        if isinstance(self.like, list):  # the several results of one step
            return [dict(self.parts).get(i) for i in range(len(self.like))]
        total = np.zeros_like(self.parts[0][1], self.like.dtype, shape=self.like.shape)
        for index, gradient in self.parts:
            rules.add_at(total, index, gradient)
        return total


class Follower(Lookalike):
    """The NumPy side of a tracked value. Outside tapes and layers, results are plain arrays."""

    level = 2
    wrap: ClassVar[Any]  # the class of results
    value: Any
    watched = False
    mask: Any = None  # for padded sequences: which steps are real
    activation: Any = None  # that it is the output of

    @property
    def shape(self) -> tuple[Any, ...]:  # type: ignore[override]
        shape: tuple[Any, ...] = self.value.shape
        return shape

    @property
    def dtype(self) -> Any:  # type: ignore[override]
        return self.value.dtype

    def handle(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        if "out" in options or not (this_thread.tapes or this_thread.context):
            return self.primitive(function, args, options)
        try:
            return super().handle(function, args, options)
        except TypeError as error:  # our version of the function lacks an argument
            if isinstance(error, TrackingError):
                raise
            return _without_rule(function, args, options, f" with these arguments ({error})")

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        if not (this_thread.tapes or this_thread.context):
            return function(*nest.mapped(value_of, args), **nest.mapped(value_of, options))
        if function in rules.SLOPES and len(args) == len(rules.SLOPES[function]) and not options:
            return _elementwise(function, args)
        if function in rules.GRADIENTS and not options.keys() & {
            "out",
            "where",
            "initial",
            "order",
        }:
            return _by_rule(function, args, options)
        return _without_rule(function, args, options)

    def __setitem__(self, index: Any, value: Any) -> None:
        raise TrackingError(
            "A tracked value cannot be changed in place, as in a[mask] = 0. Make a new one: "
            "a = np.where(mask, 0, a)."
        )

    def numpy(self) -> Any:
        """Return a copy of the value, through which no gradient flows."""
        return np.array(self.value)

    def readable(self, how: str) -> Any:
        """Return the value, unless a tape would lose track of it."""
        if self.watched and this_thread.tapes:
            _refuse(how)
        return self.value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        how = "turning a tracked value into an array (np.array, np.asarray, SciPy, array[i] = x)"
        return np.asarray(self.readable(how), dtype, copy=copy)

    def __float__(self) -> float:
        return float(self.readable("turning a tracked value into a number (float, math)"))

    def __int__(self) -> int:
        return int(self.value)

    def item(self) -> Any:
        return self.readable("turning a tracked value into a number (item)").item()

    def tolist(self) -> Any:
        return self.readable("turning a tracked value into a list").tolist()

    def __bool__(self) -> bool:
        return bool(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __repr__(self) -> str:
        return f"Tracked({self.value!r})"


def _refuse(what: str) -> NoReturn:
    raise TrackingError(f"The tape cannot follow {what}. {_WAYS_OUT}")


def _lasting(arg: Any) -> Any:
    """Return an argument's value. An array is copied, as its owner may change it before long."""
    if isinstance(arg, Follower):
        return arg.value
    return arg.copy() if this_thread.tapes and isinstance(arg, np.ndarray) else arg


def _result(value: Any) -> Any:
    """Only real numbers can have a gradient, so comparisons and indices are plain arrays."""
    return Follower.wrap(value) if getattr(value, "dtype", np.dtype(int)).kind == "f" else value


def _elementwise(function: Any, args: tuple[Any, ...]) -> Any:
    values = [np.asarray(a) if isinstance(a, list | tuple) else _lasting(a) for a in args]
    y, slopes = function(*values), rules.SLOPES[function]
    if y.dtype.kind != "f":
        return y
    watched = [i for i, arg in enumerate(args) if getattr(arg, "watched", False)]

    def backward(dy: Any) -> Iterator[Any]:
        for i in watched:
            gradient = slopes[i](dy, y, *values)
            # A zero stays zero through an infinite slope, such as one that `where` discards.
            if gradient is not dy and (isinstance(gradient, Lookalike) or not all_finite(gradient)):
                gradient = np.where(dy == 0, dy, gradient)
            yield rules.unbroadcast(gradient, values[i])

    return Follower.wrap(y).record([args[i] for i in watched], backward)


def _by_rule(function: Any, args: tuple[Any, ...], options: Options) -> Any:
    values, settings = nest.mapped(_lasting, (args, options))
    y = function(*values, **settings)
    if function is np.matmul:
        inputs, values = args, [np.asarray(v) if isinstance(v, list) else v for v in values]
    else:
        inputs = args[0] if function is np.concatenate else args[:1]
    watched = [i for i, one in enumerate(inputs) if getattr(one, "watched", False)]

    def backward(dy: Any) -> list[Any]:
        if function is operator.getitem:
            return [Slices(*values, dy)]
        if function in (np.matmul, np.concatenate):
            return [rules.GRADIENTS[function](i, dy, *values, **settings) for i in watched]
        return [rules.GRADIENTS[function](dy, y, *values, **settings)]

    result = _result(y)
    return result.record([inputs[i] for i in watched], backward) if result is not y else y


def _without_rule(function: Any, args: tuple[Any, ...], options: Options, why: str = "") -> Any:
    """Compute what needs no gradient, and refuse the rest."""
    given = [one for one in nest.leaves((args, options)) if isinstance(one, Follower)]
    name = getattr(function, "__name__", "this function")
    risky = function not in rules.FLAT and this_thread.tapes and any(one.watched for one in given)
    written = nest.leaves(options.get("out", args[0] if name in ("at", "copyto", "put") else []))
    if (risky and written) or any(type(one) is Follower.wrap for one in written):
        raise TrackingError(
            f"The tape cannot follow {name} into an existing array. Write a = a + b, not a += b, "
            "and leave out out=."
        )
    results = nest.mapped(
        _result, function(*nest.mapped(value_of, args), **nest.mapped(value_of, options))
    )
    if risky and any(isinstance(one, Follower | float) for one in nest.leaves(results)):
        _refuse(f"the function {name}{why}")
    return results
