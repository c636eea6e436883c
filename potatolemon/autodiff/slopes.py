"""The exact slope of an elementwise function, such as an activation that comes without one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon.autodiff import rules
from potatolemon.autodiff.tape import GradientTape, Tracked
from potatolemon.autodiff.thread import untracked
from potatolemon.support import gradcheck
from potatolemon.support.arrays import all_finite
from potatolemon.support.lookalike import Lookalike, Options
from potatolemon.support.shortcuts import REAL, each_time

Function = Callable[[Any], Any]


class _Sloped(Lookalike):
    """A value that carries its slope along. With one input, the tape's rules work forwards too."""

    level = 2

    def __init__(self, value: Any, slope: Any) -> None:
        self.value, self.slope, self.shape, self.dtype = value, slope, value.shape, value.dtype

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        values = [arg.value if type(arg) is _Sloped else arg for arg in args]
        if hasattr(function, "backward"):  # an activation, which knows its own chain rule
            y = function.forward(self.value)
            return _Sloped(y, function.backward(self.value, y, self.slope))
        y, slope = function(*values), None
        if options:
            raise TypeError("Only a tape can follow a call with options.")
        if y.dtype.kind != "f":
            return y
        for arg, rule in zip(args, rules.SLOPES[function]):
            if type(arg) is _Sloped:
                term = rule(arg.slope, y, *values)
                slope = term if slope is None else slope + term
        return _Sloped(y, slope)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError

    __bool__ = __array__


@np.errstate(all="ignore")
def value_and_slope(function: Function, z: Any, pure: bool = True) -> Any:
    """Carry the slope forwards if every call has an elementwise rule, and otherwise use a tape.

    A function that is not `pure` may differ from call to call, so its NumPy calls are not replayed.
    """
    if type(z) is np.ndarray or (pure and type(z) in REAL):
        try:
            result = function(_Sloped(z, z.dtype.type(1)))
            slope = result.slope
            if slope.shape != z.shape:
                slope = slope * np.ones_like(z)
        except Exception:  # if the function itself is at fault, it will raise again below
            pass
        else:
            each_time(_mend, function, z, slope)
            return result.value, slope
    return each_time(_by_tape, function, z)


def _mend(function: Function, z: Any, slope: Any) -> None:
    """Only a tape can tell that a zero should stay zero, where it meets an infinite slope."""
    if not all_finite(slope):
        slope[...] = _by_tape(function, z)[1]


def _by_tape(function: Function, z: Any) -> tuple[Any, Any]:
    """A function that no rule can follow gets finite differences."""
    with untracked():
        try:
            with GradientTape() as tape:
                x = tape.watch(Tracked(z))
                y = function(x)
            slope = tape.gradient(y, x)
            return y.value, np.zeros_like(z) if slope is None else slope
        except Exception:
            return function(z), gradcheck.slope(function, z).astype(z.dtype)
