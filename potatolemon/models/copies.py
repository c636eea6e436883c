"""New models from old ones."""

import copy
from typing import Any

from potatolemon import saving
from potatolemon.layers import Normalization
from potatolemon.layers.stack import Stack
from potatolemon.models.model import Model
from potatolemon.saving.files import FilePath
from potatolemon.support.arguments import strict


@strict
def load_model(filepath: FilePath) -> Model:
    """Load what `Model.save` wrote, ready to predict or to train on.

    Parts of your own must be defined first, since a file holds only their names.
    """
    return saving.load_model(filepath, Model)


@strict
def clone_model(model: Model, *, seed: int | None = None) -> Model:
    """Make the same layers with fresh weights, not yet compiled.

    An adapted `Normalization` keeps its statistics, which describe the data and are not trained.
    """
    twins: dict[int, Any] = {}

    def twin(part: Any) -> Any:
        if id(part) not in twins:
            if isinstance(part, Stack):
                new: Any = Model(seed=seed, dtype=part.dtype)
                new.layers = [twin(layer) for layer in part.layers]
            elif isinstance(part, Normalization):
                new = copy.deepcopy(part)
            else:
                new = type(part)(**copy.deepcopy(part.settings()))
                new.trainable = part.trainable
            new.name, twins[id(part)] = part.name, new
        return twins[id(part)]

    clone: Model = twin(model)
    if model.input_shape:
        clone.build_for(model.input_shape)
    return clone
