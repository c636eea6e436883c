"""Symbols: values that have a shape but no numbers. Calling layers on them wires a model."""

from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from potatolemon.activations import Activation
from potatolemon.support import nest, registry
from potatolemon.support.arguments import strict, whole
from potatolemon.support.arrays import Shape
from potatolemon.support.lookalike import Lookalike, Options


def as_shape(shape: Any) -> Shape:
    sizes = shape if isinstance(shape, tuple | list) else (shape,)
    return tuple(None if size is None else whole("Each size in a shape", size) for size in sizes)


class Ending(NamedTuple):
    """The layer and the activation that a value comes from, which tell the losses that suit it."""

    layer: Any
    activation: Activation
    before: Activation | None = None  # if the layer is nothing but its activation


class Symbol(Lookalike):
    """Its shape starts with the batch, and has `None` for each size that may vary."""

    level = 3  # above tracked values, which a node holds as constants
    node: "Node | None" = None  # that computes it
    masked_axes = 0  # how many of its first axes have a mask, for padded sequences

    def __init__(self, shape: Any, dtype: Any = np.float32, ending: Ending | None = None) -> None:
        self.shape, self.dtype, self.ending = shape, np.dtype(dtype), ending

    def twin(self) -> "Symbol":
        return Symbol(self.shape, self.dtype, self.ending).masked(self.masked_axes)

    def masked(self, axes: int) -> "Symbol":
        self.masked_axes = axes
        return self

    def handle(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        if function in (np.shape, np.ndim, np.size, np.astype):
            return super().handle(function, args, options)
        return self.primitive(function, args, options)

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        if isinstance(function, Activation):
            return registry.find("layer", "Activation", built_in=True)(function)(self)
        return registry.find("layer", "Operation", built_in=True)(function)(*args, **options)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "This is a symbol for a value in a model, and has no numbers. Use layers, operators or "
            "ops on it, or put the code in a layer's call."
        )

    __bool__ = __float__ = __len__ = __array__

    def __repr__(self) -> str:
        return f"Symbol({self.shape}, {self.dtype}{', masked' * self.masked_axes})"


class Input(Symbol):
    """Starts a model with the shape of one example. A size of `None` may vary from call to call.

    A `dtype` with more digits than float32 makes the model float64. With "string" or "table" the
    input is raw data for a `TextVectorization` or a `TableVectorization`, and needs no shape.
    """

    raw = False
    encoded: "Input | None" = None  # if it is raw: the numbers that take its place in a model

    @strict
    def __init__(
        self,
        shape: Any = None,
        *,
        dtype: Any = "float32",
        name: str | None = None,
        input_shape: Any = (),
    ) -> None:
        self.name, self.raw = name, dtype is str or str(dtype) in ("string", "str", "table")
        if self.raw:
            super().__init__(None)
            return
        super().__init__((None, *as_shape(input_shape if shape is None else shape)), dtype or "f")
        if self.ndim == 1:
            raise ValueError(
                "An example needs at least one axis. For one number, use the shape (1,)."
            )
        if self.dtype.kind not in "biuf":
            raise ValueError(f"An input's dtype is of numbers, 'string' or 'table', not {dtype!r}.")

    def read_by(self, layer: Any) -> "Input":
        """Return what a layer is given for this input."""
        if not self.raw:
            return self
        if len(encoders := layer.inventory.encoders) != 1:
            raise ValueError(f"{layer} cannot take raw data. Start with a vectorization layer.")
        if encoders[0].input_shape is None:
            encoders[0].require_ready()
        self.encoded = Input(encoders[0].input_shape, name=self.name)
        return self.encoded


def batch_of(example: Shape, dtype: Any = np.float32) -> Symbol:
    """Return a symbol for any number of such examples. All floats are alike to a symbol."""
    return Symbol((None, *example), np.float32 if np.dtype(dtype).kind == "f" else dtype)


def symbols_in(arguments: Any) -> list[Symbol]:
    return [leaf for leaf in nest.leaves(arguments) if isinstance(leaf, Symbol)]


class Node:
    """One use of a layer. Its arguments hold symbols and constants, and its `outputs` symbols."""

    def __init__(self, layer: Any, inputs: tuple[Any, ...], options: Options, outputs: Any) -> None:
        self.layer, self.inputs, self.options, self.outputs = layer, inputs, options, outputs
        self.simple = layer.by_hand and not options
        self.columns: dict[Symbol, list[str]] = {}  # of the frames that its inputs came from

    @property
    def sources(self) -> list[Symbol]:
        return symbols_in((self.inputs, self.options))

    def arguments(self, values: Mapping[Symbol, Any]) -> Any:
        """Return the inputs and the options, with a value in the place of each symbol."""
        given = self.inputs, self.options
        return nest.mapped(lambda leaf: values[leaf] if isinstance(leaf, Symbol) else leaf, given)
