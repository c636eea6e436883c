"""What a layer is: named weights, and a `forward` that returns its own `backward`."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, DTypeLike

from potatolemon import activations, initializers, regularizers
from potatolemon.activations import Activation
from potatolemon.data.features import conform
from potatolemon.data.reader import RankError
from potatolemon.data.table import Table
from potatolemon.layers.weights import HasWeights, WeightSpec
from potatolemon.support import registry
from potatolemon.support.arguments import whole
from potatolemon.support.arrays import Array, Shape


@dataclass
class Context:
    """What a layer may need to know, beyond its input."""

    training: bool = False
    rng: Any = None  # the model's `numpy.random.Generator`, while training


class Gradients(dict[str, Array]):
    """Where a layer puts its weights' gradients: assign to them, or use them as `out=`."""

    needs_dx = True  # False for the first layer that learns, which may then skip that work

    def __setitem__(self, name: str, gradient: Array) -> None:
        self[name][...] = gradient

    def __reduce__(self) -> tuple[Any, ...]:
        return Gradients, (dict(self),), vars(self)  # a copy cannot be filled by assignment


# From the gradient for a layer's output, fill in those for its weights and return `dx`.
Backward = Callable[[Array, Gradients], Any]


def as_shape(shape: Any) -> Shape:
    sizes = shape if isinstance(shape, tuple | list) else (shape,)
    if not sizes:
        raise ValueError("An example needs at least one axis. For one number, use the shape (1,).")
    return tuple(None if size is None else whole("Each size in a shape", size) for size in sizes)


class Layer(registry.Configurable, HasWeights):
    """Subclass this with `forward`, and with `build` if it has weights or changes the shape.

    A layer's `activation` is applied to what `forward` returns. The gradients are checked against
    finite differences on first use, unless the class sets `check_gradient = False`.
    """

    kind = "layer"
    check_gradient = True
    activation: Activation = activations.linear
    compiles: ClassVar[bool] = True  # False where `jit_compile` has nothing to gain

    name = ""
    trainable = True
    built = False
    input_shape: Shape | None = None  # as declared, for a first layer
    columns: list[str] | None = None  # if the layer has learned from a frame
    specs: Mapping[str, WeightSpec] = {}
    shapes: Mapping[Shape, Shape] = {}  # the output shape for each input shape met so far

    def __init__(
        self,
        *,
        name: str | None = None,
        trainable: bool = True,
        input_shape: Any = None,
        input_dim: int | None = None,
    ) -> None:
        self.name, self.trainable = name or "", trainable
        if input_shape is not None or input_dim is not None:
            self.input_shape = as_shape(input_dim if input_shape is None else input_shape)

    def __setattr__(self, name: str, value: Any) -> None:
        if self.built and name.endswith("_regularizer"):  # `add_weight` has already taken the old
            raise AttributeError(f"{self} is built, so give its {name} to the constructor instead.")
        super().__setattr__(name, value)

    def build(self, shape: Shape) -> Shape:
        """Declare weights with `add_weight` for one example's shape, and return the output's."""
        return shape

    @abstractmethod
    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        """Return the output and `backward(dz, gradients)`. Change neither `x` nor the layer."""

    def add_weight(
        self,
        name: str,
        shape: Shape,
        initializer: Any = "glorot_uniform",
        regularizer: Any = None,
        trainable: bool = True,
        listed: bool = True,
    ) -> None:
        """Declare a weight, which `forward` then finds as the attribute of that name."""
        if None in shape:
            raise ValueError(
                f"The {name} of {self} depends on a size that is None. Give that size."
            )
        parts = initializers.get(initializer), regularizers.get(regularizer)
        self.specs = {**self.specs, name: WeightSpec(tuple(shape), *parts, trainable, listed)}

    def connect(self, shape: Shape) -> Shape:
        """Check that the layer can take this shape, and return the output's. Allocates nothing."""
        if shape in self.shapes:
            return self.shapes[shape]
        trial = copy.copy(self)
        trial.specs = {}
        output = tuple(trial.build(shape))
        if isinstance(self.activation, activations.Softmax) and output[-1] == 1:
            raise ValueError(
                f"{self} takes a softmax over one unit, which is always 1. For two classes, use "
                "'sigmoid' with 'binary_crossentropy', or two units."
            )
        if not self.built:
            vars(self).update(vars(trial), shapes={})
        elif [s.shape for s in trial.specs.values()] != [s.shape for s in self.specs.values()]:
            raise ValueError(
                f"{self} has weights for inputs of shape {next(iter(self.shapes))}, "
                f"but is given {shape}."
            )
        self.shapes = {**self.shapes, shape: output}
        return output

    def initialize(self, rng: Generator, dtype: DTypeLike) -> None:
        """Make the declared weights, unless they exist."""
        if not self.built:
            vars(self).update(
                {n: s.initializer(s.shape, dtype, rng) for n, s in self.specs.items()}
            )
            self.built = True
        for name, spec in self.specs.items():
            weight = getattr(self, name)
            if weight.dtype != dtype and spec.trainable:
                raise ValueError(f"{self} has {weight.dtype} weights, but the model is {dtype}.")
            setattr(self, name, weight.astype(dtype, copy=False))

    def require_rank(self, shape: Shape, axes: str) -> None:
        if len(shape) != len(axes.split(",")):
            raise RankError(f"{self} takes examples of shape ({axes}), but is given {shape}.")

    def require_ready(self) -> None:
        """Raise if the layer cannot give a meaningful output yet."""

    def weights_were_set(self) -> None:
        """Called after `set_weights`."""

    def leaves(self) -> list["Layer"]:
        return [self]

    @np.errstate(over="ignore", under="ignore")
    def __call__(self, x: ArrayLike, training: bool = False) -> Array:
        """Run the layer on its own, making its weights if it has none."""
        dtype = next((array.dtype for array in self.arrays()), np.dtype(np.float32))
        table = Table(x, "x", dtype, self.columns)
        table = conform(table, self.input_shape or table.shape[1:] or (1,)).checked()
        self.connect(table.shape[1:])
        context = Context(
            training, initializers.generator() if training or not self.built else None
        )
        self.initialize(context.rng, dtype)
        self.require_ready()
        return np.array(self.activation.forward(self.forward(table.take(slice(None)), context)[0]))

    def __str__(self) -> str:
        return f"{type(self).__name__} {self.name!r}" if self.name else type(self).__name__
