"""Keras's names for array functions. They work on arrays, tracked values and symbols alike.

Most are NumPy's own, which you may as well call directly. New arrays are float32.
"""

import math
from typing import Any

import numpy as np

from potatolemon import activations
from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.rules import stop_gradient as stop_gradient
from potatolemon.autodiff.rules import unmask as unmask
from potatolemon.autodiff.tape import Tracked
from potatolemon.support import nest
from potatolemon.support.arguments import hint
from potatolemon.support.lookalike import Lookalike

_FROM_NUMPY = """
abs add all any argmax argmin argsort broadcast_to clip concatenate cos cumsum divide dot einsum
equal exp expand_dims flip floor greater less log log1p logical_and logical_not logical_or matmul
max maximum mean min minimum moveaxis multiply not_equal ones_like pad power prod repeat reshape
roll round shape sign sin sort split sqrt square squeeze stack std subtract sum swapaxes
take_along_axis tanh tensordot tile transpose tril triu var where zeros_like
"""
_ACTIVATIONS = "log_softmax mish relu selu sigmoid silu softplus"
globals().update({name: getattr(np, name) for name in _FROM_NUMPY.split()})
globals().update({name: getattr(activations, name) for name in _ACTIVATIONS.split()})


def _like(sizes: Any) -> Any:
    """In an export, a size may be no number. NumPy then hands the call to that object."""
    return next((size for size in nest.leaves(sizes) if isinstance(size, Lookalike)), None)


def full(shape: Any, fill_value: Any, dtype: Any = "float32") -> Any:
    return np.full(shape, fill_value, dtype, like=_like(shape))


def zeros(shape: Any, dtype: Any = "float32") -> Any:
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any = "float32") -> Any:
    return full(shape, 1, dtype)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    ends = (0, start, step) if stop is None else (start, stop, step)
    values = np.arange(*ends, like=_like(ends))
    return values.astype(dtype or (np.float32 if values.dtype.kind == "f" else values.dtype))


def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = "float32"
) -> Any:
    return np.linspace(start, stop, num, endpoint, dtype=dtype)


def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = "float32") -> Any:
    return np.eye(N, M, k, dtype)


def array(x: Any, dtype: Any = None) -> Any:
    """Make an array, also from a list of tracked values."""
    if isinstance(x, list | tuple) and _like(x) is not None:
        x = np.stack([array(item) for item in x])
    elif not hasattr(x, "dtype"):
        x = np.asarray(x)
        x = x.astype(np.float32) if x.dtype.kind == "f" and dtype is None else x
    return x.astype(dtype or x.dtype, copy=False)


def cast(x: Any, dtype: Any) -> Any:
    return array(x, dtype)


def convert_to_tensor(x: Any, dtype: Any = None) -> Any:
    """Return a value that `tape.watch` can watch in place."""
    x = array(x, dtype)
    return x if isinstance(x, Lookalike) else Tracked(np.array(x))


def convert_to_numpy(x: Any) -> Any:
    """Return a copy of the values, through which no gradient flows."""
    return np.array(value_of(x))


def take(x: Any, indices: Any, axis: int | None = None) -> Any:
    return np.take(x, value_of(indices), axis)


def one_hot(x: Any, num_classes: int, dtype: Any = "float32") -> Any:
    return (array(x)[..., None] == np.arange(num_classes)).astype(dtype)


def softmax(x: Any, axis: int = -1) -> Any:
    if axis in (-1, x.ndim - 1):
        return activations.softmax(x)
    return np.swapaxes(activations.softmax(np.swapaxes(x, axis, -1)), axis, -1)


def elu(x: Any, alpha: float = 1.0) -> Any:
    return activations.ELU(alpha)(x)


def gelu(x: Any, approximate: bool = True) -> Any:
    """As in Keras, this defaults to the tanh approximation, while `activation="gelu"` is exact."""
    if not approximate:
        return activations.GELU()(x)
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def leaky_relu(x: Any, negative_slope: float = 0.2) -> Any:
    return activations.LeakyReLU(negative_slope)(x)


def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    top = stop_gradient(np.max(x, axis, keepdims=True))
    total = np.log(np.sum(np.exp(x - top), axis, keepdims=True)) + top
    return total if keepdims else np.squeeze(total, axis)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    return np.linalg.norm(x, ord, axis, keepdims)


def normalize(x: Any, axis: int = -1, order: int = 2) -> Any:
    """Scale `x` to a length of 1 along an axis."""
    return x / np.maximum(norm(x, order, axis, keepdims=True), 1e-7)


def top_k(x: Any, k: int) -> tuple[Any, Any]:
    """Return the `k` largest values along the last axis, largest first, and their positions."""
    indices = np.argsort(-x, axis=-1, kind="stable")[..., :k]
    return np.take_along_axis(x, indices, -1), indices


def __getattr__(name: str) -> Any:
    known = [key for key in globals() if key[0] != "_" and key.islower()]
    advice = f"Try np.{name}." if hasattr(np, name) else hint(name, known)
    raise AttributeError(f"potatolemon.ops.{name} is not supported. {advice}")
