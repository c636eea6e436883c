"""Pictures of what is inside a network: its wiring and its weights."""

import math
from typing import Any

import numpy as np

from potatolemon.autodiff.following import value_of
from potatolemon.layers import Dense, Embedding, Lambda, Layer, PReLU, Reshape
from potatolemon.layers.neurons import Neurons
from potatolemon.layers.operations import Operation
from potatolemon.layers.transposed import Transposed
from potatolemon.models import Model
from potatolemon.models.summary import type_text
from potatolemon.neuron import Perceptron, SigmoidNeuron
from potatolemon.plot import style
from potatolemon.plot.style import Axes
from potatolemon.support import registry
from potatolemon.support.arguments import strict
from potatolemon.support.arrays import Array, Shape

_MOST_UNITS = 10  # in one column of a diagram
_MOST_TILES = 64
_POSITIVE, _NEGATIVE = style.COLOURS[5], style.COLOURS[0]  # red and blue, as in `style.SIGNED`


def _require_built(model: Model) -> None:
    if not model.built:
        raise ValueError("The model has no weights yet. Start it with an Input, or call fit.")


def _cannot_show(layer: Layer) -> ValueError:
    return ValueError(
        f"A diagram shows dense layers in one row, and cannot show {layer} here. "
        "Use utils.plot_model(model), model.summary() or plot.weights(model)."
    )


def _curve_of(layer: Layer) -> str:
    """Name a layer's activation, or the layer itself if it may be one."""
    kind, _, activation = type_text(layer).partition(", ")
    may_bend = isinstance(layer, PReLU | Lambda | Operation) or not registry.is_built_in(layer)
    return activation or (kind if may_bend and not isinstance(layer, Dense) else "linear")


def _wiring(model: Model | Perceptron | SigmoidNeuron) -> list[tuple[Array, Array | None, str]]:
    """List the weights, the biases and the activation's name for each layer of neurons."""
    if not isinstance(model, Model):
        if model.weights is None:
            raise ValueError("This neuron has no weights yet. Pass weights=, or call fit.")
        name = "step" if isinstance(model, Perceptron) else "sigmoid"
        return [(np.reshape(model.weights, (-1, 1)), np.array([model.bias]), name)]
    _require_built(model)
    wiring: list[tuple[Array, Array | None, str]] = []
    if not model.wired:
        raise _cannot_show(model)
    plan = model.flat_plan()
    previous: Any = plan.inputs[0]
    for node in plan.nodes:
        layer: Any = node.layer
        if node.inputs[0] is not previous:
            raise _cannot_show(layer)
        label, previous = _curve_of(layer), node.outputs
        learns_by_call = layer.trainable_weights and not layer.by_hand
        if isinstance(layer, Dense) and (not wiring or wiring[-1][0].shape[1] == len(layer.kernel)):
            wiring.append((layer.kernel.value, value_of(layer.bias), label))
        elif isinstance(layer, Neurons | Embedding) or learns_by_call:
            raise _cannot_show(layer)
        elif wiring and label != "linear":  # an activation may be a layer of its own
            w, b, before = wiring[-1]
            wiring[-1] = w, b, label if before == "linear" else f"{before}, {label}"
    if not wiring:
        raise ValueError("The model has no Dense layer to draw.")
    return wiring


def _short(value: float) -> str:
    return (f"{value:.2f}" if abs(value) < 1 else f"{value:.3g}").replace("-", "−")


def _column(units: int) -> tuple[Array, Array]:
    """Choose the units to draw and their heights. A long column leaves out its middle."""
    if units <= _MOST_UNITS:
        return np.arange(units), (units - 1) / 2 - np.arange(units)
    half = np.arange(_MOST_UNITS // 2)
    return np.r_[half, units - 1 - half[::-1]], np.r_[half[::-1] + 1, -1 - half]


@strict
def network(model: Model | Perceptron | SigmoidNeuron, *, ax: Axes | None = None) -> Axes:
    """Draw a neuron or a dense network, with a line for each weight: the thicker, the larger.

    A small network also shows each weight as a number, and each bias inside its neuron.
    """
    wiring = _wiring(model)
    sizes = [len(wiring[0][0]), *(w.shape[1] for w, _, _ in wiring)]
    columns = [_column(size) for size in sizes]
    small = all(w.size <= 8 for w, _, _ in wiring) and max(sizes) <= 4 and len(wiring) <= 3
    ax = style.axes(ax, (max(6.0, 0.9 * len(sizes)), 4.2))
    largest = max(float(np.abs(w).max()) for w, _, _ in wiring) or 1.0
    centred: dict[str, Any] = {"ha": "center", "va": "center", "size": 9, "zorder": 4}

    for i, (w, b, _) in enumerate(wiring):
        for source, start in zip(*columns[i]):
            for target, end in zip(*columns[i + 1]):
                weight = w[source, target]
                colour, share = _POSITIVE if weight > 0 else _NEGATIVE, abs(weight) / largest
                ax.plot([i, i + 1], [start, end], color=colour, lw=0.3 + 3 * share, alpha=0.75)
                if small:  # off centre, where lines do not cross
                    box = {"fc": "white", "ec": "none", "pad": 2.5}
                    place = i + 0.27, start + 0.27 * (end - start)
                    ax.text(*place, _short(weight), bbox=box, **centred)
        if small and b is not None:
            for bias, height in zip(b, columns[i + 1][1]):
                ax.text(i + 1, height, _short(bias), **centred)
    radius = 34 if small else 14
    for i, (_, heights) in enumerate(columns):
        ax.scatter([i] * len(heights), heights, radius**2, "white", edgecolors=style.INK, zorder=3)
        if sizes[i] > _MOST_UNITS:
            ax.text(i, 0, "⋮", size=16, weight="bold", ha="center", va="center", zorder=4)
    ends = [(0, model.columns), (len(wiring), model.classes)] if isinstance(model, Model) else []
    for i, names in ends:
        if names is not None and len(names) == sizes[i]:
            side, anchor = (1, "left") if i else (-1, "right")
            beside = {"xytext": (side * (radius / 2 + 5), 0), "textcoords": "offset points"}
            look: dict[str, Any] = beside | style.PLAIN | {"ha": anchor, "va": "center"}
            for unit, height in zip(*columns[i]):
                ax.annotate(str(names[unit]), (i, height), **look)

    kinds = ["input" + "s" * (sizes[0] > 1), *(name for _, _, name in wiring)]
    ax.set_xticks(range(len(sizes)), [f"{n}\n{k}" for n, k in zip(sizes, kinds)], **style.PLAIN)
    top = max(heights.max() for _, heights in columns) + 0.6
    ax.set(xlim=(-0.2, len(wiring) + 0.2), ylim=(-top, top), yticks=[], frame_on=False)
    ax.set_xlabel("units and activation of each layer")
    ax.tick_params(length=0)
    line = style.matplotlib("lines").Line2D
    key = [(line([], [], color=_POSITIVE), "positive weight")]
    key += [(line([], [], color=_NEGATIVE), "negative weight")]
    style.add_to_legend(
        ax, key, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False
    )
    return ax


@strict
def weights(model: Model, *, shape: Shape | None = None, ax: Axes | None = None) -> Axes:
    """Draw the weights of the first layer: as a small image for each filter or unit, or as a table.

    A dense layer's units become images if it follows `Flatten`, or if you give the images' `shape`.
    """
    _require_built(model)
    seen: Shape = ()  # the images that a dense layer's inputs were flattened from
    for layer in model.inventory.layers:
        if isinstance(layer, Neurons | Embedding):
            break
        if isinstance(layer, Reshape) and layer.shapes:
            seen = next(iter(layer.shapes))
    else:
        raise ValueError("The model has no dense, convolutional or embedding layer to draw.")
    w = layer.weights[0].value
    if isinstance(layer, Transposed):  # whose filters come before its input channels
        w = w.swapaxes(-1, -2)
    if shape is not None:
        if not isinstance(layer, Dense) or len(shape) not in (2, 3) or math.prod(shape) != len(w):
            raise ValueError(
                f"The weights of {layer}, of shape {w.shape}, are no images of {shape}."
            )
        w = w.reshape(*shape, -1)
    elif isinstance(layer, Dense) and len(seen) in (2, 3) and math.prod(seen) == len(w):
        w = w.reshape(*seen, -1)
    elif w.ndim == 3:  # a one-dimensional filter lies along the page, with a row for each channel
        w = w.transpose(1, 0, 2)

    ax = style.axes(ax, (6.0, 4.8))
    limit = float(np.abs(w).max()) or 1.0
    scale: dict[str, Any] = {"cmap": style.SIGNED, "vmin": -limit, "vmax": limit}
    if w.ndim == 2:
        image = ax.imshow(w, aspect="auto", interpolation="nearest", **scale)
        ax.locator_params(integer=True, min_n_ticks=1)
        style.name_axes(ax, *(("unit", "input") if isinstance(layer, Dense) else ("axis", "id")))
        if model.columns and len(model.columns) == len(w) <= 30:
            ax.set_yticks(range(len(w)), model.columns, **style.PLAIN)
    else:
        image = _draw_tiles(ax, w, "unit" if isinstance(layer, Dense) else "filter", scale)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="weight")
    ax.set_title(str(layer), **style.PLAIN)
    return ax


def _draw_tiles(ax: Axes, w: Array, kind: str, scale: dict[str, Any]) -> Any:
    """Lay out weights of shape (height, width, [channels,] units) as a mosaic."""
    zoom = math.ceil(9 / max(w.shape[:2]))  # so that a gap of one pixel is thin
    w = w.repeat(zoom, axis=0).repeat(zoom, axis=1)
    height, width, units = *w.shape[:2], w.shape[-1]
    w = w.reshape(height, width, -1, units)
    channels = w.shape[2]
    shown = min(units, _MOST_TILES if channels == 1 else 12)
    across = shown if channels > 1 else math.ceil(math.sqrt(shown))
    tiles = w[..., :shown].reshape(height, width, -1)
    down = math.ceil(tiles.shape[-1] / across)
    mosaic = np.full((down, height + 1, across, width + 1), np.nan)
    for i in range(tiles.shape[-1]):
        mosaic[i // across, :height, i % across, :width] = tiles[..., i]
    flat = mosaic.reshape(down * (height + 1), -1)[:-1, :-1]
    image = ax.imshow(flat, interpolation="nearest", **scale)
    rows = [str(i if channels > 1 else i * across) for i in range(down)]
    ax.set_xticks(np.arange(across) * (width + 1) + (width - 1) / 2, map(str, range(across)))
    ax.set_yticks(np.arange(down) * (height + 1) + (height - 1) / 2, rows)
    ax.tick_params(length=0)
    ax.set_facecolor(style.INK)  # shows between the tiles
    part = f" (the first {shown} of {units})" if shown < units else ""
    style.name_axes(
        ax, kind + part, "input channel" if channels > 1 else f"first {kind} of the row"
    )
    return image
