"""New models from old ones."""

import copy
from typing import Any

from potatolemon import saving
from potatolemon.layers import Layer, Normalization
from potatolemon.layers.graph import Graph
from potatolemon.layers.wiring import Chain, Wiring
from potatolemon.models.model import Model
from potatolemon.saving.files import FilePath
from potatolemon.support import nest
from potatolemon.support.arguments import strict


@strict
def load_model(filepath: FilePath) -> Model:
    """Load what `Model.save` wrote, ready to predict or to train on.

    Parts of your own must be defined first, since a file holds only their names.
    """
    model: Model = saving.load_model(filepath)
    return model


@strict
def clone_model(model: Model, *, seed: int | None = None) -> Model:
    """Make the same layers with fresh weights, not yet compiled.

    An adapted `Normalization` keeps its statistics, which describe the data and are not trained.
    """
    twins: dict[int, Any] = {}

    def twin(part: Any) -> Any:
        if not isinstance(part, Layer):
            return copy.deepcopy(part)
        if id(part) not in twins:
            new: Any
            if isinstance(part, Normalization):
                new = copy.deepcopy(part, {id(part.uses): ()})
            elif isinstance(part, Graph) and part.made_of_wiring:
                new = type(part)(seed=seed, dtype=part.dtype)
                _rewire(part.wiring, new, twin)
            else:
                new = type(part)(**nest.mapped(twin, part.settings()))
            new.name, twins[id(part)] = part.name, new
        return twins[id(part)]

    clone: Model = twin(model)
    if seed is not None:
        clone.reseed(seed)
    if model.built:
        clone.outline(model.input_symbols())
    if len(model.inventory.layers) == len(clone.inventory.layers):
        for old, new in zip(model.inventory.layers, clone.inventory.layers):
            vars(new)["trainable"] = vars(old).get("trainable", True)
        for old, new in zip(model.inventory.variables, clone.inventory.variables):
            new.trainable = old.trainable
    clone.draw_weights(clone.own_rng, clone.dtype)
    return clone


def _rewire(wiring: Wiring, new: Graph, twin: Any) -> None:
    starts = wiring.fresh_inputs()
    if isinstance(wiring, Chain):
        new.set_chain([twin(layer) for layer in wiring.layers], *starts)
    else:
        outputs = wiring.replayed(starts, lambda node, *given: twin(node.layer).wire(*given))
        new.adopt(Wiring(nest.refilled(wiring.inputs, starts), outputs))
