"""Layers whose NumPy code is all strides and views, as the ONNX operators made for them."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon import activations, layers
from potatolemon.export.graph import OnnxGraph
from potatolemon.export.wire import Wire
from potatolemon.jit import RecordingError
from potatolemon.layers.recurrent import Recurrent
from potatolemon.layers.windows import Windows
from potatolemon.support.arrays import Shape

Translation = Callable[[OnnxGraph, Any, str, Shape], str]


def translate(layer: Any, plain: Any) -> None:
    """Make a layer write its own operator, if it has one. `plain` is its twin, with arrays."""
    translation: Any = _TRANSLATIONS.get(type(layer).forward)

    def forward(x: Wire, context: Any) -> tuple[Wire, None]:
        examples = [plain.forward(one, context)[0] for one in x.examples]
        shape = tuple(n if isinstance(n, int) else None for n in x.shape[1:])
        return Wire(x.graph, examples, translation(x.graph, plain, x.name, shape)), None

    if translation is not None:
        vars(layer)["trusted_forward"] = forward
    if isinstance(layer, Recurrent):
        vars(layer)["scan"] = _scan
    if layer.by_hand and type(layer.activation) is activations.Softmax:
        vars(layer)["activation"] = _softmax


def _scan(advance: Any, states: Any, zx: Wire, real: Any) -> tuple[Wire, list[Wire]]:
    """The loop over time, whose body is one step of the layer's own code."""
    graph, count = zx.graph, len(states)
    series = [zx.swapaxes(0, 1), *([] if real is None else [real])]
    given, start = [one.name for one in (*states, *series)], len(graph.nodes)
    examples = [one.examples for one in states] + [[e[0] for e in one.examples] for one in series]
    inner = [Wire(graph, pair, graph.new_name("step", pair[0].dtype)) for pair in examples]
    new = advance(inner[:count], inner[count], None if real is None else inner[-1])
    results = [graph.node("Identity", [one.name], zx.dtype) for one in (*new, new[0])]
    *last, hs = graph.loop(given, len(series), start, [one.name for one in inner], results)
    all_steps = Wire(graph, [one[0] for one in zx.examples], hs)
    return all_steps, [Wire(graph, one.examples, name) for one, name in zip(new, last)]


def _softmax(z: Any) -> Any:
    x = z.value
    z = copy.copy(z)
    examples = [activations.softmax(one) for one in x.examples]
    z.value = Wire(x.graph, examples, x.graph.add("Softmax", x.name, axis=-1))
    z.activation = None
    return z


def _slide(
    graph: OnnxGraph, operator: str, windows: Windows, x: str, shape: Shape, *weights: Any
) -> str:
    """Apply an operator to every window."""
    sizes = shape[:-1]
    options: dict[str, Any] = {"kernel_shape": windows.size, "strides": windows.strides}
    options |= {"dilations": windows.dilation} if windows.span != windows.size else {}
    if windows.same and (None not in sizes or windows.causal or set(windows.strides) == {1}):
        before, after = zip(*windows.margins(tuple(n or 1 for n in sizes)))  # 1 is as good as any
        options["pads"] = before + after
    elif windows.same:
        skips = any(stride > size for size, stride in zip(windows.size, windows.strides))
        if skips or "dilations" in options:
            raise RecordingError(
                "Runtimes disagree on padding='same' with dilation or with long strides, when "
                "the input's size is free. Give the Input its sizes."
            )
        options["auto_pad"] = "SAME_UPPER"
    return _channels_first(graph, operator, x, len(sizes), *weights, **options)


def _channels_first(
    graph: OnnxGraph, operator: str, x: str, rank: int, *weights: Any, **options: Any
) -> str:
    """ONNX wants the channels first, and we keep them last."""
    x = graph.add("Transpose", x, perm=[0, rank + 1, *range(1, rank + 1)])
    z = graph.add(operator, x, *weights, **options)
    return graph.add("Transpose", z, perm=[0, *range(2, rank + 2), 1])


def _weights(layer: Any) -> list[Any]:
    kernel = np.moveaxis(layer.kernel.value, (-1, -2), (0, 1))
    return [kernel, layer.bias.value] if layer.use_bias else [kernel]


def _convolution(graph: OnnxGraph, layer: Any, x: str, shape: Shape) -> str:
    return _slide(graph, "Conv", layer.windows, x, shape, *_weights(layer))


def _transposed(graph: OnnxGraph, layer: Any, x: str, shape: Shape) -> str:
    windows = layer.windows
    before, after = zip(*windows.margins(layer.smallest))  # which are the same for any size
    blank = [max(0, n - span) for n, span in zip(layer.smallest, windows.span)]
    options = {"strides": windows.strides, "dilations": windows.dilation}
    options |= {"pads": before + after, "output_padding": blank}
    single = graph.cast(x, np.float32)  # ONNX Runtime has no float64 version
    z = _channels_first(graph, "ConvTranspose", single, layer.rank, *_weights(layer), **options)
    return graph.cast(z, graph.dtypes[x])


def _pooling(operator: str) -> Translation:
    return lambda graph, layer, x, shape: _slide(graph, operator, layer.windows, x, shape)


def _global_average(graph: OnnxGraph, layer: Any, x: str, shape: Shape) -> str:
    return graph.add("ReduceMean", x, axes=range(1, len(shape)), keepdims=0)


_TRANSLATIONS: dict[Any, Translation] = {
    layers.Conv2D.forward: _convolution,
    layers.Conv2DTranspose.forward: _transposed,
    layers.MaxPooling2D.forward: _pooling("MaxPool"),
    layers.AveragePooling2D.forward: _pooling("AveragePool"),
    layers.GlobalAveragePooling2D.forward: _global_average,
}
