"""From the shapes of a layer's inputs to its weights and the shapes of its outputs."""

import copy
import functools
import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

from potatolemon import activations
from potatolemon.autodiff.thread import untracked
from potatolemon.data.reader import RankError
from potatolemon.layers.symbols import Ending, Symbol, as_shape, batch_of, symbols_in
from potatolemon.layers.tracing import trace
from potatolemon.layers.weights import Owner
from potatolemon.support import nest, registry
from potatolemon.support.arrays import Shape
from potatolemon.support.lookalike import Options


def _as_symbols(shape: Any) -> Any:
    if isinstance(shape, dict):
        return {key: _as_symbols(item) for key, item in shape.items()}
    if shape and isinstance(shape[0], tuple | list):
        return [_as_symbols(item) for item in shape]
    return batch_of(as_shape(tuple(shape or ())[1:]))


def _callable_by_users(build: Callable[..., Any], for_forward: bool) -> Callable[..., Any]:
    """As in Keras, `layer.build((None, 4))` builds a layer once and for all."""

    @functools.wraps(build)
    def guarded(self: Any, *shapes: Any, **named: Any) -> Any:
        if not self._declaring:
            return self.build_directly(*map(_as_symbols, [*shapes, *named.values()] or [None]))
        if for_forward and not self.by_hand:  # a subclass of ours that writes `call`
            shapes = (shapes[0][1:],)
        return build(self, *shapes, **named)

    return guarded


class Building(Owner):
    """The part of `Layer` that declares weights, once the shapes of its inputs are known."""

    activation: Any = activations.linear  # applied to what `forward` returns
    input_shape: Shape | None = None  # as declared, for a first layer
    columns: list[str] | None = None  # if the layer has learned from a frame
    shapes: Mapping[Shape, Shape] = {}  # for `forward`: an example's output shape, by its input's
    built_for: Any = None  # the arguments of its first call, with symbols for the arrays
    call: Any

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "call" in vars(cls) and "by_hand" not in vars(cls):
            cls.by_hand = False
        if "build" in vars(cls):
            cls.build = _callable_by_users(vars(cls)["build"], cls.by_hand)  # type: ignore[method-assign]

    def __init__(
        self,
        *,
        name: str | None = None,
        trainable: bool = True,
        input_shape: Any = None,
        input_dim: int | None = None,
    ) -> None:
        self.name = name or ""
        if not trainable:
            self.trainable = False
        if input_shape is not None or input_dim is not None:
            self.input_shape = as_shape(input_dim if input_shape is None else input_shape)

    def build(self, shape: Any) -> Any:
        """Declare weights with `add_weight`.

        For `call`, the shape starts with the batch: `(None, 4)`. For `forward` it is one example's,
        `(4,)`, and `build` returns that of the output.
        """
        return shape if self._declaring else self.build_directly(_as_symbols(shape))

    def get_config(self) -> dict[str, Any]:
        """Keras's layers extend this. Ours are saved by their constructor's arguments instead."""
        return {"name": self.name, "trainable": self.trainable}

    def require_rank(self, shape: Shape, axes: str) -> None:
        if len(shape) != len(axes.split(",")):
            raise RankError(f"{self} takes examples of shape ({axes}), but is given {shape}.")

    def require_ready(self) -> None:
        """Raise if the layer cannot give a meaningful output yet."""

    def require_all_ready(self) -> None:
        for layer in self.inventory.layers:
            layer.require_ready()

    def connect(self, shape: Shape) -> Shape:
        """Return the shape that `forward` gives for an example. The first call builds the layer."""
        if shape in self.shapes:
            return self.shapes[shape]
        trial = copy.copy(self)  # so that a shape which does not fit changes nothing
        made_in_build = {k for k, one in self.declared.items() if one.initializer and self.built}
        kept = {key: one for key, one in self.declared.items() if key not in made_in_build}
        vars(trial).update(declared=kept, built=False, _declaring=True)
        with untracked():
            output = trial.build(shape)
        if not isinstance(output, tuple | list):
            raise TypeError(f"{self} has a forward, so its build must return the output's shape.")
        if isinstance(self.activation, activations.Softmax) and output[-1] == 1:
            raise ValueError(
                f"{self} takes a softmax over one unit, which is always 1. For two classes, use "
                "'sigmoid' with 'binary_crossentropy', or two units."
            )
        if isinstance(self.activation, Building):
            given = batch_of(tuple(output))
            if self.activation.outline(given).shape != given.shape:
                raise ValueError(
                    f"As an activation, {self.activation} must keep its input's shape."
                )
        if not self.built:
            vars(self).update(vars(trial), _declaring=False)
            self._is_built((batch_of(shape),), {})
        elif any(one.shape != self.declared[key].shape for key, one in trial.declared.items()):
            raise ValueError(
                f"{self} has weights for inputs of shape {next(iter(self.shapes))}, "
                f"but is given {shape}."
            )
        vars(self)["shapes"] = {**self.shapes, shape: tuple(output)}
        return tuple(output)

    def _is_built(self, inputs: tuple[Any, ...], options: Options) -> None:
        given = nest.mapped(_unwired, (inputs, options))
        vars(self).update(built=True, built_for=given)
        if not vars(self).get("trainable", True):
            self.trainable = False  # for what `build` has added
        self._note_edit()

    def build_for(self, *inputs: Any, **options: Any) -> None:
        """Declare the weights for these symbols, unless that has been done."""
        if self.by_hand:
            if len(inputs) != 1 or options or not isinstance(inputs[0], Symbol):
                raise TypeError(f"{self} takes one array. To join several, use layers.Concatenate.")
            self.connect(inputs[0].shape[1:])
        elif not self.built:
            vars(self)["_declaring"] = True
            try:
                with untracked():
                    self._build_from_arguments(inputs, options)
            finally:
                vars(self)["_declaring"] = False
            self._is_built(inputs, options)

    def _build_from_arguments(self, inputs: tuple[Any, ...], options: Options) -> None:
        """As in Keras, `build(x_shape, y_shape)` gets the shapes of `call(x, y)` by their names."""
        given = dict(zip(inspect.signature(self.call).parameters, inputs)) | options
        shapes = {f"{name}_shape": nest.mapped(_batch_shape, one) for name, one in given.items()}
        wanted = list(inspect.signature(self.build).parameters)
        first = [shapes.get(name, next(iter(shapes.values()), None)) for name in wanted[:1]]
        self.build(*first, **{name: shapes[name] for name in wanted[1:] if name in shapes})

    def build_directly(self, *inputs: Any) -> None:
        """What a user's own call of `build` does."""
        self.build_for(*inputs)

    def ending(self, before: Ending | None) -> Ending | None:
        """Say what `forward`'s output comes from, given what its input came from."""
        own = self.by_hand and isinstance(self.activation, activations.Activation)
        return Ending(self, self.activation) if own else None

    def masked_axes(self, x: Symbol, output: Symbol) -> int:
        """Count the axes of the mask that `forward`'s output has."""
        return x.masked_axes if output.ndim >= x.ndim else 0

    def outline(self, *inputs: Any, **options: Any) -> Any:
        """Return symbols for the outputs, given symbols for the inputs."""
        return self.survey(inputs, options)[0]

    def survey(self, inputs: tuple[Any, ...], options: Options) -> tuple[Any, int]:
        """Return the `outline`, and how many values one example takes up inside the layer."""
        options = {key: value for key, value in options.items() if key != "training"}
        if self.by_hand:
            self.build_for(*inputs, **options)
            shape = self.connect(inputs[0].shape[1:])
            output = Symbol((None, *shape), ending=self.ending(inputs[0].ending))
            width = math.prod(n or 1 for n in shape)
            return output.masked(self.masked_axes(inputs[0], output)), width
        key = repr(nest.mapped(_identified, (inputs, options)))
        if key not in self.inventory.notes:
            if not symbols_in((inputs, options)):
                raise TypeError(f"{self} takes arrays; received {inputs!r}.")
            found = self.survey_anew(inputs, options)
            self.inventory.notes[key] = found
        known: tuple[Any, int] = self.inventory.notes[key]
        return known

    def survey_anew(self, inputs: tuple[Any, ...], options: Options) -> tuple[Any, int]:
        """`survey`, for inputs that have not been met before."""
        new = not self.built
        self.build_for(*inputs, **options)
        return trace(self, inputs, options, new)


def _identified(value: Any) -> Any:
    """Two parts may print alike, and yet give different shapes."""
    return object.__repr__(value) if isinstance(value, registry.Configurable) else value


def _unwired(value: Any) -> Any:
    return value.twin() if isinstance(value, Symbol) else value


def _batch_shape(value: Any) -> Any:
    return (None, *value.shape[1:]) if getattr(value, "ndim", 0) else getattr(value, "shape", None)
