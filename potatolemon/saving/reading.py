"""Rebuilding a model from a file. Weights come only from its arrays, never from its claims."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from potatolemon.layers.base import Layer, as_shape
from potatolemon.saving import fingerprints
from potatolemon.saving.archive import MOST_NESTING, Archive, FileFormatError, opened
from potatolemon.saving.files import FilePath
from potatolemon.saving.settings import decode, decode_schema

if TYPE_CHECKING:
    from potatolemon.models import Model

MOST_LAYERS = 2000  # counting every use of a shared layer or model


def rebuild(archive: Archive, new_model: Callable[..., "Model"]) -> "Model":
    if "parts" not in archive.header:
        raise FileFormatError("It holds weights only. Build the model and call its load_weights.")
    parts: list[Any] = []
    sizes: list[int] = []
    depths: list[int] = []
    for number, entry in enumerate(archive.header["parts"]):
        inner = entry.get("layers", [])
        sizes.append(1 + sum(sizes[i] for i in inner))
        depths.append(1 + max((depths[i] for i in inner), default=0))
        if max(number, sizes[-1]) > MOST_LAYERS or depths[-1] > MOST_NESTING:
            raise FileFormatError(
                f"It has over {MOST_LAYERS} layers, or models nested over {MOST_NESTING} deep."
            )
        if "layers" in entry:
            parts.append(_model(archive, number, entry, parts, new_model))
        else:
            parts.append(_layer(archive, number, entry))
    if unused := [name for name in archive.arrays if name[0].isdigit()]:
        raise ValueError(f"no layer has a place for the arrays {unused}")
    model: Model = parts[-1]
    if model.built:
        if not all(layer.built for layer in model.leaves()):
            raise ValueError("one of its layers has no weights")
        model.connect(model.input_shape or ())
    return model


def _layer(archive: Archive, number: int, entry: dict[str, Any]) -> Layer:
    layer: Layer = decode(entry["layer"], archive)
    layer.name, layer.trainable, layer.columns = entry["name"], entry["trainable"], entry["columns"]
    if entry["built_for"] is not None:
        layer.connect(as_shape(entry["built_for"]))
        for name, spec in layer.specs.items():
            setattr(layer, name, archive.take(f"{number}/{name}", spec.shape))
        layer.built = True
    saved = decode(entry["fingerprint"], archive)
    if saved and not fingerprints.agree(saved, fingerprints.for_file(layer)):
        raise FileFormatError(
            f"{layer}, with the activation {layer.activation.label!r}, no longer computes what it "
            "did. Either one of them has been defined anew, or it keeps values that are neither "
            "weights nor arguments of its constructor. To take only the weights, use load_weights."
        )
    return layer


def _model(
    archive: Archive,
    number: int,
    entry: dict[str, Any],
    parts: list[Any],
    new_model: Callable[..., "Model"],
) -> "Model":
    model = new_model(name=entry["name"], seed=entry["seed"], dtype=entry["dtype"])
    model.layers = [parts[i] for i in entry["layers"]]
    model.schema = decode_schema(entry["schema"], archive)
    model.rng.bit_generator.state = entry["generator"]
    model.split_seed = entry.get("split_seed", model.seed)
    if not (compiled := entry["compiled"]):
        return model
    metrics = [decode(metric, archive) for _, metric in compiled["metrics"]]
    for metric, (name, _) in zip(metrics, compiled["metrics"]):
        metric.name = name
    optimizer, loss = decode([compiled["optimizer"], compiled["loss"]], archive)
    optimizer.schedule = decode(compiled["learning_rate"], archive)
    model.compile(optimizer, loss, metrics=metrics)
    model.trainer.memory = decode(compiled.get("memory"), archive) or {}
    trained = model.trainer.trained = [(parts[i], name) for i, name in compiled["trained"]]
    model.trained_here = bool(trained)
    if trained:
        size = sum(math.prod(layer.specs[name].shape) for layer, name in trained)
        shapes = {"iterations": (), **dict.fromkeys(model.optimizer.slots(), (size,))}
        state = {k: archive.take(f"{number}/optimizer/{k}", shape) for k, shape in shapes.items()}
        model.optimizer.start(size, model.dtype)
        for name, values in state.items():
            model.optimizer.state[name][...] = values
    return model


def load_model(path: FilePath, new_model: Callable[..., "Model"]) -> "Model":
    with opened(path) as archive:
        model = rebuild(archive, new_model)
    model.own_files |= {Path(path).resolve()}
    return model


def recorded_scores(path: FilePath) -> dict[str, float]:
    """Return what a checkpoint scored when it was saved, as far as the file says."""
    with opened(path) as archive:
        return {name: float(score) for name, score in archive.header.get("scores", {}).items()}


def load_weights(model: "Model", path: FilePath) -> None:
    with opened(path) as archive:
        weights = [archive.take(name) for name in archive.header["weights"]]
        schema = decode_schema(archive.header["schema"], archive)
        whole = archive.header.get("parts", [archive.header])[-1]
        split_seed = int(whole.get("split_seed", whole.get("seed", model.split_seed)))
    if not model.built and schema.input_shape:
        model.connect(schema.input_shape)
        layers = {id(layer): layer for layer in model.leaves()}.values()
        shapes = [spec.shape for layer in layers for spec in layer.specs.values() if spec.listed]
        if shapes != [weight.shape for weight in weights]:
            raise ValueError(f"The weights in {path} do not fit this model's, of shapes {shapes}.")
        model.build_for(schema.input_shape)
    model.set_weights(weights)
    # The weights mean nothing without the order of their columns and of their classes.
    model.schema = replace(schema, input_shape=model.input_shape)
    model.split_seed = split_seed  # or rows that they were trained on would now be held out
    model.own_files |= {Path(path).resolve()}
