"""Named weights, and the ways to read and set them that layers and models have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.initializers import Initializer
from potatolemon.regularizers import Regularizer
from potatolemon.support.arrays import Array, Shape, all_finite, as_float

if TYPE_CHECKING:
    from potatolemon.layers.base import Layer


@dataclass(frozen=True)
class WeightSpec:
    """A weight as a layer declares it, before any memory is spent on it."""

    shape: Shape
    initializer: Initializer
    regularizer: Regularizer | None
    trainable: bool
    listed: bool  # False for bookkeeping that `get_weights` leaves out


Slot = tuple["Layer", str]  # where a weight lives: `getattr(layer, name)`


class HasWeights(ABC):
    @abstractmethod
    def leaves(self) -> list["Layer"]:
        """List the layers that run, in order. A shared layer appears once for each use."""

    def slots(self, everything: bool = False) -> list[Slot]:
        """Locate each weight once, in Keras's order. `everything` adds the bookkeeping."""
        layers = {id(layer): layer for layer in self.leaves() if layer.built}.values()
        return [
            (layer, name)
            for layer in layers
            for name, spec in layer.specs.items()
            if spec.listed or everything
        ]

    def trainable_slots(self) -> list[Slot]:
        return [
            (one, name) for one, name in self.slots() if one.trainable and one.specs[name].trainable
        ]

    def arrays(self) -> list[Array]:
        """Return the weights and the bookkeeping, not copied."""
        return [getattr(*slot) for slot in self.slots(everything=True)]

    def frozen_arrays(self) -> list[Array]:
        return [
            getattr(one, name) for one, name in self.slots(everything=True) if not one.trainable
        ]

    @property
    def weights(self) -> list[Array]:
        """The weights themselves, not copied."""
        return [getattr(*slot) for slot in self.slots()]

    @property
    def trainable_weights(self) -> list[Array]:
        return [getattr(*slot) for slot in self.trainable_slots()]

    @property
    def non_trainable_weights(self) -> list[Array]:
        trainable = self.trainable_slots()
        return [getattr(*slot) for slot in self.slots() if slot not in trainable]

    def count_params(self) -> int:
        if not all(layer.built for layer in self.leaves()):
            raise ValueError("There are no weights to count yet. Start the model with an Input.")
        return sum(math.prod(layer.specs[name].shape) for layer, name in self.slots())

    def get_weights(self) -> list[Array]:
        """Return copies of the weights, in Keras's shapes and order."""
        return [weight.copy() for weight in self.weights]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Copy in a list such as `get_weights` gives. If any is wrong, none is set."""
        slots = self.slots()
        if len(weights) != len(slots):
            advice = "" if slots else " There are no weights yet: start the model with an Input."
            raise ValueError(
                f"Expected {len(slots)} weight arrays; received {len(weights)}.{advice}"
            )
        with np.errstate(over="ignore"):
            new = [as_float(w).astype(getattr(*slot).dtype) for w, slot in zip(weights, slots)]
        for (layer, name), values in zip(slots, new):
            if values.shape != layer.specs[name].shape:
                raise ValueError(
                    f"The {name} of {layer} has shape {layer.specs[name].shape}; "
                    f"received {values.shape}."
                )
            if not all_finite(values):
                raise ValueError(f"The new {name} of {layer} has NaN or infinite values.")
        for (layer, name), values in zip(slots, new):
            getattr(layer, name)[...] = values
            layer.weights_were_set()
