"""Layers in a row, each feeding the next: the part of a model that knows nothing of training."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from potatolemon import initializers
from potatolemon.data.features import shape_fits
from potatolemon.data.reader import Schema
from potatolemon.data.targets import Task
from potatolemon.layers.activation import Activation, Softmax
from potatolemon.layers.base import Layer, as_shape
from potatolemon.layers.embedding import Embedding
from potatolemon.layers.weights import HasWeights
from potatolemon.support import registry
from potatolemon.support.arguments import choice, hint, strict, whole
from potatolemon.support.arrays import Shape


class Input:
    """Starts a model with the shape of one example. A size of `None` may vary from call to call.

    A `dtype` with more digits than float32 makes the model float64.
    """

    @strict
    def __init__(
        self,
        shape: Any = None,
        *,
        dtype: Any = "float32",
        name: str | None = None,
        input_shape: Any = (),
    ) -> None:
        self.shape, self.name = as_shape(input_shape if shape is None else shape), name
        self.dtype = np.dtype(dtype or "float32")
        if self.dtype.kind not in "biuf":
            raise ValueError(f"Inputs must be numbers; dtype={dtype!r} is not supported.")

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError(
            "Calling a layer on an Input is Keras's functional API, which is not supported. "
            "List them instead: Model([Input(shape), layer, ...])."
        )


def _looks_up_ids(layer: "Layer | Stack") -> bool:
    """An embedding's ids are small enough for float32, whatever type they come in."""
    return any(isinstance(first, Embedding) for first in layer.leaves()[:1])


class Stack(HasWeights):
    """Holds layers, and other stacks. It makes their weights as soon as it knows their shapes."""

    _dtype_given = _widened_for_integers = False

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "call"):
            raise TypeError(
                "A model with its own call method is not supported. List its layers, or subclass "
                "layers.Layer with forward."
            )

    @strict
    def __init__(
        self,
        layers: "Iterable[Input | Layer | Stack]" = (),
        *,
        name: str | None = None,
        seed: int | None = None,
        dtype: Any = None,
    ) -> None:
        self.name = name or ""
        self._dtype_given = dtype is not None
        dtype = np.dtype(dtype if self._dtype_given else "float32").name
        self.dtype = np.dtype(choice("dtype", dtype, ("float32", "float64")))
        self.seed = initializers.any_seed() if seed is None else whole("seed", seed, 0)
        self.rng = np.random.default_rng(self.seed)
        self.schema = Schema()
        self.layers: list[Layer | Stack] = []
        if not isinstance(layers, Iterable):
            raise TypeError(f"Expected a list of layers; received {layers!r}.")
        layers = list(layers)
        for layer in layers:
            self._add(layer, neighbours=layers)

    def add(self, layer: "Input | Layer | Stack") -> None:
        """Put a layer, or a whole model, on the end."""
        self._add(layer, neighbours=self.layers)

    def _add(self, layer: "Input | Layer | Stack", neighbours: Iterable[Any]) -> None:
        if isinstance(layer, Input):
            if self.layers or self.input_shape:
                raise ValueError("An Input can only be the first thing in a model.")
            self._take_dtype(layer)
            self.schema = Schema(layer.shape)
            return
        if not isinstance(layer, Layer | Stack):
            raise TypeError(f"Expected a layer such as Dense(8), or a model; received {layer!r}.")
        if isinstance(layer, Stack) and layer.contains(self):
            raise ValueError("A model cannot contain itself.")
        if self._widened_for_integers and not self.layers and _looks_up_ids(layer):
            self.dtype = np.dtype(np.float32)
        input_shape = self.input_shape if self.layers or self.input_shape else layer.input_shape
        if input_shape:
            shape = self.connect(input_shape)
            if layer.input_shape and not layer.built and not shape_fits(shape, layer.input_shape):
                raise ValueError(
                    f"{layer} declares input_shape={layer.input_shape}, but gets {shape}."
                )
            self._initialize(layer, shape)
        if not layer.name:
            taken = {getattr(neighbour, "name", "") for neighbour in neighbours}
            stem = registry.snake_case(type(layer).__name__)
            names = (f"{stem}_{i}" if i else stem for i in itertools.count())
            layer.name = next(name for name in names if name not in taken)
        self.layers.append(layer)
        # Labels belong to outputs: a model brings its own, and an activation keeps them.
        task = self.schema.task if isinstance(layer, Activation | Softmax) else Task()
        task = layer.schema.task if isinstance(layer, Stack) else task
        self.schema = Schema(input_shape, self.schema.columns, task)

    def _take_dtype(self, start: Input) -> None:
        if np.can_cast(start.dtype, self.dtype):
            return
        if not self._dtype_given:
            self.dtype, self._widened_for_integers = np.dtype(np.float64), start.dtype.kind != "f"
        elif start.dtype.kind == "f":
            raise ValueError(
                f"The Input is {start.dtype}, but the model was given dtype='{self.dtype}', which "
                "has fewer digits. Leave out one of the two."
            )

    def pop(self) -> "Layer | Stack":
        """Take off the last layer, and forget the labels, which belonged to its outputs."""
        if not self.layers:
            raise ValueError("The model has no layers to pop.")
        self.schema = self.schema.without_task()
        return self.layers.pop()

    @strict
    def get_layer(self, name: str | None = None, index: int | None = None) -> "Layer | Stack":
        """Find a layer by its name or by its position."""
        if (name is None) == (index is None):
            raise ValueError("Give get_layer a name or an index.")
        if index is not None:
            if not -len(self.layers) <= index < len(self.layers):
                raise ValueError(f"There is no layer {index}: the model has {len(self.layers)}.")
            return self.layers[index]
        found = {id(layer): layer for layer in self.layers if layer.name == name}
        if len(found) > 1:
            raise ValueError(f"{len(found)} layers are named {name!r}. Ask for one by its index.")
        if not found:
            raise ValueError(
                f"No layer is named {name!r}. {hint(name, (x.name for x in self.layers))}"
            )
        return found.popitem()[1]

    def leaves(self) -> list[Layer]:
        return [leaf for layer in self.layers for leaf in layer.leaves()]

    def contains(self, stack: "Stack") -> bool:
        return self is stack or any(isinstance(x, Stack) and x.contains(stack) for x in self.layers)

    def connect(self, shape: Shape) -> Shape:
        """Check that each layer can take the one before, and return the last output's shape."""
        for layer in self.layers:
            shape = layer.connect(shape)
        return shape

    def build(self, input_shape: Any) -> None:
        """Make the weights. As in Keras, this shape starts with the batch: `(None, 4)`."""
        self.build_for(as_shape(tuple(input_shape)[1:]))

    def build_for(self, shape: Shape) -> None:
        self.connect(shape)  # so that an error comes before any weight is made
        self._initialize(self, shape)

    def _initialize(self, part: "Layer | Stack", shape: Shape) -> Shape:
        if isinstance(part, Layer):
            output = part.connect(shape)
            part.initialize(self.rng, self.dtype)
            return output
        output = shape
        for layer in part.layers:
            output = self._initialize(layer, output)
        if not part.input_shape:
            part.schema = replace(part.schema, input_shape=shape)
        return output

    @property
    def built(self) -> bool:
        return self.input_shape is not None

    @property
    def input_shape(self) -> Shape | None:
        """The shape of one example, once it is known."""
        return self.schema.input_shape

    @property
    def output_shape(self) -> Shape | None:
        """The shape of one example's output, once it is known."""
        return self.input_shape and self.connect(self.input_shape)

    @property
    def columns(self) -> list[str] | None:
        """The names of the features, in order, if the model or its first layer has seen a frame."""
        return self.schema.columns or (self.layers[0].columns if self.layers else None)

    @property
    def trainable(self) -> bool:
        """Set this to `False` to freeze every layer inside."""
        return any(leaf.trainable for leaf in self.leaves())

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        for leaf in self.leaves():
            leaf.trainable = trainable
