"""Pictures of a classifier's decisions: where it draws its lines, and what it mistakes for what."""

import copy
import math
from typing import Any

import numpy as np

from potatolemon import metrics
from potatolemon.callbacks import Callback
from potatolemon.data.ports import Ports
from potatolemon.data.reader import Outlet, Reader, one_outlet
from potatolemon.data.targets import class_ids
from potatolemon.models import Model
from potatolemon.neuron import Perceptron, SigmoidNeuron
from potatolemon.plot import style
from potatolemon.plot.style import Axes
from potatolemon.support.arguments import strict, whole
from potatolemon.support.arrays import Array
from potatolemon.training.trainer import output_symbols

Classifier = Model | Perceptron | SigmoidNeuron
_MARKERS = "os^DvPX<>"  # so that classes differ by more than colour
_DASHES = ("-", "--", ":", "-.")
_SHARES: dict[str | None, str] = {"true": "; % of each row", "pred": "; % of each column"}
_MOST_NAMES = 100  # of classes, along an axis
_GRID = 240  # points along each side of the plane
_CROWD = 5000  # more dots than this are slow to draw, and an animation draws them in every frame


class _Labelled:
    """The user's rows as the classifier reads them: `x`, class `ids`, and the `names` of those."""

    def __init__(self, model: Classifier, x: Any, y: Any) -> None:
        if isinstance(model, Model):

            def outlets(*inputs: Any) -> tuple[Ports, list[Outlet]]:
                ports, symbols = output_symbols(model, *inputs)
                if len(symbols) > 1:
                    raise ValueError(
                        "This picture is of one output. Choose it with model.up_to(name)."
                    )
                return ports, [Outlet(symbols[0].shape[1:], "binary")]

            reader = Reader(model.schema_for_reading(), outlets, model.dtype)
        elif isinstance(model, Perceptron | SigmoidNeuron):
            reader = Reader(model.schema, one_outlet(lambda shape: (1,), "binary"), np.float64)
        else:
            raise TypeError(
                f"Expected a Model, Perceptron or SigmoidNeuron; received {type(model).__name__}."
            )
        if reader.schema.task.kind == "regression" and len(reader.schema.tasks) == 1:
            raise ValueError("This model predicts quantities, so it has no classes to draw.")
        examples = reader.examples(x, y)
        task = reader.schema.task
        ids = class_ids(examples.y, task.kind)
        if ids is None:
            raise ValueError("This picture needs one class for each row of y.")
        shape = reader.outlets[0].shape
        classes: Any = task.classes
        if classes is None:
            classes = task.columns if task.columns and shape[-1] > 1 else range(max(2, *shape))
        self.x, self.ids, self.names = examples.x, ids, [str(name) for name in classes]


def _scores(model: Classifier, x: Any) -> Array:
    """Give each row a column for each class. They are probabilities, if the model has any."""
    if not isinstance(model, Model):
        a = model.predict(x)[:, None]
    else:
        a = model.predict(x, verbose=0)
        if model.compiled and model.trainer.heads:
            a = model.trainer.heads[0].to_probabilities(a)
    return np.hstack([1 - a, a]) if a.shape[1] == 1 else a


class _Plane:
    """A grid that covers two-feature data, on which a classifier's regions are painted."""

    def __init__(self, model: Classifier, x: Any, y: Any) -> None:
        self.data = _Labelled(model, x, y)
        if getattr(self.data.x, "shape", ())[1:] != (2,):
            raise ValueError(
                f"A boundary is drawn on a plane, so x needs two columns; its shape is "
                f"{getattr(self.data.x, 'shape', 'that of several inputs')}."
            )
        self.points = self.data.x.take(slice(None))
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        margin = np.where(high > low, 0.15 * (high - low), 1)
        self.across, self.up = np.linspace(low - margin, high + margin, _GRID).T
        self.grid = np.stack(np.meshgrid(self.across, self.up), axis=-1).reshape(-1, 2)

    def survey(self, model: Classifier) -> tuple[Array, Array]:
        """Return each class's score over the grid, and its lead over the best of the others."""
        scores = _scores(model, self.grid)[:, : len(self.data.names)]
        if isinstance(model, Model):
            ranked = np.sort(scores)
            second, best = ranked[:, [-2]], ranked[:, [-1]]
            leads = scores - np.where(scores == best, second, best)
        else:  # a step has no slope to trace a smooth line on, but its weighted sum has
            leads = (self.grid @ np.asarray(model.weights).ravel() + model.bias)[:, None] * [-1, 1]
        return scores.reshape(_GRID, _GRID, -1), leads.reshape(_GRID, _GRID, -1)

    def _visible(self, points: Array) -> Array:
        """Of a crowd, keep one point in each cell of the grid, where its dot covers the others."""
        if len(points) <= _CROWD:
            return points
        cells = _GRID * self.across.searchsorted(points[:, 0]) + self.up.searchsorted(points[:, 1])
        kept: Array = points[np.unique(cells, return_index=True)[1]]
        return kept

    def draw_points(self, ax: Axes) -> None:
        entries = []
        for k, name in enumerate(self.data.names):
            across, up = self._visible(self.points[self.data.ids == k]).T
            dots = ax.scatter(
                across,
                up,
                s=np.clip(7000 / len(self.points), 12, 70),
                color=style.colour(k),
                marker=_MARKERS[k % len(_MARKERS)],
                edgecolors="white",
                linewidths=0.5,
                zorder=3,
            )
            entries.append((dots, name))
        ax.set(xlim=self.across[[0, -1]], ylim=self.up[[0, -1]])
        style.name_axes(ax, *(self.data.x.columns or ("x₁", "x₂")))
        style.add_to_legend(ax, entries)

    def shade(self, ax: Axes, scores: Array) -> Any:
        """Tint each place in its class's colour, more strongly where the classifier is surer."""
        colours = [style.colour(k) for k in range(scores.shape[-1])]
        image = style.matplotlib("colors").to_rgba_array(colours)[scores.argmax(axis=-1)]
        image[..., 3] = 0.3 * np.clip(np.ptp(np.sort(scores)[..., -2:], axis=-1), 0, 1)
        extent = (self.across[0], self.across[-1], self.up[0], self.up[-1])
        return ax.imshow(image, extent=extent, origin="lower", aspect="auto")

    def outline(self, ax: Axes, leads: Array, dash: Any = "-") -> list[Any]:
        return [
            ax.contour(
                self.across, self.up, lead, [0], colors=style.INK, linewidths=1.4, linestyles=dash
            )
            for lead in np.moveaxis(leads, -1, 0)[1:]  # the others' borders include the first's
            if lead.min() < 0 < lead.max()
        ]


@strict
def decision_boundary(
    model: Classifier, x: Any, y: Any, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw two-feature data, over the regions that a neuron or a model gives to each class.

    With a `label`, the boundary is only a line, so that several can be compared on one `ax`.
    """
    plane = _Plane(model, x, y)
    scores, leads = plane.survey(model)
    ax = style.axes(ax, (5.2, 4.4))
    if not (label and ax.collections):
        plane.draw_points(ax)
    if label:
        dash = _DASHES[len(ax.lines) % len(_DASHES)]
        plane.outline(ax, leads, dash)
        style.add_to_legend(ax, [(ax.plot([], [], dash, color=style.INK)[0], label)])
    else:
        plane.shade(ax, scores)
        plane.outline(ax, leads)
    return ax


def learning(
    model: Classifier,
    x: Any,
    y: Any,
    *,
    epochs: int = 100,
    frames: int = 30,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Train a copy of the neuron or model, and animate its boundary. `options` go to `fit`.

    A notebook plays the returned axes. Elsewhere, use `ax.animation.save("learning.gif")`.
    """
    plane, twin = _Plane(model, x, y), copy.deepcopy(model)
    # Frames are closer together at the start, where most happens.
    shares = np.linspace(0, 1, whole("frames", frames, 2)) ** 2
    surveys: dict[int, tuple[Array, Array]] = {}
    if isinstance(twin, Model):
        wanted = set(np.ceil(shares * whole("epochs", epochs)))

        class Camera(Callback):
            def on_epoch_begin(self, epoch: int, logs: Any) -> None:
                if epoch in wanted:
                    surveys[epoch] = plane.survey(self.model)

        callbacks = [Camera(), *options.pop("callbacks", [])]
        run = twin.fit(x, y, epochs=epochs, callbacks=callbacks, **{"verbose": 0, **options})
        surveys[run.epoch[-1] + 1] = plane.survey(twin)
    else:
        path = twin.fit(x, y, epochs=epochs, **options)
        for epoch in map(int, np.ceil(shares * (len(path.loss) - 1))):
            twin.weights, twin.bias = path.weights[epoch], path.bias[epoch]
            surveys[epoch] = plane.survey(twin)

    canvas: Any = style.axes(ax, (5.2, 4.4))
    plane.draw_points(canvas)
    painted: list[Any] = []

    def show(epoch: int) -> list[Any]:
        while painted:
            painted.pop().remove()
        scores, leads = surveys[epoch]
        painted.extend([plane.shade(canvas, scores), *plane.outline(canvas, leads)])
        canvas.set_title(f"epoch {epoch:,}")
        return painted

    last = max(surveys)
    # A still picture shows the end. matplotlib stops an animation that nothing refers to.
    canvas.animation = style.matplotlib("animation").FuncAnimation(
        canvas.figure, show, list(surveys), init_func=lambda: show(last), interval=150
    )
    canvas._repr_html_ = canvas.animation.to_jshtml
    canvas.figure.canvas.draw()
    drawn: Axes = canvas
    return drawn


@strict
def confusion_matrix(
    model: Classifier, x: Any, y: Any, *, normalize: str | None = None, ax: Axes | None = None
) -> Axes:
    """Count the rows of each true class by the class that was predicted for them.

    `normalize` gives shares: of each row with "true", of each column with "pred", or of "all".
    """
    data = _Labelled(model, x, y)
    classes = len(data.names)
    called = _scores(model, x)[:, :classes].argmax(axis=1)
    cells = metrics.confusion_matrix(data.ids, called, classes=range(classes), normalize=normalize)

    ax = style.axes(ax, (5.6, 4.8))
    image = ax.imshow(cells, cmap="Blues", vmin=0)
    if classes > 20:  # too many for a number in each cell
        ax.figure.colorbar(image, ax=ax, label="share" if normalize else "rows")
    else:
        for true, predicted in np.argwhere(cells > 0):
            cell = cells[true, predicted]
            colour = "white" if cell > 0.6 * np.nanmax(cells) else style.INK
            text, size = _percent(cell) if normalize else str(cell), min(12, 90 / classes)
            ax.text(predicted, true, text, color=colour, size=size, ha="center", va="center")
    step = math.ceil(classes / _MOST_NAMES)
    style.name_columns(ax, data.names, step)
    ax.set_yticks(range(0, classes, step), data.names[::step], **style.PLAIN)
    ax.tick_params(labelsize=min(10, 220 * step / classes))
    style.name_axes(ax, "predicted class", "true class")
    shares = _SHARES.get(normalize, "")
    ax.set_title(f"{np.sum(called == data.ids):,} of {len(called):,} right{shares}")
    return ax


def _percent(share: float) -> str:
    """Round, but never so that a few mistakes look like none."""
    return "<1%" if share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
