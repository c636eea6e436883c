"""Describing a model as a JSON header and named arrays, and saving those."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from potatolemon.layers.base import Layer
from potatolemon.layers.stack import Stack
from potatolemon.saving import archive, fingerprints, reading
from potatolemon.saving.files import FilePath
from potatolemon.saving.settings import encode, encode_schema
from potatolemon.support.arrays import Array

if TYPE_CHECKING:
    from potatolemon.models import Model


class _Description:
    """Lists each layer and model once, after its own parts. A shared layer so stays shared."""

    def __init__(self, model: "Model") -> None:
        self.parts: list[dict[str, Any]] = []
        self.arrays: dict[str, Array] = {}
        self._numbers: dict[int, int] = {}
        self.encode = functools.partial(encode, arrays=self.arrays)
        self.number(model)
        weights = [f"{self.number(layer)}/{name}" for layer, name in model.slots()]
        schema = _schema(model, self.arrays)
        self.header = {"parts": self.parts, "weights": weights, "schema": schema}

    def number(self, part: Any) -> int:
        if id(part) not in self._numbers:
            entry, arrays = self._model(part) if isinstance(part, Stack) else self._layer(part)
            number = self._numbers[id(part)] = len(self.parts)
            self.parts.append({"name": part.name, **entry})
            self.arrays |= {f"{number}/{name}": array for name, array in arrays.items()}
        return self._numbers[id(part)]

    def _layer(self, layer: Layer) -> tuple[dict[str, Any], dict[str, Array]]:
        entry = {
            "layer": self.encode(layer),
            "trainable": bool(layer.trainable),
            "built_for": next(iter(layer.shapes)) if layer.built else None,
            "columns": layer.columns,
            "fingerprint": self.encode(fingerprints.for_file(layer)),
        }
        return entry, {name: getattr(layer, name) for _, name in layer.slots(everything=True)}

    def _model(self, model: Any) -> tuple[dict[str, Any], dict[str, Array]]:
        entry = {
            "layers": [self.number(layer) for layer in model.layers],
            "dtype": model.dtype.name,
            "seed": model.seed,
            "split_seed": model.split_seed,
            "generator": model.rng.bit_generator.state,
            "schema": encode_schema(model.schema, self.arrays),
            "compiled": None,
        }
        if not model.compiled:
            return entry, {}
        trainer = model.trainer
        optimizer, slots = trainer.optimizer, {(id(layer), name) for layer, name in model.slots()}
        # After `pop`, or with momentum turned on or off, the next `fit` starts the optimizer anew.
        current = all((id(layer), name) in slots for layer, name in trainer.trained)
        current &= optimizer.state.keys() == {"iterations", *optimizer.slots()}
        trained = trainer.trained if current else []
        entry["compiled"] = {
            "optimizer": self.encode(optimizer),
            "learning_rate": self.encode(optimizer.schedule),  # a subclass may not take it
            "loss": self.encode(trainer.loss),
            "metrics": [[name, self.encode(metric)] for name, metric in trainer.metrics.items()],
            "trained": [[self.number(layer), name] for layer, name in trained],
            "memory": self.encode(trainer.memory if trained else {}),
        }
        state = optimizer.state if trained else {}
        return entry, {f"optimizer/{name}": array for name, array in state.items()}


def _schema(model: "Model", arrays: dict[str, Array]) -> dict[str, Any]:
    return encode_schema(model.schema, arrays) | {"columns": model.columns}


def require_savable(model: "Model") -> _Description:
    """Describe a model, and raise unless the description loads back."""
    description = _Description(model)
    contents = {"header": archive.encode_header(description.header), **description.arrays}
    try:
        loaded = reading.rebuild(archive.Archive(contents), type(model))
        for pair in zip(model.leaves(), loaded.leaves()):
            if not fingerprints.agree(*(fingerprints.fingerprint(one, True) for one in pair)):
                raise ValueError(f"{pair[0]} was changed in a way that its settings do not show.")
    except Exception as error:
        raise ValueError(
            f"The model cannot be saved, as it would not load back. {error}"
        ) from error
    return description


def save_model(model: "Model", path: FilePath, scores: dict[str, float] | None = None) -> None:
    description = require_savable(model)
    _write(model, path, description.header, description.arrays, scores)


def save_weights(model: "Model", path: FilePath, scores: dict[str, float] | None = None) -> None:
    if not model.weights:
        raise ValueError("The model has no weights yet. Start it with an Input, or call fit.")
    for layer in model.leaves():
        layer.require_ready()
    arrays = {f"weights/{i}": weight for i, weight in enumerate(model.weights)}
    header = {"weights": list(arrays), "split_seed": model.split_seed}
    _write(model, path, header | {"schema": _schema(model, arrays)}, arrays, scores)


def _write(
    model: "Model",
    path: FilePath,
    header: dict[str, Any],
    arrays: dict[str, Array],
    scores: dict[str, float] | None,
) -> None:
    archive.write(path, header | {"scores": scores or {}}, arrays)
    if scores:
        model.own_files |= {Path(path).resolve()}
