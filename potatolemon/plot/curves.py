"""Pictures of one quantity against another: activations, gradients and error surfaces."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from potatolemon import activations, losses
from potatolemon.autodiff.tape import GradientTape
from potatolemon.data.reader import Reader, one_outlet
from potatolemon.data.schema import Inlet, Schema
from potatolemon.diagnostics.probe import Probe
from potatolemon.layers import Layer
from potatolemon.layers.activation import as_activation
from potatolemon.layers.neurons import Neurons
from potatolemon.models import Model
from potatolemon.neuron import Path, weighted_sum
from potatolemon.plot import style
from potatolemon.plot.style import Axes
from potatolemon.support.arguments import strict
from potatolemon.support.arrays import Array

_MOST_UNITS = 12
_MOST_ROWS = 2000  # that are scored at every point of an error surface


@strict
def activation(
    activation: Any, *, limits: tuple[float, float] = (-6, 6), ax: Axes | None = None
) -> Axes:
    """Draw an activation, given by name, function or instance, and its gradient, dashed.

    A layer, whose curves are learned, gets one for each of its first units.
    """
    curve, z = as_activation(activation), np.linspace(*limits, 1201)
    if isinstance(curve, Layer):
        label, (a, slope) = type(curve).__name__, _learned_curves(curve, z)
    else:
        label, a, slope = curve.label, curve(z), curve.gradient(z)
    ax = style.axes(ax)
    colour = style.next_colour(ax)
    solid = ax.plot(z, a, color=colour, lw=2 if a.ndim == 1 else 1)[0]
    dashed = ax.plot(z, slope, "--", color=colour, lw=1.5 if a.ndim == 1 else 0.6)[0]
    style.as_chart(ax, "weighted sum z", "output a, and gradient da/dz")
    style.add_to_legend(ax, [(solid, label), (dashed, f"gradient of {label}")])
    return ax


def _learned_curves(layer: Layer, z: Array) -> tuple[Array, Array]:
    layer = copy.deepcopy(layer, {id(layer.uses): ()})
    example = [n or 1 for n in layer.built_for[0][0].shape[1:]] if layer.built_for else [1]
    with GradientTape() as tape:
        inputs = tape.watch(np.multiply.outer(z, np.ones(example)))
        outputs = layer(inputs, training=False)
    if outputs.shape != inputs.shape or any(isinstance(k, Neurons) for k in layer.inventory.layers):
        raise ValueError(f"{layer} mixes its inputs, so it has no curve. Pass its activation.")
    found = tape.gradient(outputs, inputs)
    both = outputs.value, np.zeros(inputs.shape) if found is None else found
    a, slope = (one.reshape(len(z), -1)[:, :_MOST_UNITS] for one in both)
    return a, slope


@strict
def gradient_sizes(
    model: Model, x: Any, y: Any, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the root mean square of the gradient for each layer's weights, on a log scale.

    To compare models, draw them on one `ax`, each with a `label`.
    """
    if not (measured := Probe(model, x, y).gradient_sizes):
        raise ValueError("The model has no trainable weights, so there is no gradient to draw.")
    layers, sizes = zip(*measured)
    ax = style.axes(ax)
    colour = style.next_colour(ax)
    drawable = [size if 0 < size < np.inf else np.nan for size in sizes]
    ax.set_yscale("log")
    (line,) = ax.plot(drawable, "o-", color=colour)
    for place in np.flatnonzero(np.isnan(drawable)).tolist():  # a log scale has no room for these
        height, text = (0.02, "0") if sizes[place] == 0 else (0.95, "overflow")
        ax.text(place, height, text, color=colour, ha="center", transform=ax.get_xaxis_transform())
    names = [layer.name for layer in layers]
    if len(ax.lines) > 1:  # one model's names would be wrong for another
        names = [str(i + 1) for i in range(max(np.size(one.get_xdata()) for one in ax.lines))]
        ax.set_xticks(range(len(names)), names, rotation=0, ha="center")
    else:
        style.name_columns(ax, names)
    ax.set_xlim(-0.5, len(names) - 0.5)
    style.as_chart(ax, "layer, from input to output", "gradient size (root mean square)")
    if label:
        style.add_to_legend(ax, [(line, label)])
    return ax


@strict
def error_surface(
    x: ArrayLike,
    y: ArrayLike,
    path: Path | None = None,
    *,
    loss: Any = "binary_crossentropy",
    ax: Axes | None = None,
) -> Axes:
    """Map the loss of a one-input sigmoid neuron over weight and bias, with `fit`'s `path`.

    On axes with `projection="3d"`, the map becomes a landscape.
    """
    loss = losses.get(loss)
    reader = Reader(Schema((Inlet((1,)),)), one_outlet(lambda shape: (1,), "binary"), np.float64)
    examples = reader.examples(x, y)
    inputs, targets = examples.x.take(slice(None)), examples.y.take(slice(None))

    @np.errstate(over="ignore", under="ignore")
    def mean_loss(w: Array, b: Array, x: Array, y: Array, counts: Array | None = None) -> Array:
        z = weighted_sum(x, w[None], b)[..., None]  # one neuron for each pair of w and b
        output = z if isinstance(loss, losses.BinaryCrossentropy) else activations.sigmoid(z)
        each = loss.forward(np.broadcast_to(y[:, None], z.shape), output)[0]
        mean: Array = np.average(each, axis=0, weights=counts)
        return mean

    if path is None:
        w = b = np.linspace(-10, 10, 121)
    else:
        ends = [0, -1]
        if path.weights.shape[1] != 1 or not np.allclose(
            mean_loss(path.weights[ends, 0], path.bias[ends], inputs, targets), path.loss[ends]
        ):
            raise ValueError(
                "This path does not lie on this surface. Pass the x, y and loss= that "
                "SigmoidNeuron.fit was given."
            )
        w, b = _around(path.weights), _around(path.bias)
    groups = _merge_alike(inputs, targets)
    surface = np.array([mean_loss(w, np.full_like(w, bias), *groups) for bias in b])

    ax = style.axes(ax, (6.0, 4.5))
    solid: Any = ax if ax.name == "3d" else None
    if solid:
        solid.computed_zorder = False  # or the surface would hide the path
        solid.plot_surface(*np.meshgrid(w, b), surface, cmap="viridis", alpha=0.85)
        solid.set_zlabel("loss")
    else:
        ax.figure.colorbar(ax.contourf(w, b, surface, 20, cmap="viridis"), ax=ax, label="loss")
    style.name_axes(ax, "weight w", "bias b")
    if path is not None:
        trail = np.array([path.weights[:, 0], path.bias, path.loss][: 3 if solid else 2])
        dots: dict[str, Any] = {"mfc": "white", "mec": "black", "zorder": 4}
        entries = [
            (ax.plot(*trail, color=style.COLOURS[5], lw=2.5, zorder=3)[0], "descent"),
            (ax.plot(*trail[:, :1], "o", ms=8, **dots)[0], "start"),
            (ax.plot(*trail[:, -1:], "*", ms=14, **dots)[0], f"epoch {len(path.loss) - 1:,}"),
        ]
        style.add_to_legend(ax, entries)
    return ax


def _merge_alike(x: Array, y: Array) -> tuple[Array, Array, Array | None]:
    """Replace rows that are nearly equal with their mean, and count them, until few are left.

    Unlike a sample, this keeps the pull of every row, outliers and rare classes included.
    """
    if len(x) <= _MOST_ROWS:
        return x, y, None
    x, y = x[:, 0], y[:, 0]
    # Cutting by rank is fine where rows are crowded, and cutting by value where they are sparse.
    rank = np.unique(x, return_inverse=True)[1]
    place = rank / len(x) + (x - x.min()) / (np.ptp(x) or 1)
    cuts = _MOST_ROWS
    while True:
        cells = np.floor(place * cuts) * (cuts + 1) + np.rint(y * cuts)
        _, group, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if len(counts) <= _MOST_ROWS:
            x, y = (np.bincount(group, values) / counts for values in (x, y))
            return x[:, None], y[:, None], counts
        cuts = cuts * 2 // 3


def _around(values: Array) -> Array:
    margin = max(2.0, 0.6 * float(np.ptp(values)))
    return np.linspace(values.min() - margin, values.max() + margin, 121)
