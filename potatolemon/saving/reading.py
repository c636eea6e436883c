"""Rebuilding a model from a file. Weights come only from its arrays, never from its claims."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.layers.graph import Graph
from potatolemon.layers.symbols import Input, Symbol, batch_of
from potatolemon.layers.wiring import Start, Wiring
from potatolemon.saving import fingerprints, migration
from potatolemon.saving.archive import MOST_NESTING, Archive, FileFormatError, opened
from potatolemon.saving.files import FilePath
from potatolemon.saving.settings import decode, decode_schema
from potatolemon.support import nest
from potatolemon.training.compiling import Compilable

if TYPE_CHECKING:
    from potatolemon.models import Model

MOST_LAYERS = 2000  # counting every use of a shared layer or model


def sublayers(layer: Any) -> list[Any]:
    return [one for one in layer.sublayers() if not isinstance(one, Start)]


def _require_modest(entries: list[dict[str, Any]]) -> None:
    """A model may hold another many times over, so a short file could describe a vast one."""
    sizes: list[int] = []
    depths: list[int] = []
    for number, entry in enumerate(entries):
        inner = entry.get("layers", [])
        sizes.append(1 + sum(sizes[i] for i in inner))
        depths.append(1 + max((depths[i] for i in inner), default=0))
        if max(number, sizes[-1]) > MOST_LAYERS or depths[-1] > MOST_NESTING:
            raise FileFormatError(
                f"It has over {MOST_LAYERS} layers, or models nested over {MOST_NESTING} deep."
            )


def rebuild(archive: Archive) -> Any:
    if "parts" not in archive.header:
        raise FileFormatError("It holds weights only. Build the model and call its load_weights.")
    entries, variables = archive.header["parts"], {}
    _require_modest(entries)
    for number, entry in enumerate(entries):
        archive.parts.append(layer := _layer(archive, entry))
        for key, one in layer.own_variables().items():
            one.value = archive.take(f"{number}/{key}", one.shape)
            if entry["frozen"] is None:  # in version 1
                one.trainable = entry["trainable"] and one.learnable
            else:
                one.trainable = key not in entry["frozen"]
            variables[f"{number}/{key}"] = one
    for number, (layer, entry) in enumerate(zip(archive.parts, entries)):
        _require_same(layer, decode(entry["fingerprint"], archive))
        if isinstance(layer, Graph):
            _restore_model(layer, archive, number, variables)
    if unused := [name for name in archive.arrays if name[0].isdigit()]:
        raise ValueError(f"no layer has a place for the arrays {unused}")
    model = archive.parts[archive.header["model"]]
    if not isinstance(model, Compilable):
        raise ValueError("it holds no model")
    if not set(model.inventory.variables) <= set(variables.values()):
        raise ValueError("one of its layers has no weights")
    _restore_encoders(model, decode(archive.header.get("learned", []), archive))
    return model


def _restore_encoders(model: Any, learned: list[Any]) -> None:
    for encoder, own in zip(model.inventory.encoders, learned):
        encoder.restore(own)
        encoder.relied_on = own is not None


def _layer(archive: Archive, entry: dict[str, Any]) -> Any:
    if "inside" in entry:  # its owner's constructor has made it
        owner, position = entry["inside"]
        layer = sublayers(archive.parts[owner])[position]
    elif "layer" in entry:
        layer = decode(entry["layer"], archive)
    else:  # a model that is nothing but its wiring
        layer = decode(entry["class"], archive)(seed=0, dtype=entry["dtype"])
        _wire(layer, archive, entry)
    vars(layer).update(name=entry["name"], trainable=entry["trainable"])
    if entry["columns"] is not None:
        layer.columns = entry["columns"]
    if entry["built_for"] is not None:
        inputs, options = decode(entry["built_for"], archive)
        layer.build_for(*inputs, **options)
    elif "inside" in entry and getattr(layer, "wired", False):
        shape = entry["schema"]["inputs"][0]["shape"]
        if shape and not layer.built:  # a chain that was made without an Input
            layer.outline(batch_of(shape))
    return layer


def _wire(model: Graph, archive: Archive, entry: dict[str, Any]) -> None:
    layers = [archive.parts[i] for i in entry["layers"]]
    starts = [
        Input(shape[1:], dtype=dtype, name=name) if shape else Symbol(None)
        for name, shape, dtype in entry["starts"]
    ]
    if "calls" not in entry:
        model.set_chain(layers, *starts)
        return
    archive.symbols = starts
    for layer, call in zip(layers, entry["calls"], strict=True):
        archive.symbols += nest.leaves(layer.wire(*decode(call, archive)))
    model.adopt(Wiring(*decode([entry["inputs"], entry["outputs"]], archive)))


def _require_same(layer: Any, saved: Any) -> None:
    if saved and not fingerprints.agree(saved, fingerprints.for_file(layer)):
        label = getattr(layer.activation, "label", None) if layer.by_hand else None
        part = f"{layer}, with the activation {label!r}," if label else layer
        raise FileFormatError(
            f"{part} no longer computes what it did. Either a part of it has been defined anew, or "
            "it keeps values that are neither weights nor arguments of its constructor. To take "
            "only the weights, use load_weights."
        )


def _restore_model(model: Any, archive: Archive, number: int, variables: dict[str, Any]) -> None:
    entry = archive.header["parts"][number]
    model.reseed(entry["seed"])
    model.dtype, model.split_seed = np.dtype(entry["dtype"]), entry["split_seed"]
    model.schema = decode_schema(entry["schema"], archive)
    model.own_rng.bit_generator.state = entry["generator"]
    if not (compiled := entry["compiled"]):
        return
    optimizers = {}
    for name, saved in compiled["optimizers"].items():
        optimizer = optimizers[name] = decode(saved["optimizer"], archive)
        optimizer.schedule = decode(saved["learning_rate"], archive)
        spared = [variables[key] for key in saved.get("spared", [])]
        optimizer.exclude_from_weight_decay(spared, saved.get("spared_names", []))
        if trained := [variables[key] for key in saved["trained"]]:
            _restore_state(optimizer, trained, archive, f"{number}/{name}")
            model.trained_here = True
    given = [compiled["loss"], compiled["loss_weights"], compiled["metrics"]]
    loss, weights, metrics = decode(given, archive)
    listed = [one for one in nest.leaves(metrics) if one is not None]
    for metric, name in zip(listed, compiled["metric_names"], strict=True):
        metric.name = name
    # A subclass's own compile may take other arguments.
    optimizer = optimizers.pop("optimizer")
    Compilable.compile(model, optimizer, loss, loss_weights=weights, metrics=metrics)
    if not model.wired and model.built:
        outputs = model.outline(model.input_symbols())
        model.trainer.set_outputs(model.ports_of(outputs), nest.leaves(outputs))
    for name, one in optimizers.items():
        if not hasattr(type(model), name):  # a file must not replace a method
            vars(model)[name] = one
    model.trainer.trained = [variables[key] for key in compiled["trainable"]]
    model.trainer.memory = decode(compiled["memory"], archive) or {}


def _restore_state(optimizer: Any, trained: list[Any], archive: Archive, folder: str) -> None:
    migration.upgrade_state(archive, folder, optimizer)
    size = sum(one.size for one in trained)
    shapes = {"iterations": (), **dict.fromkeys(optimizer.slots(), (size,))}
    state = {key: archive.take(f"{folder}/{key}", shape) for key, shape in shapes.items()}
    optimizer.start(size, trained[0].dtype)
    optimizer.variables = trained
    for key, values in state.items():
        optimizer.state[key][...] = values


def load_model(path: FilePath) -> Any:
    with opened(path) as archive:
        model = rebuild(migration.upgraded(archive))
    model.own_files |= {Path(path).resolve()}
    return model


def recorded_scores(path: FilePath) -> dict[str, float]:
    """Return what a checkpoint scored when it was saved, as far as the file says."""
    with opened(path) as archive:
        return {name: float(score) for name, score in archive.header.get("scores", {}).items()}


def load_weights(model: "Model", path: FilePath) -> None:
    with opened(path) as archive:
        header = migration.upgraded(archive).header
        weights = [archive.take(name) for name in header["weights"]]
        schema = decode_schema(header["schema"], archive)
        learned = decode(header.get("learned", []), archive)
        split_seed = int(header.get("split_seed", model.split_seed))
        ports, output_names = schema.ports, list(header.get("output_names", []))
        dtypes = header.get("input_dtypes") or ["float32"] * len(schema.inlets)
        starts = [Symbol((None, *(i.shape or ())), d) for i, d in zip(schema.inlets, dtypes)]
    if model.has_call and not model.built and schema.inlets[0].shape:
        trial = model.trial()
        trial.outline(ports.join(starts))
        if (shapes := [one.shape for one in trial.weights]) != [one.shape for one in weights]:
            raise ValueError(f"The weights in {path} do not fit this model's, of shapes {shapes}.")
        model.build_directly(ports.join(starts))
    model.set_weights(weights)
    # The weights mean nothing without the order of their columns and of their classes.
    _restore_encoders(model, learned)
    inlets = list(model.schema.inlets)
    saved = _in_order(schema.inlets, ports.names, model.schema.ports.names)
    for i, (own, other) in enumerate(zip(inlets, saved)):
        inlets[i] = own._replace(columns=other.columns)
    tasks = _in_order(schema.tasks, output_names, model.wiring.output_ports.names)
    model.schema = replace(model.schema, inlets=tuple(inlets), tasks=tasks)
    model.split_seed = split_seed  # or rows that they were trained on would now be held out
    model.own_files |= {Path(path).resolve()}


def _in_order(values: tuple[Any, ...], names: Sequence[str], wanted: Sequence[str]) -> Any:
    """Pair by name if a model has the file's names, and otherwise by position."""
    by_name = dict(zip(names, values))
    return tuple(map(by_name.get, wanted)) if by_name.keys() == set(wanted) else values
