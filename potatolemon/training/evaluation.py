"""Scoring a model on data that it does not learn from."""

from collections.abc import Iterator

import numpy as np

from potatolemon.callbacks.base import Logs
from potatolemon.callbacks.hooks import Hooks
from potatolemon.data.examples import Chunk, Examples
from potatolemon.data.streams import Dataset
from potatolemon.layers.stack import Stack
from potatolemon.support.arrays import Array
from potatolemon.training import inference
from potatolemon.training.objective import Objective
from potatolemon.training.scoring import Scoreboard

_MOST_VALUES = 1 << 21  # read at once: enough rows to keep all cores busy, unless they are huge


def chunks(data: Dataset) -> Iterator[Chunk]:
    fitting = _MOST_VALUES // data.width if isinstance(data, Examples) else 1
    return data.chunks(batch_size=max(1, min(256, fitting)))


@np.errstate(all="ignore")
def losses_and_outputs(
    objective: Objective, chunk: Chunk, most_rows: int | None
) -> tuple[Array, Array]:
    outputs = inference.run(objective.stages, chunk.x.__getitem__, chunk.x.shape, most_rows)
    return objective.loss.over_batch(chunk.y, outputs, chunk.weight, len(outputs))[0], outputs


def evaluate(
    network: Stack,
    board: Scoreboard,
    data: Dataset,
    hooks: Hooks,
    batch_size: int,
    most_rows: int | None = None,
) -> Logs:
    """Return the scores of the whole set. `batch_size` is for callbacks that follow each batch."""
    penalty = sum(
        regularizer(getattr(layer, name))
        for layer, name in network.trainable_slots()
        if (regularizer := layer.specs[name].regularizer)
    )
    by_batch = hooks.want_batches("test")
    hooks.call("on_test_begin", {})
    for batch, chunk in enumerate(data.chunks(batch_size, 1) if by_batch else chunks(data)):
        hooks.call("on_test_batch_begin", batch, {})
        losses, outputs = losses_and_outputs(board.objective, chunk, most_rows)
        with np.errstate(all="ignore"):
            board.add(chunk.y, losses + penalty, outputs)
        if by_batch:
            hooks.call("on_test_batch_end", batch, board.logs())
    logs = dict(board.logs())
    hooks.call("on_test_end", dict(logs))
    return logs
