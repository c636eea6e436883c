"""A model as an ONNX file, which other runtimes can serve with no Python and no potatolemon."""

import copy
import json
from typing import Any

import numpy as np

from potatolemon.autodiff.following import thread_state
from potatolemon.data.ports import Ports
from potatolemon.export import functions  # noqa: F401  (which gives wires their translations)
from potatolemon.export.graph import Graph
from potatolemon.export.layers import translate
from potatolemon.export.wire import Wire
from potatolemon.jit import RecordingError
from potatolemon.layers import Context
from potatolemon.layers.tracing import FREE_SIZES
from potatolemon.saving.files import FilePath, replacing
from potatolemon.support import nest


def to_onnx(model: Any, path: FilePath) -> None:
    """Write what `predict` computes, for any batch size."""
    for layer in model.inventory.layers:
        layer.require_ready()
    if not model.built or (model.wired and not model.wiring.layers):
        raise ValueError("There is nothing to export yet. Add an Input and layers, or call fit.")
    errors = []
    for sizes in FREE_SIZES:
        try:
            content = _serialized(model, sizes)
            break
        except Exception as error:
            errors.append(error)
    else:
        raise errors[0]
    with replacing(path) as file:
        file.write(content)


def _blaming(layer: Any) -> Any:
    """Make a layer's errors say which layer it was. Its activation is computed at once, for that."""
    call = layer.call

    def blamed(*inputs: Any, **options: Any) -> Any:
        part = str(layer)
        try:
            outputs = call(*inputs, **options)
            for output in nest.leaves(outputs):
                if getattr(output, "activation", None):
                    part = f"the activation {output.activation.label!r} of {layer}"
                    output.value  # noqa: B018
        except RecordingError as error:
            raise ValueError(f"Cannot export {part}. {error}") from None
        return outputs

    return blamed


@np.errstate(all="ignore")
def _serialized(model: Any, free_sizes: tuple[int, int]) -> bytes:
    graph, twin = Graph(), copy.deepcopy(model, {id(model.history): None})
    for layer, plain in zip(twin.inventory.layers, model.inventory.layers):
        translate(layer, plain)
        vars(layer)["call"] = _blaming(layer)
    for one in twin.inventory.variables:
        one.value = Wire(graph, [one.value] * 2)

    symbols, starts = model.input_symbols(), []
    for symbol in nest.leaves(symbols):
        shapes = (
            [rows, *(n or size for n in symbol.shape[1:])] for rows, size in zip((2, 3), free_sizes)
        )
        starts.append(
            Wire(
                graph, [np.zeros(s, model.dtype) for s in shapes], graph.new_name("x", model.dtype)
            )
        )
    given = [
        x if s.dtype.kind == "f" or model.wired else x.astype(s.dtype)
        for x, s in zip(starts, nest.leaves(symbols))
    ]
    with thread_state(tapes=(), context=Context(False, None, model.dtype), tracing=True, added=()):
        results = twin(nest.refilled(symbols, given))
        ends = [one.value for one in nest.leaves(results)]

    def ports(wires: list[Any], named: Ports, alone: str) -> dict[str, Any]:
        shapes = ([n if isinstance(n, int) else None for n in wire.shape] for wire in wires)
        names = [alone] if named.form == "one" else named.names
        return {name: (wire.name, shape) for name, wire, shape in zip(names, wires, shapes)}

    outputs = model.wiring.output_ports if model.wired else Ports.like(results, stem="output")
    tasks = [model.schema.task_of(i) for i in range(len(ends))]
    known = {
        "columns": (model.schema.ports, [one.columns for one in model.inlets()]),
        "classes": (outputs, [None if t.classes is None else t.classes.tolist() for t in tasks]),
        "target_columns": (outputs, [task.columns for task in tasks]),
    }
    metadata = {
        key: json.dumps(values[0] if named.form == "one" else dict(zip(named.names, values)))
        for key, (named, values) in known.items()
        if any(values)
    }
    inputs = ports(starts, model.schema.ports, "input")
    return graph.serialize(model.name or "model", inputs, ports(ends, outputs, "output"), metadata)
