"""Finding the shapes that a layer's `call` gives, by trying it on zeros of different sizes."""

import math
from typing import Any

import numpy as np

from potatolemon.autodiff.tape import GradientTape, TapeStep, Tracked
from potatolemon.autodiff.thread import apart
from potatolemon.autodiff.variable import Variable
from potatolemon.layers.context import Context
from potatolemon.layers.symbols import Ending, Symbol, symbols_in
from potatolemon.support import nest
from potatolemon.support.lookalike import Options

# For sizes that may vary: long enough for a few poolings, or else short enough for any table.
FREE_SIZES = (64, 96), (3, 4)
_MOST_VALUES = 1 << 26  # in a made-up example, so that a damaged file cannot use up the memory


def trace(layer: Any, inputs: tuple[Any, ...], options: Options, new: bool) -> tuple[Any, int]:
    """Return symbols for the outputs, and how many values one example takes up on the way."""
    free = any(None in symbol.shape[1:] for symbol in symbols_in((inputs, options)))
    errors, in_training = [], []
    for small, large in FREE_SIZES if free else FREE_SIZES[:1]:
        if new and not layer.inventory.built_in:
            in_training = _try_in_training(layer, inputs, options, small)
        try:
            first, _ = _try(layer, inputs, options, 2, small)
            owned = layer.inventory.owners
            second, steps = _try(layer, inputs, options, 3, large)
            break
        except Exception as error:
            errors.append(error)
    else:
        errors[0].add_note(f"This came from trying {layer} on zeros, to find its output's shape.")
        raise errors[0]
    for _, sources, _ in steps + in_training:
        if any(isinstance(one, Variable) and one not in owned for one in sources):
            raise ValueError(
                f"{layer} uses weights that it does not own, which would never be trained or "
                "saved. Make layers and weights in __init__ or build, not in call, and keep them "
                "in attributes, lists or dicts."
            )

    def symbol(one: Tracked, other: Tracked) -> Symbol:
        if not isinstance(one, Tracked):
            raise TypeError(f"The call of {layer} must return arrays; it gave {one!r}.")
        shape = tuple(m if m == n else None for m, n in zip(one.shape, other.shape, strict=True))
        ending = one.activation and Ending(layer, one.activation)
        dtype = np.float32 if one.dtype.kind == "f" else one.dtype
        return Symbol(shape, dtype, ending).masked(np.ndim(one.mask))

    width = sum(getattr(output.value, "size", 0) for output, _, _ in steps)
    symbols = nest.refilled(first, map(symbol, nest.leaves(first), nest.leaves(second)))
    return symbols, max(width, sum(one.size for one in nest.leaves(second))) // 3  # for 3 rows


def _try_in_training(layer: Any, inputs: Any, options: Options, size: int) -> list[TapeStep]:
    """Build the layers that only training uses."""
    try:
        return _try(layer, inputs, options, 2, size, training=True)[1]
    except Exception:  # if the fault is real, `fit` will meet it
        return []


@np.errstate(all="ignore")
def _try(
    layer: Any, inputs: Any, options: Options, rows: int, size: int, training: bool = False
) -> tuple[Any, list[TapeStep]]:
    def zeros(leaf: Any) -> Any:
        if not isinstance(leaf, Symbol):
            return leaf
        shape = [n or (size if axis else rows) for axis, n in enumerate(leaf.shape)]
        if math.prod(shape) > rows * _MOST_VALUES:
            raise ValueError(f"Examples of shape {leaf.shape[1:]} are too large.")
        made_up = Tracked(np.zeros(shape, leaf.dtype))
        if leaf.masked_axes:  # with one real step, which no layer finds too long
            made_up.mask = np.zeros(shape[: leaf.masked_axes], bool)
            made_up.mask[..., 0] = True
        return made_up

    inputs, options = nest.mapped(zeros, (inputs, options))
    context = Context(training, np.random.default_rng(0), nested=True)
    with apart(context, tracing=True), GradientTape() as tape:
        outputs = layer(*inputs, **options)
        for output in nest.leaves([outputs, *(step[0] for step in tape.steps)]):
            getattr(output, "value", None)  # an activation's output is computed when first read
    return outputs, tape.steps
