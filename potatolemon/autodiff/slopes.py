"""The exact slope of an elementwise function, such as an activation that comes without one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon.autodiff import rules
from potatolemon.autodiff.following import thread_state, untracked
from potatolemon.autodiff.tape import GradientTape, Tracked
from potatolemon.support import gradcheck
from potatolemon.support.arrays import all_finite
from potatolemon.support.lookalike import Lookalike, Options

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
        if y.dtype.kind != "f" and not options:
            return y
        for arg, rule in zip(args, rules.SLOPES[None if options else function]):
            if type(arg) is _Sloped:
                term = rule(arg.slope, y, *values)
                slope = term if slope is None else slope + term
        return _Sloped(y, slope)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError

    __bool__ = __array__


@np.errstate(all="ignore")
def value_and_slope(function: Function, z: Any) -> tuple[Any, Any]:
    """Try the quickest way first. A function that no rule can follow gets finite differences."""
    if type(z) is np.ndarray:
        try:
            result = function(_Sloped(z, z.dtype.type(1)))
            if all_finite(result.slope):  # only a tape can tell that a zero should stay zero
                return result.value, result.slope
        except Exception:  # if the fault is the function's own, it will raise again below
            pass
    try:
        with thread_state(tapes=(), context=None), GradientTape() as tape:
            x = tape.watch(Tracked(z))
            y = function(x)
        slope = tape.gradient(y, x)
        return y.value, np.zeros_like(z) if slope is None else slope
    except Exception:
        with untracked():
            return function(z), gradcheck.slope(function, z)
