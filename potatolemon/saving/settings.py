"""Python values to JSON and back, keeping what JSON alone would lose."""

import math
from typing import Any

import numpy as np

from potatolemon.data.reader import Schema
from potatolemon.data.targets import KINDS, Task
from potatolemon.layers.base import as_shape
from potatolemon.saving.archive import Archive
from potatolemon.support import registry
from potatolemon.support.arrays import Array


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """Return `value` as JSON. Arrays of numbers may be large, so they are put in `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, registry.Configurable):
        settings = {name: encode(setting, arrays) for name, setting in value.settings().items()}
        return {"kind": value.kind, "class": type(value).__name__, "settings": settings}
    if isinstance(value, type) and issubclass(value, registry.Configurable):
        return {"kind": value.kind, "name": value.__name__}
    if callable(value) and (kind := registry.kind_of(value)):
        return {"kind": kind, "name": value.__name__}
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
            "Define it with def, under @activations.register (for a metric, @metrics.register), "
            "or save only the weights."
        )
    name = getattr(value, "__name__", repr(value))
    raise ValueError(
        f"The model cannot be saved, because {name} could not be loaded back. {advice}"
    )


def decode(value: Any, archive: Archive) -> Any:
    """The reverse of `encode`. It calls only the constructors of registered classes."""
    match value:
        case list():
            return [decode(item, archive) for item in value]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items, archive))
        case {"dict": dict(items)}:
            return {key: decode(item, archive) for key, item in items.items()}
        case {"array": str(name)}:
            return archive.take(name)
        case {"text": list(words)}:
            archive.spend_on_text(len(words) * max(map(str.__len__, words), default=0))
            return np.array(words, str)
        case {"kind": str(kind), "class": str(name), "settings": dict(settings)}:
            cls = registry.find(kind, name)
            if not isinstance(cls, type):
                raise registry.UnknownNameError(f"{name!r} was a class, but is now a function.")
            return cls(**{key: decode(item, archive) for key, item in settings.items()})
        case {"kind": str(kind), "name": str(name)}:
            return registry.find(kind, name)
        case dict():
            raise ValueError(f"an entry has the unknown keys {list(value)}")
    return value


def encode_schema(schema: Schema, arrays: dict[str, Array]) -> dict[str, Any]:
    return {
        "input_shape": schema.input_shape,
        "columns": schema.columns,
        "task": schema.task.kind,
        "classes": encode(schema.task.classes, arrays),
        "target_columns": schema.task.columns,
        "ordered_by_user": schema.task.ordered_by_user,
    }


def decode_schema(entry: dict[str, Any], archive: Archive) -> Schema:
    if entry["task"] not in (None, *KINDS):
        raise ValueError(f"there is no task {entry['task']!r}")
    classes = decode(entry["classes"], archive)
    unsorted = classes is not None and bool((classes[:-1] > classes[1:]).any())
    task = Task(
        entry["task"], classes, entry["target_columns"], entry.get("ordered_by_user", unsorted)
    )
    return Schema(entry["input_shape"] and as_shape(entry["input_shape"]), entry["columns"], task)
