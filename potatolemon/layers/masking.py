"""Sequences of different lengths, padded to one. A mask says which steps are real."""

import contextlib
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.tape import Tracked
from potatolemon.autodiff.thread import apart, this_thread
from potatolemon.layers.base import Layer
from potatolemon.layers.calling import with_mask
from potatolemon.layers.context import Context
from potatolemon.layers.symbols import Node, Symbol, symbols_in
from potatolemon.support import nest
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Shape
from potatolemon.support.lookalike import Options


def require_sequences(layer: Layer, shape: Shape, features: int | None = None) -> None:
    """Refuse a batch that is not (rows, steps, features), and say what to reshape."""
    example = tuple(shape[1:])
    if len(example) == 2 and (features is None or example[1] == features):
        return
    advice = f"It has weights for {features} features."
    if len(example) < 2:
        advice = (
            "If these are steps with one value each, add Reshape((-1, 1)) or pass x[..., None]; if "
            "they are ids, add an Embedding. If a Normalization was adapted to the series itself, "
            "put Input((steps, features)) before it. A table's columns are no sequence: use Dense."
        )
    elif len(example) > 2:
        advice = (
            "To read an image row by row, add Reshape((height, -1)). For the frames of a film, use "
            "TimeDistributed."
        )
    raise ValueError(
        f"{layer} takes examples of shape (steps, features), but is given {example}. {advice}"
    )


class Masking(Layer):
    """Marks as padding each step whose features all equal `mask_value`."""

    handles_masks = True

    def __init__(self, mask_value: float = 0.0, **options: Any) -> None:
        super().__init__(**options)
        self.mask_value = number("mask_value", mask_value)

    def survey(self, inputs: tuple[Any, ...], options: Options) -> tuple[Any, int]:
        found = super().survey(inputs, options)
        for x in symbols_in((inputs, options)):
            self.require_padding(x, lambda symbol: symbol.node)
        return found

    @np.errstate(all="ignore")
    def require_padding(self, x: Symbol, producer: Callable[[Symbol], Node | None]) -> None:
        """Send padded rows through the nodes that lead to `x`, and refuse if no padding is left."""
        if x.masked_axes or producer(x) is None:
            return
        context = Context(True, np.random.default_rng(0), nested=True)
        with apart(context):
            arrived = _probe(x, self.mask_value, producer, {}).value
        padding = np.all(arrived == self.mask_value, axis=-1)
        if not padding[1 if padding[0].size > 1 else 0].any():  # row 1, unless it is all real
            self.refuse_place()

    def refuse_place(self) -> NoReturn:
        raise ValueError(
            f"After what comes before {self}, the padding no longer equals {self.mask_value:g}. "
            "Put Masking first, give an Embedding mask_zero=True, or pass mask= to a layer."
        )

    def call(self, x: Any) -> Any:
        if x.ndim < 3:
            require_sequences(self, x.shape)
        if this_thread.tracing and x.mask is None and type(x.value) is np.ndarray:
            # A user's `call` has no nodes to look at. But it is being tried on zeros, under a tape.
            shifted = self.mask_value == 0 and np.any(np.abs(x.value) > 0)
            if x.watched or shifted:
                self.refuse_place()
        real = np.sum((x.value != self.mask_value).astype(np.float32), axis=-1) > 0
        real = real if x.mask is None else real & x.mask
        return with_mask(with_mask(x, None) * real[..., None], real)


def _probe(x: Symbol, filler: float, producer: Any, known: dict[Symbol, Any]) -> Any:
    """Compute `x` for two rows of `filler`, of which the second starts with one real value."""
    if x in known:
        return known[x]
    node, real = producer(x), 1.37 * abs(filler) + 1.37  # unlike the filler, however large that is
    shape = [2, *(size or 60 for size in x.shape[1:])]
    made_up = np.full(shape, filler)
    made_up[1:].flat[0] = real
    if node and (node.layer.inventory.variables or x.masked_axes):
        made_up[...] = real  # weights may come to give anything, as may a step that is masked
    elif node:
        values = {one: _probe(one, filler, producer, known) for one in node.sources}
        inputs, options = node.arguments(values)
        with contextlib.suppress(ValueError):  # the made-up length may not suit a Reshape
            outputs = nest.leaves(node.layer(*inputs, **options))
            known.update(zip(nest.leaves(node.outputs), outputs))
            return known[x]
    known[x] = Tracked(made_up.astype(x.dtype))
    if x.masked_axes:
        known[x].mask = np.zeros(shape[: x.masked_axes], bool)
    return known[x]


def require_padding(nodes: list[Node]) -> None:
    """Check each `Masking` among a model's nodes. Only here does one see out of an inner model."""
    producers = {symbol: node for node in nodes for symbol in nest.leaves(node.outputs)}
    for node in nodes:
        # A user's layer that holds a `Masking` needs the padding too, if it has only one input.
        for layer in node.layer.inventory.layers if len(node.sources) == 1 else ():
            if isinstance(layer, Masking) and len(node.sources[0].shape or ()) > 2:
                layer.require_padding(node.sources[0], producers.get)


class WithMask(Layer):
    """What `layer(x, mask=real)` puts before the layer."""

    handles_masks = True

    def call(self, x: Any, real: Any) -> Any:  # type: ignore[override]
        if isinstance(real, list | tuple | dict):
            raise TypeError("mask= takes one array, which all the inputs share.")
        if not 1 < np.ndim(real) <= x.ndim or real.shape != x.shape[: real.ndim]:
            raise ValueError(
                f"The mask for shape {x.shape} must be {x.shape[:2]}; received {np.shape(real)}."
            )
        return with_mask(x, value_of(real) != 0)
