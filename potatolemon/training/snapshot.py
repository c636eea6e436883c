"""What a recording of a model depends on, beside the values in its arrays."""

import inspect
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.activations import Activation
from potatolemon.support import registry
from potatolemon.support.arrays import Array
from potatolemon.support.registry import is_ours

if TYPE_CHECKING:
    from potatolemon.models import Model

_value = operator.attrgetter("value")


def activations_of(model: "Model") -> list[Activation]:
    held = (filter(callable, vars(layer).values()) for layer in model.inventory.layers)
    return [one for callables in held for one in callables if isinstance(one, Activation)]


def losses_of(model: "Model") -> list[Any]:
    return [head.loss for head in model.trainer.heads if head.loss] if model.compiled else []


def model_parts(model: "Model") -> list[Any]:
    """List the layers, activations, regularizers and losses."""
    regularizers = [one.regularizer for one in model.inventory.penalized]
    return [*model.inventory.layers, *activations_of(model), *regularizers, *losses_of(model)]


def arrays_of(model: "Model") -> list[Array]:
    """List the weights, and the arrays that layers keep as settings."""
    held = (value for layer in model.inventory.layers for value in vars(layer).values())
    settings = [one for one in held if type(one) is np.ndarray and one.dtype.kind in "fiub"]
    return [*map(_value, model.inventory.variables), *settings]


def has_replaced_methods(part: object) -> bool:
    """Say if a method was set on the instance, as in `model.train_step = ...`."""
    callables = [name for name, value in vars(part).items() if callable(value)]
    return any(inspect.isfunction(getattr(type(part), name, None)) for name in callables)


class Snapshot:
    """The settings of a model's parts, and where its weights lie, at one moment."""

    def __init__(self, model: "Model") -> None:
        self.model, self.inventory = model, model.inventory
        self.heads = model.trainer.heads if model.compiled else []
        parts = model_parts(model)
        # A user's layer, like a model, may keep anything in its attributes. It is not followed.
        skipped = {id(x) for x in self.inventory.layers if x.wired or not registry.is_built_in(x)}
        followed = {id(one): vars(one) for one in parts + self.heads if id(one) not in skipped}
        self.settings = list(followed.values())  # the parts' own dicts, which change with them
        self.copies = list(map(dict, self.settings))
        self.arrays = list(map(_value, self.inventory.variables))
        self.complete = all(map(is_ours, parts))  # whether the same snapshot means the same steps

    def holds(self) -> bool:
        """Say if all is still as it was."""
        model = self.model
        same_heads = model.trainer.heads is self.heads if model.compiled else not self.heads
        if not same_heads or model.inventory.notes is not self.inventory.notes:
            return False
        arrays = list(map(_value, self.inventory.variables))
        try:
            return self.settings == self.copies and same_objects(arrays, self.arrays)
        except ValueError:  # an array has been replaced, and NumPy will not say if it is equal
            return False


def same_objects(one: list[Any], other: list[Any]) -> bool:
    return len(one) == len(other) and all(map(operator.is_, one, other))
