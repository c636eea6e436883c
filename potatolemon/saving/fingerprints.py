"""Telling two layers apart by what they compute, since a file holds only their names."""

import contextlib
import math
from typing import Any

import numpy as np

from potatolemon.activations.functions import FunctionActivation
from potatolemon.autodiff.thread import apart
from potatolemon.layers import Context, Lambda, Layer
from potatolemon.layers.symbols import Symbol
from potatolemon.support import nest, registry
from potatolemon.support.arrays import Array

_SAMPLES = 12
_MOST_INPUTS = 1 << 20
CHANGED = "was changed in a way that no constructor's arguments show."


def _is_users(layer: Layer) -> bool:
    activation = layer.activation if layer.by_hand else layer
    function = isinstance(activation, FunctionActivation | Lambda)
    return function or not all(map(registry.is_built_in, (layer, activation)))


def _probe(size: int) -> Array:
    return np.linspace(-7.1, 7.3, size)  # saved files depend on these numbers


def _made_up(symbol: Any, as_ids: bool) -> Any:
    if not isinstance(symbol, Symbol):
        return symbol
    shape = [size or (_SAMPLES if axis else 1) for axis, size in enumerate(symbol.shape)]
    if math.prod(shape) > _MOST_INPUTS:
        raise MemoryError
    values = _probe(math.prod(shape)).reshape(shape)
    return (values > 0).astype(symbol.dtype) if as_ids or symbol.dtype.kind != "f" else values


def _spaced(z: Array) -> list[float]:
    """Pick a few values, evenly from the first to the last."""
    places = np.arange(_SAMPLES) * (z.size - 1) // (_SAMPLES - 1)
    return [float(value) for value in z.ravel()[places]]


@np.errstate(all="ignore")
def _sample(layer: Any, whole: bool, as_ids: bool) -> list[float]:
    samples: list[float] = []
    if layer.by_hand and not isinstance(layer.activation, Layer):
        samples += layer.activation.forward(_probe(_SAMPLES)[None]).ravel().tolist()
    if whole and layer.built_for and not getattr(layer, "wired", False):
        with contextlib.suppress(MemoryError):  # the inputs are too large to make up
            inputs, options = nest.mapped(lambda one: _made_up(one, as_ids), layer.built_for)
            context = Context(False, np.random.default_rng(0), np.dtype(np.float64), nested=True)
            outer = None if layer.by_hand else context
            # While `tracing`, no variable can be changed.
            with apart(outer, tracing=True):
                if layer.by_hand:
                    return samples + _spaced(layer.forward(*inputs, Context())[0])
                for z in nest.leaves(layer(*inputs, **options)):
                    samples += _spaced(z.value)
    return samples


def fingerprint(layer: Layer, whole: bool) -> list[float] | None:
    """Sample the layer's activation and, if `whole`, its output with the weights as they are."""
    for as_ids in [False] if layer.by_hand else [False, True]:
        with contextlib.suppress(Exception):  # it takes only some inputs
            first, second = (_sample(layer, whole, as_ids) for _ in range(2))
            return first if agree(first, second) else None  # or it draws random numbers
    return None


def agree(one: list[float] | None, other: list[float] | None) -> bool:
    """Compare loosely, since another machine may round differently."""
    if one is None or other is None or len(one) != len(other):
        return one is other
    return np.allclose(one, other, rtol=1e-4, atol=1e-5, equal_nan=True)


def for_file(layer: Layer) -> list[float] | None:
    """Sample what a user wrote. The library's own formulas do not change."""
    whole = isinstance(layer, Lambda) or not registry.is_built_in(layer)
    return fingerprint(layer, whole) if _is_users(layer) else None


def made_alike(one: Layer, other: Layer) -> bool:
    """Compare what samples can miss, such as a dropout rate, which acts only in training."""

    def makeup(layer: Layer) -> tuple[Any, ...]:
        names = registry.keywords(type(one)) - {"name", "trainable", "seed"}
        plain = {name: value for name in names if np.isscalar(value := vars(layer).get(name))}
        return type(layer).__name__, type(layer.activation).__name__, len(layer.sublayers()), plain

    return makeup(one) == makeup(other)
