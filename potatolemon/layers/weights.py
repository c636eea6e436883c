"""What a layer owns: variables and other layers, also inside lists and dicts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from potatolemon import initializers, regularizers
from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.thread import this_thread
from potatolemon.autodiff.variable import Variable
from potatolemon.support import nest, registry
from potatolemon.support.arrays import Array, Shape

# Methods of ours with everyday names, which a subclass might hide by accident.
TAKEN = {"adopt", "connect", "outline", "run", "sublayers", "survey", "trial", "use", "wire"}


class Inventory:
    """All the layers and variables inside a layer, each once and in Keras's order."""

    def __init__(self, owner: "Owner") -> None:
        self.edits = Variable.edits  # a count of changes to any layer, which shows if this is stale
        self.notes: dict[Any, Any] = {}  # whatever was worked out from them
        found: dict[int, Any] = {}
        waiting = [owner]
        while waiting:
            if id(layer := waiting.pop()) not in found:
                found[id(layer)] = layer
                waiting += reversed(layer.sublayers())
        self.layers = list(found.values())
        self.owners = {v: one for one in self.layers for v in one.own_variables().values()}
        self.variables = list(self.owners)
        self.trainable = [one for one in self.variables if one.trainable]
        self.penalized = [one for one in self.trainable if one.regularizer is not None]
        self.encoders = [one for one in self.layers if one.encodes]
        self.built_in = all(map(registry.is_built_in, self.layers))
        # While this stays the same, so do the notes.
        self.state = [(id(one), one._revision) for one in self.layers]
        self.state += [(id(one), one.regularizer) for one in self.trainable]


def _require_free(cls: type, name: str) -> None:
    if any(name in vars(base) for base in cls.__mro__ if registry.is_built_in(base)):
        raise TypeError(f"{cls.__name__}.{name} would hide a method that layers need. Rename it.")


def _summed(loss: Any) -> Any:
    return loss.sum() if getattr(loss, "ndim", 0) else loss


class Owner:
    """The part of `Layer` that finds, lists and sets its weights."""

    name = ""
    trainable = True
    built = False
    by_hand = True  # its `forward` gives its own gradient. False if the class writes `call`
    declared: Mapping[str, Variable] = {}
    _revision = 0  # a count of the changes to what it holds, or to how that is joined or trained
    _declaring = False  # True while `build` runs
    _inventory: Inventory | None = None
    build: Any

    def __init_subclass__(cls, **options: Any) -> None:
        if not registry.is_built_in(cls):
            for name in TAKEN & vars(cls).keys():
                _require_free(cls, name)
        super().__init_subclass__(**options)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in TAKEN:
            _require_free(type(self), name)
        old = vars(self).get(name)
        if isinstance(old, Variable) and not isinstance(value, Variable | None):
            old.assign(value)  # the optimizer, and whoever else holds the variable, goes on with it
            return
        if self.built and name.endswith("_regularizer"):  # `add_weight` has already taken the old
            raise AttributeError(f"{self} is built, so give its {name} to the constructor instead.")
        super().__setattr__(name, value)
        if isinstance(value, Variable) and value not in self.declared.values():
            value.name = value.name or name
            key = next((key for key, one in self.declared.items() if one is old), name)
            vars(self)["declared"] = {**self.declared, key: value}
        if name == "trainable":
            for layer in Inventory(self).layers:
                vars(layer)["trainable"] = value
                layer._note_edit()
                for variable in layer.own_variables().values():
                    variable.trainable = value and variable.learnable
        parts = any(isinstance(one, Owner | Variable) for one in nest.leaves([old, value]))
        if (parts or name in ("activation", "columns")) and not self._declaring:
            self._note_edit()

    def _note_edit(self) -> None:
        vars(self)["_revision"] = self._revision + 1
        Variable.edits += 1

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inventory": None}

    def add_weight(
        self,
        name: str | None = None,
        shape: Shape = (),
        initializer: Any = "glorot_uniform",
        regularizer: Any = None,
        trainable: bool = True,
        listed: bool = True,
        dtype: DTypeLike = "float32",
    ) -> Variable:
        """Declare a weight and return it. `forward` also finds it as the attribute of that name."""
        if not isinstance(name, str | None):
            raise TypeError("Name the arguments of add_weight: add_weight(shape=…, initializer=…).")
        if np.dtype(dtype).kind != "f":
            raise ValueError(f"Weights are floats, of the model's dtype; received dtype={dtype!r}.")
        if None in shape:
            raise ValueError(
                f"The {name or 'weight'} of {self} depends on a size that is None. Give that size."
            )
        regularizer = regularizers.get(regularizer)
        variable = Variable(None, trainable=trainable, name=name, regularizer=regularizer)
        variable.shape, variable.initializer = tuple(map(int, shape)), initializers.get(initializer)
        variable.listed, variable.watched = listed, trainable and self.trainable
        key = name if name and name not in self.declared else str(len(self.declared))
        if name and (self.by_hand or registry.is_built_in(self.build)):
            key = name
            vars(self)[name] = variable
        vars(self)["declared"] = {**self.declared, key: variable}
        if not self._declaring:
            self._note_edit()
        return variable

    def _held(self, kind: type) -> Iterator[tuple[str, Any]]:
        wanted = kind, list, tuple, dict
        for name, value in vars(self).items():
            if isinstance(value, wanted) and name not in ("_arguments", "declared"):
                held = [one for one in nest.leaves(value) if isinstance(one, kind)]
                yield from ((f"{name}.{i}", one) for i, one in enumerate(held))

    def sublayers(self) -> list[Any]:
        return [layer for _, layer in self._held(Owner)]

    def own_variables(self) -> dict[str, Variable]:
        """Return the layer's variables without those of its sublayers, each under a lasting key."""
        known = set(self.declared.values())
        return {**self.declared, **{k: v for k, v in self._held(Variable) if v not in known}}

    @property
    def inventory(self) -> Inventory:
        old = self._inventory
        current = old is not None and old.edits == Variable.edits
        # A user's layer may have changed a list in place, which nothing tells us of.
        if old and current and (old.built_in or this_thread.context):
            return old
        new = vars(self)["_inventory"] = Inventory(self)
        if old and old.state == new.state:
            new.notes = old.notes
        return new

    def initialize(self, rng: Generator, dtype: DTypeLike) -> None:
        """Draw those of the layer's own weights that have no values yet."""
        for one in self.own_variables().values():
            if not one.drawn:
                one.value = one.initializer(one.shape, dtype, rng)
            elif one.dtype != dtype and one.learnable and one.initializer:
                raise ValueError(f"{self} has {one.dtype} weights, but the model is {dtype}.")
            one.value = one.value.astype(dtype, copy=False)

    def draw_weights(self, rng: Any, dtype: Any) -> None:
        for layer in self.inventory.layers:
            if layer.built or layer.declared:
                layer.initialize(rng, dtype)

    def weights_were_set(self) -> None:
        """Called after `set_weights`."""

    def add_loss(self, loss: Any) -> None:
        """Inside `call`, add a value, or the sum of an array, to this batch's loss."""
        if this_thread.context is None:
            raise ValueError("add_loss belongs inside a layer's call.")
        this_thread.added += ((self, _summed(loss)),)

    @property
    def losses(self) -> list[Any]:
        """What the last call gave to `add_loss`, and the penalties on the trainable weights."""
        inventory = self.inventory
        inside = set(map(id, inventory.layers)) if this_thread.added else ()
        added = [loss for layer, loss in this_thread.added if id(layer) in inside]
        if not (this_thread.tapes or this_thread.context):
            added = [*map(value_of, added)]
        return added + [_summed(one.regularizer(one)) for one in inventory.penalized]

    @property
    def weights(self) -> list[Variable]:
        return [one for one in self.inventory.variables if one.listed]

    @property
    def trainable_weights(self) -> list[Variable]:
        return self.inventory.trainable[:]

    @property
    def non_trainable_weights(self) -> list[Variable]:
        return [one for one in self.weights if not one.trainable]

    variables, trainable_variables = weights, trainable_weights  # Keras's other names

    def count_params(self) -> int:
        if not (self.built or (self.sublayers() and all(one.built for one in self.sublayers()))):
            raise ValueError("There are no weights to count yet. Start the model with an Input.")
        return sum(math.prod(one.shape) for one in self.weights)

    def get_weights(self) -> list[Array]:
        """Return copies of the weights, in Keras's shapes and order."""
        return [one.value.copy() for one in self.weights]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Copy in a list such as `get_weights` gives. If any is wrong, none is set."""
        variables, owners = self.weights, self.inventory.owners
        if len(weights) != len(variables):
            advice = " There are no weights yet: start the model with an Input." * (not variables)
            raise ValueError(
                f"Expected {len(variables)} weight arrays; received {len(weights)}.{advice}"
            )
        labels = (f"The {one.name or 'weight'} of {owners[one]}" for one in variables)
        checked = list(map(Variable.checked, variables, weights, labels))
        for one, values in zip(variables, checked):
            one[...] = values
            owners[one].weights_were_set()

    def __str__(self) -> str:
        return f"{type(self).__name__} {self.name!r}" if self.name else type(self).__name__
