"""Pictures of training: scores by epoch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from potatolemon.callbacks import History
from potatolemon.neuron import Path
from potatolemon.plot import style
from potatolemon.plot.style import Axes
from potatolemon.support.arguments import hint, strict

FitResult = History | Path | Mapping[str, Any]


@strict
def history(
    history: FitResult | Sequence[FitResult],
    metric: str | Sequence[str] = "loss",
    *,
    label: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw `metric` by epoch from what `fit` returned, with its validation curve if there is one.

    To compare runs, pass a list of them, or a dict by their names. A list of metrics gets a panel
    for each: `ax` is then a list of as many axes, and so is the result.
    """
    runs = _by_label(history, label)
    scores = [metric] if isinstance(metric, str) else list(metric)
    curves = [[(name, *_curves(run, score, name)) for name, run in runs] for score in scores]
    if not scores or (ax is not None and np.size(ax) != len(scores)):
        raise ValueError(f"Give one metric or more, and axes for each or none; received {scores}.")
    panels = style.panels(len(scores)) if ax is None else list(np.ravel(ax))
    for panel, score, own in zip(panels, scores, curves):
        for curve in own:
            _draw(panel, score, *curve)
    return panels[0] if isinstance(metric, str) else panels


def _by_label(given: Any, label: str | None) -> list[tuple[str | None, Any]]:
    if isinstance(given, list | tuple) and not isinstance(given, Path):
        given = {f"run {i + 1}": run for i, run in enumerate(given)}
    elif not isinstance(given, Mapping) or not any(
        isinstance(run, History | Path | Mapping) for run in given.values()
    ):
        return [(label, given)]
    if label or not given:
        raise ValueError("To label one run or more, pass a dict of them by name, and no label.")
    return [(str(name), run) for name, run in given.items()]


def _curves(run: Any, score: str, label: str | None) -> tuple[Any, Any, Any]:
    """Return the epochs, the score at each, and its validation scores or `None`."""
    logs: Mapping[str, Any]
    if isinstance(run, History):
        logs, epochs = run.history, np.add(run.epoch, 1)
    elif isinstance(run, Path):
        logs, epochs = {"loss": run.loss}, np.arange(len(run.loss))
    elif isinstance(run, Mapping):
        logs, epochs = run, np.arange(len(run.get(score, ()))) + 1
    else:
        raise TypeError(f"Expected what fit returned; received {type(run).__name__}.")
    if score not in logs:
        whose = f" of {label!r}" if label else ""
        raise ValueError(f"The history{whose} has no {score!r}. {hint(score, logs)}")
    return epochs, logs[score], logs.get(f"val_{score}")


def _draw(ax: Axes, score: str, label: str | None, epochs: Any, own: Any, validation: Any) -> None:
    dot = "o" if len(epochs) == 1 else ""
    (line,) = ax.plot(epochs, own, marker=dot, color=style.next_colour(ax))
    entries = [(line, label or ("validation" if score.startswith("val_") else "training"))]
    if validation is not None:
        colour = line.get_color() if label else style.next_colour(ax)
        (line,) = ax.plot(epochs, validation, "--", marker=dot, color=colour)
        entries.append((line, f"{label}, validation" if label else "validation"))
    ticks = style.matplotlib("ticker").MaxNLocator
    ax.xaxis.set_major_locator(ticks("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    style.as_chart(ax, "epoch", score)
    style.add_to_legend(ax, entries)
