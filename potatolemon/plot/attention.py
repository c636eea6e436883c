"""Where each step looks."""

from typing import Any

import numpy as np

from potatolemon.autodiff.following import value_of
from potatolemon.plot import style
from potatolemon.plot.style import Axes
from potatolemon.support.arguments import strict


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
    image = ax.imshow(np.hstack(list(side_by_side))[:, :-1], cmap="Blues", vmin=0, vmax=1)
    places = (np.arange(heads)[:, None] * (columns + 1) + np.arange(columns)).ravel()
    step = 1 + columns // 40
    ax.set_xticks(places[::step], (_shown(keys, columns) * heads)[::step], **style.PLAIN)
    ax.set_yticks(range(0, rows, step), _shown(queries, rows)[::step], **style.PLAIN)
    ax.tick_params(length=0, labelsize=8)
    ax.tick_params("x", rotation=90 * (max(map(len, _shown(keys, columns))) > 2))
    ax.set_frame_on(False)
    style.name_axes(ax, "key" + ", for each head" * (heads > 1), "query")
    ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.03 / heads, 1)), label="share")
    return ax


def _shown(names: Any, count: int) -> list[str]:
    return [str(name).replace("\n", "\\n") for name in (range(count) if names is None else names)]
