"""Plain NumPy on tracked values: compute the result, and note the function's rule on the tape."""

import operator
from collections.abc import Iterator
from typing import Any, ClassVar, NoReturn

import numpy as np

from potatolemon.autodiff import masks, rules
from potatolemon.autodiff.thread import this_thread
from potatolemon.support import nest
from potatolemon.support.arrays import all_finite
from potatolemon.support.lookalike import Lookalike, Options, level_of

_WAYS_OUT = (
    "Write it with NumPy's other functions, pass ops.stop_gradient(x) if no gradient should flow, "
    "or give the gradient yourself in a layer's forward."
)
# The options that the rules allow for. Others, such as `where` and `order`, change the gradient.
_OPTIONS = {"axis", "axes", "keepdims", "dtype", "shape", "newshape", "indices"}
_WRITERS = {"at", "copyto", "put", "put_along_axis", "putmask", "place", "fill_diagonal"}


class TrackingError(TypeError):
    """Something was done to a tracked value that would lose its gradient."""


def is_followed(x: Any) -> bool:
    """Say if what is computed from `x` must be a tracked value too, for a tape or for a layer."""
    return isinstance(x, Follower) and bool(this_thread.tapes or this_thread.context)


def value_of(x: Any) -> Any:
    return x.value if isinstance(x, Follower) else x


class Slices:
    """A gradient for some parts of a value, so that a loop over rows makes no full arrays."""

    __array_ufunc__ = None  # so that `array + slices` comes here

    def __init__(self, like: Any, index: Any, gradient: Any) -> None:
        self.like, self.parts = like, [(index, gradient)]

    def __add__(self, other: Any) -> "Slices":
        self.parts += other.parts if type(other) is Slices else [(..., other)]
        return self

    __radd__ = __add__

    def total(self) -> Any:
        if isinstance(self.like, list):  # the several results of one step
            return list(map(dict(self.parts).get, range(len(self.like))))
        # While a step is compiled, only a stand-in for an array can have stand-ins added to it.
        kind = max((part for _, part in self.parts), key=level_of)
        total = np.zeros_like(kind, self.like.dtype, shape=self.like.shape)
        for index, gradient in self.parts:
            rules.add_at(total, index, gradient)
        return total


class Follower(Lookalike):
    """The base class of `Tracked`, which lets NumPy's functions and operators work on it.

    Outside tapes and layers, results are plain arrays, unless they have a mask to carry.
    """

    level = 2
    wrap: ClassVar[Any]  # `Tracked`, the class of results, which `tape.py` defines and sets here
    value: Any
    watched = False
    changeable = False  # whether `value` may be overwritten
    mask: Any = None  # for padded sequences: which steps are real
    activation: Any = None  # the activation that gave this value, if one did

    @property
    def shape(self) -> tuple[Any, ...]:  # type: ignore[override]
        shape: tuple[Any, ...] = self.value.shape
        return shape

    @property
    def dtype(self) -> Any:  # type: ignore[override]
        return self.value.dtype

    def handle(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        followed = this_thread.tapes or this_thread.context or _padded(nest.leaves(args))
        if "out" in options or not followed:
            return self.primitive(function, args, options)
        try:
            return super().handle(function, args, options)
        except TypeError as error:  # our version of the function lacks an argument
            if isinstance(error, TrackingError):
                raise
            y = _without_rule(function, args, options, f" with these arguments ({error})")
            return _with_mask(y, function, args, options)

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        if function is rules.unmask and self.mask is not None:
            return _follow(np.where, (masks.widened(self.mask, self.ndim), self, 0), {})
        return _with_mask(_follow(function, args, options), function, args, options)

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


def _follow(function: Any, args: tuple[Any, ...], options: Options) -> Any:
    if not (this_thread.tapes or this_thread.context):
        values, settings = nest.mapped(value_of, (args, options))
        y = function(*values, **settings)
        return y.copy() if function is rules.stop_gradient else y
    if function in rules.SLOPES and len(args) == len(rules.SLOPES[function]) and not options:
        return _elementwise(function, args)
    # A further positional argument would be one that the rule knows nothing of.
    usual = 0 < len(args) <= (3 if function is np.take_along_axis else 2)
    if function in rules.GRADIENTS and usual and options.keys() <= _OPTIONS:
        return _by_rule(function, args, options)
    return _without_rule(function, args, options)


def _padded(values: Any) -> list[Follower]:
    return [x for x in values if isinstance(x, Follower) and x.mask is not None]


def _with_mask(y: Any, function: Any, args: tuple[Any, ...], options: Options) -> Any:
    """Pass the masks of padded arguments on to the result `y`."""
    given = args[0] if function is np.concatenate and type(args[0]) in (list, tuple) else args
    padded = _padded(given)
    if not (padded and hasattr(y, "dtype")):
        return y
    if function in (np.full_like, np.empty_like):  # they read only the shape
        return y
    if all(masks.survives(x, y, function, args, options) for x in padded):
        y = y if isinstance(y, Follower) else _result(y, watched=False)
        if isinstance(y, Follower):
            y.mask = masks.combined([x.mask for x in padded], y)
    elif not getattr(this_thread.context, "handles_mask", False):
        raise TrackingError(
            f"Here {function.__name__} mixes or cuts the steps of padded sequences, so the padding "
            "would count. Use a layer that skips it, such as GlobalAveragePooling1D, or "
            "ops.unmask(x), which puts zeros there. To look at the values, use x.numpy()."
        )
    return y


def _lasting(arg: Any) -> Any:
    """Return an argument's value: a copy, if it could change unnoticed before the walk back."""
    if isinstance(arg, Follower):
        unguarded = arg.changeable and not arg.watched  # the tape checks those that it watches
        return arg.value.copy() if unguarded and this_thread.tapes else arg.value
    return arg.copy() if this_thread.tapes and isinstance(arg, np.ndarray) else arg


def _result(value: Any, watched: Any) -> Any:
    """Only real numbers can have a gradient, so comparisons and indices are plain arrays."""
    kind = value.dtype.kind if hasattr(value, "dtype") else "i"
    if kind in "cO" and watched and this_thread.tapes:
        _refuse(f"values of dtype {value.dtype}")
    return Follower.wrap(value) if kind == "f" else value


def _unlisted(arg: Any) -> Any:
    """Turn a list into an array, which is refused if it would hide a tracked value."""
    return np.asarray(arg) if isinstance(arg, list | tuple) else arg


def _elementwise(function: Any, args: tuple[Any, ...]) -> Any:
    values = [_lasting(_unlisted(arg)) for arg in args]
    y, slopes = function(*values), rules.SLOPES[function]
    watched = [i for i, arg in enumerate(args) if isinstance(arg, Follower) and arg.watched]

    def backward(dy: Any) -> Iterator[Any]:
        for i in watched:
            gradient = slopes[i](dy, y, *values)
            # A zero stays zero through an infinite slope, such as one that `where` discards.
            if gradient is not dy and (isinstance(gradient, Lookalike) or not all_finite(gradient)):
                gradient = np.where(dy == 0, dy, gradient)
                if function in (np.maximum, np.minimum):  # the loser gets 0, even of an infinity
                    gradient = np.where(values[i] == y, gradient, 0)
            yield rules.unbroadcast(gradient, values[i])

    result = _result(y, watched)
    return result.record([args[i] for i in watched], backward) if result is not y else y


def _by_rule(function: Any, args: tuple[Any, ...], options: Options) -> Any:
    if function is np.concatenate:
        inputs = [_unlisted(one) for one in args[0]]
        args = inputs, *args[1:]
    else:
        inputs = [_unlisted(one) for one in args[: 2 if function is np.matmul else 1]]
        args = *inputs, *args[len(inputs) :]
    values, settings = nest.mapped(_lasting, (args, options))
    y = function(*values, **settings)
    watched = [i for i, one in enumerate(inputs) if isinstance(one, Follower) and one.watched]

    def backward(dy: Any) -> list[Any]:
        if function is operator.getitem:
            return [Slices(values[0], values[1], dy)]
        if function is np.matmul:
            return [rules.GRADIENTS[function](i, dy, *values, **settings) for i in watched]
        gradient = rules.GRADIENTS[function](dy, y, *values, **settings)
        if function is np.concatenate:  # which has one for each array, in the dtype of the result
            return [gradient[i].astype(values[0][i].dtype, copy=False) for i in watched]
        return [gradient]

    result = _result(y, watched)
    return result.record([inputs[i] for i in watched], backward) if result is not y else y


def _without_rule(function: Any, args: tuple[Any, ...], options: Options, why: str = "") -> Any:
    """Compute what needs no gradient, and refuse the rest."""
    name = getattr(function, "__name__", "this function")
    # Of the arguments of `full_like`, only the fill value has a gradient.
    given = args[1:] if function is np.full_like else () if function in rules.FLAT else args
    watched = any(isinstance(x, Follower) and x.watched for x in nest.leaves((given, options)))
    risky = watched and this_thread.tapes
    written = nest.leaves(options.get("out", args[:1] if name in _WRITERS else []))
    if (risky and written) or any(isinstance(x, Follower) and not x.changeable for x in written):
        raise TrackingError(
            f"The tape cannot follow {name} into an existing array. Write a = a + b, not a += b, "
            "and leave out out=."
        )
    values, settings = nest.mapped(value_of, (args, options))
    if function is rules.stop_gradient and args[0].changeable:
        values = [values[0].copy()]
    results = nest.mapped(lambda y: _result(y, risky), function(*values, **settings))
    if risky and any(isinstance(one, Follower | float) for one in nest.leaves(results)):
        _refuse(f"the function {name}{why}")
    return results
