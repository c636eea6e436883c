"""Steps of a small model, without the Python of the tape: `train_step`'s NumPy calls, made again.

The results are the same to the bit, so nobody need know which steps were taken this way.
"""

import copy
import functools
import operator
import types
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.autodiff.following import thread_state
from potatolemon.data.examples import Chunk
from potatolemon.jit import RecordingError
from potatolemon.jit.replay import Calls, Noted, deliver
from potatolemon.layers.context import Context
from potatolemon.support import nest, registry
from potatolemon.training.rollback import Rollback
from potatolemon.training.scoring import Entries, entries

if TYPE_CHECKING:
    from potatolemon.models import Model

_PAYS_AFTER = 20  # steps of one shape, which take about as long as noting one
_MOST_WORK = 2 * 10**7  # weights times rows: beyond it, the Python hardly counts
_MOST_SHAPES = 16


def settings_of(model: "Model") -> list[Any] | None:
    """List all that a step reads beside the values of variables, unless a user's code is in it."""
    layers, heads = model.inventory.layers, model.trainer.heads
    variables = model.inventory.variables
    parts = [*layers[1:], *(head.loss for head in heads if head.loss)]
    parts += [one.regularizer for one in variables if one.regularizer]
    if not (model.inventory.built_in and all(map(registry.is_built_in, parts))):
        return None
    if any(hasattr(part, "function") for part in parts):
        return None
    parts += [layer.activation for layer in layers]
    values = [
        value
        for part in parts
        for key, value in vars(part).items()
        if key not in ("_inventory", "shapes")
    ]
    packed, rng = model.optimizer.packed, model.own_rng
    return [
        *values,
        rng,
        *(one.value for one in variables),
        *model.trainable_weights,
        *heads,
        packed,
        *layers,
    ]


def same_settings(one: list[Any] | None, other: list[Any] | None) -> bool:
    return bool(one and other and len(one) == len(other) and all(map(operator.is_, one, other)))


class _Step:
    """The calls from a batch to the gradients, which they leave where the optimizer wants them."""

    def __init__(self, model: "Model", batch: Any, rows: int) -> None:
        self.calls: Calls = []
        noted = functools.partial(Noted, self.calls)
        self.inputs = [None if one is None else one.copy() for one in nest.leaves(batch)]
        arrays = [one.value for one in model.inventory.variables]
        arrays += [
            a for x in model.inventory.layers for a in vars(x).values() if type(a) is np.ndarray
        ]
        gradients: list[Any] = []
        stand_ins: dict[int, Any] = {id(array): noted(array) for array in arrays} | {
            id(model.history): None,
            id(model.optimizer): types.SimpleNamespace(
                apply=lambda found, _: gradients.extend(found)
            ),
        }
        shared = (layer.activation for layer in model.inventory.layers)
        twin = copy.deepcopy(
            model, stand_ins | {id(a): a for a in shared if a.kind == "activation"}
        )

        def random(shape: Any, dtype: Any) -> Noted:
            drawn = np.zeros(shape, dtype)
            self.calls.append((model.own_rng.random, [None, dtype, drawn]))
            return noted(drawn)

        before, context = (
            Rollback(model),
            Context(True, types.SimpleNamespace(random=random), model.dtype),
        )
        try:
            with thread_state(context=context):
                data = nest.refilled(
                    batch, [None if one is None else noted(one) for one in self.inputs]
                )
                found = entries(twin.train_step(data), rows)
        finally:
            before.undo()
        assert model.optimizer.packed
        for gradient, place in zip(gradients, model.optimizer.packed.gradients, strict=True):
            if type(gradient) is not Noted:
                raise RecordingError("A weight has no gradient.")
            deliver(self.calls, gradient, place)
        self.constants = {key: one for key, one in found.items() if type(one) is not Noted}
        self.outputs = [(key, one.array) for key, one in found.items() if type(one) is Noted]

    def gradients_for(self, batch: Any) -> Entries:
        flat = type(batch[0]) is type(batch[-1]) is np.ndarray and len(batch) == len(self.inputs)
        for place, values in zip(self.inputs, batch if flat else nest.leaves(batch)):
            if place is not None:
                place[...] = values
        for function, arguments in self.calls:
            function(*arguments)
        found = self.constants.copy()
        for key, array in self.outputs:
            found[key] = array.copy()
        return found


class ReplayedSteps:
    def __init__(self, settings: list[Any] | None) -> None:
        self.settings = settings
        self.steps: dict[Any, _Step] = {}  # by the shapes of a batch
        self.counts: Counter[Any] = Counter()


def replayed_steps(model: "Model", chunk: Chunk) -> dict[int, _Step] | None:
    """Return a step for each size of batch in a chunk, if that is possible and by now pays."""
    known, packed = model.inventory.notes.get("replayed"), model.optimizer.packed
    if not (known and known.settings):
        return None
    shapes = tuple(a if a is None else (a.shape[1:], a.dtype) for a in nest.leaves(chunk.data))
    sizes = chunk.sizes()
    if all((rows, shapes) in known.steps for rows in {sizes[0], sizes[-1]}):
        return {rows: known.steps[rows, shapes] for rows in {sizes[0], sizes[-1]}}
    known.counts[sizes[0], shapes] += len(sizes)
    fresh = packed and packed.holds(model.trainable_weights)
    if (
        not (packed and fresh)
        or known.counts[sizes[0], shapes] < _PAYS_AFTER
        or len(known.steps) >= _MOST_SHAPES
    ):
        return None
    if packed.w.size * sizes[0] > _MOST_WORK or any(
        x.heavy or not x.compiles for x in model.inventory.layers
    ):
        return None
    try:
        for rows, batch in dict(zip(sizes, chunk.batches())).items():
            known.steps[rows, shapes] = known.steps.get((rows, shapes)) or _Step(model, batch, rows)
    except (RecordingError, AttributeError):  # it needs values, or more of an array than we offer
        known.settings = None
        return None
    known.settings = settings_of(model)  # which now include the optimizer's memory
    model.inventory.notes["replayed"] = known
    return {rows: known.steps[rows, shapes] for rows in sizes}


def replay(model: "Model", chunk: Chunk, steps: dict[int, _Step]) -> list[Entries]:
    optimizer: Any = model.optimizer
    found = []
    for batch, rows in zip(chunk.batches(), chunk.sizes()):
        found.append(steps[rows].gradients_for(batch))
        rate, t = optimizer.before_update(optimizer.packed)
        for w, dw, state in optimizer.packed.blocks:
            optimizer.update(w, dw, state, rate, t)
    return found
