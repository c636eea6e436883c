"""Scoring a model on data that it does not learn from."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.callbacks.base import Logs
from potatolemon.callbacks.hooks import Hooks
from potatolemon.data.examples import Chunk, Examples
from potatolemon.data.streams import Dataset
from potatolemon.support import nest
from potatolemon.support.arrays import Array
from potatolemon.training import inference
from potatolemon.training.automatic import inference_programs
from potatolemon.training.inference import Work
from potatolemon.training.preparing import reset_trackers, stepping
from potatolemon.training.scoring import Scoreboard, entries

if TYPE_CHECKING:
    from potatolemon.models import Model

_MOST_VALUES = 1 << 21  # read at once: enough rows to keep all cores busy, unless they are huge


def _large_chunks(data: Dataset) -> Iterator[Chunk]:
    fitting = _MOST_VALUES // data.width if isinstance(data, Examples) else 1
    return data.chunks(batch_size=max(1, min(256, fitting)))


def _on_all_cores(model: "Model", work: Work, chunk: Chunk, most_rows: int | None) -> list[Any]:
    """Return `work(model, batch)` for each piece of a chunk."""

    def piece(rows: slice) -> Any:
        return work(model, inference.as_batch(inference.rows_of(chunk.data, rows)))

    rows = min(inference.piece_rows(model, chunk.data[0]), most_rows or chunk.size)
    return inference.in_pieces(model, piece, chunk.size, rows)


def row_losses(model: "Model", data: Dataset, most_rows: int | None) -> Array:
    if model.loss is None or model.overrides("compute_loss"):
        raise ValueError("row_losses needs a loss from compile, and cannot follow a compute_loss.")
    pieces = []
    for chunk in _large_chunks(data):
        if len(chunk.data) == 1:  # which a model with its own steps may be given
            raise TypeError("row_losses needs y. For an autoencoder, pass x twice.")
        pieces += _on_all_cores(model, _losses_by_row, chunk, most_rows)
    return np.concatenate(pieces)


def _losses_by_row(model: "Model", batch: Any) -> Array:
    total = np.zeros(len(nest.leaves(batch)[0]), model.dtype)
    for head, y, a, weight in model.trainer.paired(batch[1], model(batch[0]), *batch[2:]):
        if head.loss:
            total += head.weight * _mean_by_row(head.loss, y, a, weight)
    return total


def _mean_by_row(loss: Any, y: Any, a: Any, weight: Any) -> Any:
    losses, rows = loss.call(loss.as_taken(y, a), a), len(a)
    if not np.ndim(losses):
        raise ValueError("The loss gives one number for a batch, and none for a row.")
    means = loss.weighted(losses, a, weight)[0].value.reshape(rows, -1).mean(axis=1)
    if a.mask is None:
        return means
    return means / np.maximum(a.mask.reshape(rows, -1).mean(axis=1), 1e-30)  # padding is left out


def _sees_batches(model: "Model") -> bool:
    """Say if a user's code might give other scores for larger batches, or must run in order."""
    return model.has_own_calls or any(h.loss and not h.loss.by_hand for h in model.trainer.heads)


def _scored(model: "Model", batch: Any) -> Any:
    return entries(model.test_step(batch), len(nest.leaves(batch)[0]))


def evaluate(
    model: "Model",
    board: Scoreboard,
    data: Dataset,
    hooks: Hooks,
    batch_size: int,
    most_rows: int | None = None,
    after_compiled_steps: bool = False,
) -> Logs:
    """Return the scores of the whole set."""
    if not (model.has_call or model.overrides("test_step")):
        raise TypeError(f"{model} has neither a call nor a test_step, so it cannot be evaluated.")
    watched, compiled = hooks.want_batches("test"), None
    by_batch = watched or _sees_batches(model)
    if isinstance(data, Examples) and data.y is not None and not by_batch:
        compiled = inference_programs(model, data.x, len(data), after_compiled_steps)
    hooks.call("on_test_begin", {})
    reset_trackers(model)
    chunks = data.chunks(batch_size, 1 if watched else 100) if by_batch else _large_chunks(data)
    for number, chunk in enumerate(chunks):
        hooks.call("on_test_batch_begin", number, {})
        with np.errstate(all="ignore"):
            if compiled and (columns := compiled(_scored, chunk.data, most_rows)):
                board.add(columns)
            elif by_batch:
                with stepping(model, training=False):
                    board.add_steps([_scored(model, batch) for batch in chunk.batches()])
            else:
                board.add_steps(_on_all_cores(model, _scored, chunk, most_rows))
        if watched:
            hooks.call("on_test_batch_end", number, board.logs())
    logs = dict(board.logs())
    hooks.call("on_test_end", dict(logs))
    return logs
