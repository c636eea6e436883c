"""From a user's `x` to checked outputs, and from outputs to the user's own labels."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from potatolemon import activations
from potatolemon.callbacks.hooks import Hooks
from potatolemon.data import sources
from potatolemon.data.features import conform
from potatolemon.data.reader import infer_input_shape
from potatolemon.data.streams import located
from potatolemon.data.table import Table
from potatolemon.data.targets import Kind, decide
from potatolemon.layers import chain
from potatolemon.layers.stack import Stack
from potatolemon.losses import Crossentropy, Loss
from potatolemon.support import progress
from potatolemon.support.arrays import Array, all_finite
from potatolemon.training import inference
from potatolemon.training.objective import last_activation

_LARGE = 1 << 22  # values in x from which a prediction might take long enough to need a bar


def read_inputs(network: Stack, x: Any) -> Table:
    table = Table(x, "x", network.dtype, network.columns)
    return conform(table, network.schema.input_shape or infer_input_shape(table, network.connect))


def require_weights(network: Stack) -> None:
    for layer in network.leaves():
        layer.require_ready()
        if layer.specs and not layer.built:
            raise ValueError("The model has no weights yet. Start it with an Input, or call fit.")


def outputs(
    network: Stack,
    x: Any,
    batch_size: int | None,
    verbose: Any,
    hooks: Hooks | None,
    boil_down: Callable[[Array], Array] | None = None,
) -> Array:
    """Return the outputs for an array or a source, or only what `boil_down` makes of them."""
    if hooks is None and not sources.is_source(x):
        return _for_table(network, read_inputs(network, x), batch_size, verbose, boil_down)
    call = hooks.call if hooks else lambda *_: None
    size = (batch_size or 32) if hooks and hooks.want_batches("predict") else None
    results = []
    call("on_predict_begin", {})
    for batch, table in enumerate(_batches(network, x, size)):
        call("on_predict_batch_begin", batch, {})
        results.append(_for_table(network, table, batch_size, 0, boil_down))
        call("on_predict_batch_end", batch, {"outputs": results[-1].copy()})
    if not results:
        raise ValueError("The source is empty, or has been used up.")
    call("on_predict_end", {})
    return np.concatenate(results)


def _batches(network: Stack, x: Any, size: int | None) -> Iterator[Table]:
    if sources.is_source(x):
        for number, batch in enumerate(sources.one_pass(x)):
            with located(f"batch {number}"):
                has_targets = isinstance(batch, tuple) or sources.is_list_of_batches([batch])
                yield read_inputs(network, batch[0] if has_targets else batch).checked()
        return
    table = read_inputs(network, x).checked()
    if size is None:
        yield table
        return
    for start in range(0, len(table), size):
        yield Table(table.take(slice(start, start + size)), "x", network.dtype)


def _for_table(
    network: Stack,
    table: Table,
    most_rows: int | None,
    verbose: Any,
    boil_down: Callable[[Array], Array] | None,
) -> Array:
    require_weights(network)
    bar = None
    if table.size > _LARGE and progress.level(verbose) == 1:
        bar = progress.bar(total=len(table), unit="row", delay=2, leave=False)

    def finish(a: Array, first_row: int) -> Array:
        if not all_finite(a):
            raise FloatingPointError(
                f"The output for row {first_row + np.argwhere(~np.isfinite(a))[0][0]} is not "
                "finite. Either that input is far too large, or an activation is undefined there."
            )
        if bar is not None:
            bar.update(len(a))
        return boil_down(a) if boil_down else a

    try:
        stages = chain.plan(network.leaves())
        return inference.run(stages, table.take_finite, table.shape, most_rows, finish)
    finally:
        if bar is not None:
            bar.close()


def classes(network: Stack, loss: Loss | None, threshold: float, a: Array) -> Array:
    """Decide on labels. Before any training, the loss or the last activation tells the task."""
    task, stages = network.schema.task, chain.plan(network.leaves())
    kind: Kind | None = task.kind or (loss.targets if loss else None)
    last = stages[last_activation(stages)][1]
    if kind is None:
        yes_or_no = isinstance(last, activations.Sigmoid)
        kind = "binary" if yes_or_no else "categorical" if a.shape[-1] > 1 else "regression"
    if kind == "regression":
        raise ValueError("This model predicts quantities, so it has no classes. Use predict.")
    if kind == "binary" and loss is None and last.bounds()[0] < 0:
        raise ValueError("These outputs may be logits. Call compile with the loss, which tells.")
    if isinstance(loss, Crossentropy) and loss.from_logits and kind == "binary":
        a = activations.sigmoid(a)
    if task.classes is None or (kind == "binary" and a.shape[-1] > 1):
        return decide(a, kind, threshold)
    return task.classes[decide(a[..., : len(task.classes)], kind, threshold)]
