"""A model as an ONNX file, which other runtimes can serve with no Python and no potatolemon."""

import json

from potatolemon import activations
from potatolemon.export.elementwise import elementwise
from potatolemon.export.graph import Graph
from potatolemon.export.layers import translate
from potatolemon.jit import RecordingError
from potatolemon.layers.stack import Stack
from potatolemon.saving.files import FilePath, replacing


def to_onnx(model: Stack, path: FilePath) -> None:
    """Write what `predict` computes, as a graph from "input" to "output" for any batch size."""
    for layer in model.leaves():
        layer.require_ready()
    if not (model.input_shape and model.layers):
        raise ValueError("There is nothing to export yet. Add an Input and layers, or call fit.")
    graph, shape = Graph(model.dtype), model.input_shape
    x = graph.input
    for layer in model.leaves():
        part = str(layer)
        try:
            x, shape = translate(graph, layer, x, shape), layer.connect(shape)
            part = f"the activation {layer.activation.label!r} of {layer}"
            if type(layer.activation) is activations.Softmax:
                x = graph.add("Softmax", x, axis=-1)
            else:
                x = elementwise(graph, layer.activation.forward, x, shape)
        except RecordingError as error:
            raise ValueError(f"Cannot export {part}. {error}") from None

    task = model.schema.task
    known = {
        "columns": model.columns,
        "classes": None if task.classes is None else task.classes.tolist(),
        "target_columns": task.columns,
    }
    metadata = {key: json.dumps(names) for key, names in known.items() if names is not None}
    content = graph.serialize(x, model.name or "model", model.input_shape, shape, metadata)
    with replacing(path) as file:
        file.write(content)
