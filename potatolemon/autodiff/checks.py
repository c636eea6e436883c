"""What a tape makes sure of, before and after it walks back, so that no gradient is wrong."""

import types
from itertools import repeat
from typing import Any, NoReturn

import numpy as np

from potatolemon.autodiff.following import Follower, Slices, TrackingError
from potatolemon.autodiff.thread import this_thread
from potatolemon.support import nest
from potatolemon.support.arrays import as_float

clock = types.SimpleNamespace(time=0)  # goes forward whenever a weight is changed


def watched(x: Any) -> Any:
    """Return `x` as a tracked value that tapes watch, or several of them in a list or dict."""
    if hasattr(x, "trainable"):  # a variable, which is watched unless it is frozen
        return x if x.trainable else _refuse_source(x)
    if isinstance(x, list | tuple | dict) and all(hasattr(one, "shape") for one in nest.leaves(x)):
        return nest.mapped(watched, x)
    if not isinstance(x, Follower):
        x = Follower.wrap(as_float(x).copy())
    x.value, x.watched = as_float(x.value), True
    return x


def _refuse_source(source: Any) -> NoReturn:
    if hasattr(source, "trainable"):
        raise TrackingError(f"{source.label} is not trainable, so the tape did not watch it.")
    raise TrackingError(
        f"A gradient was asked for a value that was never tracked ({type(source).__name__}). "
        "Inside the with block, write x = tape.watch(x), and compute from that x."
    )


def before_gradient(tape: Any, target: Any, sources: Any) -> set[Any]:
    """Refuse a question that the tape cannot answer rightly. Return the sources as a set."""
    if tape.spent:
        raise TrackingError("This tape has given its gradients. Use GradientTape(persistent=True).")
    if not isinstance(target, Follower):
        raise TrackingError(
            f"The target is a plain {type(target).__name__}, which no tape has seen. Compute it "
            "inside the with block, from variables or from x = tape.watch(x)."
        )
    listed = sources if type(sources) is list else nest.leaves(sources)  # most are flat already
    for source in listed:
        if not getattr(source, "watched", False):
            if isinstance(source, list | tuple | dict):
                return before_gradient(tape, target, nest.leaves(sources))
            _refuse_source(source)
    if clock.time != tape.opened:
        for _, inputs, _ in tape.steps:
            for one in inputs:
                if getattr(one, "changed", 0) > tape.opened:
                    raise TrackingError(
                        f"{one.label} has changed since the tape was opened, so its record is out "
                        "of date. Take all the gradients first, and then apply them."
                    )
    return set(listed)


def after_gradient(tape: Any, gradients: dict[Any, Any], sources: Any) -> Any:
    """Return each source's gradient, as an array of its own."""
    doubt, tape.doubt = tape.doubt, None
    if doubt and any(getattr(one, "initializer", None) for one in nest.leaves(sources)):
        raise TrackingError(doubt)
    flat = type(sources) is list and all(map(isinstance, sources, repeat(Follower)))
    listed = sources if flat else nest.leaves(sources)
    results, given = [], set()
    for source in listed:
        gradient = gradients.get(source)
        if type(gradient) is Slices:
            gradient = gradient.total()
        if type(gradient) is np.ndarray:
            # Adding passes one array on to both terms, and summing passes a read-only view.
            if gradient.base is not None or id(gradient) in given:
                gradient = gradient.copy()
            given.add(id(gradient))
        results.append(gradient)
    if this_thread.tapes:  # an outer tape must not mistake these gradients for constants
        results = [
            None if one is None else Follower.wrap(one).record([source], _no_higher_derivatives)
            for one, source in zip(results, listed)
        ]
    return results if flat else nest.refilled(sources, results)


def _no_higher_derivatives(_: Any) -> NoReturn:
    raise TrackingError(
        "The target depends on a gradient, and gradients of gradients are not supported. To treat "
        "it as a constant, pass it through ops.stop_gradient."
    )
