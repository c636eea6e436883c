"""A model as an ONNX file, which other runtimes can serve with no Python and no potatolemon."""

import copy
import json
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from potatolemon.autodiff.thread import apart, this_thread
from potatolemon.data.ports import Ports
from potatolemon.export import functions  # noqa: F401  (which gives wires their translations)
from potatolemon.export.graph import OnnxGraph
from potatolemon.export.layers import translate
from potatolemon.export.wire import Wire
from potatolemon.jit import RecordingError
from potatolemon.layers import Context
from potatolemon.layers.tracing import FREE_SIZES
from potatolemon.saving.files import FilePath, replacing
from potatolemon.support import nest

# Two examples of a size that is left free. They are far apart, so that it shows if a slice or a
# branch treats short inputs differently.
_SHORT_AND_LONG = 3, 96
_LEARNED = "vocabulary", "idf_weights"


class ExportError(ValueError):
    """The file would not compute what `predict` does."""


def to_onnx(model: Any, path: FilePath) -> None:
    """Write what `predict` computes, for any batch size."""
    model.require_all_ready()
    if not (model.built and model.has_call):
        raise ValueError("There is nothing to export yet. Add an Input and layers, or call fit.")
    errors = []
    for sizes in _SHORT_AND_LONG, *FREE_SIZES:
        try:
            content = _serialized(model, sizes)
            break
        except ExportError:
            raise
        except Exception as error:  # the model may not take inputs of these sizes
            errors.append(error)
    else:
        raise errors[0]
    if model.inventory.encoders:
        warnings.warn(_starts_after(model), stacklevel=4)
    with replacing(path) as file:
        file.write(content)


def _starts_after(model: Any) -> str:
    return (
        f"The ONNX graph starts after {' and '.join(map(str, model.inventory.encoders))}: it takes "
        "the numbers that such a layer gives, not raw data. The metadata says how they are made."
    )


def _recipe(encoder: Any) -> dict[str, Any]:
    settings = encoder.settings().items()
    plain = {k: getattr(v, "__name__", v) for k, v in settings if k not in _LEARNED}
    return {"layer": type(encoder).__name__, "settings": plain, "learned": encoder.learned}


def _blaming(layer: Any) -> Any:
    """Make a layer's errors say which layer it was, or which activation."""
    call = layer.call

    def blamed(*inputs: Any, **options: Any) -> Any:
        part = str(layer)
        if this_thread.context.training and (layer.differs_in_training or not layer.by_hand):
            raise ExportError(f"Cannot export {part}. It is called with training=True.")
        try:
            outputs = call(*inputs, **options)
            for output in nest.leaves(outputs):
                if getattr(output, "activation", None):
                    part = f"the activation {output.activation.label!r} of {layer}"
                    output.value  # noqa: B018  (reading it applies the activation)
        except RecordingError as error:
            raise ExportError(f"Cannot export {part}. {error}") from None
        return outputs

    return blamed


@np.errstate(all="ignore")
def _serialized(model: Any, free_sizes: tuple[int, int]) -> bytes:
    """Run a copy of the model on wires, each of whose operations adds a node to the graph."""
    graph, twin = OnnxGraph(), copy.deepcopy(model, {id(model.history): None})
    symbols = model.input_symbols()
    examples = [
        [_zeros(one, rows, size, model.dtype) for rows, size in zip((2, 3), free_sizes)]
        for one in nest.leaves(symbols)
    ]

    def run(values: list[Any], tracing: bool) -> Any:
        # The file takes floats. A layer with a `forward` checks ids; other code needs a cast.
        for i, one in enumerate(nest.leaves(symbols)):
            readers = model.wiring.readers([*model.wiring.starts][i]) if model.wired else []
            if one.dtype.kind != "f" and not (readers and all(n.layer.by_hand for n in readers)):
                values[i] = values[i].astype(one.dtype)
        context = Context(False, np.random.default_rng(0), model.dtype)
        with apart(context, tracing):
            return nest.mapped(lambda one: one.value, twin(nest.refilled(symbols, values)))

    for layer in twin.inventory.layers:
        vars(layer)["call"] = _blaming(layer)
    # Once on plain arrays, to find a layer called with training=True, which tracing would ignore.
    run([first for first, _ in examples], tracing=False)
    for layer, plain in zip(twin.inventory.layers, model.inventory.layers):
        translate(layer, plain)
    for one in twin.inventory.variables:
        one.value = Wire(graph, [one.value] * 2)
    starts = [Wire(graph, pair, graph.new_name("x", model.dtype)) for pair in examples]
    results = run(starts[:], tracing=True)
    ends, outputs = nest.leaves(results), model.ports_of(results)
    inputs = _ports(starts, model.schema.ports, "input", taken=())
    named = _ports(ends, outputs, "output", taken=inputs)
    return graph.serialize(model.name or "model", inputs, named, _metadata(model, outputs))


def _metadata(model: Any, outputs: Ports) -> dict[str, str]:
    """Say what the numbers mean: their columns, their preparation and their classes."""
    tasks = [model.schema.task_of(i) for i in range(len(outputs.names))]
    inputs, inlets = model.schema.ports, model.inlets()
    known = {
        "columns": (inputs, [one.columns for one in inlets]),
        "preparation": (inputs, [one.encoder and _recipe(one.encoder) for one in inlets]),
        "classes": (outputs, [None if t.classes is None else t.classes.tolist() for t in tasks]),
        "target_columns": (outputs, [task.columns for task in tasks]),
    }
    metadata = {
        key: json.dumps(values[0] if ports.form == "one" else dict(zip(ports.names, values)))
        for key, (ports, values) in known.items()
        if any(values)
    }
    return metadata | ({"note": _starts_after(model)} if model.inventory.encoders else {})


def _zeros(symbol: Any, rows: int, free_size: int, dtype: Any) -> Any:
    return np.zeros((rows, *(n or free_size for n in symbol.shape[1:])), dtype)


def _ports(wires: list[Any], ports: Ports, alone: str, taken: Collection[str]) -> dict[str, Any]:
    """Give each wire its name in the file, where an output cannot have that of an input."""
    names = [alone] if ports.form == "one" else ports.names
    names = [f"{name}_output" if name in taken else name for name in names]
    shapes = ([n if isinstance(n, int) else None for n in wire.shape] for wire in wires)
    return {name: (wire.name, shape) for name, wire, shape in zip(names, wires, shapes)}
