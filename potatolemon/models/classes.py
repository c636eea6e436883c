"""The user's own labels for a model's outputs."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon import activations
from potatolemon.data import labels
from potatolemon.data.ports import Ports
from potatolemon.data.targets import Task, decide
from potatolemon.support import nest
from potatolemon.support.arrays import Array

if TYPE_CHECKING:
    from potatolemon.models import Model


def _outputs(model: "Model") -> tuple[Ports, list[Any]]:
    """Return the outputs' ports and symbols, as far as those are known."""
    if model.wired or not model.built:
        return model.wiring.output_ports, nest.leaves(model.wiring.outputs)
    symbols = model.outline(model.input_symbols())
    return model.ports_of(symbols), nest.leaves(symbols)


def _classes(task: Task, symbol: Any) -> Array | None:
    if task.classes is None and task.kind == "categorical" and symbol.shape:
        return np.arange(symbol.shape[-1])
    return None if task.classes is None else task.classes.copy()


def known(model: "Model") -> Any:
    ports, symbols = _outputs(model)
    each = [_classes(model.schema.task_of(i), symbol) for i, symbol in enumerate(symbols)]
    return each[0] if ports.form == "one" else dict(zip(ports.names, each))


def choose(model: "Model", given: Any) -> None:
    ports, symbols = _outputs(model)
    tasks = [model.schema.task_of(i) for i in range(len(symbols))]
    for i, classes in enumerate(ports.split(given, "classes", ports.names)):
        if classes is None and ports.form != "one":
            continue
        task = tasks[i]
        new, old = labels.as_classes(classes), _classes(task, symbols[i])
        if task.kind and old is not None and len(new) < len(old):
            raise ValueError(f"The model was trained on {len(old)} classes; received {len(new)}.")
        before = task.classes.tolist() if task.kind and task.classes is not None else []
        if before != new.tolist() and set(before) == set(new.tolist()):
            raise ValueError(
                f"The model was trained with the classes {before}, so another order "
                "would swap their outputs. Set classes on a new model, before its first fit."
            )
        tasks[i] = replace(task, classes=new, ordered_by_user=True)
    model.schema = replace(model.schema, tasks=tuple(tasks))


def decided(model: "Model", threshold: float, outputs: list[Array]) -> list[Array]:
    """Decide on labels. Before any training, the loss or the last activation tells the task.

    Among several outputs, those that are quantities stay as they are.
    """
    symbols, heads = _outputs(model)[1], model.trainer.heads if model.compiled else []
    results = []
    for i, (a, symbol) in enumerate(zip(outputs, symbols)):
        task, head = model.schema.task_of(i), heads[i] if heads and heads[i].loss else None
        last = symbol.ending.activation if symbol.ending else activations.linear
        kind = task.kind or (head.wanted if head else None)
        if kind is None and isinstance(last, activations.Sigmoid):
            kind = "binary"
        elif kind is None:
            kind = "categorical" if a.shape[-1] > 1 else "regression"
        if kind == "regression":
            if len(outputs) == 1:
                raise ValueError(
                    "This model predicts quantities, so it has no classes. Use predict."
                )
            results.append(a)
            continue
        if kind == "binary" and head is None and last.bounds()[0] < 0:
            raise ValueError(
                "These outputs may be logits. Call compile with the loss, which tells."
            )
        a = head.to_probabilities(a) if head and kind == "binary" else a
        if task.classes is None or (kind == "binary" and a.shape[-1] > 1):
            results.append(decide(a, kind, threshold))
        else:
            results.append(task.classes[decide(a[..., : len(task.classes)], kind, threshold)])
    return results
