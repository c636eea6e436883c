"""Where each step looks."""

from typing import Any

import numpy as np

from potatolemon.autodiff.following import value_of
from potatolemon.plot import style
from potatolemon.plot.style import Axes
from potatolemon.support.arguments import strict

_MOST_NAMES = 128  # across the picture. More would run together, and be slow to draw


@strict
def attention(
    scores: Any, queries: Any = None, keys: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw one example's attention scores, with a square for each head.

    `queries` and `keys` name the steps. By default the keys have the queries' names.
    """
    scores = np.asarray(value_of(scores), float)
    if not (2 <= scores.ndim <= 4 and scores.size) or scores.shape[:-3] not in ((), (1,)):
        raise ValueError(f"Expected one example's (heads, queries, keys); received {scores.shape}.")
    scores = scores.reshape(-1, *scores.shape[-2:])
    heads, rows, columns = scores.shape
    keys = queries if keys is None and rows == columns else keys
    for what, names, count in ("queries", queries, rows), ("keys", keys, columns):
        if names is not None and len(names) != count:
            raise ValueError(f"The scores are for {count} {what}, but {len(names)} are named.")

    ax = style.axes(ax, (min(14, 1.5 + 3.2 * heads), 4.0))
    side_by_side = np.pad(scores, [(0, 0), (0, 0), (0, 1)], constant_values=np.nan)
    scale: dict[str, Any] = {"vmin": min(0, np.nanmin(scores)), "vmax": max(1, np.nanmax(scores))}
    image = ax.imshow(np.hstack(list(side_by_side))[:, :-1], cmap="Blues", **scale)
    named_keys = range(0, columns, 1 + max(columns // 40, heads * columns // _MOST_NAMES))
    named_queries = range(0, rows, 1 + rows // 40)
    places = [head * (columns + 1) + key for head in range(heads) for key in named_keys]
    across = _shown(keys, named_keys)
    ax.set_xticks(places, across * heads, **style.PLAIN)
    ax.set_yticks(named_queries, _shown(queries, named_queries), **style.PLAIN)
    ax.tick_params(length=0, labelsize=8)
    ax.tick_params("x", rotation=90 * (max(map(len, across)) > 2))
    ax.set_frame_on(False)
    style.name_axes(ax, "key" + ", for each head" * (heads > 1), "query")
    ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.03 / heads, 1)), label="share")
    return ax


def _shown(names: Any, steps: range) -> list[str]:
    chosen = steps if names is None else list(names)[:: steps.step]
    return [str(name).replace("\n", "\\n") for name in chosen]
