"""The layers that mix their inputs, as ONNX operators. The others are recorded as formulas."""

from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon import layers
from potatolemon.export.elementwise import elementwise
from potatolemon.export.graph import Graph
from potatolemon.jit import RecordingError
from potatolemon.layers import Context, Layer
from potatolemon.layers.windows import Windows
from potatolemon.support.arrays import Shape

Translation = Callable[[Graph, Any, str, Shape], str]


def translate(graph: Graph, layer: Layer, x: str, shape: Shape) -> str:
    """Add what a layer does before its activation, to examples of this `shape`."""
    if type(layer) in _TRANSLATIONS:  # not a subclass, which may compute something else
        return _TRANSLATIONS[type(layer)](graph, layer, x, shape)
    try:
        return elementwise(graph, lambda x: layer.forward(x, Context())[0], x, shape)
    except RecordingError as error:
        raise RecordingError(f"A layer of your own must be elementwise. {error}") from None


def _dense(graph: Graph, layer: layers.Dense, x: str, shape: Shape) -> str:
    z = graph.add("MatMul", x, layer.kernel)
    return z if layer.bias is None else graph.add("Add", z, layer.bias)


def _slide(
    graph: Graph, operator: str, windows: Windows, x: str, shape: Shape, *weights: Any
) -> str:
    """Apply an operator to every window. ONNX wants the channels first, and we keep them last."""
    sizes, rank = shape[:-1], len(windows.size)
    options: dict[str, Any] = {"kernel_shape": windows.size, "strides": windows.strides}
    if windows.same and None not in sizes:
        before, after = zip(*windows.margins(sizes))
        options["pads"] = before + after
    elif windows.same:
        if any(stride > size for size, stride in zip(windows.size, windows.strides)):
            raise RecordingError(
                "Runtimes disagree on padding='same' when strides are longer than the window and "
                "the input's size is free. Give the Input its sizes."
            )
        options["auto_pad"] = "SAME_UPPER"
    x = graph.add("Transpose", x, perm=[0, rank + 1, *range(1, rank + 1)])
    z = graph.add(operator, x, *weights, **options)
    return graph.add("Transpose", z, perm=[0, *range(2, rank + 2), 1])


def _convolution(graph: Graph, layer: Any, x: str, shape: Shape) -> str:
    kernel = np.moveaxis(layer.kernel, (-1, -2), (0, 1))
    weights = [kernel] if layer.bias is None else [kernel, layer.bias]
    return _slide(graph, "Conv", layer.windows, x, shape, *weights)


def _pooling(operator: str) -> Translation:
    return lambda graph, layer, x, shape: _slide(graph, operator, layer.windows, x, shape)


def _global_pooling(operator: str) -> Translation:
    return lambda graph, layer, x, shape: graph.add(
        operator, x, axes=range(1, len(shape)), keepdims=0
    )


def _layer_normalization(
    graph: Graph, layer: layers.LayerNormalization, x: str, shape: Shape
) -> str:
    centred = graph.add("Sub", x, graph.add("ReduceMean", x, axes=[-1]))
    variance = graph.add("ReduceMean", graph.add("Mul", centred, centred), axes=[-1])
    z = graph.add("Div", centred, graph.add("Sqrt", graph.add("Add", variance, layer.epsilon)))
    z = graph.add("Mul", z, layer.gamma) if layer.scale else z
    return graph.add("Add", z, layer.beta) if layer.center else z


def _embedding(graph: Graph, layer: layers.Embedding, x: str, shape: Shape) -> str:
    # ONNX would count a negative id from the end, and cut 2.5 to 2. Out of range, both are errors.
    valid = graph.add("Equal", x, graph.add("Abs", graph.add("Floor", x)))
    ids = graph.cast(graph.add("Where", valid, x, layer.input_dim), np.int64)
    dtype = graph.dtypes[x]
    return graph.node("Gather", [graph.constant(layer.embeddings, dtype), ids], dtype)


def _reshape(graph: Graph, layer: layers.Reshape, x: str, shape: Shape) -> str:
    sizes = [0, *(size or -1 for size in layer.connect(shape))]  # 0 keeps the batch size
    return graph.node("Reshape", [x, graph.constant(sizes, np.int64)], graph.dtypes[x])


_TRANSLATIONS: dict[type, Translation] = {
    layers.Dense: _dense,
    layers.Conv1D: _convolution,
    layers.Conv2D: _convolution,
    layers.MaxPooling1D: _pooling("MaxPool"),
    layers.MaxPooling2D: _pooling("MaxPool"),
    layers.AveragePooling1D: _pooling("AveragePool"),
    layers.AveragePooling2D: _pooling("AveragePool"),
    layers.GlobalMaxPooling1D: _global_pooling("ReduceMax"),
    layers.GlobalMaxPooling2D: _global_pooling("ReduceMax"),
    layers.GlobalAveragePooling1D: _global_pooling("ReduceMean"),
    layers.GlobalAveragePooling2D: _global_pooling("ReduceMean"),
    layers.LayerNormalization: _layer_normalization,
    layers.Embedding: _embedding,
    layers.Reshape: _reshape,
    layers.Flatten: _reshape,
}
