"""New models from old ones."""

import copy
from typing import Any

from potatolemon import saving
from potatolemon.layers import Layer, Normalization
from potatolemon.layers.graph import Graph
from potatolemon.layers.wiring import Chain, Wiring
from potatolemon.models.model import Model
from potatolemon.saving import fingerprints
from potatolemon.saving.files import FilePath
from potatolemon.support import nest, registry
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

    An adapted layer keeps what it learned, which describes the data and is not trained.
    """
    twins: dict[int, Any] = {}

    def twin(part: Any) -> Any:
        if not isinstance(part, Layer):
            return copy.deepcopy(part)
        if id(part) not in twins:
            new: Any
            if isinstance(part, Graph) and part.made_of_wiring:
                new = type(part)(seed=seed, dtype=part.dtype)
                _rewire(part.wiring, new, twin)
            else:
                settings = nest.mapped(twin, part.settings())
                if isinstance(part, Graph) and "seed" in registry.keywords(type(part)):
                    settings["seed"] = seed
                new = type(part)(**settings)
            new.name, twins[id(part)] = part.name, new
        return twins[id(part)]

    clone: Model = twin(model)
    if seed is not None:
        clone.reseed(seed)
    if model.built:
        clone.outline(model.input_symbols())
    for old in model.inventory.layers:  # each comes after the one that holds it
        new = twins[id(old)]
        if old.built_for and not new.built:
            new.build_for(*old.built_for[0], **old.built_for[1])
        if not fingerprints.made_alike(old, new):
            raise ValueError(f"The model cannot be cloned. {old} {fingerprints.CHANGED}")
        twins.update(zip(map(id, old.sublayers()), new.sublayers()))
        if old.encodes:
            new.restore(old.learned)
        vars(new)["trainable"] = vars(old).get("trainable", True)
        for one, other in zip(old.own_variables().values(), new.own_variables().values()):
            other.trainable = one.trainable
            if isinstance(old, Normalization) and one.drawn:
                other.value, new.columns = one.value.copy(), old.columns
    clone.draw_weights(clone.own_rng, clone.dtype)
    return clone


def _rewire(wiring: Wiring, new: Graph, twin: Any) -> None:
    starts = wiring.fresh_inputs()
    if isinstance(wiring, Chain):
        new.set_chain([twin(layer) for layer in wiring.layers], *starts)
    else:
        outputs = wiring.replayed(starts, lambda node, *given: twin(node.layer).wire(*given))
        new.adopt(Wiring(nest.refilled(wiring.inputs, starts), outputs))
