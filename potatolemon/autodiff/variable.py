"""A weight: a tracked value that lasts from step to step."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from potatolemon.autodiff.checks import clock
from potatolemon.autodiff.following import TrackingError, value_of
from potatolemon.autodiff.tape import Tracked
from potatolemon.autodiff.thread import this_thread
from potatolemon.support.arrays import Shape, all_finite, as_float
from potatolemon.support.lookalike import Lookalike, Options, add_in_place_operators


class _Undrawn:
    """A declared weight's `value`, until a model draws one with its own seed and dtype."""

    def __get__(self, variable: Any, _: Any) -> Any:
        if variable is None:
            return self
        if this_thread.tracing:
            return np.broadcast_to(np.float32(1), variable.shape)
        variable.value = variable.initializer(variable.shape)
        return variable.value


class Variable(Tracked):
    """An array that a tape always watches, and that an optimizer may change.

    It reads as an array. A NumPy array of floats keeps its dtype; other values become float32.
    """

    value: Any = _Undrawn()
    shape: Shape = ()
    changeable = True
    initializer: Any = None  # if a layer declared it
    listed = True  # False for bookkeeping that `get_weights` leaves out
    changed = 0  # when it was last changed, by `checks.clock`
    edits = 0  # one count for the class: it rises when a model's list of variables may be stale

    def __init__(
        self,
        value: ArrayLike | None,
        *,
        dtype: DTypeLike | None = None,
        trainable: bool = True,
        name: str | None = None,
        regularizer: Any = None,
    ) -> None:
        if value is not None:
            has_floats = getattr(value, "dtype", np.dtype(int)).kind == "f"
            dtype = dtype or (None if has_floats else np.float32)
            self.value = np.array(as_float(np.asarray(value)), dtype)
            self.shape = self.value.shape
            if self.value.dtype.char not in "fd":
                raise ValueError(f"A variable is float32 or float64; received {self.value.dtype}.")
        self.name, self._regularizer = name or "", regularizer
        self.learnable = self.watched = trainable  # `learnable` does not change with freezing

    @property
    def trainable(self) -> bool:
        return self.watched

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self.watched = bool(trainable)
        Variable.edits += 1

    @property
    def regularizer(self) -> Any:
        return self._regularizer

    @regularizer.setter
    def regularizer(self, regularizer: Any) -> None:
        self._regularizer = regularizer
        Variable.edits += 1

    @property
    def drawn(self) -> bool:
        return "value" in vars(self)

    @property
    def label(self) -> str:
        return f"The variable {self.name!r}" if self.name else f"A variable of shape {self.shape}"

    def checked(self, new: Any, label: str) -> Any:
        """Return `new` as this variable would hold it, or say why it cannot."""
        new = value_of(new)
        with np.errstate(over="ignore"):
            new = as_float(new).astype(self.dtype)
        if new.shape != self.shape:
            raise ValueError(f"{label} has shape {self.shape}; received {new.shape}.")
        if not (isinstance(new, Lookalike) or this_thread.context or all_finite(new)):
            raise ValueError(f"{label} would have NaN or infinite values.")
        return new

    def assign(self, value: Any) -> None:
        """Replace the values, keeping the shape."""
        self[...] = self.checked(value, self.label)

    def assign_add(self, change: Any) -> None:
        self.assign(self.value + value_of(change))

    def assign_sub(self, change: Any) -> None:
        self.assign(self.value - value_of(change))

    def _will_change(self) -> None:
        if self.watched and this_thread.tapes:
            raise TrackingError(
                f"{self.label} cannot be changed while a tape records it. For a new value that "
                "leaves it as it is, write w = w - 1, not w -= 1."
            )
        if self.learnable:
            self.changed = clock.time = clock.time + 1

    def __setitem__(self, index: Any, value: Any) -> None:
        self._will_change()
        if not this_thread.tracing:
            self.value[value_of(index)] = value_of(value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        followed = this_thread.tapes or this_thread.context
        if options or followed or len(args) > 2 or type(args[0]) is not np.ndarray:
            return super().__array_ufunc__(ufunc, method, *args, **options)
        # A shortcut for `x @ w` and the like in a user's `forward`, where no tape is watching.
        return getattr(ufunc, method)(*map(value_of, args))

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        out = options.get("out")
        if out is self or (isinstance(out, tuple) and out[0] is self):
            self[...] = function(*args, **{k: v for k, v in options.items() if k != "out"})
            return self
        return super().primitive(function, args, options)

    def __eq__(self, other: object) -> Any:
        """Two variables are equal if they are the same one, so that `w in weights` works."""
        return self is other if isinstance(other, Variable) else super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return self is not other if isinstance(other, Variable) else super().__ne__(other)

    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"A variable has no {name!r}.")
        return getattr(self.readable(f"an array's .{name}"), name)

    def __repr__(self) -> str:
        return f"Variable({self.value if self.drawn else self.shape!r}, name={self.name!r})"


add_in_place_operators(Variable, lambda ufunc, w, other: w.primitive(ufunc, (w, other), {"out": w}))
