"""Python values to JSON and back, keeping what JSON alone would lose."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon.data.ports import Ports
from potatolemon.data.schema import Inlet, Schema
from potatolemon.data.targets import KINDS, Task
from potatolemon.layers import Layer
from potatolemon.layers.symbols import Symbol, as_shape
from potatolemon.saving.archive import Archive
from potatolemon.support import registry
from potatolemon.support.arrays import Array


def register_keras_serializable(package: str = "", name: str | None = None) -> Callable[[Any], Any]:
    """Keras's way to make a function or a class savable. A class needs no such thing here."""
    return lambda part: part if isinstance(part, type) else registry.register("function", part)


def encode(value: Any, arrays: dict[str, Array], refer: Callable[[Any], Any] | None = None) -> Any:
    """Return `value` as JSON. Arrays go into `arrays`, and `refer` names layers and symbols."""
    if refer and isinstance(value, Layer | Symbol):
        return refer(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, slice):
        return {"slice": encode([value.start, value.stop, value.step], arrays)}
    if value is ...:
        return {"slice": None}
    number_type = isinstance(value, type) and issubclass(value, np.generic | float | int)
    if number_type or isinstance(value, np.dtype):
        return np.dtype(value).name
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list):
        return [encode(item, arrays, refer) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays, refer)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: encode(item, arrays, refer) for key, item in value.items()}}
    if isinstance(value, registry.Configurable):
        return encode_part(value, arrays, refer)
    if isinstance(value, type) and issubclass(value, registry.Configurable):
        return {"kind": value.kind, "name": value.__name__, "built_in": registry.is_built_in(value)}
    if callable(value) and (kind := registry.kind_of(value)):
        return {"kind": kind, "name": value.__name__, "built_in": False}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind == "U" and array.ndim == 1:
            return {"text": array.tolist()}
        if array.dtype.kind in "biuf":
            arrays[name := f"settings/{len(arrays)}"] = array
            return {"array": name}
    advice = "Settings may be numbers, text, lists, tuples, dicts, arrays and parts of models."
    if callable(value):
        advice = (
            "Define it with def, under @activations.register, or the like from layers, losses, "
            "metrics or regularizers. Or save only the weights."
        )
    name = getattr(value, "__name__", repr(value))
    raise ValueError(
        f"The model cannot be saved, because {name} could not be loaded back. {advice}"
    )


def encode_part(part: Any, arrays: dict[str, Array], refer: Callable[[Any], Any] | None) -> Any:
    settings = {name: encode(setting, arrays, refer) for name, setting in part.settings().items()}
    origin = {"kind": type(part).kind, "class": type(part).__name__}
    return origin | {"built_in": registry.is_built_in(part), "settings": settings}


def decode(value: Any, archive: Archive) -> Any:
    """The reverse of `encode`. It calls only the constructors of registered classes."""
    match value:
        case list():
            return [decode(item, archive) for item in value]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items, archive))
        case {"slice": ends}:
            return ... if ends is None else slice(*ends)
        case {"part": int(number)}:
            return archive.parts[number]
        case {"value": int(number)}:
            return archive.symbols[number]
        case {"symbol": list(shape), "dtype": str(dtype)}:
            return Symbol(as_shape(shape), dtype)
        case {"dict": dict(items)}:
            return {key: decode(item, archive) for key, item in items.items()}
        case {"array": str(name)}:
            return archive.take(name)
        case {"text": list(words)}:
            archive.spend_on_text(len(words) * max(map(str.__len__, words), default=0))
            return np.array(words, str)
        case {"kind": str(kind), "class": str(name), "settings": dict(settings)}:
            cls = registry.find(kind, name, value.get("built_in"))
            if not isinstance(cls, type):
                raise registry.UnknownNameError(f"{name!r} was a class, but is now a function.")
            return cls(**{key: decode(item, archive) for key, item in settings.items()})
        case {"kind": str(kind), "name": str(name)}:
            return registry.find(kind, name, value.get("built_in"))
        case dict():
            raise ValueError(f"an entry has the unknown keys {list(value)}")
    return value


def encode_schema(schema: Schema, arrays: dict[str, Array]) -> dict[str, Any]:
    named = zip(schema.ports.names, schema.inlets)
    inputs = [{"name": name, "shape": one.shape, "columns": one.columns} for name, one in named]
    tasks = [vars(task) | {"classes": encode(task.classes, arrays)} for task in schema.tasks]
    return {"form": schema.ports.form, "inputs": inputs, "tasks": tasks}


def decode_schema(entry: dict[str, Any], archive: Archive) -> Schema:
    tasks = [
        Task(**task | {"classes": decode(task["classes"], archive)}) for task in entry["tasks"]
    ]
    for task in tasks:
        if task.kind not in (None, *KINDS):
            raise ValueError(f"there is no task {task.kind!r}")
    inputs = entry["inputs"]
    inlets = [Inlet(one["shape"] and as_shape(one["shape"]), one["columns"]) for one in inputs]
    ports = Ports(tuple(one["name"] for one in inputs), entry["form"])
    return Schema(tuple(inlets), tuple(tasks), ports)
