"""Running a layer inside a model: its inputs' dtypes and masks, and a user's own methods."""

import functools
import inspect
import itertools
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from potatolemon import initializers
from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.tape import Tracked
from potatolemon.autodiff.thread import this_thread, untracked
from potatolemon.data.ports import is_several
from potatolemon.layers.building import Building
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.symbols import Node, Symbol
from potatolemon.support import nest, registry
from potatolemon.support.arrays import Array
from potatolemon.support.lookalike import Lookalike, Options
from potatolemon.support.shortcuts import each_time


def tracked(values: Any, dtype: np.dtype[Any]) -> Any:
    """Make each array a tracked value, and give floats the model's dtype."""

    def one(x: Any) -> Any:
        if not isinstance(x, Tracked):
            if not isinstance(x, np.ndarray | np.generic | Lookalike):
                return x
            x = Tracked(x)
        return x if x.activation or x.dtype == dtype or x.dtype.kind != "f" else x.astype(dtype)

    if type(values) is tuple and len(values) == 1 and type(values[0]) is np.ndarray:
        return (one(values[0]),)
    return nest.mapped(one, values)


def as_symbols(arguments: Any) -> Any:
    """Put a symbol in the place of each array. The first array's length is taken as the batch's."""
    arrays = [one for one in nest.leaves(arguments) if getattr(one, "ndim", 0)]

    def symbol(one: Any) -> Any:
        if not getattr(one, "ndim", 0):
            return value_of(one)
        rows = None if one.shape[0] == arrays[0].shape[0] else one.shape[0]
        dtype, mask = np.float32 if one.dtype.kind == "f" else one.dtype, getattr(one, "mask", None)
        return Symbol((rows, *one.shape[1:]), dtype).masked(getattr(mask, "ndim", 0))

    return nest.mapped(symbol, arguments)


def with_mask(x: Any, mask: Any) -> Any:
    """Return the same tracked value with another mask, or with none."""
    if x.mask is mask:
        return x
    if x.activation:
        return x.activation(with_mask(x.logits, mask))
    twin = Tracked(x.value).record([x], lambda dx: [dx])
    twin.mask = mask
    return twin


class _Buffers(Gradients):
    """What a user's `backward` fills in: it may assign, add in place, or use them as `out=`."""

    def __setitem__(self, name: str, gradient: Array) -> None:
        if name in self or name != "bias":  # which our own layers give even if they have none
            self[name][...] = gradient


class _Generator:
    """Like a property, except that a user's layer may assign its own `rng` over it."""

    def __get__(self, layer: Any, _: Any = None) -> Any:
        return getattr(this_thread.context, "rng", None) or getattr(layer, "own_rng", None)


class Calling(Building):
    """The part of `Layer` that prepares a call. The flags say what a layer needs or allows."""

    check_gradient = True
    wired = False  # True for a model whose nodes say all that it does
    takes_ids = False  # True if integers reach `forward` as they are
    encodes = False  # True if it turns a raw table or text into numbers, as the data enters a model
    supports_masking = False  # True if it treats each step alone, so that a mask can pass through
    handles_masks = False  # True if its `call` reads and sets the masks of tracked values itself
    differs_in_training = False
    heavy = False  # True if a batch is work enough to share out among cores
    rng: Any = _Generator()  # for random numbers in `call`: the running model's generator
    forward: Any

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        ours = registry.is_built_in(cls.forward)
        cls.trusted_forward = cls.forward if ours else Calling._users_forward

    trusted_forward: Any

    def _users_forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        """A user's `forward` sees its weights as plain arrays, and may be loose about dtypes."""
        context = (
            replace(context, rng=context.rng.real) if hasattr(context.rng, "real") else context
        )
        backwards: list[Backward] = []

        def forth(x: Array) -> Array:
            with untracked():
                z, backward = self.forward(x, context)
            backwards[:] = [backward]
            converted: Array = z.astype(context.dtype, copy=False)
            return converted

        def back(dz: Array, needs_dx: bool) -> tuple[Array, ...]:
            shapes = {name: one.shape for name, one in self.declared.items()}
            new = np.zeros if type(dz) is np.ndarray else lambda s, _: np.zeros_like(dz, shape=s)
            buffers = _Buffers({name: new(shape, dz.dtype) for name, shape in shapes.items()})
            buffers.needs_dx = needs_dx
            with untracked():  # on a copy of dz, which another step may share
                dx = backwards[0](dz.copy(), buffers)
            return dx.astype(x.dtype, copy=False) if needs_dx else dz, *buffers.values()

        def backward(dz: Array, gradients: Gradients) -> Any:
            dx, *d_weights = each_time(back, dz, gradients.needs_dx)
            gradients.update(zip(self.declared, d_weights))
            return dx if gradients.needs_dx else None

        return each_time(forth, x), backward

    def adjusted(self, x: Any, context: Context) -> Any:
        """Prepare an input for `forward` in the cases that are not routine."""
        if x.dtype != context.dtype and not (self.takes_ids and x.dtype.kind in "iu"):
            x = with_mask(with_mask(x, None).astype(context.dtype), x.mask)
        return self.doubted(x, context)

    def call_on_padded(self, x: Any) -> Any:
        """Apply `forward` to sequences with a mask, so that the padding makes no difference."""
        if not self.supports_masking or x.mask.ndim >= x.ndim:
            self.refuse_mask()
        return with_mask(self.call(with_mask(x, None)), x.mask)

    def refuse_mask(self) -> NoReturn:
        raise ValueError(
            f"{self} is given padded sequences, and its result would depend on the padding. Use a "
            "layer that honours masks, such as a recurrent one, GlobalAveragePooling1D or "
            "LayerNormalization, or take the mask off with ops.unmask(x). A layer of your own that "
            "treats each step alone may set supports_masking = True; any other takes mask=. "
            "TextVectorization masks nothing if it is given an output_sequence_length."
        )

    def doubted(self, x: Any, context: Context) -> Any:
        """If nobody said whether this is training, stop gradients for weights that pass here."""
        tapes = this_thread.tapes
        if not (context.training is None and self.differs_in_training and tapes):
            return x

        def raise_doubt(dx: Array) -> list[Array]:
            for tape in tapes:
                tape.doubt = (
                    f"{self} acts differently in training, but the call did not say which it is. "
                    "Write model(x, training=True), or training=False."
                )
            return [dx]

        marked = Tracked(x.value).record([x, *self.inventory.trainable], raise_doubt)
        marked.mask = x.mask
        return marked

    def apply_mask_option(self, inputs: Any, options: Options) -> Any:
        """Turn `layer(x, mask=…)` into a mask on each use of `x`, unless `call` takes a mask."""
        if "mask" in _parameters(type(self)) or (mask := options.pop("mask")) is None:  # type: ignore[arg-type]
            return inputs
        if not inputs:
            raise TypeError(f"mask= is for the first argument, so give {self} that by position.")
        firsts = nest.leaves(inputs[0]) if is_several(inputs[0]) else inputs[:1]
        masking = registry.find("layer", "WithMask", built_in=True)
        masked = {id(x): masking()(x, mask) for x in firsts}

        def swapped(given: Any) -> Any:
            whole = masked.get(id(given), given)  # a batch may itself be a list, of numbers
            return nest.mapped(lambda x: masked.get(id(x), x), whole)

        options.update({name: swapped(one) for name, one in options.items()})
        return tuple(map(swapped, inputs))

    def make_ready(self, inputs: tuple[Any, ...], options: Options, outer: Context) -> None:
        """Before a call on values: build the layer if it is new, or else check their shape."""
        if this_thread.added and not outer.nested:  # this call's losses replace the last one's
            inside = set(map(id, self.inventory.layers))
            this_thread.added = tuple(one for one in this_thread.added if id(one[0]) not in inside)
        if not self.built:
            symbols, named = as_symbols((inputs, options))
            (self.build_for if outer.nested else self.outline)(*symbols, **named)
            if not this_thread.tracing:
                self.draw_weights(outer.rng or initializers.generator(), outer.dtype)
        elif self.by_hand and (len(inputs) != 1 or options or not isinstance(inputs[0], Tracked)):
            self.build_for(*inputs, **options)  # which explains
        elif self.by_hand:
            # In an export, a size that may vary is no number.
            self.connect(tuple(n if type(n) is int else None for n in inputs[0].shape[1:]))

    def keeps_rows_apart(self, node: Node) -> bool:
        """Say if, in this use, each row of the output depends on that row of the inputs alone."""
        return not any(
            isinstance(leaf, np.ndarray) for leaf in nest.leaves((node.inputs, node.options))
        )

    def run(self, *inputs: Any, **options: Any) -> Any:
        """Call `call`, with `training=` and `mask=` if it takes them, and pass the mask on."""
        if self.by_hand or self.wired:
            return self.call(*inputs)
        context, names = this_thread.context, _parameters(type(self))  # type: ignore[arg-type]
        if "training" in names[len(inputs) :] or ("training" not in names and "**" in names):
            options["training"] = context.training
        first = inputs[0] if inputs else None
        masks = nest.mapped(lambda x: x.mask if isinstance(x, Tracked) else None, first)
        mask = next((one for one in nest.leaves(masks) if one is not None), None)
        if "mask" in names[len(inputs) :]:
            options.setdefault("mask", None if mask is None else masks)
        # Otherwise the masks travel with the values, and what would mix padding in is refused.
        context.handles_mask = "mask" in names or self.supports_masking or self.handles_masks
        outputs = tracked(self.call(*inputs, **options), context.dtype)
        if hasattr(type(self), "compute_mask") and not self.handles_masks:
            given = map(value_of, nest.leaves(self.compute_mask(first, masks)))  # type: ignore[attr-defined]
            return nest.refilled(
                outputs, map(with_mask, nest.leaves(outputs), itertools.cycle(given))
            )
        if self.supports_masking and mask is not None and isinstance(outputs, Tracked):
            if outputs.shape[:-1][: mask.ndim] == mask.shape:
                return with_mask(outputs, mask) if outputs.mask is None else outputs
            if "mask" not in names:  # it has joined the steps without knowing which are real
                self.refuse_mask()
        return outputs


@functools.cache
def _parameters(cls: Any) -> list[str]:
    """Name the parameters of `call`. A user's `**kwargs` counts, as "**"."""
    _, *parameters = inspect.signature(cls.call).parameters.values()
    own = not registry.is_built_in(cls.call)
    return ["**" if own and p.kind is p.VAR_KEYWORD else p.name for p in parameters]
