"""A model as boxes and arrows."""

import itertools
from collections import defaultdict
from typing import Any

from potatolemon.layers.symbols import Node
from potatolemon.models import Model
from potatolemon.models.summary import shape_text, type_text
from potatolemon.plot import style
from potatolemon.plot.style import Axes

_ROW_INCHES, _CHARACTER_INCHES = 0.27, 0.085


def graph(model: Model, shapes: bool, names: bool, ax: Axes | None) -> Axes:
    if not (model.wired and model.has_call):
        raise ValueError(
            "Only a chain or a Model(inputs, outputs) has a graph. Use model.summary()."
        )
    wiring = model.wiring
    level = dict.fromkeys(wiring.starts.values(), 0)
    for node in wiring.nodes:
        level[node] = 1 + max(level[wiring.producer(one)] for one in node.sources)
    # An arrow that skips rows gets a place of its own in each, so that it passes beside the boxes.
    rows: defaultdict[int, list[Any]] = defaultdict(list)
    above: dict[Any, list[Any]] = {node: [] for node in level}
    arrows: list[list[Any]] = []
    for node in level:
        rows[level[node]].append(node)
        for source in dict.fromkeys(map(wiring.producer, node.sources)):
            bends = [(source, row) for row in range(level[source] + 1, level[node])]
            arrows.append([source, *bends, node])
            for upper, lower in itertools.pairwise(arrows[-1]):
                if lower not in above:
                    rows[lower[1]].append(lower)
                above.setdefault(lower, []).append(upper)

    def lines(node: Node) -> list[str]:
        return (
            [node.layer.name] * names
            + [type_text(node.layer)]
            + [shape_text(node.outputs)] * shapes
        )

    height = _ROW_INCHES * (2.6 + shapes + names) * 0.8
    place: dict[Any, tuple[float, float]] = {}
    half = 1.0  # of the picture's width
    for row, items in sorted(rows.items()):
        items.sort(key=lambda i: sum(place[j][0] for j in above[i]) / max(len(above[i]), 1))
        widths = [
            0.45 + _CHARACTER_INCHES * max(map(len, lines(i))) if i in level else 0.3 for i in items
        ]
        for item, width, right in zip(items, widths, itertools.accumulate(widths)):
            place[item] = right - width / 2 - sum(widths) / 2, -row * height
        half = max(half, sum(widths) / 2)

    ax = style.axes(ax, (2 * half + 0.2, height * len(rows)))
    ax.set(xlim=(-half, half), ylim=(height * (0.5 - len(rows)), height / 2))
    ax.set_axis_off()
    boxes = {}
    for node in level:
        fill = "#eeeeee" if not node.sources else "#dcecf7" if node.layer.weights else "white"
        box = {"boxstyle": "round,pad=0.4", "fc": fill, "ec": style.INK}
        text = "\n".join(lines(node))
        boxes[node] = ax.text(
            *place[node], text, ha="center", va="center", size=9, bbox=box, **style.PLAIN
        )
    for arrow in arrows:
        for upper, lower in itertools.pairwise(arrow):
            look: dict[str, Any] = {"arrowstyle": "-", "color": style.INK}
            look |= {"shrinkA": 0, "shrinkB": 0}
            if upper in boxes:
                look["patchA"] = boxes[upper].get_bbox_patch()
            if lower in boxes:
                look |= {"patchB": boxes[lower].get_bbox_patch(), "arrowstyle": "-|>"}
            ax.annotate("", place[lower], place[upper], arrowprops=look, zorder=4)
    return ax
