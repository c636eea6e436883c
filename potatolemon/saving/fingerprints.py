"""Telling two layers apart by what they compute, since a file holds only their names."""

import math

import numpy as np

from potatolemon import activations
from potatolemon.layers.base import Context, Layer
from potatolemon.support import registry
from potatolemon.support.arrays import Array

_SAMPLES = 12
_MOST_INPUTS = 1 << 20


def _is_users(layer: Layer) -> bool:
    function = isinstance(layer.activation, activations.FunctionActivation)
    return function or not all(map(registry.is_built_in, (layer, layer.activation)))


def _probe(size: int) -> Array:
    return np.linspace(-7.1, 7.3, size)  # saved files depend on these numbers


@np.errstate(all="ignore")
def _sample(layer: Layer, whole: bool) -> list[float]:
    samples: list[float] = layer.activation.forward(_probe(_SAMPLES)[None]).ravel().tolist()
    if whole:
        shape = [size or _SAMPLES for size in next(iter(layer.shapes))]
        if math.prod(shape) <= _MOST_INPUTS:
            z = layer.forward(_probe(math.prod(shape)).reshape(1, *shape), Context())[0].ravel()
            samples += z[np.arange(_SAMPLES) * (len(z) - 1) // (_SAMPLES - 1)].tolist()
    return samples


def fingerprint(layer: Layer, whole: bool) -> list[float] | None:
    """Sample the layer's activation and, if `whole`, its `forward` with the weights as they are."""
    try:
        first, second = (_sample(layer, whole and layer.built) for _ in range(2))
    except Exception:  # it takes only some inputs, such as ids
        return None
    return first if agree(first, second) else None  # or it draws random numbers


def agree(one: list[float] | None, other: list[float] | None) -> bool:
    """Compare loosely, since another machine may round differently."""
    if one is None or other is None or len(one) != len(other):
        return one is other
    return np.allclose(one, other, rtol=1e-4, atol=1e-5, equal_nan=True)


def for_file(layer: Layer) -> list[float] | None:
    """Sample what a user wrote. The library's own formulas do not change."""
    return fingerprint(layer, not registry.is_built_in(layer)) if _is_users(layer) else None
