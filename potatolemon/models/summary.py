"""A model as a table, in text and in HTML."""

from typing import Any

from potatolemon import activations
from potatolemon.layers import Layer
from potatolemon.layers.graph import Graph
from potatolemon.layers.symbols import batch_of
from potatolemon.layers.wiring import Chain, Start, give_name
from potatolemon.support import nest


def type_text(layer: Layer) -> str:
    """Return the layer's class, and its activation if it has one."""
    name = "Input" if isinstance(layer, Start) else type(layer).__name__
    activation = layer.activation
    if not layer.by_hand or type(activation) is activations.Linear:
        return name
    return f"{name}, {getattr(activation, 'label', type(activation).__name__)}"


def shape_text(symbols: Any) -> str:
    return ", ".join(str(one.shape or "?") for one in nest.leaves(symbols))


def _rows(model: Graph) -> list[tuple[str, ...]]:
    """Return the headings, and a row for each use of a layer."""

    def row(layer: Layer, shape: str, *sources: str) -> tuple[str, ...]:
        count = f"{layer.count_params():,}" if layer.built else "?"
        return layer.name, type_text(layer), shape, *sources, count

    headings, wiring = ["Layer", "Type", "Output shape", "Parameters"], model.wiring
    if isinstance(wiring, Chain):
        rows = [row(node.layer, shape_text(node.outputs)) for node in wiring.nodes]
    else:
        headings.insert(3, "Connected to")
        rows = []
        for node in wiring.all_nodes():
            sources = ", ".join(wiring.producer(one).layer.name for one in node.sources)
            rows.append(row(node.layer, shape_text(node.outputs), sources))
    taken, wired = {layer.name for layer in model.layers}, set(map(id, wiring.layers))
    for layer in model.layers:  # of a subclass, which has no wiring to show
        if id(layer) not in wired:
            give_name(layer, taken)
            outputs = layer.survey(*layer.built_for)[0] if layer.built_for else []
            shapes = [batch_of(one.shape[1:]) for one in nest.leaves(outputs)]
            rows.append(row(layer, shape_text(shapes) or "?", *[""] * (len(headings) - 4)))
    return [tuple(headings), *rows]


def _totals(model: Graph) -> str:
    if not model.built:
        return "The shapes are not known yet: start the model with an Input, or call fit."
    total, trainable = model.count_params(), sum(w.size for w in model.trainable_weights)
    return f"Total params: {total:,} ({trainable:,} trainable, {total - trainable:,} not)"


def as_text(model: Graph) -> list[str]:
    rows = _rows(model)
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [
        "  ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(widths[-1])]) for row in rows
    ]
    rule = "-" * len(lines[0])
    title = [f"Model: {model.name}"] if model.name else []
    return [*title, lines[0], rule, *lines[1:], rule, _totals(model)]


def as_html(model: Graph) -> str:
    import html  # which is slow to import, and only notebooks need

    def row(cells: tuple[str, ...], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    caption = f"<caption>{html.escape(model.name)}</caption>" if model.name else ""
    headings, *rows = _rows(model)
    body = "".join(row(cells, "td") for cells in rows)
    return (
        f"<table>{caption}<thead>{row(headings, 'th')}</thead><tbody>{body}</tbody></table>"
        f"<p>{_totals(model)}</p>"
    )
