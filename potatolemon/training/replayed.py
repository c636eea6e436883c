"""Steps of a small model, without the Python of the tape: `train_step`'s NumPy calls, made again.

The results are the same to the bit. A user's `forward` still runs in each step, except that of an
activation whose slope is found, of which only the NumPy calls are made again.
"""

import copy
import functools
import sys
from collections import Counter
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.autodiff.thread import thread_state
from potatolemon.data.examples import Chunk
from potatolemon.jit import RecordingError
from potatolemon.jit.replay import Noted, Notes, run
from potatolemon.layers.context import Context
from potatolemon.support import nest, registry
from potatolemon.support.registry import is_ours
from potatolemon.training.rollback import Rollback
from potatolemon.training.scoring import Entries, entries
from potatolemon.training.snapshot import (
    Snapshot,
    activations_of,
    arrays_of,
    has_replaced_methods,
    losses_of,
    same_objects,
)

if TYPE_CHECKING:
    from potatolemon.models import Model

_PAYS_AFTER = 20  # steps of one shape, which take about as long as noting one
_MOST_WORK = 2 * 10**8  # weights times rows: beyond it, the Python hardly counts
_MOST_SHAPES = 16
_PROBE = np.sinh(np.linspace(-7, 7, 128)).reshape(2, -1)


def _can_replay(model: "Model") -> bool:
    """A user's `forward` can be called in each step. A `call` needs the tape each time."""
    if has_replaced_methods(model) or has_replaced_methods(model.optimizer):
        return False
    penalized = set(model.inventory.penalized)
    for layer in _own_layers(model):
        if not layer.by_hand or layer.sublayers() or penalized.intersection(layer.weights):
            return False
    regularizers = [one.regularizer for one in penalized]
    if any(hasattr(layer, "function") for layer in model.inventory.layers[1:]):
        return False
    return all(map(is_ours, regularizers)) and all(loss.by_hand for loss in losses_of(model))


def _own_layers(model: "Model") -> list[Any]:
    return [layer for layer in model.inventory.layers if not registry.is_built_in(layer)]


@np.errstate(all="ignore")
def _sample(activation: Any) -> str:
    """Sum up a user's function by its outputs, which change if a global that it reads is set.

    Equal strings are made one object, since `is_current` compares by identity.
    """
    return sys.intern(repr(activation.forward(_PROBE.copy()).tobytes()))


def _noting_copy(model: "Model", notes: Notes, gradients: list[Any]) -> "Model":
    """Copy a model, with arrays that take notes, and an optimizer that only keeps `gradients`."""
    # `deepcopy` takes from this dict whatever it finds there, by the id of the original.
    instead: dict[int, Any] = {id(array): Noted(notes, array) for array in arrays_of(model)}
    instead[id(model.history)] = None
    instead[id(model.optimizer)] = SimpleNamespace(apply=lambda found, _: gradients.extend(found))
    own = _own_layers(model)
    own_variables = [one for layer in own for one in layer.inventory.variables]
    for part in *own, *own_variables, *activations_of(model), *losses_of(model):
        instead[id(part)] = part  # a user's code runs on the real thing
    return copy.deepcopy(model, instead)


class _NotedStep:
    """The calls from a batch to the gradients, which they leave where the optimizer wants them."""

    def __init__(self, model: "Model", batch: Any, rows: int) -> None:
        notes = Notes()
        self.calls, noted = notes.calls, functools.partial(Noted, notes)
        self.inputs = [None if one is None else one.copy() for one in nest.leaves(batch)]
        gradients: list[Any] = []
        twin = _noting_copy(model, notes, gradients)

        def random(shape: Any, dtype: Any) -> Noted:
            drawn = np.zeros(shape, dtype)
            # Outside any pieces that run side by side, so that the order stays the same.
            self.calls.append((model.own_rng.random, [None, dtype, drawn]))
            return noted(drawn)

        rng = SimpleNamespace(random=random, real=model.own_rng)
        data = nest.refilled(batch, [None if one is None else noted(one) for one in self.inputs])
        before = Rollback(model)
        try:
            with thread_state(context=Context(True, rng, model.dtype)):
                found = entries(twin.train_step(data), rows)
        finally:
            before.undo()
        assert model.optimizer.packed
        for gradient, place in zip(gradients, model.optimizer.packed.gradients, strict=True):
            if type(gradient) is not Noted:
                raise RecordingError("A weight has no gradient.")
            notes.deliver(gradient, place)
        self.constants = {key: one for key, one in found.items() if type(one) is not Noted}
        self.outputs = [(key, one.array) for key, one in found.items() if type(one) is Noted]

    def gradients_for(self, batch: Any) -> Entries:
        # For the usual `(x, y)`, even a walk through the nest would be a good part of the step.
        flat = type(batch[0]) is type(batch[-1]) is np.ndarray and len(batch) == len(self.inputs)
        for place, values in zip(self.inputs, batch if flat else nest.leaves(batch)):
            if place is not None:
                place[...] = values
        run(self.calls)
        found = self.constants.copy()
        for key, array in self.outputs:
            found[key] = array.copy()
        return found


class ReplayedSteps:
    """A model's noted steps, which are dropped when anything that they depend on changes."""

    def __init__(self, model: "Model") -> None:
        self.model, self.possible = model, _can_replay(model)
        self.steps: dict[Any, _NotedStep] = {}  # by the shapes of a batch
        self.counts: Counter[Any] = Counter()  # of steps taken, likewise
        self.note_settings()

    def note_settings(self) -> None:
        self.snapshot, self.others = Snapshot(self.model), self._others()

    def _others(self) -> list[Any]:
        model = self.model
        own = [one for one in activations_of(model) if not is_ours(one) and one.check_gradient]
        return [*map(_sample, own), model.own_rng, model.optimizer.packed, _can_replay(model)]

    def is_current(self) -> bool:
        return self.snapshot.holds() and same_objects(self.others, self._others())


def replayed_steps(model: "Model", chunk: Chunk) -> dict[int, _NotedStep] | None:
    """Return a step for each size of batch in a chunk, if that is possible and by now pays."""
    known, packed = model.inventory.notes.get("replayed"), model.optimizer.packed
    if not (known and known.possible):
        return None
    shapes = tuple(a if a is None else (a.shape[1:], a.dtype) for a in nest.leaves(chunk.data))
    sizes = chunk.sizes()
    if all((rows, shapes) in known.steps for rows in {sizes[0], sizes[-1]}):
        return {rows: known.steps[rows, shapes] for rows in {sizes[0], sizes[-1]}}
    known.counts[sizes[0], shapes] += len(sizes)
    if known.counts[sizes[0], shapes] < _PAYS_AFTER or len(known.steps) >= _MOST_SHAPES:
        return None
    if not (packed and packed.holds(model.trainable_weights)):
        return None  # an ordinary step must pack them first
    has_windows = any(hasattr(layer, "windows") for layer in model.inventory.layers)
    if has_windows or packed.w.size * sizes[0] > _MOST_WORK:
        known.possible = False
        return None
    try:
        for rows, batch in dict(zip(sizes, chunk.batches())).items():
            known.steps[rows, shapes] = known.steps.get((rows, shapes)) or _NotedStep(
                model, batch, rows
            )
    except (RecordingError, AttributeError):  # it needs values, or more of an array than we offer
        known.possible = False
        return None
    known.note_settings()  # which now include the optimizer's memory
    model.inventory.notes["replayed"] = known
    return {rows: known.steps[rows, shapes] for rows in sizes}


def replay(model: "Model", chunk: Chunk, steps: dict[int, _NotedStep]) -> list[Entries]:
    """Take a step on each batch. The gradients are replayed, and the update is the usual one."""
    optimizer: Any = model.optimizer
    found = []
    for batch, rows in zip(chunk.batches(), chunk.sizes()):
        try:
            found.append(steps[rows].gradients_for(batch))
        except IndexError:
            model.train_step(batch)  # whose layers can say which id is wrong
            raise
        rate, t = optimizer.before_update(optimizer.packed)
        for w, dw, state in optimizer.packed.blocks:
            optimizer.update(w, dw, state, rate, t)
    return found
