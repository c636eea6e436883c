"""All trainable weights in one flat array, and their gradients in another.

Layers hold views into these, so an update is a few long operations and not many short ones.
"""

import itertools
import math

import numpy as np

from potatolemon.layers.base import Gradients, Layer
from potatolemon.layers.stack import Stack
from potatolemon.layers.weights import Slot
from potatolemon.support.arrays import Array, aligned_zeros


def _flat_with_views(slots: list[Slot], dtype: np.dtype[np.floating]) -> tuple[Array, list[Array]]:
    shapes = [layer.specs[name].shape for layer, name in slots]
    edges = [0, *itertools.accumulate(map(math.prod, shapes))]
    flat = aligned_zeros(edges[-1], dtype)
    return flat, [flat[a:b].reshape(shape) for a, b, shape in zip(edges, edges[1:], shapes)]


class GradientBuffer:
    """A place for every gradient of one backward pass."""

    def __init__(
        self, layers: list[Layer], slots: list[Slot], dtype: np.dtype[np.floating]
    ) -> None:
        self.flat, self.views = _flat_with_views(slots, dtype)
        own = {(id(layer), name): view for (layer, name), view in zip(slots, self.views)}
        first = next(i for i, layer in enumerate(layers) if layer is slots[0][0])
        self.by_stage: list[Gradients] = []  # last stage first, and none before the first to learn
        self.shared: list[tuple[Array, Array]] = []  # a layer used twice has two gradients to add
        used = set()
        for layer in reversed(layers[first:]):
            places = {}
            for name, spec in layer.specs.items():
                key = id(layer), name
                fresh = key in own and key not in used
                places[name] = own[key] if fresh else np.zeros(spec.shape, dtype)
                if key in own and not fresh:
                    self.shared.append((own[key], places[name]))
                used.add(key)
            self.by_stage.append(Gradients(places))
        self.by_stage[-1].needs_dx = False


class Packed:
    """A model's trainable weights, moved into one array."""

    def __init__(self, network: Stack) -> None:
        self.layers, self.slots = network.leaves(), network.trainable_slots()
        if not self.slots:
            raise ValueError("The model has no trainable weights. Add a layer, or unfreeze one.")
        self.flat, self.views = _flat_with_views(self.slots, network.dtype)
        for (layer, name), view in zip(self.slots, self.views):
            view[...] = getattr(layer, name)
            setattr(layer, name, view)
        self.others = [slot for slot in network.slots(everything=True) if slot not in self.slots]
        self.gradients = self.new_gradients()
        self.regularized = [
            (regularizer, w, dw)
            for (layer, name), w, dw in zip(self.slots, self.views, self.gradients.views)
            if (regularizer := layer.specs[name].regularizer)
        ]

    def new_gradients(self) -> GradientBuffer:
        return GradientBuffer(self.layers, self.slots, self.flat.dtype)

    def holds(self, network: Stack) -> bool:
        """Say if this is still the model's memory. Freezing, or another model, may end that."""
        return network.trainable_slots() == self.slots and all(
            getattr(*slot) is view for slot, view in zip(self.slots, self.views)
        )

    def values(self) -> list[Array]:
        """Return the trainable weights, and then the model's other arrays."""
        return [self.flat, *(getattr(*slot) for slot in self.others)]

    def changing(self) -> list[Array]:
        """Return what training may change, which leaves out frozen layers."""
        return [self.flat, *(getattr(one, name) for one, name in self.others if one.trainable)]

    def arrays(self) -> list[Array]:
        places = [place for stage in self.gradients.by_stage for place in stage.values()]
        return [*self.values(), *self.views, self.gradients.flat, *places]
